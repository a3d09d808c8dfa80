//! `botwatch backtest`

use std::collections::BTreeMap;

use anyhow::Result;
use botwatch_domain::Label;
use botwatch_verdict::rate_interval;
use chrono::{NaiveDate, NaiveTime, TimeDelta, Utc};
use serde::Serialize;

use super::Context;
use crate::store::verdicts;

/// A younger failure may still be waiting for its revert, so hindsight says too little of it.
const RIPE: TimeDelta = TimeDelta::days(1);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only failures from this day on
    #[arg(long, value_name = "YYYY-MM-DD")]
    since: Option<NaiveDate>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// What first sight said of the builds that hindsight gives one kind of label.
#[derive(Default, Serialize)]
struct Row {
    builds: u64,
    blamed: u64,
    unknown: u64,
    cleared: u64,
}

pub async fn run(args: Args, context: Context) -> Result<()> {
    let (database, ingest) = context.open().await?;
    ingest.settle().await?;
    let since = args.since.map(|day| day.and_time(NaiveTime::MIN).and_utc());
    let mut rows = BTreeMap::from(
        ["real_breaks", "false_alarms", "undecided"].map(|name| (name, Row::default())),
    );
    for pair in verdicts::label_pairs(&database.pool, since, Utc::now() - RIPE).await? {
        let (first, current) = (pair.first, pair.current);
        let row = rows
            .entry(choose(current, "real_breaks", "undecided", "false_alarms"))
            .or_default();
        row.builds += pair.builds as u64;
        *choose(first, &mut row.blamed, &mut row.unknown, &mut row.cleared) += pair.builds as u64;
    }
    if args.json {
        println!("{}", serde_json::to_string(&rows)?);
    } else if rows.values().all(|row| row.builds == 0) {
        println!("No dated failure is a day old yet, so there is no hindsight to compare with.");
    } else {
        print_table(&rows);
    }
    Ok(())
}

fn choose<T>(label: Label, real: T, unknown: T, cleared: T) -> T {
    match label {
        Label::Real => real,
        Label::Unknown => unknown,
        Label::Preexisting | Label::External | Label::Flaky | Label::Infra => cleared,
    }
}

fn print_table(rows: &BTreeMap<&str, Row>) {
    println!("Builds in which a failure was new, at least a day ago.\n");
    println!(
        "{:<14}{:>8}{:>18}{:>18}{:>18}",
        "In hindsight", "Builds", "First: real", "unknown", "cleared"
    );
    for (title, key) in [
        ("Real breaks", "real_breaks"),
        ("False alarms", "false_alarms"),
        ("Still unknown", "undecided"),
    ] {
        let row = &rows[key];
        let share = |count: u64| {
            format!(
                "{count} ({:.1}%)",
                100.0 * count as f64 / row.builds.max(1) as f64
            )
        };
        println!(
            "{title:<14}{:>8}{:>18}{:>18}{:>18}",
            row.builds,
            share(row.blamed),
            share(row.unknown),
            share(row.cleared)
        );
    }
    println!();
    let (real, alarms) = (&rows["real_breaks"], &rows["false_alarms"]);
    for (said, held, failed) in [
        ("blamed", real.blamed, alarms.blamed),
        ("cleared", alarms.cleared, real.cleared),
    ] {
        if let Some((low, high)) = rate_interval(held, held + failed) {
            let (total, low, high) = (held + failed, 100.0 * low, 100.0 * high);
            println!(
                "Where first sight {said} a change, hindsight agreed {held} of {total} times (95% interval {low:.1}% to {high:.1}%)."
            );
        }
    }
    println!(
        "Hindsight is this engine's too, with later builds, reverts and people's rulings. It is not the truth."
    );
}
