//! What the engine saw of an episode at first sight, with the answer that later builds gave. Weights are fitted on these.

use std::collections::BTreeMap;

use botwatch_domain::{CauseId, Span};

use crate::assessment::Assessed;
use crate::cause::Cause;
use crate::episode::Episode;
use crate::fate::Fate;
use crate::history::{ChangeIx, History, Sightings};
use crate::lineup::{Background, Lineup};
use crate::model::Score;
use crate::snapshot::Snapshot;
use crate::time::Time;

/// An episode gives examples from the first sight of this many builders. Later builders tell little more.
const SIGHTS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Question {
    /// The alternatives are chance and a break.
    IsItBroken,
    /// The alternatives are the suspects.
    WhoBrokeIt,
}

#[derive(Clone, Debug)]
pub struct Example {
    pub question: Question,
    /// When its build started. Examples of one second with one answer are one event.
    pub started: Time,
    pub alternatives: Vec<Score>,
    /// Which alternative later builds showed to be right.
    pub answer: usize,
}

/// The examples from a cause's episodes that began in `span`. `history` must have its lessons.
pub fn examples(
    history: &History,
    sightings: &Sightings,
    span: Span<CauseId, Time>,
) -> Vec<Example> {
    let cause = Cause::new(span.of, history, sightings);
    let (now, mut examples) = (Snapshot::new(&cause, Time::MAX), Vec::new());
    for (index, episode) in now.episodes.iter_enumerated() {
        let is_wanted = !episode.is_proposal()
            && (span.first..=span.last).contains(&episode.opening().first.started);
        let Some(fate) = is_wanted.then(|| Fate::of(&now, index)).flatten() else {
            continue;
        };
        let new = episode.streaks.iter().filter(|it| it.good_before.is_some());
        let sights = BTreeMap::from_iter(new.filter_map(|it| Some((it.first.finished?, it))));
        for (&time, streak) in sights.iter().take(SIGHTS) {
            let snapshot = now.earlier(streak.opening(), time);
            let index = snapshot.place(streak.opening()).0;
            let (seen, started) = (&snapshot.episodes[index], streak.first.started);
            // An example must not contain the builds that give its answer.
            if seen.ending.is_some() || seen.typical_streak().length() > 1 {
                continue;
            }
            let score = Assessed::new(&snapshot).assessment(index).score.clone();
            examples.extend(score.map(|score| Example {
                question: Question::IsItBroken,
                started,
                alternatives: vec![Score::default(), score],
                answer: fate.is_break().into(),
            }));
            let culprit = culprit(episode).filter(|_| fate.is_break() && seen.suspects.len() > 1);
            let ranked =
                culprit.map(|_| Lineup::new(&cause, seen, Background::default(), time).ranked);
            let ranked = ranked.unwrap_or_default();
            let answer = ranked
                .iter()
                .position(|it| Some(it.suspect.change) == culprit);
            examples.extend(answer.map(|answer| Example {
                question: Question::WhoBrokeIt,
                started,
                alternatives: ranked.into_iter().map(|it| it.score).collect(),
                answer,
            }));
        }
    }
    examples
}

/// The suspect that someone repaired, or the only suspect that later builds left.
fn culprit(episode: &Episode) -> Option<ChangeIx> {
    match &episode.suspects[..] {
        [only] => Some(only.change),
        _ => episode.ending.as_ref()?.repaired_suspect(),
    }
}
