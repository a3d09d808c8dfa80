//! Puts news on the judge's queue. Each function here names the failures that some new evidence bears on.

use botwatch_domain::{BuildId, BuilderId, CauseId, MasterId, PrNumber, SignatureId, Span};
use botwatch_verdict::REACH;
use sqlx::PgConnection;

use super::Time;
use super::summaries::MANY_FAILURES;

/// Marks failures by their causes and dates.
pub async fn causes(db: &mut PgConnection, causes: &[CauseId], dates: &[Time]) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO stale (cause, since, until)
         SELECT cause, min(at), max(at) FROM unnest($1::bigint[], $2::timestamptz[]) AS f (cause, at)
         GROUP BY cause, date_trunc('week', at)",
        causes as _,
        dates,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Marks every failure, or those of one build, or those with one of some signatures or causes.
pub async fn matching(
    db: &mut PgConnection,
    build: Option<BuildId>,
    signatures: Option<&[SignatureId]>,
) -> sqlx::Result<u64> {
    let count = sqlx::query_scalar!(
        r#"WITH matched AS (
               SELECT cause, at FROM failures
               WHERE ($1::bigint IS NULL OR build_id = $1) AND ($2::bigint[] IS NULL OR signature = ANY($2) OR cause = ANY($2))),
           marked AS (INSERT INTO stale (cause, since, until)
                      SELECT cause, min(at), max(at) FROM matched GROUP BY cause, date_trunc('week', at))
           SELECT count(*) AS "count!" FROM matched"#,
        build as _,
        signatures as _,
    );
    Ok(count.fetch_one(db).await? as u64)
}

/// Marks the failures whose streaks these builds may begin, continue or end, which are those that the
/// engine can see from them.
///
/// Most builds come after all the others of their builder. They then bear only on each cause's latest
/// failure, and on none that a build since has tested again. So a red builder's past is left alone.
pub async fn around(db: &mut PgConnection, builds: &[BuildId]) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH seeds AS MATERIALIZED (
             SELECT builder_id, min(sort_at) AS first_at, min(position) AS first_position,
                    min(known_at(sort_at, finished_at - started_at)) AS first_known
             FROM builds WHERE id = ANY($1) GROUP BY builder_id),
         builders AS (INSERT INTO stale_builders (builder_id) SELECT builder_id FROM seeds),
         seen AS MATERIALIZED (
             SELECT id, builder_id, side_branch(branch) AS side, position, sort_at, stage, last_step,
                    (confirmed AND purpose IN ('landed', 'periodic') AND sort_at < first_at AND (position >= first_position) IS NOT TRUE
                     AND known_at(sort_at, finished_at - started_at) <= first_known) IS TRUE AS is_past
             FROM (SELECT * FROM builds WHERE id = ANY(ARRAY(SELECT DISTINCT id FROM builds_around($1, $2))) OFFSET 0) AS b
             JOIN seeds USING (builder_id) WHERE outcome = 'failed' OR id = ANY($1)),
         ranked AS MATERIALIZED (
             SELECT *, row_number() OVER later AS nth, last_step <= max(last_step) FILTER (WHERE stage = 'test') OVER later AS is_retested
             FROM seen WINDOW later AS (PARTITION BY builder_id, side, is_past, position IS NULL ORDER BY position DESC, sort_at DESC
                                        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)),
         marked AS (
             SELECT DISTINCT ON (cause, builder_id, side, position IS NULL, CASE WHEN NOT is_past THEN id END) cause, at
             FROM ranked, LATERAL (SELECT cause, at FROM failures WHERE build_id = ranked.id OFFSET 0) AS f
             WHERE (is_past AND is_retested) IS NOT TRUE
             ORDER BY cause, builder_id, side, position IS NULL, CASE WHEN NOT is_past THEN id END, nth)
         INSERT INTO stale (cause, since, until) SELECT cause, min(at), max(at) FROM marked GROUP BY cause, date_trunc('week', at)",
        builds as _,
        REACH,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The builds that were the first to have any of a span of a master's changes.
pub async fn builds_of_span(
    db: &mut PgConnection,
    span: Span<MasterId, i64>,
) -> sqlx::Result<Vec<BuildId>> {
    sqlx::query_scalar!(
        r#"WITH sides AS MATERIALIZED (
               SELECT DISTINCT side_branch(branch) AS side FROM changes WHERE master_id = $1 AND position BETWEEN $2 AND $3)
           SELECT b.id AS "id!: _" FROM builders AS r, LATERAL (
               (SELECT id FROM builds WHERE builder_id = r.id AND position BETWEEN $2 AND $3)
               UNION ALL SELECT id FROM sides, first_builds_with(r.id, side, $3 + 1)) AS b
           WHERE master_id = $1"#,
        span.of as _,
        span.first,
        span.last,
    )
    .fetch_all(db)
    .await
}

/// The builds that were the first to have the changes that the commits `shas` revert or fix.
pub async fn builds_of_mentioned(
    db: &mut PgConnection,
    shas: &[String],
) -> sqlx::Result<Vec<BuildId>> {
    sqlx::query_scalar!(
        r#"SELECT b.id AS "id!: _" FROM (SELECT target FROM mentioned WHERE sha = ANY($1) OFFSET 0) AS m,
           LATERAL (SELECT * FROM changes WHERE sha = m.target OFFSET 0) AS c JOIN builders AS r USING (master_id),
           first_builds_with(r.id, side_branch(c.branch), c.position) AS b"#,
        shas,
    )
    .fetch_all(db)
    .await
}

/// Marks the failures that the bot blamed on some pull requests, or on what some commits revert or fix,
/// and those in the pull requests' own builds and in people's reports on them.
pub async fn blamed_on(
    db: &mut PgConnection,
    prs: &[PrNumber],
    mentioned_by: &[String],
) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO stale (cause, since, until)
         SELECT cause, min(at), max(at) FROM failures WHERE build_id = ANY(ARRAY(
             SELECT id FROM builds WHERE pr = ANY($1::integer[]
                 || ARRAY(SELECT target_pr FROM mentions WHERE sha = ANY($2) AND relation <> 'cites')
                 || ARRAY(SELECT pr FROM mentioned AS m JOIN commits AS c ON c.sha = m.target WHERE m.sha = ANY($2)))))
             OR build_id IS NULL AND text_key = ANY(ARRAY(
                 SELECT key FROM unnest($1) AS n, LATERAL (SELECT key FROM texts WHERE role = 'report' AND pr = n ORDER BY repo) AS t))
         GROUP BY cause, date_trunc('week', at)",
        prs as _,
        mentioned_by,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn builders(db: &mut PgConnection, builders: &[BuilderId]) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO stale_builders (builder_id) SELECT DISTINCT unnest($1::integer[])",
        builders as _
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Marks the builders of some builds with new verdicts, and each of those builds that has many failures.
pub async fn judged(db: &mut PgConnection, builds: &[BuildId]) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO stale_builders (builder_id, build_id)
         SELECT DISTINCT builder_id, CASE WHEN failures >= $2 OR (SELECT true FROM foremost_failures WHERE build_id = id LIMIT 1) THEN id END
         FROM builds WHERE id = ANY($1)",
        builds as _,
        MANY_FAILURES,
    )
    .execute(db)
    .await?;
    Ok(())
}
