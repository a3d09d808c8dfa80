//! The incident on a pull request's base that one of the pull request's failures belongs to.

use botwatch_domain::CauseId;
use botwatch_verdict::Verdict;
use sqlx::PgConnection;

use crate::report::moment::Moment;
use crate::store::Time;
use crate::store::read::incidents::StoredIncident;
use crate::store::read::{builds, failures};
use crate::store::summaries::SHOWN_FAILURES;

/// A pull request's own build is in no incident. Its verdict cites the build of the base that failed first.
pub(super) async fn incident(
    db: &mut PgConnection,
    cause: CauseId,
    verdict: &Verdict,
    at: Option<Time>,
) -> sqlx::Result<Option<StoredIncident>> {
    let Some(name) = verdict.earlier_failed_build() else {
        return Ok(None);
    };
    let Some(build) = builds::find(db, &name).await? else {
        return Ok(None);
    };
    let rows = failures::of_builds(db, &[build.id], SHOWN_FAILURES, 1).await?;
    let alike = Vec::from_iter(rows.iter().filter(|row| row.cause == cause));
    let moment = Moment::new(db, &[build.id], at).await?;
    Ok(moment.incidents(db, &alike).await?.pop().map(|it| it.1))
}
