//! The builds after which feed items are named. An item, once given, keeps its id.

use botwatch_domain::{BuildId, CauseId};
use serde::Serialize;
use sqlx::PgConnection;

use super::rows;

/// A streak that is about to be stored.
#[derive(Serialize)]
pub struct ToldStreak<'a> {
    pub cause: CauseId,
    pub first_build: BuildId,
    pub builds: &'a [BuildId],
    pub good_before: Option<BuildId>,
    pub good_after: Option<BuildId>,
}

/// For each streak, the event that told of any of its builds first, or else a new one.
///
/// A recovery that was told stands, unless the builder failed again after it. Where the known history
/// begins in the midst of a streak, its start is no news, and a backfill would move it again and again.
pub async fn tell(
    db: &mut PgConnection,
    streaks: &[ToldStreak<'_>],
) -> sqlx::Result<Vec<Option<i64>>> {
    sqlx::query_scalar!(
        "WITH new AS MATERIALIZED (
             SELECT s.*, b.*, (SELECT min(id) FROM (SELECT id FROM events WHERE failed_in = ANY(s.builds) AND cause = s.cause OFFSET 0) AS e) AS told,
                    (SELECT good_before IS NULL AND confirmed AND pr IS NULL AND number > 1 AND (
                         SELECT true FROM builds WHERE builder_id = first.builder_id AND number = first.number - 1 LIMIT 1) IS NULL
                     FROM builds AS first WHERE id = s.first_build) AS is_edge
             FROM ROWS FROM (jsonb_to_recordset($1) AS (cause bigint, first_build bigint, builds bigint[], good_before bigint, good_after bigint))
                  WITH ORDINALITY AS s,
             LATERAL (SELECT min(known) AS began, (array_agg(id ORDER BY known, number))[1] AS first_known, max(number) AS last_number,
                             (SELECT slug FROM builders WHERE id = min(b.builder_id))
                      FROM (SELECT *, known_at(sort_at, finished_at - started_at) AS known FROM builds WHERE id = ANY(s.builds)) AS b) AS b),
         named AS MATERIALIZED (
             SELECT *, coalesce(told, CASE WHEN NOT is_edge THEN nextval('events_id_seq') END) AS event FROM new ORDER BY began, slug, ordinality),
         saved AS (
             INSERT INTO events OVERRIDING SYSTEM VALUE
             SELECT DISTINCT ON (event) event, cause, first_known, good_after FROM named
             WHERE event IS NOT NULL AND (told IS NULL OR good_after IS NOT NULL AND (
                 (SELECT number FROM builds WHERE id = (SELECT recovered_in FROM events WHERE id = told)) > last_number) IS NOT TRUE)
             ON CONFLICT (id) DO UPDATE SET recovered_in = excluded.recovered_in)
         SELECT event FROM named ORDER BY ordinality",
        rows(streaks) as _,
    )
    .fetch_all(db)
    .await
}

/// Lets the events of some builds follow their failures from each `old` cause to the `new` one beside it.
pub async fn carry_over(
    db: &mut PgConnection,
    builds: &[BuildId],
    old: &[CauseId],
    new: &[CauseId],
) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE events SET cause = new FROM unnest($1::bigint[], $2::bigint[], $3::bigint[]) AS moved (build, old, new)
         WHERE (failed_in, cause) = (build, old) AND failed_in = ANY($1)",
        builds as _,
        old as _,
        new as _,
    )
    .execute(db)
    .await?;
    Ok(())
}
