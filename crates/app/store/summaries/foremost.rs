//! Picks the failures that stand for a build that has many, so that nothing else need read them all.

use botwatch_domain::BuildId;
use sqlx::PgConnection;

/// A build with fewer failures than this is read whole. Nor can many incidents have begun in it.
pub const MANY_FAILURES: i32 = botwatch_verdict::MANY_FAILURES as i32;
/// No page shows more of one build's failures.
pub const SHOWN_FAILURES: i64 = 100;
/// A summary counts at most this many causes in one build. Where there are more, those that began
/// together count as one.
pub(super) const SUMMED_CAUSES: i64 = 300;

/// For builds whose verdicts have changed.
pub async fn refresh(db: &mut PgConnection, builds: &[BuildId]) -> sqlx::Result<()> {
    sqlx::query!(
        "DELETE FROM foremost_failures WHERE build_id = ANY($1)",
        builds as _
    )
    .execute(&mut *db)
    .await?;
    sqlx::query!(
        "INSERT INTO foremost_failures
         SELECT b.id, picked.* FROM (SELECT id FROM builds WHERE id = ANY($1) AND failures >= $2 OFFSET 0) AS b, LATERAL (
             SELECT id, of_cause, is_shown, is_summed FROM (
                 SELECT id, of_cause, row_number() OVER (ORDER BY nth, is_old, rank, title, cause) <= $3 AS is_shown,
                        nth = 1 AND (count(*) FILTER (WHERE nth = 1) OVER () <= $4
                                     OR NOT follows AND row_number() OVER (ORDER BY nth, follows, rank, cause) <= $4) AS is_summed
                 FROM (SELECT id, cause, title, label_rank(label) AS rank, is_new IS FALSE AS is_old,
                              row_number() OVER alike AS nth, count(*) OVER alike AS of_cause,
                              (SELECT lead_id FROM incidents WHERE id = incident_id) IS NOT NULL AS follows
                       FROM failures LEFT JOIN LATERAL (SELECT label, incident_id, is_new FROM verdicts WHERE failure_id = id OFFSET 0) AS v ON true
                       WHERE build_id = b.id
                       WINDOW alike AS (PARTITION BY cause ORDER BY label_rank(label), title, signature
                                        ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)) AS f) AS f
             WHERE is_shown OR is_summed) AS picked",
        builds as _,
        MANY_FAILURES,
        SHOWN_FAILURES,
        SUMMED_CAUSES,
    )
    .execute(db)
    .await?;
    Ok(())
}
