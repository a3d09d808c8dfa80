//! What the report layer reads.
//!
//! Every query is bounded: it reads a summary, or a limited run of an index. Lists are ordered by
//! what was read, never by row id, so that the order of arrival does not show.

pub mod authors;
pub mod bases;
pub mod builders;
pub mod builds;
pub mod changes;
pub mod comparisons;
mod cursor;
pub mod disabled;
pub mod failures;
pub mod faults;
pub mod forced;
pub mod incidents;
pub mod messages;
pub mod news;
pub mod relatives;
pub mod retries;
mod scope;
pub mod search;
pub mod site;
pub mod trials;
pub mod versions;
pub mod workers;

use std::time::Duration;

pub use cursor::Cursor;
pub use scope::Scope;
use sqlx::PgPool;

use super::planner::{PAGE_SETTINGS, SETTINGS};

const CONNECTIONS: u32 = 8;
const WAIT: Duration = Duration::from_secs(5);

const LIMITS: &str = "SET default_transaction_read_only = on; SET statement_timeout = '5s'";

/// Connections of their own to the database of `pool`, so that an import never holds up a page.
pub fn reader(pool: &PgPool) -> PgPool {
    pool.options()
        .clone()
        .max_connections(CONNECTIONS)
        .acquire_timeout(WAIT)
        .after_connect(|connection, _| {
            Box::pin(async {
                for settings in [LIMITS, SETTINGS, PAGE_SETTINGS] {
                    sqlx::raw_sql(settings).execute(&mut *connection).await?;
                }
                Ok(())
            })
        })
        .connect_lazy_with((*pool.connect_options()).clone())
}
