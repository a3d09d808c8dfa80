//! One log of a build.

use std::fmt::Write;

use askama::Template;
use axum::extract::{Path, Query};
use axum::response::IntoResponse;
use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;

use super::build;
use super::params::Lines;
use crate::store::read::builds::{self, Build, LogName};
use crate::store::read::failures::{self, Judged};
use crate::store::read::messages;
use crate::web::http::{Problem, ProblemBody, Reply};
use crate::web::links::{Link, Links};
use crate::web::views::LogView;
use crate::web::visit::{Head, Page, Visit};
use crate::web::words;

/// The text that a build's failure was found in.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Log(i32),
    Message(i64),
}

impl Source {
    pub fn of(failure: &Judged) -> Option<Self> {
        failure
            .log_ordinal
            .map(Self::Log)
            .or(failure.text_key.map(Self::Message))
    }

    pub fn url(self, build: &Build, links: &Links) -> String {
        match self {
            Self::Log(ordinal) => format!(
                "{}/logs/{ordinal}",
                links.build(&build.builder, &build.label).url
            ),
            Self::Message(key) => links.message(key),
        }
    }

    /// `None` if the text had expired, or has been pruned.
    pub async fn read(
        self,
        db: &mut PgConnection,
        build: &Build,
        around: u64,
        decisive: &[u64],
        links: &Links,
    ) -> Reply<Option<LogView>> {
        let url = self.url(build, links);
        let view = match self {
            Self::Log(ordinal) => builds::log(db, build.id, ordinal).await?.and_then(|log| {
                Some(LogView::new(
                    &log.passages?,
                    log.lines.unsigned_abs(),
                    &url,
                    around,
                    decisive,
                ))
            }),
            Self::Message(key) => messages::body(db, key)
                .await?
                .map(|body| LogView::of_text(body, &url, around, decisive)),
        };
        Ok(view.filter(|view| !view.blocks.is_empty()))
    }
}

/// `None` for a step whose logs had expired.
pub fn link(build: &Build, log: &LogName, links: &Links) -> Option<Link> {
    let text = format!("{}: {}", log.step_name, log.name.as_ref()?);
    Some(Link {
        text,
        url: Source::Log(log.ordinal).url(build, links),
    })
}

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
    Path((slug, label, ordinal)): Path<(String, String, i32)>,
    Query(lines): Query<Lines>,
) -> Reply {
    let (db, links) = (&mut *visit.db().await?, &visit.links);
    let build = build::find(db, &slug, &label, links).await?;
    let names = builds::log_names(db, build.id).await?;
    let name = names
        .into_iter()
        .find(|name| name.ordinal == ordinal)
        .ok_or_else(|| missing(&build, links))?;
    let judged = failures::of_builds(db, &[build.id], build::FAILURES, build::FAILURES).await?;
    let ids: Vec<i64> = judged
        .iter()
        .filter(|failure| failure.log_ordinal == Some(ordinal))
        .map(|failure| failure.id)
        .collect();
    let details = failures::details(db, &ids).await?;
    let decisive: Vec<u64> = details
        .values()
        .flat_map(|failure| &failure.decisive)
        .map(|line| line.number)
        .collect();
    let page = BuildLog {
        builder: links.builder(&slug),
        build: links.build(&slug, &build.label),
        name: link(&build, &name, links).map_or(name.step_name, |link| link.text),
        log: Source::Log(ordinal)
            .read(db, &build, lines.line, &decisive, links)
            .await?,
    };
    visit.show(db, &page).await
}

pub async fn raw(visit: Visit, Path((slug, label, ordinal)): Path<(String, String, i32)>) -> Reply {
    let db = &mut *visit.db().await?;
    let build = build::find(db, &slug, &label, &visit.links).await?;
    let log = builds::log(db, build.id, ordinal)
        .await?
        .ok_or_else(|| missing(&build, &visit.links))?;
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

fn missing(build: &Build, links: &Links) -> Problem {
    Problem::not_found(
        "That log is not kept",
        "Only the logs of failed steps are kept.",
    )
    .or_see(
        "The build",
        Some(links.build(&build.builder, &build.label).url),
    )
}

impl Page for BuildLog {
    fn head(&self) -> Head {
        let description = format!("A log of {} build {}.", self.builder.text, self.build.text);
        Head {
            title: self.name.clone(),
            description,
            section: "/builders",
            feed: None,
        }
    }
}
