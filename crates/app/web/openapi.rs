//! The API's description, made from the handlers and their views.

use axum::Json;
use utoipa::OpenApi;
use utoipa::openapi::Server;

use super::links::API;
use super::pages::*;
use super::visit::Visit;

#[derive(OpenApi)]
#[openapi(
    info(
        title = "botwatch",
        description = "What the dashboard's pages show. A list goes on at its `older_url` or `next_url`."
    ),
    paths(
        home::show,
        builders::show,
        builder::show,
        build::show,
        comparison::show,
        log::show,
        workers::show,
        worker::show,
        change::pull,
        change::commit,
        author::show,
        explain::show,
        incidents::show,
        incident::show,
        history::cause,
        history::test,
        disabled::show,
        flakes::show,
        accuracy::show,
        reports::show,
        message::show,
        search::show,
        search::paste,
        status::show,
    )
)]
struct Description;

pub async fn show(visit: Visit) -> Json<utoipa::openapi::OpenApi> {
    let mut description = Description::openapi();
    description.servers = Some(vec![Server::new(visit.links.to(API))]);
    Json(description)
}
