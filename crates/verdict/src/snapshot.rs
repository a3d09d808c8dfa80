//! What was known of a cause at one time, and the verdict on each of its episodes.
//!
//! Episodes are weighed twice. Each is first weighed by its own evidence, which sorts them into
//! breaks and alarms. Each is then weighed with what the others, so sorted, say about it.

use std::cmp::Reverse;

use botwatch_domain::{Confidence, Label};
use index_vec::{IndexVec, index_vec};

use crate::cause::{Cause, FailedIx};
use crate::chance::Chance;
use crate::episode::{Episode, EpisodeIx, Episodes, episodes};
use crate::evidence::{Breaks, EarlierBreak, Others, own_evidence};
use crate::history::History;
use crate::ruling::Ruling;
use crate::streak::Streak;
use crate::time::Time;
use crate::verdict::{Reason, UNDECIDED, Verdict};
use crate::weigh::{Decision, Weighed, decide, weigh};

pub struct Snapshot<'a> {
    pub cause: &'a Cause<'a>,
    pub time: Time,
    pub episodes: Episodes<'a>,
    chances: Chances,
    breaks: Breaks,
    /// For each failed build known at the time: its episode, and which of that one's streaks has it.
    places: IndexVec<FailedIx, Option<(EpisodeIx, usize)>>,
}

/// Mail must not make what Buildbot shows look like chance, so each has a rate of its own.
struct Chances {
    confirmed: Chance,
    from_mail: Chance,
}

impl Chances {
    fn new(episodes: &Episodes) -> Self {
        let chance = |confirmed: bool| {
            let on_branches = episodes
                .iter()
                .filter(|it| !it.is_proposal() && !it.symptom.is_unread());
            Chance::new(on_branches.filter(move |it| it.is_confirmed() == confirmed))
        };
        Self {
            confirmed: chance(true),
            from_mail: chance(false),
        }
    }

    fn of(&self, episode: &Episode) -> &Chance {
        if episode.is_confirmed() {
            &self.confirmed
        } else {
            &self.from_mail
        }
    }
}

impl<'a> Snapshot<'a> {
    pub fn new(cause: &'a Cause<'a>, time: Time) -> Self {
        let episodes = episodes(cause, time);
        let mut places = index_vec![None; cause.failed.len()];
        for (index, episode) in episodes.iter_enumerated() {
            for (nth, streak) in episode.streaks_and_echoes().enumerate() {
                for &failed in &streak.failed {
                    places[failed] = Some((index, nth));
                }
            }
        }
        let chances = Chances::new(&episodes);
        let as_break = |episode: &Episode| {
            let facts = weigh(
                own_evidence(cause, episode, chances.of(episode), time),
                episode.symptom,
            );
            let Decision {
                label, confidence, ..
            } = decide(&facts);
            (label.of_cause() == Label::Real).then_some(confidence)
        };
        Self {
            cause,
            time,
            breaks: episodes.iter().map(as_break).collect(),
            chances,
            episodes,
            places,
        }
    }

    /// The episode and streak of a failed build that was known at the time.
    pub fn place(&self, failed: FailedIx) -> (EpisodeIx, &Streak<'a>) {
        let (episode, nth) = self.places[failed].expect("a build is not judged before it is known");
        let streak = self.episodes[episode].streaks_and_echoes().nth(nth);
        (episode, streak.expect("a place is made from its episode"))
    }

    pub fn earlier_break(&self, index: EpisodeIx) -> Option<EarlierBreak<'_>> {
        self.others().earlier_break(index)
    }

    /// Whether the episode is a real break, whichever of its suspects made it.
    pub fn verdict(&self, index: EpisodeIx) -> Verdict {
        let episode = &self.episodes[index];
        let mut evidence = own_evidence(self.cause, episode, self.chances.of(episode), self.time);
        evidence.extend(self.others().evidence(index));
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

    pub fn others(&self) -> Others<'_> {
        Others {
            cause: self.cause,
            episodes: &self.episodes,
            breaks: &self.breaks,
        }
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
