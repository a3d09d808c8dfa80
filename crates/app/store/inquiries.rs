//! The queue of logs that are yet to be read.
//!
//! The judge keeps its rows locked for a whole round. Whoever answers passes over such rows, and meets them again.

use botwatch_domain::{BuildId, CauseId, Span};
use botwatch_verdict::Inquiry;
use serde::Serialize;
use sqlx::{PgConnection, PgExecutor};

use super::{CauseSpan, Time, rows};

#[derive(Serialize)]
pub struct NewInquiry {
    build_id: BuildId,
    failed_id: Option<BuildId>,
    unlike_id: Option<BuildId>,
    cause: Option<CauseId>,
    at: Time,
}

impl NewInquiry {
    /// `cause` and `at` name the incident that the answer bears on.
    pub fn new(inquiry: Inquiry, cause: Option<CauseId>, at: Time) -> Self {
        let (build_id, failed_id, unlike_id) = match inquiry {
            Inquiry::Tests { build, failed } => (build, Some(failed), None),
            Inquiry::Versions { build, unlike } => (build, None, unlike),
        };
        Self {
            build_id,
            failed_id,
            unlike_id,
            cause,
            at,
        }
    }
}

/// Makes `new` the inquiries of the incidents that begin in some spans.
pub async fn replace(
    db: &mut PgConnection,
    spans: &[CauseSpan],
    new: &[NewInquiry],
) -> sqlx::Result<()> {
    let (causes, since, until) = Span::columns(spans);
    sqlx::query!(
        "WITH old AS (
             DELETE FROM inquiries WHERE ctid = ANY(ARRAY(
                 SELECT i.ctid
                 FROM unnest($1::bigint[], $2::timestamptz[], $3::timestamptz[]) AS s (cause, since, until),
                 LATERAL (SELECT ctid FROM inquiries
                          WHERE cause = s.cause AND at BETWEEN since AND until OFFSET 0) AS i)))
         INSERT INTO inquiries (master_id, build_id, failed_id, unlike_id, cause, at)
         SELECT (SELECT master_id FROM builders WHERE id = (SELECT builder_id FROM builds WHERE id = n.build_id)),
                build_id, failed_id, unlike_id, cause, at
         FROM jsonb_populate_recordset(NULL::inquiries, $4) AS n",
        causes as _,
        &since,
        &until,
        rows(new) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Asks whether a master's disabled tests run again in their builders' latest builds. A test is looked for once a
/// day, and as soon as a commit changes a file that was changed when the test was disabled.
pub async fn add_rechecks(db: impl PgExecutor<'_>, master: &str) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO inquiries (master_id, build_id, failed_id, at)
         SELECT DISTINCT r.master_id, latest.id, d.last_build, latest.sort_at
         FROM disabled_tests AS d JOIN builders AS r ON r.id = d.builder_id,
         LATERAL (SELECT b.* FROM attendances,
                  LATERAL (SELECT b AS build, sort_at, position FROM builds AS b WHERE id = build_id OFFSET 0) AS b
                  WHERE (failed_id, signature) = (d.last_build, d.signature) ORDER BY sort_at DESC LIMIT 1) AS read,
         LATERAL (SELECT id, sort_at, position FROM builds AS b
                  WHERE builder_id = d.builder_id AND sort_at > read.sort_at AND comes_after(b, read.build)
                    AND confirmed AND (outcome = 'passed' OR stage = 'test') ORDER BY sort_at DESC LIMIT 1) AS latest
         WHERE r.master_id = (SELECT id FROM masters WHERE url = $1)
           AND (SELECT true FROM attendances WHERE build_id = latest.id LIMIT 1) IS NULL
           AND (SELECT true FROM inquiries WHERE (build_id, failed_id) = (latest.id, d.last_build) LIMIT 1) IS NULL
           AND (latest.sort_at > read.sort_at + interval '1 day'
                OR files_between(r.master_id, read.position, latest.position) && files_between(
                       r.master_id,
                       (SELECT position FROM builds WHERE id = d.last_build),
                       (SELECT position FROM builds WHERE id = d.good_after)))",
        master,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// All that is wanted of one build.
pub struct Due {
    pub id: BuildId,
    pub builder: String,
    pub upstream_builder: Option<i64>,
    pub number: i64,
    pub started_at: Time,
    /// The builds whose failing tests are looked for.
    pub failed: Vec<BuildId>,
    pub wants_versions: bool,
    pub has_versions: bool,
    /// How often its logs could not be fetched.
    pub tries: i32,
}

/// The builds of a master's latest `limit` inquiries whose time has come, newest first.
pub async fn due(db: impl PgExecutor<'_>, master: &str, limit: i64) -> sqlx::Result<Vec<Due>> {
    sqlx::query_as!(
        Due,
        r#"SELECT b.id AS "id!: _", r.name AS builder, r.upstream_id AS upstream_builder, b.number,
                  b.started_at AS "started_at!", failed AS "failed!: _", wants_versions AS "wants_versions!",
                  (SELECT true FROM versions WHERE build_id = b.id) IS NOT NULL AS "has_versions!", tries AS "tries!"
           FROM (SELECT DISTINCT build_id FROM (
                     SELECT build_id FROM inquiries
                     WHERE master_id = (SELECT id FROM masters WHERE url = $1) AND due_at <= now()
                     ORDER BY at DESC LIMIT $2) AS latest) AS wanted,
           LATERAL (SELECT array_remove(array_agg(DISTINCT failed_id), NULL) AS failed, max(tries) AS tries,
                           bool_or(failed_id IS NULL) AS wants_versions
                    FROM inquiries WHERE build_id = wanted.build_id) AS asked,
           LATERAL (SELECT * FROM builds WHERE id = wanted.build_id OFFSET 0) AS b
           JOIN builders AS r ON r.id = b.builder_id
           ORDER BY b.sort_at DESC"#,
        master,
        limit,
    )
    .fetch_all(db)
    .await
}

/// Has a build's inquiries wait for a minute, and four times as long with each further try.
pub async fn postpone(db: impl PgExecutor<'_>, build: BuildId) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE inquiries SET (tries, due_at) = (tries + 1, now() + interval '1 minute' * power(4, tries))
         WHERE ctid = ANY(ARRAY(SELECT ctid FROM inquiries WHERE build_id = $1 FOR UPDATE SKIP LOCKED))",
        build as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Takes a build's answered inquiries off the queue. Most answers change nothing, so an incident is judged again
/// only for a disabled test, or for versions that differ.
pub async fn close(db: &mut PgConnection, build: BuildId, failed: &[BuildId]) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH own AS MATERIALIZED (SELECT versions FROM versions WHERE build_id = $1),
         closed AS (
             DELETE FROM inquiries WHERE ctid = ANY(ARRAY(
                 SELECT ctid FROM inquiries
                 WHERE build_id = $1 AND (failed_id = ANY($2) OR failed_id IS NULL AND EXISTS (TABLE own))
                 FOR UPDATE SKIP LOCKED))
             RETURNING *)
         INSERT INTO stale (cause, since, until)
         SELECT DISTINCT cause, at, at FROM closed
         WHERE cause IS NOT NULL AND CASE
             WHEN failed_id IS NOT NULL THEN
                 EXISTS (SELECT FROM attendances WHERE build_id = $1 AND is_disabled(attendance))
             ELSE unlike_id IS NULL OR (TABLE own) <> (SELECT versions FROM versions WHERE build_id = unlike_id) END",
        build as _,
        failed as _,
    )
    .execute(db)
    .await?;
    Ok(())
}
