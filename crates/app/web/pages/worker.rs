//! Is it this worker, or its siblings too?

use askama::Template;
use axum::extract::Path;
use botwatch_domain::{Label, Mark};
use serde::Serialize;
use utoipa::ToSchema;

use crate::report::worker::{self, Record, Work, WorkerAnswer, WorkerState};
use crate::web::links::{self, Link, Links};
use crate::web::problem::{Problem, ProblemBody, Reply};
use crate::web::visit::{Head, Page, Visit};
use crate::web::words;

#[derive(Serialize, ToSchema, Template)]
#[template(path = "worker.html")]
pub struct WorkerPage {
    name: String,
    summary: String,
    /// As its master last listed it.
    state: WorkerState,
    owners: Vec<String>,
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
}

/// A worker
#[utoipa::path(get, path = "/workers/{worker}", operation_id = "worker", params(("worker" = String, Path)),
    responses((status = OK, body = WorkerPage), (status = NOT_FOUND, body = ProblemBody)))]
pub async fn show(visit: Visit, Path(name): Path<String>) -> Reply {
    let (db, links) = (&mut *visit.db().await?, &visit.links);
    let answer = worker::answer(db, &name).await?.ok_or_else(|| {
        let advice = "A worker appears once its master lists it, or a build on it is known.";
        Problem::not_found(format!("No worker is called {name}"), advice)
            .or_see("All builders", links.to("/builders"))
    })?;
    let page = WorkerPage {
        summary: sum_up(&answer),
        state: answer.state,
        builders: links.each(&answer.work, |work, links| {
            WorkView::new(work, &name, links)
        }),
        owners: answer.owners.into_iter().collect(),
        name,
    };
    visit.show(db, &page).await
}

fn sum_up(answer: &WorkerAnswer) -> String {
    let state = match answer.state {
        WorkerState::Connected => "Connected.",
        WorkerState::Gone => "Not connected.",
        WorkerState::Retired => "Its master gives it no builder.",
        WorkerState::Unobserved => "No master has said whether it is connected.",
    };
    match answer.comparison() {
        Some((own, siblings)) => format!(
            "{state} It failed {} of {} where its siblings failed {} of {}.",
            words::grouped(own.failed),
            words::count(own.builds(), "build"),
            words::grouped(siblings.failed),
            words::grouped(siblings.builds()),
        ),
        None => state.to_owned(),
    }
}

impl WorkView {
    fn new(work: &Work, name: &str, links: &Links) -> Self {
        let builder = links.builder(&work.builder);
        let share = |name: &str, record: Record| ShareView {
            worker: links.worker(name),
            record,
            builds_url: format!("{}?worker={}", builder.url, links::value(name)),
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
    fn tone(&self) -> Mark {
        match self.state {
            WorkerState::Connected => Mark::Passed,
            WorkerState::Gone => Label::Infra.into(),
            WorkerState::Retired | WorkerState::Unobserved => Label::Unknown.into(),
        }
    }
}

impl Page for WorkerPage {
    fn head(&self) -> Head {
        Head::new(format!("Worker {}", self.name), &self.summary).section("/builders")
    }
}
