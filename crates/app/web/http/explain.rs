//! Errors, as a page or as JSON.

use askama::Template;
use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};

use crate::report::site::Provenance;
use crate::web::links::Links;
use crate::web::problem::{Problem, ProblemBody};
use crate::web::visit::{Head, Page, Visit};

#[derive(Template)]
#[template(path = "problem.html")]
struct ProblemPage<'a> {
    problem: &'a ProblemBody,
    links: &'a Links,
}

impl Page for ProblemPage<'_> {
    fn head(&self) -> Head {
        Head::new(&self.problem.error, &self.problem.advice)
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
