//! The commit that someone's own run stands on.

use botwatch_domain::{BuildId, CauseId, IncidentId, MasterId, MessageKey, PrNumber};
use sqlx::PgConnection;

use crate::store::Time;

pub struct Base {
    pub sha: String,
    pub repo: String,
    pub pr: Option<PrNumber>,
    pub landed_at: Option<Time>,
    /// Where a master saw it.
    pub master_id: Option<MasterId>,
    pub position: Option<i64>,
    pub branch: Option<String>,
}

/// The commits whose SHAs start with `sha`: none, one, or two of several. Given no SHA, the newest on a
/// repository's main branch.
pub async fn find(db: &mut PgConnection, repo: &str, sha: Option<&str>) -> sqlx::Result<Vec<Base>> {
    sqlx::query_as!(
        Base,
        r#"SELECT c.sha AS "sha!", c.repo AS "repo!", pr AS "pr: _", landed_at,
                  master_id AS "master_id?: _", position AS "position?", branch AS "branch?"
           FROM ((SELECT * FROM commits WHERE sha >= $2 AND sha < $2 || '~' ORDER BY sha LIMIT 2)
                 UNION ALL
                 SELECT * FROM commits WHERE $2 IS NULL AND sha = coalesce(
                     (SELECT sha FROM (SELECT * FROM branches WHERE (repo, name) = ($1, '') ORDER BY id LIMIT 1) b, LATERAL (
                          SELECT sha FROM changes WHERE master_id = b.master_id AND branch_id = b.id ORDER BY position DESC LIMIT 1) newest),
                     (SELECT sha FROM commits WHERE landed_at <= now() AND repo = $1 ORDER BY landed_at DESC LIMIT 1))) c
           LEFT JOIN LATERAL (SELECT * FROM changes WHERE sha = c.sha ORDER BY side_branch(branch), position LIMIT 1) seen ON true"#,
        repo,
        sha,
    )
    .fetch_all(db)
    .await
}

/// Where a build shows a cause, and the incident that the failure is in.
pub struct FailureInBuild {
    pub log_ordinal: Option<i32>,
    pub text_key: Option<MessageKey>,
    pub incident_id: Option<IncidentId>,
}

pub async fn failure_in(
    db: &mut PgConnection,
    build: BuildId,
    cause: CauseId,
) -> sqlx::Result<Option<FailureInBuild>> {
    sqlx::query_as!(
        FailureInBuild,
        r#"SELECT log_ordinal, text_key AS "text_key: _",
                  (SELECT incident_id FROM verdicts WHERE failure_id = f.id) AS "incident_id: _"
           FROM (SELECT id, cause, log_ordinal, text_key FROM failures WHERE build_id = $1 OFFSET 0) f
           WHERE cause = $2 LIMIT 1"#,
        build as _,
        cause as _,
    )
    .fetch_optional(db)
    .await
}
