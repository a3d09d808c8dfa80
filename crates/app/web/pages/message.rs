//! A person's crash report, or another message that was kept.

use std::sync::LazyLock;

use askama::Template;
use axum::extract::{Path, Query};
use axum::http::header;
use axum::response::IntoResponse;
use regex::Regex;
use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;

use super::ROWS_READ;
use super::params::Lines;
use crate::store::read::messages::{self, Message};
use crate::store::read::{Cursor, builds, failures};
use crate::web::http::{Problem, ProblemBody, Reply};
use crate::web::links::Link;
use crate::web::views::{LogView, MessageView, SightingView};
use crate::web::visit::{Head, Page, Visit};
use crate::web::words;

#[derive(Serialize, ToSchema, Template)]
#[template(path = "message.html")]
pub struct MessagePage {
    summary: String,
    message: MessageView,
    /// The build that a notification tells of.
    build: Option<Link>,
    /// The latest builds and other reports with a report's first crash.
    elsewhere: Vec<SightingView>,
    text: LogView,
}

async fn find(db: &mut PgConnection, key: &str) -> Reply<Message> {
    let key = u64::from_str_radix(key, 16).ok().map(u64::cast_signed);
    let advice = "Only the bot's messages and those that show a failure are kept.";
    messages::by_keys(db, key.as_slice())
        .await?
        .pop()
        .ok_or_else(|| Problem::not_found("There is no such message", advice))
}

/// A report or another kept message
#[utoipa::path(get, path = "/messages/{key}", operation_id = "message", params(("key" = String, Path), Lines),
    responses((status = OK, body = MessagePage), (status = NOT_FOUND, body = ProblemBody)))]
pub async fn show(visit: Visit, Path(key): Path<String>, Query(lines): Query<Lines>) -> Reply {
    let (db, links) = (&mut *visit.db().await?, &visit.links);
    let row = find(db, &key).await?;
    let reported = messages::failures(db, &[row.key]).await?;
    let message = MessageView::new(&row, &reported, links);
    let mut elsewhere = Vec::new();
    if let Some(first) = reported.first() {
        let ids = failures::of_cause(db, first.cause, Cursor::default(), ROWS_READ).await?;
        elsewhere = SightingView::list(db, &ids, links).await?;
        elsewhere.retain(|sighting| sighting.url != message.url);
    }
    let build = builds::by_ids(db, row.build_id.as_slice()).await?.pop();
    let decisive: Vec<u64> = message
        .failures
        .iter()
        .flat_map(|failure| &failure.decisive)
        .map(|line| line.number)
        .collect();
    let body = messages::body(db, row.key).await?.unwrap_or_default();
    let page = MessagePage {
        summary: sum_up(&message, &elsewhere),
        build: build.map(|build| links.named_build(&build.builder, &build.label)),
        text: LogView::of_text(body, &message.url, lines.line, &decisive),
        elsewhere,
        message,
    };
    visit.show(db, &page).await
}

fn sum_up(message: &MessageView, elsewhere: &[SightingView]) -> String {
    let seen = match elsewhere {
        [] => "It has not been seen elsewhere.",
        _ if elsewhere.iter().any(|sighting| sighting.builder.is_some()) => {
            "Builders have shown the same crash."
        }
        _ => "Others have reported it too.",
    };
    match message.role.as_str() {
        "report" => format!("{} reports a crash. {seen}", message.who()),
        "notification" => "The bot's word on a build.".to_owned(),
        "unrecognised" => {
            "The bot wrote this, and it was not understood. Its wording may have changed."
                .to_owned()
        }
        _ => "This message shows a failure, but is neither the bot's word nor a crash report."
            .to_owned(),
    }
}

pub async fn raw(visit: Visit, Path(key): Path<String>) -> Reply {
    let db = &mut *visit.db().await?;
    let row = find(db, &key).await?;
    Ok(messages::body(db, row.key)
        .await?
        .unwrap_or_default()
        .into_response())
}

/// The input of a report's reproducer, under the name that its command uses.
pub async fn reproducer(visit: Visit, Path(key): Path<String>) -> Reply {
    // opt -passes=instcombine test.ll -S
    static INPUT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)\b[\w-]{1,64}\.(?:ll|mir|mlir|c|cc|cpp|cxx|i|ii|m|mm|cu|s|f90|td)\b")
            .expect("a valid pattern")
    });
    let db = &mut *visit.db().await?;
    let row = find(db, &key).await?;
    let input = messages::reproducer_input(db, row.key)
        .await?
        .ok_or_else(|| {
            Problem::not_found(
                "This message has no reproducer",
                "None was found in its text, or it is over two million characters long.",
            )
            .or_see("The message", Some(visit.links.message(row.key)))
        })?;
    let name = row
        .command
        .as_deref()
        .and_then(|command| INPUT.find(command))
        .map_or("reproducer.txt", |name| name.as_str());
    let attachment = [(
        header::CONTENT_DISPOSITION,
        format!("attachment; filename=\"{name}\""),
    )];
    Ok((attachment, format!("{}\n", input.trim_end())).into_response())
}

impl Page for MessagePage {
    fn head(&self) -> Head {
        let crash = self
            .message
            .failures
            .first()
            .map_or("", |failure| &failure.title);
        let section = if self.message.role == "report" {
            "/reports"
        } else {
            ""
        };
        Head {
            title: self.message.subject.clone(),
            description: format!("{} {crash}", self.summary),
            section,
            feed: None,
        }
    }
}
