//! What is news, and the id that each piece of news keeps for good.

use botwatch_domain::{
    BuildRef, BuilderId, ChangeRef, IncidentId, IncidentState, Label, MessageKey,
};
use botwatch_parse::Line;
use botwatch_verdict::{Disabled, Verdict};
use sqlx::PgConnection;

use super::change::{BlamedCause, ChangeAnswer};
use super::list::{Cursor, Scope, Wanted};
use super::message::Message;
use super::names::{FailureRef, NamedChange, Title};
use crate::store::read::failures;
use crate::store::read::news::{self, Story};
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
    Relabelled {
        first: Label,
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
    /// A change is no longer the culprit or the likeliest suspect.
    Withdrawn,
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
    let mut events = Vec::new();
    for story in news::stories(db, ids, builders).await? {
        let failed = failure_in(&story);
        let first = story.first_label.map_or(failed.label, Label::of_cause);
        // What was told as a flake from the start has nothing to recover from.
        let was_worrying = |label| label != Label::Flaky && wanted.admits_incident(label);
        if was_worrying(failed.label) || was_worrying(first) && !story.at_edge {
            events.extend(recovery_in(&story, &failed, builders.is_empty()));
        }
        if !story.at_edge {
            let changed_at = story.changed_at.or(story.recovered_at);
            events.extend(failed.told(first, changed_at, |label| wanted.admits_incident(label)));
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

pub fn of_pull(answer: &ChangeAnswer, wanted: &Wanted) -> Vec<Event> {
    let (change, repo) = (&answer.subject.change, &answer.subject.change.repo);
    let mut events = Vec::new();
    for cause in &answer.causes {
        let failed = failure_of(cause, change);
        events.extend(end_of(cause, &failed).filter(|_| wanted.admits(Label::Real)));
        let (first, changed_at) = (cause.verdicts.first().label, cause.verdicts.changed_at);
        events.extend(failed.told(first, changed_at.map(time), |label| wanted.admits(label)));
    }
    let reports = answer
        .reports
        .iter()
        .filter_map(|report| of_report(report, repo));
    events.extend(reports.filter(|event| wanted.admits(event.label)));
    events
}

/// What the author of a change hears: that it is the culprit or the likeliest suspect, and how that ended.
pub fn for_author(answer: &ChangeAnswer) -> Vec<Event> {
    // An only suspect has no rank.
    let points_here = |verdict: &Verdict, rank: Option<usize>| match verdict.label {
        Label::Unknown => rank.map_or(verdict.has_suspects(), |rank| rank == 1),
        label => label == Label::Real,
    };
    let mut events = Vec::new();
    for cause in &answer.causes {
        let (verdicts, failed) = (&cause.verdicts, failure_of(cause, &answer.subject.change));
        let (first, at) = (
            verdicts.first().label,
            verdicts.changed_at.map(time).max(failed.at),
        );
        let (was, is) = (
            points_here(verdicts.first(), verdicts.first_rank),
            points_here(&verdicts.current, verdicts.rank),
        );
        let changed = |happening| Event {
            happening,
            at,
            ..failed.clone()
        };
        events.extend(end_of(cause, &failed));
        events.extend(match (was, is) {
            (false, false) => None,
            (true, false) => Some(changed(Happening::Withdrawn)),
            _ if was && first == failed.label => None,
            _ => Some(changed(Happening::Relabelled { first })),
        });
        events.extend(was.then_some(failed));
    }
    events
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
    /// What a reader hears of this failure, which at first had the label `first`.
    /// Whoever asked only for the later label hears of it once, when the verdict changes.
    fn told(
        self,
        first: Label,
        changed_at: Option<Time>,
        admits: impl Fn(Label) -> bool,
    ) -> Vec<Self> {
        let is_news = first != self.label && (admits(first) || admits(self.label));
        let relabelled = is_news.then(|| Self {
            happening: Happening::Relabelled { first },
            at: changed_at.max(self.at),
            ..self.clone()
        });
        relabelled
            .into_iter()
            .chain(admits(first).then_some(self))
            .collect()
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
