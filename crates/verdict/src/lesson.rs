//! What became of failures that were seen for the first time, which gives a lab's base rates.
//!
//! A lesson rests on hard outcomes alone: what the builder's next build did, reverts, and rulings.
//! It never rests on a verdict, so the engine cannot talk itself into anything.

use botwatch_domain::{BuilderId, Label, Nearness, Stage};
use serde::{Deserialize, Serialize};

use crate::time::{DAY, Time};
use crate::verdict::Source;

/// Lessons are learnt from this far back.
pub const LEARN_FROM: Time = 90 * DAY;
/// A base rate is of at most this many of the latest lessons, and at least this many.
pub const LESSONS: usize = 50;
const FEWEST: usize = 10;

/// A failure of a cause that no builder had shown lately.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lesson {
    pub builder: BuilderId,
    pub build: Source,
    pub started: Time,
    /// How far its build got, and how near the nearest suspect came. Failures are alike if this is equal.
    pub kind: (Stage, Nearness),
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
    /// They were all on its builder.
    pub is_own: bool,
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

/// What was `known` at a time of the failures of a kind in builds that started before one did. They are
/// its builder's or, if that has had too few, any builder's.
pub fn base_rate(
    all: &[Lesson],
    builder: BuilderId,
    kind: (Stage, Nearness),
    started: Time,
    known: Time,
) -> Option<BaseRate<'_>> {
    let before = |time| all.partition_point(|lesson| lesson.started < time);
    let recent = &all[before(started - LEARN_FROM)..before(started)];
    [true, false].into_iter().find_map(|is_own| {
        let alike = recent
            .iter()
            .rev()
            .filter(|it| it.kind == kind && (!is_own || it.builder == builder));
        let settled = alike.take(LESSONS).filter_map(|lesson| {
            let mut outcomes = lesson.ruled.into_iter().chain(lesson.seen);
            Some((lesson, outcomes.find(|it| it.at <= known)?.went_away))
        });
        let mut settled = Vec::from_iter(settled);
        // A build that failed in several ways teaches once.
        settled.dedup_by(|a, b| a.0.build == b.0.build);
        (settled.len() >= FEWEST).then(|| BaseRate {
            is_own,
            went_away: settled.iter().filter(|it| it.1).count(),
            lessons: settled.into_iter().map(|it| it.0).collect(),
        })
    })
}
