//! Decides which of a cause's failures to load.

use std::collections::HashMap;

use botwatch_domain::{CauseId, Span};
use sqlx::PgConnection;

use super::load::EVIDENCE;
use crate::store::history::Wanted;
use crate::store::queue::Due;
use crate::store::repeats::{self, StoredRepeats};
use crate::store::{CauseSpan, history, time};

#[derive(Clone)]
pub struct Plan {
    pub due: Due,
    /// The failures that are evidence for the failures that are due.
    pub evidence: Wanted,
    /// The stored repeats among those.
    pub repeats: Vec<StoredRepeats>,
    /// How many failures will be loaded.
    pub failures: i64,
}

/// The middles of long streaks are not loaded again, unless there is news of their time.
pub async fn plans(db: &mut PgConnection, due: Vec<Due>) -> sqlx::Result<Vec<Plan>> {
    if due.is_empty() {
        return Ok(Vec::new());
    }
    let spans = history::widen(db, &Vec::from_iter(due.iter().map(|it| it.span)), EVIDENCE).await?;
    let mut stored = HashMap::<_, Vec<_>>::new();
    for row in repeats::within(db, &spans).await? {
        stored.entry(row.cause).or_default().push(row);
    }
    let plan = |(due, span): (Due, CauseSpan)| {
        let repeats = stored.remove(&span.of).unwrap_or_default();
        let are_settled = repeats
            .iter()
            .all(|it| time(it.repeats.until + 1) <= due.news_from);
        let evidence = match are_settled && !repeats.is_empty() {
            true => Wanted {
                span,
                whole_from: due.news_from,
            },
            false => Wanted::whole(span),
        };
        Plan {
            due,
            evidence,
            repeats,
            failures: 0,
        }
    };
    let mut plans = Vec::from_iter(due.into_iter().zip(spans).map(plan));
    let counts =
        history::count_failures(db, &Vec::from_iter(plans.iter().map(|it| it.evidence))).await?;
    for (plan, count) in plans.iter_mut().zip(counts) {
        plan.failures = count;
    }
    Ok(plans)
}

pub fn in_seconds(span: CauseSpan) -> Span<CauseId, i64> {
    Span::new(span.of, span.first.timestamp(), span.last.timestamp())
}
