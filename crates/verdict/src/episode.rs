//! The streaks that one change could have started.

use std::ops::Range;

use botwatch_domain::{Nearness, Stage};
use index_vec::{IndexVec, define_index_type};

use crate::cause::{Cause, FailedIx};
use crate::code::Code;
use crate::history::{Build, Retry};
use crate::index::Changes;
use crate::streak::{Streak, streaks};
use crate::suspect::{self, Suspect, cures, intersection};
use crate::symptom::Symptom;
use crate::time::{LOOK_AHEAD, LOOK_BACK, Time};

/// A streak may join one of this many latest episodes.
const JOINABLE: usize = 8;

/// An episode is compared with at most this many before it, and this many after. More would tell
/// nothing new, and a frequent flake would cost the square of its count.
pub const NEARBY: (usize, usize) = (32, 8);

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
    /// they share its verdict and have no say in it.
    pub echoes: Vec<Streak<'a>>,
    /// The changes that are in every streak's range.
    pub range: Changes,
    /// Those, or the shortlist of a long range. Those with the strongest marks come first.
    pub suspects: Vec<Suspect<'a>>,
    /// The changes that could have ended it on every builder that has recovered.
    pub cures: Option<Changes>,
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

    /// Whether another began near enough in time to be evidence for it.
    pub fn is_in_time_of(&self, other: &Self) -> bool {
        let times = self.began().zip(other.began());
        times.is_some_and(|(own, other)| (own - LOOK_BACK..=own + LOOK_AHEAD).contains(&other))
    }

    /// Whether Buildbot shows it, and not only mail.
    pub fn is_confirmed(&self) -> bool {
        self.opening().first.confirmed
    }

    /// Whether it is of code that has not landed.
    pub fn is_proposal(&self) -> bool {
        self.opening().first.purpose.is_proposal()
    }

    /// What it has in common with the first-time failures that it is compared with.
    pub fn kind(&self) -> (Stage, Nearness) {
        let nearest = self.suspects.iter().map(|it| it.touch.nearness()).max();
        (self.symptom.stage, nearest.unwrap_or(Nearness::Apart))
    }

    pub fn is_seen_once(&self) -> bool {
        self.streaks.len() == 1 && self.opening().failed.len() == 1
    }

    /// Whether one change may have made both, though their logs are too thin to join them.
    pub fn shares_suspects_with(&self, other: &Self) -> bool {
        let is_shared = |own: &Suspect| other.suspects.iter().any(|it| it.change == own.change);
        self.symptom.weak && self.suspects.iter().any(is_shared)
    }

    pub fn streaks_and_echoes(&self) -> impl Iterator<Item = &Streak<'a>> {
        self.streaks.iter().chain(&self.echoes)
    }

    /// The one change to blame, if anything is really broken.
    pub fn culprit(&self) -> Option<&Suspect<'a>> {
        suspect::single_out(&self.suspects)
    }

    /// The streaks that have ended, each with the build that ended it.
    pub fn recoveries(&self) -> impl Iterator<Item = (&Streak<'a>, &'a Build)> {
        let streaks = self.streaks.iter();
        streaks.filter_map(|streak| Some((streak, streak.good_after()?)))
    }
}

/// The episodes around one, as far as `counts` of those on either side that are on a branch and `admitted`.
/// Mail can be forged, so it must not crowd out what Buildbot shows.
pub fn around(
    episodes: &Episodes,
    index: EpisodeIx,
    counts: (usize, usize),
    is_admitted: impl Fn(&Episode) -> bool,
) -> Range<EpisodeIx> {
    let [before, after] = bounds(episodes, index, counts, is_admitted);
    before.unwrap_or(0).into()..after.map_or(episodes.len(), |last| last + 1).into()
}

/// The first and last of those, where there are so many.
fn bounds(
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
    } in groups
    {
        let earlier = episodes.iter().rev().take(NEARBY.0);
        let suspected_before = earlier.flat_map(|it| &it.suspects).map(|it| it.change);
        let cures = cures(cause, &streaks);
        let suspects = suspect::investigate(
            cause,
            &streaks,
            (&range, cures.as_deref()),
            suspected_before,
            time,
        );
        episodes.push(Episode {
            symptom: &cause.failed[streaks[0].opening()].failures[0].symptom,
            range,
            suspects,
            cures,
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

/// Those of `all`, which are oldest first, that fall among the episodes that one is compared with.
fn retries<'a>(all: &'a [Retry], episodes: &Episodes, index: EpisodeIx, time: Time) -> &'a [Retry] {
    let Some(began) = episodes[index].began() else {
        return &[];
    };
    let [before, after] = bounds(episodes, index, NEARBY, |_| true).map(|it| episodes[it?].began());
    let since = before.unwrap_or(Time::MIN).max(began - LOOK_BACK);
    let until = after.unwrap_or(time).min(time).min(began + LOOK_AHEAD);
    let known = &all[..all.partition_point(|it| it.finished <= until.max(began))];
    &known[known.partition_point(|it| it.finished < since.min(began))..]
}

/// Streaks, and the changes that are in all of their ranges.
struct Group<'a> {
    streaks: Vec<Streak<'a>>,
    echoes: Vec<Streak<'a>>,
    range: Changes,
}

fn group<'a>(cause: &Cause, mut streaks: Vec<Streak<'a>>) -> Vec<Group<'a>> {
    streaks.sort_by_key(|streak| (streak.first.purpose.is_proposal(), streak.first.finished));
    Code::sort(&mut streaks, |streak| streak.bad_from);
    let (confirmed, from_mail): (Vec<_>, Vec<_>) =
        streaks.into_iter().partition(|it| it.first.confirmed);
    let (mut groups, mut mailed) = (Vec::new(), Vec::new());
    for streak in confirmed {
        join(cause, &mut groups, streak);
    }
    for streak in from_mail {
        match groups
            .iter_mut()
            .find(|it| it.shares(cause, &streak).is_some())
        {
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
    match latest.find_map(|group| Some((group.shares(cause, &streak)?, group))) {
        Some((shared, group)) => {
            group.streaks.push(streak);
            group.range = shared;
        }
        None => groups.push(Group {
            range: streak.range.clone().unwrap_or_default(),
            streaks: vec![streak],
            echoes: Vec::new(),
        }),
    }
}

impl Group<'_> {
    /// The changes that could have started both these streaks and another, if there are any.
    fn shares(&self, cause: &Cause, streak: &Streak) -> Option<Changes> {
        let is_apart = |other: &Streak| {
            other.builder != streak.builder
                && other.first.branch == streak.first.branch
                && other.first.finished.is_some()
        };
        let symptom = cause.failed[streak.opening()].symptom();
        let is_comparable =
            streak.first.finished.is_some() && (!symptom.weak || symptom.is_machine_trouble());
        let range = streak.range.as_ref().filter(|_| is_comparable)?;
        intersection(&self.range, range).filter(|_| self.streaks.iter().all(is_apart))
    }
}
