//! A build, as summaries see it.

use botwatch_domain::{
    BranchId, BuildId, BuildNumber, CauseId, FailureId, Label, Mark, NoResult, PrNumber, Purpose,
    Stage,
};

use crate::store::Time;

pub struct WindowBuild {
    pub id: BuildId,
    pub number: BuildNumber,
    pub mark: Mark,
    pub no_result: Option<NoResult>,
    pub confirmed: bool,
    pub worker: Option<String>,
    pub sort_at: Time,
    pub known_at: Option<Time>,
    pub purpose: Purpose,
    /// `None` for the main one.
    pub branch: Option<String>,
    pub position: Option<i64>,
    pub codebases: Vec<BranchId>,
    pub pr: Option<PrNumber>,
    pub stage: Option<Stage>,
    /// One for each cause.
    pub failures: Vec<WindowFailure>,
}

impl WindowBuild {
    /// Whether it got as far as a stage. A build that failed to compile says nothing about a test.
    pub fn reached(&self, stage: Option<Stage>) -> bool {
        self.mark == Mark::Passed || self.stage >= stage
    }
}

pub struct WindowFailure {
    pub id: FailureId,
    pub cause: CauseId,
    pub label: Label,
    /// Its log does not show what failed, so it is no flake that anyone could mend.
    pub is_unread: bool,
}

impl WindowFailure {
    pub fn is_flake(&self) -> bool {
        self.label == Label::Flaky && !self.is_unread
    }
}
