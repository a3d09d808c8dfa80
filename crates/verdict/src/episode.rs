//! The streaks that one event could have started: one commit, or one change outside the code.

use std::ops::Range;

use index_vec::{IndexVec, define_index_type};

use crate::bisection::Bisection;
use crate::cause::{Cause, FailedIx};
use crate::disabled::{self, Disabling};
use crate::ending::Ending;
use crate::grouping::{Group, group};
use crate::history::{Build, History, Retry};
use crate::index::Changes;
use crate::lesson::Changed;
use crate::streak::{LASTING, MANY_FAILURES, Streak, streaks};
use crate::suspect::{self, FEW, Suspect, cures};
use crate::symptom::Symptom;
use crate::time::{LOOK_AHEAD, LOOK_BACK, Time};

/// An episode is compared with at most this many episodes before it, and this many after. More would tell
/// nothing new, and a frequent flake would cost the square of its count.
pub const NEARBY: (usize, usize) = (24, 8);

define_index_type! {
    /// One of the [`Episodes`] of a cause.
    pub struct EpisodeIx = u32;
}

/// In the order of the code that they began on.
pub type Episodes<'a> = IndexVec<EpisodeIx, Episode<'a>>;

pub struct Episode<'a> {
    /// Never empty, and at most one on each builder. The first is on the oldest code.
    pub streaks: Vec<Streak<'a>>,
    /// Streaks that only mail tells of, in an episode that Buildbot shows. Mail can be forged, so
    /// they share the episode's verdict and have no say in it.
    pub echoes: Vec<Streak<'a>>,
    /// The changes that are in every streak's range. It is `None` if they are not known, and empty if the
    /// failure began on code that had passed.
    pub range: Option<Changes>,
    /// What is known against each change of the range, or of a long range's shortlist. Oldest first.
    pub suspects: Vec<Suspect<'a>>,
    pub bisection: Bisection<'a>,
    pub ending: Option<Ending<'a>>,
    /// Its cause had lately gone away by itself, more than once.
    pub is_known_flake: bool,
    /// The passes on a retry that are near enough to be evidence for it.
    pub retries: &'a [Retry],
    /// What its first failure's text shows.
    pub symptom: &'a Symptom,
}

impl<'a> Episode<'a> {
    pub fn opening(&self) -> &Streak<'a> {
        &self.streaks[0]
    }

    /// When its opening build became known.
    pub fn began(&self) -> Option<Time> {
        self.opening().first.finished
    }

    /// Whether Buildbot shows it, and not only mail.
    pub fn is_confirmed(&self) -> bool {
        self.opening().first.confirmed
    }

    /// Whether it is of code that has not landed.
    pub fn is_proposal(&self) -> bool {
        self.opening().first.purpose.is_proposal()
    }

    pub fn suspect_count(&self) -> usize {
        self.range.as_ref().map_or(0, |range| range.len())
    }

    /// How many commits that botwatch could not read may have started it.
    pub fn missed_commits(&self) -> usize {
        self.streaks
            .iter()
            .map(|it| it.missed_commits)
            .min()
            .unwrap_or(0)
    }

    /// Whether code that is not among its suspects may have started it. A repair of a suspect dispels that doubt.
    pub fn may_have_unseen_code(&self) -> bool {
        let may_be_patched = self.streaks.iter().all(|it| it.first.may_be_patched);
        let repaired = self.ending.as_ref().and_then(Ending::repaired_suspect);
        (may_be_patched || self.missed_commits() > 0) && repaired.is_none()
    }

    /// For an episode that began on code that had passed: a streak that shows so, and the build that passed.
    pub fn on_unchanged_code(&self) -> Option<(&Streak<'a>, &'a Build)> {
        self.range.as_ref().filter(|range| range.is_empty())?;
        let streak = self.streaks.iter().find(|it| it.is_on_unchanged_code())?;
        Some((streak, streak.good_before?))
    }

    pub fn changed(&self, history: &History, time: Time) -> Changed {
        let may_be_near = |it: &Suspect| {
            it.touch.is_near() || history.changes[it.change].files_at(time).is_empty()
        };
        // Paths tell nothing if the log has none, or if very many tests fail or very many commits are new.
        let do_paths_tell =
            self.symptom.has_paths() && !self.began_with_many() && self.suspect_count() <= FEW;
        match &self.range {
            Some(range) if range.is_empty() => Changed::Nothing,
            Some(_) if do_paths_tell && !self.suspects.iter().any(may_be_near) => {
                Changed::DistantCode
            }
            _ => Changed::NearCode,
        }
    }

    /// The streak of middling length. A flake that shows on many builders has a long streak on some by chance.
    pub fn typical_streak(&self) -> &Streak<'a> {
        if let [only] = &self.streaks[..] {
            return only;
        }
        let mut streaks = Vec::from_iter(&self.streaks);
        streaks.sort_by_key(|streak| streak.length());
        streaks[streaks.len() / 2]
    }

    /// Whether it went on for longer than a flake usually does.
    pub fn has_lasted(&self) -> bool {
        self.typical_streak().length() >= LASTING
    }

    /// How many failures, of any cause, were new in its opening build.
    pub fn failures_begun(&self) -> u32 {
        self.opening().failures_begun()
    }

    pub fn began_with_many(&self) -> bool {
        self.opening().began_with_many()
    }

    /// Whether many failures also ended in the build that ended its opening streak.
    pub fn came_and_went_with_many(&self) -> bool {
        let ended = |good: &Build| self.opening().last.failures.saturating_sub(good.failures);
        self.began_with_many()
            && self
                .opening()
                .good_after()
                .is_some_and(|good| ended(good) >= MANY_FAILURES)
    }

    /// One of [`Self::streaks_and_echoes`].
    pub fn streak(&self, nth: usize) -> &Streak<'a> {
        let echo = || &self.echoes[nth - self.streaks.len()];
        self.streaks.get(nth).unwrap_or_else(echo)
    }

    pub fn streaks_and_echoes(&self) -> impl Iterator<Item = &Streak<'a>> {
        self.streaks.iter().chain(&self.echoes)
    }

    /// The streaks that have ended, each with the build that ended it.
    pub fn recoveries(&self) -> impl Iterator<Item = (&Streak<'a>, &'a Build)> {
        let streaks = self.streaks.iter();
        streaks.filter_map(|streak| Some((streak, streak.good_after()?)))
    }

    /// Whether this episode may be evidence for another. Mail never speaks for what Buildbot shows, nor a
    /// proposal for a branch, and two logs that could not be read show nothing in common.
    pub fn speaks_for(&self, other: &Self) -> bool {
        (self.is_confirmed() || !other.is_confirmed())
            && (!self.is_proposal() || other.is_proposal())
            && !other.symptom.is_unread()
    }
}

/// The neighbours of an episode: `counts.0` episodes before it and `counts.1` after it, and the episode itself.
///
/// Only episodes on a branch that `is_admitted` accepts are counted. Mail can be forged, so its episodes are not
/// counted beside an episode that Buildbot shows, and cannot crowd out the real evidence.
pub fn around(
    episodes: &Episodes,
    index: EpisodeIx,
    counts: (usize, usize),
    is_admitted: impl Fn(&Episode) -> bool,
) -> Range<EpisodeIx> {
    let [before, after] = furthest_neighbours(episodes, index, counts, is_admitted);
    before.unwrap_or(0).into()..after.map_or(episodes.len(), |last| last + 1).into()
}

/// The first and last neighbour that [`around`] counts, on each side that has so many.
fn furthest_neighbours(
    episodes: &Episodes,
    index: EpisodeIx,
    counts: (usize, usize),
    is_admitted: impl Fn(&Episode) -> bool,
) -> [Option<usize>; 2] {
    let counts_too = |&other: &usize| {
        let other = &episodes[other];
        !other.is_proposal()
            && (other.is_confirmed() || !episodes[index].is_confirmed())
            && is_admitted(other)
    };
    let before = (0..index.index())
        .rev()
        .filter(counts_too)
        .nth(counts.0 - 1);
    let after = (index.index() + 1..episodes.len())
        .filter(counts_too)
        .nth(counts.1 - 1);
    [before, after]
}

/// The episodes of some of a cause's failed builds, as they were known at `time`.
pub fn episodes<'a>(cause: &Cause<'a>, failed: &[FailedIx], time: Time) -> Episodes<'a> {
    let groups = group(cause, streaks(cause, failed, time));
    let mut episodes = Episodes::with_capacity(groups.len());
    for Group {
        streaks,
        echoes,
        range,
        ..
    } in groups
    {
        let earlier = episodes.iter().rev().take(NEARBY.0);
        let suspected_before = earlier.flat_map(|it| &it.suspects).map(|it| it.change);
        let is_known_flake = disabled::is_known_flake(&episodes.raw, &streaks[0]);
        let disabling = Disabling::find(cause, &streaks, is_known_flake);
        // The commit that disables a test repairs nothing, so it must not point to a suspect.
        let cures = cures(cause, &streaks).filter(|_| disabling.is_none());
        let cures = cures.as_deref().unwrap_or_default();
        let investigate =
            |range| suspect::investigate(cause, &streaks, (range, cures), suspected_before, time);
        let suspects = range.as_ref().map(investigate).unwrap_or_default();
        episodes.push(Episode {
            symptom: &cause.failed[streaks[0].opening()].failures[0].symptom,
            bisection: Bisection::of(cause, &streaks, range.as_ref(), time),
            ending: Ending::of(cause, &streaks, &suspects, cures, disabling, time),
            is_known_flake,
            range,
            suspects,
            retries: &[],
            streaks,
            echoes,
        });
    }
    for index in episodes.indices().filter(|_| !cause.retries.is_empty()) {
        episodes[index].retries = retries(cause.retries, &episodes, index, time);
    }
    episodes
}

/// The retries that fall among the neighbours of an episode. `all` is oldest first.
fn retries<'a>(all: &'a [Retry], episodes: &Episodes, index: EpisodeIx, time: Time) -> &'a [Retry] {
    let Some(began) = episodes[index].began() else {
        return &[];
    };
    let [before, after] =
        furthest_neighbours(episodes, index, NEARBY, |_| true).map(|it| episodes[it?].began());
    let since = before.unwrap_or(Time::MIN).max(began - LOOK_BACK);
    let until = after.unwrap_or(time).min(time).min(began + LOOK_AHEAD);
    let known = &all[..all.partition_point(|it| it.finished <= until.max(began))];
    &known[known.partition_point(|it| it.finished < since.min(began))..]
}
