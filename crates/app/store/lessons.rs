//! What became of first-time failures, from which the engine learns the lab's base rates.

use botwatch_domain::{BuilderId, CauseId, Span};
use botwatch_verdict::{LEARN_FROM, LESSONS, Lesson};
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

/// Makes `lessons` those of some spans. Where that changes one, the first-time failures whose base rates
/// it is in are marked for the judge. No lesson rests on another, so this comes to an end.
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
               RETURNING *),
           added AS (INSERT INTO lessons SELECT * FROM new EXCEPT SELECT cause, at, builder_id, lesson FROM old RETURNING *)
           SELECT builder_id AS "builder!: BuilderId", lesson -> 'kind' AS "kind!", min(at) AS "first!", max(at) AS "last!"
           FROM (SELECT * FROM dropped UNION ALL SELECT * FROM added) AS changed GROUP BY 1, 2"#,
        causes as _,
        &since,
        &until,
        rows(lessons) as _,
    );
    let changed = changed
        .map(|row| (row.builder, row.kind, row.first, row.last))
        .fetch_all(&mut *db)
        .await?;
    if changed.is_empty() {
        return Ok(());
    }
    let (builders, kinds, first, last): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
        changed.into_iter().collect();
    sqlx::query!(
        "WITH own AS (SELECT * FROM unnest($1::integer[], $2::jsonb[], $3::timestamptz[], $4::timestamptz[]) AS s (builder_id, kind, first, last)),
         changed AS (SELECT * FROM own UNION ALL SELECT NULL, kind, min(first), max(last) FROM own GROUP BY kind),
         later AS MATERIALIZED (
             SELECT cause, at, builder_id, lesson -> 'kind' AS kind FROM lessons
             WHERE at > (SELECT min(first) FROM own) AND at <= (SELECT max(last) FROM own) + make_interval(secs => $5))
         INSERT INTO stale (cause, since, until)
         SELECT DISTINCT cause, at, at FROM (
             SELECT l.cause, l.at, count(*) FILTER (WHERE l.at > s.last) OVER (PARTITION BY s.builder_id, s.kind ORDER BY l.at GROUPS
                        BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS nearer
             FROM changed AS s JOIN later AS l ON l.kind = s.kind AND l.at > s.first AND (l.builder_id <> s.builder_id) IS NOT TRUE) AS l
         WHERE nearer < $6",
        builders as _,
        &kinds,
        &first,
        &last,
        LEARN_FROM as f64,
        LESSONS as i64,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The lessons of some spans of time, in the order in which their builds started.
pub async fn during(db: &mut PgConnection, spans: &[Span<(), Time>]) -> sqlx::Result<Vec<Lesson>> {
    let (_, first, last) = Span::columns(spans);
    let query = sqlx::query_scalar!(
        r#"SELECT lesson AS "lesson: Json<Lesson>" FROM unnest($1::timestamptz[], $2::timestamptz[]) AS s (first, last),
           LATERAL (SELECT * FROM lessons WHERE at BETWEEN first AND last OFFSET 0) AS l
           ORDER BY date_trunc('second', at), lesson -> 'build', cause"#,
        &first,
        &last,
    );
    let lessons = query.fetch_all(db).await?;
    Ok(lessons.into_iter().map(|lesson| lesson.0).collect())
}
