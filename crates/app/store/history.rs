//! What the judge reads.

use std::collections::HashSet;
use std::sync::Arc;

use botwatch_verdict::{REACH, Symptom};
use chrono::{DateTime, Utc};
use sqlx::PgConnection;
use sqlx::types::Json;

use super::stale::Stale;

/// Widens each span to hold the whole of every stored incident that it overlaps.
pub async fn widen(db: &mut PgConnection, spans: &[Stale]) -> sqlx::Result<Vec<Stale>> {
    let (causes, since, until) = Stale::columns(spans);
    sqlx::query_as!(
        Stale,
        r#"SELECT cause AS "cause!", least(since, first) AS "since!", greatest(until, last) AS "until!"
           FROM unnest($1::bigint[], $2::timestamptz[], $3::timestamptz[]) AS s (cause, since, until),
           LATERAL (SELECT min(first_at) AS first, max(last_at) AS last FROM incidents
                    WHERE cause = s.cause AND last_at >= since AND first_at <= until) AS i"#,
        &causes,
        &since,
        &until,
    )
    .fetch_all(db)
    .await
}

/// The causes of some builds' failures, each with the span of its failures in them.
pub async fn causes_in(db: &mut PgConnection, builds: &[i64]) -> sqlx::Result<Vec<Stale>> {
    sqlx::query_as!(
        Stale,
        r#"SELECT cause, min(at) AS "since!", max(at) AS "until!" FROM failures WHERE build_id = ANY($1) GROUP BY cause"#,
        builds,
    )
    .fetch_all(db)
    .await
}

/// How many failures each span holds, in order.
pub async fn count_failures(db: &mut PgConnection, spans: &[Stale]) -> sqlx::Result<Vec<i64>> {
    let (causes, since, until) = Stale::columns(spans);
    sqlx::query_scalar!(
        r#"SELECT (SELECT count(*) FROM failures WHERE cause = s.cause AND at BETWEEN since AND until) AS "count!"
           FROM unnest($1::bigint[], $2::timestamptz[], $3::timestamptz[]) WITH ORDINALITY AS s (cause, since, until, n) ORDER BY n"#,
        &causes,
        &since,
        &until,
    )
    .fetch_all(db)
    .await
}

pub struct Failure {
    pub id: i64,
    pub cause: i64,
    pub signature: i64,
    pub build_id: Option<i64>,
    pub builder_id: Option<i32>,
    pub text_key: Option<i64>,
    pub step_number: Option<i32>,
    pub at: DateTime<Utc>,
    /// Shared by all that have the same one, which in a wide incident are thousands.
    pub symptom: Arc<Symptom>,
}

pub async fn failures(db: &mut PgConnection, spans: &[Stale]) -> sqlx::Result<Vec<Failure>> {
    let (causes, since, until) = Stale::columns(spans);
    let mut symptoms = HashSet::new();
    let query = sqlx::query!(
        r#"SELECT id, f.cause, signature, build_id, builder_id, text_key, step_number, symptom AS "symptom: Json<Arc<Symptom>>", at
           FROM unnest($1::bigint[], $2::timestamptz[], $3::timestamptz[]) AS s (cause, since, until),
           LATERAL (SELECT * FROM failures WHERE cause = s.cause AND at BETWEEN since AND until OFFSET 0) AS f"#,
        &causes,
        &since,
        &until,
    );
    let query = query.map(move |row| {
        let symptom = Arc::clone(symptoms.get(&row.symptom.0).unwrap_or(&row.symptom.0));
        symptoms.insert(Arc::clone(&symptom));
        Failure {
            id: row.id,
            cause: row.cause,
            signature: row.signature,
            build_id: row.build_id,
            builder_id: row.builder_id,
            text_key: row.text_key,
            step_number: row.step_number,
            at: row.at,
            symptom,
        }
    });
    query.fetch_all(db).await
}

pub struct Report {
    pub key: i64,
    pub author: Option<String>,
    pub pr: Option<i32>,
    pub sent_at: Option<DateTime<Utc>>,
}

pub async fn reports(db: &mut PgConnection, keys: &[i64]) -> sqlx::Result<Vec<Report>> {
    let query = sqlx::query_as!(
        Report,
        "SELECT key, author, pr, sent_at FROM texts WHERE key = ANY($1)",
        keys
    );
    query.fetch_all(db).await
}

pub struct Builder {
    pub id: i32,
    pub slug: String,
    pub master_id: i32,
    pub repo: String,
}

pub async fn builders(db: &mut PgConnection, ids: &[i32]) -> sqlx::Result<Vec<Builder>> {
    sqlx::query_as!(
        Builder,
        "SELECT b.id, slug, master_id, repo FROM builders AS b JOIN masters AS m ON m.id = master_id
         WHERE b.id = ANY($1) ORDER BY slug",
        ids,
    )
    .fetch_all(db)
    .await
}

pub struct Build {
    pub id: i64,
    pub builder_id: i32,
    pub number: i64,
    pub edition: i16,
    pub outcome: String,
    pub confirmed: bool,
    pub worker: Option<String>,
    pub sort_at: DateTime<Utc>,
    pub finished_at: Option<DateTime<Utc>>,
    pub position: Option<i64>,
    pub projects: String,
    pub pr: Option<i32>,
    pub stage: Option<i16>,
    pub last_step: Option<i32>,
}

/// Each builder's builds over a span of time, and on either side as far as the engine can look:
/// to its reach, or to a pass that was known before any build beyond it can have been.
pub async fn builds(
    db: &mut PgConnection,
    builders: &[i32],
    since: &[DateTime<Utc>],
    until: &[DateTime<Utc>],
) -> sqlx::Result<Vec<Build>> {
    sqlx::query_as!(
        Build,
        r#"WITH wide AS MATERIALIZED (
               SELECT builder_id,
                   coalesce(
                       (SELECT sort_at FROM (SELECT * FROM builds WHERE builder_id = s.builder_id AND sort_at < since
                                             ORDER BY sort_at DESC LIMIT $4) AS b WHERE outcome = 'passed' AND finished_at <= since LIMIT 1),
                       (SELECT sort_at FROM builds WHERE builder_id = s.builder_id AND sort_at < since ORDER BY sort_at DESC OFFSET $4 LIMIT 1),
                       '-infinity') AS since,
                   coalesce(
                       (SELECT greatest(sort_at, finished_at) FROM (SELECT * FROM builds WHERE builder_id = s.builder_id AND sort_at > until
                                             ORDER BY sort_at LIMIT $4) AS b WHERE outcome = 'passed' LIMIT 1),
                       (SELECT sort_at FROM builds WHERE builder_id = s.builder_id AND sort_at > until ORDER BY sort_at OFFSET $4 LIMIT 1),
                       'infinity') AS until
               FROM unnest($1::integer[], $2::timestamptz[], $3::timestamptz[]) AS s (builder_id, since, until)),
           merged AS (SELECT builder_id, unnest(range_agg(tstzrange(since, until, '[]'))) AS span FROM wide GROUP BY builder_id)
           SELECT id, b.builder_id, number, edition, outcome, confirmed, worker, sort_at, finished_at, position,
               array_to_string(projects, ',') AS "projects!", pr, stage, last_step
           FROM merged, LATERAL (SELECT * FROM builds WHERE builder_id = merged.builder_id AND sort_at BETWEEN lower(span) AND upper(span)
                               AND NOT refuted ORDER BY sort_at, number) AS b"#,
        builders,
        since,
        until,
        REACH,
    )
    .fetch_all(db)
    .await
}

pub struct Commit {
    pub master_id: i32,
    pub position: i64,
    pub branch: String,
    pub projects: Vec<String>,
    pub sha: String,
    pub pr: Option<i32>,
    pub title: String,
    pub landed_at: Option<DateTime<Utc>>,
    pub files: Vec<String>,
}

/// The commits in spans of masters' positions.
pub async fn commits(
    db: &mut PgConnection,
    masters: &[i32],
    first: &[i64],
    last: &[i64],
) -> sqlx::Result<Vec<Commit>> {
    sqlx::query_as!(
        Commit,
        "SELECT c.* FROM unnest($1::integer[], $2::bigint[], $3::bigint[]) AS s (master_id, first, last),
         LATERAL (SELECT master_id, position, branch, projects, sha, pr, title, landed_at, files
                  FROM changes, LATERAL (SELECT pr, title, landed_at, files FROM commits WHERE sha = changes.sha LIMIT 1) AS c
                  WHERE master_id = s.master_id AND position BETWEEN first AND last OFFSET 0) AS c",
        masters,
        first,
        last,
    )
    .fetch_all(db)
    .await
}

pub struct Pull {
    pub repo: String,
    pub number: i32,
    pub sha: Option<String>,
    pub title: Option<String>,
    pub landed_at: Option<DateTime<Utc>>,
    pub files: Option<Vec<String>>,
    pub files_at: Option<DateTime<Utc>>,
}

/// Pull requests, each as the commit that it first landed as, if that is known.
pub async fn pulls(
    db: &mut PgConnection,
    repos: &[&str],
    numbers: &[i32],
) -> sqlx::Result<Vec<Pull>> {
    sqlx::query_as!(
        Pull,
        r#"SELECT n.repo AS "repo!", n.number AS "number!", c.sha AS "sha?", coalesce(c.title, p.title) AS title, c.landed_at AS "landed_at?",
               coalesce(c.files, p.files) AS files, CASE WHEN c.sha IS NULL THEN p.files_at END AS files_at
           FROM unnest($1::text[], $2::integer[]) AS n (repo, number)
           LEFT JOIN LATERAL (SELECT * FROM pulls WHERE (number, repo) = (n.number, n.repo) LIMIT 1) AS p ON true
           LEFT JOIN LATERAL (SELECT * FROM commits WHERE (pr, repo) = (n.number, n.repo)
                              ORDER BY confirmed DESC, landed_at, sha LIMIT 1) AS c ON true"#,
        repos as _,
        numbers,
    )
    .fetch_all(db)
    .await
}

/// What the commit `sha` says of an earlier change.
pub struct Mention {
    pub relation: String,
    pub target_pr: Option<i32>,
    pub target_sha: Option<String>,
    pub sha: String,
    pub repo: String,
    pub pr: Option<i32>,
    pub landed_at: Option<DateTime<Utc>>,
    pub confirmed: bool,
}

/// The mentions that some commits make, and those that may be of them or of some pull requests.
pub async fn mentions(
    db: &mut PgConnection,
    shas: &[&str],
    prs: &[i32],
) -> sqlx::Result<Vec<Mention>> {
    sqlx::query_as!(
        Mention,
        "SELECT relation, target_pr, target_sha, m.sha, repo, pr, landed_at, confirmed
         FROM mentions AS m, LATERAL (SELECT * FROM commits WHERE sha = m.sha LIMIT 1) AS c
         WHERE m.sha = ANY($1) OR target_pr = ANY($2)
             OR target_sha IS NOT NULL AND left(target_sha, 7) = ANY(ARRAY(SELECT left(unnest($1), 7)))
         ORDER BY landed_at, m.sha, relation DESC",
        shas as _,
        prs,
    )
    .fetch_all(db)
    .await
}
