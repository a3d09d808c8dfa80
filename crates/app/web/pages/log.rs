//! One log of a build.

use std::fmt::Write;

use askama::Template;
use axum::extract::{Path, Query};
use axum::response::IntoResponse;
use serde::Serialize;
use utoipa::ToSchema;

use crate::report::build::{self, StoredBuild};
use crate::report::failure::TextRef;
use crate::web::links::{Link, Links};
use crate::web::params::Lines;
use crate::web::problem::{Problem, ProblemBody, Reply};
use crate::web::views::LogView;
use crate::web::visit::{Head, Page, Visit};
use crate::web::{find, words};

#[derive(Serialize, ToSchema, Template)]
#[template(path = "log.html")]
pub struct BuildLog {
    builder: Link,
    build: Link,
    /// The step's name and the log's.
    name: String,
    /// Absent once pruned.
    log: Option<LogView>,
}

/// What was kept of a build's log, a page at a time
#[utoipa::path(get, path = "/builders/{builder}/builds/{build}/logs/{log}", operation_id = "log",
    params(("builder" = String, Path), ("build" = String, Path), ("log" = i32, Path), Lines),
    responses((status = OK, body = BuildLog), (status = NOT_FOUND, body = ProblemBody)))]
pub async fn show(
    visit: Visit,
    Path((slug, number, nth)): Path<(String, String, i32)>,
    Query(lines): Query<Lines>,
) -> Reply {
    let (db, links) = (&mut *visit.db().await?, &visit.links);
    let build = find::build(db, &slug, &number, links).await?;
    let mut names = build::log_names(db, build.id).await?.into_iter();
    let name = names
        .find(|name| name.ordinal == nth)
        .ok_or_else(|| missing(&build, links))?;
    let log = TextRef::Log(build.name.clone(), nth);
    let failures = build::failures(db, &build).await?;
    let in_log = failures
        .iter()
        .filter(|it| it.found.found_in.as_ref() == Some(&log));
    let decisive = in_log.flat_map(|it| &it.found.detail.decisive);
    let decisive: Vec<_> = decisive.map(|line| line.number).collect();
    let text = build::text(db, &build, &log).await?;
    let view = text.map(|text| LogView::new(&text, &links.text(&log), lines.line, &decisive));
    let page = BuildLog {
        builder: links.builder(&slug),
        build: links.build(&build.name),
        name: name.title().unwrap_or(name.step_name),
        log: view.filter(|view| !view.blocks.is_empty()),
    };
    visit.show(db, &page).await
}

pub async fn raw(visit: Visit, Path((slug, number, nth)): Path<(String, String, i32)>) -> Reply {
    let db = &mut *visit.db().await?;
    let build = find::build(db, &slug, &number, &visit.links).await?;
    let log = build::text(db, &build, &TextRef::Log(build.name.clone(), nth)).await?;
    let log = log.ok_or_else(|| missing(&build, &visit.links))?;
    let Some(passages) = log.passages else {
        return Ok("[This log's text is no longer kept.]\n".into_response());
    };
    let (mut text, mut next) = (String::new(), 1);
    for passage in passages.iter() {
        if passage.first_line > next {
            let _ = writeln!(
                text,
                "[{} not kept]",
                words::count(passage.first_line - next, "line")
            );
        }
        text += &passage.text;
        next = passage.first_line + passage.text.lines().count() as u64;
    }
    Ok(text.into_response())
}

fn missing(build: &StoredBuild, links: &Links) -> Problem {
    let advice = "Only the logs of failed steps are kept.";
    Problem::not_found("That log is not kept", advice)
        .or_see("The build", links.build(&build.name).url)
}

impl Page for BuildLog {
    fn head(&self) -> Head {
        let description = format!("A log of {} build {}.", self.builder.text, self.build.text);
        Head::new(&self.name, description).section("/builders")
    }
}
