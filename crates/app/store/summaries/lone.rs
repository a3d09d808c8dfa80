//! Finds the causes that one of a builder's workers shows and the others do not. Pure.

use std::collections::BTreeMap;

use botwatch_domain::{BuilderId, CauseId, FailureId};
use serde::Serialize;

use super::build::WindowBuild;
use super::foremost::SUMMED_CAUSES;
use super::window::Window;
use crate::store::Time;

/// So many failures in a row on one worker, with a sibling's good build among them, set the worker apart.
const FEWEST_FAILURES: usize = 3;
/// Failures that come and go do so once chance would so rarely put them all on that worker.
const BY_CHANCE: f64 = 0.01;

/// A row of `lone_causes`.
#[derive(Serialize)]
pub struct LoneCause<'a> {
    builder_id: BuilderId,
    cause: CauseId,
    worker: &'a str,
    failure_id: FailureId,
    found_at: Time,
    last_at: Time,
    builds: usize,
    sibling_builds: usize,
}

pub fn lone_causes(window: &Window) -> Vec<LoneCause<'_>> {
    let builds = Vec::from_iter(window.observed().filter(|it| !it.purpose.is_proposal()));
    let mut causes = BTreeMap::<CauseId, Vec<(usize, FailureId)>>::new();
    for (at, build) in builds.iter().enumerate() {
        for failure in build.failures.iter().filter(|it| !it.is_unread) {
            causes
                .entry(failure.cause)
                .or_default()
                .push((at, failure.id));
        }
    }
    let lone = |(cause, failed): (CauseId, Vec<(usize, FailureId)>)| {
        let (first, (last, failure_id)) = (failed[0].0, *failed.last()?);
        let worker = builds[first].worker.as_deref()?;
        let is_own = |&(at, _): &(usize, _)| builds[at].worker.as_deref() == Some(worker);
        failed.iter().all(is_own).then_some(())?;

        let (mut tally, mut found_at) = (Tally::default(), None);
        for build in &builds[first..=last] {
            tally.add(build, builds[first], cause);
            found_at = found_at.or(build.known_at.filter(|_| tally.sets_apart()));
        }
        Some(LoneCause {
            builder_id: window.builder_id,
            cause,
            worker,
            failure_id,
            found_at: found_at?,
            last_at: builds[last].known_at?,
            builds: tally.failed,
            sibling_builds: tally.of_siblings,
        })
    };
    causes.into_iter().filter_map(lone).collect()
}

/// The builds since a cause's first failure that could have shown it.
#[derive(Default)]
struct Tally {
    /// Those of the worker that did show it, and those of the worker that did not.
    failed: usize,
    spared: usize,
    of_siblings: usize,
}

impl Tally {
    fn add(&mut self, build: &WindowBuild, first: &WindowBuild, cause: CauseId) {
        // A window holds only some of the causes of a build that has very many.
        let is_whole = (build.failures.len() as i64) < SUMMED_CAUSES;
        let could_show = is_whole && build.branch == first.branch && build.reached(first.stage);
        if build.failures.iter().any(|it| it.cause == cause) {
            self.failed += 1;
        } else if could_show && build.worker == first.worker {
            self.spared += 1;
        } else if could_show && build.worker.is_some() {
            self.of_siblings += 1;
        }
    }

    fn sets_apart(&self) -> bool {
        let own = (self.failed + self.spared) as f64;
        let chance = (own / (own + self.of_siblings as f64)).powi(self.failed as i32);
        let is_steady = self.spared == 0 && self.of_siblings > 0;
        self.failed >= FEWEST_FAILURES && (is_steady || chance <= BY_CHANCE)
    }
}

#[cfg(test)]
mod tests {
    use super::super::window::tests::window;
    use super::*;

    /// `workers` has a letter for each build of `story`.
    fn lone(story: &str, workers: &str) -> Option<(String, usize, usize)> {
        let mut window = window(story, true);
        for (build, worker) in window.builds.iter_mut().zip(workers.chars()) {
            build.worker = Some(worker.into());
        }
        let found = lone_causes(&window).pop()?;
        Some((found.worker.into(), found.builds, found.sibling_builds))
    }

    #[test]
    fn a_worker_that_keeps_failing_while_a_sibling_passes_is_alone() {
        assert_eq!(lone("..r.r.r.", "abababab"), Some(("a".into(), 3, 2)));
        let (now_and_then, in_turn) = ("f...".repeat(8), "ab".repeat(16));
        assert_eq!(lone(&now_and_then, &in_turn), Some(("a".into(), 8, 14)));
    }

    #[test]
    fn a_break_a_chance_flake_or_a_sibling_that_never_got_there_sets_no_worker_apart() {
        assert_eq!(lone(".rrr..", "baaabb"), None);
        assert_eq!(lone("r.r.rr", "ababab"), None);
        assert_eq!(lone("f...f...f", "ababababa"), None);
        assert_eq!(lone("rcrcr", "ababa"), None);
    }
}
