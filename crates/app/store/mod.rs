//! All SQL, a file to a subject. Callers own transactions.

pub mod builders;
pub mod builds;
pub mod changes;
mod database;
pub mod failures;
pub mod history;
pub mod messages;
pub mod read;
pub mod rulings;
pub mod settings;
pub mod sources;
pub mod stale;
pub mod summaries;
pub mod verdicts;

pub use database::{Database, Location};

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
/// Fields are matched to the table's columns by name.
fn rows<T: serde::Serialize>(rows: &[T]) -> sqlx::types::Json<&[T]> {
    sqlx::types::Json(rows)
}
