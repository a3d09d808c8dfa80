//! Keeps this process on the profile that the database calls for.

use sqlx::{PgConnection, PgExecutor};

use crate::config;
use crate::store::settings::{self, Setting};
use crate::store::teaching;

/// Adopts the database's profile without writing, and returns its fingerprint.
pub async fn load_profile(db: impl PgExecutor<'_>) -> sqlx::Result<i64> {
    let taught = teaching::get(db).await?;
    config::adopt_profile(&taught.toml, taught.repo.as_deref())
        .map_err(|mistake| sqlx::Error::Decode(mistake.into()))
}

/// Adopts the database's profile, and returns whether the stored failures were found with that profile.
pub(super) async fn follow(db: &mut PgConnection) -> sqlx::Result<bool> {
    let fingerprint = load_profile(&mut *db).await?;
    if settings::get(&mut *db, Setting::ParseRules).await? == Some(fingerprint) {
        return Ok(true);
    }
    // A new lab's repository is learnt before anything is parsed, which saves parsing its backfill twice.
    let totals = settings::totals(&mut *db).await?;
    let is_empty = totals.messages == 0 && totals.failures == 0;
    if is_empty {
        settings::set(db, Setting::ParseRules, fingerprint).await?;
    }
    Ok(is_empty)
}
