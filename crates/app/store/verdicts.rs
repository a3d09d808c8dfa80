//! The verdicts that the judge writes.
//!
//! A failure has a row of its own in `own_verdicts`, unless it is among the `repeats` in the middle of a long
//! streak. Readers use the view `verdicts`, which hides the difference.

use std::collections::HashMap;
use std::sync::Arc;

use botwatch_domain::{FailureId, IncidentId, Label};
use botwatch_verdict::Judgement;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use sqlx::PgConnection;
use xxhash_rust::xxh3::xxh3_64;

use super::{Time, time};

/// The columns that hold a judgement. Many failures can share them.
#[derive(Serialize)]
pub struct JudgementColumns {
    pub label: Label,
    first_label: Label,
    judgement: Box<RawValue>,
    changed_at: Option<Time>,
    #[serde(skip)]
    pub digest: u64,
}

impl JudgementColumns {
    pub fn new(judgement: &Judgement) -> Self {
        let json = to_raw_value(judgement).expect("it is plain data");
        Self {
            label: judgement.overall().label(),
            first_label: judgement.first().label,
            digest: xxh3_64(json.get().as_bytes()),
            judgement: json,
            changed_at: judgement.changed_at().map(time),
        }
    }
}

pub struct NewVerdict {
    pub failure_id: FailureId,
    pub incident_id: Option<IncidentId>,
    pub is_new: bool,
    pub judgement: Arc<JudgementColumns>,
}

impl NewVerdict {
    /// A hash of the row, which spares rewriting it unchanged.
    pub fn digest(&self) -> i64 {
        let incident = self.incident_id.unwrap_or_default().0.cast_unsigned();
        let parts = [self.judgement.digest, incident, self.is_new.into()];
        xxh3_64(parts.map(u64::to_le_bytes).as_flattened()).cast_signed()
    }
}

/// What tells whether a stored verdict has changed, and whether summaries rest on the change.
#[derive(Clone, Copy)]
pub struct StoredVerdict {
    pub digest: i64,
    pub label: Label,
    pub incident_id: Option<IncidentId>,
    pub is_new: bool,
}

/// Skips a failure that ingest has dropped meanwhile, and keeps ingest from dropping the others now.
pub async fn save(db: &mut PgConnection, verdicts: &[NewVerdict]) -> sqlx::Result<()> {
    // Each distinct judgement is sent once, and a row refers to it by its place in that list.
    let (mut places, mut distinct) = (HashMap::new(), Vec::new());
    let place = |row: &'_ NewVerdict| {
        *places.entry(row.judgement.digest).or_insert_with(|| {
            distinct.push(Arc::clone(&row.judgement));
            distinct.len() as i32
        })
    };
    let places = Vec::from_iter(verdicts.iter().map(place));
    sqlx::query!(
        "WITH judgements AS MATERIALIZED (
             SELECT * FROM unnest($6::text[], $7::text[], $8::text[], $9::timestamptz[])
             WITH ORDINALITY AS j (label, first_label, judgement, changed_at, place))
         INSERT INTO own_verdicts (
             failure_id, incident_id, label, first_label, judgement, digest, changed_at, cause, at, is_new)
         SELECT failure_id, incident_id, label, first_label, judgement::json, digest, changed_at, cause, at, is_new
         FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::boolean[], $5::integer[])
             AS v (failure_id, incident_id, digest, is_new, place)
         JOIN judgements USING (place),
         LATERAL (SELECT cause, at FROM failures WHERE id = failure_id FOR KEY SHARE SKIP LOCKED) AS f
         ON CONFLICT (failure_id) DO UPDATE
         SET (incident_id, label, first_label, judgement, digest, changed_at, cause, at, is_new) = (
             excluded.incident_id, excluded.label, excluded.first_label, excluded.judgement, excluded.digest,
             excluded.changed_at, excluded.cause, excluded.at, excluded.is_new)",
        Vec::from_iter(verdicts.iter().map(|row| row.failure_id)) as _,
        Vec::from_iter(verdicts.iter().map(|row| row.incident_id)) as _,
        &Vec::from_iter(verdicts.iter().map(NewVerdict::digest)),
        &Vec::from_iter(verdicts.iter().map(|row| row.is_new)),
        &places,
        Vec::from_iter(distinct.iter().map(|it| it.label)) as _,
        Vec::from_iter(distinct.iter().map(|it| it.first_label)) as _,
        Vec::from_iter(distinct.iter().map(|it| it.judgement.get())) as _,
        Vec::from_iter(distinct.iter().map(|it| it.changed_at)) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Drops the rows of failures that have become repeats.
pub async fn remove(db: &mut PgConnection, failures: &[FailureId]) -> sqlx::Result<()> {
    if !failures.is_empty() {
        let delete = sqlx::query!(
            "DELETE FROM own_verdicts WHERE failure_id = ANY($1)",
            failures as _
        );
        delete.execute(db).await?;
    }
    Ok(())
}
