//! Pages, feeds and the JSON API.

use sqlx::PgPool;
use tokio::net::TcpListener;
use url::Url;

pub struct Site {
    /// The base of absolute links. It may have a path.
    pub public_url: Url,
    /// The repository of `/pr/N`.
    pub repo: String,
}

/// Serves until `shutdown` completes.
pub async fn serve(
    listener: TcpListener,
    _pool: PgPool,
    _site: Site,
    shutdown: impl Future<Output = ()> + Send + 'static,
) -> anyhow::Result<()> {
    let router = axum::Router::new().route("/healthz", axum::routing::get(async || "ok"));
    let server = axum::serve(listener, router).with_graceful_shutdown(shutdown);
    Ok(server.await?)
}
