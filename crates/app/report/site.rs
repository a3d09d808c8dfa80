//! How fresh the data is, and what could not be understood.

use sqlx::PgConnection;

use super::message::{self, Message};
use crate::store::read::messages;
pub use crate::store::read::site::{BACKLOG_LIMIT, Provenance, followed_repo, provenance};
use crate::store::read::site::{Backlog, backlog};
use crate::store::settings::{Totals, totals};
pub use crate::store::sources::Health;
use crate::store::sources::health;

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
        sources: health(db).await?,
    })
}

/// The latest of the bot's messages whose wording was not understood.
pub async fn not_understood(db: &mut PgConnection) -> sqlx::Result<Vec<Message>> {
    let keys = messages::unrecognised(db).await?;
    message::by_keys(db, &keys).await
}
