//! The judge's end of its queue. `stale` puts news on it.
//!
//! News of some failures bears on others around them. It is first turned into the span that is due, and
//! that is then taken a slice at a time. So each failure is judged once, however long the span.

use botwatch_domain::{BuildId, BuilderId, CauseId, Span};
use sqlx::PgConnection;

use super::history::Reach;
use super::{CauseSpan, Time};

/// Failures to be judged.
#[derive(Clone, Copy)]
pub struct Due {
    pub span: CauseSpan,
    /// Nothing new is known of the time before this.
    pub news_from: Time,
}

/// Takes all the news of the causes that have the latest `limit` rows, with what was set aside of them.
pub async fn take_news(db: &mut PgConnection, limit: i64) -> sqlx::Result<Vec<CauseSpan>> {
    sqlx::query_as!(
        CauseSpan,
        r#"WITH chosen AS MATERIALIZED (
               SELECT ARRAY(SELECT cause FROM stale WHERE news_from IS NULL ORDER BY until DESC, cause LIMIT $1) AS causes),
           news AS (DELETE FROM stale WHERE cause = ANY((SELECT causes FROM chosen)::bigint[]) AND (news_from IS NULL) IS TRUE
                    RETURNING cause, since, until),
           aside AS (DELETE FROM unjudged WHERE cause = ANY((SELECT causes FROM chosen)::bigint[]) RETURNING cause, since, until)
           SELECT cause AS "of!: _", since AS "first!", until AS "last!" FROM (TABLE news UNION TABLE aside) AS taken"#,
        limit,
    )
    .fetch_all(db)
    .await
}

/// Queues the failures that are within `reach` of some news.
pub async fn add_due(db: &mut PgConnection, news: &[CauseSpan], reach: Reach) -> sqlx::Result<()> {
    let (causes, since, until) = Span::columns(news);
    sqlx::query!(
        "INSERT INTO stale (cause, since, until, news_from)
         SELECT cause, least(since, (SELECT min(at) FROM failures WHERE cause = s.cause AND at >= first)),
                greatest(until, (SELECT max(at) FROM failures WHERE cause = s.cause AND at <= last)), since
         FROM unnest($1::bigint[], $2::timestamptz[], $3::timestamptz[]) AS s (cause, since, until),
              incidents_around(cause, since, until, make_interval(secs => $4), make_interval(secs => $5), $6, $7)",
        causes as _,
        &since,
        &until,
        reach.seconds.0 as f64,
        reach.seconds.1 as f64,
        reach.incidents.0 as i64,
        reach.incidents.1 as i64,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Queues the incidents whose starting odds have changed: those with a build between two times. `None` is no end.
/// The incidents within `judged` already have the new odds.
pub async fn add_taught(
    db: &mut PgConnection,
    (first, last): (Time, Option<Time>),
    judged: &[CauseSpan],
) -> sqlx::Result<()> {
    let (causes, since, until) = Span::columns(judged);
    sqlx::query!(
        "INSERT INTO stale (cause, since, until, news_from)
         SELECT i.cause, min(first_at), max(first_at), '9999-01-01' FROM incidents AS i
         LEFT JOIN unnest($3::bigint[], $4::timestamptz[], $5::timestamptz[]) AS judged (cause, since, until)
             ON judged.cause = i.cause AND first_at <= until AND last_at >= since
         WHERE last_at >= $1 AND (first_at <= $2) IS NOT FALSE AND judged.cause IS NULL
         GROUP BY i.cause",
        first,
        last,
        causes as _,
        &since,
        &until,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Takes the oldest `days` that are due, of up to `limit` causes, as whole incidents.
///
/// The many causes of one build are always taken in the same order. Their rows then lie together on disk, and a
/// later round rewrites a few pages and not a little of every page.
pub async fn take_due(db: &mut PgConnection, days: i32, limit: i64) -> sqlx::Result<Vec<Due>> {
    let query = sqlx::query!(
        r#"WITH bound AS MATERIALIZED (
               SELECT min(since) + make_interval(days => $1) AS edge FROM stale WHERE news_from IS NOT NULL),
           chosen AS MATERIALIZED (
               SELECT DISTINCT cause FROM (
                   SELECT cause FROM stale WHERE news_from IS NOT NULL AND since < (TABLE bound)
                   ORDER BY since, cause LIMIT $2) AS oldest),
           queued AS MATERIALIZED (
               SELECT s.*, edge, news_from IS NOT NULL AND since < edge AS is_taken
               FROM bound, chosen, LATERAL (SELECT * FROM stale WHERE cause = chosen.cause OFFSET 0) AS s),
           taken AS (DELETE FROM stale WHERE id = ANY(ARRAY(SELECT id FROM queued WHERE is_taken))),
           rest AS (
               INSERT INTO stale (cause, since, until, news_from)
               SELECT cause, edge, until, news_from FROM queued WHERE is_taken AND until >= edge),
           due AS (
               SELECT cause, min(since) FILTER (WHERE is_taken) AS since,
                      max(least(until, edge)) FILTER (WHERE is_taken) AS until,
                      min(coalesce(news_from, since)) AS news_from
               FROM queued GROUP BY cause)
           SELECT cause AS "cause!: CauseId", first AS "first!", last AS "last!", news_from AS "news_from!"
           FROM due, whole_incidents(cause, since, until) ORDER BY since, cause"#,
        days,
        limit,
    );
    let due = query.map(|row| Due {
        span: Span::new(row.cause, row.first, row.last),
        news_from: row.news_from,
    });
    due.fetch_all(db).await
}

pub async fn set_aside(db: &mut PgConnection, due: Due, reason: &str) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO unjudged AS old VALUES ($1, $2, $3, $4) ON CONFLICT (cause) DO UPDATE
         SET (since, until, reason, seen_at) = (least(old.since, $2), greatest(old.until, $3), $4, now())",
        due.span.of as _,
        due.span.first.min(due.news_from),
        due.span.last,
        reason,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The builders whose summaries are stale, and those of their builds that have many failures and new verdicts.
///
/// Such a build is left for later while causes of its time still wait, because it is summed up as a whole.
pub async fn take_builders(db: &mut PgConnection) -> sqlx::Result<(Vec<BuilderId>, Vec<BuildId>)> {
    let query = sqlx::query!(
        r#"WITH unfinished AS MATERIALIZED (
               SELECT build_id FROM (SELECT DISTINCT build_id FROM stale_builders) AS queued,
               LATERAL (SELECT sort_at FROM builds WHERE id = build_id OFFSET 0) AS b
               WHERE EXISTS (SELECT FROM stale WHERE sort_at BETWEEN since AND until)),
           taken AS (DELETE FROM stale_builders WHERE (build_id IN (TABLE unfinished)) IS NOT TRUE RETURNING *)
           SELECT ARRAY(SELECT DISTINCT builder_id FROM taken) AS "builders!: Vec<BuilderId>",
                  ARRAY(SELECT DISTINCT build_id FROM taken WHERE build_id IS NOT NULL) AS "builds!: Vec<BuildId>""#
    );
    query
        .map(|row| (row.builders, row.builds))
        .fetch_one(db)
        .await
}

/// Whether any causes wait, and any builders.
pub async fn waiting(db: impl sqlx::PgExecutor<'_>) -> sqlx::Result<(bool, bool)> {
    let query = sqlx::query!(
        r#"SELECT EXISTS (SELECT FROM stale) AS "causes!", EXISTS (SELECT FROM stale_builders) AS "builders!""#
    );
    query
        .map(|row| (row.causes, row.builders))
        .fetch_one(db)
        .await
}
