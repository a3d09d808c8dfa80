//! Decides which of a cause's failures to load.

use std::collections::HashMap;

use botwatch_domain::Span;
use botwatch_verdict::Abridgement;
use chrono::TimeDelta;
use sqlx::PgConnection;

use super::load::EVIDENCE;
use crate::store::queue::Due;
use crate::store::{CauseSpan, abridgements, history, time};

#[derive(Clone)]
pub struct Plan {
    pub due: Due,
    /// The failures that are evidence for those that are due.
    pub evidence: CauseSpan,
    /// Leaves some of those out.
    pub abridgement: Option<Abridgement>,
    /// How many remain.
    pub failures: i64,
}

/// Plans that leave out all that they can.
pub async fn plans(db: &mut PgConnection, mut due: Vec<Due>) -> sqlx::Result<Vec<Plan>> {
    if due.is_empty() {
        return Ok(Vec::new());
    }
    let mut usable = abridgements::of(db, &Vec::from_iter(due.iter().map(|it| it.span.of))).await?;
    for Due { span, news_from } in &mut due {
        let Some(stored) = usable.get(&span.of) else {
            continue;
        };
        let (since, until) = (time(stored.since), time(stored.until + 1));
        let overlaps = since <= span.last && span.first <= until;
        if overlaps && until <= *news_from {
            *span = Span::new(span.of, span.first.min(since), span.last.max(until));
            continue;
        }
        usable.remove(&span.of);
        if overlaps {
            abridgements::save(db, span.of, None).await?;
        }
    }
    let with_own = |due: Due| (due, usable.remove(&due.span.of));
    Plan::all(db, Vec::from_iter(due.into_iter().map(with_own))).await
}

impl Plan {
    /// Plans that leave nothing out.
    pub async fn whole(db: &mut PgConnection, due: Vec<Due>) -> sqlx::Result<Vec<Self>> {
        for due in &due {
            abridgements::save(db, due.span.of, None).await?;
        }
        Self::all(db, Vec::from_iter(due.into_iter().map(|due| (due, None)))).await
    }

    async fn all(
        db: &mut PgConnection,
        due: Vec<(Due, Option<Abridgement>)>,
    ) -> sqlx::Result<Vec<Self>> {
        if due.is_empty() {
            return Ok(Vec::new());
        }
        let spans = Vec::from_iter(due.iter().map(|it| it.0.span));
        let evidence = history::widen(db, &spans, EVIDENCE).await?;
        let plan = |((due, abridgement), evidence)| Self {
            due,
            evidence,
            abridgement,
            failures: 0,
        };
        let mut plans = Vec::from_iter(due.into_iter().zip(evidence).map(plan));
        let needed = Vec::from_iter(plans.iter().flat_map(Self::needed));
        let counts: HashMap<_, _> = history::count_failures(db, &needed).await?;
        for plan in &mut plans {
            plan.failures = counts[&plan.evidence.of];
        }
        Ok(plans)
    }

    /// The spans to load.
    pub fn needed(&self) -> Vec<CauseSpan> {
        let Some(abridgement) = &self.abridgement else {
            return vec![self.evidence];
        };
        let end_of = |second| time(second + 1) - TimeDelta::microseconds(1);
        let parts = abridgement.needed(in_seconds(self.evidence)).into_iter();
        parts
            .map(|it| Span::new(it.of, time(it.first), end_of(it.last)))
            .collect()
    }
}

pub fn in_seconds(span: CauseSpan) -> Span<botwatch_domain::CauseId, i64> {
    Span::new(span.of, span.first.timestamp(), span.last.timestamp())
}
