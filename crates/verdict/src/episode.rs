//! The streaks that one change could have started.

use botwatch_domain::{Nearness, Stage};
use index_vec::{IndexVec, define_index_type};

use crate::cause::Cause;
use crate::code::Code;
use crate::history::{Build, ChangeIx};
use crate::streak::{Streak, streaks};
use crate::suspect::{self, Suspect, intersection};
use crate::symptom::Symptom;
use crate::time::Time;

/// A streak may join one of this many latest episodes.
const JOINABLE: usize = 8;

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
    /// The changes that are in every streak's range. Those with the strongest marks come first.
    pub suspects: Vec<Suspect<'a>>,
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

/// The episodes of a cause, as they were known at `time`.
pub fn episodes<'a>(cause: &Cause<'a>, time: Time) -> Episodes<'a> {
    let mut episodes = Episodes::new();
    for Group {
        streaks,
        echoes,
        range,
    } in group(cause, streaks(cause, time))
    {
        let earlier = episodes.iter().rev().flat_map(|episode| &episode.suspects);
        let suspected_before = earlier.map(|suspect| suspect.change);
        let suspects = suspect::investigate(cause, &streaks, &range, suspected_before, time);
        episodes.push(Episode {
            symptom: &cause.failed[streaks[0].opening()].failures[0].symptom,
            suspects,
            streaks,
            echoes,
        });
    }
    episodes
}

/// Streaks, and the changes that are in all of their ranges.
struct Group<'a> {
    streaks: Vec<Streak<'a>>,
    echoes: Vec<Streak<'a>>,
    range: Vec<ChangeIx>,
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
    fn shares(&self, cause: &Cause, streak: &Streak) -> Option<Vec<ChangeIx>> {
        let is_apart = |other: &Streak| {
            other.builder != streak.builder
                && other.first.branch == streak.first.branch
                && other.first.finished.is_some()
        };
        let symptom = cause.failed[streak.opening()].symptom();
        let is_comparable =
            streak.first.finished.is_some() && (!symptom.weak || symptom.is_machine_trouble());
        if !(is_comparable && self.streaks.iter().all(is_apart)) {
            return None;
        }
        Some(intersection(&self.range, streak.range.as_deref()?)).filter(|it| !it.is_empty())
    }
}
