//! Tests that failed, and passed when their build tried them again.

use botwatch_domain::{BuildId, BuildRef};
use sqlx::PgConnection;

use super::Scope;

/// A summary looks through no more than this many of the latest retries.
const SCAN: i64 = 2000;

pub struct RetriedTest {
    pub test: String,
    pub builds: i64,
    pub latest: BuildRef,
}

pub async fn of_build(db: &mut PgConnection, build: BuildId) -> sqlx::Result<Vec<String>> {
    let query = sqlx::query_scalar!(
        "SELECT DISTINCT test FROM retries WHERE build_id = $1 ORDER BY test LIMIT 100",
        build as _
    );
    query.fetch_all(db).await
}

/// The tests that were retried in most builds on a branch, in the last `days` of the data.
pub async fn most_often(
    db: &mut PgConnection,
    scope: &Scope,
    days: i32,
    limit: i64,
) -> sqlx::Result<Vec<RetriedTest>> {
    sqlx::query_as!(
        RetriedTest,
        r#"SELECT test, count(DISTINCT name) AS "builds!", (array_agg(name ORDER BY at DESC, name))[1] AS "latest!: _"
           FROM (SELECT * FROM retries
                 WHERE at >= (SELECT flakes_since($1))
                 ORDER BY at DESC LIMIT $3) r,
           LATERAL (SELECT build_ref((SELECT slug FROM builders WHERE id = builder_id), number, edition) AS name
                    FROM builds WHERE id = r.build_id AND NOT is_proposal(purpose)
                      AND (builder_id = ANY($4) AND side_branch(branch) = ANY($5)) IS NOT FALSE OFFSET 0) b
           GROUP BY test ORDER BY 2 DESC, test LIMIT $2"#,
        days,
        limit,
        SCAN,
        scope.builders.as_deref() as _,
        scope.branches.as_deref(),
    )
    .fetch_all(db)
    .await
}
