//! Keeps derived data up to date with what is stored, and with this release's rules.

use std::time::Duration;

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use tokio::time::{Instant, sleep, timeout};

use super::{Ingest, profile};
use crate::judge;
use crate::store::settings::{self, Setting};
use crate::store::{builds, stale};

/// How often to look for work that another process left.
const LOOK_AGAIN: Duration = Duration::from_secs(2);
const PRUNE_EVERY: Duration = Duration::from_secs(24 * 60 * 60);

impl Ingest {
    /// Brings every verdict up to date. `import` and `poll` call it once, at their end.
    pub async fn settle(&self) -> Result<()> {
        if !profile::follow(&mut *self.pool.acquire().await?).await? {
            tracing::info!(
                "the parser's rules or the profile have changed, so stored logs and messages are read again"
            );
            self.reparse(drop).await?;
        }
        let rules = botwatch_verdict::RULES_VERSION.into();
        if settings::get(&self.pool, Setting::VerdictRules).await? != Some(rules) {
            tracing::info!("the rules for verdicts have changed, so every failure is judged again");
            let mut db = self.begin().await?;
            stale::matching(&mut db, None, None).await?;
            settings::set(&mut *db, Setting::VerdictRules, rules).await?;
            db.commit().await?;
        }
        Ok(judge::settle(&self.pool).await?)
    }

    /// Keeps verdicts up to date while `serve` runs, and prunes if asked to. Never returns.
    pub async fn keep_up(self, prune_after_days: Option<u32>) {
        let mut next_pruning = Instant::now();
        loop {
            let began = Instant::now();
            let mut result = self.settle().await;
            if let Some(days) = prune_after_days.filter(|_| result.is_ok() && began >= next_pruning)
            {
                result = self.prune(days).await.map(drop);
                next_pruning = began + PRUNE_EVERY;
            }
            if let Err(error) = result {
                tracing::error!("cannot update verdicts, and will try again: {error:#}");
                sleep(LOOK_AGAIN).await;
            }
            // A backfill makes the same failures stale again and again. Rest, so that it and
            // the pages keep most of the machine.
            sleep((2 * began.elapsed()).min(5 * LOOK_AGAIN)).await;
            timeout(LOOK_AGAIN, self.stored.notified()).await.ok();
        }
    }

    /// Drops the text of logs older than `days`, and counts them. Their failures stay.
    pub async fn prune(&self, days: u32) -> Result<u64> {
        let age = TimeDelta::days(days.min(100_000).into());
        Ok(builds::prune_logs(&self.pool, Utc::now() - age).await?)
    }
}
