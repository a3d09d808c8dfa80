//! What is known against each change that could have started some streaks.

use crate::cause::Cause;
use crate::history::{BuilderIx, Change, ChangeIx, Remedy};
use crate::index::{Changes, intersection};
use crate::shortlist::shortlist;
use crate::streak::Streak;
use crate::time::{DAY, Time};
use crate::touch::Touch;

/// Among more commits than this, some commit may well bear on a failure, or share a file with a suspect, by chance.
pub const FEW: usize = 6;

/// A later revert is likely to be for some other reason.
const REMEDY_WITHIN: Time = 7 * DAY;

pub struct Suspect<'a> {
    pub change: ChangeIx,
    pub touch: Touch,
    /// A commit that reverts or fixes the change by name, if the failure may have ended there.
    pub remedy: Option<Remedy>,
    /// That commit changes a file that the failure names.
    pub remedy_fits: bool,
    pub vain_revert: Option<VainRevert<'a>>,
    /// A change that it relands, which was a suspect in an earlier episode.
    pub relands: Option<ChangeIx>,
    /// A commit with which the failure stopped, and which repairs this change without naming it.
    pub follow_up: Option<ChangeIx>,
    /// It is itself an attempt to repair another suspect, which is why it is near the failure.
    pub is_an_attempt: bool,
}

/// A revert of a suspect, after which the failure went on.
#[derive(Clone, Copy)]
pub struct VainRevert<'a> {
    pub revert: &'a Remedy,
    /// A builder that still failed with the revert.
    pub builder: BuilderIx,
}

/// The changes of `range` that could have started `streaks`, oldest first.
///
/// `suspected_before` has the suspects of earlier episodes, latest first.
pub fn investigate<'a>(
    cause: &Cause<'a>,
    streaks: &[Streak],
    (range, cures): (&Changes, &[ChangeIx]),
    suspected_before: impl Iterator<Item = ChangeIx> + Clone,
    time: Time,
) -> Vec<Suspect<'a>> {
    let all = &cause.history.changes;
    let inquiry = Inquiry::new(cause, streaks, cures, time);
    let original = |change: &Change| {
        let mut originals = suspected_before.clone();
        (change.relands.as_ref())
            .and_then(|_| originals.find(|&other| change.is_reland_of(&all[other])))
    };
    let changes = shortlist(cause, streaks, range, |index| {
        let change = &all[index];
        original(change).is_some()
            || inquiry
                .follow_up(change)
                .or(inquiry.citing(change))
                .is_some()
    });
    let touching: Vec<_> = changes
        .iter()
        .copied()
        .filter(|&it| inquiry.is_named(it))
        .collect();
    let suspect = |&index: &ChangeIx| {
        let change = &all[index];
        let remedy = inquiry.remedy(change);
        let mut touched_earlier = touching.iter().take_while(|&&other| other != index);
        Suspect {
            change: index,
            touch: inquiry.touch(index),
            remedy_fits: remedy.as_ref().is_some_and(|it| inquiry.fits(it)),
            remedy,
            vain_revert: inquiry.vain_revert(change),
            relands: original(change),
            follow_up: inquiry.follow_up(change),
            is_an_attempt: touching.contains(&index)
                && touched_earlier.any(|&other| attempts_to_repair(change, &all[other])),
        }
    };
    changes.iter().map(suspect).collect()
}

/// The changes that could have ended the failure on every builder that has recovered.
pub fn cures(cause: &Cause, streaks: &[Streak]) -> Option<Changes> {
    let range = |it: &Streak| cause.changes_between(it.last, it.good_after()?, it.opening());
    let ranges = streaks.iter().filter_map(range);
    ranges.reduce(|shared, range| intersection(&shared, &range).unwrap_or_default())
}

fn attempts_to_repair(later: &Change, earlier: &Change) -> bool {
    let mut remedies = earlier.remedies.iter();
    later.is_repair || remedies.any(|remedy| remedy.change.is(&later.name))
}

/// What the suspects of some streaks are each compared with.
struct Inquiry<'s, 'a> {
    cause: &'s Cause<'a>,
    streaks: &'s [Streak<'s>],
    cures: &'s [ChangeIx],
    /// The cures that say that they repair something, or change a file that the failure names.
    repairs: Vec<ChangeIx>,
    time: Time,
}

impl<'s, 'a> Inquiry<'s, 'a> {
    fn new(
        cause: &'s Cause<'a>,
        streaks: &'s [Streak<'s>],
        cures: &'s [ChangeIx],
        time: Time,
    ) -> Self {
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
        let names = |it: &Streak| {
            self.cause
                .named(it.opening())
                .binary_search(&change)
                .is_ok()
        };
        self.streaks.iter().any(names) && !self.change(change).files_at(self.time).is_empty()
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
        let cited = || Some(Remedy::by(self.change(self.citing(suspect)?)));
        declared.cloned().or_else(cited)
    }

    /// "This has been failing since #7", from a commit that changes the failing test.
    fn citing(&self, suspect: &Change) -> Option<ChangeIx> {
        let mut repairs = self.repairs.iter().copied();
        repairs.find(|&repair| self.change(repair).is_citing(suspect))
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
    fn vain_revert(&self, suspect: &'a Change) -> Option<VainRevert<'a>> {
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
            let last = streak.last.head.filter(|_| streak.bad_until >= code)?;
            let since = streak.good_before.unwrap_or(streak.first).head;
            let is_relanded = history.relands().any(|(place, commit)| {
                (since.unwrap_or(last) < place && place <= last)
                    && streak.last.codebases.contains(&commit.branch)
                    && self.change(commit.change).is_reland_of(suspect)
            });
            let builder = streak.builder;
            (!is_relanded).then_some(VainRevert { revert, builder })
        };
        let vain = self.streaks.iter().find_map(went_on);
        vain.filter(|_| !self.streaks.iter().any(stopped_there))
    }

    /// A commit with which the failure stopped, and which looks like a repair of a suspect.
    ///
    /// A file that everyone edits links no two commits. People also land several changes to the same files in
    /// a row. So after a single failure, which may be a flake, a shared file alone does not make a repair.
    fn follow_up(&self, suspect: &Change) -> Option<ChangeIx> {
        let is_own_repair = |&cure: &ChangeIx| {
            let change = self.change(cure);
            let has_rare_file =
                || matches!(self.touch(cure), Touch::File(file) if change.is_seldom_changed(&file));
            change.has_author_of(suspect) && (change.is_repair || has_rare_file())
        };
        let is_repeated = self.streaks.len() > 1 || self.streaks[0].failed.len() > 1;
        let continues_suspect = |&cure: &ChangeIx| {
            let change = self.change(cure);
            (is_repeated || change.is_repair) && change.continues(suspect, self.time)
        };
        let few = self.cures.iter().filter(|_| self.cures.len() <= FEW);
        let own_repair = self.repairs.iter().copied().find(is_own_repair);
        own_repair.or_else(|| few.copied().find(continues_suspect))
    }
}
