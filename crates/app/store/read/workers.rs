//! Workers, and the builders that they work for.

use botwatch_domain::{BuilderId, CauseId, FailureId};
use sqlx::PgConnection;
use sqlx::types::Json;

use crate::store::Time;
use crate::store::summaries::WorkerRecord;

/// What one master last said of a worker.
pub struct Listing {
    pub name: String,
    pub owner: Option<String>,
    pub is_connected: bool,
    pub is_gone: bool,
    pub is_awaited: bool,
    pub is_paused: bool,
    pub pause_reason: Option<String>,
    pub listed_at: Option<Time>,
    pub connected_since: Option<Time>,
    pub away_since: Option<Time>,
    pub builders: Vec<String>,
}

/// Whose listings are wanted.
#[derive(Clone, Copy)]
pub enum Among<'a> {
    All,
    Named(&'a str),
    /// The workers that are configured for a builder.
    Crew(BuilderId),
}

pub async fn listings(db: &mut PgConnection, among: Among<'_>) -> sqlx::Result<Vec<Listing>> {
    let (name, builder) = match among {
        Among::All => (None, None),
        Among::Named(name) => (Some(name), None),
        Among::Crew(builder) => (None, Some(builder)),
    };
    sqlx::query_as!(
        Listing,
        "SELECT name, owner, is_connected, is_gone, is_awaited, is_paused, pause_reason, listed_at,
                connected_since, away_since, builders
         FROM workers AS w
         WHERE ($1::text IS NULL OR name = $1)
           AND ($2::integer IS NULL OR master_id = (SELECT master_id FROM builders WHERE id = $2)
                                       AND (SELECT name FROM builders WHERE id = $2) = ANY(w.builders))
         ORDER BY name, listed_at DESC",
        name,
        builder as _,
    )
    .fetch_all(db)
    .await
}

/// A builder, and how its latest builds ended on each of its workers.
pub struct Post {
    pub slug: String,
    pub followed: bool,
    pub workers: Option<Json<Vec<WorkerRecord>>>,
}

/// The builders that a worker is configured for, or has ever built for.
pub async fn posts(db: &mut PgConnection, name: &str) -> sqlx::Result<Vec<Post>> {
    sqlx::query_as!(
        Post,
        r#"SELECT slug, followed,
                  (SELECT overview -> 'workers' FROM builder_overviews WHERE builder_id = b.id) AS "workers: _"
           FROM builders b
           WHERE (b.master_id, b.name) IN (SELECT master_id, unnest(builders) FROM workers WHERE name = $1)
              OR (SELECT true FROM builds WHERE left(worker, 200) = left($1, 200) AND builder_id = b.id
                  AND worker = $1 AND NOT refuted LIMIT 1)
           ORDER BY slug"#,
        name,
    )
    .fetch_all(db)
    .await
}

/// Every builder that has a window.
pub async fn all_posts(db: &mut PgConnection) -> sqlx::Result<Vec<Post>> {
    sqlx::query_as!(
        Post,
        r#"SELECT slug, followed, overview -> 'workers' AS "workers: _"
           FROM builders b JOIN builder_overviews ON builder_id = b.id ORDER BY slug"#
    )
    .fetch_all(db)
    .await
}

/// The names of the workers that a master lists or that a builder's latest builds ran on, in order.
pub async fn names(db: &mut PgConnection) -> sqlx::Result<Vec<String>> {
    sqlx::query_scalar!(
        r#"SELECT name AS "name!" FROM workers
           UNION SELECT jsonb_array_elements(overview -> 'workers') ->> 'name' FROM builder_overviews
           ORDER BY 1"#
    )
    .fetch_all(db)
    .await
}

/// A cause that one worker shows, and its siblings on that builder do not.
pub struct LoneCause {
    pub builder: String,
    pub cause: CauseId,
    pub failure_id: FailureId,
    pub found_at: Time,
    pub last_at: Time,
    pub builds: i32,
    pub sibling_builds: i32,
}

/// Those that were found last come first.
pub async fn lone_causes(
    db: &mut PgConnection,
    worker: &str,
    limit: i64,
) -> sqlx::Result<Vec<LoneCause>> {
    sqlx::query_as!(
        LoneCause,
        "SELECT slug AS builder, cause, failure_id, found_at, last_at, builds, sibling_builds
         FROM lone_causes JOIN builders b ON b.id = builder_id
         WHERE worker = $1 ORDER BY found_at DESC, slug, cause LIMIT $2",
        worker,
        limit,
    )
    .fetch_all(db)
    .await
}

/// How many causes each worker alone shows, for the workers that show any.
pub async fn count_lone_causes(db: &mut PgConnection) -> sqlx::Result<Vec<(String, i64)>> {
    let query =
        sqlx::query!(r#"SELECT worker, count(*) AS "count!" FROM lone_causes GROUP BY worker"#);
    query.map(|row| (row.worker, row.count)).fetch_all(db).await
}

/// A worker was found gone, or back.
pub struct WorkerEvent {
    pub at: Time,
    pub is_gone: bool,
}

/// Newest first.
pub async fn events(
    db: &mut PgConnection,
    worker: &str,
    limit: i64,
) -> sqlx::Result<Vec<WorkerEvent>> {
    sqlx::query_as!(
        WorkerEvent,
        "SELECT at, is_gone FROM worker_events WHERE worker = $1 ORDER BY at DESC LIMIT $2",
        worker,
        limit,
    )
    .fetch_all(db)
    .await
}
