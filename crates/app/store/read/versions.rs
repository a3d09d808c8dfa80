//! The versions of a pull request before its merge, and their builds.

use botwatch_domain::{BuildId, BuildRef, Outcome, PrNumber};
use sqlx::PgConnection;

use crate::store::Time;

/// This many of a pull request's latest pushes are read, and this many of its latest builds.
const PUSHES: i64 = 50;
const BUILDS: i64 = 500;

pub struct Push {
    pub sha: String,
    pub pushed_at: Option<Time>,
}

/// The pushes up to a time, newest first.
pub async fn pushes(
    db: &mut PgConnection,
    repo: &str,
    pr: PrNumber,
    at: Option<Time>,
) -> sqlx::Result<Vec<Push>> {
    sqlx::query_as!(
        Push,
        "SELECT sha, pushed_at FROM proposals WHERE (pr, repo) = ($2, $1) AND (pushed_at > $3) IS NOT TRUE
         ORDER BY position DESC LIMIT $4",
        repo,
        pr as _,
        at,
        PUSHES,
    )
    .fetch_all(db)
    .await
}

pub struct VersionBuild {
    pub id: BuildId,
    pub name: BuildRef,
    pub revision: Option<String>,
    pub outcome: Outcome,
    pub sort_at: Time,
    pub finished_at: Option<Time>,
}

/// The builds that had finished by a time, newest first.
pub async fn builds(
    db: &mut PgConnection,
    repo: &str,
    pr: PrNumber,
    at: Option<Time>,
) -> sqlx::Result<Vec<VersionBuild>> {
    sqlx::query_as!(
        VersionBuild,
        r#"SELECT b.id AS "id!: _", build_ref(r.slug, b.number, b.edition) AS "name!: _", b.revision,
                  b.outcome AS "outcome!: _", b.sort_at AS "sort_at!", b.finished_at
           FROM (SELECT * FROM builds WHERE pr = $2 OFFSET 0) AS b JOIN builders AS r ON r.id = b.builder_id
           WHERE b.purpose = 'pull' AND (SELECT repo FROM masters WHERE id = r.master_id) = $1
             AND (b.finished_at > $3) IS NOT TRUE
           ORDER BY b.sort_at DESC, r.slug, b.number DESC LIMIT $4"#,
        repo,
        pr as _,
        at,
        BUILDS,
    )
    .fetch_all(db)
    .await
}
