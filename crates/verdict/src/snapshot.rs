//! What was known of a cause at one time, and the verdict on each of its episodes.
//!
//! Episodes are weighed twice. Each is first weighed by its own evidence, which sorts them into
//! breaks and alarms. Each is then weighed with what the others, so sorted, say about it.

use std::cmp::Reverse;

use botwatch_domain::{Confidence, Label};
use index_vec::{IndexVec, index_vec};

use crate::cause::{Cause, FailedIx};
use crate::episode::{Episode, EpisodeIx, Episodes, episodes};
use crate::evidence::{Breaks, EarlierBreak, Others, own_evidence};
use crate::streak::Streak;
use crate::time::Time;
use crate::verdict::{Reason, Verdict};
use crate::weigh::{Weighed, decide, weigh};

pub struct Snapshot<'a> {
    pub cause: &'a Cause<'a>,
    pub time: Time,
    pub episodes: Episodes<'a>,
    breaks: Breaks,
    /// For each failed build known at the time: its episode, and which of that one's streaks has it.
    places: IndexVec<FailedIx, Option<(EpisodeIx, usize)>>,
}

impl<'a> Snapshot<'a> {
    pub fn new(cause: &'a Cause<'a>, time: Time) -> Self {
        let episodes = episodes(cause, time);
        let mut places = index_vec![None; cause.failed.len()];
        for (index, episode) in episodes.iter_enumerated() {
            for (nth, streak) in episode.streaks.iter().enumerate() {
                for &failed in &streak.failed {
                    places[failed] = Some((index, nth));
                }
            }
        }
        let as_break = |episode: &Episode| {
            let facts = weigh(own_evidence(cause, episode, time), episode.symptom);
            let (label, confidence) = decide(&facts);
            (label.of_cause() == Label::Real).then_some(confidence)
        };
        Self {
            cause,
            time,
            breaks: episodes.iter().map(as_break).collect(),
            episodes,
            places,
        }
    }

    /// The episode and streak of a failed build that was known at the time.
    pub fn place(&self, failed: FailedIx) -> (EpisodeIx, &Streak<'a>) {
        let (episode, nth) = self.places[failed].expect("a build is not judged before it is known");
        (episode, &self.episodes[episode].streaks[nth])
    }

    pub fn earlier_break(&self, index: EpisodeIx) -> Option<EarlierBreak<'_>> {
        self.others().earlier_break(index)
    }

    /// Whether the episode is a real break, whichever of its suspects made it.
    pub fn verdict(&self, index: EpisodeIx) -> Verdict {
        let episode = &self.episodes[index];
        let mut evidence = own_evidence(self.cause, episode, self.time);
        evidence.extend(self.others().evidence(index));
        let mut facts = weigh(evidence, episode.symptom);
        let (label, confidence) = decide(&facts);

        if (label, confidence) == (Label::Infra, Confidence::High) {
            // Whose change the broken machine was building is beside the point.
            facts.retain(|fact| fact.supports == Label::Infra);
        }
        facts.sort_by_key(|fact| (fact.supports != label, Reverse(fact.points)));
        let undecided = (label == Label::Unknown).then(|| why_unknown(episode, &facts));
        let told = |each: &Weighed| each.fact.reason(each.supports, self.cause.history);
        Verdict {
            label,
            confidence,
            reasons: undecided
                .into_iter()
                .chain(facts.iter().map(told))
                .collect(),
        }
    }

    fn others(&self) -> Others<'_> {
        Others {
            cause: self.cause,
            episodes: &self.episodes,
            breaks: &self.breaks,
        }
    }
}

fn why_unknown(episode: &Episode, facts: &[Weighed]) -> Reason {
    let text = if episode.began().is_none() {
        "The report has no date, so it cannot be compared with other builds."
    } else if episode.symptom.weak {
        "The log shows too little to tell this failure from others."
    } else if facts.iter().any(|each| each.fact.compares_failures()) {
        "The evidence so far does not decide."
    } else {
        "No other builder or change is known to have failed in this way."
    };
    Reason::new("undecided", Label::Unknown, text)
}
