//! Works through the judge's queue, in rounds that bound its memory.

use std::collections::HashMap;

use botwatch_domain::Span;
use botwatch_verdict::{Report, Ruling, judge, judge_report};
use sqlx::{PgConnection, PgPool};

use super::load::{affected_by, evidence_for, load};
use super::save::Results;
use crate::store::history::{self, FailureRow};
use crate::store::{self, CauseSpan, Turn, seconds, stale, summaries};

/// One round judges this many causes, over this many days.
const ROUND_CAUSES: i64 = 2000;
const ROUND_DAYS: i32 = 28;
/// A round loads the causes of about this many failures at a time.
const LOAD_FAILURES: i64 = 4_000;

/// Judges everything that is stale, newest first.
pub async fn settle(pool: &PgPool) -> sqlx::Result<()> {
    while stale::any(pool).await? {
        let mut db = pool.begin().await?;
        store::take_turn(&mut db, Turn::Judge).await?;
        let stale = stale::take(&mut db, ROUND_DAYS, ROUND_CAUSES).await?;
        round(&mut db, &stale).await?;
        let builders = stale::take_builders(&mut db).await?;
        let causes: Vec<_> = stale.iter().map(|span| span.of).collect();
        summaries::refresh(&mut db, &builders, &causes).await?;
        db.commit().await?;
    }
    Ok(())
}

async fn round(db: &mut PgConnection, stale: &[CauseSpan]) -> sqlx::Result<()> {
    let spans = history::widen(db, &affected_by(stale)).await?;
    let sizes = history::count_failures(db, &evidence_for(&spans)).await?;
    let (mut start, mut size) = (0, 0);
    for (index, count) in sizes.iter().enumerate() {
        size += *count;
        if size >= LOAD_FAILURES || index + 1 == spans.len() {
            judge_and_save(db, &spans[start..=index]).await?;
            (start, size) = (index + 1, 0);
        }
    }
    Ok(())
}

async fn judge_and_save(db: &mut PgConnection, spans: &[CauseSpan]) -> sqlx::Result<()> {
    let failures = history::failures(db, &evidence_for(spans)).await?;
    let mut results = Results::for_failures(&failures);
    let (in_builds, in_reports): (Vec<_>, Vec<_>) = failures
        .into_iter()
        .partition(|failure| failure.build_id.is_some());
    let loaded = load(db, in_builds).await?;
    judge_reports(db, &in_reports, &loaded.history.rulings, &mut results).await?;
    for &span in spans {
        let failures = loaded.failures.get(&span.of).map_or(&[][..], Vec::as_slice);
        let times = Span::new(span.of, span.first.timestamp(), span.last.timestamp());
        let judge = || judge(&loaded.history, failures, times, i64::MAX);
        results.add_incidents(span, tokio::task::block_in_place(judge));
        if results.is_full() {
            results.save(db).await?;
        }
    }
    results.save(db).await
}

async fn judge_reports(
    db: &mut PgConnection,
    failures: &[FailureRow],
    rulings: &[Ruling],
    results: &mut Results,
) -> sqlx::Result<()> {
    let keys: Vec<_> = failures.iter().filter_map(|row| row.text_key).collect();
    let texts = history::reports(db, &keys).await?;
    let texts: HashMap<_, _> = texts.iter().map(|text| (Some(text.key), text)).collect();
    for failure in failures {
        let Some(text) = texts.get(&failure.text_key) else {
            continue;
        };
        let report = Report {
            author: text.author.as_deref(),
            pr: text.pr,
            sent: seconds(text.sent_at),
            signature: failure.signature,
            cause: failure.cause,
        };
        results.add_verdicts(&[failure.id], None, &judge_report(&report, rulings));
    }
    Ok(())
}
