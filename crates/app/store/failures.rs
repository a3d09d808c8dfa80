//! Failures, and the groups of their crashes.

use botwatch_domain::{BuildId, BuilderId, CauseId, FailureId, MessageKey, SignatureId};
use botwatch_parse::{Crash, Failure};
use botwatch_verdict::{LOOK_BACK, Symptom};
use serde::Serialize;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::{Time, rows};

/// One build may have a hundred thousand failures, and a statement holds only so much.
const AT_ONCE: usize = 1000;

#[derive(Serialize)]
pub struct NewFailure {
    pub build_id: Option<BuildId>,
    pub builder_id: Option<BuilderId>,
    pub log_ordinal: Option<i32>,
    pub text_key: Option<MessageKey>,
    pub step_number: Option<i32>,
    pub at: Time,
    pub signature: SignatureId,
    pub cause: CauseId,
    pub kind: &'static str,
    pub title: String,
    pub test: Option<String>,
    pub crash_variant: Option<SignatureId>,
    pub detail: Failure,
    pub symptom: Symptom,
}

/// A stored failure, as far as is needed to recognise it under new rules.
pub struct StoredFailure {
    pub id: FailureId,
    pub build_id: Option<BuildId>,
    pub text_key: Option<MessageKey>,
    pub signature: SignatureId,
    pub cause: CauseId,
    pub kind: String,
    /// As its runner printed it. New rules may give the test another id.
    pub test_name: Option<String>,
    pub at: Time,
}

/// The failures of some builds and reports.
pub async fn of(
    db: &mut PgConnection,
    builds: &[BuildId],
    reports: &[MessageKey],
) -> sqlx::Result<Vec<StoredFailure>> {
    sqlx::query_as!(
        StoredFailure,
        "SELECT id, build_id, text_key, signature, cause, kind, detail #>> '{test,name}' AS test_name, at
         FROM failures WHERE build_id = ANY($1) OR build_id IS NULL AND text_key = ANY($2)",
        builds as _,
        reports as _,
    )
    .fetch_all(db)
    .await
}

#[derive(Serialize)]
pub struct Kept<'a> {
    pub id: FailureId,
    #[serde(flatten)]
    pub row: &'a NewFailure,
}

/// A failure that stays keeps its id, and so its verdict until that is made again.
pub async fn replace(
    db: &mut PgConnection,
    gone: &[FailureId],
    kept: &[Kept<'_>],
    new: &[&NewFailure],
) -> sqlx::Result<()> {
    if !gone.is_empty() {
        sqlx::query!("DELETE FROM failures WHERE id = ANY($1)", gone as _)
            .execute(&mut *db)
            .await?;
    }
    for kept in kept.chunks(AT_ONCE) {
        sqlx::query!(
            "UPDATE failures AS f SET (log_ordinal, text_key, step_number, at, cause, kind, title, test, crash_variant, detail, symptom)
                 = (n.log_ordinal, n.text_key, n.step_number, n.at, n.cause, n.kind, n.title, n.test, n.crash_variant, n.detail, n.symptom)
             FROM jsonb_populate_recordset(NULL::failures, $1) AS n
             WHERE f.id = n.id AND f.id = ANY($2) AND f IS DISTINCT FROM n",
            rows(kept) as _,
            Vec::from_iter(kept.iter().map(|kept| kept.id)) as _,
        )
        .execute(&mut *db)
        .await?;
    }
    for new in new.chunks(AT_ONCE) {
        sqlx::query!(
            "INSERT INTO failures (build_id, builder_id, log_ordinal, text_key, step_number, at, signature, cause,
                                   kind, title, test, crash_variant, detail, symptom)
             SELECT build_id, builder_id, log_ordinal, text_key, step_number, at, signature, cause,
                    kind, title, test, crash_variant, detail, symptom
             FROM jsonb_populate_recordset(NULL::failures, $1)",
            rows(new) as _,
        )
        .execute(&mut *db)
        .await?;
    }
    Ok(())
}

/// A test that failed, and passed when its build tried it again.
#[derive(Serialize)]
pub struct NewRetry {
    pub build_id: BuildId,
    pub test: String,
    pub at: Time,
    /// Of the failed attempt, where the log shows it.
    pub cause: Option<CauseId>,
}

/// Makes `retries` those of some builds, and marks their tests' failures, old and new, for the judge.
pub async fn replace_retries(
    db: &mut PgConnection,
    builds: &[BuildId],
    retries: &[NewRetry],
) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH old AS (DELETE FROM retries WHERE build_id = ANY($1) RETURNING *),
         new AS (INSERT INTO retries SELECT * FROM jsonb_populate_recordset(NULL::retries, $2) RETURNING *)
         INSERT INTO stale (cause, since, until)
         SELECT DISTINCT f.cause, r.at, r.at FROM (SELECT * FROM old UNION SELECT * FROM new) AS r, LATERAL (
             SELECT DISTINCT cause FROM failures WHERE left(test, 300) = left(r.test, 300) AND test = r.test
               AND at BETWEEN r.at - make_interval(secs => $3) AND r.at + make_interval(secs => $3)) AS f",
        builds as _,
        rows(retries) as _,
        (2 * LOOK_BACK) as f64,
    )
    .execute(db)
    .await?;
    Ok(())
}

#[derive(Serialize)]
pub struct NewCrash<'a> {
    pub variant: SignatureId,
    pub family: SignatureId,
    pub detail: &'a Crash,
}

/// Adds distinct crashes, each in a group of its own, and gives the families that grew.
pub async fn save_crashes(
    db: &mut PgConnection,
    crashes: &[NewCrash<'_>],
) -> sqlx::Result<Vec<SignatureId>> {
    sqlx::query_scalar!(
        "INSERT INTO crashes SELECT variant, family, variant, detail FROM jsonb_populate_recordset(NULL::crashes, $1)
         ON CONFLICT (variant) DO UPDATE SET (family, detail) = (excluded.family, excluded.detail)
         WHERE crashes.family <> excluded.family
         RETURNING family",
        rows(crashes) as _,
    )
    .fetch_all(db)
    .await
}

/// Drops the crashes that no failure has any more, and gives every family that is left.
pub async fn sweep_crashes(db: &mut PgConnection) -> sqlx::Result<Vec<SignatureId>> {
    sqlx::query!(
        "DELETE FROM crashes WHERE NOT EXISTS (SELECT FROM failures WHERE crash_variant = variant)"
    )
    .execute(&mut *db)
    .await?;
    sqlx::query_scalar!("SELECT DISTINCT family FROM crashes")
        .fetch_all(db)
        .await
}

pub struct StoredCrash {
    pub variant: SignatureId,
    pub detail: Json<Crash>,
}

pub async fn families(
    db: &mut PgConnection,
    families: &[SignatureId],
) -> sqlx::Result<Vec<StoredCrash>> {
    let query = sqlx::query_as!(
        StoredCrash,
        r#"SELECT variant, detail AS "detail: Json<Crash>" FROM crashes WHERE family = ANY($1)"#,
        families as _,
    );
    query.fetch_all(db).await
}

pub async fn save_groups(
    db: &mut PgConnection,
    variants: &[SignatureId],
    groups: &[SignatureId],
) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE crashes AS c SET group_id = n.group_id FROM unnest($1::bigint[], $2::bigint[]) AS n (variant, group_id)
         WHERE c.variant = n.variant AND c.variant = ANY($1) AND c.group_id <> n.group_id",
        variants as _,
        groups as _,
    )
    .execute(db)
    .await?;
    Ok(())
}
