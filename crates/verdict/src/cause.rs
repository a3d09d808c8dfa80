//! The builds that show one cause, and what their builders did before and after each.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use botwatch_domain::{BuildId, CauseId, Outcome};
use index_vec::{IndexVec, define_index_type};
use rustc_hash::FxHashMap;

use crate::history::{Build, BuildIx, BuilderIx, Failure, History, Retry, Sightings};
use crate::index::Changes;
use crate::nearness::Symptoms;
use crate::repeats::Repeats;
use crate::ruling::{Ruling, Target};
use crate::symptom::Symptom;
use crate::time::{LOOK_BACK, Time};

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
    /// The builds in which one of its tests passed on a retry, oldest first.
    pub retries: &'a [Retry],
    /// When each build that a master confirmed on a branch showed it, in order.
    seen: Vec<Time>,
    /// The symptoms of a build's failures, for each distinct set of them.
    pub symptoms: Vec<Symptoms>,
    /// Remembers [`Cause::changes_between`], which every snapshot asks again.
    pub ranges: RefCell<FxHashMap<(BuildId, BuildId, FailedIx), Option<Changes>>>,
}

/// A build that shows the cause, in one failure or in hundreds.
pub struct FailedBuild<'a> {
    pub builder: BuilderIx,
    index: BuildIx,
    pub build: &'a Build,
    pub failures: Vec<&'a Failure>,
    /// Where the failed builds of its builder are among the cause's.
    peers: Range<FailedIx>,
    /// Its entry in [`Cause::symptoms`].
    pub symptoms: usize,
    /// The repeats that come just before it in its streak, with the listed build before them.
    pub repeats_before: Option<(&'a Repeats, FailedIx)>,
    /// If repeats follow it: the listed build after them.
    after_repeats: Option<FailedIx>,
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
                    || other.stage.runs_tests_like(self.build.stage)
                        && other.last_step >= self.failures[0].step
            }
        }
    }

    /// Whether `other`, an earlier build, may have stopped before it reached the cause, as `pytest -x` and `set -e` do.
    /// The sign is that one step failed in both builds, and that the cause is all that is left of its failures.
    fn may_be_hidden_in(&self, other: &Build) -> bool {
        other.outcome == Outcome::Failed
            && (other.stage, other.last_step) == (self.build.stage, self.failures[0].step)
            && other.head != self.build.head
            && self.build.failures as usize == self.failures.len()
    }
}

impl<'a> Cause<'a> {
    pub fn new(id: CauseId, history: &'a History, sightings: &'a Sightings) -> Self {
        let placed = (sightings.failures)
            .iter()
            .filter_map(|it| Some((history.find(it.build)?, it)));
        let mut placed = Vec::from_iter(placed);
        // Ordering by name keeps the order of arrival out of every result.
        placed.sort_by_key(|&((builder, build), failure)| {
            let builder = &history.builders[builder].name;
            (builder, build, failure.signature.0.cast_unsigned())
        });
        let (mut failed, mut kinds) = (IndexVec::new(), FxHashMap::default());
        for of_builder in placed.chunk_by(|a, b| a.0.0 == b.0.0) {
            let builds = of_builder.chunk_by(|a, b| a.0 == b.0);
            let peers = failed.next_idx()..failed.next_idx() + builds.clone().count();
            for same in builds {
                let ((builder, index), count) = (same[0].0, kinds.len());
                let symptoms = Vec::from_iter(same.iter().map(|it| Arc::as_ptr(&it.1.symptom)));
                failed.push(FailedBuild {
                    builder,
                    index,
                    build: &history.builders[builder].builds[index],
                    failures: same.iter().map(|&(_, failure)| failure).collect(),
                    peers: peers.clone(),
                    symptoms: *kinds.entry(symptoms).or_insert(count),
                    repeats_before: None,
                    after_repeats: None,
                });
            }
        }
        let builds = failed.iter().map(|it: &FailedBuild| it.build);
        let on_branches = builds.filter(|it| it.confirmed && !it.purpose.is_proposal());
        let mut seen = Vec::from_iter(on_branches.filter_map(|it| it.finished));
        seen.sort_unstable();
        let mut cause = Self {
            id,
            history,
            failed,
            retries: &sightings.retries,
            seen,
            symptoms: kinds.values().map(|_| Symptoms::default()).collect(),
            ranges: RefCell::default(),
        };
        sightings.repeats.iter().for_each(|it| cause.bridge(it));
        cause
    }

    /// Joins the listed builds on either side of some repeats.
    fn bridge(&mut self, repeats: &'a Repeats) {
        let find = |id| {
            let (builder, build) = self.history.find(id)?;
            let key = |builder: BuilderIx, build| (&self.history.builders[builder].name, build);
            let found = self
                .failed
                .binary_search_by_key(&key(builder, build), |it| key(it.builder, it.index));
            found.ok()
        };
        if let Some((after, before)) = find(repeats.after).zip(find(repeats.before)) {
            self.failed[after].after_repeats = Some(before);
            self.failed[before].repeats_before = Some((repeats, after));
        }
    }

    /// Whether a master had seen it on a branch in the days before a time.
    pub fn was_seen_lately(&self, time: Time) -> bool {
        let earlier = &self.seen[..self.seen.partition_point(|&seen| seen < time)];
        earlier.last().is_some_and(|&seen| seen >= time - LOOK_BACK)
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

    pub fn before(&self, failed: FailedIx, time: Time) -> Neighbour<'a> {
        let own = &self.failed[failed];
        if let Some((_, earlier)) = own.repeats_before {
            return Neighbour::Failed(earlier);
        }
        if own.build.blamed.is_some() && !own.build.confirmed {
            // The build before passed, or the bot would have kept quiet.
            return Neighbour::Unobserved;
        }
        let earlier = self.builds_of(own)[..own.index].iter_enumerated().rev();
        let nearest = self.walk(own, earlier.clone(), Direction::Earlier, time);
        let is_experiment = |build| self.history.is_experiment(build);
        // An experiment may pass by luck, so its pass is weighed as evidence, and does not bound the streak.
        let is_doubtful = |build| is_experiment(build) || own.may_be_hidden_in(build);
        if !nearest.good().is_some_and(is_doubtful) {
            return nearest;
        }
        let others =
            earlier.filter(|&(index, it)| !is_doubtful(it) || self.find(own, index).is_some());
        match self.walk(own, others, Direction::Earlier, time) {
            further @ Neighbour::Good(_) => further,
            further @ Neighbour::Failed(failed) if is_experiment(self.failed[failed].build) => {
                further
            }
            _ => nearest,
        }
    }

    /// The builds between a good build and a later failed one that do not show the cause, newest code first. Each
    /// comes with whether it got far enough to show the cause.
    pub fn builds_since(
        &self,
        good: &Build,
        failed: FailedIx,
        time: Time,
    ) -> impl Iterator<Item = (&'a Build, bool)> {
        let (own, good) = (&self.failed[failed], good.id);
        let earlier = self.builds_of(own)[..own.index].iter_enumerated().rev();
        let between = earlier.take_while(move |(_, build)| build.id != good);
        between
            .filter(move |&(index, build)| {
                build.is_known_at(time) && self.find(own, index).is_none()
            })
            .map(|(_, build)| {
                (
                    build,
                    own.is_retested_by(build) && !own.may_be_hidden_in(build),
                )
            })
    }

    pub fn after(&self, failed: FailedIx, time: Time) -> Neighbour<'a> {
        let own = &self.failed[failed];
        if let Some(later) = own.after_repeats {
            return match self.failed[later].build.is_known_at(time) {
                true => Neighbour::Failed(later),
                false => Neighbour::NotYet,
            };
        }
        match self.walk(own, self.builds_after(own), Direction::Later, time) {
            Neighbour::NotYet if !own.build.confirmed => Neighbour::Unobserved,
            neighbour => neighbour,
        }
    }

    /// The builder's next known build, if the bot reported it and others came between. The bot
    /// reports only a builder that was green, so this shows a recovery where passes are not known.
    pub fn next_reported(&self, failed: FailedIx, time: Time) -> Option<&'a Build> {
        let own = &self.failed[failed];
        let mut later = self.builds_after(own);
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
            .iter_enumerated()
            .rev()
            .take_while(|(_, it)| it.purpose.is_proposal());
        let mut rebuilds =
            proposals.filter(|(_, it)| it.blamed == Some(version) && it.is_known_at(time));
        let good =
            rebuilds.find(|&(index, it)| own.is_retested_by(it) && self.find(own, index).is_none());
        good.map(|(_, build)| build)
    }

    fn builds_of(&self, own: &FailedBuild) -> &'a IndexVec<BuildIx, Build> {
        &self.history.builders[own.builder].builds
    }

    fn builds_after(
        &self,
        own: &FailedBuild,
    ) -> impl Iterator<Item = (BuildIx, &'a Build)> + use<'a> {
        let builds = self.builds_of(own);
        (own.index.index() + 1..builds.len()).map(|index| (index.into(), &builds[index]))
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
            if let Some(failed) = self.find(own, index) {
                return Neighbour::Failed(failed);
            }
            if own.is_retested_by(build) {
                return Neighbour::Good(build);
            }
        }
        Neighbour::NotYet
    }

    /// Another build of the same builder among the failed ones, if it shows the cause.
    fn find(&self, own: &FailedBuild, build: BuildIx) -> Option<FailedIx> {
        if self.builds_of(own)[build].outcome != Outcome::Failed {
            return None;
        }
        let peers = &self.failed[own.peers.clone()];
        let found = peers.binary_search_by_key(&build, |failed| failed.index);
        Some(own.peers.start + found.ok()?)
    }
}
