//! Are the failures of someone's own run theirs?

mod hints;
mod later_errors;
mod trouble;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use botwatch_domain::{BuildRef, CauseId, Label};
use botwatch_parse::{Audit, Failure};
use botwatch_verdict::{Source, Verdict};
use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;

pub use self::hints::Hint;
use super::filing::{self, is_vague};
use super::history::Recurring;
use super::incident::{self, IncidentSummary};
use super::list::ROWS;
use super::recognise::{self, Familiarity};
use crate::judge::judge_run;
pub use crate::store::read::bases::{Base, find as bases};
use crate::store::read::{bases, builders, builds};
use crate::store::settings;

/// How many of a cause's or a test's latest failures are looked at.
const LATEST: i64 = 8;
/// For how many unexplained causes the builders' history is looked up.
const LOOKED_UP: usize = 4 * ROWS;

/// A failure is `new`, shows `too_little` to tell whose it is, or is `explained`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Account {
    New,
    TooLittle,
    Explained,
}

/// What is known of one cause.
pub struct Explanation {
    pub account: Account,
    pub verdict: Verdict,
    /// For a cause that is broken at the base.
    pub incident: Option<IncidentSummary>,
    /// For a flake: its count and rate.
    pub flake: Option<Recurring>,
    /// For a cause that is not explained: what the builders show nonetheless.
    pub hint: Option<Hint>,
}

/// Whether no build has been read, so that no history can explain anything.
pub async fn is_history_empty(db: &mut PgConnection) -> sqlx::Result<bool> {
    Ok(settings::totals(db).await?.builds == 0)
}

/// Each of a run's failures with what is known of its cause. New failures come first, and explained ones last.
pub async fn explain(
    db: &mut PgConnection,
    audit: Audit,
    base: Option<&Base>,
) -> sqlx::Result<Vec<(Failure, Arc<Explanation>)>> {
    let mut found = audit.failures;
    filing::file(db, &mut found).await?;
    let mut explanations = judge(db, &found, base).await?;

    let mut later = later_errors::unshown(db, audit.later_errors, &found, &explanations).await?;
    filing::file(db, &mut later).await?;
    for (cause, mut explanation) in judge(db, &later, base).await? {
        explanation.hint =
            (explanation.account != Account::Explained).then_some(Hint::AfterKnownError);
        explanations.entry(cause).or_insert(explanation);
    }
    // Another overload of a known symbol stands in for the error that it was taken for.
    let places = HashSet::<_>::from_iter(later.iter().map(|it| (it.lines.first, &it.title)));
    found.retain(|it| !places.contains(&(it.lines.first, &it.title)));
    found.extend(later);

    let mut seen = HashSet::new();
    let needs_hint = |failure: &&Failure| {
        let explanation = &explanations[&cause_of(failure)];
        explanation.account != Account::Explained
            && explanation.hint.is_none()
            && seen.insert(failure.cause)
    };
    let unexplained = Vec::from_iter(found.iter().filter(needs_hint).take(LOOKED_UP));
    let mut ways = hints::ways_of_tests(db, &unexplained, base).await?;
    for failure in unexplained {
        let explanation =
            (explanations.get_mut(&cause_of(failure))).expect("each cause was judged");
        if recognise::may_be_piece(failure)
            && recognise::unstored(db, failure).await?.familiarity == Familiarity::TooLittle
        {
            explanation.account = Account::TooLittle;
        }
        explanation.hint = match explanation.account {
            Account::New => hints::on_other_code(db, cause_of(failure)).await?,
            _ => ways.remove(&cause_of(failure)),
        };
    }

    let shared = explanations
        .into_iter()
        .map(|(cause, it)| (cause, Arc::new(it)));
    let shared = HashMap::<_, _>::from_iter(shared);
    let paired = |failure: Failure| {
        let explanation = Arc::clone(&shared[&cause_of(&failure)]);
        (failure, explanation)
    };
    let mut all = Vec::from_iter(found.into_iter().map(paired));
    all.sort_by_key(|(_, explanation)| explanation.account);
    Ok(all)
}

fn cause_of(failure: &Failure) -> CauseId {
    CauseId::of_hash(failure.cause.0)
}

/// Judges some failures that have been filed.
async fn judge(
    db: &mut PgConnection,
    found: &[Failure],
    base: Option<&Base>,
) -> sqlx::Result<HashMap<CauseId, Explanation>> {
    let mut explanations = HashMap::new();
    if found.is_empty() {
        return Ok(explanations);
    }
    let vague: HashSet<_> = found
        .iter()
        .filter(|it| is_vague(it))
        .map(cause_of)
        .collect();
    for (cause, mut verdict) in judge_run(db, found, base).await? {
        let is_doubtful =
            verdict.label.clears() && !trouble::is_confirmed(db, cause, found).await?;
        if is_doubtful {
            (verdict.label, verdict.leans) = (Label::Unknown, Some(verdict.label));
        }
        let (mut incident, mut flake) = (None, None);
        match verdict.label {
            Label::Preexisting | Label::External => {
                incident = incident_of(db, cause, &verdict).await?
            }
            Label::Flaky => {
                let counts = Vec::from_iter(builders::cause(db, cause).await?);
                flake = Recurring::read(db, counts).await?.pop();
            }
            _ => {}
        }
        let account = match verdict.label.clears() {
            _ if is_doubtful || vague.contains(&cause) => Account::TooLittle,
            true => Account::Explained,
            false => Account::New,
        };
        let explanation = Explanation {
            account,
            verdict,
            incident,
            flake,
            hint: None,
        };
        explanations.insert(cause, explanation);
    }
    Ok(explanations)
}

/// The build that a verdict's strongest reason cites.
fn cited_build(verdict: &Verdict) -> Option<BuildRef> {
    match verdict.reasons[0].sources.first()? {
        Source::Build {
            builder, number, ..
        } => Some(BuildRef::new(builder, *number)),
        _ => None,
    }
}

async fn incident_of(
    db: &mut PgConnection,
    cause: CauseId,
    verdict: &Verdict,
) -> sqlx::Result<Option<IncidentSummary>> {
    let Some(name) = cited_build(verdict) else {
        return Ok(None);
    };
    let Some(build) = builds::find(db, &name).await? else {
        return Ok(None);
    };
    let found = bases::failure_in(db, build.id, cause).await?;
    let id = found.and_then(|failure| failure.incident_id);
    Ok(incident::summaries(db, id.as_slice()).await?.pop())
}
