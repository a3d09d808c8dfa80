//! Works through the judge's queue, in rounds that bound its memory.

use std::collections::HashMap;

use botwatch_domain::Span;
use botwatch_verdict::{Report, Ruling, Standpoint, judge, judge_report};
use sqlx::{PgConnection, PgPool};

use super::load::{affected_by, evidence_for, load};
use super::save::Results;
use crate::store::history::{self, FailureRow, ReportRow};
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
    let evidence = evidence_for(spans);
    let mut failures = history::failures(db, &evidence).await?;
    let mut results = Results::for_failures(&failures);
    let loaded = load(db, &evidence, &failures, None).await?;
    failures.retain(|failure| failure.build_id.is_none());
    judge_reports(db, &failures, &loaded.history.rulings, &mut results).await?;
    for &span in spans {
        let (failures, retries) = loaded.of(span.of);
        let times = Span::new(span.of, span.first.timestamp(), span.last.timestamp());
        let judge = || judge(&loaded.history, failures, retries, times, i64::MAX);
        results.add(span, tokio::task::block_in_place(judge));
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
            key: text.key,
            author: text.author.as_deref(),
            standpoint: standpoint(text),
            pr: text.pr,
            sent: seconds(text.sent_at),
            superseded: seconds(text.superseded_at),
            signature: failure.signature,
            cause: failure.cause,
        };
        results.add_verdicts(&[failure.id], None, &judge_report(&report, rulings));
    }
    Ok(())
}

fn standpoint(report: &ReportRow) -> Standpoint {
    // GitHub marks its apps so. Other bots are accounts that say what they are.
    let is_bot = |login: &str| {
        ["[bot]", "-bot", "-ci"]
            .iter()
            .any(|end| login.ends_with(end))
            || matches!(login, "llvmbot" | "github-actions")
    };
    match report.author.as_deref() {
        Some(login) if is_bot(login) => Standpoint::Bot,
        _ if report.is_own => Standpoint::Author,
        _ => Standpoint::Other,
    }
}
