//! Decides which streaks began with one event.
//!
//! A commit's break starts at one commit on every builder, whenever each builder gets there. A break from
//! outside the code starts at one time, at whatever commit each builder is on.

use rustc_hash::FxHashSet;

use crate::cause::Cause;
use crate::code::Code;
use crate::history::BuilderIx;
use crate::index::{Changes, intersection};
use crate::streak::Streak;
use crate::time::Time;

/// A streak may join one of this many latest groups.
const JOINABLE: usize = 8;

/// The streaks of an episode. `Episode` describes the public fields.
pub struct Group<'a> {
    pub streaks: Vec<Streak<'a>>,
    pub echoes: Vec<Streak<'a>>,
    pub range: Option<Changes>,
    /// The builders of all streaks but the first.
    later_builders: FxHashSet<BuilderIx>,
    onset: Onset,
}

/// When some builders began to fail: the latest start of their last good builds, and the earliest start of
/// their first bad builds.
#[derive(Clone, Copy)]
struct Onset {
    good_at: Time,
    bad_at: Time,
}

impl Onset {
    fn of(streak: &Streak) -> Self {
        Self {
            good_at: streak.good_before.map_or(Time::MAX, |good| good.started),
            bad_at: streak.first.started,
        }
    }

    fn with(self, other: Self) -> Self {
        Self {
            good_at: self.good_at.max(other.good_at),
            bad_at: self.bad_at.min(other.bad_at),
        }
    }

    /// Whether there is a moment before which every builder passed, and after which every builder failed.
    fn can_be_one_moment(self) -> bool {
        self.good_at < self.bad_at
    }
}

/// The groups come in the order of the code that they began on.
pub fn group<'a>(cause: &Cause, mut streaks: Vec<Streak<'a>>) -> Vec<Group<'a>> {
    streaks.sort_by_key(|streak| (streak.first.purpose.is_proposal(), streak.first.finished));
    Code::sort(&mut streaks, |streak| streak.bad_from);
    let (mut groups, mut mailed) = (Vec::with_capacity(streaks.len()), Vec::new());
    let from_mail = Vec::from_iter(streaks.extract_if(.., |it| !it.first.confirmed));
    for streak in streaks {
        join(cause, &mut groups, streak);
    }
    for streak in from_mail {
        let mut confirmed = groups.iter_mut();
        match confirmed.find(|it| it.range_with(cause, &streak).is_some()) {
            Some(group) => group.echoes.push(streak),
            None => join(cause, &mut mailed, streak),
        }
    }
    groups.append(&mut mailed);
    Code::sort(&mut groups, |group| group.streaks[0].bad_from);
    groups
}

/// Adds a streak to one of the latest groups, or else as a group of its own.
fn join<'a>(cause: &Cause, groups: &mut Vec<Group<'a>>, streak: Streak<'a>) {
    let mut latest = groups.iter_mut().rev().take(JOINABLE);
    match latest.find_map(|group| Some((group.range_with(cause, &streak)?, group))) {
        Some((range, group)) => {
            group.range = range;
            group.onset = group.onset.with(Onset::of(&streak));
            group.later_builders.insert(streak.builder);
            group.streaks.push(streak);
        }
        None => groups.push(Group {
            range: streak.range.clone(),
            onset: Onset::of(&streak),
            later_builders: FxHashSet::default(),
            streaks: vec![streak],
            echoes: Vec::new(),
        }),
    }
}

impl Group<'_> {
    /// The range that the group would have with one more streak, if one event could have started them all.
    fn range_with(&self, cause: &Cause, streak: &Streak) -> Option<Option<Changes>> {
        let (opening, symptom) = (&self.streaks[0], cause.failed[streak.opening()].symptom());
        // A log of very many failed tests has room for little but their names. There a name is enough.
        let is_one_of_many =
            symptom.test.is_some() && opening.began_with_many() && streak.began_with_many();
        let is_comparable = (!symptom.weak || symptom.is_machine_trouble() || is_one_of_many)
            && opening.first.finished.is_some()
            && streak.first.finished.is_some()
            && opening.first.branch == streak.first.branch
            && opening.builder != streak.builder
            && !self.later_builders.contains(&streak.builder);
        if !is_comparable {
            return None;
        }
        match (&self.range, &streak.range) {
            (Some(own), Some(new)) if own.is_empty() || new.is_empty() => {
                let onset = self.onset.with(Onset::of(streak));
                onset.can_be_one_moment().then(|| Some(Changes::default()))
            }
            (Some(own), Some(new)) => intersection(own, new).map(Some),
            // Builders that have never passed on a branch are alike if they first failed on the same commit.
            (None, None) if streak.first.head.is_some() => {
                (opening.first.head == streak.first.head).then_some(None)
            }
            _ => None,
        }
    }
}
