//! What is known against each change that could have started some streaks.

use std::cmp::Reverse;

use crate::cause::Cause;
use crate::history::{ChangeIx, History, Remedy};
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
    /// A commit that says that it reverts or fixes the change, if the failure may have ended there.
    pub remedy: Option<&'a Remedy>,
    /// A change that it relands, which was a suspect in an earlier episode.
    pub relands: Option<ChangeIx>,
    /// A commit after which the failure stopped, and which changes one of this change's files.
    pub follow_up: Option<ChangeIx>,
}

impl Suspect<'_> {
    /// Only these can single out one change of a batch. An earlier one counts for more.
    fn marks(&self) -> [bool; 5] {
        [
            self.remedy.is_some(),
            self.relands.is_some(),
            matches!(self.touch, Touch::File(_)),
            self.follow_up.is_some(),
            matches!(self.touch, Touch::Component(_)),
        ]
    }
}

/// The `changes` that could have started `streaks`, likeliest first.
///
/// `suspected_before` has the suspects of earlier episodes, latest first.
pub fn rank<'a>(
    cause: &Cause<'a>,
    streaks: &[Streak],
    changes: &[ChangeIx],
    suspected_before: impl Iterator<Item = ChangeIx> + Clone,
    time: Time,
) -> Vec<Suspect<'a>> {
    let all = &cause.history.changes;
    let cures = cures(cause.history, streaks).filter(|cures| cures.len() <= FEW);
    let suspect = |&index: &ChangeIx| {
        let change = &all[index];
        let touches = streaks
            .iter()
            .map(|streak| cause.touch(index, streak.opening(), time));
        let files = change.files_at(time);
        let shares_a_file =
            |&cure: &ChangeIx| all[cure].files.iter().any(|file| files.contains(file));
        let mut originals = suspected_before.clone();
        Suspect {
            change: index,
            touch: touches.max().unwrap_or(Touch::Apart),
            remedy: change
                .remedies
                .iter()
                .find(|remedy| may_end_with(cause.history, streaks, remedy, time)),
            relands: change
                .relands
                .as_ref()
                .and_then(|_| originals.find(|&other| change.is_reland_of(&all[other]))),
            follow_up: cures.iter().flatten().copied().find(shares_a_file),
        }
    };
    let mut suspects: Vec<_> = changes.iter().map(suspect).collect();
    suspects.sort_by_key(|suspect| Reverse(suspect.marks()));
    suspects
}

/// The one of some ranked suspects to blame, if anything is really broken.
pub fn single_out<'s, 'a>(suspects: &'s [Suspect<'a>]) -> Option<&'s Suspect<'a>> {
    match suspects {
        [] => None,
        [only] => Some(only),
        [first, second, ..] => {
            let is_merely_near = first.marks()[..4] == [false; 4];
            let may_be_chance = is_merely_near && suspects.len() > FEW;
            (first.marks() > second.marks() && !may_be_chance).then_some(first)
        }
    }
}

/// The changes that could have ended the failure on every builder that has recovered.
pub fn cures(history: &History, streaks: &[Streak]) -> Option<Vec<ChangeIx>> {
    let range = |streak: &Streak| history.changes_between(streak.last, streak.good_after()?);
    let ranges = streaks.iter().filter_map(range);
    ranges.reduce(|shared, range| intersection(&shared, &range))
}

pub fn intersection(a: &[ChangeIx], b: &[ChangeIx]) -> Vec<ChangeIx> {
    let shared = a.iter().filter(|change| b.contains(change));
    shared.copied().collect()
}

/// Whether the failure can have ended with a remedy. It cannot if a builder still failed with the
/// remedy, or if all the builders that have recovered did so without it.
fn may_end_with(history: &History, streaks: &[Streak], remedy: &Remedy, time: Time) -> bool {
    let deadline = time.min(streaks[0].bad_from.saturating_add(REMEDY_WITHIN));
    let Some(landed) = remedy.landed_at.filter(|&landed| landed <= deadline) else {
        return false;
    };
    let failed_with_it = |streak: &Streak| {
        let head = history.head(streak.last);
        head.is_some_and(|head| head.landed.is_some()) && streak.bad_until >= landed
    };
    let recoveries = streaks.iter().filter_map(Streak::good_after);
    let last_recovery = recoveries.map(|good| history.code_time(good)).max();
    !streaks.iter().any(failed_with_it) && last_recovery.is_none_or(|code| code >= landed)
}
