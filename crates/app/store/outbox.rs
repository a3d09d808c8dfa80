//! The queue for notices, and what each target has been told.

use botwatch_domain::{BuilderId, FailureId, IncidentId, PrNumber};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::types::Json;
use sqlx::{PgConnection, PgPool};

/// Starts the name of each target's row in `sources`.
pub const TARGET: &str = "notice";

/// Queues some incidents with their culprits, and the pull requests that the bot blamed for some failures.
/// It leaves out what ended a month ago, and everything if there has never been a target.
pub async fn queue(
    db: &mut PgConnection,
    incidents: &[IncidentId],
    failures: &[FailureId],
) -> sqlx::Result<()> {
    if incidents.is_empty() && failures.is_empty() {
        return Ok(());
    }
    sqlx::query!(
        "WITH expired AS (DELETE FROM outbox WHERE queued_at < now() - interval '30 days')
         INSERT INTO outbox (incident_id, pr) SELECT * FROM (
             SELECT id, culprit_pr FROM (SELECT * FROM incidents WHERE id = ANY($1) OFFSET 0) AS i
             WHERE lead_id IS NULL AND (state = 'open' OR greatest(last_at, ended_at) > now() - interval '30 days')
             UNION SELECT NULL, pr FROM builds WHERE id = ANY(ARRAY(SELECT build_id FROM failures WHERE id = ANY($2)))
             AND pr > 0 AND finished_at > now() - interval '30 days') AS changed
         WHERE EXISTS (SELECT FROM sources WHERE starts_with(name, $3))",
        incidents as _,
        failures as _,
        TARGET,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Queues the incidents that those of some builders that are retired had not recovered from.
/// A retirement may close them, though no verdict changes.
pub async fn queue_left_on_retired(
    db: &mut PgConnection,
    builders: &[BuilderId],
) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO outbox (incident_id) SELECT DISTINCT s.incident_id FROM builders AS b, LATERAL (
             SELECT incident_id FROM streaks WHERE builder_id = b.id AND good_after IS NULL OFFSET 0) AS s
         WHERE b.id = ANY($1) AND b.retired_at IS NOT NULL
           AND (SELECT lead_id IS NULL AND state IN ('open', 'catching_up') FROM incidents WHERE id = s.incident_id)
           AND EXISTS (SELECT FROM sources WHERE starts_with(name, $2))",
        builders as _,
        TARGET,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub struct Queued {
    pub id: i64,
    pub incident_id: Option<IncidentId>,
    pub pr: Option<PrNumber>,
}

/// One judge runs at a time, so no row can still appear among those that this gives.
pub async fn after(db: &PgPool, id: i64, limit: i64) -> sqlx::Result<Vec<Queued>> {
    sqlx::query_as!(
        Queued,
        r#"SELECT id, incident_id AS "incident_id: _", pr AS "pr: _" FROM outbox WHERE id > $1 ORDER BY id LIMIT $2"#,
        id,
        limit,
    )
    .fetch_all(db)
    .await
}

/// What a target was last told of a subject.
pub async fn told<T: DeserializeOwned>(
    db: &PgPool,
    target: &str,
    subject: i64,
) -> sqlx::Result<Option<T>> {
    let query = sqlx::query_scalar!(
        "SELECT said FROM told WHERE (target, subject) = ($1, $2)",
        target,
        subject
    );
    let said = query.fetch_optional(db).await?.unwrap_or_default();
    serde_json::from_value(said).map_err(|error| sqlx::Error::Decode(error.into()))
}

/// Records what a target is told of some subjects. `None` stands for nothing.
pub async fn tell<T: Serialize>(
    db: &PgPool,
    target: &str,
    said: &[(i64, Option<&T>)],
) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO told SELECT $1, (pair ->> 0)::bigint, pair -> 1 FROM jsonb_array_elements($2) AS pair
         ON CONFLICT (target, subject) DO UPDATE SET said = excluded.said",
        target,
        Json(said) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}
