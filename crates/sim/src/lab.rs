//! Plays a plot on the builders.

use std::collections::{BTreeMap, VecDeque};
use std::iter::Peekable;
use std::sync::Arc;

use fastrand::Rng;

use crate::queue::{Hazard, Queue};
use crate::text::{log, mail};
use crate::{Builder, Change, Commit, Event, Mail, Outcome, SimulatedBuild, Time};

/// Something that happens to the lab. A plot is a series of them in order of time.
#[derive(Clone, Debug)]
pub(crate) enum Cue {
    Land(Change),
    Post(Mail),
    Hazard(Hazard),
    /// Someone asks the builder of this name to build its last revision again.
    Rebuild(String),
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
            Cue::Rebuild(name) => self
                .queues
                .iter_mut()
                .for_each(|queue| queue.rebuild_if_named(&name)),
            Cue::Land(change) => {
                self.commits += 1;
                let commit = Arc::new(Commit {
                    position: self.commits,
                    landed_at: now,
                    sha: change.sha(),
                    change,
                });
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
