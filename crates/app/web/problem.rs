//! What can go wrong with a request. The cause of a fault is logged and never shown.

use std::sync::LazyLock;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use regex::Regex;
use serde::Serialize;
use utoipa::ToSchema;

use super::links::Link;
use super::words;

pub type Reply<T = Response> = Result<T, Problem>;

#[derive(Clone)]
pub struct Problem {
    pub status: StatusCode,
    pub body: ProblemBody,
}

/// What went wrong.
#[derive(Clone, Serialize, ToSchema)]
pub struct ProblemBody {
    pub error: String,
    /// What is known, and what to do.
    pub advice: String,
    pub links: Vec<Link>,
}

impl Problem {
    pub fn new(status: StatusCode, error: impl Into<String>, advice: impl Into<String>) -> Self {
        let body = ProblemBody {
            error: words::brief(&error.into(), 200),
            advice: advice.into(),
            links: Vec::new(),
        };
        Self { status, body }
    }

    pub fn not_found(error: impl Into<String>, advice: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, error, advice)
    }

    pub fn bad_request(advice: impl Into<String>) -> Self {
        Self::new(
            StatusCode::BAD_REQUEST,
            "That request cannot be read",
            advice,
        )
    }

    pub fn busy() -> Self {
        let advice = "It is busy, or cannot reach its database. Try again in a moment.";
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "botwatch cannot answer just now",
            advice,
        )
    }

    fn fault() -> Self {
        let advice = "The fault is botwatch's. Its log says more to whoever runs it.";
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "Something went wrong",
            advice,
        )
    }

    /// Offers somewhere to go instead.
    pub fn or_see(mut self, text: &str, url: impl Into<Option<String>>) -> Self {
        let link = url.into().map(|url| Link::new(text, url));
        self.body.links.extend(link);
        self
    }

    /// Words a refusal by the framework, which comes as a status and perhaps a line of text.
    pub fn of(status: StatusCode, text: &str) -> Self {
        match status {
            StatusCode::NOT_FOUND => {
                Self::not_found("There is no such page", "Check the address, or search.")
            }
            StatusCode::PAYLOAD_TOO_LARGE => {
                let advice = "A pasted text may have 2 MiB. Paste the part around the failure.";
                Self::new(status, "That text is too long", advice)
            }
            _ if status.is_server_error() => Self::fault(),
            _ => Self::new(
                status,
                status.canonical_reason().unwrap_or("Refused"),
                words::brief(&in_plain_words(text), 300),
            ),
        }
    }
}

/// The framework speaks of Rust's types and fields, which mean nothing to a reader.
fn in_plain_words(refusal: &str) -> String {
    static REWORDINGS: LazyLock<[(Regex, &str); 5]> = LazyLock::new(|| {
        [
            // Invalid URL: Cannot parse `number` with value `abc` to a `i32`
            (
                r"(?s)^.*?Cannot parse .*?(?:value )?`([^`]*)` to a `\w+`$",
                "The address has “$1” where a number of up to nine digits belongs.",
            ),
            // Failed to deserialize query string: line: invalid digit found in string
            (r"^Failed to deserialize [a-z ]+: ", ""),
            (
                r"(?:invalid digit found in string|cannot parse integer from empty string|number (?:too \w+ to fit in target|would be zero for non-zero) type)$",
                "write a whole number that is neither negative nor huge",
            ),
            // missing field `name`
            (r"^missing field `(\w+)`$", "The parameter “$1” is missing."),
            // duplicate field `q`
            (r"^(?:\S+: )?duplicate field `(\w+)`$", "Give the parameter “$1” only once."),
        ]
        .map(|(pattern, plain)| (Regex::new(pattern).expect("a valid pattern"), plain))
    });
    let reword = |text: String, (pattern, plain): &(Regex, &str)| {
        pattern.replace(&text, *plain).into_owned()
    };
    REWORDINGS.iter().fold(refusal.to_owned(), reword)
}

impl IntoResponse for Problem {
    /// Only `http::explain` knows whether a page or JSON is wanted.
    fn into_response(self) -> Response {
        (self.status, axum::Extension(self)).into_response()
    }
}

impl From<sqlx::Error> for Problem {
    fn from(error: sqlx::Error) -> Self {
        tracing::error!("cannot read the database: {error}");
        // The classes of SQLSTATE for a lost connection, a conflict, a shortage and a cancellation.
        let passes = |code: &str| {
            ["08", "40", "53", "57"]
                .iter()
                .any(|class| code.starts_with(class))
        };
        match &error {
            sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed => {
                Self::busy()
            }
            sqlx::Error::Database(error) if error.code().is_some_and(|code| passes(&code)) => {
                Self::busy()
            }
            _ => Self::fault(),
        }
    }
}

impl From<askama::Error> for Problem {
    fn from(error: askama::Error) -> Self {
        tracing::error!("cannot render a page: {error}");
        Self::fault()
    }
}
