//! The judge's queue. Each function here names the failures that some new evidence bears on.

use chrono::{DateTime, Utc};
use sqlx::PgConnection;

use botwatch_verdict::REACH;

/// Marks failures by their causes and dates.
pub async fn causes(
    db: &mut PgConnection,
    causes: &[i64],
    dates: &[DateTime<Utc>],
) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO stale (cause, since, until)
         SELECT cause, min(at), max(at) FROM unnest($1::bigint[], $2::timestamptz[]) AS f (cause, at)
         GROUP BY cause, date_trunc('week', at)",
        causes,
        dates,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Marks every failure, or those of one build, or those with one of some signatures or causes.
pub async fn matching(
    db: &mut PgConnection,
    build: Option<i64>,
    signatures: Option<&[i64]>,
) -> sqlx::Result<u64> {
    let count = sqlx::query_scalar!(
        r#"WITH matched AS (
               SELECT cause, at FROM failures
               WHERE ($1::bigint IS NULL OR build_id = $1) AND ($2::bigint[] IS NULL OR signature = ANY($2) OR cause = ANY($2))),
           marked AS (INSERT INTO stale (cause, since, until)
                      SELECT cause, min(at), max(at) FROM matched GROUP BY cause, date_trunc('week', at))
           SELECT count(*) AS "count!" FROM matched"#,
        build,
        signatures,
    );
    Ok(count.fetch_one(db).await? as u64)
}

/// Marks the failures whose streaks these builds may begin, continue or end: those on the same
/// builder, out to a pass on either side that was known before any build beyond it can have been.
/// A build known only from the bot's comment bears on the one before it, and no further.
pub async fn around(db: &mut PgConnection, builds: &[i64]) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH spans AS (
             SELECT builder_id, min(sort_at) AS since, max(sort_at) AS until, min(finished_at) AS known,
                    CASE WHEN bool_or(confirmed OR pr IS NULL) THEN $2::bigint ELSE 0 END AS reach
             FROM builds WHERE id = ANY($1) GROUP BY builder_id, date_trunc('week', sort_at)),
         builders AS (INSERT INTO stale_builders (builder_id) SELECT DISTINCT builder_id FROM spans),
         wide AS MATERIALIZED (
             SELECT builder_id,
                 coalesce(
                     (SELECT sort_at FROM (SELECT * FROM builds WHERE builder_id = s.builder_id AND sort_at < since
                                           ORDER BY sort_at DESC LIMIT reach) AS b WHERE outcome = 'passed' AND finished_at <= known LIMIT 1),
                     (SELECT sort_at FROM builds WHERE builder_id = s.builder_id AND sort_at < since ORDER BY sort_at DESC OFFSET reach LIMIT 1),
                     '-infinity') AS since,
                 coalesce(
                     (SELECT greatest(sort_at, finished_at) FROM (SELECT * FROM builds WHERE builder_id = s.builder_id AND sort_at > until
                                           ORDER BY sort_at LIMIT reach) AS b WHERE outcome = 'passed' LIMIT 1),
                     (SELECT sort_at FROM builds WHERE builder_id = s.builder_id AND sort_at > until ORDER BY sort_at OFFSET reach LIMIT 1),
                     'infinity') AS until
             FROM spans AS s)
         INSERT INTO stale (cause, since, until)
         SELECT cause, min(at), max(at) FROM wide,
         LATERAL (SELECT cause, at FROM failures WHERE builder_id = wide.builder_id AND at BETWEEN since AND until OFFSET 0) AS f
         GROUP BY cause, date_trunc('week', at)",
        builds,
        REACH,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The builds that were the first to have any of a master's changes from `first` to `last`.
pub async fn builds_of_span(
    db: &mut PgConnection,
    master: i32,
    first: i64,
    last: i64,
) -> sqlx::Result<Vec<i64>> {
    sqlx::query_scalar!(
        r#"SELECT b.id AS "id!" FROM builders AS r, LATERAL (
               (SELECT id FROM builds WHERE builder_id = r.id AND position BETWEEN $2 AND $3)
               UNION ALL (SELECT id FROM builds WHERE builder_id = r.id AND position > $3 ORDER BY position LIMIT 1)) AS b
           WHERE master_id = $1"#,
        master,
        first,
        last,
    )
    .fetch_all(db)
    .await
}

/// The builds that were the first to have the changes that the commits `shas` revert or fix.
pub async fn builds_of_mentioned(db: &mut PgConnection, shas: &[String]) -> sqlx::Result<Vec<i64>> {
    sqlx::query_scalar!(
        "SELECT b.id FROM mentioned AS m JOIN changes AS c ON c.sha = m.target JOIN builders AS r USING (master_id),
         LATERAL (SELECT id FROM builds WHERE builder_id = r.id AND position >= c.position ORDER BY position LIMIT 1) AS b
         WHERE m.sha = ANY($1)",
        shas,
    )
    .fetch_all(db)
    .await
}

/// Marks the failures that the bot blamed on some pull requests, or on what some commits revert or fix.
pub async fn blamed_on(
    db: &mut PgConnection,
    prs: &[i32],
    mentioned_by: &[String],
) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO stale (cause, since, until)
         SELECT cause, min(at), max(at) FROM failures WHERE build_id = ANY(ARRAY(
             SELECT id FROM builds WHERE pr = ANY($1::integer[]
                 || ARRAY(SELECT target_pr FROM mentions WHERE sha = ANY($2))
                 || ARRAY(SELECT pr FROM mentioned AS m JOIN commits AS c ON c.sha = m.target WHERE m.sha = ANY($2)))))
         GROUP BY cause, date_trunc('week', at)",
        prs,
        mentioned_by,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn builders(db: &mut PgConnection, builders: &[i32]) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO stale_builders (builder_id) SELECT DISTINCT unnest($1::integer[])",
        builders
    )
    .execute(db)
    .await?;
    Ok(())
}

/// A cause's failures over a span of time.
#[derive(Clone, Copy)]
pub struct Stale {
    pub cause: i64,
    pub since: DateTime<Utc>,
    pub until: DateTime<Utc>,
}

impl Stale {
    pub(super) fn columns(spans: &[Self]) -> (Vec<i64>, Vec<DateTime<Utc>>, Vec<DateTime<Utc>>) {
        spans
            .iter()
            .map(|span| (span.cause, span.since, span.until))
            .collect()
    }
}

/// Takes up to `limit` causes off the queue, as far as they are stale in the newest `days` of it.
pub async fn take(db: &mut PgConnection, days: i32, limit: i64) -> sqlx::Result<Vec<Stale>> {
    sqlx::query_as!(
        Stale,
        r#"WITH slice AS MATERIALIZED (
               SELECT id, cause, until FROM stale WHERE until >= (SELECT max(until) FROM stale) - make_interval(days => $1)),
           chosen AS (SELECT cause FROM slice GROUP BY cause ORDER BY max(until) DESC, cause LIMIT $2),
           taken AS (DELETE FROM stale WHERE id = ANY(ARRAY(SELECT id FROM slice JOIN chosen USING (cause))) RETURNING *)
           SELECT cause AS "cause!", min(since) AS "since!", max(until) AS "until!" FROM taken GROUP BY cause"#,
        days,
        limit,
    )
    .fetch_all(db)
    .await
}

pub async fn take_builders(db: &mut PgConnection) -> sqlx::Result<Vec<i32>> {
    sqlx::query_scalar!(r#"WITH taken AS (DELETE FROM stale_builders RETURNING builder_id) SELECT DISTINCT builder_id AS "id!" FROM taken"#)
        .fetch_all(db)
        .await
}

/// Whether the judge has anything to do.
pub async fn any(db: &sqlx::PgPool) -> sqlx::Result<bool> {
    sqlx::query_scalar!(
        r#"SELECT EXISTS (SELECT FROM stale) OR EXISTS (SELECT FROM stale_builders) AS "any!""#
    )
    .fetch_one(db)
    .await
}
