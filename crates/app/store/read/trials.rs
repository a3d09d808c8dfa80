//! First verdicts, each beside what later builds showed.

use botwatch_verdict::Trial;
use sqlx::PgConnection;
use sqlx::types::Json;

use crate::store::Time;

/// The trials of the latest `limit` incidents that began before `until`, and not before `since`.
pub async fn latest(
    db: &mut PgConnection,
    since: Option<Time>,
    until: Time,
    limit: Option<i64>,
) -> sqlx::Result<Vec<Trial>> {
    let query = sqlx::query_scalar!(
        r#"SELECT trial AS "trial!: Json<Trial>" FROM incidents
           WHERE last_at >= $1 AND first_at >= $1 AND first_at < $2 AND trial IS NOT NULL AND lead_id IS NULL
           ORDER BY last_at DESC, cause LIMIT $3"#,
        since.unwrap_or(Time::UNIX_EPOCH),
        until,
        limit,
    );
    Ok(query
        .fetch_all(db)
        .await?
        .into_iter()
        .map(|trial| trial.0)
        .collect())
}
