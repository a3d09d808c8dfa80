//! A worker in a line, and a cause that it alone shows.

use botwatch_domain::{Label, Mark};
use serde::Serialize;
use utoipa::ToSchema;

use super::ListedFailureView;
use crate::report::failure::ListedFailure;
use crate::report::worker::{LoneCause, Presence, Record, WorkerState, WorkerSummary};
use crate::web::links::Links;
use crate::web::words;

#[derive(Serialize, ToSchema)]
#[schema(as = WorkerSummary)]
pub struct WorkerView {
    pub name: String,
    pub url: String,
    #[serde(flatten)]
    pub presence: Presence,
    /// Of its builders' latest builds.
    #[serde(flatten)]
    pub record: Record,
    /// Some of those are known from mail, which tells of no passes.
    pub from_mail: bool,
    pub builders: usize,
    /// In the list of all workers: how many causes it alone shows.
    pub alone: i64,
}

impl WorkerView {
    pub fn new(worker: WorkerSummary, links: &Links) -> Self {
        Self {
            url: links.worker(&worker.name).url,
            name: worker.name,
            presence: worker.presence,
            record: worker.record,
            from_mail: worker.from_mail,
            builders: worker.builders,
            alone: worker.alone,
        }
    }
}

impl WorkerState {
    pub fn mark(self) -> Mark {
        match self {
            Self::Gone => Label::Infra.into(),
            Self::Paused => Label::Unknown.into(),
            Self::Connected => Mark::Passed,
            Self::Disconnected | Self::Retired | Self::Unobserved => Mark::Void,
        }
    }

    pub fn in_words(self) -> &'static str {
        match self {
            Self::Gone => "gone",
            Self::Paused => "paused",
            Self::Connected => "connected",
            Self::Disconnected => "disconnected",
            Self::Retired => "retired",
            Self::Unobserved => "not listed",
        }
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = LoneCause)]
pub struct LoneCauseView {
    pub latest: ListedFailureView,
    /// The worker's builds that showed it.
    pub builds: i32,
    /// The builds of other workers in that time that could have shown it, and did not.
    pub sibling_builds: i32,
}

impl LoneCauseView {
    pub fn new(cause: &LoneCause, latest: &ListedFailure, links: &Links) -> Self {
        Self {
            latest: ListedFailureView::new(latest, links),
            builds: cause.builds,
            sibling_builds: cause.sibling_builds,
        }
    }

    pub fn counts(&self) -> String {
        let own = words::count(self.builds, "build");
        let others = words::count(self.sibling_builds, "build");
        format!("{own} on this worker, and none of {others} on its siblings in that time")
    }
}
