//! A source's position, which moves only together with what was read up to it.

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;

use crate::ingest::{Batch, Cursor, Ingest, Tally};
use crate::store;

pub trait Position:
    Clone + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync
{
}
impl<P: Clone + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync> Position for P {}

/// Shared by a source's live polling and its backfill, which each change their own part of it.
pub struct Journal<P> {
    key: String,
    ingest: Ingest,
    state: Mutex<(P, Tally)>,
}

impl<P: Position> Journal<P> {
    pub async fn open(key: &str, ingest: &Ingest) -> Result<Self> {
        // Reading everything again is harmless, so a position of another shape is dropped.
        let stored = store::sources::cursor(ingest.pool(), key).await?;
        let position = stored
            .and_then(|json| serde_json::from_value(json).ok())
            .unwrap_or_default();
        Ok(Self {
            key: key.to_owned(),
            ingest: ingest.clone(),
            state: Mutex::new((position, Tally::default())),
        })
    }

    pub fn pool(&self) -> &sqlx::PgPool {
        self.ingest.pool()
    }

    pub async fn position(&self) -> P {
        self.state.lock().await.0.clone()
    }

    /// What has been added since the journal was opened.
    pub async fn tally(&self) -> Tally {
        self.state.lock().await.1
    }

    /// Stores a batch and the change of position, both or neither.
    pub async fn commit(&self, mut batch: Batch, advance: impl FnOnce(&mut P)) -> Result<()> {
        let (position, tally) = &mut *self.state.lock().await;
        let mut next = position.clone();
        advance(&mut next);
        if next == *position
            && batch.messages.is_empty()
            && batch.unreadable.is_empty()
            && batch.master.is_none()
        {
            return Ok(());
        }
        batch.cursor = Some(Cursor {
            source: self.key.clone(),
            position: serde_json::to_value(&next)?,
        });
        *tally += self
            .ingest
            .store(batch)
            .await
            .map_err(|error| error.context(NotStored))?;
        *position = next;
        Ok(())
    }

    /// Changes the position alone.
    pub async fn note(&self, advance: impl FnOnce(&mut P)) -> Result<()> {
        self.commit(Batch::default(), advance).await
    }
}

/// The database failed, and not the source. Its own words are for the log, not for pages.
#[derive(Debug, thiserror::Error)]
#[error("cannot write to the database")]
pub struct NotStored;
