//! How the sources are doing, and what could not be understood.

use askama::Template;
use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;

use crate::store::read::{Time, messages, site};
use crate::store::settings;
use crate::store::sources::{self, Health, State};
use crate::store::summaries::Mark;
use crate::web::http::Reply;
use crate::web::links::Links;
use crate::web::views::MessageView;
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
    #[schema(value_type = Option<String>, format = DateTime)]
    newest_at: Option<Time>,
    sources: Vec<SourceView>,
    /// The bot's messages whose wording was not understood. This and the next two stop at 10,000.
    not_understood: i64,
    /// Messages that could not be read as mail.
    unreadable: i64,
    /// Causes that wait for the judge.
    verdicts_pending: i64,
    latest_not_understood: Vec<MessageView>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Source)]
pub struct SourceView {
    pub name: String,
    pub kind: String,
    pub state: &'static str,
    /// It is being read, or about to be.
    pub well: bool,
    pub summary: String,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub last_success: Option<Time>,
    /// How far back it has got, while older history is still being read.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub backfilled_to: Option<Time>,
}

pub fn is_well(source: &Health) -> bool {
    matches!(
        source.state,
        State::Ok | State::Backfilling | State::Starting
    )
}

impl SourceView {
    pub async fn list(db: &mut PgConnection) -> sqlx::Result<Vec<Self>> {
        let view = |source: Health| Self {
            state: source.state.as_str(),
            well: is_well(&source),
            summary: source.summary(),
            last_success: source.last_success,
            backfilled_to: source.backfilled_to,
            name: source.name,
            kind: source.kind,
        };
        Ok(sources::health(db).await?.into_iter().map(view).collect())
    }
}

/// The health of the sources
#[utoipa::path(get, path = "/status", operation_id = "status", responses((status = OK, body = Status)))]
pub async fn show(visit: Visit) -> Reply {
    let db = &mut *visit.db().await?;
    let totals = settings::totals(&mut *db).await?;
    let backlog = site::backlog(db).await?;
    let provenance = site::provenance(db).await?;
    let sources = SourceView::list(db).await?;
    let unrecognised = messages::unrecognised(db).await?;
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
        latest_not_understood: MessageView::list(db, &unrecognised, &visit.links).await?,
    };
    visit.show_with(provenance, &status)
}

impl Status {
    fn tone(&self) -> Mark {
        match self.sources.iter().all(|source| source.well) {
            false => Mark::Real,
            true if self.sources.is_empty() || self.not_understood > 0 => Mark::Unknown,
            true => Mark::Passed,
        }
    }

    fn capped(&self, count: &i64) -> String {
        words::grouped(count)
            + if *count == site::BACKLOG_LIMIT {
                "+"
            } else {
                ""
            }
    }
}

impl Page for Status {
    fn head(&self) -> Head {
        Head {
            title: "Status".to_owned(),
            description: self.summary.clone(),
            ..Head::default()
        }
    }
}
