//! All SQL, a file to a subject. Callers own transactions.
//!
//! [`planner`] explains the planner settings and the `OFFSET 0` fences in these queries.

pub mod builders;
pub mod builds;
pub mod changes;
mod database;
pub mod dates;
pub mod events;
pub mod failures;
pub mod faults;
pub mod forced;
pub mod forgeries;
pub mod former_verdicts;
pub mod history;
pub mod incidents;
pub mod inquiries;
pub mod lessons;
pub mod messages;
pub mod outbox;
pub mod planner;
pub mod pushes;
pub mod queue;
pub mod read;
pub mod readings;
pub mod renames;
pub mod repeats;
pub mod rulings;
pub mod settings;
pub mod sources;
pub mod stale;
pub mod summaries;
pub mod teaching;
pub mod verdicts;
pub mod workers;

use botwatch_domain::{CauseId, Span};
use chrono::{DateTime, Utc};
pub use database::{Database, Location};

pub type Time = DateTime<Utc>;

/// A cause's failures over a span of time.
pub type CauseSpan = Span<CauseId, Time>;

/// A time that is given in seconds since 1970, as the engine and Buildbot give theirs.
pub fn time(seconds: i64) -> Time {
    DateTime::from_timestamp(seconds, 0).unwrap_or_default()
}

pub fn seconds(time: Option<Time>) -> Option<i64> {
    time.map(|time| time.timestamp())
}

/// Work that one process at a time may do on a database.
#[derive(Clone, Copy)]
pub enum Turn {
    Ingest = 1,
    Judge = 2,
}

/// Waits for the turn, and holds it until the transaction ends.
pub async fn take_turn(db: &mut sqlx::PgConnection, turn: Turn) -> sqlx::Result<()> {
    // The two-key form is apart from the one-key locks of migrations and pollers.
    sqlx::query!(
        "SELECT FROM pg_advisory_xact_lock(1651471479, $1)",
        turn as i32
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Rows for `jsonb_populate_recordset`, which stores a batch in one statement.
/// Postgres matches fields to columns by name and ignores the rest, so `tests/store/rows.rs` stores
/// a row of each type and reads it back.
fn rows<T: serde::Serialize>(rows: &[T]) -> sqlx::types::Json<&[T]> {
    sqlx::types::Json(rows)
}
