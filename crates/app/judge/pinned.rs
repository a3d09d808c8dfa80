//! Judges some builds from what was known at an earlier time.

use std::collections::HashMap;

use botwatch_domain::{BuildId, FailureId, Span};
use botwatch_verdict::{Judgement, judge_builds};
use sqlx::PgConnection;

use super::load::{evidence_for, load};
use crate::store::{Time, history};

/// The judgements of some builds' failures at `time`. A build that finished later has none.
pub async fn as_of(
    db: &mut PgConnection,
    builds: &[BuildId],
    time: Time,
) -> sqlx::Result<HashMap<FailureId, Judgement>> {
    let spans = history::causes_in(db, builds).await?;
    let spans = evidence_for(&history::widen(db, &spans).await?).into_iter();
    let by_then = spans.map(|span| Span::new(span.of, span.first, span.last.min(time)));
    let spans = Vec::from_iter(by_then);
    let failures = history::failures(db, &spans).await?;
    let loaded = load(db, &spans, &failures).await?;
    let mut judgements = HashMap::new();
    tokio::task::block_in_place(|| {
        for span in spans {
            let (failures, retries) = loaded.of(span.of);
            for judged in judge_builds(
                &loaded.history,
                span.of,
                failures,
                retries,
                builds,
                time.timestamp(),
            ) {
                judgements.extend(judged.ids.iter().map(|&id| (id, judged.judgement.clone())));
            }
        }
    });
    Ok(judgements)
}
