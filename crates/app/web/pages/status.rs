//! How the sources are doing, and what could not be understood.

use askama::Template;
use botwatch_domain::{Label, Mark};
use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::report::site::{self, Backlog, Health, State};
use crate::web::links::{Link, Links};
use crate::web::problem::Reply;
use crate::web::views::{MessageView, SourceView};
use crate::web::visit::{Head, Page, Visit};
use crate::web::words;

#[derive(Serialize, ToSchema, Template)]
#[template(path = "status.html")]
pub struct Status {
    #[serde(skip)]
    links: Links,
    #[serde(skip)]
    tone: Mark,
    summary: String,
    messages: i64,
    builds: i64,
    failed_builds: i64,
    failures: i64,
    newest_at: Option<DateTime<Utc>>,
    sources: Vec<SourceView>,
    /// The bot's messages whose wording was not understood. This and the next four stop at 10,000.
    not_understood: i64,
    /// Messages, rows of a master's and volumes of an archive that could not be read or stored.
    unreadable: i64,
    /// Causes that wait for the judge.
    verdicts_pending: i64,
    /// Causes that the judge failed on.
    unjudged: i64,
    /// Builds whose logs could not be read whole.
    partial_builds: i64,
    latest_not_understood: Vec<MessageView>,
    latest_unreadable: Vec<UnreadableView>,
    /// The latest of `unjudged` and of `partial_builds`.
    latest_set_aside: Vec<SetAsideView>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = SetAside)]
pub struct SetAsideView {
    title: String,
    build: Option<Link>,
    reason: String,
    seen_at: DateTime<Utc>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Unreadable)]
pub struct UnreadableView {
    place: String,
    reason: String,
    seen_at: DateTime<Utc>,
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
    let unrecognised = site::not_understood(db).await?;
    let unreadable = site::unreadable(db).await?.into_iter();
    let unreadable = unreadable.map(|it| UnreadableView {
        place: it.place,
        reason: it.reason,
        seen_at: it.seen_at,
    });
    let set_aside = site::set_aside(db)
        .await?
        .into_iter()
        .map(|it| SetAsideView {
            title: it.title,
            build: it.build.map(|build| visit.links.named_build(&build)),
            reason: it.reason,
            seen_at: it.seen_at,
        });
    let (tone, summary) = sum_up(&sources, &backlog);
    let status = Status {
        links: visit.links.clone(),
        tone,
        summary,
        messages: totals.messages,
        builds: totals.builds,
        failed_builds: totals.failed_builds,
        failures: totals.failures,
        newest_at: provenance.newest,
        sources: sources.iter().map(SourceView::from).collect(),
        not_understood: backlog.unrecognised,
        unreadable: backlog.unreadable,
        verdicts_pending: backlog.stale,
        latest_not_understood: visit.links.each(&unrecognised, MessageView::new),
        latest_unreadable: unreadable.collect(),
        unjudged: backlog.unjudged,
        partial_builds: backlog.partial,
        latest_set_aside: set_aside.collect(),
    };
    visit.show_with(provenance, &status)
}

fn sum_up(sources: &[Health], backlog: &Backlog) -> (Mark, String) {
    let count = |is: fn(&Health) -> bool| sources.iter().filter(|it| is(it)).count();
    let polled = count(|it| it.state != State::Stopped);
    let (ill, starting) = (
        count(Health::is_ill),
        count(|it| it.state == State::Starting),
    );
    let of_all = |some: usize| format!("{some} of {}", words::count(polled, "source"));
    let doubt = |text: &str| (Label::Unknown.into(), text.to_owned());
    if ill > 0 {
        (
            Label::Real.into(),
            format!("Not being read: {}.", of_all(ill)),
        )
    } else if starting > 0 {
        doubt(&format!(
            "Waiting for the first poll of {}.",
            of_all(starting)
        ))
    } else if polled == 0 && !sources.is_empty() {
        doubt("No source is being polled. Pages show what was read before.")
    } else if backlog.unjudged > 0 {
        doubt("Some failures could not be judged, and are set aside.")
    } else if backlog.unrecognised > 0 {
        doubt("Some of the bot's messages were not understood.")
    } else if polled == 0 {
        doubt("No source is followed. Pages show what was imported.")
    } else if polled < sources.len() {
        (
            Mark::Passed,
            "Every source that is still polled is being read.".to_owned(),
        )
    } else {
        (Mark::Passed, "Every source is being read.".to_owned())
    }
}

impl Status {
    /// Says so if a list shows only some of `all`.
    fn latest(&self, shown: usize, all: &i64) -> String {
        match (shown as i64) < *all {
            true => format!("the latest {shown} of {}", self.capped(all)),
            false => "latest first".to_owned(),
        }
    }

    fn set_aside(&self) -> i64 {
        (self.unreadable + self.unjudged + self.partial_builds).min(site::BACKLOG_LIMIT)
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
