//! How fresh the data is, and what could not be understood.

use sqlx::PgConnection;

use super::message::{self, Message};
use crate::store::read::messages;
use crate::store::read::site::{self, Unreadable, backlog};
pub use crate::store::read::site::{
    BACKLOG_LIMIT, Backlog, Provenance, followed_repo, provenance, set_aside,
};
use crate::store::settings::{Totals, totals};
use crate::store::sources::listed;
pub use crate::store::sources::{Health, State};

pub struct Status {
    pub provenance: Provenance,
    pub totals: Totals,
    pub backlog: Backlog,
    pub sources: Vec<Health>,
}

pub async fn status(db: &mut PgConnection) -> sqlx::Result<Status> {
    Ok(Status {
        provenance: provenance(db).await?,
        totals: totals(&mut *db).await?,
        backlog: backlog(db).await?,
        sources: listed(db).await?,
    })
}

/// The latest of the bot's messages whose wording was not understood.
pub async fn not_understood(db: &mut PgConnection) -> sqlx::Result<Vec<Message>> {
    let keys = messages::unrecognised(db).await?;
    message::by_keys(db, &keys).await
}

/// The latest things that could not be read or stored. Pages are public, so files lose their directories.
pub async fn unreadable(db: &mut PgConnection) -> sqlx::Result<Vec<Unreadable>> {
    let mut all = site::unreadable(db).await?;
    for Unreadable { place, .. } in &mut all {
        let is_address = place.starts_with("http://") || place.starts_with("https://");
        if let Some(slash) = place.rfind('/').filter(|_| !is_address) {
            place.drain(..=slash);
        }
    }
    Ok(all)
}
