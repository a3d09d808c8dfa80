//! The verdicts that the judge writes.

use std::collections::HashMap;
use std::sync::Arc;

use botwatch_domain::{FailureId, IncidentId, Label};
use botwatch_verdict::Judgement;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use sqlx::{PgConnection, PgExecutor};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Time, time};

#[derive(Clone, Serialize)]
pub struct NewVerdict {
    pub failure_id: FailureId,
    pub incident_id: Option<IncidentId>,
    pub label: Label,
    first_label: Label,
    judgement: Arc<RawValue>,
    /// A hash of the row, which spares rewriting it unchanged.
    pub digest: i64,
    changed_at: Option<Time>,
}

impl NewVerdict {
    /// The rows of some failures that share a judgement.
    pub fn for_each(
        failures: &[FailureId],
        incident_id: Option<IncidentId>,
        judgement: &Judgement,
    ) -> impl Iterator<Item = Self> {
        let json: Arc<RawValue> = to_raw_value(judgement).expect("it is plain data").into();
        let seed = incident_id.unwrap_or_default().0.cast_unsigned();
        let digest = xxh3_64_with_seed(json.get().as_bytes(), seed).cast_signed();
        let label = judgement.overall().label();
        failures.iter().map(move |&failure_id| Self {
            failure_id,
            incident_id,
            label,
            first_label: judgement.first_label(),
            judgement: Arc::clone(&json),
            digest,
            changed_at: judgement.changed_at().map(time),
        })
    }
}

/// What tells whether a stored verdict has changed, and whether summaries rest on the change.
pub struct StoredVerdict {
    failure_id: FailureId,
    pub digest: i64,
    pub label: Label,
    pub incident_id: Option<IncidentId>,
}

pub async fn stored(
    db: &mut PgConnection,
    failures: &[FailureId],
) -> sqlx::Result<HashMap<FailureId, StoredVerdict>> {
    let query = sqlx::query_as!(
        StoredVerdict,
        "SELECT failure_id, digest, label, incident_id FROM verdicts WHERE failure_id = ANY($1)",
        failures as _
    );
    let rows = query.map(|row| (row.failure_id, row));
    rows.fetch_all(db).await.map(HashMap::from_iter)
}

/// Skips a failure that ingest has dropped meanwhile, and keeps it from dropping the others now.
pub async fn save(db: &mut PgConnection, verdicts: &[NewVerdict]) -> sqlx::Result<()> {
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

/// How many builds had a pair of first and current labels.
pub struct LabelPair {
    pub first: Label,
    pub current: Label,
    pub builds: i64,
}

/// Sums up each build that began a streak in a span of time, as `backtest` needs.
pub async fn label_pairs(
    db: impl PgExecutor<'_>,
    since: Option<Time>,
    until: Time,
) -> sqlx::Result<Vec<LabelPair>> {
    sqlx::query_as!(
        LabelPair,
        r#"SELECT first AS "first!: _", current AS "current!: _", count(*) AS "builds!" FROM (
               SELECT (array_agg(first_label ORDER BY label_rank(first_label)))[1] AS first,
                      (array_agg(label ORDER BY label_rank(label)))[1] AS current
               FROM streaks AS s JOIN failures AS f ON f.build_id = s.first_build
               JOIN verdicts AS v ON (v.failure_id, v.incident_id) = (f.id, s.incident_id)
               WHERE began_at BETWEEN coalesce($1::timestamptz, '-infinity') AND $2 GROUP BY s.first_build) AS builds
           GROUP BY 1, 2"#,
        since,
        until,
    )
    .fetch_all(db)
    .await
}
