//! Facts about the dashboard as a whole.

use botwatch_domain::BuildRef;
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
    pub unjudged: i64,
    pub partial: i64,
}

/// Counts stop here, so that a flood of bad mail cannot slow the page that shows it.
pub const BACKLOG_LIMIT: i64 = 10_000;

pub async fn backlog(db: &mut PgConnection) -> sqlx::Result<Backlog> {
    sqlx::query_as!(
        Backlog,
        r#"SELECT (SELECT count(*) FROM (SELECT FROM texts WHERE role = 'unrecognised' LIMIT $1) t) AS "unrecognised!",
                  (SELECT count(*) FROM (SELECT FROM unreadable LIMIT $1) u) AS "unreadable!",
                  (SELECT count(*) FROM (SELECT FROM stale LIMIT $1) s) AS "stale!",
                  (SELECT count(*) FROM (SELECT FROM unjudged LIMIT $1) j) AS "unjudged!",
                  (SELECT count(*) FROM (SELECT FROM builds WHERE is_partial LIMIT $1) b) AS "partial!""#,
        BACKLOG_LIMIT,
    )
    .fetch_one(db)
    .await
}

/// A message, a row of a master's or a volume of an archive that could not be read or stored.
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

/// A cause that could not be judged, or a build whose logs could not be fetched whole.
pub struct SetAside {
    pub title: String,
    pub build: Option<BuildRef>,
    pub reason: String,
    pub seen_at: Time,
}

/// The latest ten of each.
pub async fn set_aside(db: &mut PgConnection) -> sqlx::Result<Vec<SetAside>> {
    sqlx::query_as!(
        SetAside,
        r#"SELECT title AS "title!", reason AS "reason!", seen_at AS "seen_at!",
                  (SELECT build_ref((SELECT slug FROM builders WHERE id = builder_id), number, edition) FROM builds WHERE id = build_id) AS "build: _"
           FROM (
               (SELECT title, 'it could not be judged: ' || reason AS reason, seen_at, build_id FROM unjudged AS u, LATERAL (
                    SELECT title, build_id FROM failures WHERE cause = u.cause AND at <= until ORDER BY at DESC LIMIT 1) AS f
                ORDER BY seen_at DESC, cause LIMIT 10)
               UNION ALL
               (SELECT 'The logs of a build', 'they could not be read whole', sort_at, id FROM builds
                WHERE is_partial ORDER BY sort_at DESC LIMIT 10)) AS aside"#
    )
    .fetch_all(db)
    .await
}
