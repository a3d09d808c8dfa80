//! Serves a made-up lab as Buildbot's API would, on loopback.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use axum::extract::{Path, Query, State};
use axum::routing::get;
use axum::{Json, Router};
use botwatch_sim::{Event, MAIN, Outcome, REPO};
use serde_json::{Value, json};

/// A build has one step and one log, which share its id.
#[derive(Default)]
struct Master {
    lists: HashMap<&'static str, Vec<Value>>,
    logs: Vec<String>,
}

/// Gives its URL. The change at the position `unreadable` has a row that makes no sense.
pub async fn serve(events: Vec<Event>, unreadable: Option<u32>) -> Result<String> {
    let mut master = Master::default();
    for event in events {
        let (list, row) = match event {
            Event::Builder(it) => ("builders", json!({"builderid": it.id, "name": it.name})),
            Event::Commit(it) => (
                "changes",
                json!({
                    "id": it.position,
                    "changeid": if unreadable == Some(it.position) { json!("none") } else { json!(it.position) },
                    "revision": it.sha, "author": it.change.author, "comments": it.change.message(), "files": it.change.files,
                    "branch": MAIN, "repository": format!("https://github.com/{REPO}"), "when_timestamp": it.landed_at.timestamp(),
                }),
            ),
            Event::Build(mut it) => {
                master.logs.push(
                    it.failed_steps
                        .pop()
                        .map(|step| step.log)
                        .unwrap_or_default(),
                );
                (
                    "builds",
                    json!({
                        "id": master.logs.len(), "buildid": master.logs.len(), "builderid": it.builder.id, "number": it.number,
                        "started_at": it.started_at.timestamp(), "complete_at": it.finished_at.timestamp(),
                        "results": if it.outcome == Outcome::Failed { 2 } else { 0 },
                        "properties": {"revision": [it.revision.sha], "branch": [MAIN], "workername": [it.worker]},
                    }),
                )
            }
            Event::Mail(_) => continue,
        };
        master.lists.entry(list).or_default().push(row);
    }
    let steps = async |Path(id): Path<usize>| {
        Json(json!({"steps": [{"stepid": id, "number": 6, "name": "check", "results": 2}]}))
    };
    let logs = async |Path(id): Path<usize>| {
        Json(json!({"logs": [{"logid": id, "name": "stdio", "type": "s"}]}))
    };
    let raw = async |State(master): State<Arc<Master>>, Path(id): Path<usize>| {
        master.logs[id - 1].clone()
    };
    let routes = Router::new()
        .route("/api/v2/{list}", get(list))
        .route("/api/v2/builds/{id}/steps", get(steps))
        .route("/api/v2/steps/{id}/logs", get(logs))
        .route("/api/v2/logs/{id}/raw", get(raw));
    on_loopback(routes.with_state(Arc::new(master))).await
}

async fn list(
    State(master): State<Arc<Master>>,
    Path(name): Path<String>,
    Query(query): Query<Vec<(String, String)>>,
) -> Json<Value> {
    let value = |end: &str| {
        query
            .iter()
            .find(|(key, _)| key.ends_with(end))
            .map(|it| &*it.1)
    };
    let number = |end| value(end)?.parse::<u64>().ok();
    let ids = number("__ge").unwrap_or(0)..number("__lt").unwrap_or(u64::MAX);
    let all = master.lists.get(&*name).into_iter().flatten();
    let mut rows =
        Vec::from_iter(all.filter(|row| row["id"].as_u64().is_none_or(|id| ids.contains(&id))));
    if value("order").is_some_and(|order| order.starts_with('-')) {
        rows.reverse();
    }
    rows.truncate(number("limit").unwrap_or(0) as usize);
    Json(json!({name: rows}))
}

/// Serves some routes until this process ends, and gives their URL.
pub async fn on_loopback(routes: Router) -> Result<String> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(url)
}
