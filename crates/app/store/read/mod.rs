//! What pages, feeds and the API read.
//!
//! Every query is bounded: it reads a summary, or a limited run of an index. Lists are ordered by
//! what was read, never by row id, so that the order of arrival does not show.

pub mod builders;
pub mod builds;
pub mod changes;
mod cursor;
pub mod failures;
pub mod incidents;
pub mod messages;
pub mod news;
pub mod search;
pub mod site;

use std::time::Duration;

use chrono::{DateTime, Utc};
pub use cursor::Cursor;
use sqlx::PgPool;

pub type Time = DateTime<Utc>;

const CONNECTIONS: u32 = 8;
const WAIT: Duration = Duration::from_secs(5);

/// Every query here is a few index lookups. Saying so spares planning each anew, and keeps a plan
/// made while the tables were empty from scanning them once they are full.
const SESSION: &str = "SET default_transaction_read_only = on; SET statement_timeout = '5s';
    SET jit = off; SET plan_cache_mode = force_generic_plan; SET max_parallel_workers_per_gather = 0;
    SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
    SET enable_memoize = off";

/// Connections of their own to the database of `pool`, so that an import never holds up a page.
pub fn reader(pool: &PgPool) -> PgPool {
    pool.options()
        .clone()
        .max_connections(CONNECTIONS)
        .acquire_timeout(WAIT)
        .after_connect(|connection, _| {
            Box::pin(async { sqlx::raw_sql(SESSION).execute(connection).await.map(drop) })
        })
        .connect_lazy_with((*pool.connect_options()).clone())
}
