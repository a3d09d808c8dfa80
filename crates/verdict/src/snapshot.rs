//! What was known of a cause at one time.

use rustc_hash::FxHashMap;

use crate::cause::{Cause, FailedIx};
use crate::episode::{Episode, EpisodeIx, Episodes, NEARBY, around, episodes};
use crate::ruling::Ruling;
use crate::streak::Streak;
use crate::time::Time;

/// How many episodes on either side of an episode are needed to judge it. The episodes at the edges may be cut
/// short, or be joined to others in hindsight, so these are more than it is compared with.
pub const NEEDED: (usize, usize) = (NEARBY.0 + 4, NEARBY.1 + 4);

/// A look back at an earlier time sees this many builders of each episode: the first to report. More would not
/// change a verdict, and the first verdicts of a wide episode would cost the square of its width.
pub const EARLY_BUILDERS: usize = 32;

pub struct Snapshot<'a> {
    pub cause: &'a Cause<'a>,
    pub time: Time,
    pub episodes: Episodes<'a>,
    /// For each failed build known at the time: its episode, and which streak of that episode has it.
    places: FxHashMap<FailedIx, (EpisodeIx, usize)>,
    /// For each episode that is wider than [`EARLY_BUILDERS`]: the streaks that were reported first.
    early_streaks: FxHashMap<EpisodeIx, Vec<usize>>,
}

impl<'a> Snapshot<'a> {
    pub fn new(cause: &'a Cause<'a>, time: Time) -> Self {
        Self::of(cause, &Vec::from_iter(cause.failed.indices()), time)
    }

    /// What was known at an earlier time, as far as it bears on one failed build.
    pub fn earlier(&self, failed: FailedIx, time: Time) -> Self {
        let is_known = |episode: &Episode| episode.began() <= Some(time);
        let (index, own) = self.place(failed);
        let start = around(&self.episodes, index, NEEDED, is_known).start;
        let end = around(&self.episodes, index, (1, 2 * NEEDED.1), |_| true).end;
        let mut known = own.failed.clone();
        for (index, episode) in (start.index()..).zip(&self.episodes[start..end]) {
            match self.early_streaks.get(&index.into()) {
                Some(early) => {
                    known.extend(early.iter().flat_map(|&nth| &episode.streak(nth).failed))
                }
                None => known.extend(episode.streaks_and_echoes().flat_map(|it| &it.failed)),
            }
        }
        known.retain(|&it| self.cause.failed[it].build.finished <= Some(time));
        known.sort_unstable();
        known.dedup();
        Self::of(self.cause, &known, time)
    }

    fn of(cause: &'a Cause<'a>, failed: &[FailedIx], time: Time) -> Self {
        let episodes = episodes(cause, failed, time);
        let mut places = FxHashMap::with_capacity_and_hasher(failed.len(), Default::default());
        let mut early_streaks = FxHashMap::default();
        for (index, episode) in episodes.iter_enumerated() {
            for (nth, streak) in episode.streaks_and_echoes().enumerate() {
                places.extend(streak.failed.iter().map(|&failed| (failed, (index, nth))));
            }
            let width = episode.streaks.len() + episode.echoes.len();
            if width > EARLY_BUILDERS {
                let mut streaks = Vec::from_iter(0..width);
                let opening = |nth| episode.streak(nth).first;
                streaks.sort_by_key(|&nth| (!opening(nth).confirmed, opening(nth).finished));
                streaks.truncate(EARLY_BUILDERS);
                early_streaks.insert(index, streaks);
            }
        }
        Self {
            cause,
            time,
            episodes,
            places,
            early_streaks,
        }
    }

    /// The episode and streak of a failed build that was known at the time.
    pub fn place(&self, failed: FailedIx) -> (EpisodeIx, &Streak<'a>) {
        let (episode, nth) = self.places[&failed];
        (episode, self.episodes[episode].streak(nth))
    }

    /// The other episodes that an episode is compared with, in order.
    pub fn neighbours(
        &self,
        index: EpisodeIx,
    ) -> impl DoubleEndedIterator<Item = EpisodeIx> + use<> {
        let nearby = around(&self.episodes, index, NEARBY, |_| true);
        let all = (nearby.start.index()..nearby.end.index()).map(EpisodeIx::from);
        all.filter(move |&other| other != index)
    }

    /// The newest ruling on any of an episode's failures that `is_wanted` accepts.
    pub fn ruling(
        &self,
        index: EpisodeIx,
        is_wanted: impl Fn(&Ruling) -> bool,
    ) -> Option<&'a Ruling> {
        self.cause.history.rulings.iter().find(|it| is_wanted(it))?;
        let streaks = self.episodes[index].streaks_and_echoes();
        let failed = streaks.flat_map(|it| &it.failed);
        let rulings = failed.flat_map(|&failed| self.cause.rulings(failed, self.time));
        rulings.filter(|it| is_wanted(it)).max_by_key(|it| it.made)
    }
}
