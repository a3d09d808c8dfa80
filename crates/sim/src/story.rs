use std::sync::Arc;

use crate::lab::{Cue, Request};
use crate::queue::Hazard;
use crate::text::mail;
use crate::{Builder, Cause, Change, Crash, Fault, Lab, Symptom, Time, minutes};

/// A small lab whose plot is written by hand. Nothing fails unless the story says so.
///
/// It begins at 2026-06-01 00:00 UTC, and runs until every build has finished.
#[derive(Clone, Debug)]
pub struct Story {
    pub(crate) builders: Vec<Builder>,
    pub(crate) cues: Vec<(Time, Cue)>,
    pub(crate) now: Time,
}

impl Story {
    pub fn new(builders: impl IntoIterator<Item = Builder>) -> Self {
        let now = Time::from_timestamp_secs(1_780_272_000).expect("the date is in range");
        Self {
            builders: builders.into_iter().collect(),
            cues: Vec::new(),
            now,
        }
    }

    /// Moves the start of a story in which nothing has happened yet.
    pub fn beginning(self, now: Time) -> Self {
        Self { now, ..self }
    }

    /// How far the story has come.
    pub fn now(&self) -> Time {
        self.now
    }

    /// Lands a change and waits an hour, in which a builder of ordinary speed builds it.
    pub fn land(&mut self, change: Change) -> &mut Self {
        self.land_together([change])
    }

    /// Lands changes a minute apart, then waits an hour. An idle builder takes the first alone
    /// and the rest as one batch.
    pub fn land_together(&mut self, changes: impl IntoIterator<Item = Change>) -> &mut Self {
        for change in changes {
            if change.pr().is_some() {
                self.cue(Cue::Post(mail::opened(&change, self.now)));
            }
            self.cue(Cue::Land(change)).wait(1);
        }
        self.wait(59)
    }

    /// Lands a harmless change with each of these numbers, an hour apart.
    pub fn land_harmless(&mut self, numbers: impl IntoIterator<Item = u32>) -> &mut Self {
        numbers.into_iter().fold(self, |story, number| {
            story.land(Change::new(
                number,
                &format!("llvm/lib/Remarks/Remark{number}.cpp"),
            ))
        })
    }

    pub fn wait(&mut self, count: u32) -> &mut Self {
        self.now += minutes(count);
        self
    }

    /// Makes the next build flake on each builder that has this name or tag.
    pub fn flake(&mut self, scope: &str, symptom: Symptom) -> &mut Self {
        self.strike(
            scope,
            Fault {
                symptom: Arc::new(symptom),
                cause: Cause::Flake,
            },
            1,
        )
    }

    /// Makes a worker (`BUILDER-1`, `BUILDER-2`, ...) spoil its next `builds` builds.
    pub fn trouble(&mut self, worker: &str, symptom: Symptom, builds: u32) -> &mut Self {
        self.strike(
            worker,
            Fault {
                symptom: Arc::new(symptom),
                cause: Cause::Worker,
            },
            builds,
        )
    }

    /// Makes something outside the code fail the next `builds` builds of each builder that has this name or tag.
    pub fn upgrade(&mut self, scope: &str, symptom: Symptom, builds: u32) -> &mut Self {
        let (symptom, cause) = (Arc::new(symptom), Cause::Outside);
        self.strike(scope, Fault { symptom, cause }, builds)
    }

    /// Has a builder build its last revision again, and waits an hour.
    pub fn rebuild(&mut self, builder: &str) -> &mut Self {
        self.ask(builder, Request::Rebuild)
    }

    /// Has a builder build the commit that a change landed as, and waits an hour.
    pub fn force(&mut self, builder: &str, change: &Change) -> &mut Self {
        self.ask(builder, Request::Force(change.number))
    }

    /// Has a builder's timer go off, so that it builds the newest commit, and waits an hour.
    pub fn periodic(&mut self, builder: &str) -> &mut Self {
        self.ask(builder, Request::Periodic)
    }

    /// Has a builder build the newest commit with a change as a patch, and waits an hour.
    pub fn try_patch(&mut self, builder: &str, patch: &Change) -> &mut Self {
        self.ask(builder, Request::Try(patch.clone()))
    }

    /// Pushes a version of a pull request, has a builder build it on top of the newest commit, and
    /// waits an hour. The change may land later, or never.
    pub fn propose(&mut self, builder: &str, change: &Change) -> &mut Self {
        self.cue(Cue::Propose(builder.into(), change.clone()))
            .wait(60)
    }

    /// Takes a worker (`BUILDER-1`, `BUILDER-2`, ...) away for good, once its build has finished.
    pub fn disconnect(&mut self, worker: &str) -> &mut Self {
        for builder in &mut self.builders {
            let own = builder.workers.iter().find(|own| *own == worker);
            builder.gone_workers.extend(own.cloned());
        }
        self.cue(Cue::Disconnect(worker.into()))
    }

    /// Has someone report a crash on a change's pull request.
    pub fn report(&mut self, change: &Change, crash: &Crash) -> &mut Self {
        let mut rng = fastrand::Rng::with_seed(self.cues.len() as u64);
        self.cue(Cue::Post(mail::crash_report(
            change, "dev0", crash, self.now, &mut rng,
        )))
        .wait(1)
    }

    /// Plays the story so far.
    pub fn lab(&self) -> Lab {
        let plot = Box::new(self.cues.clone().into_iter());
        Lab::new(
            self.builders.clone(),
            plot,
            Time::MAX_UTC,
            fastrand::Rng::with_seed(0),
        )
    }

    fn ask(&mut self, builder: &str, request: Request) -> &mut Self {
        self.cue(Cue::Ask(builder.into(), request)).wait(60)
    }

    fn strike(&mut self, scope: &str, fault: Fault, times: u32) -> &mut Self {
        self.cue(Cue::Hazard(Hazard {
            fault,
            scope: Some(scope.into()),
            chance: 1.0,
            until: Time::MAX_UTC,
            times,
        }))
    }

    fn cue(&mut self, cue: Cue) -> &mut Self {
        self.cues.push((self.now, cue));
        self
    }
}
