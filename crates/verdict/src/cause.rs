//! The builds that show one cause, and what their builders did before and after each.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use botwatch_domain::{CauseId, Outcome, Stage};
use index_vec::{IndexVec, define_index_type};

use crate::history::{Build, BuildIx, BuilderIx, ChangeIx, Commit, Failure, History, Retry};
use crate::ruling::{Ruling, Target};
use crate::symptom::Symptom;
use crate::time::Time;
use crate::touch::{Touch, touch};

/// How many builds from a failure the engine looks for one that is free of it.
pub const REACH: i64 = 200;

define_index_type! {
    /// A failed build of a [`Cause`].
    pub struct FailedIx = u32;
}

/// Every failure with one cause, whenever it became known.
pub struct Cause<'a> {
    pub id: CauseId,
    pub history: &'a History,
    /// By builder, and then in the order of each builder's builds.
    pub failed: IndexVec<FailedIx, FailedBuild<'a>>,
    /// The builds in which one of its tests passed on a retry.
    pub retries: &'a [Retry],
    /// Remembers [`Cause::touch`], because a long incident asks the same thousands of times.
    touches: RefCell<HashMap<(ChangeIx, *const Symptom), Touch>>,
}

/// A build that shows the cause, in one failure or in hundreds.
pub struct FailedBuild<'a> {
    pub builder: BuilderIx,
    index: BuildIx,
    pub build: &'a Build,
    pub failures: Vec<&'a Failure>,
}

/// What a builder is next known to have done, before or after a failed build.
#[derive(Clone, Copy)]
pub enum Neighbour<'a> {
    /// It failed in the same way.
    Failed(FailedIx),
    /// This build would have shown the cause, and did not.
    Good(&'a Build),
    /// It has built nothing since, or nothing that would show the cause.
    NotYet,
    Unobserved,
}

#[derive(Clone, Copy)]
enum Direction {
    Earlier = -1,
    Later = 1,
}

impl<'a> Neighbour<'a> {
    pub fn good(self) -> Option<&'a Build> {
        match self {
            Self::Good(build) => Some(build),
            _ => None,
        }
    }

    pub fn failed(self) -> Option<FailedIx> {
        match self {
            Self::Failed(failed) => Some(failed),
            _ => None,
        }
    }
}

impl FailedBuild<'_> {
    pub fn symptom(&self) -> &Symptom {
        &self.failures[0].symptom
    }

    fn is_on_branch_of(&self, other: &Build) -> bool {
        other.branch == self.build.branch && !other.purpose.is_proposal()
    }

    /// Whether `other` got far enough to show the cause. A build that failed to compile says
    /// nothing about its tests.
    fn is_retested_by(&self, other: &Build) -> bool {
        match other.outcome {
            Outcome::Passed => true,
            Outcome::Void => false,
            Outcome::Failed => {
                other.stage > self.symptom().stage
                    || other.stage == Stage::Test && other.last_step >= self.failures[0].step
            }
        }
    }
}

impl<'a> Cause<'a> {
    pub fn new(
        id: CauseId,
        history: &'a History,
        failures: &'a [Failure],
        retries: &'a [Retry],
    ) -> Self {
        let placed = failures
            .iter()
            .filter_map(|it| Some((history.find(it.build)?, it)));
        let mut placed = Vec::from_iter(placed);
        // Ordering by name keeps the order of arrival out of every result.
        placed.sort_by_key(|&((builder, build), failure)| {
            let builder = &history.builders[builder].name;
            (builder, build, failure.signature.0.cast_unsigned())
        });
        let failed = placed.chunk_by(|a, b| a.0 == b.0).map(|same| {
            let (builder, index) = same[0].0;
            FailedBuild {
                builder,
                index,
                build: &history.builders[builder].builds[index],
                failures: same.iter().map(|&(_, failure)| failure).collect(),
            }
        });
        Self {
            id,
            history,
            failed: failed.collect(),
            retries,
            touches: RefCell::default(),
        }
    }

    /// What people had ruled on one of the failures by `time`.
    pub fn ruling(&self, failed: FailedIx, failure: &Failure, time: Time) -> Option<&'a Ruling> {
        let build = self.failed[failed].build;
        let target = Target {
            build: Some(build.id),
            signatures: [failure.signature, self.id.into()],
            failed_at: build.finished,
        };
        Ruling::in_force(&self.history.rulings, &target, time)
    }

    /// The rulings on any of a build's failures.
    pub fn rulings(&self, failed: FailedIx, time: Time) -> impl Iterator<Item = &'a Ruling> {
        let failures = self.failed[failed].failures.iter();
        failures.filter_map(move |failure| self.ruling(failed, failure, time))
    }

    /// How near a change comes to any of a build's failures.
    pub fn touch(&self, change: ChangeIx, failed: FailedIx, time: Time) -> Touch {
        let files = self.history.changes[change].files_at(time);
        if files.is_empty() {
            return Touch::Apart;
        }
        let mut known = self.touches.borrow_mut();
        let touches = self.failed[failed].failures.iter().map(|failure| {
            known
                .entry((change, Arc::as_ptr(&failure.symptom)))
                .or_insert_with(|| touch(files, &failure.symptom, self.history.profile))
                .clone()
        });
        touches.max().unwrap_or(Touch::Apart)
    }

    /// The changes that `build` has and `base` lacks, and that could start or end the failure in
    /// `failed`. `None` if they are not known.
    pub fn changes_between(
        &self,
        base: &Build,
        build: &Build,
        failed: FailedIx,
    ) -> Option<Vec<ChangeIx>> {
        let could_matter = |commit: &&Commit| {
            let is_named =
                || matches!(self.touch(commit.change, failed, Time::MAX), Touch::File(_));
            self.history.bears_on(build, commit) || is_named()
        };
        let commits = self.history.commits_between(base, build)?;
        Some(
            commits
                .filter(could_matter)
                .map(|commit| commit.change)
                .collect(),
        )
    }

    pub fn before(&self, failed: FailedIx, time: Time) -> Neighbour<'a> {
        let own = &self.failed[failed];
        if own.build.blamed.is_some() && !own.build.confirmed {
            // The build before passed, or the bot would have kept quiet.
            return Neighbour::Unobserved;
        }
        let earlier = self.builds_of(own).take(own.index.index()).rev();
        self.walk(own, earlier, Direction::Earlier, time)
    }

    pub fn after(&self, failed: FailedIx, time: Time) -> Neighbour<'a> {
        let own = &self.failed[failed];
        let later = self.builds_of(own).skip(own.index.index() + 1);
        match self.walk(own, later, Direction::Later, time) {
            Neighbour::NotYet if !own.build.confirmed => Neighbour::Unobserved,
            neighbour => neighbour,
        }
    }

    /// The builder's next known build, if the bot reported it and others came between. The bot
    /// reports only a builder that was green, so this shows a recovery where passes are not known.
    pub fn next_reported(&self, failed: FailedIx, time: Time) -> Option<&'a Build> {
        let own = &self.failed[failed];
        let mut later = self.builds_of(own).skip(own.index.index() + 1);
        let (_, next) = later.find(|(_, build)| build.is_known_at(time))?;
        let has_gap = next.number.number > own.build.number.number + 1;
        let is_reported = next.blamed.is_some() && own.is_on_branch_of(next);
        (own.build.finished.is_some() && is_reported && has_gap).then_some(next)
    }

    /// For a pull request's build: one of the same version on its builder that was free of the cause.
    pub fn good_rebuild(&self, failed: FailedIx, time: Time) -> Option<&'a Build> {
        let own = &self.failed[failed];
        let version = own
            .build
            .blamed
            .filter(|_| own.build.purpose.is_proposal())?;
        let proposals = self
            .builds_of(own)
            .rev()
            .take_while(|(_, it)| it.purpose.is_proposal());
        let mut rebuilds =
            proposals.filter(|(_, it)| it.blamed == Some(version) && it.is_known_at(time));
        let good = rebuilds
            .find(|&(index, it)| own.is_retested_by(it) && self.find(own.builder, index).is_none());
        good.map(|(_, build)| build)
    }

    fn builds_of(
        &self,
        own: &FailedBuild,
    ) -> impl DoubleEndedIterator<Item = (BuildIx, &'a Build)> + ExactSizeIterator + use<'a> {
        let builds = &self.history.builders[own.builder].builds;
        builds.iter_enumerated()
    }

    /// Steps through `builds`, which lead away from `own`, to the first that tells anything.
    fn walk(
        &self,
        own: &FailedBuild,
        builds: impl Iterator<Item = (BuildIx, &'a Build)>,
        direction: Direction,
        time: Time,
    ) -> Neighbour<'a> {
        if own.build.finished.is_none() || own.build.purpose.is_proposal() {
            return Neighbour::Unobserved;
        }
        let mut reached = 0;
        let on_branch = builds.take_while(|(_, build)| own.is_on_branch_of(build));
        for (steps, (index, build)) in (1..).zip(on_branch) {
            if steps > REACH {
                return Neighbour::Unobserved;
            }
            if !build.is_known_at(time) {
                continue;
            }
            // Without Buildbot's history, a missing number is a build that was not observed.
            let distance = (build.number.number - own.build.number.number) * direction as i64;
            let is_next = (1..=reached + 1).contains(&distance);
            if !(is_next || build.confirmed && own.build.confirmed) {
                return Neighbour::Unobserved;
            }
            reached = reached.max(distance);
            if let Some(failed) = self.find(own.builder, index) {
                return Neighbour::Failed(failed);
            }
            if own.is_retested_by(build) {
                return Neighbour::Good(build);
            }
        }
        Neighbour::NotYet
    }

    /// A build among the failed ones, if it shows the cause.
    fn find(&self, builder: BuilderIx, build: BuildIx) -> Option<FailedIx> {
        if self.history.builders[builder].builds[build].outcome != Outcome::Failed {
            return None;
        }
        let key = |builder: BuilderIx, build| (&self.history.builders[builder].name, build);
        let found = self
            .failed
            .binary_search_by_key(&key(builder, build), |failed| {
                key(failed.builder, failed.index)
            });
        found.ok()
    }
}
