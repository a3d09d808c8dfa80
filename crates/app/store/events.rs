//! The builds after which feed items are named. An item, once given, keeps its id.

use botwatch_domain::{BuildId, CauseId, IncidentId};
use serde::Serialize;
use sqlx::PgConnection;

use super::rows;

/// A streak that has just been stored.
#[derive(Serialize)]
pub struct SavedStreak<'a> {
    pub incident_id: IncidentId,
    pub cause: CauseId,
    pub first_build: BuildId,
    pub builds: &'a [BuildId],
    pub good_before: Option<BuildId>,
    pub good_after: Option<BuildId>,
}

/// Gives each streak the event that told of any of its builds first, or else a new one.
///
/// A recovery that was told stands, unless the builder failed again after it. Where the known history
/// begins in the midst of a streak, its start is no news, and a backfill would move it again and again.
pub async fn tell(db: &mut PgConnection, streaks: &[SavedStreak<'_>]) -> sqlx::Result<()> {
    if streaks.is_empty() {
        return Ok(());
    }
    sqlx::query!(
        "WITH new AS MATERIALIZED (
             SELECT s.*, b.began, b.first_known, b.last_number, b.slug,
                    (SELECT min(id) FROM events WHERE failed_in = ANY(s.builds) AND cause = s.cause) AS told,
                    (SELECT good_before IS NULL AND confirmed AND pr IS NULL AND number > 1 AND (
                         SELECT true FROM builds WHERE builder_id = first.builder_id AND number = first.number - 1 LIMIT 1) IS NULL
                     FROM builds AS first WHERE id = s.first_build) AS is_edge
             FROM jsonb_to_recordset($1) AS s (
                 incident_id bigint, cause bigint, first_build bigint, builds bigint[], good_before bigint, good_after bigint),
             LATERAL (SELECT min(known) AS began, (array_agg(id ORDER BY known, number))[1] AS first_known, max(number) AS last_number,
                             (SELECT slug FROM builders WHERE id = min(b.builder_id))
                      FROM (SELECT *, known_at(sort_at, finished_at - started_at) AS known FROM builds WHERE id = ANY(s.builds)) AS b) AS b),
         added AS (
             INSERT INTO events (cause, failed_in, recovered_in)
             SELECT cause, first_known, good_after FROM new WHERE told IS NULL AND NOT is_edge ORDER BY began, slug RETURNING *),
         recovered AS (
             UPDATE events SET recovered_in = good_after FROM new
             WHERE id = told AND id = ANY(ARRAY(SELECT told FROM new)) AND good_after IS NOT NULL
               AND ((SELECT number FROM builds WHERE id = recovered_in) > last_number) IS NOT TRUE)
         UPDATE streaks AS s SET event_id = coalesce(told, added.id)
         FROM new LEFT JOIN added ON (added.cause, failed_in) = (new.cause, first_known)
         WHERE (s.incident_id, s.first_build) = (new.incident_id, new.first_build) AND s.incident_id = ANY(ARRAY(SELECT incident_id FROM new))",
        rows(streaks) as _,
    )
    .execute(db)
    .await?;
    Ok(())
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
