//! Why did this build fail?

use std::collections::HashSet;

use botwatch_domain::{BuildNumber, ChangeRef, Mark};
use botwatch_parse::Passage;
use botwatch_verdict::Verdicts;
use sqlx::PgConnection;

use super::failure::{FoundFailure, Judged, TextRef};
use super::message::{self, Message};
use super::names::{ChangeNames, FailureRef, NamedChange};
use super::outlook::{Outlook, outlook};
use crate::store::Time;
pub use crate::store::read::builds::{LogName, StoredBuild, find, log_names};
use crate::store::read::{builds, failures, messages, retries};

/// An answer has at most this many of a build's failures, and of its changes.
pub const FAILURES: i64 = 100;
pub const CHANGES: usize = 30;

pub struct BuildAnswer {
    pub build: StoredBuild,
    pub previous: Option<BuildNumber>,
    pub next: Option<BuildNumber>,
    /// Did any of its changes cause a failure?
    pub verdicts: Option<Verdicts>,
    /// What will settle that, while it is unknown. An answer for an earlier time has none.
    pub outlook: Option<Outlook>,
    /// The changes that it was the first on its builder to hold, newest first, each with whether
    /// it caused any of the failures.
    pub changes: Vec<(NamedChange, Option<Verdicts>)>,
    pub more_changes: bool,
    /// One of each cause comes before a second of any, gravest first.
    pub failures: Vec<FailureAnswer>,
    /// How many causes those have, and how many failures the build has in all.
    pub cause_count: usize,
    pub failure_count: i64,
    /// The tests that failed, and passed when it tried them again.
    pub retried: Vec<String>,
    pub logs: Vec<LogName>,
    pub notifications: Vec<Message>,
}

pub struct FailureAnswer {
    pub reference: FailureRef,
    pub found: FoundFailure,
    pub verdicts: Verdicts,
    pub has_incident: bool,
    /// How many of the build's failures share its cause.
    pub of_cause: i64,
}

pub async fn answer(
    db: &mut PgConnection,
    build: StoredBuild,
    at: Option<Time>,
) -> sqlx::Result<BuildAnswer> {
    let judged = judged(db, &build, at).await?;
    let failures = failure_answers(db, &build, &judged).await?;
    let around = builds::surroundings(db, build.id, CHANGES as i64 + 1).await?;
    let notifications = messages::about(db, build.id).await?;
    let verdicts = Verdicts::sum_up(failures.iter().map(|failure| &failure.verdicts));
    let outlook = match verdicts
        .as_ref()
        .zip(judged.first())
        .filter(|_| at.is_none())
    {
        Some((verdicts, first)) => {
            outlook(db, &build, first.row.incident_id, &verdicts.current).await?
        }
        None => None,
    };
    Ok(BuildAnswer {
        previous: around.previous,
        next: around.next,
        verdicts,
        outlook,
        more_changes: around.commits.len() > CHANGES,
        changes: changes(db, &build, around.commits, &judged).await?,
        failures,
        cause_count: HashSet::<_>::from_iter(judged.iter().map(|it| it.row.cause)).len(),
        failure_count: match judged.len() as i64 {
            FAILURES => failures::counts(db, &[build.id]).await?.into_values().sum(),
            all => all,
        },
        retried: retries::of_build(db, build.id).await?,
        logs: log_names(db, build.id).await?,
        notifications: message::by_keys(db, &notifications).await?,
        build,
    })
}

impl BuildAnswer {
    pub fn mark(&self) -> Mark {
        Mark::of(
            self.build.outcome,
            self.verdicts.as_ref().map(Verdicts::label),
        )
    }
}

/// The gravest of a build's failures, as they stand now.
pub async fn failures(
    db: &mut PgConnection,
    build: &StoredBuild,
) -> sqlx::Result<Vec<FailureAnswer>> {
    let judged = judged(db, build, None).await?;
    failure_answers(db, build, &judged).await
}

async fn judged(
    db: &mut PgConnection,
    build: &StoredBuild,
    at: Option<Time>,
) -> sqlx::Result<Vec<Judged>> {
    let counted = (!build.refuted).then_some(build.id);
    Judged::read(db, counted.as_slice(), (FAILURES, FAILURES), at).await
}

async fn failure_answers(
    db: &mut PgConnection,
    build: &StoredBuild,
    judged: &[Judged],
) -> sqlx::Result<Vec<FailureAnswer>> {
    let ids: Vec<_> = judged.iter().map(|failure| failure.row.id).collect();
    let mut details = failures::details(db, &ids).await?;
    let answer = |failure: &Judged| {
        Some(FailureAnswer {
            reference: failure.reference(&build.name),
            found: FoundFailure::new(details.remove(&failure.row.id)?, failure.text(&build.name)),
            verdicts: failure.judgement.overall(),
            has_incident: failure.row.incident_id.is_some(),
            of_cause: failure.row.of_cause,
        })
    };
    Ok(judged.iter().filter_map(answer).collect())
}

/// The build's commits or, where those are not known, the one change that it is said to be of.
async fn changes(
    db: &mut PgConnection,
    build: &StoredBuild,
    commits: Vec<String>,
    judged: &[Judged],
) -> sqlx::Result<Vec<(NamedChange, Option<Verdicts>)>> {
    let mut changes: Vec<_> = commits
        .into_iter()
        .take(CHANGES)
        .map(ChangeRef::commit)
        .collect();
    if changes.is_empty() && !build.refuted && (build.pr.is_some() || !build.confirmed) {
        changes.extend(ChangeRef::known(
            build.pr,
            build
                .revision
                .clone()
                .filter(|_| !build.purpose.is_proposal()),
        ));
    }
    let names = ChangeNames::read(db, &Vec::from_iter(&changes)).await?;
    let labelled = |change: &ChangeRef| {
        let verdicts = Vec::from_iter(
            judged
                .iter()
                .map(|it| it.judgement.on(std::slice::from_ref(change))),
        );
        (names.of(&build.repo, change), Verdicts::sum_up(&verdicts))
    };
    Ok(changes.iter().map(labelled).collect())
}

/// What is kept of a log or a message.
pub struct Text {
    /// `None` once pruned, or if the log had expired before it was read.
    pub passages: Option<Vec<Passage>>,
    /// How many lines a log had. A message is kept whole, and has 0 here.
    pub lines: u64,
}

impl Text {
    pub fn whole(text: String) -> Self {
        Self {
            passages: Some(vec![Passage {
                first_line: 1,
                text,
            }]),
            lines: 0,
        }
    }
}

/// One of the texts that a build's failures were found in.
pub async fn text(
    db: &mut PgConnection,
    build: &StoredBuild,
    text: &TextRef,
) -> sqlx::Result<Option<Text>> {
    Ok(match *text {
        TextRef::Log(_, nth) => builds::log(db, build.id, nth).await?.map(|log| Text {
            passages: log.passages.map(|json| json.0),
            lines: log.lines.unsigned_abs(),
        }),
        TextRef::Message(key) => messages::body(db, key).await?.map(Text::whole),
    })
}
