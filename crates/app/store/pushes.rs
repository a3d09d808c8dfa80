//! The commits that merges brought with them, and those that force-pushes dropped.
//!
//! A build has the commits of the rows of `branches` that its `codebases` name. Dropped commits move to a
//! row of their own, which only their own builds name. So no later build has them, whatever its position.

use botwatch_domain::{BranchId, MasterId, PrNumber, Span};
use sqlx::PgConnection;

use super::Time;

/// A commit on a branch, as far as is needed to tell what its push did.
pub struct Landing {
    pub branch_id: BranchId,
    pub position: i64,
    pub sha: String,
    pub pr: Option<PrNumber>,
    /// It is the merge commit of its pull request.
    pub is_merge: bool,
    pub seen_at: Option<Time>,
    pub title: String,
    /// A hash of its author, message and files, which a rebase keeps.
    pub content: String,
    /// Its message has a pull request's number or a `Change-Id`, so no other change has that message.
    pub is_named: bool,
}

/// The commits in a span of a master's changes that have not been dropped, by branch and then by position.
pub async fn landings(
    db: &mut PgConnection,
    span: Span<MasterId, i64>,
) -> sqlx::Result<Vec<Landing>> {
    sqlx::query_as!(
        Landing,
        r#"SELECT branch_id, position, changes.sha, pr, seen_at, title,
                  starts_with(message, 'Merge pull request #') AS "is_merge!",
                  md5((author, message, files)::text) AS "content!",
                  pr IS NOT NULL AND came_with_pr IS NULL OR message LIKE E'%\nChange-Id: %' AS "is_named!"
           FROM changes, LATERAL (SELECT * FROM commits WHERE sha = changes.sha LIMIT 1) AS c
           WHERE master_id = $1 AND position BETWEEN $2 AND $3 AND stands_on IS NULL
           ORDER BY branch_id, position"#,
        span.of as _,
        span.first,
        span.last,
    )
    .fetch_all(db)
    .await
}

/// Makes some commits a pull request's, though their messages do not name it.
pub async fn credit_to_pull(
    db: &mut PgConnection,
    shas: &[&str],
    pull: PrNumber,
) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE commits SET (pr, came_with_pr) = ($2, $2) WHERE sha = ANY($1) AND came_with_pr IS NULL",
        shas as _,
        pull as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Takes a branch's commits in a span out of its history, and leaves them to the builds that were of them.
pub async fn drop_commits(
    db: &mut PgConnection,
    branch: BranchId,
    span: Span<MasterId, i64>,
) -> sqlx::Result<()> {
    // Git allows no `~` in a branch's name.
    let dropped = sqlx::query_scalar!(
        "INSERT INTO branches (master_id, repo, name)
         SELECT master_id, repo, name || '~' || $2::bigint FROM branches WHERE id = $1 RETURNING id",
        branch as _,
        span.first,
    )
    .fetch_one(&mut *db)
    .await?;
    // Commits in the span that an earlier force-push dropped stood on those that are dropped now.
    sqlx::query!(
        "WITH moved AS (
             UPDATE changes SET
                 branch_id = CASE WHEN branch_id = $4 THEN $5 ELSE branch_id END,
                 stands_on = array_append(coalesce(stands_on, ARRAY[branch_id]), $5)
             WHERE master_id = $1 AND position BETWEEN $2 AND $3 AND coalesce(stands_on[1], branch_id) = $4)
         UPDATE builds SET codebases = array_append(codebases, $5)
         WHERE builder_id = ANY(ARRAY(SELECT id FROM builders WHERE master_id = $1))
           AND position BETWEEN $2 AND $3 AND $4 = ANY(codebases)",
        span.of as _,
        span.first,
        span.last,
        branch as _,
        dropped as _,
    )
    .execute(db)
    .await?;
    Ok(())
}
