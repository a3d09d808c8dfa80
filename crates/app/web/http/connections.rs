//! Accepts connections, and drops those that only hold on.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use axum::extract::Request;
use axum::response::Response;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tower::Service;

/// How long a client may take over a request's headers, or stay idle between requests.
const HEADER_TIME: Duration = Duration::from_secs(15);
const MAX_HEADER_BYTES: usize = 32 * 1024;
/// After this a connection finishes its request and closes, so one that never reads cannot stay.
const LIFETIME: Duration = Duration::from_secs(300);
const LAST_REQUEST_TIME: Duration = Duration::from_secs(30);
const SHUTDOWN_TIME: Duration = Duration::from_secs(3);

pub async fn serve<S>(listener: TcpListener, service: S, shutdown: impl Future<Output = ()>)
where
    S: Service<Request<Incoming>, Response = Response, Error = Infallible> + Clone + Send + 'static,
    S::Future: Send,
{
    let mut shutdown = pin!(shutdown);
    let stopping = CancellationToken::new();
    let mut connections = tokio::task::JoinSet::new();
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            Some(_) = connections.join_next() => continue,
            () = &mut shutdown => break,
        };
        let stream = match accepted {
            Ok((stream, _)) => stream,
            Err(error) => {
                // Out of descriptors, most likely. Idle connections time out and free some.
                tracing::warn!("cannot accept a connection: {error}");
                sleep(Duration::from_millis(200)).await;
                continue;
            }
        };
        let _ = stream.set_nodelay(true);
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIME)
            .max_buf_size(MAX_HEADER_BYTES)
            .serve_connection(
                TokioIo::new(stream),
                TowerToHyperService::new(service.clone()),
            );
        let stopping = stopping.clone();
        connections.spawn(async move {
            let mut connection = pin!(connection);
            tokio::select! {
                _ = connection.as_mut() => return,
                _ = timeout(LIFETIME, stopping.cancelled()) => connection.as_mut().graceful_shutdown(),
            }
            let _ = timeout(LAST_REQUEST_TIME, connection).await;
        });
    }
    drop(listener);
    stopping.cancel();
    let _ = timeout(SHUTDOWN_TIME, connections.join_all()).await;
}
