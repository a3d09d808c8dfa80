//! What experiments show about where in an episode's range the failure starts.
//!
//! An experiment is a forced build of older code than its builder had already begun. Plain bisection trusts each
//! result. But a commit can make a test fail only now and then, and a flaky test can fail on any commit. So a result
//! here only makes some starts less likely, as in "Flake Aware Culprit Finding" (Henderson et al., ICST 2023).
//!
//! A *level* is how many commits of the range a build has. The failure *starts* at the lowest level that is broken,
//! which is 0 if something outside the range broke it.

use botwatch_domain::Purpose;
use rustc_hash::FxHashSet;

use crate::cause::Cause;
use crate::history::{Build, BuilderIx, ChangeIx};
use crate::index::Changes;
use crate::model::stated;
use crate::streak::{COUNTED, Streak};
use crate::symptom::{Sign, Symptom};
use crate::time::Time;

/// An intermittent break fails this share of the builds that test it.
pub const INTERMITTENT_RATE: f64 = 0.4;

#[derive(Clone, Copy)]
pub struct Experiment<'a> {
    pub builder: BuilderIx,
    pub build: &'a Build,
    pub level: usize,
}

#[derive(Clone, Default)]
pub struct Bisection<'a> {
    pub passed: Vec<Experiment<'a>>,
    pub failed: Vec<Experiment<'a>>,
    /// How many other builds showed the failure. Each of them has the whole range.
    other_failures: usize,
    /// The level of the whole range.
    top: usize,
}

/// What makes a result doubtful.
#[derive(Clone, Copy)]
pub struct Noise {
    /// The probability that a break is intermittent, before any build is counted.
    pub intermittent: f64,
    /// The probability that a build shows the failure although nothing in it is broken.
    pub flake_rate: f64,
}

impl Noise {
    pub fn new(symptom: &Symptom, flake_rate: f64) -> Self {
        let intermittent = match is_steady(symptom) {
            true => stated::INTERMITTENT_BUILD_ERROR,
            false => stated::INTERMITTENT_BREAK,
        };
        Self {
            intermittent,
            flake_rate,
        }
    }
}

/// Code that does not compile or load fails every time.
pub fn is_steady(symptom: &Symptom) -> bool {
    matches!(symptom.sign, Some(Sign::BuildError | Sign::StaticError))
}

/// The level of a build that lies between a streak's good build and its opening.
pub fn level(cause: &Cause, streak: &Streak, range: &[ChangeIx], build: &Build) -> Option<usize> {
    let held = cause.history.between(streak.good_before?, build)?.all;
    let held = FxHashSet::from_iter(held.iter());
    Some(range.partition_point(|change| held.contains(change)))
}

impl<'a> Bisection<'a> {
    pub fn of(
        cause: &Cause<'a>,
        streaks: &[Streak<'a>],
        range: Option<&Changes>,
        time: Time,
    ) -> Self {
        let mut bisection = Self {
            top: range.map_or(0, |range| range.len()),
            ..Self::default()
        };
        for streak in streaks {
            let experiment = |build: &'a Build| {
                let level = level(cause, streak, range?, build)?;
                let builder = streak.builder;
                Some(Experiment {
                    builder,
                    build,
                    level,
                })
            };
            let failed = streak.failed[..streak.experiments].iter();
            bisection
                .failed
                .extend(failed.filter_map(|&it| experiment(cause.failed[it].build)));
            let is_rebuild =
                |good: &&Build| good.purpose == Purpose::Forced && good.head == streak.last.head;
            let passed = streak
                .skipped_passes(cause, time)
                .chain(streak.good_after().filter(is_rebuild));
            bisection.passed.extend(passed.filter_map(experiment));
            bisection.other_failures += streak.failed.len() - streak.experiments;
        }
        bisection.other_failures = bisection.other_failures.min(COUNTED);
        bisection
    }

    pub fn is_empty(&self) -> bool {
        self.passed.is_empty() && self.failed.is_empty()
    }

    /// The experiment on the oldest code that failed.
    pub fn first_bad(&self) -> Option<&Experiment<'a>> {
        self.failed.iter().min_by_key(|it| it.level)
    }

    /// The experiment on the newest code that passed, below every experiment that failed.
    pub fn last_good(&self) -> Option<&Experiment<'a>> {
        let below = self
            .passed
            .iter()
            .filter(|it| it.level < self.lowest_failure());
        below.max_by_key(|it| it.level)
    }

    /// The lowest level at which any build failed.
    pub fn lowest_failure(&self) -> usize {
        self.first_bad().map_or(self.top, |it| it.level)
    }

    /// An experiment that passed although the same or older code failed.
    pub fn contradiction(&self) -> Option<&Experiment<'a>> {
        let lowest_failure = self.lowest_failure();
        self.passed.iter().find(|it| it.level >= lowest_failure)
    }

    pub fn results(&self) -> Results {
        let levels =
            |experiments: &[Experiment]| Vec::from_iter(experiments.iter().map(|it| it.level));
        Results {
            passed: levels(&self.passed),
            failed: levels(&self.failed),
            other_failures: self.other_failures,
        }
    }
}

/// The levels of the experiments that passed and failed, and the count of other failures.
#[derive(Clone)]
pub struct Results {
    pub passed: Vec<usize>,
    pub failed: Vec<usize>,
    other_failures: usize,
}

/// How likely some results are if the failure has one start: if the break is steady, and if it is intermittent.
#[derive(Clone, Copy)]
pub struct Likelihood {
    pub steady: f64,
    pub intermittent: f64,
}

impl Likelihood {
    pub fn total(self) -> f64 {
        self.steady + self.intermittent
    }
}

impl Results {
    /// The first failure is what made anyone look, so it is not counted.
    pub fn likelihood(&self, start: usize, noise: Noise) -> Likelihood {
        let broken = |levels: &[usize]| levels.iter().filter(|&&level| level >= start).count();
        let (lucky_passes, failures) = (broken(&self.passed), broken(&self.failed));
        let by_flakes = noise.flake_rate.powi((self.failed.len() - failures) as i32);
        let by_luck = INTERMITTENT_RATE.powi((failures + self.other_failures - 1) as i32)
            * (1.0 - INTERMITTENT_RATE).powi(lucky_passes as i32);
        Likelihood {
            steady: by_flakes * (1.0 - noise.intermittent) * f64::from(lucky_passes == 0),
            intermittent: by_flakes * noise.intermittent * by_luck,
        }
    }

    /// How many builds have shown the failure.
    pub fn failures(&self) -> usize {
        self.failed.len() + self.other_failures
    }

    /// The results after one more build.
    pub fn with(&self, level: usize, has_failed: bool) -> Self {
        let mut results = self.clone();
        match has_failed {
            true => results.failed.push(level),
            false => results.passed.push(level),
        }
        results
    }
}
