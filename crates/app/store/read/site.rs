//! Facts about the dashboard as a whole.

use chrono::{TimeDelta, Utc};
use sqlx::PgConnection;

use crate::store::Time;

/// What every page says about its data.
#[derive(Clone, Copy, Default)]
pub struct Provenance {
    pub demo: bool,
    /// When the newest build finished.
    pub newest: Option<Time>,
}

impl Provenance {
    /// When the newest build finished, if that is so long ago that news is likely missing.
    pub fn stale_since(&self) -> Option<Time> {
        self.newest
            .filter(|&newest| Utc::now() - newest > TimeDelta::hours(24))
    }
}

pub async fn provenance(db: &mut PgConnection) -> sqlx::Result<Provenance> {
    sqlx::query_as!(
        Provenance,
        r#"SELECT EXISTS (SELECT FROM settings WHERE name = 'demo') AS "demo!",
                  (SELECT max(last_at) FROM builder_summaries WHERE last_at <= now()) AS newest"#
    )
    .fetch_one(db)
    .await
}

/// The repository of the first master that was followed.
pub async fn followed_repo(db: &sqlx::PgPool) -> sqlx::Result<Option<String>> {
    sqlx::query_scalar!(
        "SELECT repo FROM masters WHERE (SELECT true FROM builders WHERE master_id = masters.id AND followed LIMIT 1)
         ORDER BY id LIMIT 1"
    )
    .fetch_optional(db)
    .await
}

/// What was read and could not be used, and what waits for the judge.
pub struct Backlog {
    pub unrecognised: i64,
    pub unreadable: i64,
    pub stale: i64,
}

/// Counts stop here, so that a flood of bad mail cannot slow the page that shows it.
pub const BACKLOG_LIMIT: i64 = 10_000;

pub async fn backlog(db: &mut PgConnection) -> sqlx::Result<Backlog> {
    sqlx::query_as!(
        Backlog,
        r#"SELECT (SELECT count(*) FROM (SELECT FROM texts WHERE role = 'unrecognised' LIMIT $1) t) AS "unrecognised!",
                  (SELECT count(*) FROM (SELECT FROM unreadable LIMIT $1) u) AS "unreadable!",
                  (SELECT count(*) FROM (SELECT FROM stale LIMIT $1) s) AS "stale!""#,
        BACKLOG_LIMIT,
    )
    .fetch_one(db)
    .await
}

/// Bytes that could not be read as mail.
#[derive(serde::Serialize)]
pub struct Unreadable {
    /// Where they were found. It may hold a path on the operator's machine.
    pub place: String,
    pub reason: String,
    pub seen_at: Time,
}

/// The latest ten.
pub async fn unreadable(db: &mut PgConnection) -> sqlx::Result<Vec<Unreadable>> {
    sqlx::query_as!(
        Unreadable,
        "SELECT place, reason, seen_at FROM unreadable ORDER BY seen_at DESC, key DESC LIMIT 10"
    )
    .fetch_all(db)
    .await
}
