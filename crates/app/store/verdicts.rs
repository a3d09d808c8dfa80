//! The verdicts that the judge writes.
//!
//! A failure has a row of its own in `own_verdicts`, unless it is among the `repeats` in the middle of a long
//! streak. Where many failures of a build have one judgement, their rows share a row of `shared_judgements`.
//! Readers use the view `verdicts`, which hides these differences.

use std::collections::HashMap;
use std::sync::Arc;

use botwatch_domain::{BuildId, FailureId, IncidentId, Label};
use botwatch_verdict::Judgement;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use sqlx::PgConnection;
use xxhash_rust::xxh3::xxh3_64;

use super::summaries::MANY_FAILURES;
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
    let mut uses = vec![0; distinct.len()];
    places
        .iter()
        .for_each(|&place| uses[place as usize - 1] += 1);
    let shared_digest = |(judgement, uses): (&Arc<JudgementColumns>, &i32)| {
        (*uses >= MANY_FAILURES).then_some(judgement.digest.cast_signed())
    };
    sqlx::query!(
        "WITH judgements AS MATERIALIZED (
             SELECT * FROM unnest($6::text[], $7::text[], $8::text[], $9::timestamptz[], $10::bigint[])
             WITH ORDINALITY AS j (label, first_label, judgement, changed_at, digest_if_shared, place)),
         new AS MATERIALIZED (
             SELECT v.*, f.*,
                    CASE WHEN (SELECT failures FROM builds WHERE id = build_id) >= $11 THEN digest_if_shared END
                        AS shared_digest
             FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::boolean[], $5::integer[])
                 AS v (failure_id, incident_id, digest, is_new, place)
             JOIN judgements USING (place),
             LATERAL (SELECT cause, at, build_id FROM failures WHERE id = failure_id FOR KEY SHARE SKIP LOCKED) AS f),
         shared AS (
             INSERT INTO shared_judgements
             SELECT build_id, shared_digest, judgement::json
             FROM (SELECT DISTINCT build_id, shared_digest, place FROM new WHERE shared_digest IS NOT NULL) AS used
             JOIN judgements USING (place)
             ON CONFLICT DO NOTHING)
         INSERT INTO own_verdicts (
             failure_id, incident_id, label, first_label, judgement, shared_digest, digest, changed_at, cause, at,
             is_new)
         SELECT failure_id, incident_id, label, first_label, CASE WHEN shared_digest IS NULL THEN judgement::json END,
                shared_digest, digest, changed_at, cause, at, is_new
         FROM new JOIN judgements USING (place)
         ON CONFLICT (failure_id) DO UPDATE
         SET (incident_id, label, first_label, judgement, shared_digest, digest, changed_at, cause, at, is_new) = (
             excluded.incident_id, excluded.label, excluded.first_label, excluded.judgement, excluded.shared_digest,
             excluded.digest, excluded.changed_at, excluded.cause, excluded.at, excluded.is_new)",
        Vec::from_iter(verdicts.iter().map(|row| row.failure_id)) as _,
        Vec::from_iter(verdicts.iter().map(|row| row.incident_id)) as _,
        &Vec::from_iter(verdicts.iter().map(NewVerdict::digest)),
        &Vec::from_iter(verdicts.iter().map(|row| row.is_new)),
        &places,
        Vec::from_iter(distinct.iter().map(|it| it.label)) as _,
        Vec::from_iter(distinct.iter().map(|it| it.first_label)) as _,
        Vec::from_iter(distinct.iter().map(|it| it.judgement.get())) as _,
        Vec::from_iter(distinct.iter().map(|it| it.changed_at)) as _,
        Vec::from_iter(distinct.iter().zip(&uses).map(shared_digest)) as _,
        MANY_FAILURES,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Those of some builds in which failures share a judgement.
pub async fn sharing(db: &mut PgConnection, builds: &[BuildId]) -> sqlx::Result<Vec<BuildId>> {
    if builds.is_empty() {
        return Ok(Vec::new());
    }
    let sharing = sqlx::query_scalar!(
        r#"SELECT DISTINCT build_id AS "build_id: BuildId" FROM shared_judgements WHERE build_id = ANY($1)"#,
        builds as _,
    );
    sharing.fetch_all(db).await
}

/// Drops the shared judgements of some builds that no failure has any more.
pub async fn tidy(db: &mut PgConnection, builds: &[BuildId]) -> sqlx::Result<()> {
    let delete = sqlx::query!(
        "DELETE FROM shared_judgements WHERE build_id = ANY($1) AND (build_id, digest) NOT IN (
             SELECT DISTINCT build_id, shared_digest
             FROM (SELECT id, build_id FROM failures WHERE build_id = ANY($1) OFFSET 0) AS f,
             LATERAL (SELECT shared_digest FROM own_verdicts WHERE failure_id = f.id OFFSET 0) AS v
             WHERE shared_digest IS NOT NULL)",
        builds as _,
    );
    delete.execute(db).await.map(drop)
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
