//! The one path into the database, for `import`, polling, the demo and `reparse`.
//!
//! A batch is stored as it came. The builds that it touched then have their failures worked out
//! from all that is stored of them, and the failures that it bears on are queued for the judge.

mod aside;
mod batch;
mod builders;
mod builds;
mod clock;
mod commits;
mod derive;
mod failures;
mod mail;
mod master;
mod profile;
mod pushes;
mod renames;
mod reparse;
mod retirement;
mod texts;
mod touched;
mod upkeep;
mod workers;

use std::panic::resume_unwind;
use std::sync::Arc;

use anyhow::Result;
pub use batch::*;
use botwatch_domain::MessageKey;
use sqlx::{PgPool, PgTransaction};
use tokio::sync::Notify;

use self::mail::Mail;
pub use self::profile::load_profile;
use self::touched::Touched;
use crate::config::{Bot, Config, DEFAULT_REPO};
use crate::store::faults::attempt;
use crate::store::{self, Turn};

#[derive(Clone)]
pub struct Ingest {
    pool: PgPool,
    bot: Bot,
    /// The repository that the operator named.
    repo: Option<String>,
    /// Wakes the judge.
    stored: Arc<Notify>,
}

impl Ingest {
    pub fn new(pool: PgPool, config: &Config) -> Self {
        Self {
            pool,
            bot: config.bot.clone(),
            repo: config.repo.clone().map(|repo| repo.0),
            stored: Arc::default(),
        }
    }

    pub fn pool(&self) -> &PgPool {
        &self.pool
    }

    /// Stores a batch and moves its source's cursor, in one transaction.
    ///
    /// If some of it cannot be stored, the rest is stored in parts, and the cursor moves with the last.
    pub async fn store(&self, batch: Batch) -> Result<Tally> {
        let (mut parts, mut tally) = (vec![batch], Tally::default());
        while let Some(part) = parts.pop() {
            match attempt(self.store_whole(part.clone())).await? {
                Ok(stored) => tally += stored,
                Err(fault) => parts.extend(part.instead(&fault).ok_or(fault)?),
            }
        }
        Ok(tally)
    }

    /// Messages are parsed before the turn is asked for, so two calls at once overlap well.
    async fn store_whole(&self, batch: Batch) -> sqlx::Result<Tally> {
        let mut mail = Mail::default();
        if !batch.messages.is_empty() {
            let keys = batch.messages.iter().map(|it| MessageKey::of_hash(it.key));
            let known = store::messages::known(&self.pool, &Vec::from_iter(keys)).await?;
            let (bot, repo) = (self.bot.clone(), self.mail_repo().to_owned());
            let read = tokio::task::spawn_blocking(move || {
                Mail::read(batch.messages, &known, &bot, &repo)
            });
            mail = read
                .await
                .unwrap_or_else(|error| resume_unwind(Box::new(error)));
        }

        let mut db = self.begin().await?;
        let mut touched = Touched::default();
        let mut tally = mail.store(&mut db, self.mail_repo(), &mut touched).await?;
        for unreadable in &batch.unreadable {
            store::messages::note_unreadable(&mut db, unreadable).await?;
            tally.unreadable += 1;
        }
        let has_master_news = batch.master.is_some();
        if let Some(news) = batch.master {
            tally.builds = master::store(&mut db, news, self.repo.as_deref(), &mut touched).await?;
        }
        profile::follow(&mut db).await?;
        touched.follow_up(&mut db).await?;
        if has_master_news {
            retirement::review(&mut db).await?;
        }
        if let Some(cursor) = &batch.cursor {
            store::sources::save_cursor(&mut db, cursor).await?;
        }
        db.commit().await?;
        self.stored.notify_one();
        Ok(tally)
    }

    /// The repository of mail that names none.
    fn mail_repo(&self) -> &str {
        self.repo.as_deref().unwrap_or(DEFAULT_REPO)
    }

    /// A transaction in which nothing else adds builders, builds or failures.
    async fn begin(&self) -> sqlx::Result<PgTransaction<'static>> {
        let mut db = self.pool.begin().await?;
        store::take_turn(&mut db, Turn::Ingest).await?;
        Ok(db)
    }
}
