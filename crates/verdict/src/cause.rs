//! The builds that show one cause, and what their builders did before and after each.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use botwatch_domain::{CauseId, Outcome, Stage};
use index_vec::{IndexVec, define_index_type};

use crate::history::{Build, BuildIx, BuilderIx, ChangeIx, Failure, History};
use crate::ruling::{Ruling, Target};
use crate::symptom::Symptom;
use crate::time::Time;
use crate::touch::{Touch, touch};

/// How many builds from a failure the engine looks for one that is free of it.
pub const REACH: i64 = 200;

/// Build numbers may skip this far, for builds that are still running, and still be in a row.
const RUNNING: i64 = 16;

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
    pub fn new(id: CauseId, history: &'a History, failures: &'a [Failure]) -> Self {
        let mut failures: Vec<_> = failures.iter().collect();
        // Ordering by name keeps the order of arrival out of every result.
        failures.sort_by_key(|failure| {
            let builder = &history.builders[failure.builder].name;
            (builder, failure.build, failure.signature.0.cast_unsigned())
        });
        let by_build = failures.chunk_by(|a, b| (a.builder, a.build) == (b.builder, b.build));
        let failed = by_build.map(|failures| {
            let Failure { builder, build, .. } = *failures[0];
            FailedBuild {
                builder,
                index: build,
                build: &history.builders[builder].builds[build],
                failures: failures.to_vec(),
            }
        });
        Self {
            id,
            history,
            failed: failed.collect(),
            touches: RefCell::default(),
        }
    }

    /// What people had ruled on one of the failures by `time`.
    pub fn ruling(&self, failure: &Failure, time: Time) -> Option<&'a Ruling> {
        let build = &self.history.builders[failure.builder].builds[failure.build];
        let target = Target {
            build: Some(build.id),
            signatures: [failure.signature, self.id.into()],
            failed_at: build.finished,
        };
        Ruling::in_force(&self.history.rulings, &target, time)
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
        (own.build.finished.is_some() && next.blamed.is_some() && has_gap).then_some(next)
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
        if own.build.finished.is_none() {
            return Neighbour::Unobserved;
        }
        let mut reached = 0;
        for (index, build) in builds.filter(|(_, build)| build.is_known_at(time)) {
            let distance = (build.number.number - own.build.number.number) * direction as i64;
            // Without Buildbot's history, a missing number is a build that was not observed.
            let slack = match build.confirmed && own.build.confirmed {
                true => RUNNING,
                false => 1,
            };
            if distance <= 0 || distance > (reached + slack).min(REACH) {
                return Neighbour::Unobserved;
            }
            reached = reached.max(distance);
            let heads = own.build.head.zip(build.head);
            if heads.is_some_and(|(a, b)| a.branch != b.branch) {
                continue;
            }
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
