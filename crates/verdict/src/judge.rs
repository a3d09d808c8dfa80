//! Each failure's verdicts at first sight and now, and when one became the other.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::RangeInclusive;

use botwatch_domain::{BuildId, CauseId, FailureId, IncidentId, Label, Span};

use crate::blame::{Blame, already_failing};
use crate::cause::{Cause, FailedIx};
use crate::episode::EpisodeIx;
use crate::evidence::together;
use crate::history::{Build, ChangeIx, Failure, History, Retry};
use crate::incident::{self, Incident, IncidentStreak};
use crate::judgement::{Judgement, Verdicts};
use crate::learn::learn;
use crate::lesson::Lesson;
use crate::snapshot::Snapshot;
use crate::streak::{FLAKY_RUN, Streak};
use crate::time::Time;
use crate::verdict::Verdict;

/// The failures of one build that share a judgement.
#[derive(Debug)]
pub struct JudgedFailures {
    pub ids: Vec<FailureId>,
    pub judgement: Judgement,
}

/// An incident, with its streaks and the judgements of its failures.
#[derive(Debug)]
pub struct JudgedIncident {
    pub id: IncidentId,
    pub incident: Incident,
    /// When its first and last builds started.
    pub started: RangeInclusive<Time>,
    pub streaks: Vec<IncidentStreak>,
    pub failures: Vec<JudgedFailures>,
    /// Its first build, if many other failures began there too.
    pub began_with_many: Option<BuildId>,
}

/// All that is concluded about a cause over a span of time.
#[derive(Debug)]
pub struct Judged {
    pub incidents: Vec<JudgedIncident>,
    /// The failures of proposals, which are in no incident.
    pub proposals: Vec<JudgedFailures>,
    pub lessons: Vec<Lesson>,
}

/// Judges the failures of one cause from what was known at `now`.
///
/// It gives the incidents that have a build started in `span`. For those to be right, `failures`
/// must reach from [`crate::LOOK_BACK`] before them to [`crate::LOOK_AHEAD`] after, and `history`
/// must hold [`crate::REACH`] builds on either side of each failure, or as many as lead to a pass.
pub fn judge(
    history: &History,
    failures: &[Failure],
    retries: &[Retry],
    span: Span<CauseId, Time>,
    now: Time,
) -> Judged {
    let cause = Cause::new(span.of, history, failures, retries);
    let is_in_span = |started| (span.first..=span.last).contains(&started);
    let overlaps = |started: &RangeInclusive<Time>| {
        *started.start() <= span.last && *started.end() >= span.first
    };
    let mut judged = judge_where(&cause, now, overlaps, |build| {
        !build.purpose.is_proposal() || is_in_span(build.started)
    });
    judged.lessons.retain(|lesson| is_in_span(lesson.started));
    judged
}

/// Like [`judge`], for the failures in some builds alone, and their incidents.
pub fn judge_builds(
    history: &History,
    cause: CauseId,
    failures: &[Failure],
    retries: &[Retry],
    builds: &[BuildId],
    now: Time,
) -> Judged {
    let cause = Cause::new(cause, history, failures, retries);
    judge_where(&cause, now, |_| true, |build| builds.contains(&build.id))
}

/// Judges the wanted builds of proposals, and those of the incidents whose builds started at wanted times.
fn judge_where(
    cause: &Cause,
    now: Time,
    is_in_time: impl Fn(&RangeInclusive<Time>) -> bool,
    is_wanted: impl Fn(&Build) -> bool,
) -> Judged {
    let snapshot = Snapshot::new(cause, now);
    let mut judge = Judge::new(&snapshot);
    let wanted = |streaks: &[&Streak]| {
        let failed = streaks.iter().flat_map(|streak| &streak.failed).copied();
        Vec::from_iter(failed.filter(|&failed| is_wanted(cause.failed[failed].build)))
    };
    let judged = |(root, streaks): (EpisodeIx, Vec<&Streak>)| {
        let first = streaks.iter().map(|streak| streak.first.started).min()?;
        let last = streaks.iter().map(|streak| streak.last.started).max()?;
        let failed = wanted(&streaks);
        (is_in_time(&(first..=last)) && !failed.is_empty()).then(|| JudgedIncident {
            id: IncidentId::starting_with(cause.failed[streaks[0].opening()].failures[0].id),
            incident: Incident::new(&snapshot, root, &streaks),
            started: first..=last,
            began_with_many: together(&snapshot.episodes[root]).map(|_| streaks[0].first.id),
            streaks: streaks
                .iter()
                .map(|streak| IncidentStreak::new(cause, streak))
                .collect(),
            failures: failed
                .into_iter()
                .flat_map(|failed| judge.build(failed))
                .collect(),
        })
    };
    let incidents = incident::group(&snapshot)
        .into_iter()
        .filter_map(judged)
        .collect();
    let proposals = snapshot.episodes.iter().filter(|it| it.is_proposal());
    let proposals = wanted(&Vec::from_iter(
        proposals.flat_map(|it| it.streaks_and_echoes()),
    ));
    Judged {
        incidents,
        proposals: proposals
            .into_iter()
            .flat_map(|failed| judge.build(failed))
            .collect(),
        lessons: judge.lessons.into_values().collect(),
    }
}

struct Judge<'a> {
    cause: &'a Cause<'a>,
    now: &'a Snapshot<'a>,
    /// Each episode's verdict now, which all of its builds share.
    verdicts: HashMap<EpisodeIx, Verdict>,
    /// The times at which a verdict may have changed, in order.
    events: Vec<Time>,
    /// What the first-time failures among those judged so far teach.
    lessons: BTreeMap<FailedIx, Lesson>,
}

impl<'a> Judge<'a> {
    fn new(now: &'a Snapshot<'a>) -> Self {
        Self {
            cause: now.cause,
            now,
            verdicts: HashMap::new(),
            events: events(now),
            lessons: BTreeMap::new(),
        }
    }

    /// The judgements of a build's failures, which differ only in what people ruled.
    fn build(&mut self, failed: FailedIx) -> Vec<JudgedFailures> {
        let mut by_ruling = BTreeMap::new();
        for failure in &self.cause.failed[failed].failures {
            let ruling = self.cause.ruling(failed, failure, self.now.time);
            let judge = || JudgedFailures {
                ids: Vec::new(),
                judgement: self.failure(failed, failure),
            };
            let alike = by_ruling.entry(ruling.map(std::ptr::from_ref));
            alike.or_insert_with(judge).ids.push(failure.id);
        }
        by_ruling.into_values().collect()
    }

    fn failure(&mut self, failed: FailedIx, failure: &Failure) -> Judgement {
        let (episode, _) = self.now.place(failed);
        let now = Blame::new(self.now, failed, failure, || {
            let known = self.verdicts.entry(episode);
            known.or_insert_with(|| self.now.verdict(episode)).clone()
        });
        let first_sight = self.cause.failed[failed]
            .build
            .finished
            .unwrap_or(Time::MIN);
        if let Some(first) = self.deep_in_a_streak(failed, failure, first_sight) {
            let recovered = now.streak.good_after().and_then(|good| good.finished);
            let changed_at = now.ruling.map(|ruling| ruling.made).or(recovered);
            return Judgement::for_any_change(Verdicts::new(first, now.on(None), changed_at));
        }

        let snapshot = Snapshot::new(self.cause, first_sight);
        if let Some(lesson) = learn(&snapshot, failed) {
            self.lessons.insert(failed, lesson);
        }
        let then = blame(&snapshot, failed, failure);
        let candidates = then.candidates().iter().chain(now.candidates());
        let mut changes: BTreeSet<_> = candidates.copied().map(Some).collect();
        if changes.is_empty() {
            changes.insert(None);
        }

        let mut by_change: Vec<Verdicts> = Vec::new();
        for change in changes {
            let (first, current) = (then.on(change), now.on(change));
            let is_same = |known: &Verdicts| *known.current == current && **known.first() == first;
            let at = by_change.iter().position(is_same).unwrap_or_else(|| {
                let changed_at = (first.label != current.label)
                    .then(|| self.changed_at(failed, failure, change, first_sight, current.label));
                by_change.push(Verdicts::new(first, current, changed_at.flatten()));
                by_change.len() - 1
            });
            let name = change.map(|change| self.cause.history.changes[change].name.clone());
            by_change[at].changes.extend(name);
        }
        by_change.iter_mut().for_each(|each| each.changes.sort());
        by_change.sort_by(|a, b| (a.label(), &a.changes).cmp(&(b.label(), &b.changes)));
        Judgement {
            by_change,
            ranking: now.ranking(),
            first_ranking: then.ranking(),
        }
    }

    /// The first verdict on a build whose builder had long been failing this way. It is plain
    /// without a snapshot, and a snapshot for each build of a long streak would cost its square.
    fn deep_in_a_streak(&self, failed: FailedIx, failure: &Failure, time: Time) -> Option<Verdict> {
        let earlier = |&failed: &FailedIx| self.cause.before(failed, time).failed();
        let previous = earlier(&failed)?;
        std::iter::successors(Some(previous), earlier).nth(FLAKY_RUN - 1)?;
        let is_plain = !failure.symptom.is_machine_trouble()
            && self.cause.ruling(failed, failure, time).is_none();
        is_plain.then(|| already_failing(self.cause, previous))
    }

    /// Finds an event at which the label became `label`. Most come soon, so the search starts near
    /// `after` and doubles its stride.
    fn changed_at(
        &self,
        failed: FailedIx,
        failure: &Failure,
        change: Option<ChangeIx>,
        after: Time,
        label: Label,
    ) -> Option<Time> {
        let events = &self.events[self.events.partition_point(|&time| time <= after)..];
        let is_other = |&time: &Time| {
            let snapshot = Snapshot::new(self.cause, time);
            blame(&snapshot, failed, failure).on(change).label != label
        };
        let (mut from, mut to) = (0, 0);
        while to < events.len() && is_other(&events[to]) {
            (from, to) = (to + 1, 2 * to + 1);
        }
        let found = from + events[from..to.min(events.len())].partition_point(is_other);
        events.get(found).or(events.last()).copied()
    }
}

fn blame<'a>(snapshot: &'a Snapshot<'a>, failed: FailedIx, failure: &Failure) -> Blame<'a> {
    let (episode, _) = snapshot.place(failed);
    Blame::new(snapshot, failed, failure, || snapshot.verdict(episode))
}

/// The times at which a verdict on the cause may have changed.
fn events(snapshot: &Snapshot) -> Vec<Time> {
    let history = snapshot.cause.history;
    let episodes = || snapshot.episodes.iter();
    let failures = snapshot
        .cause
        .failed
        .iter()
        .map(|failed| failed.build.finished);
    let recoveries = episodes()
        .flat_map(|episode| &episode.streaks)
        .map(|streak| streak.ended_by()?.finished);
    let remedies = episodes()
        .flat_map(|episode| &episode.suspects)
        .flat_map(|suspect| &history.changes[suspect.change].remedies)
        .map(|remedy| remedy.landed_at);
    let rulings = history.rulings.iter().map(|ruling| Some(ruling.made));
    let retries = snapshot.cause.retries.iter().map(|it| Some(it.finished));
    let events = failures
        .chain(retries)
        .chain(recoveries)
        .chain(remedies)
        .chain(rulings);
    let known: BTreeSet<_> = events
        .flatten()
        .filter(|&time| time <= snapshot.time)
        .collect();
    known.into_iter().collect()
}
