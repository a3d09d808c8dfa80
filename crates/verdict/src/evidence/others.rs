//! Finds what a cause's other episodes say about one of them.

use botwatch_domain::Confidence;
use index_vec::IndexVec;

use super::kinds::Evidence;
use crate::cause::Cause;
use crate::episode::{Episode, EpisodeIx, Episodes};
use crate::history::Build;
use crate::streak::Streak;
use crate::time::{DAY, LOOK_AHEAD, LOOK_BACK, Time};

/// Without passes to show its end, a break is taken to last this long after it was last seen.
const LINGERS: Time = DAY;
/// An earlier break is looked for among this many episodes.
const EARLIER: usize = 16;
/// A worker is suspected once this many other episodes were all on it.
const ON_ONE_WORKER: usize = 4;

/// For each episode that looks like a real break by its own evidence, how much so.
pub type Breaks = IndexVec<EpisodeIx, Option<Confidence>>;

/// A real break that began on older code, and had not ended when a later episode began.
pub struct EarlierBreak<'a> {
    pub episode: EpisodeIx,
    streak: &'a Streak<'a>,
    /// That streak was still failing on code as new as the later episode's.
    proven: bool,
}

/// The episodes that each one is compared with.
#[derive(Clone, Copy)]
pub struct Others<'a> {
    pub cause: &'a Cause<'a>,
    pub episodes: &'a Episodes<'a>,
    pub breaks: &'a Breaks,
}

impl<'a> Others<'a> {
    pub fn evidence(self, index: EpisodeIx) -> Vec<Evidence<'a>> {
        let episode = &self.episodes[index];
        let Some(began) = episode.began() else {
            return Vec::new();
        };
        let window = began - LOOK_BACK..=began + LOOK_AHEAD;
        let (mut breaks, mut alarms) = (Vec::new(), Vec::new());
        for (other_index, other) in self.episodes.iter_enumerated() {
            if other_index == index || !other.began().is_some_and(|time| window.contains(&time)) {
                continue;
            }
            match self.breaks[other_index] {
                Some(Confidence::Medium | Confidence::High) => breaks.push(other),
                // A builder that was late to notice a break is no sign of a flake.
                None if self.earlier_break(other_index).is_none() => alarms.push(other),
                _ => {}
            }
        }

        let earlier = self.earlier_break(index);
        let one_worker = self.one_worker(episode, &alarms);
        let record = if breaks.len() > alarms.len() {
            earlier.is_none().then_some(Evidence::BrokenBefore(breaks))
        } else {
            (!alarms.is_empty()).then_some(Evidence::CameAndWent(alarms))
        };
        let failing_before = earlier
            .map(|EarlierBreak { streak, proven, .. }| Evidence::FailingBefore { streak, proven });
        let facts = [failing_before, one_worker, record];
        facts.into_iter().flatten().collect()
    }

    pub fn earlier_break(self, index: EpisodeIx) -> Option<EarlierBreak<'a>> {
        let episode = &self.episodes[index];
        let began = episode.opening().bad_from;
        let before = self.episodes[..index].iter_enumerated().rev();
        let (other, earlier) = before
            .take(EARLIER)
            .find(|&(other, earlier)| self.breaks[other].is_some() && earlier.began().is_some())?;
        let found = |streak, proven| EarlierBreak {
            episode: other,
            streak,
            proven,
        };

        let spans_it = |streak: &&Streak| {
            (streak.bad_from < began || streak.range.is_none()) && streak.bad_until >= began
        };
        if let Some(streak) = earlier.streaks.iter().find(spans_it) {
            return Some(found(streak, true));
        }
        let streaks = earlier.streaks.iter();
        let latest = streaks.max_by_key(|streak| streak.bad_until)?;
        let lingers = began - latest.bad_until <= LINGERS && !self.had_ended(earlier, episode);
        lingers.then(|| found(latest, false))
    }

    /// Whether anything shows that `earlier` was over by the time that `later` began.
    fn had_ended(self, earlier: &Episode, later: &Episode) -> bool {
        let began = later.opening().bad_from;
        let suspects = earlier.suspects.iter();
        let remedies = suspects.filter_map(|suspect| suspect.remedy?.landed_at);
        let recoveries = earlier.recoveries();
        let recoveries = recoveries.map(|(_, good)| self.cause.history.code_time(good));
        // To fail anew, a builder must have been free of the earlier break.
        let fails_anew = |streak: &Streak| {
            let mut streaks = earlier.streaks.iter();
            streaks.any(|other| other.builder == streak.builder)
        };
        remedies.chain(recoveries).any(|end| end <= began) || later.streaks.iter().any(fails_anew)
    }

    fn one_worker(self, episode: &'a Episode, alarms: &[&'a Episode]) -> Option<Evidence<'a>> {
        let worker = episode.opening().first.worker.as_deref()?;
        let streaks = || {
            let episodes = alarms.iter().copied().chain([episode]);
            episodes.flat_map(|episode| &episode.streaks)
        };
        let is_on_it = |build: &Build| build.worker.as_deref().map(|name| name == worker);
        let failed_only_there = streaks()
            .flat_map(|streak| &streak.failed)
            .all(|&failed| is_on_it(self.cause.failed[failed].build) == Some(true));
        let good_elsewhere = streaks()
            .flat_map(|streak| [streak.good_before, streak.good_after()])
            .filter(|good| good.and_then(is_on_it) == Some(false));
        (alarms.len() >= ON_ONE_WORKER
            && failed_only_there
            && good_elsewhere.count() > alarms.len())
        .then(|| Evidence::OneWorker(worker, alarms.to_vec()))
    }
}
