//! What is needed to compare two builds of a builder.

use botwatch_domain::{BuildId, CauseId, FailureId, Stage};
use sqlx::PgConnection;

use crate::store::Time;

/// The confirmed build with a result that comes before a build on its branch, as far as that was known at a time.
/// Builds are in the order of their code or, where that is not known, of their starts.
pub async fn build_before(
    db: &mut PgConnection,
    build: BuildId,
    at: Option<Time>,
) -> sqlx::Result<Option<BuildId>> {
    sqlx::query_scalar!(
        r#"SELECT coalesce(
               (SELECT id FROM builds
                WHERE builder_id = b.builder_id AND side_branch(branch) = side_branch(b.branch)
                  AND position IS NOT NULL AND (position, number) < (b.position, b.number)
                  AND confirmed AND outcome <> 'void' AND (finished_at > $2) IS NOT TRUE
                ORDER BY position DESC, number DESC LIMIT 1),
               (SELECT id FROM (
                    SELECT * FROM builds WHERE builder_id = b.builder_id AND (sort_at, number) < (b.sort_at, b.number)
                    ORDER BY sort_at DESC, number DESC LIMIT 200) earlier
                WHERE side_branch(branch) = side_branch(b.branch) AND NOT is_proposal(purpose)
                  AND (position > b.position) IS NOT TRUE
                  AND confirmed AND outcome <> 'void' AND (finished_at > $2) IS NOT TRUE
                ORDER BY sort_at DESC, number DESC LIMIT 1)) AS "id: BuildId"
           FROM builds b WHERE id = $1"#,
        build as _,
        at,
    )
    .fetch_one(db)
    .await
}

/// A failure, with how far a build must get to show it.
pub struct StagedFailure {
    pub id: FailureId,
    pub cause: CauseId,
    pub title: String,
    pub test: Option<String>,
    pub stage: Stage,
    pub step: Option<i32>,
}

/// All of a build's failures, by title.
pub async fn failures(db: &mut PgConnection, build: BuildId) -> sqlx::Result<Vec<StagedFailure>> {
    sqlx::query_as!(
        StagedFailure,
        r#"SELECT id, cause, title, test, coalesce(symptom ->> 'stage', 'anywhere') AS "stage!: _", step_number AS step
           FROM failures WHERE build_id = $1 ORDER BY title COLLATE "C", signature"#,
        build as _,
    )
    .fetch_all(db)
    .await
}
