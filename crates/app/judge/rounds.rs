//! Works through the judge's queue, in rounds that bound its memory.

use std::time::{Duration, Instant};

use botwatch_domain::Span;
use botwatch_verdict::{LOOK_AHEAD, LOOK_BACK};
use chrono::TimeDelta;
use sqlx::{Connection, PgConnection, PgPool};

use super::load::AFFECTED;
use super::plan::{Plan, plans};
use super::work::judge_and_save;
use crate::store::faults::attempt;
use crate::store::{self, Turn, incidents, outbox, queue, summaries};

/// One round judges this many causes, over this many days.
const ROUND_CAUSES: i64 = 2000;
const ROUND_DAYS: i32 = 60;
/// A round loads the causes of about this many failures at a time.
const LOAD_FAILURES: i64 = 4_000;
/// One cause with more failures than this in its span would take too much memory.
const MOST_FAILURES: i64 = 500_000;
/// While more rounds wait, builders' summaries are made at most this often, and take at most a tenth of the time.
const SUMMARISE_EVERY: Duration = Duration::from_secs(10);

/// Judges everything that is stale, newest first.
pub async fn settle(pool: &PgPool) -> sqlx::Result<()> {
    let mut next_summary = Instant::now() + SUMMARISE_EVERY;
    while queue::waiting(pool).await? != (false, false) {
        let mut db = pool.begin().await?;
        store::take_turn(&mut db, Turn::Judge).await?;
        take_news(&mut db).await?;
        let due = queue::take_due(&mut db, ROUND_DAYS, ROUND_CAUSES).await?;
        let plans = plans(&mut db, due).await?;
        round(&mut db, plans).await?;
        let (more_causes, _) = queue::waiting(&mut *db).await?;
        let began = Instant::now();
        if !more_causes || began >= next_summary {
            summarise(&mut db).await?;
            next_summary = Instant::now() + SUMMARISE_EVERY.max(9 * began.elapsed());
        }
        db.commit().await?;
    }
    Ok(())
}

async fn take_news(db: &mut PgConnection) -> sqlx::Result<()> {
    let news = queue::take_news(db, 4 * ROUND_CAUSES).await?;
    if news.is_empty() {
        return Ok(());
    }
    let news = Span::merge(news, TimeDelta::seconds(LOOK_BACK + LOOK_AHEAD));
    queue::add_due(db, &news, AFFECTED).await?;
    summaries::of_causes(db, &Vec::from_iter(news.iter().map(|span| span.of))).await
}

async fn summarise(db: &mut PgConnection) -> sqlx::Result<()> {
    let (mut builders, builds) = queue::take_builders(db).await?;
    if !builds.is_empty() {
        let standing = incidents::fold(db, &builds).await?;
        outbox::queue(db, &standing, &[]).await?;
        builders.extend(incidents::builders_of(db, &standing).await?);
        summaries::of_builds(db, &builds).await?;
    }
    summaries::of_builders(db, &builders).await
}

async fn round(db: &mut PgConnection, plans: Vec<Plan>) -> sqlx::Result<()> {
    let mut loads = in_loads(plans);
    while let Some(mut load) = loads.pop() {
        if let [only] = &load[..]
            && only.failures > MOST_FAILURES
        {
            let reason = format!("it has more than {MOST_FAILURES} failures close together");
            queue::set_aside(db, only.due, &reason).await?;
            continue;
        }
        let work = async {
            let mut db = db.begin().await?;
            let outcome = judge_and_save(&mut db, &load).await?;
            db.commit().await?;
            Ok(outcome)
        };
        match attempt(work).await? {
            Ok(still_due) => loads.extend(in_loads(Plan::whole(db, still_due).await?)),
            Err(fault) if load.len() == 1 => {
                queue::set_aside(db, load[0].due, &fault.to_string()).await?
            }
            // Halving finds the cause at fault.
            Err(_) => loads.extend([load.split_off(load.len() / 2), load]),
        }
    }
    Ok(())
}

fn in_loads(plans: Vec<Plan>) -> Vec<Vec<Plan>> {
    let (mut loads, mut size) = (Vec::<Vec<_>>::new(), 0);
    for plan in plans {
        size += plan.failures;
        match loads.last_mut().filter(|_| size <= LOAD_FAILURES) {
            Some(load) => load.push(plan),
            None => {
                size = plan.failures;
                loads.push(vec![plan]);
            }
        }
    }
    loads
}
