//! Sends notices to the targets that the config file names.
//!
//! The judge queues what changed in the transaction that changes it. Each target is driven like a source:
//! one process has it at a time, it keeps a cursor in the queue, it backs off, and its health is shown.
//! It compares how each subject stands now with what it last said, so an outage leaves no backlog of old news.

mod comments;
mod webhook;

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use sqlx::PgPool;

use crate::config::Config;
use crate::sources::Sources;
use crate::sources::journal::Journal;
use crate::store::Time;
use crate::store::outbox::{self, Queued};
use crate::web::Site;

/// Nothing is told for the first time once its latest failure is this old.
const FRESH: TimeDelta = TimeDelta::hours(6);
/// Clocks differ, and a build may end just before a target is first started.
const SLACK: TimeDelta = TimeDelta::minutes(10);
const QUEUED_AT_ONCE: i64 = 2000;

/// Adds the config file's targets to those that `sources` drives.
pub fn add_targets(sources: &mut Sources, config: &Config, site: &Site) -> Result<()> {
    for (nth, settings) in (1..).zip(&config.webhook) {
        let target = webhook::Webhook::new(nth, settings, site, sources.hosts())?;
        sources.add(target);
    }
    for settings in &config.comment {
        let target = comments::Comments::new(settings, site, sources.hosts())?;
        sources.add(target);
    }
    Ok(())
}

/// A target's place in the queue.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// When it was first started. What began before that is history.
    since: Option<Time>,
    after: i64,
}

impl Place {
    /// Whether a failure that began at one time, and was last seen at another, is worth a first notice.
    fn is_fresh(&self, began: Option<Time>, seen: Time) -> bool {
        began >= self.since.map(|since| since - SLACK) && seen > Utc::now() - FRESH
    }
}

/// What a target has yet to look at, and its place.
async fn queued(journal: &Journal<Place>) -> Result<(&PgPool, Place, Vec<Queued>)> {
    journal
        .note(|place| _ = place.since.get_or_insert_with(Utc::now))
        .await?;
    let (pool, place) = (journal.pool(), journal.position().await);
    let queued = outbox::after(pool, place.after, QUEUED_AT_ONCE).await?;
    Ok((pool, place, queued))
}
