//! Finds what a cause's other episodes say about one of them.

use std::collections::BTreeSet;
use std::ops::Range;

use botwatch_domain::{Confidence, PrNumber};

use super::kinds::Evidence;
use super::own::together;
use crate::cause::{Cause, Neighbour};
use crate::episode::{Episode, EpisodeIx, Episodes};
use crate::history::Build;
use crate::lesson::base_rate;
use crate::streak::{COUNTED, Streak};
use crate::time::{DAY, Time};

/// Without passes to show its end, a break is taken to last this long after it was last seen.
const LINGERS: Time = DAY;
/// An earlier break is looked for among this many episodes.
const EARLIER: usize = 16;
/// A worker is suspected once this many other episodes were all on it.
const ON_ONE_WORKER: usize = 4;

/// A real break that began on older code, and had not ended when a later episode began.
pub struct EarlierBreak<'a> {
    pub episode: EpisodeIx,
    streak: &'a Streak<'a>,
    /// That streak was still failing on code as new as the later episode's.
    proven: bool,
}

/// The episodes that one is compared with.
#[derive(Clone, Copy)]
pub struct Others<'a, 'b> {
    pub cause: &'a Cause<'a>,
    pub episodes: &'a Episodes<'a>,
    pub nearby: &'b Range<EpisodeIx>,
    /// For each that looks like a real break by its own evidence, how much so.
    pub as_break: &'b dyn Fn(EpisodeIx) -> Option<Confidence>,
}

impl<'a> Others<'a, '_> {
    fn nearby(self) -> impl DoubleEndedIterator<Item = (EpisodeIx, &'a Episode<'a>)> {
        let indexes = self.nearby.start.index()..self.nearby.end.index();
        indexes.map(move |index| (index.into(), &self.episodes[index]))
    }

    pub fn evidence(self, index: EpisodeIx) -> Vec<Evidence<'a>> {
        let episode = &self.episodes[index];
        if episode.began().is_none() {
            return Vec::new();
        }
        let (mut breaks, mut alarms, mut proposals) = (Vec::new(), Vec::new(), Vec::new());
        for (other_index, other) in self.nearby() {
            if other_index == index || !episode.is_in_time_of(other) || !speaks_for(other, episode)
            {
                continue;
            }
            match (self.as_break)(other_index) {
                Some(Confidence::Medium | Confidence::High) if !other.is_proposal() => {
                    breaks.push(other)
                }
                Some(_) => {}
                // A builder that was late to notice a break is no sign of a flake.
                None if self.earlier_break(other_index).is_some() => {}
                None if other.is_proposal() => proposals.push(other),
                None => alarms.push(other),
            }
        }
        alarms.extend(self.on_other_pulls(episode, proposals));

        let earlier = self.earlier_break(index);
        alarms.retain(|&other| {
            earlier
                .as_ref()
                .is_none_or(|it| !std::ptr::eq(other, &self.episodes[it.episode]))
        });
        let one_worker = self.one_worker(episode, &alarms);
        alarms.retain(|other| together(other).is_none() && !other.shares_suspects_with(episode));
        let record = if breaks.len() > alarms.len() {
            earlier.is_none().then_some(Evidence::BrokenBefore(breaks))
        } else {
            (!alarms.is_empty()).then_some(Evidence::CameAndWent(alarms))
        };
        let failing_before = earlier
            .map(|EarlierBreak { streak, proven, .. }| Evidence::FailingBefore { streak, proven });
        let facts = [
            failing_before,
            one_worker,
            record,
            self.other_versions(episode),
            self.base_rate(episode),
        ];
        facts.into_iter().flatten().collect()
    }

    fn pull(self, episode: &Episode) -> Option<PrNumber> {
        self.cause.history.head(episode.opening().first)?.name.pr
    }

    fn other_versions(self, episode: &Episode) -> Option<Evidence<'a>> {
        let pull = self
            .pull(episode)
            .filter(|_| episode.is_proposal() && !episode.symptom.is_unread())?;
        let version = |it: &Episode| it.opening().first.blamed;
        let mut seen = BTreeSet::from([version(episode)]);
        let others = self.nearby().map(|it| it.1).filter(|it| {
            it.is_proposal() && self.pull(it) == Some(pull) && seen.insert(version(it))
        });
        Some(Vec::from_iter(others))
            .filter(|all| !all.is_empty())
            .map(Evidence::OtherVersions)
    }

    /// The episodes of other pull requests, if there are several. Two people can make one mistake.
    fn on_other_pulls(
        self,
        episode: &Episode,
        mut proposals: Vec<&'a Episode<'a>>,
    ) -> Vec<&'a Episode<'a>> {
        let mut seen = BTreeSet::from([None, self.pull(episode)]);
        proposals.retain(|other| seen.insert(self.pull(other)));
        if proposals.len() > 1 {
            proposals
        } else {
            Vec::new()
        }
    }

    /// Once a failure has been seen again or has ended, that says more than others' fate does.
    fn base_rate(self, episode: &'a Episode) -> Option<Evidence<'a>> {
        let (history, opening) = (self.cause.history, episode.opening());
        if opening.good_after().is_some() || !is_first_time(self.cause, episode) {
            return None;
        }
        let (builder, kind) = (history.builders[opening.builder].id, episode.kind());
        let rate = base_rate(
            &history.lessons,
            builder,
            kind,
            opening.first.started,
            episode.began()?,
        )?;
        Some(Evidence::BaseRate(rate, opening))
    }

    pub fn earlier_break(self, index: EpisodeIx) -> Option<EarlierBreak<'a>> {
        let episode = &self.episodes[index];
        let (opening, began) = (episode.opening(), episode.opening().bad_from);
        // A proposal is judged against its base, so a branch that is red for any reason explains it.
        let is_red =
            |streak: &Streak| episode.is_proposal() && matches!(streak.after, Neighbour::NotYet);
        let before = self
            .nearby()
            .rev()
            .skip_while(|it| it.0 >= index)
            .filter(|(_, earlier)| {
                !earlier.is_proposal()
                    && earlier.opening().first.branch == opening.first.branch
                    && speaks_for(earlier, episode)
            });
        let (other, earlier) = before.take(EARLIER).find(|&(other, earlier)| {
            ((self.as_break)(other).is_some() || earlier.streaks.iter().any(is_red))
                && earlier.began().is_some()
        })?;
        let found = |streak, proven| EarlierBreak {
            episode: other,
            streak,
            proven,
        };

        let spans_it = |streak: &&Streak| {
            let is_older =
                streak.bad_from < began || streak.range.is_none() || episode.is_proposal();
            is_older && streak.bad_until >= began
        };
        if let Some(streak) = earlier.streaks.iter().find(spans_it) {
            return Some(found(streak, true));
        }
        let streaks = earlier.streaks.iter();
        let latest = streaks.max_by(|a, b| a.bad_until.order(&b.bad_until))?;
        let is_recent =
            began.time.saturating_sub(latest.bad_until.time) <= LINGERS || is_red(latest);
        (is_recent && !self.had_ended(earlier, episode)).then(|| found(latest, is_red(latest)))
    }

    /// Whether anything shows that `earlier` was over by the time that `later` began.
    fn had_ended(self, earlier: &Episode, later: &Episode) -> bool {
        let suspects = earlier.suspects.iter();
        let remedies = suspects.filter_map(|suspect| suspect.remedy.as_ref()?.code());
        let recoveries = earlier.recoveries();
        let mut ends = remedies.chain(recoveries.map(|(_, good)| self.cause.history.code(good)));
        // To fail anew, a builder must have been free of the earlier break.
        let fails_anew = |streak: &Streak| {
            let mut streaks = earlier.streaks.iter();
            !later.is_proposal() && streaks.any(|other| other.builder == streak.builder)
        };
        ends.any(|end| end <= later.opening().bad_from) || later.streaks.iter().any(fails_anew)
    }

    fn one_worker(self, episode: &'a Episode, alarms: &[&'a Episode]) -> Option<Evidence<'a>> {
        let worker = episode.opening().first.worker.as_deref()?;
        let streaks = || {
            let episodes = alarms.iter().copied().chain([episode]);
            episodes.flat_map(|episode| &episode.streaks)
        };
        let is_on_it = |build: &Build| build.worker.as_deref().map(|name| name == worker);
        let failed_only_there = streaks()
            .flat_map(|streak| streak.failed.iter().take(COUNTED))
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

/// Whether the episode is one failure after a pass on a branch, and no builder had shown its cause lately.
pub fn is_first_time(cause: &Cause, episode: &Episode) -> bool {
    episode.is_seen_once()
        && episode.is_confirmed()
        && episode.opening().good_before.is_some()
        && !episode.symptom.is_machine_trouble()
        && together(episode).is_none()
        && episode
            .began()
            .is_some_and(|began| !cause.was_seen_lately(began))
}

/// Whether one episode may be evidence for another. Mail never speaks for what Buildbot shows, nor a
/// proposal for a branch, and two logs that could not be read show nothing in common.
fn speaks_for(witness: &Episode, episode: &Episode) -> bool {
    (witness.is_confirmed() || !episode.is_confirmed())
        && (!witness.is_proposal() || episode.is_proposal())
        && !episode.symptom.is_unread()
}
