//! A person's crash report, or another message that was kept.

use askama::Template;
use axum::extract::{Path, Query};
use axum::http::header;
use axum::response::IntoResponse;
use botwatch_domain::Role;
use botwatch_parse::input_name;
use serde::Serialize;
use utoipa::ToSchema;

use crate::report::build::Text;
use crate::report::message;
use crate::web::links::Link;
use crate::web::params::Lines;
use crate::web::problem::{Problem, ProblemBody, Reply};
use crate::web::views::{LogView, MessageView, RecognitionView};
use crate::web::visit::{Head, Page, Visit};
use crate::web::{find, words};

#[derive(Serialize, ToSchema, Template)]
#[template(path = "message.html")]
pub struct MessagePage {
    summary: String,
    message: MessageView,
    /// It is over 1 MiB long or shows 1,000 failures, so not all of those are listed.
    is_cut: bool,
    /// The build that a notification tells of.
    build: Option<Link>,
    /// For each failure of a report: the latest builds and other reports with it.
    elsewhere: Vec<RecognitionView>,
    text: LogView,
}

/// A report or another kept message
#[utoipa::path(get, path = "/messages/{key}", operation_id = "message", params(("key" = String, Path), Lines),
    responses((status = OK, body = MessagePage), (status = NOT_FOUND, body = ProblemBody)))]
pub async fn show(visit: Visit, Path(key): Path<String>, Query(lines): Query<Lines>) -> Reply {
    let (db, links) = (&mut *visit.db().await?, &visit.links);
    let found = find::message(db, &key).await?;
    let context = found.context(db).await?;
    let text = Text::whole(
        message::body(db, found.stored.key)
            .await?
            .unwrap_or_default(),
    );
    let message = MessageView::new(&found, links);
    let elsewhere = links.each(&context.elsewhere, RecognitionView::new);
    let decisive = found.failures.iter().flat_map(|it| &it.detail.decisive);
    let decisive: Vec<_> = decisive.map(|line| line.number).collect();
    let page = MessagePage {
        summary: sum_up(&message, &elsewhere),
        build: context.build.map(|build| links.named_build(&build)),
        text: LogView::new(&text, &message.url, lines.line, &decisive),
        is_cut: found.stored.is_cut,
        elsewhere,
        message,
    };
    visit.show(db, &page).await
}

fn sum_up(message: &MessageView, elsewhere: &[RecognitionView]) -> String {
    match message.role {
        Role::Report => sum_up_report(message, elsewhere),
        Role::Notification => "The bot's word on a build.".to_owned(),
        Role::Unrecognised => {
            "The bot wrote this, and it was not understood. Its wording may have changed."
                .to_owned()
        }
        Role::Other | Role::Private => {
            "This message shows a failure, but is neither the bot's word nor a crash report."
                .to_owned()
        }
    }
}

fn sum_up_report(message: &MessageView, elsewhere: &[RecognitionView]) -> String {
    let who = message.who();
    let all = elsewhere.len() + message.more_failures;
    if all > 1 {
        let seen = elsewhere.iter().filter(|it| it.is_seen()).count();
        let of = match message.more_failures {
            0 => "them".to_owned(),
            _ => format!("the first {}", elsewhere.len()),
        };
        return format!("{who} reports {all} failures. Known from elsewhere: {seen} of {of}.");
    }
    let seen = match elsewhere.first() {
        Some(it) if it.history_url().is_some() => "Builders have shown the same crash.",
        Some(it) if it.is_seen() => "Others have reported it too.",
        Some(it) if it.shows_too_little() => "It shows too little to tell whether it is known.",
        _ => "It has not been seen elsewhere.",
    };
    format!("{who} reports a crash. {seen}")
}

pub async fn raw(visit: Visit, Path(key): Path<String>) -> Reply {
    let db = &mut *visit.db().await?;
    let row = find::message(db, &key).await?.stored;
    Ok(message::body(db, row.key)
        .await?
        .unwrap_or_default()
        .into_response())
}

/// The input of a report's reproducer, under the name that its command uses.
pub async fn reproducer(visit: Visit, Path(key): Path<String>) -> Reply {
    let db = &mut *visit.db().await?;
    let row = find::message(db, &key).await?.stored;
    let input = message::reproducer_input(db, row.key)
        .await?
        .ok_or_else(|| {
            Problem::not_found(
                "This message has no reproducer",
                "None was found in its text, or the text is over 1 MiB long.",
            )
            .or_see("The message", visit.links.message(row.key))
        })?;
    let name = row.command.as_deref().and_then(input_name);
    let name = name.unwrap_or("reproducer.txt");
    let attachment = [(
        header::CONTENT_DISPOSITION,
        format!("attachment; filename=\"{name}\""),
    )];
    Ok((attachment, format!("{}\n", input.trim_end())).into_response())
}

impl Page for MessagePage {
    fn head(&self) -> Head {
        let crash = self.message.failures.first().map_or("", |it| &it.title);
        let section = if self.message.is_report() {
            "/reports"
        } else {
            ""
        };
        Head::new(&self.message.subject, format!("{} {crash}", self.summary)).section(section)
    }
}
