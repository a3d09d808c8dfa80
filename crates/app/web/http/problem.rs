//! Errors, as a page or as JSON. The cause of a fault is logged and never shown.

use askama::Template;
use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::store::read::site::Provenance;
use crate::web::links::{Link, Links};
use crate::web::visit::{Head, Page, Visit};
use crate::web::words;

#[derive(Clone)]
pub struct Problem {
    status: StatusCode,
    body: ProblemBody,
}

/// What went wrong.
#[derive(Clone, Serialize, ToSchema)]
pub struct ProblemBody {
    error: String,
    /// What is known, and what to do.
    advice: String,
    links: Vec<Link>,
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
    pub fn or_see(mut self, text: &str, url: Option<String>) -> Self {
        self.body.links.extend(url.map(|url| Link {
            text: text.to_owned(),
            url,
        }));
        self
    }

    /// Words a refusal by the framework, which comes as a status and perhaps a line of text.
    fn of(status: StatusCode, text: &str) -> Self {
        match status {
            StatusCode::NOT_FOUND => {
                Self::not_found("There is no such page", "Check the address, or search.")
            }
            StatusCode::PAYLOAD_TOO_LARGE => {
                let advice = "A pasted text may have 2 MiB. Paste the part around the failure.";
                Self::new(status, "That text is too long", advice)
            }
            _ if status.is_server_error() => Self::fault(),
            _ => {
                let text = text.trim_start_matches("Failed to deserialize query string: ");
                Self::new(
                    status,
                    status.canonical_reason().unwrap_or("Refused"),
                    words::brief(text, 300),
                )
            }
        }
    }
}

impl IntoResponse for Problem {
    /// Only [`explain`] knows whether a page or JSON is wanted.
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

#[derive(Template)]
#[template(path = "problem.html")]
struct ProblemPage<'a> {
    problem: &'a ProblemBody,
    links: &'a Links,
}

impl Page for ProblemPage<'_> {
    fn head(&self) -> Head {
        Head {
            title: self.problem.error.clone(),
            description: self.problem.advice.clone(),
            ..Head::default()
        }
    }
}

/// Gives an error response its body.
pub async fn explain(visit: &Visit, response: Response) -> Response {
    let (mut parts, body) = response.into_parts();
    let problem = match parts.extensions.remove::<Problem>() {
        Some(problem) => problem,
        None => {
            let text = axum::body::to_bytes(body, 1 << 16)
                .await
                .unwrap_or_default();
            Problem::of(parts.status, &String::from_utf8_lossy(&text))
        }
    };
    let page = ProblemPage {
        problem: &problem.body,
        links: &visit.links,
    };
    let mut response = match visit.is_api {
        true => Json(&problem.body).into_response(),
        false => visit.page(Provenance::default(), &page).into_response(),
    };
    *response.status_mut() = problem.status;
    response.headers_mut().extend(
        parts
            .headers
            .remove(header::ALLOW)
            .map(|allow| (header::ALLOW, allow)),
    );
    if problem.status == StatusCode::SERVICE_UNAVAILABLE {
        response
            .headers_mut()
            .insert(header::RETRY_AFTER, HeaderValue::from_static("5"));
    }
    response
}
