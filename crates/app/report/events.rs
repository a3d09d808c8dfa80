//! What is news, and the id that each piece of news keeps for good.

use botwatch_domain::{
    BuildRef, BuilderId, ChangeRef, IncidentId, IncidentState, Label, MessageKey,
};
use botwatch_parse::Line;
use botwatch_verdict::{Disabled, Verdict};
use sqlx::PgConnection;
use sqlx::types::Json;

use super::change::{BlamedCause, ChangeAnswer, recoveries};
use super::course::{Course, Past};
use super::failure::Judged;
use super::list::{Cursor, Scope, Wanted};
use super::message::Message;
use super::moment::Moment;
use super::names::{FailureRef, NamedChange, Title};
use crate::store::read::failures;
use crate::store::read::news::{self, FormerVerdict, Story};
use crate::store::{Time, time};

/// Events are of this many incidents, so that a backfill, which adds older ones, cannot flood a reader.
const INCIDENTS: i64 = 20;
/// Many builders have more to tell between two visits of a reader.
const INCIDENTS_OF_MANY: i64 = 40;
const SUSPECTS: usize = 3;
const BUILDS: usize = 5;

#[derive(Clone)]
pub struct Event {
    pub topic: Topic,
    pub happening: Happening,
    pub at: Option<Time>,
    /// The label as it is now.
    pub label: Label,
    pub title: Title,
    /// The repository of the changes that it names.
    pub repo: String,
    /// Unless it is the main one.
    pub branch: Option<String>,
    /// Only mail tells of it.
    pub from_mail: bool,
    /// Its test was disabled, so its end is no recovery.
    pub disabled: Option<Disabled>,
    pub facts: Vec<Fact>,
    /// The end of a failure has neither a verdict nor lines.
    pub verdict: Option<Verdict>,
    pub lines: Vec<Line>,
}

/// What an event is about. With the happening, it identifies the event. It rests on builders' names
/// and builds' numbers, because row ids and signatures change in a `reparse`.
#[derive(Clone)]
pub enum Topic {
    /// An incident, by the first failure that was reported, and how many other builders it has hit.
    Incident(FailureRef, i32),
    /// A cause that bears on a change, by the first build that showed it.
    Change(ChangeRef, BuildRef),
    /// A person's report, and who they are.
    Report(MessageKey, Option<String>),
}

#[derive(Clone)]
pub enum Happening {
    Failed,
    /// It takes the place of the failure's earlier item. `times` says how often the failure has had this label.
    Relabelled {
        first: Label,
        times: usize,
    },
    /// The last of the builders that were asked about has recovered, in this build.
    Recovered {
        build: BuildRef,
        everywhere: bool,
        /// That build failed in another way.
        is_still_red: bool,
    },
    /// Mail shows no recovery, only that a revert or a fix has landed.
    Remedied {
        is_revert: bool,
    },
    /// The builders that had not recovered are retired, so no recovery will be seen.
    Closed,
    /// A change is no longer the culprit or the likeliest suspect. That has happened so many `times`.
    Withdrawn {
        times: usize,
    },
    /// What a change broke is broken no more.
    Over,
}

#[derive(Clone)]
pub enum Fact {
    Build(BuildRef),
    ReportedOn(ChangeRef),
    Culprit(ChangeRef),
    EndedBy(ChangeRef),
    /// With what singles it out.
    Suspect(ChangeRef, Option<String>),
    RecoveredIn(BuildRef),
    /// How many more builds or suspects there are than are named.
    More(usize),
}

pub async fn of_scope(
    db: &mut PgConnection,
    scope: &Scope,
    wanted: &Wanted,
) -> sqlx::Result<Vec<Event>> {
    let (labels, builders) = (wanted.of_incidents(), scope.builders.as_deref());
    let limit = if builders.is_some_and(|all| all.len() == 1) {
        INCIDENTS
    } else {
        INCIDENTS_OF_MANY
    };
    let ids = match builders {
        Some(builders) => {
            news::of_builders(db, builders, scope.branches.as_deref(), &labels, limit).await?
        }
        None => news::of_tree(db, scope, &labels, limit).await?,
    };
    let builders = builders.unwrap_or_default();
    let mut events = of_incidents(db, &ids, builders, wanted).await?;
    let mut older = news::left_on_retired(db, scope, &labels, limit).await?;
    older.retain(|id| !ids.contains(id));
    if !older.is_empty() {
        let told = of_incidents(db, &older, builders, wanted)
            .await?
            .into_iter();
        events.extend(told.filter(|event| matches!(event.happening, Happening::Closed)));
    }
    Ok(events)
}

/// `None` if the test has never failed.
pub async fn of_test(
    db: &mut PgConnection,
    test: &str,
    wanted: &Wanted,
) -> sqlx::Result<Option<Vec<Event>>> {
    if failures::of_test(db, test, Cursor::default(), 1)
        .await?
        .is_empty()
    {
        return Ok(None);
    }
    let ids = news::of_test(db, test, &wanted.of_incidents(), INCIDENTS).await?;
    of_incidents(db, &ids, &[], wanted).await.map(Some)
}

/// The events of incidents, as `builders` saw them or, given none, as all did.
async fn of_incidents(
    db: &mut PgConnection,
    ids: &[IncidentId],
    builders: &[BuilderId],
    wanted: &Wanted,
) -> sqlx::Result<Vec<Event>> {
    let stories = news::stories(db, ids, builders).await?;
    let told = Vec::from_iter(stories.iter().filter_map(|story| story.event_id));
    let mut former = news::former_verdicts(db, &told).await?;
    let mut events = Vec::new();
    for story in stories {
        let failed = failure_in(&story);
        let former = story.event_id.and_then(|id| former.remove(&id));
        let course = Course::new(&former.unwrap_or_default(), |it| it.label, failed.label);
        // What was told as a flake from the start has nothing to recover from.
        if course.ever(|label| label != Label::Flaky && wanted.admits_incident(label)) {
            events.extend(recovery_in(&story, &failed, builders.is_empty()));
        }
        if !story.at_edge && course.ever(|label| wanted.admits_incident(label)) {
            let changed_at = course.changed_at(story.changed_at);
            events.push(failed.after(course.first(), course.times(), changed_at));
        }
    }
    Ok(events)
}

fn more(all: usize, named: usize) -> Option<Fact> {
    (all > named).then(|| Fact::More(all - named))
}

pub(super) fn failure_in(story: &Story) -> Event {
    let incident = &story.detail;
    let remedy = incident
        .remedy
        .as_ref()
        .filter(|_| incident.state != IncidentState::Open)
        .map(|remedy| remedy.change.clone());
    let facts = [
        Some(Fact::Build(story.build.clone())),
        story.pr.map(ChangeRef::pull).map(Fact::ReportedOn),
        incident.culprit.clone().map(Fact::Culprit),
        remedy.map(Fact::EndedBy),
    ];
    let all_suspects = incident
        .open_suspects()
        .first()
        .map_or(0, |_| incident.suspect_count);
    let suspects = incident.open_suspects().iter().take(SUSPECTS);
    let suspects =
        suspects.map(|suspect| Fact::Suspect(suspect.change.clone(), suspect.why.clone()));
    let failure = FailureRef::new(&story.build, story.test.as_deref(), &story.title);
    Event {
        topic: Topic::Incident(failure, story.builders - 1),
        happening: Happening::Failed,
        at: story.began_at,
        label: incident.verdict.label,
        title: Title::new(&story.title, story.alike).leading(story.followers),
        repo: story.repo.clone(),
        branch: incident.branch.clone(),
        from_mail: incident.from_mail,
        disabled: incident.disabled.clone(),
        facts: facts
            .into_iter()
            .flatten()
            .chain(suspects)
            .chain(more(all_suspects, SUSPECTS))
            .collect(),
        verdict: Some(incident.verdict.clone()),
        lines: story.decisive.0.clone(),
    }
}

fn recovery_in(story: &Story, failed: &Event, everywhere: bool) -> Option<Event> {
    let is_over = story.detail.state == IncidentState::Over;
    match story.recovered_in.clone() {
        _ if story.retired_at.is_some() => Some(failed.ended(Happening::Closed, story.retired_at)),
        Some(build) if is_over || !everywhere => {
            let fact = Fact::RecoveredIn(build.clone());
            let mut event = failed.ended(
                Happening::Recovered {
                    build,
                    everywhere,
                    is_still_red: story.is_still_red,
                },
                story.recovered_at,
            );
            event.facts.push(fact);
            Some(event)
        }
        None if is_over => {
            let is_revert = story.detail.remedy.as_ref()?.is_revert;
            Some(failed.ended(
                Happening::Remedied { is_revert },
                story.detail.ended_at.map(time),
            ))
        }
        _ => None,
    }
}

pub async fn of_pull(
    db: &mut PgConnection,
    answer: &ChangeAnswer,
    wanted: &Wanted,
) -> sqlx::Result<Vec<Event>> {
    let (change, repo) = (&answer.subject.change, &answer.subject.change.repo);
    // An incident's verdict does not say whether a change that it does not name is cleared or undecided.
    let settled =
        |label: Label| Some(label).filter(|it| ![Label::Unknown, Label::Preexisting].contains(it));
    let on_change = |former: &FormerVerdict| {
        settled(former.label)
            .filter(|&label| label != Label::Real || names(&former.culprit, change))
    };
    let past = Past::read(db, std::slice::from_ref(answer)).await?;
    let mut events = of_new_versions(db, answer, |label| wanted.admits(label)).await?;
    for cause in &answer.causes {
        let (failed, first) = (failure_of(cause, change), cause.verdicts.first().label);
        events.extend(end_of(cause, &failed).filter(|_| wanted.admits(Label::Real)));
        let course = Course::new(past.of(cause), on_change, settled(failed.label));
        let course = course.or_from(settled(first));
        let unsettled = settled(first).map_or(first, |_| Label::Unknown);
        if course.ever(|label| wanted.admits(label.unwrap_or(unsettled)))
            || wanted.admits(failed.label)
        {
            let changed_at = course.changed_at(cause.verdicts.changed_at.map(time));
            let first = course.first().unwrap_or(unsettled);
            events.push(failed.after(first, course.times(), changed_at));
        }
    }
    let reports = answer
        .reports
        .iter()
        .filter_map(|report| of_report(report, repo));
    events.extend(reports.filter(|event| wanted.admits(event.label)));
    Ok(events)
}

/// What the author of some changes hears: that a change is the culprit or the likeliest suspect, and how that ended.
pub async fn for_author(
    db: &mut PgConnection,
    answers: &[ChangeAnswer],
    wanted: &Wanted,
) -> sqlx::Result<Vec<Event>> {
    // A verdict points to a change with the label `real` or `unknown`. An only suspect has no rank.
    let pointing = |verdict: &Verdict, rank: Option<usize>| {
        Some(verdict.label).filter(|&label| match label {
            Label::Unknown => rank.map_or(verdict.has_suspects(), |rank| rank == 1),
            label => label == Label::Real,
        })
    };
    let past = Past::read(db, answers).await?;
    let mut events = Vec::new();
    for answer in answers {
        let was_told = |label| label == Label::Real && wanted.admits(label);
        events.extend(of_new_versions(db, answer, was_told).await?);
        let change = &answer.subject.change;
        let pointed = |former: &FormerVerdict| match former.culprit {
            _ if former.label.clears() => None,
            Some(_) => names(&former.culprit, change).then_some(Label::Real),
            None => names(&former.likeliest, change).then_some(Label::Unknown),
        };
        for cause in &answer.causes {
            let (verdicts, failed) = (&cause.verdicts, failure_of(cause, change));
            let now = pointing(&verdicts.current, verdicts.rank);
            let course = Course::new(past.of(cause), pointed, now)
                .or_from(pointing(verdicts.first(), verdicts.first_rank));
            if !course.ever(|label| label.is_some_and(|label| wanted.admits(label))) {
                continue;
            }
            let (times, at) = (
                course.times(),
                course.changed_at(verdicts.changed_at.map(time)),
            );
            let first = course.first().unwrap_or(verdicts.first().label);
            let changed = |happening| Event {
                happening,
                at: at.max(failed.at),
                ..failed.clone()
            };
            events.extend(end_of(cause, &failed));
            events.push(match now {
                None => changed(Happening::Withdrawn { times }),
                Some(_) if course.has_changed() => changed(Happening::Relabelled { first, times }),
                Some(_) => failed,
            });
        }
    }
    Ok(events)
}

/// A new version takes the failures of the version before out of the feed, so this tells of the builders that it passed.
async fn of_new_versions(
    db: &mut PgConnection,
    answer: &ChangeAnswer,
    was_told: impl Fn(Label) -> bool,
) -> sqlx::Result<Vec<Event>> {
    let (change, mut events) = (&answer.subject.change, Vec::new());
    for (failed, passed) in recoveries(&answer.versions) {
        let now = Moment::new(db, &[failed.id], None).await?;
        let gravest = Judged::read(db, &[failed.id], (1, 1), &now).await?.pop();
        let Some(Judged { row, judgement }) = gravest else {
            continue;
        };
        let label = judgement.overall().label();
        events.extend(was_told(label).then(|| Event {
            topic: Topic::Change(change.name.clone(), failed.name.clone()),
            happening: Happening::Recovered {
                build: passed.name.clone(),
                everywhere: false,
                is_still_red: false,
            },
            at: passed.finished_at,
            label,
            title: Title::new(&row.title, row.of_cause),
            repo: change.repo.clone(),
            branch: None,
            from_mail: false,
            disabled: None,
            facts: vec![
                Fact::Build(failed.name.clone()),
                Fact::RecoveredIn(passed.name.clone()),
            ],
            verdict: None,
            lines: Vec::new(),
        }));
    }
    Ok(events)
}

fn names(named: &Option<Json<ChangeRef>>, change: &NamedChange) -> bool {
    named.as_ref().is_some_and(|it| it.is(&change.name))
}

/// The end of what a change broke, if it has come.
fn end_of(cause: &BlamedCause, failed: &Event) -> Option<Event> {
    let over = cause
        .incident
        .as_ref()
        .filter(|it| it.state() == IncidentState::Over && failed.label == Label::Real);
    over.map(|incident| match incident.stored.retired_at {
        Some(at) => failed.ended(Happening::Closed, Some(at)),
        None => failed.ended(Happening::Over, incident.stored.ended_at),
    })
}

fn failure_of(cause: &BlamedCause, change: &NamedChange) -> Event {
    let lines = cause.failure.as_ref().map(|it| it.detail.decisive.clone());
    Event {
        topic: Topic::Change(change.name.clone(), cause.builds[0].clone()),
        happening: Happening::Failed,
        at: cause.began_at,
        label: cause.verdicts.label(),
        title: cause.title.clone(),
        repo: change.repo.clone(),
        branch: cause.branch.clone(),
        from_mail: !cause.confirmed,
        disabled: (cause.incident.as_ref()).and_then(|it| it.stored.detail.disabled.clone()),
        facts: cause
            .builds
            .iter()
            .take(BUILDS)
            .cloned()
            .map(Fact::Build)
            .chain(more(cause.builds.len(), BUILDS))
            .collect(),
        verdict: Some(Verdict::clone(&cause.verdicts.current)),
        lines: lines.unwrap_or_default(),
    }
}

fn of_report(report: &Message, repo: &str) -> Option<Event> {
    let (failure, verdicts) = (&report.failures.first()?.detail, report.verdicts.as_ref()?);
    (!verdicts.current.is_history()).then(|| Event {
        topic: Topic::Report(report.stored.key, report.stored.author.clone()),
        happening: Happening::Failed,
        at: report.stored.sent_at,
        label: verdicts.label(),
        title: Title::new(&failure.title, 1),
        repo: repo.to_owned(),
        branch: None,
        from_mail: false,
        disabled: None,
        facts: Vec::new(),
        verdict: Some(Verdict::clone(&verdicts.current)),
        lines: failure.decisive.clone(),
    })
}

impl Event {
    /// The one item on this failure, which had the label `first` at first and has had its own so many `times`.
    ///
    /// An earlier verdict's item leaves the feed, so that a reader who missed the item is told only what holds.
    fn after(self, first: Label, times: usize, changed_at: Option<Time>) -> Self {
        if first == self.label && times == 1 {
            return self;
        }
        Self {
            happening: Happening::Relabelled { first, times },
            at: changed_at.max(self.at),
            ..self
        }
    }

    fn ended(&self, happening: Happening, at: Option<Time>) -> Self {
        Self {
            happening,
            at,
            verdict: None,
            lines: Vec::new(),
            ..self.clone()
        }
    }
}
