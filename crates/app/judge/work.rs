//! Judges the failures of some causes, which are loaded together.

use std::collections::HashMap;
use std::panic::resume_unwind;

use botwatch_domain::IncidentId;
use botwatch_verdict::{Earlier, Judged, Report, Ruling, Standpoint, judge, judge_report};
use sqlx::PgConnection;
use tokio::sync::mpsc;

use super::load::{Loaded, load};
use super::plan::{Plan, in_seconds};
use super::save::{IncidentRows, Results};
use crate::store::history::{self, FailureRow, ReportRow};
use crate::store::queue::Due;
use crate::store::{abridgements, incidents, seconds};

/// Gives what is still due, because the failures that its plan left out are needed.
pub async fn judge_and_save(db: &mut PgConnection, plans: &[Plan]) -> sqlx::Result<Vec<Due>> {
    let needed = Vec::from_iter(plans.iter().flat_map(Plan::needed));
    let evidence = Vec::from_iter(plans.iter().map(|plan| plan.evidence));
    let mut failures = history::failures(db, &needed).await?;
    let mut results = Results::for_failures(&failures);
    let loaded = load(db, &evidence, &failures, None).await?;
    failures.retain(|failure| failure.build_id.is_none());
    failures.shrink_to_fit();
    judge_reports(db, &failures, &loaded.history.rulings, &mut results).await?;

    let bases =
        incidents::bases(db, &Vec::from_iter(plans.iter().map(|plan| plan.due.span))).await?;
    // The engine works on the next causes while Postgres stores the last.
    let (sender, mut receiver) = mpsc::unbounded_channel();
    let own_plans = plans.to_vec();
    let engine = tokio::task::spawn_blocking(move || {
        let mut judged = own_plans
            .iter()
            .map(|plan| judge_one(plan, &loaded, &bases));
        judged.try_for_each(|it| sender.send(it).ok())
    });
    let mut still_due = Vec::new();
    for Plan {
        due, abridgement, ..
    } in plans
    {
        let Some(judged) = receiver.recv().await.flatten() else {
            still_due.push(*due);
            continue;
        };
        if judged.abridgement != *abridgement {
            abridgements::save(db, due.span.of, judged.abridgement.as_ref()).await?;
        }
        results.add(due.span, judged);
        if results.is_full() {
            results.save(db).await?;
        }
    }
    engine
        .await
        .unwrap_or_else(|error| resume_unwind(Box::new(error)));
    results.save(db).await?;
    Ok(still_due)
}

fn judge_one(
    plan: &Plan,
    loaded: &Loaded,
    bases: &HashMap<IncidentId, i64>,
) -> Option<Judged<IncidentRows>> {
    let Due { span, news_from } = plan.due;
    let (failures, retries) = loaded.of(span.of);
    let earlier = Earlier {
        news_from: Some(news_from.timestamp()),
        bases: Some(bases),
        abridgement: plan.abridgement.as_ref(),
    };
    let rows = |incident| IncidentRows::new(span.of, incident);
    judge(
        &loaded.history,
        failures,
        retries,
        in_seconds(span),
        earlier,
        rows,
    )
}

async fn judge_reports(
    db: &mut PgConnection,
    failures: &[FailureRow],
    rulings: &[Ruling],
    results: &mut Results,
) -> sqlx::Result<()> {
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
        results.add_verdicts(&[failure.id], &judge_report(&report, rulings));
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
