//! On one builder, the builds in a row that show a cause.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use crate::touch::{Touch, touch};
use crate::{Build, History, Outcome, REACH, Sighting, Stage, Symptom, Time};

/// Build numbers may skip this far, for builds that are still running, and still be in a row.
const RUNNING: i64 = 16;

/// A build that shows the cause, in one failure or in hundreds.
pub struct Hit<'a> {
    pub builder: usize,
    /// Its index among the builder's builds.
    pub index: usize,
    pub build: &'a Build,
    pub sightings: Vec<&'a Sighting>,
}

impl Hit<'_> {
    pub fn symptom(&self) -> &Symptom {
        &self.sightings[0].symptom
    }

    /// Whether `other`, which does not show the cause, would have shown it.
    /// A build that failed to compile says nothing about its tests.
    fn is_ruled_out_by(&self, other: &Build) -> bool {
        let needed = self.symptom().stage;
        match other.outcome {
            Outcome::Passed => true,
            Outcome::Void => false,
            Outcome::Failed { stage, last_step } => {
                stage > needed || stage == Stage::Test && last_step >= self.sightings[0].step
            }
        }
    }
}

/// What a builder is next known to have done, before or after a hit.
#[derive(Clone, Copy)]
pub enum Next<'a> {
    Hit(usize),
    Clear(&'a Build),
    /// It has built nothing since, or nothing that would show the cause.
    NotYet,
    Unobserved,
}

/// Everything seen of one cause, at any time.
pub struct Trail<'a> {
    pub history: &'a History,
    /// By builder, then in the order of their builds.
    pub hits: Vec<Hit<'a>>,
    /// By change and symptom. A long incident asks the same thousands of times.
    touches: RefCell<HashMap<(usize, *const Symptom), Touch>>,
}

pub struct Streak<'a> {
    pub builder: usize,
    /// Indexes into [`Trail::hits`].
    pub hits: Vec<usize>,
    pub first: &'a Build,
    pub last: &'a Build,
    pub good_before: Option<&'a Build>,
    pub after: Next<'a>,
    /// Where passes are not known: a later build that the bot reported, which it does only for
    /// a builder that was green.
    pub green_before: Option<&'a Build>,
    /// The changes that could have started it. `None` if they are not known.
    pub suspects: Option<Vec<usize>>,
    /// The dates of the oldest and newest code seen failing.
    pub bad_from: Time,
    pub bad_until: Time,
}

impl<'a> Streak<'a> {
    pub fn good_after(&self) -> Option<&'a Build> {
        match self.after {
            Next::Clear(build) => Some(build),
            _ => None,
        }
    }
}

impl<'a> Trail<'a> {
    pub fn new(history: &'a History, sightings: &'a [Sighting]) -> Self {
        let mut sightings: Vec<_> = sightings.iter().collect();
        sightings.sort_by_key(|sighting| {
            (
                &history.builders[sighting.builder].name,
                sighting.build,
                sighting.signature,
            )
        });
        let hits = sightings.chunk_by(|a, b| (a.builder, a.build) == (b.builder, b.build));
        let hits = hits.map(|sightings| Hit {
            builder: sightings[0].builder,
            index: sightings[0].build,
            build: &history.builders[sightings[0].builder].builds[sightings[0].build],
            sightings: sightings.to_vec(),
        });
        Self {
            history,
            hits: hits.collect(),
            touches: RefCell::default(),
        }
    }

    /// How near a change comes to any of a hit's failures.
    pub fn touch(&self, change: usize, hit: usize, time: Time) -> Touch {
        let files = self.history.changes[change].files_at(time);
        if files.is_empty() {
            return Touch::Apart;
        }
        let mut known = self.touches.borrow_mut();
        let touches = self.hits[hit].sightings.iter().map(|sighting| {
            let key = (change, Arc::as_ptr(&sighting.symptom));
            known
                .entry(key)
                .or_insert_with(|| touch(files, &sighting.symptom))
                .clone()
        });
        touches.max().unwrap_or(Touch::Apart)
    }

    /// The streaks as they were known at `time`.
    pub fn streaks(&self, time: Time) -> Vec<Streak<'a>> {
        let mut streaks: Vec<Streak> = Vec::new();
        for (index, hit) in self.hits.iter().enumerate() {
            if hit.build.finished.is_some_and(|finished| finished > time) {
                continue;
            }
            let code_time = self.history.code_time(hit.build);
            let before = self.before(index, time);
            let continued = match before {
                Next::Hit(other) => streaks
                    .iter_mut()
                    .rfind(|streak| streak.hits.last() == Some(&other)),
                _ => None,
            };
            match continued {
                Some(streak) => {
                    streak.hits.push(index);
                    streak.last = hit.build;
                    streak.bad_until = code_time;
                }
                None => {
                    let good_before = match before {
                        Next::Clear(build) => Some(build),
                        _ => None,
                    };
                    let range =
                        good_before.and_then(|base| self.history.changes_between(base, hit.build));
                    streaks.push(Streak {
                        builder: hit.builder,
                        hits: vec![index],
                        first: hit.build,
                        last: hit.build,
                        good_before,
                        after: Next::Unobserved,
                        green_before: None,
                        suspects: range.or(hit.build.blamed.map(|change| vec![change])),
                        bad_from: code_time,
                        bad_until: code_time,
                    });
                }
            }
        }
        for streak in &mut streaks {
            let last = streak.hits[streak.hits.len() - 1];
            streak.after = self.after(last, time);
            streak.green_before = self
                .next_reported(last, time)
                .filter(|_| matches!(streak.after, Next::Unobserved));
        }
        streaks
    }

    pub fn before(&self, index: usize, time: Time) -> Next<'a> {
        let hit = &self.hits[index];
        if hit.build.blamed.is_some() && !hit.build.confirmed {
            // The build before passed, or the bot would have kept quiet.
            return Next::Unobserved;
        }
        let builds = self.history.builders[hit.builder].builds.iter().enumerate();
        self.walk(index, builds.take(hit.index).rev(), -1, time)
    }

    fn after(&self, index: usize, time: Time) -> Next<'a> {
        let hit = &self.hits[index];
        let builds = self.history.builders[hit.builder].builds.iter().enumerate();
        match self.walk(index, builds.skip(hit.index + 1), 1, time) {
            Next::NotYet if !hit.build.confirmed => Next::Unobserved,
            next => next,
        }
    }

    fn next_reported(&self, index: usize, time: Time) -> Option<&'a Build> {
        let hit = &self.hits[index];
        let later = &self.history.builders[hit.builder].builds[hit.index + 1..];
        let next = later.iter().find(|build| build.is_known_at(time))?;
        (hit.build.finished.is_some()
            && next.blamed.is_some()
            && next.number > hit.build.number + 1)
            .then_some(next)
    }

    /// Steps through `builds`, whose numbers go in `direction`, to the first that tells anything.
    fn walk(
        &self,
        index: usize,
        builds: impl Iterator<Item = (usize, &'a Build)>,
        direction: i64,
        time: Time,
    ) -> Next<'a> {
        let hit = &self.hits[index];
        if hit.build.finished.is_none() {
            return Next::Unobserved;
        }
        let neighbour = index.checked_add_signed(direction as isize);
        let mut reached = 0;
        for (at, build) in builds.filter(|(_, build)| build.is_known_at(time)) {
            let distance = (build.number - hit.build.number) * direction;
            // Without Buildbot's history, a missing number is a build that was not observed.
            let slack = if build.confirmed && hit.build.confirmed {
                RUNNING
            } else {
                1
            };
            if distance <= 0 || distance > (reached + slack).min(REACH) {
                return Next::Unobserved;
            }
            reached = reached.max(distance);
            if hit
                .build
                .head
                .zip(build.head)
                .is_some_and(|(a, b)| a.0 != b.0)
            {
                continue;
            }
            if let Some(other) =
                neighbour.and_then(|from| self.hit_at(from, direction, hit.builder, at))
            {
                return Next::Hit(other);
            }
            if hit.is_ruled_out_by(build) {
                return Next::Clear(build);
            }
        }
        Next::NotYet
    }

    /// The hit in a builder's build, if it has one. It is at or beyond `from`, in `direction`.
    fn hit_at(&self, from: usize, direction: i64, builder: usize, build: usize) -> Option<usize> {
        let indexes =
            std::iter::successors(Some(from), |at| at.checked_add_signed(direction as isize));
        indexes
            .map_while(|at| {
                self.hits
                    .get(at)
                    .filter(|hit| hit.builder == builder)
                    .map(|hit| (at, hit.index))
            })
            .find(|(_, index)| (*index as i64 - build as i64) * direction >= 0)
            .filter(|(_, index)| *index == build)
            .map(|(at, _)| at)
    }
}
