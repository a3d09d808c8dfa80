//! Workers, as their masters list them.

use botwatch_domain::MasterId;
use serde::Serialize;
use sqlx::PgConnection;

use super::{Time, rows};

/// What a master last said of a worker, and what its earlier listings showed.
#[derive(Default, Serialize)]
pub struct StoredWorker {
    pub name: String,
    pub owner: Option<String>,
    /// The names of the builders that it works for.
    pub builders: Vec<String>,
    pub is_connected: bool,
    pub is_paused: bool,
    pub pause_reason: Option<String>,
    pub listed_at: Option<Time>,
    /// The first listing of its latest connection, even if that has ended.
    pub connected_since: Option<Time>,
    /// While it is disconnected: the first listing that showed it so.
    pub away_since: Option<Time>,
    /// The last listing that showed it disconnected.
    pub last_away_at: Option<Time>,
    /// During its latest absence, a build had to wait for it.
    pub is_awaited: bool,
    /// It has been seen to connect in order to build.
    pub is_latent: bool,
    /// It should be connected, and is not.
    pub is_gone: bool,
}

pub async fn of_master(db: &mut PgConnection, master: MasterId) -> sqlx::Result<Vec<StoredWorker>> {
    sqlx::query_as!(
        StoredWorker,
        "SELECT name, owner, builders, is_connected, is_paused, pause_reason, listed_at,
                connected_since, away_since, last_away_at, is_awaited, is_latent, is_gone
         FROM workers WHERE master_id = $1",
        master as _,
    )
    .fetch_all(db)
    .await
}

/// Makes `workers` all of a master's workers.
pub async fn replace(
    db: &mut PgConnection,
    master: MasterId,
    workers: &[StoredWorker],
) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH old AS (DELETE FROM workers WHERE master_id = $1)
         INSERT INTO workers (
             master_id, name, owner, builders, is_connected, is_paused, pause_reason, listed_at,
             connected_since, away_since, last_away_at, is_awaited, is_latent, is_gone)
         SELECT $1, name, owner, builders, is_connected, is_paused, pause_reason, listed_at,
                connected_since, away_since, last_away_at, is_awaited, is_latent, is_gone
         FROM jsonb_populate_recordset(NULL::workers, $2)",
        master as _,
        rows(workers) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The workers that began a build in a span of time, and were not lost in it.
pub async fn active(
    db: &mut PgConnection,
    master: MasterId,
    (since, until): (Time, Time),
) -> sqlx::Result<Vec<String>> {
    // A master gives times in whole seconds.
    sqlx::query_scalar!(
        r#"SELECT DISTINCT worker AS "worker!" FROM builders AS r, LATERAL (
               SELECT worker FROM builds
               WHERE builder_id = r.id AND sort_at BETWEEN date_trunc('second', $2::timestamptz) AND $3
                 AND confirmed AND worker IS NOT NULL AND no_result IS DISTINCT FROM 'lost' OFFSET 0) AS b
           WHERE r.master_id = $1"#,
        master as _,
        since,
        until,
    )
    .fetch_all(db)
    .await
}

/// Notes that a worker was found gone or back, and forgets its events that are too old for any feed.
pub async fn note_event(
    db: &mut PgConnection,
    worker: &str,
    is_gone: bool,
    at: Time,
) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH old AS (DELETE FROM worker_events WHERE worker = $1 AND at < now() - interval '90 days')
         INSERT INTO worker_events (worker, is_gone, at) VALUES ($1, $2, $3)",
        worker,
        is_gone,
        at,
    )
    .execute(db)
    .await?;
    Ok(())
}
