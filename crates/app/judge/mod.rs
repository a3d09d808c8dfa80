//! Runs the verdict engine on the failures that new evidence bears on.

mod changes;
mod load;
mod save;

use std::collections::HashMap;

use botwatch_verdict::{
    DAY, Grouped, Judged, Judgement, LOOK_AHEAD, LOOK_BACK, Time, judge_builds, judge_report,
};
use chrono::{DateTime, TimeDelta, Utc};
use sqlx::{PgConnection, PgPool};

use self::load::{Loaded, load, seconds};
use self::save::Results;
use crate::store::stale::{self, Stale};
use crate::store::{self, Turn, history, summaries};

/// One round judges this many causes, over this many days, which bounds its memory.
const ROUND_CAUSES: i64 = 2000;
const ROUND_DAYS: i32 = 28;
/// It loads the causes of about this many failures at a time,
const LOAD_FAILURES: i64 = 4_000;
/// and stores verdicts once it has this many.
const SAVE_VERDICTS: usize = 1000;

/// Failures are filed by when their builds started, and are evidence by when those ended.
const LONGEST_BUILD: Time = 2 * DAY;

/// Judges everything that is stale, newest first.
pub async fn settle(pool: &PgPool) -> sqlx::Result<()> {
    while stale::any(pool).await? {
        let mut db = pool.begin().await?;
        store::take_turn(&mut db, Turn::Judge).await?;
        let marks = stale::take(&mut db, ROUND_DAYS, ROUND_CAUSES).await?;
        round(&mut db, &marks).await?;
        let builders = stale::take_builders(&mut db).await?;
        let causes: Vec<_> = marks.iter().map(|mark| mark.cause).collect();
        summaries::refresh(&mut db, &builders, &causes).await?;
        db.commit().await?;
    }
    Ok(())
}

/// The judgements of some builds' failures, by failure id, from what was known at `time`.
/// It writes nothing. A build that finished later has none.
pub async fn as_of(
    pool: &PgPool,
    builds: &[i64],
    time: DateTime<Utc>,
) -> sqlx::Result<HashMap<i64, Judgement>> {
    let mut db = pool.acquire().await?;
    let spans = history::causes_in(&mut db, builds).await?;
    let around = history::widen(&mut db, &spans)
        .await?
        .into_iter()
        .map(|span| evidence_for(&span));
    let around: Vec<_> = around
        .map(|span| Stale {
            until: span.until.min(time),
            ..span
        })
        .collect();
    let failures = history::failures(&mut db, &around).await?;
    let loaded = load(&mut db, failures).await?;
    let causes = loaded.sightings.iter();
    let judged = causes.flat_map(|(&cause, sightings)| {
        judge_builds(
            &loaded.history,
            cause as u64,
            sightings,
            builds,
            time.timestamp(),
        )
    });
    let by_id = judged.flat_map(
        |Judged {
             sightings,
             judgement,
         }| sightings.into_iter().map(move |id| (id, judgement.clone())),
    );
    Ok(tokio::task::block_in_place(|| by_id.collect()))
}

async fn round(db: &mut PgConnection, marks: &[Stale]) -> sqlx::Result<()> {
    // A failure is evidence for those before it, in hindsight, and for those after it.
    let affected: Vec<_> = marks
        .iter()
        .map(|mark| pad(mark, LOOK_AHEAD + LONGEST_BUILD, LOOK_BACK + LONGEST_BUILD))
        .collect();
    let spans = history::widen(db, &affected).await?;
    let sizes =
        history::count_failures(db, &spans.iter().map(evidence_for).collect::<Vec<_>>()).await?;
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

async fn judge_and_save(db: &mut PgConnection, spans: &[Stale]) -> sqlx::Result<()> {
    let failures =
        history::failures(db, &spans.iter().map(evidence_for).collect::<Vec<_>>()).await?;
    let builders: HashMap<_, _> = failures
        .iter()
        .filter_map(|failure| Some((failure.id, failure.builder_id?)))
        .collect();
    let (in_builds, in_reports): (Vec<_>, Vec<_>) = failures
        .into_iter()
        .partition(|failure| failure.build_id.is_some());
    let loaded = load(db, in_builds).await?;

    let mut results = Results::default();
    let keys: Vec<_> = in_reports
        .iter()
        .filter_map(|failure| failure.text_key)
        .collect();
    let reports: HashMap<_, _> = history::reports(db, &keys)
        .await?
        .into_iter()
        .map(|report| (Some(report.key), report))
        .collect();
    for (failure, report) in in_reports
        .iter()
        .filter_map(|failure| Some((failure, reports.get(&failure.text_key)?)))
    {
        let (pr, signatures) = (
            report.pr.map(|pr| pr as u32),
            [failure.signature as u64, failure.cause as u64],
        );
        let judgement = judge_report(
            report.author.as_deref(),
            pr,
            signatures,
            seconds(report.sent_at),
            &loaded.history.rulings,
        );
        results.add_verdicts(&[failure.id], None, &judgement);
    }
    for span in spans {
        let groups = tokio::task::block_in_place(|| judge(&loaded, span));
        results.add(*span, groups, &loaded.builder_ids);
        if results.len() >= SAVE_VERDICTS {
            std::mem::take(&mut results).save(db, &builders).await?;
        }
    }
    results.save(db, &builders).await
}

fn judge(loaded: &Loaded, span: &Stale) -> Vec<Grouped> {
    let sightings = loaded
        .sightings
        .get(&span.cause)
        .map_or(&[][..], Vec::as_slice);
    let times = span.since.timestamp()..=span.until.timestamp();
    botwatch_verdict::judge(
        &loaded.history,
        span.cause as u64,
        sightings,
        times,
        Time::MAX,
    )
}

/// The failures that are evidence for those in a span.
fn evidence_for(span: &Stale) -> Stale {
    pad(
        span,
        LOOK_BACK + 2 * LONGEST_BUILD,
        LOOK_AHEAD + 2 * LONGEST_BUILD,
    )
}

fn pad(span: &Stale, before: Time, after: Time) -> Stale {
    Stale {
        cause: span.cause,
        since: span.since - TimeDelta::seconds(before),
        until: span.until + TimeDelta::seconds(after),
    }
}

fn date(time: Time) -> DateTime<Utc> {
    DateTime::from_timestamp(time, 0).unwrap_or_default()
}
