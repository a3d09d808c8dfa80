//! What was known of a cause at one time, and the verdict on each of its episodes.
//!
//! Episodes are weighed twice. Each is first weighed by its own evidence, which sorts them into
//! breaks and alarms. Each is then weighed with what the others, so sorted, say about it.

use std::cell::OnceCell;
use std::cmp::Reverse;

use botwatch_domain::{Confidence, Label};
use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;

use crate::cause::{Cause, FailedIx};
use crate::chance::{Chance, Odds};
use crate::episode::{Episode, EpisodeIx, Episodes, NEARBY, around, episodes};
use crate::evidence::{Evidence, Others, own_evidence};
use crate::history::History;
use crate::ruling::Ruling;
use crate::streak::Streak;
use crate::time::Time;
use crate::verdict::{Reason, UNDECIDED, Verdict};
use crate::weigh::{Decision, Weighed, decide, weigh};

/// How many episodes on either side of one are needed to judge it. Those at the edges may be cut short,
/// or be joined to others in hindsight, so they are more than it is compared with.
pub const NEEDED: (usize, usize) = (NEARBY.0 + 4, NEARBY.1 + 4);

pub struct Snapshot<'a> {
    pub cause: &'a Cause<'a>,
    pub time: Time,
    pub episodes: Episodes<'a>,
    /// How much each episode looks like a real break, if chance does not come into it.
    breaks: IndexVec<EpisodeIx, OnceCell<Option<Confidence>>>,
    verdicts: IndexVec<EpisodeIx, OnceCell<Verdict>>,
    /// For each failed build known at the time: its episode, and which of that one's streaks has it.
    places: FxHashMap<FailedIx, (EpisodeIx, usize)>,
}

impl<'a> Snapshot<'a> {
    pub fn new(cause: &'a Cause<'a>, time: Time) -> Self {
        Self::of(cause, &Vec::from_iter(cause.failed.indices()), time)
    }

    /// What was known at an earlier time, as far as it bears on one failed build.
    pub fn earlier(&self, failed: FailedIx, time: Time) -> Self {
        let is_known = |episode: &Episode| episode.began() <= Some(time);
        let index = self.places[&failed].0;
        let start = around(&self.episodes, index, NEEDED, is_known).start;
        let end = around(&self.episodes, index, (1, 2 * NEEDED.1), |_| true).end;
        let streaks = self.episodes[start..end]
            .iter()
            .flat_map(Episode::streaks_and_echoes);
        let failed = streaks.flat_map(|it| &it.failed).copied();
        let mut known =
            Vec::from_iter(failed.filter(|&it| self.cause.failed[it].build.finished <= Some(time)));
        known.sort_unstable();
        Self::of(self.cause, &known, time)
    }

    fn of(cause: &'a Cause<'a>, failed: &[FailedIx], time: Time) -> Self {
        let episodes = episodes(cause, failed, time);
        let mut places = FxHashMap::with_capacity_and_hasher(failed.len(), Default::default());
        for (index, episode) in episodes.iter_enumerated() {
            for (nth, streak) in episode.streaks_and_echoes().enumerate() {
                places.extend(streak.failed.iter().map(|&failed| (failed, (index, nth))));
            }
        }
        Self {
            cause,
            time,
            breaks: index_vec![OnceCell::new(); episodes.len()],
            verdicts: index_vec![OnceCell::new(); episodes.len()],
            episodes,
            places,
        }
    }

    /// The episode and streak of a failed build that was known at the time.
    pub fn place(&self, failed: FailedIx) -> (EpisodeIx, &Streak<'a>) {
        let (episode, nth) = self.places[&failed];
        let streak = self.episodes[episode].streaks_and_echoes().nth(nth);
        (episode, streak.expect("a place is made from its episode"))
    }

    /// The real break that began on older code, and had not ended when an episode began.
    pub fn earlier_break(&self, index: EpisodeIx) -> Option<EpisodeIx> {
        self.compare(index, |others, _| {
            Some(others.earlier_break(index)?.episode)
        })
    }

    /// Gives `look` the episodes that one is compared with, and what chance says of it beside them.
    fn compare<'s, T>(
        &'s self,
        index: EpisodeIx,
        look: impl FnOnce(Others<'s, '_>, Option<Odds>) -> T,
    ) -> T {
        let nearby = around(&self.episodes, index, NEARBY, |_| true);
        // Mail must not make what Buildbot shows look like chance, so each has a rate of its own.
        let chances = [OnceCell::new(), OnceCell::new()];
        let odds = |episode: &Episode| {
            let alike = self.episodes[nearby.clone()].iter().filter(|it| {
                !it.is_proposal()
                    && !it.symptom.is_unread()
                    && it.is_confirmed() == episode.is_confirmed()
                    && self.episodes[index].is_in_time_of(it)
            });
            let chance = &chances[usize::from(episode.is_confirmed())];
            chance.get_or_init(|| Chance::new(alike)).odds(episode)
        };
        let breaks = vec![OnceCell::new(); (nearby.end - nearby.start).index()];
        let as_break = |other: EpisodeIx| {
            let episode = &self.episodes[other];
            *breaks[(other - nearby.start).index()].get_or_init(|| match odds(episode) {
                None => *self.breaks[other].get_or_init(|| self.as_break(episode, None)),
                odds => self.as_break(episode, odds),
            })
        };
        let others = Others {
            cause: self.cause,
            episodes: &self.episodes,
            nearby: &nearby,
            as_break: &as_break,
        };
        look(others, odds(&self.episodes[index]))
    }

    fn as_break(&self, episode: &Episode, odds: Option<Odds>) -> Option<Confidence> {
        let evidence = own_evidence(self.cause, episode, odds, self.time);
        let decision = decide(&weigh(evidence, episode.symptom));
        (decision.label.of_cause() == Label::Real).then_some(decision.confidence)
    }

    /// Whether the episode is a real break, whichever of its suspects made it.
    pub fn verdict(&self, index: EpisodeIx) -> &Verdict {
        let episode = &self.episodes[index];
        self.verdicts[index].get_or_init(|| {
            let evidence = self.compare(index, |others, odds| {
                let mut evidence = own_evidence(self.cause, episode, odds, self.time);
                evidence.extend(others.evidence(index));
                evidence
            });
            self.conclude(episode, evidence)
        })
    }

    fn conclude(&self, episode: &Episode, evidence: Vec<Evidence>) -> Verdict {
        let mut facts = weigh(evidence, episode.symptom);
        let Decision {
            label,
            confidence,
            leans,
        } = decide(&facts);

        if (label, confidence) == (Label::Infra, Confidence::High) {
            // Whose change the broken machine was building is beside the point.
            facts.retain(|fact| fact.supports == Label::Infra);
        }
        facts.sort_by_key(|fact| (fact.supports != label, Reverse(fact.points)));
        let undecided =
            (label == Label::Unknown).then(|| why_unknown(self.cause.history, episode, &facts));
        let told = |each: &Weighed| each.fact.reason(each.supports, self.cause.history);
        Verdict {
            label,
            confidence,
            leans,
            reasons: undecided
                .into_iter()
                .chain(facts.iter().map(told))
                .collect(),
        }
    }

    /// The newest ruling that names a culprit for any of an episode's failures. It speaks for them all.
    pub fn ruling_on_culprit(&self, index: EpisodeIx) -> Option<&'a Ruling> {
        self.cause
            .history
            .rulings
            .iter()
            .find(|it| it.culprit.is_some())?;
        let failed = self.episodes[index]
            .streaks_and_echoes()
            .flat_map(|it| &it.failed);
        let rulings = failed.flat_map(|&failed| self.cause.rulings(failed, self.time));
        rulings
            .filter(|it| it.culprit.is_some())
            .max_by_key(|it| it.made)
    }
}

fn why_unknown(history: &History, episode: &Episode, facts: &[Weighed]) -> Reason {
    let text = if episode.began().is_none() {
        "The report has no date, so it cannot be compared with other builds."
    } else if episode.symptom.weak {
        "The log shows too little to tell this failure from others."
    } else if facts.iter().any(|each| each.fact.compares_failures()) {
        "The evidence so far does not decide."
    } else {
        "No other builder or change is known to have failed in this way."
    };
    let opening = history.cite(episode.opening().builder, episode.opening().first);
    Reason::new(UNDECIDED, Label::Unknown, text).citing([opening])
}
