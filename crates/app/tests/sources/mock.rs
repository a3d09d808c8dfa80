//! A web server that records its requests, and fails when told to.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{Html, IntoResponse, Response};
use futures::{StreamExt, stream};
use tokio::net::TcpListener;

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub uri: Uri,
    pub body: Bytes,
    pub headers: HeaderMap,
    pub at: Instant,
}

impl Request {
    pub fn values(&self, key: &str) -> Vec<String> {
        let pairs = url::form_urlencoded::parse(self.uri.query().unwrap_or_default().as_bytes());
        pairs
            .filter(|(name, _)| name == key)
            .map(|(_, value)| value.into_owned())
            .collect()
    }

    pub fn value<T: std::str::FromStr>(&self, key: &str) -> Option<T> {
        self.values(key).first()?.parse().ok()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

#[derive(Clone, Debug)]
pub enum Fault {
    Reply(u16, Vec<(&'static str, String)>),
    /// A proxy's login page, with status 200.
    Html,
    /// A bot filter's page, with this status.
    Challenge(u16),
    /// Half of the right reply, and then the connection drops.
    Cut,
    Hang,
    Rubbish,
}

impl Fault {
    pub fn status(code: u16) -> Self {
        Self::Reply(code, Vec::new())
    }
}

#[derive(Default)]
struct Shared {
    requests: Vec<Request>,
    /// For paths that contain the string, this many more times.
    fault: Option<(String, Fault, usize)>,
}

pub struct Mock<S> {
    pub url: String,
    state: Arc<Mutex<S>>,
    shared: Arc<Mutex<Shared>>,
}

impl<S: Send + 'static> Mock<S> {
    pub async fn start(state: S, answer: fn(&mut S, &Request) -> Response) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mock = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            state: Arc::new(Mutex::new(state)),
            shared: Arc::default(),
        };
        let (state, shared) = (Arc::clone(&mock.state), Arc::clone(&mock.shared));
        let handler = move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
            let request = Request {
                method,
                uri,
                body,
                headers,
                at: Instant::now(),
            };
            let reply = answer(&mut state.lock().unwrap(), &request);
            let mut shared = shared.lock().unwrap();
            let due = shared
                .fault
                .as_mut()
                .filter(|(part, _, times)| *times > 0 && request.uri.path().contains(part));
            let fault = due.map(|(_, fault, times)| {
                *times -= 1;
                fault.clone()
            });
            shared.requests.push(request);
            spoil(reply, fault)
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handler)).into_future());
        mock
    }

    pub fn edit<T>(&self, edit: impl FnOnce(&mut S) -> T) -> T {
        edit(&mut self.state.lock().unwrap())
    }

    /// Spoils the next `times` replies whose path contains `part`.
    pub fn fail(&self, part: &str, fault: Fault, times: usize) {
        self.shared.lock().unwrap().fault = Some((part.into(), fault, times));
    }

    pub fn recover(&self) {
        self.shared.lock().unwrap().fault = None;
    }

    /// The requests since the last call.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.shared.lock().unwrap().requests)
    }
}

async fn spoil(reply: Response, fault: Option<Fault>) -> Response {
    match fault {
        None => reply,
        Some(Fault::Reply(code, headers)) => (
            StatusCode::from_u16(code).unwrap(),
            axum::response::AppendHeaders(headers),
        )
            .into_response(),
        Some(Fault::Html) => Html("<html><body>Please sign in</body></html>").into_response(),
        Some(Fault::Challenge(code)) => {
            let page = Html("<title>Making sure you&#39;re not a bot!</title>");
            (StatusCode::from_u16(code).unwrap(), page).into_response()
        }
        Some(Fault::Rubbish) => r#"{"builds": 7, "x": "<script>"}"#.into_response(),
        Some(Fault::Hang) => std::future::pending().await,
        Some(Fault::Cut) => {
            let (head, body) = reply.into_parts();
            let bytes = axum::body::to_bytes(body, usize::MAX).await.unwrap();
            let drop_connection = async {
                tokio::time::sleep(Duration::from_millis(50)).await;
                Err::<Bytes, _>(std::io::Error::other("cut"))
            };
            let half = stream::iter([Ok(bytes.slice(..bytes.len() / 2))]);
            Response::from_parts(
                head,
                Body::from_stream(half.chain(stream::once(drop_connection))),
            )
        }
    }
}

pub fn json(value: serde_json::Value) -> Response {
    axum::Json(value).into_response()
}

pub fn not_found() -> Response {
    StatusCode::NOT_FOUND.into_response()
}
