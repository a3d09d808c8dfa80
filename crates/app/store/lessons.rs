//! What became of first-time failures, from which the engine learns the lab's starting odds.

use botwatch_domain::{CauseId, Span};
use botwatch_verdict::{LEARNT_AFTER, LESSONS, Lesson};
use chrono::TimeDelta;
use serde::Serialize;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::{CauseSpan, Time, rows, time};

#[derive(Serialize)]
pub struct NewLesson {
    cause: CauseId,
    at: Time,
    lesson: Lesson,
}

impl NewLesson {
    pub fn new(cause: CauseId, lesson: Lesson) -> Self {
        let at = time(lesson.started);
        Self { cause, at, lesson }
    }
}

/// Makes `lessons` the lessons of some spans. Returns the times of the lessons that were added or dropped.
pub async fn replace(
    db: &mut PgConnection,
    spans: &[CauseSpan],
    lessons: &[NewLesson],
) -> sqlx::Result<Vec<Time>> {
    let (causes, since, until) = Span::columns(spans);
    sqlx::query_scalar!(
        r#"WITH old AS MATERIALIZED (
               SELECT l.*
               FROM unnest($1::bigint[], $2::timestamptz[], $3::timestamptz[]) AS s (cause, since, until),
               LATERAL (SELECT ctid, * FROM lessons
                        WHERE cause = s.cause AND at BETWEEN date_trunc('second', since) AND until OFFSET 0) AS l),
           new AS MATERIALIZED (SELECT * FROM jsonb_populate_recordset(NULL::lessons, $4)),
           dropped AS (
               DELETE FROM lessons WHERE ctid = ANY(ARRAY(
                   SELECT ctid FROM old WHERE (cause, at, lesson) NOT IN (TABLE new)))
               RETURNING at),
           added AS (
               INSERT INTO lessons TABLE new EXCEPT SELECT cause, at, lesson FROM old RETURNING at)
           SELECT at AS "at!" FROM (TABLE dropped UNION TABLE added) AS changed"#,
        causes as _,
        &since,
        &until,
        rows(lessons) as _,
    )
    .fetch_all(db)
    .await
}

/// The lessons that give the odds for builds that started between two times.
pub async fn teaching(db: &mut PgConnection, first: Time, last: Time) -> sqlx::Result<Vec<Lesson>> {
    let delay = TimeDelta::seconds(LEARNT_AFTER + 1);
    let query = sqlx::query_scalar!(
        r#"SELECT lesson AS "lesson!: Json<Lesson>"
           FROM ((SELECT * FROM lessons WHERE at < $1 ORDER BY at DESC FETCH FIRST ($3::bigint) ROWS WITH TIES)
                 UNION ALL
                 SELECT * FROM lessons WHERE at BETWEEN $1 AND $2) AS lessons"#,
        first - delay,
        last,
        LESSONS as i64,
    );
    Ok(query
        .fetch_all(db)
        .await?
        .into_iter()
        .map(|lesson| lesson.0)
        .collect())
}

/// When the builds started whose odds rest on the lessons between two times. The span has no end while the
/// last of those lessons is still among the latest.
pub async fn taught(
    db: &mut PgConnection,
    first: Time,
    last: Time,
) -> sqlx::Result<(Time, Option<Time>)> {
    let forgotten = sqlx::query_scalar!(
        "SELECT at FROM lessons WHERE at > $1 ORDER BY at OFFSET $2 LIMIT 1",
        last,
        LESSONS as i64,
    );
    let delay = TimeDelta::seconds(LEARNT_AFTER);
    Ok((
        first + delay,
        forgotten.fetch_optional(db).await?.map(|at| at + delay),
    ))
}
