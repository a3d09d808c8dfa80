//! What the judge writes.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::value::RawValue;
use sqlx::{PgConnection, PgExecutor};

use super::rows;
use super::stale::Stale;

#[derive(Clone, Serialize)]
pub struct Verdict {
    pub failure_id: i64,
    pub incident_id: Option<i64>,
    pub label: &'static str,
    pub first_label: &'static str,
    pub judgement: Arc<RawValue>,
    pub digest: i64,
    pub changed_at: Option<DateTime<Utc>>,
}

/// The digests of the stored verdicts on some failures.
pub async fn digests(db: &mut PgConnection, failures: &[i64]) -> sqlx::Result<HashMap<i64, i64>> {
    let query = sqlx::query!(
        "SELECT failure_id, digest FROM verdicts WHERE failure_id = ANY($1)",
        failures
    );
    Ok(query
        .map(|row| (row.failure_id, row.digest))
        .fetch_all(db)
        .await?
        .into_iter()
        .collect())
}

/// Skips a failure that ingest has dropped meanwhile, and keeps it from dropping the others now.
pub async fn save(db: &mut PgConnection, verdicts: &[Verdict]) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO verdicts
         SELECT n.* FROM json_populate_recordset(NULL::verdicts, $1::text::json) AS n,
         LATERAL (SELECT FROM failures WHERE id = failure_id FOR KEY SHARE SKIP LOCKED) AS f
         ON CONFLICT (failure_id) DO UPDATE SET (incident_id, label, first_label, judgement, digest, changed_at)
             = (excluded.incident_id, excluded.label, excluded.first_label, excluded.judgement, excluded.digest, excluded.changed_at)",
        serde_json::to_string(verdicts).map_err(|error| sqlx::Error::Encode(error.into()))?,
    )
    .execute(db)
    .await?;
    Ok(())
}

#[derive(Serialize)]
pub struct Incident {
    pub id: i64,
    pub cause: i64,
    pub label: &'static str,
    pub state: &'static str,
    pub first_at: DateTime<Utc>,
    pub last_at: DateTime<Utc>,
    pub ended_at: Option<DateTime<Utc>>,
    pub builders: usize,
    pub builds: usize,
    pub culprit_sha: Option<String>,
    pub culprit_pr: Option<u32>,
    pub detail: botwatch_verdict::Incident,
    pub digest: i64,
    pub streaks: Vec<Streak>,
}

#[derive(Serialize)]
pub struct Streak {
    pub builder_id: i32,
    pub good_before: Option<i64>,
    pub first_build: i64,
    pub last_build: i64,
    pub good_after: Option<i64>,
    pub builds: usize,
    pub began_at: Option<DateTime<Utc>>,
    pub ended_at: Option<DateTime<Utc>>,
}

/// The digests of the stored incidents that overlap some spans, or began with one of some failures.
pub async fn incident_digests(
    db: &mut PgConnection,
    spans: &[Stale],
    failures: &[i64],
) -> sqlx::Result<HashMap<i64, i64>> {
    let (causes, since, until) = Stale::columns(spans);
    let query = sqlx::query!(
        r#"SELECT id AS "id!", digest AS "digest!" FROM unnest($1::bigint[], $2::timestamptz[], $3::timestamptz[]) AS s (cause, since, until),
           LATERAL (SELECT id, digest FROM incidents WHERE cause = s.cause AND last_at >= since AND first_at <= until OFFSET 0) AS i
           UNION SELECT id, digest FROM incidents WHERE id = ANY($4)"#,
        &causes,
        &since,
        &until,
        failures,
    );
    Ok(query
        .map(|row| (row.id, row.digest))
        .fetch_all(db)
        .await?
        .into_iter()
        .collect())
}

pub async fn drop_incidents(db: &mut PgConnection, ids: &[i64]) -> sqlx::Result<()> {
    sqlx::query!("DELETE FROM incidents WHERE id = ANY($1)", ids)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn add_incidents(db: &mut PgConnection, incidents: &[Incident]) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH added AS (INSERT INTO incidents SELECT * FROM jsonb_populate_recordset(NULL::incidents, $1))
         INSERT INTO streaks
         SELECT s.* FROM jsonb_to_recordset($1) AS i (id bigint, streaks jsonb),
         jsonb_populate_recordset(jsonb_populate_record(NULL::streaks, jsonb_build_object('incident_id', i.id)), i.streaks) AS s",
        rows(incidents) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// How many builds had each pair of first and current label.
pub struct Outcome {
    pub first: String,
    pub current: String,
    pub builds: i64,
}

/// Sums up each build that began a streak in a span of time, as `backtest` needs.
pub async fn outcomes(
    db: impl PgExecutor<'_>,
    since: Option<DateTime<Utc>>,
    until: DateTime<Utc>,
) -> sqlx::Result<Vec<Outcome>> {
    sqlx::query_as!(
        Outcome,
        r#"WITH labels AS (SELECT ARRAY['real', 'unknown', 'preexisting', 'flaky', 'infra'] AS least_first),
           builds AS (
               SELECT min(array_position(least_first, first_label)) AS first, min(array_position(least_first, label)) AS current
               FROM labels, streaks AS s JOIN failures AS f ON f.build_id = s.first_build
               JOIN verdicts AS v ON (v.failure_id, v.incident_id) = (f.id, s.incident_id)
               WHERE began_at BETWEEN coalesce($1::timestamptz, '-infinity') AND $2 GROUP BY s.first_build)
           SELECT least_first[first] AS "first!", least_first[current] AS "current!", count(*) AS "builds!"
           FROM labels, builds GROUP BY 1, 2"#,
        since,
        until,
    )
    .fetch_all(db)
    .await
}
