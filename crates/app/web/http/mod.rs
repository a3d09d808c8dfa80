//! What holds for every request: limits, headers and errors.

mod connections;
mod explain;

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, MatchedPath, Request, State};
use axum::http::{HeaderName, HeaderValue, StatusCode, Uri, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use tokio::net::TcpListener;
use tower::ServiceBuilder;
use tower_http::CompressionLevel;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::CompressionLayer;
use xxhash_rust::xxh3::xxh3_64;

use super::problem::Problem;
use super::visit::{App, Visit};

const MAX_ADDRESS_BYTES: usize = 8 * 1024;
/// A pasted text, as a form encodes it.
const MAX_BODY_BYTES: usize = 2 * 1024 * 1024;
const REQUEST_TIME: Duration = Duration::from_secs(20);

const SECURITY: [(HeaderName, &str); 3] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self' data:; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
];

pub async fn serve(
    listener: TcpListener,
    routes: Router<Arc<App>>,
    app: Arc<App>,
    shutdown: impl Future<Output = ()>,
) {
    let layers = ServiceBuilder::new()
        .layer(CompressionLayer::new().quality(CompressionLevel::Fastest))
        .layer(middleware::from_fn_with_state(Arc::clone(&app), answer))
        .layer(CatchPanicLayer::new())
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES));
    let links = app.links.clone();
    let service = ServiceBuilder::new()
        .map_request(move |request: Request<_>| without_prefix(request, links.prefix()))
        .service(routes.layer(layers).with_state(app));
    connections::serve(listener, service, shutdown).await;
}

/// A proxy may pass the public URL's path on, or strip it. A slash at the end means nothing.
fn without_prefix<B>(mut request: Request<B>, prefix: &str) -> Request<B> {
    let whole = request.uri().path();
    let inside = whole
        .strip_prefix(prefix)
        .filter(|rest| rest.is_empty() || rest.starts_with('/'));
    let path = inside.unwrap_or(whole).trim_matches('/');
    let query = request
        .uri()
        .query()
        .map(|query| format!("?{query}"))
        .unwrap_or_default();
    if let Ok(uri) = Uri::try_from(format!("/{path}{query}")) {
        *request.uri_mut() = uri;
    }
    request
}

async fn answer(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let began = Instant::now();
    let visit = Visit::new(app, request.uri().clone());
    let route = request.extensions().get::<MatchedPath>().cloned();
    let known = request.headers().get(header::IF_NONE_MATCH).cloned();

    let response = match refusal(request.uri()) {
        Some(problem) => problem.into_response(),
        None => match tokio::time::timeout(REQUEST_TIME, next.run(request)).await {
            Ok(response) => response,
            Err(_) => StatusCode::REQUEST_TIMEOUT.into_response(),
        },
    };
    let mut response = match response.status() {
        StatusCode::OK => revalidated(response, known).await,
        status if status.is_redirection() => response,
        _ => explain::explain(&visit, response).await,
    };

    let headers = response.headers_mut();
    headers.extend(SECURITY.map(|(name, value)| (name, HeaderValue::from_static(value))));
    headers
        .entry(header::CACHE_CONTROL)
        .or_insert(HeaderValue::from_static("no-cache"));
    if visit.is_api {
        headers.insert(
            header::ACCESS_CONTROL_ALLOW_ORIGIN,
            HeaderValue::from_static("*"),
        );
    }
    let route = route.as_ref().map_or("other", MatchedPath::as_str);
    visit
        .app
        .traffic
        .record(route, response.status(), began.elapsed());
    response
}

fn refusal(uri: &Uri) -> Option<Problem> {
    let address = uri.path_and_query()?.as_str();
    if address.len() > MAX_ADDRESS_BYTES {
        let advice = "An address may have 8 KiB. To look up a log, paste it on the search page.";
        return Some(Problem::new(
            StatusCode::URI_TOO_LONG,
            "The address is too long",
            advice,
        ));
    }
    // Postgres cannot hold a NUL, so nothing has one in its name.
    address
        .contains("%00")
        .then(|| Problem::bad_request("The address holds a NUL character."))
}

/// Adds an ETag, and answers 304 if the client has that very body.
async fn revalidated(response: Response, known: Option<HeaderValue>) -> Response {
    let (mut parts, body) = response.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX)
        .await
        .unwrap_or_default();
    let tag = format!("\"{:016x}\"", xxh3_64(&body));
    // Weak, because compression changes the bytes.
    parts
        .headers
        .extend(HeaderValue::try_from(format!("W/{tag}")).map(|value| (header::ETAG, value)));
    if known.is_some_and(|known| known.to_str().is_ok_and(|known| known.contains(&tag))) {
        parts.status = StatusCode::NOT_MODIFIED;
        parts.headers.remove(header::CONTENT_LENGTH);
        return Response::from_parts(parts, Body::empty());
    }
    Response::from_parts(parts, body.into())
}
