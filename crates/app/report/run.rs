//! Are the failures of someone's own run theirs?

use std::collections::HashMap;

use botwatch_domain::{BuildRef, CauseId, Label};
use botwatch_parse::{Failure, Signature};
use botwatch_verdict::{Source, Verdict};
use sqlx::PgConnection;

use super::history::Recurring;
use super::incident::{self, IncidentSummary};
use crate::judge;
pub use crate::store::read::bases::{Base, find as bases};
use crate::store::read::{bases::incident_in, builders, builds};
use crate::store::renames::Renames;

/// What explains one cause, if anything does.
pub struct Explanation {
    pub verdict: Verdict,
    /// For one that is broken at the base.
    pub incident: Option<IncidentSummary>,
    /// For a flake: its count and rate.
    pub flake: Option<Recurring>,
}

/// A failure of a test that was renamed while it failed is first given the cause that it is filed under.
pub async fn explain(
    db: &mut PgConnection,
    failures: &mut [Failure],
    base: Option<&Base>,
) -> sqlx::Result<HashMap<CauseId, Explanation>> {
    let renames = Renames::load(db).await?;
    for failure in &mut *failures {
        let filed = renames.cause(CauseId::of_hash(failure.cause.0));
        failure.cause = Signature(filed.0.cast_unsigned());
    }
    let mut explanations = HashMap::new();
    for (cause, verdict) in judge::judge_run(db, failures, base).await? {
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
        explanations.insert(
            cause,
            Explanation {
                verdict,
                incident,
                flake,
            },
        );
    }
    Ok(explanations)
}

/// The incident of the build that a verdict's strongest reason cites.
async fn incident_of(
    db: &mut PgConnection,
    cause: CauseId,
    verdict: &Verdict,
) -> sqlx::Result<Option<IncidentSummary>> {
    let Some(Source::Build {
        builder, number, ..
    }) = verdict.reasons[0].sources.first()
    else {
        return Ok(None);
    };
    let Some(build) = builds::find(db, &BuildRef::new(builder, *number)).await? else {
        return Ok(None);
    };
    let id = incident_in(db, build.id, cause).await?;
    Ok(incident::summaries(db, id.as_slice()).await?.pop())
}
