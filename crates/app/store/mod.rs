//! All SQL, a file to a subject. Callers own transactions.

mod database;
pub mod read;
pub mod settings;
pub mod sources;
pub mod summaries;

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
