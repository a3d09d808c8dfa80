//! Works through the judge's queue, in rounds that bound its memory.

use std::time::{Duration, Instant};

use botwatch_domain::Span;
use botwatch_verdict::{LOOK_AHEAD, LOOK_BACK};
use chrono::TimeDelta;
use sqlx::{Connection, PgConnection, PgPool};

use super::load::AFFECTED;
use super::plan::{Plan, plans};
use super::work::{judge_and_save, only_learn};
use crate::store::faults::attempt;
use crate::store::{self, Turn, incidents, lessons, outbox, queue, summaries, verdicts};

/// One round judges this many causes, over this many days.
const ROUND_CAUSES: i64 = 4000;
const ROUND_DAYS: i32 = 240;
/// A round loads the causes of about this many failures at a time.
const LOAD_FAILURES: i64 = 40_000;
/// One cause with more failures than this in its span would take too much memory.
const MOST_FAILURES: i64 = 500_000;
/// While more rounds wait, builders' summaries are made at most this often, and take at most a tenth of the time.
const SUMMARISE_EVERY: Duration = Duration::from_secs(10);

/// Judges everything that is stale. It goes from old to new, because earlier failures give later ones their odds.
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
        verdicts::tidy(db, &builds).await?;
    }
    summaries::of_builders(db, &builders).await
}

/// Every cause's lessons are stored before any cause is judged, so that no verdict is made twice.
async fn round(db: &mut PgConnection, mut plans: Vec<Plan>) -> sqlx::Result<()> {
    for plan in plans
        .extract_if(.., |plan| plan.failures > MOST_FAILURES)
        .collect::<Vec<_>>()
    {
        let reason = format!("it has more than {MOST_FAILURES} failures close together");
        queue::set_aside(db, plan.due, &reason).await?;
    }
    let spans = Vec::from_iter(plans.iter().map(|plan| plan.due.span));
    // The tasks are done from the last to the first. Most rounds have one load, which is then loaded once.
    let mut loads = in_loads(plans);
    let last = loads.pop().map(|load| (Task::LearnAndJudge, load));
    let mut tasks = Vec::from_iter(
        loads
            .iter()
            .map(|load| (Task::Judge, load.clone()))
            .chain(last),
    );
    tasks.extend(loads.into_iter().map(|load| (Task::Learn, load)));

    let mut changed_lessons = Vec::new();
    while let Some((task, mut load)) = tasks.pop() {
        let work = async {
            let mut db = db.begin().await?;
            let changed = match task {
                Task::Learn => only_learn(&mut db, &load).await?,
                _ => judge_and_save(&mut db, &load, task == Task::Judge).await?,
            };
            db.commit().await?;
            Ok(changed)
        };
        match attempt(work).await? {
            Ok(changed) => changed_lessons.extend(changed),
            Err(fault) if load.len() == 1 => {
                queue::set_aside(db, load[0].due, &fault.to_string()).await?
            }
            // Halving finds the cause at fault.
            Err(_) => {
                let halves = [load.split_off(load.len() / 2), load];
                for step in [Task::Judge, Task::Learn] {
                    let is_needed = task == step || task == Task::LearnAndJudge;
                    tasks.extend(
                        halves
                            .iter()
                            .filter(|_| is_needed)
                            .map(|half| (step, half.clone())),
                    );
                }
            }
        }
    }
    if let Some((&first, &last)) = changed_lessons
        .iter()
        .min()
        .zip(changed_lessons.iter().max())
    {
        let taught = lessons::taught(db, first, last).await?;
        queue::add_taught(db, taught, &spans).await?;
    }
    Ok(())
}

/// What is to be done with a load of causes.
#[derive(Clone, Copy, PartialEq)]
enum Task {
    Learn,
    LearnAndJudge,
    Judge,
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
