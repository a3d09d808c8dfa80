//! One builder at work: the commits that wait for it, its workers, and what is wrong with it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use fastrand::Rng;

use crate::symptom::Stage;
use crate::{
    Builder, COMMITS_REMEMBERED, Cause, Change, Commit, Fault, Outcome, Purpose, SimulatedBuild,
    Symptom, Time, minutes,
};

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

/// What one build is to build.
#[derive(Clone)]
pub(crate) struct Job {
    pub purpose: Purpose,
    pub revision: Arc<Commit>,
    /// A change that has not landed, on top of the branch as it was at the revision's position.
    pub patch: Option<Change>,
}

impl Job {
    pub fn new(purpose: Purpose, revision: &Arc<Commit>) -> Self {
        Self {
            purpose,
            revision: Arc::clone(revision),
            patch: None,
        }
    }
}

pub(crate) struct Queue {
    builder: Arc<Builder>,
    waiting: VecDeque<Arc<Commit>>,
    idle_workers: VecDeque<String>,
    /// Builds that no landing started. They go before those that one did.
    asked: VecDeque<Job>,
    last_job: Option<Job>,
    gone_workers: Vec<String>,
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
            asked: VecDeque::new(),
            last_job: None,
            gone_workers: Vec::new(),
            outcomes: BTreeMap::new(),
            broken: Vec::new(),
            hazards: Vec::new(),
        }
    }

    pub fn land(&mut self, commit: &Arc<Commit>, projects: &[&str]) {
        let Commit {
            change, position, ..
        } = &**commit;
        if change.branch != self.builder.branch {
            return;
        }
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
        if let (Some(new), Some(fault)) = (&change.breaks, self.fault_of(change)) {
            self.broken.push(Broken {
                fault,
                from: if new.hidden && self.builder.incremental {
                    NOT_YET
                } else {
                    *position
                },
                until: NOT_YET,
            });
        }
        if self.builder.follows_commits
            && projects.iter().any(|project| self.builder.builds(project))
        {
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

    pub fn builder(&self) -> &Builder {
        &self.builder
    }

    pub fn ask(&mut self, job: Job) {
        self.asked.push_back(job);
    }

    pub fn rebuild(&mut self) {
        self.asked.extend(self.last_job.clone().map(|job| Job {
            purpose: if job.patch.is_some() {
                job.purpose
            } else {
                Purpose::Forced
            },
            ..job
        }));
    }

    /// The worker finishes its build, and takes no other.
    pub fn disconnect(&mut self, worker: &str) {
        self.idle_workers.retain(|idle| idle != worker);
        self.gone_workers.push(worker.into());
    }

    /// What the change breaks on this builder.
    fn fault_of(&self, change: &Change) -> Option<Fault> {
        let new = change.breaks.as_ref()?;
        let is_in_scope = new
            .scope
            .as_ref()
            .is_none_or(|scope| self.builder.is(scope));
        (is_in_scope && self.can_show(&new.symptom)).then(|| Fault {
            symptom: Arc::clone(&new.symptom),
            cause: Cause::Change(change.number),
        })
    }

    fn can_show(&self, symptom: &Symptom) -> bool {
        symptom
            .project()
            .is_none_or(|project| self.builder.builds(project))
    }

    /// Starts a build if there is work and a worker. Its fate is settled now; its logs are not written.
    pub fn start(&mut self, now: Time, rng: &mut Rng) -> Option<SimulatedBuild> {
        let count = match self.waiting.len() {
            _ if !self.asked.is_empty() => 0,
            count if self.builder.batches || count > LONGEST_QUEUE => count,
            count => count.min(1),
        };
        let commits: Vec<_> = self.waiting.iter().take(count).cloned().collect();
        let job = match commits.last() {
            Some(newest) => Job::new(Purpose::Landed, newest),
            None => self.asked.front()?.clone(),
        };
        let worker = self.idle_workers.pop_front()?;

        let faults = self.faults(&job, &worker, now, rng);
        let (outcome, share_of_time) = match faults.first().map(|fault| fault.symptom.stage()) {
            None => (Outcome::Passed, 1.0),
            Some(Stage::Connect) => (Outcome::Retried, 0.3),
            Some(Stage::Checkout | Stage::Configure) => (Outcome::Failed, 0.05),
            Some(Stage::Build) => (Outcome::Failed, 0.35),
            Some(Stage::Test) => (Outcome::Failed, 1.0),
        };
        if outcome != Outcome::Retried {
            self.waiting.drain(..count);
            self.asked.pop_front();
            self.last_job = Some(job.clone());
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
            purpose: job.purpose,
            revision: job.revision,
            commits,
            outcome,
            failed_steps: Vec::new(),
            faults,
        })
    }

    /// What a build of the job shows.
    fn faults(&mut self, job: &Job, worker: &str, now: Time, rng: &mut Rng) -> Vec<Fault> {
        let (position, patch) = (job.revision.position, job.patch.as_ref());
        self.broken
            .retain(|broken| broken.until.saturating_add(COMMITS_REMEMBERED) > position);
        self.hazards
            .retain(|hazard| hazard.until > now && hazard.times > 0);

        let mended = patch.and_then(|patch| patch.mends).map(Cause::Change);
        let present = self.broken.iter().filter(|broken| {
            (broken.from..broken.until).contains(&position) && Some(broken.fault.cause) != mended
        });
        let mut faults: Vec<_> = present.map(|broken| broken.fault.clone()).collect();
        faults.extend(patch.and_then(|patch| self.fault_of(patch)));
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
        if !self.gone_workers.contains(&build.worker) {
            self.idle_workers.push_back(build.worker.clone());
        }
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
