//! The changes that revert, reland, fix or backport one another.

use botwatch_domain::{PrNumber, Relation};
use sqlx::PgConnection;

use crate::store::Time;

/// A change that bears on the change asked about or, if not `inbound`, that the change asked about bears on.
pub struct Relative {
    pub relation: Relation,
    pub inbound: bool,
    pub sha: Option<String>,
    pub pr: Option<PrNumber>,
    pub title: Option<String>,
    pub author: Option<String>,
    pub landed_at: Option<Time>,
}

/// The reverts, relands and fixes. Where a master reported the change, only a commit that the master reported on the
/// same branch counts.
pub async fn mentioned(
    db: &mut PgConnection,
    repo: &str,
    pr: Option<PrNumber>,
    shas: &[&str],
) -> sqlx::Result<Vec<Relative>> {
    sqlx::query_as!(
        Relative,
        r#"SELECT relation AS "relation!: _", inbound AS "inbound!", sha, pr AS "pr: _", title, author, landed_at FROM (
               SELECT m.relation, true AS inbound, c.sha, c.pr, c.title, c.author, c.landed_at
               FROM ((SELECT * FROM mentions WHERE target_pr = $2 AND relation <> 'cites' LIMIT 50)
                     UNION ALL
                     (SELECT m.* FROM unnest($3::text[]) AS own (sha) JOIN mentions m
                          ON left(m.target_sha, 7) = left(own.sha, 7) AND m.target_sha IS NOT NULL
                         AND starts_with(own.sha, m.target_sha) LIMIT 50)) m
               JOIN commits c ON c.sha = m.sha WHERE c.repo = $1 AND c.sha <> ALL($3) AND m.relation <> 'cites'
                 AND NOT (m.relation = 'fixes' AND has_disabled_a_test(m.sha))
                 AND (NOT EXISTS (SELECT FROM changes WHERE sha = ANY($3))
                      OR ARRAY(SELECT side_branch(branch) FROM changes WHERE sha = c.sha)
                         && ARRAY(SELECT side_branch(branch) FROM changes WHERE sha = ANY($3)))
               UNION
               SELECT m.relation, false, c.sha, coalesce(c.pr, m.target_pr), c.title, c.author, c.landed_at
               FROM mentions m LEFT JOIN LATERAL (
                   SELECT * FROM commits WHERE sha >= m.target_sha AND sha < m.target_sha || '~'
                   UNION ALL SELECT * FROM commits WHERE pr = m.target_pr AND repo = $1 LIMIT 1) c ON true
               WHERE m.sha = ANY($3) AND m.relation <> 'cites' AND (c.sha IS NOT NULL OR m.target_pr IS NOT NULL)
                 AND NOT (m.relation = 'fixes' AND has_disabled_a_test(m.sha))) relatives
           ORDER BY inbound, landed_at, sha, pr, relation"#,
        repo,
        pr as _,
        shas as _,
    )
    .fetch_all(db)
    .await
}

/// The commits on side branches that were cherry-picked from a change or repeat its pull request's number, and the
/// change's own originals if it is such a commit.
pub async fn backports(
    db: &mut PgConnection,
    repo: &str,
    pr: Option<PrNumber>,
    shas: &[&str],
) -> sqlx::Result<Vec<Relative>> {
    sqlx::query_as!(
        Relative,
        r#"SELECT 'backports' AS "relation!: _", inbound AS "inbound!", sha, pr AS "pr: _", title, author, landed_at
           FROM (
               (SELECT true AS inbound, sha AS backport, * FROM commits WHERE picked_from(message) = ANY($2) LIMIT 50)
               UNION
               (SELECT true, sha, * FROM commits WHERE original_pr = $3 LIMIT 50)
               UNION ALL
               SELECT false, own.sha, original.* FROM commits AS own,
               LATERAL (SELECT * FROM commits WHERE sha = picked_from(own.message)
                        UNION ALL SELECT * FROM commits WHERE (pr, repo) = (own.original_pr, own.repo)
                        LIMIT 1) AS original
               WHERE own.sha = ANY($2)) AS picks
           WHERE repo = $1 AND sha <> ALL($2)
             AND (SELECT max(side_branch(branch)) FROM changes WHERE sha = picks.backport) <> ''
           ORDER BY sha"#,
        repo,
        shas as _,
        pr as _,
    )
    .fetch_all(db)
    .await
}
