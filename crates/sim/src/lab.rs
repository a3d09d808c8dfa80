//! Plays a plot on the builders.

use std::collections::{BTreeMap, VecDeque};
use std::iter::Peekable;
use std::sync::Arc;

use fastrand::Rng;

use crate::queue::{Hazard, Job, Queue};
use crate::text::{log, mail};
use crate::{
    Builder, COMMITS_REMEMBERED, Change, Commit, Event, Mail, Outcome, Purpose, SimulatedBuild,
    Time,
};

/// Something that happens to the lab. A plot is a series of them in order of time.
#[derive(Clone, Debug)]
pub(crate) enum Cue {
    Land(Change),
    Post(Mail),
    Hazard(Hazard),
    /// The builders with this name or tag are asked for a build.
    Ask(String, Request),
    /// A pull request gets a new version, which the builders with this name or tag build.
    Propose(String, Change),
    /// The worker of this name goes away for good.
    Disconnect(String),
}

#[derive(Clone, Debug)]
pub(crate) enum Request {
    /// Its last build again.
    Rebuild,
    /// The commit of the change with this number.
    Force(u32),
    /// The newest commit.
    Periodic,
    /// The newest commit, with this change as a patch.
    Try(Change),
}

type Plot = Box<dyn Iterator<Item = (Time, Cue)> + Send>;

/// A lab's history, as an iterator.
pub struct Lab {
    plot: Peekable<Plot>,
    end: Time,
    rng: Rng,
    queues: Vec<Queue>,
    /// Keyed by when each finishes, then by queue and number.
    running: BTreeMap<(Time, usize, u32), SimulatedBuild>,
    commits: u32,
    /// The last commits that landed, oldest first.
    landed: VecDeque<Arc<Commit>>,
    ready: VecDeque<Event>,
}

impl Lab {
    pub(crate) fn new(builders: Vec<Builder>, plot: Plot, end: Time, rng: Rng) -> Self {
        let builders: Vec<_> = (1..)
            .zip(builders)
            .map(|(id, builder)| Arc::new(Builder { id, ..builder }))
            .collect();
        Self {
            plot: plot.peekable(),
            end,
            rng,
            queues: builders.iter().cloned().map(Queue::new).collect(),
            running: BTreeMap::new(),
            commits: 0,
            landed: VecDeque::new(),
            ready: builders.into_iter().map(Event::Builder).collect(),
        }
    }

    /// Only its builds.
    pub fn builds(self) -> impl Iterator<Item = SimulatedBuild> + Send {
        self.filter_map(|event| {
            if let Event::Build(build) = event {
                Some(build)
            } else {
                None
            }
        })
    }

    /// Only its mail.
    pub fn mail(self) -> impl Iterator<Item = Mail> + Send {
        self.filter_map(|event| {
            if let Event::Mail(mail) = event {
                Some(mail)
            } else {
                None
            }
        })
    }

    fn play(&mut self, now: Time, cue: Cue) {
        match cue {
            Cue::Post(mail) => return self.ready.push_back(Event::Mail(mail)),
            Cue::Hazard(hazard) => {
                return self
                    .queues
                    .iter_mut()
                    .for_each(|queue| queue.expose_to(&hazard));
            }
            Cue::Disconnect(worker) => self
                .queues
                .iter_mut()
                .for_each(|queue| queue.disconnect(&worker)),
            Cue::Ask(scope, request) => self.ask(&scope, &request),
            Cue::Propose(scope, change) => self.propose(&scope, change, now),
            Cue::Land(change) => {
                let commit = self.commit(change, true, now);
                if self.landed.len() == COMMITS_REMEMBERED as usize {
                    self.landed.pop_front();
                }
                self.landed.push_back(Arc::clone(&commit));
                let projects = commit.change.projects();
                self.queues
                    .iter_mut()
                    .for_each(|queue| queue.land(&commit, &projects));
                self.ready.extend([
                    Event::Commit(Arc::clone(&commit)),
                    Event::Mail(mail::commit(&commit)),
                ]);
            }
        }
        (0..self.queues.len()).for_each(|index| self.start_builds(index, now));
    }

    fn commit(&mut self, change: Change, is_merged: bool, now: Time) -> Arc<Commit> {
        self.commits += 1;
        Arc::new(Commit {
            position: self.commits,
            is_merged,
            landed_at: now,
            sha: change.sha_of_version(if is_merged { 0 } else { self.commits }),
            change,
        })
    }

    /// A builder whose branch lacks the commit builds nothing.
    fn ask(&mut self, scope: &str, request: &Request) {
        for queue in self
            .queues
            .iter_mut()
            .filter(|queue| queue.builder().is(scope))
        {
            let branch = &queue.builder().branch;
            let mut commits = self
                .landed
                .iter()
                .rev()
                .filter(|commit| commit.change.branch == *branch);
            let job = match request {
                Request::Rebuild => {
                    queue.rebuild();
                    continue;
                }
                Request::Force(number) => commits
                    .find(|commit| commit.change.number == *number)
                    .map(|commit| Job::new(Purpose::Forced, commit)),
                Request::Periodic => commits
                    .next()
                    .map(|newest| Job::new(Purpose::Periodic, newest)),
                Request::Try(patch) => commits.next().map(|newest| Job {
                    patch: Some(patch.clone()),
                    ..Job::new(Purpose::Try, newest)
                }),
            };
            if let Some(job) = job {
                queue.ask(job);
            }
        }
    }

    fn propose(&mut self, scope: &str, change: Change, now: Time) {
        let version = self.commit(change, false, now);
        let job = Job {
            patch: Some(version.change.clone()),
            ..Job::new(Purpose::Pull, &version)
        };
        for queue in self
            .queues
            .iter_mut()
            .filter(|queue| queue.builder().is(scope))
        {
            queue.ask(job.clone());
        }
        self.ready.push_back(Event::Commit(version));
    }

    fn start_builds(&mut self, index: usize, now: Time) {
        while let Some(build) = self.queues[index].start(now, &mut self.rng) {
            self.running
                .insert((build.finished_at, index, build.number), build);
        }
    }

    fn finish(&mut self, index: usize, mut build: SimulatedBuild) {
        if build.outcome == Outcome::Failed {
            build.failed_steps = log::failed_steps(&build, &mut self.rng);
        }
        let comment = self.queues[index]
            .finish(&build)
            .then(|| mail::notification(&build));
        self.start_builds(index, build.finished_at);
        self.ready.push_back(Event::Build(build));
        self.ready.extend(comment.map(Event::Mail));
    }
}

impl Iterator for Lab {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        while self.ready.is_empty() {
            let next_finish = self
                .running
                .first_key_value()
                .map(|(key, _)| key.0)
                .filter(|at| *at <= self.end);
            let horizon = next_finish.unwrap_or(self.end);
            if let Some((now, cue)) = self.plot.next_if(|(at, _)| *at < horizon) {
                self.play(now, cue);
            } else {
                let ((_, index, _), build) = next_finish.and_then(|_| self.running.pop_first())?;
                self.finish(index, build);
            }
        }
        self.ready.pop_front()
    }
}
