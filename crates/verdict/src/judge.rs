//! Decides which of a cause's failures are to be judged, and gives their judgements by incident.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::RangeInclusive;

use botwatch_domain::{BuildId, CauseId, IncidentId, Label, Span};

use crate::abridge::Abridgement;
use crate::cause::{Cause, FailedIx};
use crate::episode::{Episode, EpisodeIx};
use crate::evidence::together;
use crate::history::{Failure, History, Retry};
use crate::incident::{self, Incident, IncidentStreak};
use crate::judging::{JudgedFailures, Judging};
use crate::learn::learn;
use crate::lesson::Lesson;
use crate::snapshot::Snapshot;
use crate::streak::Streak;
use crate::time::Time;

/// An incident, with its streaks and the judgements of its failures.
#[derive(Debug)]
pub struct JudgedIncident {
    pub id: IncidentId,
    pub incident: Incident,
    /// When its first and last builds started.
    pub started: RangeInclusive<Time>,
    pub streaks: Vec<IncidentStreak>,
    /// Those whose earlier judgements stand are left out.
    pub failures: Vec<JudgedFailures>,
    /// Its first build, if many other failures began there too.
    pub began_with_many: Option<BuildId>,
    /// A hash of all that its failures' current verdicts rest on.
    pub basis: i64,
}

/// All that is concluded about a cause over a span of time.
#[derive(Debug)]
pub struct Judged<T = JudgedIncident> {
    pub incidents: Vec<T>,
    /// The failures of proposals, which are in no incident.
    pub proposals: Vec<JudgedFailures>,
    pub lessons: Vec<Lesson>,
    /// What need not be loaded next time.
    pub abridgement: Option<Abridgement>,
}

/// What is left of the last time that a cause was judged.
#[derive(Clone, Copy, Default)]
pub struct Earlier<'a> {
    /// Nothing new has been learnt of the time before this.
    pub news_from: Option<Time>,
    /// The `basis` of each incident.
    pub bases: Option<&'a HashMap<IncidentId, i64>>,
    /// What has been left out of the failures.
    pub abridgement: Option<&'a Abridgement>,
}

/// Judges the failures of one cause, and gives the incidents that have a build started in `span`, each
/// in the form that `keep` gives it.
///
/// For those to be right, `failures` must reach from [`crate::LOOK_BACK`] before them to
/// [`crate::LOOK_AHEAD`] after, or as far as [`crate::NEEDED`] other incidents if that is less. `history`
/// must hold [`crate::REACH`] builds on either side of each failure, or as many as lead to a pass.
///
/// `None` if the failures that an abridgement left out are needed after all.
pub fn judge<T>(
    history: &History,
    failures: &[Failure],
    retries: &[Retry],
    span: Span<CauseId, Time>,
    earlier: Earlier,
    keep: impl Fn(JudgedIncident) -> T,
) -> Option<Judged<T>> {
    let gaps = earlier.abridgement.map_or(&[][..], |it| &it.gaps);
    let cause = Cause::new(span.of, history, failures, retries, gaps);
    let now = Snapshot::new(&cause, Time::MAX);
    let judging = Judging::new(&now);
    let build = |failed: FailedIx| cause.failed[failed].build;
    let is_in_span = |&failed: &FailedIx| (span.first..=span.last).contains(&build(failed).started);
    let judge_all = |failed: Vec<FailedIx>| {
        let is_whole = |&failed: &FailedIx| {
            (earlier.abridgement).is_none_or(|it| build(failed).finished > Some(it.until))
        };
        let judged = || failed.iter().flat_map(|&it| judging.build(it)).collect();
        failed.iter().all(is_whole).then(judged)
    };

    let (mut incidents, mut streaks, mut verdicts) = (Vec::new(), Vec::new(), Vec::new());
    for episodes in incident::group(&now) {
        let own = streaks_of(episodes.iter().map(|&it| &now.episodes[it]));
        let started = started(&own);
        if *started.start() > span.last || *started.end() < span.first {
            continue;
        }
        let mut incident = JudgedIncident::new(&now, &episodes, &own);
        let stands = earlier.bases.and_then(|it| it.get(&incident.id)) == Some(&incident.basis);
        let is_due = |&failed: &FailedIx| {
            let build = build(failed);
            !stands || Some(build.finished.unwrap_or(build.started)) >= earlier.news_from
        };
        incident.failures = judge_all(failed_in(&own).filter(is_due).collect())?;
        incidents.push(keep(incident));
        verdicts.extend(episodes.iter().map(|&it| now.verdict(it)));
        streaks.extend(own);
    }
    let proposals = streaks_of(now.episodes.iter().filter(|it| it.is_proposal()));
    let in_span = cause.failed.indices().filter(is_in_span);
    Some(Judged {
        incidents,
        proposals: judge_all(failed_in(&proposals).filter(is_in_span).collect())?,
        lessons: in_span.filter_map(|failed| learn(&now, failed)).collect(),
        abridgement: Abridgement::new(&cause, &streaks, &verdicts, earlier.abridgement),
    })
}

/// Like [`judge`], from what was known at `time`, for the failures in some builds alone and their incidents.
pub fn judge_builds(
    history: &History,
    cause: CauseId,
    failures: &[Failure],
    retries: &[Retry],
    builds: &[BuildId],
    time: Time,
) -> Judged {
    let cause = Cause::new(cause, history, failures, retries, &[]);
    let then = Snapshot::new(&cause, time);
    let judging = Judging::new(&then);
    let judge_wanted = |streaks: &[&Streak]| {
        let wanted = failed_in(streaks).filter(|&it| builds.contains(&cause.failed[it].build.id));
        Vec::from_iter(wanted.flat_map(|it| judging.build(it)))
    };
    let incidents = incident::group(&then).filter_map(|episodes| {
        let own = streaks_of(episodes.iter().map(|&it| &then.episodes[it]));
        let failures = Some(judge_wanted(&own)).filter(|it| !it.is_empty())?;
        Some(JudgedIncident {
            failures,
            ..JudgedIncident::new(&then, &episodes, &own)
        })
    });
    let proposals = streaks_of(then.episodes.iter().filter(|it| it.is_proposal()));
    Judged {
        incidents: incidents.collect(),
        proposals: judge_wanted(&proposals),
        lessons: Vec::new(),
        abridgement: None,
    }
}

impl JudgedIncident {
    /// It has no failures yet.
    fn new(snapshot: &Snapshot, episodes: &[EpisodeIx], streaks: &[&Streak]) -> Self {
        let (cause, root) = (snapshot.cause, episodes[0]);
        Self {
            id: IncidentId::starting_with(cause.failed[streaks[0].opening()].failures[0].id),
            incident: Incident::new(snapshot, root, streaks),
            started: started(streaks),
            began_with_many: together(&snapshot.episodes[root]).map(|_| streaks[0].first.id),
            streaks: Vec::from_iter(streaks.iter().map(|it| IncidentStreak::new(cause, it))),
            failures: Vec::new(),
            basis: basis(snapshot, episodes),
        }
    }
}

/// A streak's last build is no part of it, so that one more like it changes nothing. Nor is its end, unless
/// that may be when the builds deep in it got another label.
fn basis(snapshot: &Snapshot, episodes: &[EpisodeIx]) -> i64 {
    let (changes, mut hasher) = (&snapshot.cause.history.changes, DefaultHasher::new());
    for &index in episodes {
        let episode = &snapshot.episodes[index];
        let ruled = snapshot.ruling_on_culprit(index).map(|it| it.made);
        (snapshot.verdict(index), ruled, episode.range.len()).hash(&mut hasher);
        for suspect in &episode.suspects {
            (&changes[suspect.change].name, suspect.marks()).hash(&mut hasher);
        }
        let may_relabel = matches!(snapshot.verdict(index).label, Label::Flaky | Label::Infra)
            || episode.symptom.is_machine_trouble();
        for streak in episode.streaks_and_echoes() {
            let ends = [
                streak.good_before,
                Some(streak.first),
                streak.good_after().filter(|_| may_relabel),
            ];
            (ends.map(|it| it.map(|it| it.id)), streak.suspects().len()).hash(&mut hasher);
        }
    }
    hasher.finish().cast_signed()
}

fn streaks_of<'a>(episodes: impl Iterator<Item = &'a Episode<'a>>) -> Vec<&'a Streak<'a>> {
    episodes.flat_map(Episode::streaks_and_echoes).collect()
}

fn failed_in(streaks: &[&Streak]) -> impl Iterator<Item = FailedIx> {
    streaks.iter().flat_map(|streak| &streak.failed).copied()
}

fn started(streaks: &[&Streak]) -> RangeInclusive<Time> {
    let first = streaks.iter().map(|streak| streak.first.started).min();
    let last = streaks.iter().map(|streak| streak.last.started).max();
    first.unwrap_or_default()..=last.unwrap_or_default()
}
