//! Learns from and judges the failures of some causes, which are loaded together.

use std::panic::resume_unwind;

use botwatch_verdict::{Judged, judge, learn};
use sqlx::PgConnection;
use tokio::sync::mpsc;

use super::load::{Loaded, load, load_lessons};
use super::plan::{Plan, in_seconds};
use super::reports::judge_reports;
use super::save::{CauseRows, Results};
use crate::store::inquiries::{self, NewInquiry};
use crate::store::lessons::{self, NewLesson};
use crate::store::{CauseSpan, Time, history, time};

/// The engine may be this many causes ahead of Postgres.
const AHEAD: usize = 256;

/// Stores the causes' lessons. Returns the times of the lessons that changed.
pub async fn only_learn(db: &mut PgConnection, plans: &[Plan]) -> sqlx::Result<Vec<Time>> {
    let wanted = Vec::from_iter(plans.iter().map(|plan| plan.evidence));
    let failures = history::failures(db, &wanted).await?;
    let loaded = load_for(db, plans, &failures).await?;
    save_lessons(db, plans, &loaded).await
}

/// Stores the causes' lessons, unless that was done already, and then their verdicts and incidents.
/// Returns the times of the lessons that changed.
pub async fn judge_and_save(
    db: &mut PgConnection,
    plans: &[Plan],
    has_learnt: bool,
) -> sqlx::Result<Vec<Time>> {
    let wanted = Vec::from_iter(plans.iter().map(|plan| plan.evidence));
    let failures = history::failures(db, &wanted).await?;
    let mut loaded = load_for(db, plans, &failures).await?;
    let changed_lessons = match has_learnt {
        true => Vec::new(),
        false => save_lessons(db, plans, &loaded).await?,
    };
    load_lessons(db, &mut loaded.history, wanted.iter().map(|it| it.span)).await?;
    let mut results = Results::new(&failures, plans);
    judge_reports(db, &failures, &loaded.history.rulings, &mut results).await?;
    drop(failures);

    // The engine works on the next causes while Postgres stores the last.
    let (sender, mut receiver) = mpsc::channel(AHEAD);
    let spans = Vec::from_iter(plans.iter().map(|plan| plan.due.span));
    let engine = tokio::task::spawn_blocking(move || {
        let mut asked = Vec::new();
        for &span in &spans {
            let judged = judge(&loaded.history, loaded.of(span.of), in_seconds(span));
            asked.extend(inquiries_of(span, &judged));
            if sender.blocking_send(CauseRows::new(span, judged)).is_err() {
                break;
            }
        }
        (spans, asked)
    });
    while let Some(rows) = receiver.recv().await {
        results.add(rows);
        if results.is_full() {
            results.save(db).await?;
        }
    }
    let (spans, asked) = engine
        .await
        .unwrap_or_else(|error| resume_unwind(Box::new(error)));
    results.save(db).await?;
    inquiries::replace(db, &spans, &asked).await?;
    Ok(changed_lessons)
}

/// Each inquiry is filed under a time that is in the span, so that judging the span again replaces the inquiry.
fn inquiries_of(span: CauseSpan, judged: &Judged) -> impl Iterator<Item = NewInquiry> {
    judged.incidents.iter().flat_map(move |incident| {
        let at = time(*incident.started.start()).max(span.first);
        let asked = incident.inquiries.iter();
        asked.map(move |&it| NewInquiry::new(it, Some(span.of), at))
    })
}

async fn load_for(
    db: &mut PgConnection,
    plans: &[Plan],
    failures: &[history::FailureRow],
) -> sqlx::Result<Loaded> {
    let spans = Vec::from_iter(plans.iter().map(|plan| plan.evidence.span));
    let mut loaded = load(db, &spans, failures, None).await?;
    let partial = plans.iter().filter(|plan| !plan.evidence.is_whole());
    loaded.add_repeats(partial.flat_map(|plan| &plan.repeats));
    Ok(loaded)
}

async fn save_lessons(
    db: &mut PgConnection,
    plans: &[Plan],
    loaded: &Loaded,
) -> sqlx::Result<Vec<Time>> {
    let spans = Vec::from_iter(plans.iter().map(|plan| plan.due.span));
    let of_span = |&span: &CauseSpan| {
        let lessons = learn(&loaded.history, loaded.of(span.of), in_seconds(span));
        lessons
            .into_iter()
            .map(move |lesson| NewLesson::new(span.of, lesson))
    };
    let rows = tokio::task::block_in_place(|| Vec::from_iter(spans.iter().flat_map(of_span)));
    lessons::replace(db, &spans, &rows).await
}
