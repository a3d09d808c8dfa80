//! Each source's cursor, lease and health.

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::{Connection, PgConnection, PgExecutor, PgPool};

const HEARTBEAT: Duration = Duration::from_secs(20);
/// A poller that has been silent this long has stopped.
const STOPPED_SECONDS: i64 = 60;
/// A source is late after three intervals and this much more.
const LATE_SECONDS: i64 = 300;

pub struct Identity {
    pub kind: &'static str,
    /// Names its cursor and its lease.
    pub key: String,
    /// What pages and logs call it.
    pub name: String,
}

impl Identity {
    /// For a source whose address anyone may see.
    pub fn public(kind: &'static str, url: &str) -> Self {
        Self {
            kind,
            key: format!("{kind} {url}"),
            name: url.to_owned(),
        }
    }
}

/// Where a source resumes.
#[derive(Clone, Debug)]
pub struct Cursor {
    pub source: String,
    pub position: serde_json::Value,
}

pub async fn cursor(db: impl PgExecutor<'_>, key: &str) -> sqlx::Result<Option<serde_json::Value>> {
    let cursor = sqlx::query_scalar!("SELECT cursor FROM sources WHERE name = $1", key);
    Ok(cursor.fetch_optional(db).await?.flatten())
}

pub async fn save_cursor(db: &mut PgConnection, cursor: &Cursor) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO sources (name, cursor) VALUES ($1, $2)
         ON CONFLICT (name) DO UPDATE SET cursor = excluded.cursor",
        cursor.source,
        cursor.position,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The right to poll a source: an advisory lock, which ends with its connection.
pub struct Lease {
    connection: PgConnection,
    key: String,
    beat_at: Instant,
}

impl Lease {
    /// `None` while another process has it.
    pub async fn take(
        pool: &PgPool,
        source: &Identity,
        interval: Duration,
    ) -> sqlx::Result<Option<Self>> {
        let lock = xxhash_rust::xxh3::xxh3_64(source.key.as_bytes()).cast_signed();
        // Not from the pool: a pooled connection would carry the lock to its next user.
        let mut connection = PgConnection::connect_with(&pool.connect_options()).await?;
        let taken = sqlx::query_scalar!("SELECT pg_try_advisory_lock($1)", lock);
        if taken.fetch_one(&mut connection).await? != Some(true) {
            connection.close().await?;
            return Ok(None);
        }
        // A holder that freezes, or whose machine vanishes, stops renewing and so loses the lock.
        sqlx::query!("SET idle_session_timeout = '60s'")
            .execute(&mut connection)
            .await?;
        sqlx::query!(
            "INSERT INTO source_health (key, name, kind, interval_seconds, heartbeat_at, backfilled_to)
             VALUES ($1, $2, $3, $4, now(), now())
             ON CONFLICT (key) DO UPDATE SET name = $2, interval_seconds = $4, heartbeat_at = now()",
            source.key,
            source.name,
            source.kind,
            interval.as_secs().cast_signed(),
        )
        .execute(&mut connection)
        .await?;
        Ok(Some(Self {
            connection,
            key: source.key.clone(),
            beat_at: Instant::now(),
        }))
    }

    /// Fails if the lock is lost. Call it every few seconds.
    pub async fn renew(&mut self) -> sqlx::Result<()> {
        if self.beat_at.elapsed() < HEARTBEAT {
            return sqlx::raw_sql("SELECT")
                .execute(&mut self.connection)
                .await
                .map(drop);
        }
        self.beat_at = Instant::now();
        let beat = sqlx::query!(
            "UPDATE source_health SET heartbeat_at = now() WHERE key = $1",
            self.key
        );
        beat.execute(&mut self.connection).await.map(drop)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Lane {
    Live,
    Backfill,
}

/// Records a poll that succeeded, and `took` this long.
pub async fn polled(db: impl PgExecutor<'_>, key: &str, took: Duration) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE source_health SET current_to = now() - make_interval(secs => $2), succeeded_at = now(), live_error = NULL
         WHERE key = $1",
        key,
        took.as_secs_f64(),
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Records how far back a source has been read, or with `None` that backfill is through.
pub async fn backfilled(
    db: impl PgExecutor<'_>,
    key: &str,
    reached: Option<DateTime<Utc>>,
) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE source_health SET backfilled_to = $2, backfill_error = NULL
         WHERE key = $1 AND (backfilled_to IS DISTINCT FROM $2 OR backfill_error IS NOT NULL)",
        key,
        reached,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn failed(
    db: impl PgExecutor<'_>,
    key: &str,
    lane: Lane,
    error: &str,
) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE source_health SET errors = errors + 1, failed_at = now(),
             live_error = CASE WHEN $2 THEN $3 ELSE live_error END,
             backfill_error = CASE WHEN $2 THEN backfill_error ELSE $3 END
         WHERE key = $1",
        key,
        lane == Lane::Live,
        error,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The database's time, which all processes share.
pub async fn clock(db: impl PgExecutor<'_>) -> sqlx::Result<DateTime<Utc>> {
    sqlx::query_scalar!(r#"SELECT now() AS "now!""#)
        .fetch_one(db)
        .await
}

/// Whether a source's poller has caught up or failed since `time`. `None` if it has done neither yet.
pub async fn outcome_after(
    db: impl PgExecutor<'_>,
    key: &str,
    time: DateTime<Utc>,
) -> sqlx::Result<Option<Result<(), String>>> {
    let row = sqlx::query!(
        "SELECT current_to >= $2 AND backfilled_to IS NULL AS caught_up,
             CASE WHEN failed_at >= $2 THEN coalesce(live_error, backfill_error) END AS error
         FROM source_health WHERE key = $1",
        key,
        time,
    );
    let row = row.fetch_optional(db).await?;
    Ok(row.and_then(|row| {
        row.error
            .map(Err)
            .or((row.caught_up == Some(true)).then_some(Ok(())))
    }))
}

/// How a source is doing. All of it is fit for a public page.
#[derive(Clone, Debug, Serialize)]
pub struct Health {
    pub name: String,
    /// `buildbot`, `archive`, `github`, `maildir` or `imap`.
    pub kind: String,
    pub state: State,
    pub last_success: Option<DateTime<Utc>>,
    /// What happened at the source in this many last seconds may be missing.
    pub lag_seconds: Option<i64>,
    /// Its last error and what to do about it, unless it has recovered.
    pub error: Option<String>,
    /// How many it has had in all.
    pub errors: i64,
    /// How far back it has been read, while backfill is not through.
    pub backfilled_to: Option<DateTime<Utc>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Ok,
    Backfilling,
    Starting,
    Late,
    Failing,
    /// No process polls it.
    Stopped,
}

impl State {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Backfilling => "backfilling",
            Self::Starting => "starting",
            Self::Late => "late",
            Self::Failing => "failing",
            Self::Stopped => "stopped",
        }
    }
}

impl Health {
    /// Whether it has answered, and is being read.
    pub fn is_well(&self) -> bool {
        matches!(self.state, State::Ok | State::Backfilling)
    }

    /// Whether a process tries to read it, and cannot keep up or gets no answer.
    pub fn is_ill(&self) -> bool {
        matches!(self.state, State::Late | State::Failing)
    }

    /// Its state, lag and error in plain words, with what to do.
    pub fn summary(&self) -> String {
        let state = match (self.state, self.backfilled_to) {
            (State::Backfilling, Some(time)) => {
                format!("Reading history, now back to {}", time.date_naive())
            }
            (State::Ok | State::Backfilling, _) => "Up to date".into(),
            (State::Starting, _) => return "Its first poll has not finished yet.".into(),
            (State::Late, _) => "Behind".into(),
            (State::Failing, _) => "Failing".into(),
            (State::Stopped, _) => "Not being polled".into(),
        };
        let lag = match self.lag_seconds {
            Some(lag) => {
                let lag = indicatif::HumanDuration(Duration::from_secs(lag.unsigned_abs()));
                format!("Last read {lag} ago.")
            }
            None => "No poll has succeeded yet.".into(),
        };
        let error = self.error.as_ref().map(|it| format!(" Last error: {it}"));
        let advice = match self.state {
            State::Stopped => " To go on reading it, name it to botwatch serve.",
            State::Late => " If it stays behind, see the log of the process that polls it.",
            _ => "",
        };
        format!("{state}. {lag}{advice}{}", error.unwrap_or_default())
    }
}

/// The sources that pages depend on. One that has stopped while others are polled is no longer wanted.
pub async fn health(db: impl PgExecutor<'_>) -> sqlx::Result<Vec<Health>> {
    let mut sources = listed(db).await?;
    if sources.iter().any(|it| it.state != State::Stopped) {
        sources.retain(|it| it.state != State::Stopped);
    }
    Ok(sources)
}

/// Every source that was polled within a day of the latest poll of any, and in the last 30 days.
pub async fn listed(db: impl PgExecutor<'_>) -> sqlx::Result<Vec<Health>> {
    let rows = sqlx::query!(
        r#"SELECT name, kind, interval_seconds, succeeded_at, backfilled_to, errors,
               coalesce(live_error, backfill_error) AS error,
               extract(epoch FROM now() - current_to)::bigint AS lag,
               extract(epoch FROM now() - heartbeat_at)::bigint AS "silence!"
           FROM source_health WHERE heartbeat_at > now() - interval '30 days'
             AND heartbeat_at > (SELECT max(heartbeat_at) FROM source_health) - interval '1 day'
           ORDER BY kind, name, key"#
    );
    let rows = rows.fetch_all(db).await?.into_iter();
    let health = rows.map(|row| Health {
        state: match row.lag {
            _ if row.silence > STOPPED_SECONDS => State::Stopped,
            _ if row.error.is_some() => State::Failing,
            None => State::Starting,
            Some(lag) if lag > 3 * row.interval_seconds + LATE_SECONDS => State::Late,
            Some(_) if row.backfilled_to.is_some() => State::Backfilling,
            Some(_) => State::Ok,
        },
        name: row.name,
        kind: row.kind,
        last_success: row.succeeded_at,
        lag_seconds: row.lag,
        error: row.error,
        errors: row.errors,
        backfilled_to: row.backfilled_to,
    });
    Ok(health.collect())
}
