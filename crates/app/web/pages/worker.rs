//! Is it this worker, or its siblings too?

use askama::Template;
use axum::extract::Path;
use botwatch_domain::{Label, Mark};
use serde::Serialize;
use utoipa::ToSchema;

use crate::report::worker::{Presence, Record, Work, WorkerAnswer, WorkerState};
use crate::web::links::{self, Link, Links};
use crate::web::problem::{ProblemBody, Reply};
use crate::web::views::LoneCauseView;
use crate::web::visit::{Head, Page, Visit};
use crate::web::{find, words};

#[derive(Serialize, ToSchema, Template)]
#[template(path = "worker.html")]
pub struct WorkerPage {
    #[serde(skip)]
    links: Links,
    name: String,
    summary: String,
    #[serde(flatten)]
    presence: Presence,
    /// The causes that it shows and its siblings do not, newest first.
    alone: Vec<LoneCauseView>,
    more_alone: bool,
    builders: Vec<WorkView>,
}

/// A builder's latest builds, by worker.
#[derive(Serialize, ToSchema)]
#[schema(as = Work)]
pub struct WorkView {
    builder: Link,
    /// Only mail tells of it, so no pass is known.
    from_mail: bool,
    own: ShareView,
    siblings: Vec<ShareView>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = WorkerShare)]
pub struct ShareView {
    worker: Link,
    #[serde(flatten)]
    record: Record,
    /// The worker's failed builds on this builder.
    builds_url: String,
    /// All of its builds there, with those that were lost.
    all_builds_url: String,
}

/// A worker
#[utoipa::path(get, path = "/workers/{worker}", operation_id = "worker", params(("worker" = String, Path)),
    responses((status = OK, body = WorkerPage), (status = NOT_FOUND, body = ProblemBody)))]
pub async fn show(visit: Visit, Path(name): Path<String>) -> Reply {
    let (db, links) = (&mut *visit.db().await?, &visit.links);
    let answer = find::worker(db, &name, links).await?;
    let page = WorkerPage {
        links: links.clone(),
        summary: sum_up(&answer),
        alone: links.each(&answer.alone.rows, |(cause, latest), links| {
            LoneCauseView::new(cause, latest, links)
        }),
        more_alone: answer.alone.more,
        builders: links.each(&answer.work, |work, links| {
            WorkView::new(work, &name, links)
        }),
        presence: answer.presence,
        name,
    };
    visit.show(db, &page).await
}

fn sum_up(answer: &WorkerAnswer) -> String {
    let presence = &answer.presence;
    let state = match presence.state {
        WorkerState::Gone if presence.awaited => "Not connected, and builds have waited for it.",
        WorkerState::Gone | WorkerState::Paused if presence.paused && !presence.connected => {
            "Paused, and not connected."
        }
        WorkerState::Gone => "Not connected.",
        WorkerState::Paused => "Paused, so it takes no builds.",
        WorkerState::Connected => "Connected.",
        WorkerState::Disconnected => "Not connected, but no build is known to wait for it.",
        WorkerState::Retired => "Its master gives it no builder.",
        WorkerState::Unobserved => "No master has said whether it is connected.",
    };
    let mut sentences = vec![state.to_owned()];
    let record = answer.record();
    if record.lost > 0 {
        let (lost, all) = (
            words::grouped(record.lost),
            words::count(record.builds(), "build"),
        );
        sentences.push(format!("It was lost in {lost} of {all}."));
    }
    // A worker that is lost before it can fail must not read as the healthiest.
    let is_telling = |(own, _): &(Record, Record)| own.failed > 0 || own.lost == 0;
    if let Some((own, siblings)) = answer.comparison().filter(is_telling) {
        sentences.push(format!(
            "It failed {} of {} where its siblings failed {} of {}.",
            words::grouped(own.failed),
            words::count(own.builds(), "build"),
            words::grouped(siblings.failed),
            words::grouped(siblings.builds()),
        ));
    }
    sentences.join(" ")
}

impl WorkView {
    fn new(work: &Work, name: &str, links: &Links) -> Self {
        let builder = links.builder(&work.builder);
        let share = |name: &str, record: Record| ShareView {
            worker: links.worker(name),
            record,
            builds_url: format!("{}?worker={}", builder.url, links::value(name)),
            all_builds_url: format!("{}?worker={}&show=all", builder.url, links::value(name)),
        };
        let siblings = work.siblings.iter();
        Self {
            from_mail: !work.followed,
            own: share(name, work.own),
            siblings: siblings.map(|(name, it)| share(name, *it)).collect(),
            builder,
        }
    }
}

impl WorkerPage {
    /// A connected worker with trouble of its own is not shown as green.
    fn tone(&self) -> Mark {
        let is_lost = self.builders.iter().any(|work| work.own.record.lost > 0);
        match self.presence.state {
            WorkerState::Connected if is_lost || !self.alone.is_empty() => Label::Infra.into(),
            state => state.mark(),
        }
    }

    fn feed(&self) -> String {
        format!("{}/feed.xml", self.links.worker(&self.name).url)
    }
}

impl Page for WorkerPage {
    fn head(&self) -> Head {
        Head::new(format!("Worker {}", self.name), &self.summary)
            .section("/builders")
            .feed(Some(self.feed()))
    }
}
