//! The tests that were disabled while they failed.

use botwatch_domain::{Attendance, BuildRef, IncidentId};
use sqlx::PgConnection;

use super::Scope;
use crate::store::Time;

pub struct DisabledTest {
    pub test: String,
    pub incident_id: IncidentId,
    /// How the first build without it showed it, and when that build started.
    pub attendance: Attendance,
    pub build: BuildRef,
    pub at: Time,
    /// How many builders have not been seen to run it since.
    pub builders: i64,
}

/// Newest first.
pub async fn list(
    db: &mut PgConnection,
    scope: &Scope,
    skip: i64,
    limit: i64,
) -> sqlx::Result<Vec<DisabledTest>> {
    sqlx::query_as!(
        DisabledTest,
        r#"SELECT test AS "test!", incident_id AS "incident_id!: _", attendance AS "attendance!: _", at AS "at!",
                  builders AS "builders!",
                  (SELECT build_ref(slug, number, edition) FROM builds WHERE id = good_after) AS "build!: _"
           FROM (SELECT DISTINCT ON (test, branch) d.*, slug, count(*) OVER (PARTITION BY test, branch) AS builders
                 FROM disabled_tests AS d JOIN builders AS r ON r.id = builder_id
                 WHERE (builder_id = ANY($1) AND branch = ANY($2)) IS NOT FALSE
                 ORDER BY test, branch, at, slug) AS firsts
           ORDER BY at DESC, test, branch OFFSET $3 LIMIT $4"#,
        scope.builders.as_deref() as _,
        scope.branches.as_deref(),
        skip,
        limit,
    )
    .fetch_all(db)
    .await
}
