//! What the builders show of a failure that they do not explain.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use botwatch_domain::CauseId;
use botwatch_parse::{Failure, Signature};
use sqlx::PgConnection;

use super::{Base, Explanation, LATEST, cause_of, judge};
use crate::report::failure::ListedFailure;
use crate::report::filing::is_vague;
use crate::report::incident::{self, IncidentSummary};
use crate::report::list::Cursor;
use crate::store::read::failures;

pub enum Hint {
    /// The builders had the cause in this incident, but not at the base.
    OnOtherCode(Box<IncidentSummary>),
    /// The log does not show how its test failed. On the builders the test fails in this way.
    TestFails(Arc<Explanation>, Box<ListedFailure>),
    /// The log does not show how its test failed, and no builder has failed the test.
    TestNeverFailed,
    /// Its job or test has an explained failure, and the builders' logs of that failure do not have this error.
    AfterKnownError,
}

/// The latest incident of a cause that the base does not have.
pub(super) async fn on_other_code(
    db: &mut PgConnection,
    cause: CauseId,
) -> sqlx::Result<Option<Hint>> {
    let ids = failures::of_cause(db, cause, Cursor::default(), LATEST).await?;
    let latest = failures::by_ids(db, &ids).await?;
    let id = latest.iter().find_map(|failure| failure.incident_id);
    let incident = incident::summaries(db, id.as_slice()).await?.pop();
    Ok(incident.map(Box::new).map(Hint::OnOtherCode))
}

/// For each failure that names its test and shows too little else: how the test fails on the builders.
/// A way of failing that would have explained the failure comes before a more recent way.
pub(super) async fn ways_of_tests(
    db: &mut PgConnection,
    found: &[&Failure],
    base: Option<&Base>,
) -> sqlx::Result<HashMap<CauseId, Hint>> {
    let (mut ways, mut samples) = (Vec::new(), Vec::new());
    for failure in found.iter().filter(|it| is_vague(it)) {
        let Some(test) = &failure.test else { continue };
        let ids = failures::of_test(db, &test.id, Cursor::default(), LATEST).await?;
        let (mut latest, mut seen) = (failures::by_ids(db, &ids).await?, HashSet::new());
        latest.retain(|way| way.build.is_some() && seen.insert(way.cause));
        let ids = Vec::from_iter(latest.iter().map(|way| way.id));
        let mut details = failures::details(db, &ids).await?;
        latest.retain(|way| details.contains_key(&way.id));
        samples.extend(latest.iter().filter_map(|way| {
            let cause = Signature(way.cause.0.cast_unsigned());
            Some(Failure {
                cause,
                ..details.remove(&way.id)?
            })
        }));
        ways.push((cause_of(failure), latest));
    }
    let judged = judge(db, &samples, base).await?.into_iter();
    let judged = HashMap::<_, _>::from_iter(judged.map(|(cause, it)| (cause, Arc::new(it))));
    let hint = |latest: Vec<ListedFailure>| {
        let best =
            (latest.into_iter()).min_by_key(|way| !judged[&way.cause].verdict.label.clears());
        best.map_or(Hint::TestNeverFailed, |way| {
            Hint::TestFails(Arc::clone(&judged[&way.cause]), Box::new(way))
        })
    };
    Ok(ways
        .into_iter()
        .map(|(cause, it)| (cause, hint(it)))
        .collect())
}
