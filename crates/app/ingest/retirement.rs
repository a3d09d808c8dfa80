//! Decides which builders are retired. One that comes back is retired no longer.

use std::collections::HashMap;

use chrono::TimeDelta;
use sqlx::PgConnection;

use crate::store::builders::{self, Service};
use crate::store::{Time, stale};

/// A builder is retired once its master's other builders have built this long after its last build.
const LONGEST_SILENCE: TimeDelta = TimeDelta::days(30);

pub async fn review(db: &mut PgConnection) -> sqlx::Result<()> {
    let all = builders::services(db).await?;
    let mut newest = HashMap::new();
    for builder in &all {
        let of_master = newest.entry(builder.master_id).or_insert(None);
        *of_master = builder.last_build_at.max(*of_master);
    }
    let change = |builder: &Service| {
        let since = retired_since(builder, newest[&builder.master_id]);
        (since != builder.retired_at).then_some((builder.id, since))
    };
    let (ids, dates): (Vec<_>, Vec<_>) = all.iter().filter_map(change).unzip();
    if ids.is_empty() {
        return Ok(());
    }
    builders::save_retirements(db, &ids, &dates).await?;
    stale::builders(db, &ids).await
}

/// `newest` is when the newest build of the builder's master started.
fn retired_since(builder: &Service, newest: Option<Time>) -> Option<Time> {
    // A builder that still builds is in use, whatever its master lists.
    let dropped = (builder.dropped_at).filter(|&at| builder.last_build_at < Some(at));
    let overdue = builder.last_build_at.map(|at| at + LONGEST_SILENCE);
    let silent = overdue.filter(|&at| Some(at) <= newest);
    dropped.into_iter().chain(silent).min()
}
