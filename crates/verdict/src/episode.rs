//! The streaks that one change could have started, and which change that was.

use std::cmp::Reverse;

use crate::streak::{Streak, Trail};
use crate::touch::Touch;
use crate::{Build, DAY, Remedy, Time};

/// Among more suspects than this, one that is merely near the failure may well be so by chance.
const FEW: usize = 6;

/// A later revert is likely to be for some other reason.
const REMEDY_WITHIN: Time = 7 * DAY;

pub struct Episode<'a> {
    /// At most one on each builder. The first is on the oldest code.
    pub streaks: Vec<Streak<'a>>,
    /// The changes in every streak's range, likeliest first. `None` if no range is known.
    pub suspects: Option<Vec<Suspect<'a>>>,
}

pub struct Suspect<'a> {
    /// An index into the history's changes.
    pub change: usize,
    pub touch: Touch,
    /// A commit that says that it reverts or fixes the change, if the failure may have ended there.
    pub remedy: Option<&'a Remedy>,
    /// A change that it relands, which was a suspect in an earlier episode.
    pub relands: Option<usize>,
    /// A commit after which the failure stopped, and which changes one of this change's files.
    pub follow_up: Option<usize>,
}

impl Suspect<'_> {
    /// Only what is listed here can single out one change of a batch. Earlier counts for more.
    fn rank(&self) -> [bool; 5] {
        [
            self.remedy.is_some(),
            self.relands.is_some(),
            matches!(self.touch, Touch::File(_)),
            self.follow_up.is_some(),
            matches!(self.touch, Touch::Component(_)),
        ]
    }
}

impl<'a> Episode<'a> {
    pub fn opening(&self) -> &Streak<'a> {
        &self.streaks[0]
    }

    pub fn suspects(&self) -> &[Suspect<'a>] {
        self.suspects.as_deref().unwrap_or_default()
    }

    /// The one change to blame, if anything is really broken.
    pub fn culprit(&self) -> Option<&Suspect<'a>> {
        match self.suspects() {
            [only] => Some(only),
            all @ [first, second, ..] => {
                let merely_near = first.rank()[..4] == [false; 4];
                (first.rank() > second.rank() && !(merely_near && all.len() > FEW)).then_some(first)
            }
            [] => None,
        }
    }

    /// The streaks that have ended, each with the build that ended it.
    pub fn recoveries(&self) -> impl Iterator<Item = (&Streak<'a>, &'a Build)> {
        self.streaks
            .iter()
            .filter_map(|streak| Some((streak, streak.good_after()?)))
    }

    /// The changes that could have ended it on every builder that has recovered.
    pub fn cures(&self, trail: &Trail) -> Option<Vec<usize>> {
        let ranges = self
            .recoveries()
            .filter_map(|(streak, good)| trail.history.changes_between(streak.last, good));
        ranges.reduce(|shared, range| intersection(&shared, &range))
    }

    /// Whether the failure can have ended with a remedy: no builder still failed with it, and
    /// not all that have recovered did so without it.
    fn may_end_with(&self, trail: &Trail, remedy: &Remedy, time: Time) -> bool {
        let began = self.opening().bad_from;
        let in_time =
            |landed: &Time| *landed <= time && *landed <= began.saturating_add(REMEDY_WITHIN);
        let Some(landed) = remedy.landed_at.filter(in_time) else {
            return false;
        };
        let mut with_it = self
            .recoveries()
            .map(|(_, good)| trail.history.code_time(good) >= landed)
            .peekable();
        let dated_by_code = |streak: &&Streak| {
            trail
                .history
                .head(streak.last)
                .is_some_and(|head| head.landed.is_some())
        };
        self.streaks
            .iter()
            .filter(dated_by_code)
            .all(|streak| streak.bad_until < landed)
            && (with_it.peek().is_none() || with_it.any(|with_it| with_it))
    }
}

/// The episodes as they were known at `time`, in the order of the code that they began on.
pub fn episodes<'a>(trail: &Trail<'a>, time: Time) -> Vec<Episode<'a>> {
    let mut streaks = trail.streaks(time);
    streaks.sort_by_key(|streak| (streak.bad_from, streak.first.finished));

    let mut groups: Vec<(Vec<Streak>, Option<Vec<usize>>)> = Vec::new();
    for streak in streaks {
        let range = streak.suspects.as_deref().unwrap_or_default();
        let can_join =
            streak.first.finished.is_some() && !trail.hits[streak.hits[0]].symptom().weak;
        let recent = groups.iter_mut().rev().take(if can_join { 8 } else { 0 });
        let joined = recent.filter(|(others, _)| {
            others
                .iter()
                .all(|other| other.builder != streak.builder && other.first.finished.is_some())
        });
        let mut joined = joined.filter_map(|(others, suspects)| {
            let shared = intersection(suspects.as_deref()?, range);
            (!shared.is_empty()).then_some((others, suspects, shared))
        });
        match joined.next() {
            Some((others, suspects, shared)) => {
                others.push(streak);
                *suspects = Some(shared);
            }
            None => {
                let suspects = streak.suspects.clone();
                groups.push((vec![streak], suspects));
            }
        }
    }

    let mut episodes = Vec::with_capacity(groups.len());
    for (streaks, changes) in groups {
        let mut episode = Episode {
            streaks,
            suspects: None,
        };
        episode.suspects = changes.map(|changes| rank(trail, &episode, &changes, &episodes, time));
        episodes.push(episode);
    }
    episodes
}

fn rank<'a>(
    trail: &Trail<'a>,
    episode: &Episode<'a>,
    changes: &[usize],
    earlier: &[Episode],
    time: Time,
) -> Vec<Suspect<'a>> {
    let all = &trail.history.changes;
    let cures = episode
        .cures(trail)
        .filter(|cures| cures.len() <= FEW)
        .unwrap_or_default();
    let suspect = |&change: &usize| {
        let touches = episode
            .streaks
            .iter()
            .map(|streak| trail.touch(change, streak.hits[0], time));
        let files = all[change].files_at(time);
        let blamed_before = || {
            earlier
                .iter()
                .rev()
                .flat_map(Episode::suspects)
                .map(|suspect| suspect.change)
        };
        Suspect {
            change,
            touch: touches.max().unwrap_or(Touch::Apart),
            remedy: all[change]
                .remedies
                .iter()
                .find(|remedy| episode.may_end_with(trail, remedy, time)),
            relands: all[change]
                .may_be_reland()
                .then(|| blamed_before().find(|&other| all[change].is_reland_of(&all[other])))
                .flatten(),
            follow_up: cures
                .iter()
                .copied()
                .find(|&cure| all[cure].files.iter().any(|file| files.contains(file))),
        }
    };
    let mut suspects: Vec<_> = changes.iter().map(suspect).collect();
    suspects.sort_by_key(|suspect| Reverse(suspect.rank()));
    suspects
}

fn intersection(a: &[usize], b: &[usize]) -> Vec<usize> {
    a.iter()
        .copied()
        .filter(|change| b.contains(change))
        .collect()
}
