//! An incident's first verdict, beside what later builds showed. The backtest counts these.

use botwatch_domain::{Label, Probability};
use serde::{Deserialize, Serialize};

use crate::episode::EpisodeIx;
use crate::fate::Fate;
use crate::history::ChangeIx;
use crate::judgement::Judgement;
use crate::snapshot::Snapshot;
use crate::streak::Streak;
use crate::time::{DAY, Time};

/// The simple rule "it failed on another commit lately" looks this far back.
const LATELY: Time = 30 * DAY;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// When the first build to show the incident started. Incidents of one second are one event.
    pub started: Time,
    /// `None` while nothing clear has been shown.
    pub fate: Option<Fate>,
    /// The gravest label that any change got in that first build.
    pub label: Label,
    /// The probability, at first sight, that something was broken.
    pub broken: Probability,
    /// A change was named, and later builds showed that it was not the culprit.
    pub named_wrongly: bool,
    /// What the simple rules look at: how many builders showed the failure at first sight, and whether it had
    /// failed on another commit lately.
    pub builders: usize,
    pub failed_lately: bool,
}

impl Trial {
    /// `streak` is the first of the episode to have been reported, and `judgement` is that of its first build.
    pub(crate) fn new(
        now: &Snapshot,
        index: EpisodeIx,
        streak: &Streak,
        judgement: &Judgement,
    ) -> Option<Self> {
        let (episode, first, build) = (&now.episodes[index], judgement.first(), streak.first);
        // A ruling is not the engine's verdict, and no later build tells whether a log was right about a machine.
        let is_weighed = !first.is_ruling() && !episode.symptom.is_machine_trouble();
        let is_new = episode.is_confirmed() && streak.good_before.is_some();
        let broken = first.broken.filter(|_| is_weighed && is_new)?;

        let is_recent = |other: &Streak| {
            other.first.finished < build.finished
                && other.last.started >= build.started - LATELY
                && other.first.head != build.head
        };
        let mut others = now
            .neighbours(index)
            .flat_map(|it| &now.episodes[it].streaks);
        let is_named = |change: ChangeIx| {
            let name = &now.cause.history.changes[change].name;
            judgement
                .first_culprit()
                .is_some_and(|named| named.is(name))
        };
        let may_be_right = match episode.ending.as_ref().and_then(|it| it.repaired_suspect()) {
            Some(repaired) => is_named(repaired),
            None => episode
                .range
                .iter()
                .flat_map(|it| it.iter())
                .any(|&it| is_named(it)),
        };
        Some(Self {
            started: build.started,
            fate: Fate::of(now, index),
            label: first.label,
            broken,
            named_wrongly: first.label == Label::Real && !may_be_right,
            builders: episode
                .streaks
                .iter()
                .filter(|it| it.first.finished <= build.finished)
                .count(),
            failed_lately: others.any(is_recent),
        })
    }
}
