//! A person's changes.

use botwatch_domain::PrNumber;
use sqlx::PgConnection;

#[derive(PartialEq)]
pub struct Authored {
    pub repo: String,
    pub pr: Option<PrNumber>,
    pub sha: Option<String>,
}

/// The latest changes of a commit's author, or of a login, newest first.
///
/// A pull request that only a master tells of is by whoever pushed its first version.
pub async fn changes(db: &mut PgConnection, name: &str, limit: i64) -> sqlx::Result<Vec<Authored>> {
    sqlx::query_as!(
        Authored,
        r#"SELECT repo AS "repo!", pr AS "pr: _", sha FROM (
               (SELECT repo, pr, CASE WHEN pr IS NULL THEN sha END AS sha, landed_at AS at FROM commits
                WHERE lower(left(author, 200)) = lower($1) ORDER BY coalesce(landed_at, 'epoch') DESC LIMIT $2)
               UNION ALL
               (SELECT repo, number, NULL, opened_at FROM pulls
                WHERE lower(left(author, 200)) = lower($1) ORDER BY number DESC LIMIT $2)
               UNION ALL
               (SELECT repo, pr, NULL, (SELECT max(pushed_at) FROM proposals WHERE (pr, repo) = (own.pr, own.repo))
                FROM proposals AS own
                WHERE lower(left(author, 200)) = lower($1)
                  AND position = (SELECT min(position) FROM proposals WHERE (pr, repo) = (own.pr, own.repo))
                ORDER BY position DESC LIMIT $2)) own
           GROUP BY repo, pr, sha ORDER BY max(at) DESC NULLS LAST, pr DESC, sha LIMIT $2"#,
        name,
        limit,
    )
    .fetch_all(db)
    .await
}

/// A person's changes, of any age, whose breaks are still open or were over only within the last week.
///
/// The week lets a feed tell of the end of an old break.
pub async fn culprits(
    db: &mut PgConnection,
    name: &str,
    limit: i64,
) -> sqlx::Result<Vec<Authored>> {
    sqlx::query_as!(
        Authored,
        r#"WITH breaks AS MATERIALIZED (
               SELECT culprit_sha FROM incidents WHERE state <> 'over' AND label = 'real' AND lead_id IS NULL
               UNION
               SELECT culprit_sha FROM incidents
               WHERE label = 'real' AND lead_id IS NULL AND last_at > now() - interval '7 days')
           SELECT repo AS "repo!", pr AS "pr: _", CASE WHEN pr IS NULL THEN sha END AS sha
           FROM breaks, LATERAL (SELECT * FROM commits WHERE sha = culprit_sha OFFSET 0) AS culprit
           WHERE lower(left(author, 200)) = lower($1)
              OR (SELECT lower(left(author, 200)) FROM pulls WHERE (number, repo) = (culprit.pr, culprit.repo))
                 = lower($1)
           ORDER BY landed_at DESC NULLS LAST, culprit.sha LIMIT $2"#,
        name,
        limit,
    )
    .fetch_all(db)
    .await
}
