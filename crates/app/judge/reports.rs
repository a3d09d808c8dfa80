//! Judges the crashes that people reported, which are in no build.

use std::collections::HashMap;

use botwatch_verdict::{Report, Ruling, Standpoint, judge_report};
use sqlx::PgConnection;

use super::save::Results;
use crate::store::history::{self, FailureRow, ReportRow};
use crate::store::seconds;

/// The failures of builds are passed over.
pub async fn judge_reports(
    db: &mut PgConnection,
    failures: &[FailureRow],
    rulings: &[Ruling],
    results: &mut Results,
) -> sqlx::Result<()> {
    let failures = Vec::from_iter(failures.iter().filter(|row| row.build_id.is_none()));
    let keys: Vec<_> = failures.iter().filter_map(|row| row.text_key).collect();
    if keys.is_empty() {
        return Ok(());
    }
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
        results.add_report(failure.id, &judge_report(&report, rulings));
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
