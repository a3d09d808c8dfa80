//! What is known against each change that could have started some streaks.

use std::cmp::Reverse;

use crate::cause::Cause;
use crate::history::{Change, ChangeIx, Remedy};
use crate::streak::Streak;
use crate::time::{DAY, Time};
use crate::touch::Touch;

/// Among more changes than this, one that is merely near the failure may well be so by chance.
const FEW: usize = 6;

/// A later revert is likely to be for some other reason.
const REMEDY_WITHIN: Time = 7 * DAY;

pub struct Suspect<'a> {
    pub change: ChangeIx,
    pub touch: Touch,
    /// A commit that reverts or fixes the change by name, if the failure may have ended there.
    pub remedy: Option<Remedy>,
    /// That commit changes a file that the failure names.
    remedy_fits: bool,
    /// A revert of the change, and which of the streaks went on after it.
    pub vain_revert: Option<(&'a Remedy, usize)>,
    /// A change that it relands, which was a suspect in an earlier episode.
    pub relands: Option<ChangeIx>,
    /// A commit with which the failure stopped, and which repairs this change without naming it.
    pub follow_up: Option<ChangeIx>,
    /// It is itself an attempt to repair another suspect, which is why it is near the failure.
    is_an_attempt: bool,
}

impl Suspect<'_> {
    /// The facts that can single out one change of any batch. An earlier one counts for more.
    pub fn strong_marks(&self) -> [bool; 6] {
        [
            self.vain_revert.is_none(),
            self.remedy_fits,
            self.remedy.is_some(),
            self.relands.is_some(),
            matches!(self.touch, Touch::File(_)) && !self.is_an_attempt,
            self.follow_up.is_some(),
        ]
    }

    fn marks(&self) -> ([bool; 6], bool) {
        (
            self.strong_marks(),
            matches!(self.touch, Touch::Component(_)),
        )
    }
}

/// The `changes` that could have started `streaks`, those with the strongest marks first.
///
/// `suspected_before` has the suspects of earlier episodes, latest first.
pub fn investigate<'a>(
    cause: &Cause<'a>,
    streaks: &[Streak],
    changes: &[ChangeIx],
    suspected_before: impl Iterator<Item = ChangeIx> + Clone,
    time: Time,
) -> Vec<Suspect<'a>> {
    let all = &cause.history.changes;
    let inquiry = Inquiry::new(cause, streaks, time);
    let touching: Vec<_> = changes
        .iter()
        .copied()
        .filter(|&it| inquiry.is_named(it))
        .collect();
    let suspect = |&index: &ChangeIx| {
        let change = &all[index];
        let remedy = inquiry.remedy(change);
        let mut originals = suspected_before.clone();
        let mut touched_earlier = touching.iter().take_while(|&&other| other != index);
        Suspect {
            change: index,
            touch: inquiry.touch(index),
            remedy_fits: remedy.as_ref().is_some_and(|it| inquiry.fits(it)),
            remedy,
            vain_revert: inquiry.vain_revert(change),
            relands: (change.relands.as_ref())
                .and_then(|_| originals.find(|&other| change.is_reland_of(&all[other]))),
            follow_up: inquiry.follow_up(change),
            is_an_attempt: touching.contains(&index)
                && touched_earlier.any(|&other| attempts_to_repair(change, &all[other])),
        }
    };
    let mut suspects: Vec<_> = changes.iter().map(suspect).collect();
    suspects.sort_by_key(|suspect| Reverse(suspect.marks()));
    suspects
}

/// The one of some suspects to blame, if anything is really broken.
pub fn single_out<'s, 'a>(suspects: &'s [Suspect<'a>]) -> Option<&'s Suspect<'a>> {
    let left = suspects.partition_point(|suspect| suspect.vain_revert.is_none());
    match &suspects[..left] {
        [] => None,
        [only] => Some(only),
        [first, second, ..] => {
            let is_merely_near = first.strong_marks() == second.strong_marks();
            let may_be_chance = is_merely_near && left > FEW;
            (first.marks() > second.marks() && !may_be_chance).then_some(first)
        }
    }
}

/// The changes that could have ended the failure on every builder that has recovered.
pub fn cures(cause: &Cause, streaks: &[Streak]) -> Option<Vec<ChangeIx>> {
    let range = |it: &Streak| cause.changes_between(it.last, it.good_after()?, it.opening());
    let ranges = streaks.iter().filter_map(range);
    ranges.reduce(|shared, range| intersection(&shared, &range))
}

pub fn intersection(a: &[ChangeIx], b: &[ChangeIx]) -> Vec<ChangeIx> {
    let shared = a.iter().filter(|change| b.contains(change));
    shared.copied().collect()
}

fn attempts_to_repair(later: &Change, earlier: &Change) -> bool {
    let mut remedies = earlier.remedies.iter();
    later.is_repair || remedies.any(|remedy| remedy.change.is(&later.name))
}

/// What the suspects of some streaks are each compared with.
struct Inquiry<'s, 'a> {
    cause: &'s Cause<'a>,
    streaks: &'s [Streak<'s>],
    cures: Vec<ChangeIx>,
    /// Those of the cures that change a file that the failure names, or say that they repair something.
    repairs: Vec<ChangeIx>,
    time: Time,
}

impl<'s, 'a> Inquiry<'s, 'a> {
    fn new(cause: &'s Cause<'a>, streaks: &'s [Streak<'s>], time: Time) -> Self {
        let cures = cures(cause, streaks).unwrap_or_default();
        let mut inquiry = Self {
            cause,
            streaks,
            cures,
            repairs: Vec::new(),
            time,
        };
        let is_repair = |&cure: &ChangeIx| inquiry.change(cure).is_repair || inquiry.is_named(cure);
        inquiry.repairs = inquiry.cures.iter().copied().filter(is_repair).collect();
        inquiry
    }

    fn change(&self, index: ChangeIx) -> &'a Change {
        &self.cause.history.changes[index]
    }

    fn touch(&self, change: ChangeIx) -> Touch {
        let touch = |streak: &Streak| self.cause.touch(change, streak.opening(), self.time);
        self.streaks.iter().map(touch).max().unwrap_or(Touch::Apart)
    }

    /// Whether a change is to a file that the failure names.
    fn is_named(&self, change: ChangeIx) -> bool {
        matches!(self.touch(change), Touch::File(_))
    }

    fn fits(&self, remedy: &Remedy) -> bool {
        let mut repairs = self.repairs.iter();
        repairs.any(|&it| self.change(it).name.is(&remedy.change) && self.is_named(it))
    }

    /// The remedies of a change that had landed on the failure's branch by the time.
    fn known_remedies(&self, change: &'a Change) -> impl Iterator<Item = &'a Remedy> {
        change.remedies.iter().filter(|remedy| {
            remedy.branch == self.streaks[0].first.branch
                && remedy.landed_at.is_some_and(|landed| landed <= self.time)
        })
    }

    fn remedy(&self, suspect: &'a Change) -> Option<Remedy> {
        let declared = self
            .known_remedies(suspect)
            .find(|it| self.may_end_with(it));
        // "This has been failing since #7", from a commit that changes the failing test.
        let cited = || {
            let mut repairs = self.repairs.iter().map(|&it| self.change(it));
            repairs
                .find(|repair| repair.is_citing(suspect))
                .map(Remedy::by)
        };
        declared.cloned().or_else(cited)
    }

    /// Whether the failure can have ended with a remedy. It cannot if a builder still failed with the
    /// remedy, or if all the builders that have recovered did so without it.
    fn may_end_with(&self, remedy: &Remedy) -> bool {
        let history = self.cause.history;
        let deadline = self.streaks[0].bad_from.time.saturating_add(REMEDY_WITHIN);
        let Some(code) = remedy.code().filter(|code| code.time <= deadline) else {
            return false;
        };
        let failed_with_it = |streak: &Streak| {
            let head = history.head(streak.last);
            head.is_some_and(|head| head.landed.is_some()) && streak.bad_until >= code
        };
        let recoveries = || self.streaks.iter().filter_map(Streak::good_after);
        !self.streaks.iter().any(failed_with_it)
            && (recoveries().next().is_none()
                || recoveries().any(|good| history.code(good) >= code))
    }

    /// A revert after which the failure went on, with no reland, and with which no builder recovered.
    fn vain_revert(&self, suspect: &'a Change) -> Option<(&'a Remedy, usize)> {
        let history = self.cause.history;
        let revert = self.known_remedies(suspect).find(|it| it.is_revert)?;
        let code = revert.code().filter(|code| code.place.is_some())?;
        let stopped_there = |streak: &Streak| {
            streak.bad_until < code
                && streak
                    .good_after()
                    .is_some_and(|good| history.code(good) >= code)
        };
        let went_on = |streak: &Streak| {
            let base = streak.good_before.unwrap_or(streak.first);
            let mut commits = history
                .commits_between(base, streak.last)
                .into_iter()
                .flatten();
            streak.last.head.is_some()
                && streak.bad_until >= code
                && !commits.any(|commit| self.change(commit.change).is_reland_of(suspect))
        };
        let streak = self.streaks.iter().position(went_on)?;
        (!self.streaks.iter().any(stopped_there)).then_some((revert, streak))
    }

    /// People land several changes to the same files in a row. After a single failure, which may be a
    /// flake, a commit counts as a repair only if it is the suspect's author's and looks like one.
    fn follow_up(&self, suspect: &Change) -> Option<ChangeIx> {
        let mut repairs = self.repairs.iter().copied();
        let own_repair = repairs.find(|&it| self.change(it).has_author_of(suspect));
        let is_repeated = self.streaks.len() > 1 || self.streaks[0].failed.len() > 1;
        let files = suspect.files_at(self.time);
        let shares_a_file = |&cure: &ChangeIx| {
            (is_repeated || self.change(cure).is_repair)
                && self
                    .change(cure)
                    .files
                    .iter()
                    .any(|file| files.contains(file))
        };
        let few = self.cures.iter().filter(|_| self.cures.len() <= FEW);
        own_repair.or_else(|| few.copied().find(shares_a_file))
    }
}
