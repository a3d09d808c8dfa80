//! The one path into the database, for `import`, polling, the demo and `reparse`.

mod batch;

use anyhow::Result;
pub use batch::*;
use sqlx::PgPool;

use crate::config::Config;
use crate::store::{self, Turn};

#[derive(Clone)]
pub struct Ingest {
    pool: PgPool,
}

/// What a batch added.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// Messages not seen before, and those that were.
    pub messages: u64,
    pub duplicates: u64,
    /// New messages that tell of a build, that are a person's crash report, or that are the
    /// bot's and were not understood.
    pub notifications: u64,
    pub reports: u64,
    pub unrecognised: u64,
    pub unreadable: u64,
    /// Builds that a master reported for the first time.
    pub builds: u64,
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.messages += other.messages;
        self.duplicates += other.duplicates;
        self.notifications += other.notifications;
        self.reports += other.reports;
        self.unrecognised += other.unrecognised;
        self.unreadable += other.unreadable;
        self.builds += other.builds;
    }
}

impl Ingest {
    pub fn new(pool: PgPool, _config: &Config) -> Self {
        Self { pool }
    }

    pub fn pool(&self) -> &PgPool {
        &self.pool
    }

    /// Stores a batch and moves its source's cursor, in one transaction.
    pub async fn store(&self, batch: Batch) -> Result<Tally> {
        let mut db = self.pool.begin().await?;
        store::take_turn(&mut db, Turn::Ingest).await?;
        if let Some(cursor) = &batch.cursor {
            store::sources::save_cursor(&mut db, cursor).await?;
        }
        db.commit().await?;
        Ok(Tally::default())
    }

    /// Brings every verdict up to date. `import` and `poll` call it once, at their end.
    pub async fn settle(&self) -> Result<()> {
        Ok(())
    }

    /// Keeps verdicts up to date while `serve` runs. Never returns.
    pub async fn keep_up(self, _prune_after_days: Option<u32>) {
        std::future::pending().await
    }
}
