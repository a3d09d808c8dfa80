//! A person's changes.

use botwatch_domain::PrNumber;
use sqlx::PgConnection;

pub struct Authored {
    pub repo: String,
    pub pr: Option<PrNumber>,
    pub sha: Option<String>,
}

/// The latest changes of a commit's author, or of a login, newest first.
pub async fn changes(db: &mut PgConnection, name: &str, limit: i64) -> sqlx::Result<Vec<Authored>> {
    sqlx::query_as!(
        Authored,
        r#"SELECT repo AS "repo!", pr AS "pr: _", sha FROM (
               (SELECT repo, pr, CASE WHEN pr IS NULL THEN sha END AS sha, landed_at AS at FROM commits
                WHERE lower(left(author, 200)) = lower($1) ORDER BY coalesce(landed_at, 'epoch') DESC LIMIT $2)
               UNION ALL
               (SELECT repo, number, NULL, opened_at FROM pulls WHERE lower(left(author, 200)) = lower($1) ORDER BY number DESC LIMIT $2)) own
           GROUP BY repo, pr, sha ORDER BY max(at) DESC NULLS LAST, pr DESC, sha LIMIT $2"#,
        name,
        limit,
    )
    .fetch_all(db)
    .await
}
