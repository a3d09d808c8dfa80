//! Episodes as people think of them: one cause, from first failure to recovery.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::episode::{self, Episode};
use crate::evidence::describe_touch;
use crate::gather::Picture;
use crate::people::ruling_on;
use crate::streak::{Next, Streak};
use crate::touch::Touch;
use crate::{History, Incident, Judged, Label, Remedy, State, Suspect, Time, Verdict};

/// An incident and its members.
#[derive(Debug)]
pub struct Grouped {
    /// The id of the sighting on the oldest code.
    pub id: i64,
    pub incident: Incident,
    /// When its first and last builds started.
    pub span: RangeInclusive<Time>,
    pub streaks: Vec<StreakBuilds>,
    pub judgements: Vec<Judged>,
    pub(crate) hits: Vec<usize>,
}

/// Builds in a row on one builder, and the nearest that are free of the cause, by their ids.
#[derive(Debug, Hash)]
pub struct StreakBuilds {
    /// An index into the history's builders.
    pub builder: usize,
    pub good_before: Option<i64>,
    pub first: i64,
    pub last: i64,
    pub good_after: Option<i64>,
    pub builds: usize,
    pub began: Option<Time>,
    pub ended: Option<Time>,
}

pub fn incidents(picture: &Picture, cause: u64, span: RangeInclusive<Time>) -> Vec<Grouped> {
    // An episode that an earlier break explains belongs to that break's incident.
    let mut roots: Vec<usize> = Vec::new();
    let mut members: BTreeMap<usize, Vec<&Streak>> = BTreeMap::new();
    for (index, episode) in picture.episodes.iter().enumerate() {
        let parent = picture
            .earlier_break(index)
            .filter(|_| picture.verdict(index).label == Label::Preexisting);
        roots.push(parent.map_or(index, |(parent, ..)| roots[parent]));
        members
            .entry(roots[index])
            .or_default()
            .extend(&episode.streaks);
    }

    let group = |(root, streaks): (usize, Vec<&Streak>)| {
        let first = streaks.iter().map(|streak| streak.first.started).min()?;
        let last = streaks.iter().map(|streak| streak.last.started).max()?;
        (first <= *span.end() && last >= *span.start()).then(|| Grouped {
            id: picture.trail.hits[streaks[0].hits[0]].sightings[0].id,
            incident: describe(picture, cause, root, &streaks),
            span: first..=last,
            streaks: streaks.iter().map(|streak| builds_of(streak)).collect(),
            judgements: Vec::new(),
            hits: streaks
                .iter()
                .flat_map(|streak| streak.hits.iter().copied())
                .collect(),
        })
    };
    members.into_iter().filter_map(group).collect()
}

fn builds_of(streak: &Streak) -> StreakBuilds {
    StreakBuilds {
        builder: streak.builder,
        good_before: streak.good_before.map(|build| build.id),
        first: streak.first.id,
        last: streak.last.id,
        good_after: streak.good_after().map(|build| build.id),
        builds: streak.hits.len(),
        began: streak.first.finished,
        ended: streak.good_after().and_then(|build| build.finished),
    }
}

fn describe(picture: &Picture, cause: u64, root: usize, streaks: &[&Streak]) -> Incident {
    let history = picture.trail.history;
    let episode = &picture.episodes[root];
    let openings = streaks
        .iter()
        .flat_map(|streak| &picture.trail.hits[streak.hits[0]].sightings);
    let ruling = openings
        .filter_map(|sighting| ruling_on(history, cause, sighting, picture.time))
        .max_by_key(|ruling| ruling.made);
    let verdict = ruling.map_or_else(|| picture.verdict(root), |ruling| ruling.verdict());
    let is_others = verdict.label == Label::Preexisting;
    let verdict = Verdict {
        label: if is_others {
            Label::Real
        } else {
            verdict.label
        },
        ..verdict
    };

    let is_break = verdict.label == Label::Real;
    let suspects = if verdict.label.clears() || is_others {
        &[]
    } else {
        episode.suspects()
    };
    let culprit = episode.culprit().filter(|_| is_break && !is_others);
    let named = ruling.and_then(|ruling| ruling.culprit.clone());
    let remedy = is_break
        .then(|| remedy(picture, episode, culprit))
        .flatten();
    let (state, ended_at) = state(history, streaks, remedy.as_ref());
    let good = episode
        .streaks
        .iter()
        .filter_map(|streak| streak.good_before);
    let last_good = good.max_by_key(|build| history.code_time(build));
    Incident {
        verdict,
        state,
        ended_at,
        culprit: named.or(culprit.map(|suspect| history.changes[suspect.change].id.clone())),
        suspects: suspects
            .iter()
            .take(10)
            .map(|suspect| explain(history, suspect))
            .collect(),
        suspect_count: suspects.len(),
        last_good: last_good
            .and_then(|build| history.head(build))
            .map(|change| change.id.clone()),
        first_bad: history
            .head(episode.opening().first)
            .map(|change| change.id.clone()),
        remedy,
    }
}

/// The commit that says that it ends the break, or else the only one that can have.
fn remedy(
    picture: &Picture,
    episode: &Episode,
    culprit: Option<&episode::Suspect>,
) -> Option<Remedy> {
    culprit
        .and_then(|suspect| suspect.remedy.cloned())
        .or_else(|| {
            let only = episode
                .cures(picture.trail)
                .filter(|cures| cures.len() == 1)
                .map(|cures| cures[0]);
            let cure = &picture.trail.history.changes
                [culprit.and_then(|suspect| suspect.follow_up).or(only)?];
            Some(Remedy {
                change: cure.id.clone(),
                is_revert: false,
                landed_at: cure.landed,
            })
        })
}

fn state(history: &History, streaks: &[&Streak], remedy: Option<&Remedy>) -> (State, Option<Time>) {
    let recoveries = || streaks.iter().filter_map(|streak| streak.good_after());
    let remedied = remedy.and_then(|remedy| remedy.landed_at);
    let fixed_from = remedied.or(recoveries().map(|good| history.code_time(good)).min());
    let still_red = streaks
        .iter()
        .filter(|streak| matches!(streak.after, Next::NotYet));
    match (still_red.map(|streak| streak.bad_until).max(), fixed_from) {
        (Some(newest), Some(fixed)) if newest < fixed => (State::CatchingUp, None),
        (Some(_), _) => (State::Open, None),
        (None, Some(_)) => (
            State::Over,
            recoveries()
                .filter_map(|good| good.finished)
                .max()
                .or(remedied),
        ),
        (None, None) => {
            let green: Option<Vec<_>> = streaks
                .iter()
                .map(|streak| streak.green_before?.finished)
                .collect();
            green.map_or((State::Unobserved, None), |times| {
                (State::Over, times.into_iter().max())
            })
        }
    }
}

fn explain(history: &History, suspect: &episode::Suspect) -> Suspect {
    let change = history.changes[suspect.change].id.clone();
    let why = if let Some(remedy) = suspect.remedy {
        Some(format!(
            "{} {} it.",
            remedy.change,
            if remedy.is_revert {
                "reverts"
            } else {
                "says that it fixes"
            }
        ))
    } else if let Some(original) = suspect.relands {
        Some(format!(
            "It relands {}, which failed in the same way.",
            history.changes[original].id
        ))
    } else if suspect.touch > Touch::Apart {
        Some(describe_touch(&change, &suspect.touch).1)
    } else {
        suspect.follow_up.map(|cure| {
            format!(
                "The failure stopped when {} changed its files again.",
                history.changes[cure].id
            )
        })
    };
    Suspect { change, why }
}
