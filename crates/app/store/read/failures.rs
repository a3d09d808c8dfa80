//! Failures, and the builds and reports that showed them.

use std::collections::HashMap;

use botwatch_domain::{
    BuildId, BuildRef, CauseId, FailureId, IncidentId, Label, MessageKey, PrNumber,
};
use botwatch_parse::Failure;
use botwatch_verdict::Judgement;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::Cursor;
use crate::store::Time;

/// A failure in a build or in a person's report.
#[derive(Clone)]
pub struct ListedFailure {
    pub id: FailureId,
    pub cause: CauseId,
    pub title: String,
    pub kind: String,
    pub test: Option<String>,
    /// A failure that is not judged yet counts as unknown.
    pub label: Label,
    /// What lists are ordered by.
    pub at: Time,
    pub seen_at: Option<Time>,
    pub build: Option<BuildRef>,
    /// It is in a build that only mail tells of.
    pub from_mail: bool,
    pub worker: Option<String>,
    pub text_key: Option<MessageKey>,
    pub author: Option<String>,
    pub repo: Option<String>,
    pub pr: Option<PrNumber>,
    pub incident_id: Option<IncidentId>,
}

/// In the order of `ids`.
pub async fn by_ids(db: &mut PgConnection, ids: &[FailureId]) -> sqlx::Result<Vec<ListedFailure>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    sqlx::query_as!(
        ListedFailure,
        r#"SELECT f.id, f.cause, f.title, f.kind, f.test, coalesce(v.label, 'unknown') AS "label!: _", f.at,
                  coalesce(b.finished_at, t.sent_at) AS seen_at,
                  build_ref(r.slug, b.number, b.edition) AS "build: _", b.confirmed IS FALSE AS "from_mail!", b.worker, f.text_key, t.author,
                  coalesce(t.repo, CASE WHEN b.pr IS NOT NULL THEN (SELECT repo FROM masters WHERE id = r.master_id) END) AS repo,
                  coalesce(b.pr, t.pr) AS "pr: _", v.incident_id
           FROM unnest($1::bigint[]) WITH ORDINALITY AS wanted (id, place)
           JOIN failures f ON f.id = wanted.id
           LEFT JOIN verdicts v ON v.failure_id = f.id
           LEFT JOIN builds b ON b.id = f.build_id
           LEFT JOIN builders r ON r.id = f.builder_id
           LEFT JOIN texts t ON t.key = CASE WHEN f.build_id IS NULL THEN f.text_key END
           WHERE b.refuted IS NOT TRUE ORDER BY wanted.place"#,
        ids as _,
    )
    .fetch_all(db)
    .await
}

/// A failure of a build, with what was concluded about it.
pub struct BuildFailure {
    pub id: FailureId,
    pub build_id: BuildId,
    pub cause: CauseId,
    pub title: String,
    pub test: Option<String>,
    pub log_ordinal: Option<i32>,
    pub text_key: Option<MessageKey>,
    pub incident_id: Option<IncidentId>,
    pub judgement: Option<Json<Judgement>>,
    /// It began in this build.
    pub is_new: bool,
    /// How many failures of its build have its cause.
    pub of_cause: i64,
    /// Where many causes started and stopped together: the one that stands for all, and how many others there are.
    pub lead_cause: Option<CauseId>,
    pub followers: Option<i32>,
}

/// Up to `limit` failures of each build, of which up to `per_cause` share a cause. One of each
/// cause comes before a second of any. Within that, new failures come first, and then the gravest.
pub async fn of_builds(
    db: &mut PgConnection,
    builds: &[BuildId],
    limit: i64,
    per_cause: i64,
) -> sqlx::Result<Vec<BuildFailure>> {
    if builds.is_empty() {
        return Ok(Vec::new());
    }
    sqlx::query_as!(
        BuildFailure,
        r#"SELECT f.id AS "id!: _", build.id AS "build_id!", f.cause AS "cause!: _", f.title AS "title!", f.test,
                  f.log_ordinal, f.text_key AS "text_key: _",
                  coalesce(lead.id, f.incident_id) AS "incident_id: _", lead.cause AS "lead_cause?", lead.followers AS "followers?",
                  (SELECT judgement FROM verdicts WHERE failure_id = f.id) AS "judgement?: _", f.of_cause AS "of_cause!",
                  f.is_new AS "is_new!"
           FROM unnest($1::bigint[]) AS build (id) CROSS JOIN LATERAL (
               SELECT * FROM (
                   SELECT id, cause, title, test, log_ordinal, text_key, incident_id, label_rank(label) AS rank,
                          is_new IS NOT FALSE AS is_new,
                          row_number() OVER alike AS nth, coalesce(of_cause, count(*) OVER alike) AS of_cause
                   FROM foremost(build.id, false) LEFT JOIN verdicts ON failure_id = id
                   WINDOW alike AS (PARTITION BY cause ORDER BY label_rank(label), title, signature
                                    ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)) f
               WHERE nth <= $3 ORDER BY nth, NOT is_new, rank, title, cause LIMIT $2) f
           LEFT JOIN LATERAL (
               SELECT * FROM incidents WHERE id = (SELECT coalesce(lead_id, id) FROM incidents WHERE id = f.incident_id) AND followers > 0
               OFFSET 0) lead ON true"#,
        builds as _,
        limit,
        per_cause,
    )
    .fetch_all(db)
    .await
}

/// The failures of a build that come after the first `foremost` of [`of_builds`], new ones first.
pub async fn after_foremost(
    db: &mut PgConnection,
    build: BuildId,
    foremost: i64,
    skip: i64,
    limit: i64,
) -> sqlx::Result<Vec<BuildFailure>> {
    sqlx::query_as!(
        BuildFailure,
        r#"SELECT f.id AS "id!: _", build_id AS "build_id!: _", cause AS "cause!: _", title AS "title!", test,
                  log_ordinal, text_key AS "text_key: _", incident_id AS "incident_id?: _",
                  NULL::bigint AS "lead_cause?: _", NULL::integer AS "followers?",
                  (SELECT judgement FROM verdicts WHERE failure_id = f.id) AS "judgement?: _", of_cause AS "of_cause!",
                  is_new AS "is_new!"
           FROM (SELECT * FROM (
                     SELECT *, row_number() OVER (ORDER BY nth, NOT is_new, rank, title, cause) AS place FROM (
                         SELECT id, build_id, cause, title, test, log_ordinal, text_key, incident_id, label_rank(label) AS rank,
                                is_new IS NOT FALSE AS is_new, row_number() OVER alike AS nth, count(*) OVER alike AS of_cause
                         FROM failures
                         LEFT JOIN LATERAL (SELECT label, incident_id, is_new FROM verdicts WHERE failure_id = id OFFSET 0) v ON true
                         WHERE build_id = $1
                         WINDOW alike AS (PARTITION BY cause ORDER BY label_rank(label), title, signature
                                          ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)) f) f
                 WHERE place > $2 ORDER BY NOT is_new, place OFFSET $3 LIMIT $4) f
           ORDER BY NOT is_new, place"#,
        build as _,
        foremost,
        skip,
        limit,
    )
    .fetch_all(db)
    .await
}

/// How many failures each of some builds has.
pub async fn counts(
    db: &mut PgConnection,
    builds: &[BuildId],
) -> sqlx::Result<HashMap<BuildId, i64>> {
    let rows = sqlx::query!(
        "SELECT id, failures FROM builds WHERE id = ANY($1)",
        builds as _,
    )
    .fetch_all(db)
    .await?;
    Ok(rows
        .iter()
        .map(|row| (row.id, row.failures.into()))
        .collect())
}

/// What a URL may call a failure.
pub struct FailureName {
    pub id: FailureId,
    pub cause: CauseId,
    pub title: String,
    pub test: Option<String>,
    pub incident_id: Option<IncidentId>,
}

/// A build's failures, gravest first: those that its page shows, or `all`.
pub async fn names(
    db: &mut PgConnection,
    build: BuildId,
    all: bool,
) -> sqlx::Result<Vec<FailureName>> {
    sqlx::query_as!(
        FailureName,
        r#"SELECT id AS "id!: _", cause AS "cause!: _", title AS "title!", test, incident_id AS "incident_id?" FROM (
               SELECT id, cause, signature, title, test FROM foremost($1, false) WHERE NOT $2
               UNION ALL SELECT id, cause, signature, title, test FROM failures WHERE $2 AND build_id = $1) f
           LEFT JOIN verdicts ON failure_id = id ORDER BY label_rank(label), signature"#,
        build as _,
        all,
    )
    .fetch_all(db)
    .await
}

/// What the parser found, by failure id.
pub async fn details(
    db: &mut PgConnection,
    ids: &[FailureId],
) -> sqlx::Result<HashMap<FailureId, Failure>> {
    if ids.is_empty() {
        return Ok(HashMap::new());
    }
    let rows = sqlx::query!(
        r#"SELECT id, detail AS "detail: Json<Failure>" FROM failures WHERE id = ANY($1)"#,
        ids as _
    )
    .fetch_all(db)
    .await?;
    Ok(rows.into_iter().map(|row| (row.id, row.detail.0)).collect())
}

/// One failure of a cause from each build or report that shows it, newest first.
pub async fn of_cause(
    db: &mut PgConnection,
    cause: CauseId,
    from: Cursor,
    limit: i64,
) -> sqlx::Result<Vec<FailureId>> {
    // Steps from build to build, because one crash may fail thousands of tests in each. It reads
    // on to the end of a second, so that the order within it can be by name.
    sqlx::query_scalar!(
        r#"WITH RECURSIVE steps AS (
               (SELECT 1::bigint AS nth, id, at, builder_id, text_key, coalesce(build_id, text_key) AS owner FROM failures
                WHERE cause = $1 AND at < $2 ORDER BY at DESC, owner DESC, signature DESC LIMIT 1)
               UNION ALL
               SELECT nth + 1, next.* FROM steps, LATERAL (
                   SELECT id, at, builder_id, text_key, coalesce(build_id, text_key) AS owner FROM failures
                   WHERE cause = $1 AND (at, coalesce(build_id, text_key)) < (steps.at, steps.owner)
                   ORDER BY at DESC, owner DESC, signature DESC LIMIT 1) next
               WHERE nth < $3::bigint + $4::bigint OR (next.at = steps.at AND nth < $3 + $4 + 500))
           SELECT id AS "id!: _" FROM steps
           ORDER BY at DESC, (SELECT slug FROM builders WHERE id = builder_id), text_key OFFSET $3 LIMIT $4"#,
        cause as _,
        from.bound(),
        from.skip(),
        limit,
    )
    .fetch_all(db)
    .await
}

/// The failures of a test, newest first.
pub async fn of_test(
    db: &mut PgConnection,
    test: &str,
    from: Cursor,
    limit: i64,
) -> sqlx::Result<Vec<FailureId>> {
    sqlx::query_scalar!(
        // The inner order is the index's own. The extra rows are for ties at the end of the page.
        "SELECT id FROM (
             SELECT id, at, builder_id, signature, text_key FROM failures
             WHERE left(test, 300) = left($1, 300) AND test = $1 AND at < $2
             ORDER BY at DESC LIMIT $3::bigint + $4::bigint + 100) latest
         ORDER BY at DESC, (SELECT slug FROM builders WHERE id = builder_id), signature, text_key OFFSET $3 LIMIT $4",
        test,
        from.bound(),
        from.skip(),
        limit,
    )
    .fetch_all(db)
    .await
}

/// When a test first failed, as far as its failures have dates.
pub async fn first_of_test(db: &mut PgConnection, test: &str) -> sqlx::Result<Option<Time>> {
    sqlx::query_scalar!(
        "SELECT at FROM failures WHERE left(test, 300) = left($1, 300) AND test = $1 AND at > 'epoch'
         ORDER BY at LIMIT 1",
        test,
    )
    .fetch_optional(db)
    .await
}
