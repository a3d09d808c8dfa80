//! What the engine can be asked about one cause.

use std::mem::take;
use std::ops::RangeInclusive;
use std::sync::Arc;

use botwatch_domain::{BuildId, BuilderId, CauseId, FailureId, IncidentId, Span};

use crate::assessment::Assessed;
use crate::cause::Cause;
use crate::disabled;
use crate::episode::{Episode, EpisodeIx};
use crate::fate::lesson;
use crate::history::{Branch, History, Sightings};
use crate::incident::{self, Incident, IncidentStreak};
use crate::inquiry::Inquiry;
use crate::judgement::Judgement;
use crate::judging::{JudgedFailures, Judging};
use crate::lesson::Lesson;
use crate::repeats::{self, Repeats};
use crate::snapshot::Snapshot;
use crate::streak::Streak;
use crate::surroundings::{Surroundings, needs_explaining};
use crate::time::Time;
use crate::trial::Trial;

/// An incident, with its streaks and the judgements of its failures.
#[derive(Debug)]
pub struct JudgedIncident {
    pub id: IncidentId,
    pub incident: Incident,
    /// When its first and last builds started.
    pub started: RangeInclusive<Time>,
    pub streaks: Vec<IncidentStreak>,
    /// Each of its failures is either here or among the repeats.
    pub failures: Vec<JudgedFailures>,
    pub repeats: Vec<JudgedRepeats>,
    /// Its first build, if many other failures began there too.
    pub began_with_many: Option<BuildId>,
    pub trial: Option<Trial>,
    /// What should be read to judge it better.
    pub inquiries: Vec<Inquiry>,
}

#[derive(Debug)]
pub struct JudgedRepeats {
    pub builder: BuilderId,
    pub branch: Branch,
    pub repeats: Repeats,
    /// The failures among them that the engine was told of one by one.
    pub ids: Vec<FailureId>,
    pub judgement: Arc<Judgement>,
}

/// All that is concluded about a cause over a span of time.
#[derive(Debug)]
pub struct Judged {
    pub incidents: Vec<JudgedIncident>,
    /// The failures of proposals, which are in no incident.
    pub proposals: Vec<JudgedFailures>,
}

/// The lessons of a cause's builds that started in `span`. They do not depend on the lessons in `history`.
pub fn learn(history: &History, sightings: &Sightings, span: Span<CauseId, Time>) -> Vec<Lesson> {
    let cause = Cause::new(span.of, history, sightings);
    let firsts = cause.failed.iter_enumerated().filter(|(_, failed)| {
        (span.first..=span.last).contains(&failed.build.started)
            && failed
                .build
                .finished
                .is_some_and(|time| !cause.was_seen_lately(time))
    });
    let firsts = Vec::from_iter(firsts.map(|it| it.0));
    if firsts.is_empty() {
        return Vec::new();
    }
    let now = Snapshot::new(&cause, Time::MAX);
    firsts
        .into_iter()
        .filter_map(|failed| lesson(&now, failed))
        .collect()
}

/// Judges a cause's incidents and proposals that have a build started in `span`.
///
/// For those to be right, `sightings` must reach from [`crate::LOOK_BACK`] before them to
/// [`crate::LOOK_AHEAD`] after, or as far as [`crate::NEEDED`] other incidents if that is less. `history`
/// must hold [`crate::REACH`] builds on either side of each failure, or as many as lead to a pass.
pub fn judge(history: &History, sightings: &Sightings, span: Span<CauseId, Time>) -> Judged {
    let cause = Cause::new(span.of, history, sightings);
    let snapshot = Snapshot::new(&cause, Time::MAX);
    let now = Assessed::new(&snapshot);
    let judging = Judging::new(&now);
    let overlaps_span = |streaks: &[&Streak]| {
        let started = started(&cause, streaks);
        *started.start() <= span.last && span.first <= *started.end()
    };
    let incidents = incident::group(&now).filter_map(|episodes| {
        let streaks = streaks_of(episodes.iter().map(|&it| &now.episodes[it]));
        overlaps_span(&streaks).then(|| {
            let mut incident = JudgedIncident::new(&now, episodes[0], &streaks);
            incident.add_failures(&judging, &now, episodes[0], &streaks);
            for &episode in &episodes {
                incident.add_inquiries(&cause, &now.episodes[episode]);
            }
            incident
        })
    });
    let proposals = streaks_of(now.episodes.iter().filter(|it| it.is_proposal())).into_iter();
    let proposals = proposals.filter(|it| overlaps_span(&[it]));
    Judged {
        incidents: incidents.collect(),
        proposals: proposals
            .flat_map(|it| judging.streak(it))
            .flatten()
            .collect(),
    }
}

/// Like [`judge`], from what was known at `time`, for the failures in some builds alone and their incidents.
/// `sightings` must list those failures one by one.
pub fn judge_builds(
    history: &History,
    cause: CauseId,
    sightings: &Sightings,
    builds: &[BuildId],
    time: Time,
) -> Judged {
    let cause = Cause::new(cause, history, sightings);
    let snapshot = Snapshot::new(&cause, time);
    let then = Assessed::new(&snapshot);
    let judging = Judging::new(&then);
    let judge_wanted = |streaks: &[&Streak]| {
        let mut wanted = Vec::new();
        for streak in streaks {
            let is_wanted =
                |nth: usize| builds.contains(&cause.failed[streak.failed[nth]].build.id);
            if (0..streak.failed.len()).any(is_wanted) {
                let judged = judging.streak(streak).into_iter().enumerate();
                wanted.extend(judged.filter(|it| is_wanted(it.0)).flat_map(|it| it.1));
            }
        }
        wanted
    };
    let incidents = incident::group(&then).filter_map(|episodes| {
        let streaks = streaks_of(episodes.iter().map(|&it| &then.episodes[it]));
        Some(JudgedIncident {
            failures: Some(judge_wanted(&streaks)).filter(|it| !it.is_empty())?,
            ..JudgedIncident::new(&then, episodes[0], &streaks)
        })
    });
    Judged {
        incidents: incidents.collect(),
        proposals: judge_wanted(&streaks_of(
            then.episodes.iter().filter(|it| it.is_proposal()),
        )),
    }
}

impl JudgedIncident {
    /// The incident that begins with the episode `root`. It has no failures yet.
    fn new(snapshot: &Assessed, root: EpisodeIx, streaks: &[&Streak]) -> Self {
        let cause = snapshot.cause;
        Self {
            id: IncidentId::starting_with(cause.failed[streaks[0].opening()].failures[0].id),
            incident: Incident::new(snapshot, root, streaks),
            started: started(cause, streaks),
            began_with_many: snapshot.episodes[root]
                .began_with_many()
                .then_some(streaks[0].first.id),
            streaks: Vec::from_iter(streaks.iter().map(|it| IncidentStreak::new(cause, it))),
            failures: Vec::new(),
            repeats: Vec::new(),
            trial: None,
            inquiries: Vec::new(),
        }
    }

    /// The first verdict counts beside the current one, so that the same logs are read whether the incident is
    /// seen as it happens or long afterwards.
    fn add_inquiries(&mut self, cause: &Cause, episode: &Episode) {
        self.inquiries.extend(disabled::inquiries(cause, episode));
        let Some(surroundings) = Surroundings::of(cause.history, episode) else {
            return;
        };
        let opening = cause.failed[surroundings.streak().opening()].failures[0].id;
        let judged = self.failures.iter().find(|it| it.ids.contains(&opening));
        let first = judged.map(|it| it.judgement.overall().first().label);
        let mut labels = first.into_iter().chain([self.incident.verdict.label]);
        if labels.any(|label| needs_explaining(episode, label)) {
            self.inquiries.extend(surroundings.inquiries());
        }
    }

    fn add_failures(
        &mut self,
        judging: &Judging,
        now: &Snapshot,
        root: EpisodeIx,
        streaks: &[&Streak],
    ) {
        let (cause, settled_before) = (now.cause, repeats::settled_before(now.cause, streaks));
        let first_reported = now.episodes[root]
            .streaks
            .iter()
            .min_by_key(|it| it.first.finished);
        for &streak in streaks {
            let mut builds = judging.streak(streak);
            if first_reported.is_some_and(|first| std::ptr::eq(first, streak)) {
                self.trial =
                    Trial::new(now, root, streak, &builds[streak.experiments][0].judgement);
            }
            let is_alike = |nth: usize| match (&builds[nth - 1][..], &builds[nth][..]) {
                ([earlier], [later]) => Arc::ptr_eq(&earlier.judgement, &later.judgement),
                _ => false,
            };
            let times = (settled_before, &judging.turning_points[..]);
            for repeats::Found {
                repeats,
                ends: (after, before),
            } in repeats::find(cause, streak, times, is_alike)
            {
                self.repeats.push(JudgedRepeats {
                    builder: cause.history.builders[streak.builder].id,
                    branch: streak.first.branch.clone(),
                    repeats,
                    judgement: Arc::clone(&builds[after][0].judgement),
                    ids: builds[after + 1..before]
                        .iter_mut()
                        .flat_map(take)
                        .flat_map(|it| it.ids)
                        .collect(),
                });
            }
            self.failures.extend(builds.into_iter().flatten());
        }
    }
}

fn streaks_of<'s, 'a: 's>(episodes: impl Iterator<Item = &'s Episode<'a>>) -> Vec<&'s Streak<'a>> {
    episodes.flat_map(Episode::streaks_and_echoes).collect()
}

/// Forced builds start in any order, so every failed build is looked at.
fn started(cause: &Cause, streaks: &[&Streak]) -> RangeInclusive<Time> {
    let failed = streaks.iter().flat_map(|streak| &streak.failed);
    let times = failed.map(|&it| cause.failed[it].build.started);
    times.clone().min().unwrap_or_default()..=times.max().unwrap_or_default()
}
