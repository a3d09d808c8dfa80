//! Pages, feeds and the JSON API. Nothing here writes to the database or keeps state.
//!
//! A handler in [`pages`] asks `report` for an answer and formats it as a page, which is both a
//! template and the body of the same path under `/api/v1`. [`views`] are the parts that pages share.

mod assets;
mod badges;
mod feeds;
mod find;
mod github_paths;
mod home_repo;
mod http;
mod links;
mod markdown;
mod notices;
mod openapi;
mod pages;
mod params;
mod probes;
mod problem;
mod scope;
mod target;
mod traffic;
mod views;
mod visit;
pub(crate) mod words;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};
use sqlx::PgPool;
use tokio::net::TcpListener;

pub use self::links::Site;
pub use self::notices::Wording;
use self::visit::App;

/// Serves until `shutdown` completes.
pub async fn serve(
    listener: TcpListener,
    pool: PgPool,
    site: Site,
    shutdown: impl Future<Output = ()> + Send + 'static,
) -> anyhow::Result<()> {
    let app = Arc::new(App::new(&pool, &site));
    http::serve(listener, routes(), Arc::clone(&app), shutdown).await;
    app.close().await;
    Ok(())
}

fn routes() -> Router<Arc<App>> {
    use pages::*;

    let views = Router::new()
        .route("/builders", get(builders::show))
        .route("/builders/{builder}", get(builder::show))
        .route("/builders/{builder}/builds/{build}", get(build::show))
        .route(
            "/builders/{builder}/builds/{build}/compare",
            get(comparison::show),
        )
        .route(
            "/builders/{builder}/builds/{build}/logs/{log}",
            get(log::show),
        )
        .route("/workers", get(workers::show))
        .route("/workers/{worker}", get(worker::show))
        .route("/pr/{number}", get(change::pull))
        .route("/{owner}/{name}/pull/{number}", get(change::pull))
        .route("/commit/{sha}", get(change::commit))
        .route("/authors/{name}", get(author::show))
        .route("/incidents", get(incidents::show))
        .route(
            "/incidents/{builder}/{build}/{failure}",
            get(incident::show),
        )
        .route("/failures/{builder}/{build}/{failure}", get(history::cause))
        .route("/test", get(history::test))
        .route("/disabled", get(disabled::show))
        .route("/flakes", get(flakes::show))
        .route("/accuracy", get(accuracy::show))
        .route("/reports", get(reports::show))
        .route("/messages/{key}", get(message::show))
        .route("/search", get(search::show).merge(post(search::paste)))
        .route("/status", get(status::show));
    let api = Router::new()
        .route("/tree", get(home::show))
        .route("/explain", post(explain::show))
        .route("/openapi.json", get(openapi::show))
        .merge(views.clone());

    Router::new()
        .route("/", get(home::show))
        .merge(views)
        .nest(links::API, api)
        .route(
            "/builders/{builder}/builds/{build}/logs/{log}/raw",
            get(log::raw),
        )
        .route("/messages/{key}/raw", get(message::raw))
        .route("/messages/{key}/reproducer", get(message::reproducer))
        .route("/feeds", get(feeds::directory::show))
        .route("/feeds.opml", get(feeds::directory::opml))
        .route("/feed.xml", get(feeds::tree))
        .route("/authors/{name}/feed.xml", get(feeds::author))
        .route("/test/feed.xml", get(feeds::test))
        .route("/builders/{builder}/feed.xml", get(feeds::builder))
        .route("/workers/{worker}/feed.xml", get(feeds::worker::show))
        .route("/pr/{number}/feed.xml", get(feeds::pull))
        .route("/{owner}/{name}/pull/{number}/feed.xml", get(feeds::pull))
        .route("/builders/{builder}/badge.svg", get(badges::builder))
        .route("/pr/{number}/badge.svg", get(badges::pull))
        .route("/{owner}/{name}/pull/{number}/badge.svg", get(badges::pull))
        .route("/pr/{number}/{*tab}", get(github_paths::pull_tab))
        .route(
            "/{owner}/{name}/pull/{number}/{*tab}",
            get(github_paths::pull_tab),
        )
        .route("/{owner}/{name}/commit/{sha}", get(github_paths::commit))
        .route("/static/{file}", get(assets::show))
        .route("/robots.txt", get(assets::robots))
        .route("/healthz", get(probes::health))
        .route("/metrics", get(probes::metrics))
}
