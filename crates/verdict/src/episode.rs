//! The streaks that one change could have started.

use index_vec::{IndexVec, define_index_type};

use crate::cause::Cause;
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
    /// The changes that are in every streak's range, likeliest first.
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
    for Group { streaks, range } in group(cause, streaks(cause, time)) {
        let earlier = episodes.iter().rev().flat_map(|episode| &episode.suspects);
        let suspected_before = earlier.map(|suspect| suspect.change);
        let suspects = suspect::rank(cause, &streaks, &range, suspected_before, time);
        episodes.push(Episode {
            symptom: &cause.failed[streaks[0].opening()].failures[0].symptom,
            suspects,
            streaks,
        });
    }
    episodes
}

/// Streaks, and the changes that are in all of their ranges.
struct Group<'a> {
    streaks: Vec<Streak<'a>>,
    range: Vec<ChangeIx>,
}

fn group<'a>(cause: &Cause, mut streaks: Vec<Streak<'a>>) -> Vec<Group<'a>> {
    streaks.sort_by_key(|streak| (streak.bad_from, streak.first.finished));
    let mut groups: Vec<Group> = Vec::new();
    for streak in streaks {
        let range = streak.range.clone().unwrap_or_default();
        let is_comparable =
            streak.first.finished.is_some() && !cause.failed[streak.opening()].symptom().weak;
        let has_room = |group: &&mut Group| {
            let is_apart =
                |other: &Streak| other.builder != streak.builder && other.first.finished.is_some();
            is_comparable && group.streaks.iter().all(is_apart)
        };
        let latest = groups.iter_mut().rev().take(JOINABLE);
        let joined = latest.filter(has_room).find_map(|group| {
            let shared = intersection(&group.range, &range);
            (!shared.is_empty()).then_some((group, shared))
        });
        match joined {
            Some((group, shared)) => {
                group.streaks.push(streak);
                group.range = shared;
            }
            None => groups.push(Group {
                streaks: vec![streak],
                range,
            }),
        }
    }
    groups
}
