//! How the sources are doing, and what could not be understood.

use askama::Template;
use botwatch_domain::{Label, Mark};
use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::report::site;
use crate::web::links::Links;
use crate::web::problem::Reply;
use crate::web::views::{MessageView, SourceView};
use crate::web::visit::{Head, Page, Visit};
use crate::web::words;

#[derive(Serialize, ToSchema, Template)]
#[template(path = "status.html")]
pub struct Status {
    #[serde(skip)]
    links: Links,
    summary: String,
    messages: i64,
    builds: i64,
    failed_builds: i64,
    failures: i64,
    newest_at: Option<DateTime<Utc>>,
    sources: Vec<SourceView>,
    /// The bot's messages whose wording was not understood. This and the next two stop at 10,000.
    not_understood: i64,
    /// Messages that could not be read as mail.
    unreadable: i64,
    /// Causes that wait for the judge.
    verdicts_pending: i64,
    latest_not_understood: Vec<MessageView>,
}

/// The health of the sources
#[utoipa::path(get, path = "/status", operation_id = "status", responses((status = OK, body = Status)))]
pub async fn show(visit: Visit) -> Reply {
    let db = &mut *visit.db().await?;
    let site::Status {
        provenance,
        totals,
        backlog,
        sources,
    } = site::status(db).await?;
    let sources: Vec<_> = sources.iter().map(SourceView::from).collect();
    let unrecognised = site::not_understood(db).await?;
    let summary = match sources.iter().filter(|source| !source.well).count() {
        ill @ 1.. => format!(
            "Not being read: {ill} of {}.",
            words::count(sources.len(), "source")
        ),
        _ if backlog.unrecognised > 0 => {
            "Some of the bot's messages were not understood.".to_owned()
        }
        _ if sources.is_empty() => {
            "No source is followed. Pages show what was imported.".to_owned()
        }
        _ => "Every source is being read.".to_owned(),
    };
    let status = Status {
        links: visit.links.clone(),
        summary,
        messages: totals.messages,
        builds: totals.builds,
        failed_builds: totals.failed_builds,
        failures: totals.failures,
        newest_at: provenance.newest,
        sources,
        not_understood: backlog.unrecognised,
        unreadable: backlog.unreadable,
        verdicts_pending: backlog.stale,
        latest_not_understood: visit.links.each(&unrecognised, MessageView::new),
    };
    visit.show_with(provenance, &status)
}

impl Status {
    fn tone(&self) -> Mark {
        match self.sources.iter().all(|source| source.well) {
            false => Label::Real.into(),
            true if self.sources.is_empty() || self.not_understood > 0 => Label::Unknown.into(),
            true => Mark::Passed,
        }
    }

    fn capped(&self, count: &i64) -> String {
        let is_capped = *count == site::BACKLOG_LIMIT;
        words::grouped(count) + if is_capped { "+" } else { "" }
    }
}

impl Page for Status {
    fn head(&self) -> Head {
        Head::new("Status", &self.summary)
    }
}
