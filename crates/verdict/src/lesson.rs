//! What became of failures that were seen for the first time, which gives a builder's base rates.
//!
//! A lesson rests on hard outcomes alone: what the builder's next build did, reverts, and rulings.
//! It never rests on a verdict, so the engine cannot talk itself into anything.

use botwatch_domain::{BuildNumber, BuilderId, Label, Nearness, Stage};
use serde::{Deserialize, Serialize};

use crate::time::{DAY, Time};

/// Lessons are learnt from this far back.
pub const LEARN_FROM: Time = 90 * DAY;
/// A base rate is of at most this many of the latest lessons, and at least this many.
const MOST: usize = 50;
pub const FEWEST_LESSONS: usize = 10;

/// A failure of a cause that no builder had shown lately.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lesson {
    pub builder: BuilderId,
    pub number: BuildNumber,
    /// When its build started, and when that finished.
    pub started: Time,
    pub began: Time,
    /// Failures are alike if these two are equal.
    pub stage: Stage,
    pub nearness: Nearness,
    /// What the builder's next build showed.
    pub seen: Option<Settled>,
    pub ruled: Option<Settled>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Settled {
    pub at: Time,
    /// It stopped at once, with nothing repaired.
    pub went_away: bool,
}

/// How earlier failures like one turned out.
pub struct BaseRate<'a> {
    pub went_away: usize,
    /// Latest first.
    pub lessons: Vec<&'a Lesson>,
}

impl Settled {
    pub(crate) fn by_ruling(label: Label, at: Time) -> Option<Self> {
        let went_away = label.of_cause() != Label::Real;
        (label != Label::Unknown).then_some(Self { at, went_away })
    }
}

/// What was known at `time` of a builder's earlier failures at this stage and nearness.
pub fn base_rate(
    all: &[Lesson],
    stage: Stage,
    nearness: Nearness,
    time: Time,
) -> Option<BaseRate<'_>> {
    let recent = all
        .iter()
        .rev()
        .filter(|it| (time - LEARN_FROM..time).contains(&it.began));
    let alike = recent.filter(|it| (it.stage, it.nearness) == (stage, nearness));
    let settled = alike.filter_map(|lesson| {
        let mut outcomes = lesson.ruled.into_iter().chain(lesson.seen);
        Some((lesson, outcomes.find(|it| it.at <= time)?.went_away))
    });
    // A build that failed in several ways teaches once.
    let mut latest = None;
    let settled =
        settled.filter(|(lesson, _)| latest.replace(lesson.number) != Some(lesson.number));
    let (lessons, outcomes): (Vec<_>, Vec<_>) = settled.take(MOST).unzip();
    (lessons.len() >= FEWEST_LESSONS).then(|| BaseRate {
        went_away: outcomes.into_iter().filter(|&it| it).count(),
        lessons,
    })
}
