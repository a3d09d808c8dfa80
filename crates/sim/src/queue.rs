//! One builder at work: the commits that wait for it, its workers, and what is wrong with it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use fastrand::Rng;

use crate::symptom::Stage;
use crate::{Builder, Cause, Commit, Fault, Outcome, SimulatedBuild, Symptom, Time, minutes};

/// Past this, even a builder that takes commits one by one batches them, or it would never catch up.
const LONGEST_QUEUE: usize = 20;
/// A position that the branch has not reached.
const NOT_YET: u32 = u32::MAX;

/// A fault that strikes whatever is being built.
#[derive(Clone, Debug)]
pub(crate) struct Hazard {
    pub fault: Fault,
    /// A builder's name, a tag or a worker's name.
    pub scope: Option<String>,
    pub chance: f64,
    /// It is gone after this time, or once it has struck a builder `times` times.
    pub until: Time,
    pub times: u32,
}

/// A fault of the revisions in `from..until`.
struct Broken {
    fault: Fault,
    from: u32,
    until: u32,
}

pub(crate) struct Queue {
    builder: Arc<Builder>,
    waiting: VecDeque<Arc<Commit>>,
    idle_workers: VecDeque<String>,
    last_revision: Option<Arc<Commit>>,
    wants_rebuild: bool,
    /// Recent builds by number. One that is still running has no outcome.
    outcomes: BTreeMap<u32, Option<Outcome>>,
    broken: Vec<Broken>,
    hazards: Vec<Hazard>,
}

impl Queue {
    pub fn new(builder: Arc<Builder>) -> Self {
        Self {
            idle_workers: builder.workers.iter().cloned().collect(),
            builder,
            waiting: VecDeque::new(),
            last_revision: None,
            wants_rebuild: false,
            outcomes: BTreeMap::new(),
            broken: Vec::new(),
            hazards: Vec::new(),
        }
    }

    pub fn land(&mut self, commit: &Arc<Commit>, projects: &[&str]) {
        let Commit {
            change, position, ..
        } = &**commit;
        let is_by = |broken: &Broken, number: Option<u32>| {
            Some(broken.fault.cause) == number.map(Cause::Change)
        };
        for broken in &mut self.broken {
            if is_by(broken, change.mends) {
                broken.until = broken.until.min(*position);
            } else if is_by(broken, change.exposes) {
                broken.from = broken.from.min(*position);
            }
        }
        if let Some(new) = &change.breaks
            && self.can_show(&new.symptom)
            && new
                .scope
                .as_ref()
                .is_none_or(|scope| self.builder.is(scope))
        {
            self.broken.push(Broken {
                fault: Fault {
                    symptom: Arc::clone(&new.symptom),
                    cause: Cause::Change(change.number),
                },
                from: if new.hidden && self.builder.incremental {
                    NOT_YET
                } else {
                    *position
                },
                until: NOT_YET,
            });
        }
        if projects.iter().any(|project| self.builder.builds(project)) {
            self.waiting.push_back(Arc::clone(commit));
        }
    }

    pub fn expose_to(&mut self, hazard: &Hazard) {
        let in_scope =
            |scope: &String| self.builder.is(scope) || self.builder.workers.contains(scope);
        if self.can_show(&hazard.fault.symptom) && hazard.scope.as_ref().is_none_or(in_scope) {
            self.hazards.push(hazard.clone());
        }
    }

    pub fn rebuild_if_named(&mut self, name: &str) {
        self.wants_rebuild |= self.builder.name == name;
    }

    fn can_show(&self, symptom: &Symptom) -> bool {
        symptom
            .project()
            .is_none_or(|project| self.builder.builds(project))
    }

    /// Starts a build if there is work and a worker. Its fate is settled now; its logs are not written.
    pub fn start(&mut self, now: Time, rng: &mut Rng) -> Option<SimulatedBuild> {
        let count = match self.waiting.len() {
            count if self.builder.batches || count > LONGEST_QUEUE => count,
            count => count.min(1),
        };
        let commits: Vec<_> = self.waiting.iter().take(count).cloned().collect();
        let revision = Arc::clone(
            commits
                .last()
                .or(self.last_revision.as_ref().filter(|_| self.wants_rebuild))?,
        );
        let worker = self.idle_workers.pop_front()?;

        let faults = self.faults(revision.position, &worker, now, rng);
        let (outcome, share_of_time) = match faults.first().map(|fault| fault.symptom.stage()) {
            None => (Outcome::Passed, 1.0),
            Some(Stage::Connect) => (Outcome::Retried, 0.3),
            Some(Stage::Checkout | Stage::Configure) => (Outcome::Failed, 0.05),
            Some(Stage::Build) => (Outcome::Failed, 0.35),
            Some(Stage::Test) => (Outcome::Failed, 1.0),
        };
        if outcome != Outcome::Retried {
            self.waiting.drain(..count);
            self.last_revision = Some(Arc::clone(&revision));
            self.wants_rebuild = false;
        }
        let number = self
            .outcomes
            .last_key_value()
            .map_or(1, |(last, _)| last + 1);
        self.outcomes.insert(number, None);
        self.outcomes.remove(&number.saturating_sub(32));

        let percent = (share_of_time * f64::from(rng.u32(67..=133))) as i32;
        let seconds = (minutes(self.builder.minutes) * percent / 100).num_seconds();
        Some(SimulatedBuild {
            builder: Arc::clone(&self.builder),
            number,
            worker,
            started_at: now,
            finished_at: now + chrono::TimeDelta::seconds(seconds.max(20)),
            revision,
            commits,
            outcome,
            failed_steps: Vec::new(),
            faults,
        })
    }

    /// What a build of the revision at `position` shows.
    fn faults(&mut self, position: u32, worker: &str, now: Time, rng: &mut Rng) -> Vec<Fault> {
        self.broken.retain(|broken| broken.until > position);
        self.hazards
            .retain(|hazard| hazard.until > now && hazard.times > 0);

        let present = self.broken.iter().filter(|broken| broken.from <= position);
        let mut faults: Vec<_> = present.map(|broken| broken.fault.clone()).collect();
        for hazard in &mut self.hazards {
            let applies = |scope: &String| scope == worker || self.builder.is(scope);
            if rng.f64() < hazard.chance && hazard.scope.as_ref().is_none_or(applies) {
                hazard.times -= 1;
                faults.push(hazard.fault.clone());
            }
        }

        // Only lit carries on after a failure, and each of its tests fails in one way.
        let first_stage = faults.iter().map(|fault| fault.symptom.stage()).min();
        let mut shown: Vec<Fault> = Vec::new();
        for fault in faults
            .into_iter()
            .filter(|fault| Some(fault.symptom.stage()) == first_stage)
        {
            let hides = |earlier: &Fault| {
                let (earlier, later) = (&*earlier.symptom, &*fault.symptom);
                first_stage != Some(Stage::Test)
                    || earlier == later
                    || [earlier, later].contains(&&Symptom::Hang)
                    || earlier
                        .tests()
                        .iter()
                        .any(|test| later.tests().contains(test))
            };
            if !shown.iter().any(hides) {
                shown.push(fault);
            }
        }
        shown
    }

    /// Frees the build's worker, and says whether LLVM's bot would comment on a pull request: the
    /// build failed, had exactly one change, and follows one that has finished and passed.
    pub fn finish(&mut self, build: &SimulatedBuild) -> bool {
        self.idle_workers.push_back(build.worker.clone());
        self.outcomes.insert(build.number, Some(build.outcome));
        let mut earlier = self
            .outcomes
            .range(..build.number)
            .rev()
            .map(|(_, outcome)| *outcome);
        build.outcome == Outcome::Failed
            && matches!(&build.commits[..], [commit] if commit.change.pr().is_some())
            && earlier.find(|outcome| *outcome != Some(Outcome::Retried))
                == Some(Some(Outcome::Passed))
    }
}
