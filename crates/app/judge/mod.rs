//! Runs the verdict engine on the failures that new evidence bears on.

use std::collections::HashMap;

use botwatch_verdict::Judgement;
use chrono::{DateTime, Utc};
use sqlx::PgPool;

/// The judgements of some builds' failures, by failure id, from what was known at `time`.
/// It writes nothing. A build that finished later has none.
pub async fn as_of(
    _pool: &PgPool,
    _builds: &[i64],
    _time: DateTime<Utc>,
) -> sqlx::Result<HashMap<i64, Judgement>> {
    Ok(HashMap::new())
}
