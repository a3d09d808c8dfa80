//! What became of first-time failures, from which the engine learns each builder's base rates.

use botwatch_domain::{BuilderId, CauseId, Span};
use botwatch_verdict::{FEWEST_LESSONS, LEARN_FROM, Lesson};
use serde::Serialize;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::{CauseSpan, Time, rows};

#[derive(Serialize)]
pub struct NewLesson {
    pub cause: CauseId,
    pub at: Time,
    pub builder_id: BuilderId,
    pub lesson: Lesson,
}

/// Makes `lessons` those of some spans. Where that changes one, the first-time failures that came after
/// it on its builder are marked for the judge. No lesson rests on another, so this comes to an end.
pub async fn replace(
    db: &mut PgConnection,
    spans: &[CauseSpan],
    lessons: &[NewLesson],
) -> sqlx::Result<()> {
    let (causes, since, until) = Span::columns(spans);
    let changed = sqlx::query!(
        r#"WITH old AS MATERIALIZED (
               SELECT l.* FROM unnest($1::bigint[], $2::timestamptz[], $3::timestamptz[]) AS s (cause, since, until),
               LATERAL (SELECT ctid, * FROM lessons WHERE cause = s.cause AND at BETWEEN since AND until OFFSET 0) AS l),
           new AS MATERIALIZED (SELECT * FROM jsonb_populate_recordset(NULL::lessons, $4)),
           dropped AS (
               DELETE FROM lessons WHERE ctid = ANY(ARRAY(
                   SELECT ctid FROM old WHERE (cause, at, builder_id, lesson) NOT IN (SELECT * FROM new)))
               RETURNING builder_id, at),
           added AS (INSERT INTO lessons SELECT * FROM new EXCEPT SELECT cause, at, builder_id, lesson FROM old RETURNING builder_id, at)
           SELECT builder_id AS "of!: BuilderId", min(at) AS "first!", max(at) AS "last!"
           FROM (SELECT * FROM dropped UNION ALL SELECT * FROM added) AS changed GROUP BY builder_id"#,
        causes as _,
        &since,
        &until,
        rows(lessons) as _,
    );
    let changed = changed
        .map(|row| Span::new(row.of, row.first, row.last))
        .fetch_all(&mut *db)
        .await?;
    if changed.is_empty() {
        return Ok(());
    }
    let (builders, first, last) = Span::columns(&changed);
    sqlx::query!(
        "INSERT INTO stale (cause, since, until)
         SELECT cause, at, at FROM unnest($1::integer[], $2::timestamptz[], $3::timestamptz[]) AS s (builder_id, first, last),
         LATERAL (SELECT cause, at FROM lessons
                  WHERE builder_id = s.builder_id AND at BETWEEN first - make_interval(secs => $4) AND last + make_interval(secs => $4)
                  ORDER BY at OFFSET $5) AS l
         WHERE at > first",
        builders as _,
        &first,
        &last,
        LEARN_FROM as f64,
        FEWEST_LESSONS as i64 - 1,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The lessons that bear on the failures in some spans of builders' time, oldest first.
pub async fn before(
    db: &mut PgConnection,
    spans: &[Span<BuilderId, Time>],
) -> sqlx::Result<Vec<Lesson>> {
    let (builders, first, last) = Span::columns(spans);
    let query = sqlx::query_scalar!(
        r#"SELECT lesson AS "lesson: Json<Lesson>"
           FROM unnest($1::integer[], $2::timestamptz[], $3::timestamptz[]) AS s (builder_id, first, last),
           LATERAL (SELECT * FROM lessons WHERE builder_id = s.builder_id AND at BETWEEN first AND last OFFSET 0) AS l
           ORDER BY at, cause"#,
        builders as _,
        &first,
        &last,
    );
    let lessons = query.fetch_all(db).await?;
    Ok(lessons.into_iter().map(|lesson| lesson.0).collect())
}
