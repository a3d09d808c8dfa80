//! The one path into the database, for `import`, polling, the demo and `reparse`.
//!
//! A batch is stored as it came. The builds that it touched then have their failures worked out
//! from all that is stored of them, and the failures that it bears on are queued for the judge.

mod batch;
mod builders;
mod builds;
mod commits;
mod derive;
mod failures;
mod mail;
mod master;
mod reparse;
mod texts;
mod upkeep;

use std::sync::Arc;

use anyhow::Result;
pub use batch::*;
use chrono::{DateTime, Datelike, Utc};
use sqlx::{PgConnection, PgPool, PgTransaction};
use tokio::sync::Notify;
use xxhash_rust::xxh3::xxh3_64;

use self::failures::Rules;
use self::mail::Mail;
use crate::config::{Bot, Config};
use crate::store::{self, Turn, stale};

#[derive(Clone)]
pub struct Ingest {
    pool: PgPool,
    bot: Bot,
    repo: String,
    /// Wakes the judge.
    stored: Arc<Notify>,
}

/// The builds that a batch bears on.
#[derive(Default)]
struct Touched {
    /// Those with new logs or notifications.
    reread: Vec<i64>,
    /// Those that are new, or whose changes are now better known.
    moved: Vec<i64>,
}

impl Ingest {
    pub fn new(pool: PgPool, config: &Config) -> Self {
        Self {
            pool,
            bot: config.bot.clone(),
            repo: config.repo.clone(),
            stored: Arc::default(),
        }
    }

    pub fn pool(&self) -> &PgPool {
        &self.pool
    }

    /// Stores a batch and moves its source's cursor, in one transaction.
    ///
    /// Messages are parsed before the database is asked for, so two calls at once overlap well.
    pub async fn store(&self, batch: Batch) -> Result<Tally> {
        let (bot, repo) = (self.bot.clone(), self.repo.clone());
        let mail =
            tokio::task::spawn_blocking(move || Mail::read(batch.messages, &bot, &repo)).await?;

        let mut db = self.begin().await?;
        let mut touched = Touched::default();
        let mut tally = mail.store(&mut db, &self.repo, &mut touched).await?;
        for unreadable in &batch.unreadable {
            let key = xxh3_64(&unreadable.raw) ^ xxh3_64(unreadable.reason.as_bytes());
            store::messages::note_unreadable(&mut db, key as i64, unreadable).await?;
            tally.unreadable += 1;
        }
        if let Some(news) = batch.master {
            tally.builds = master::store(&mut db, news, &mut touched).await?;
        }
        touched.follow_up(&mut db).await?;
        if let Some(cursor) = &batch.cursor {
            store::sources::save_cursor(&mut db, cursor).await?;
        }
        db.commit().await?;
        self.stored.notify_one();
        Ok(tally)
    }

    /// A transaction in which nothing else adds builders, builds or failures.
    async fn begin(&self) -> sqlx::Result<PgTransaction<'static>> {
        let mut db = self.pool.begin().await?;
        store::take_turn(&mut db, Turn::Ingest).await?;
        Ok(db)
    }
}

impl Touched {
    async fn follow_up(mut self, db: &mut PgConnection) -> sqlx::Result<()> {
        self.moved.extend(&self.reread);
        if self.moved.is_empty() {
            return Ok(());
        }
        self.reread
            .extend(store::builds::refute_near(db, &self.moved, botwatch_verdict::REACH).await?);
        self.reread.sort_unstable();
        self.reread.dedup();
        derive::derive(db, &self.reread, Rules::Same).await?;
        stale::around(db, &self.moved).await
    }
}

/// A date from a message may be anything. One that cannot be right stays unknown.
fn plausible(date: Option<DateTime<Utc>>) -> Option<DateTime<Utc>> {
    date.filter(|date| (1980..2200).contains(&date.year()))
}
