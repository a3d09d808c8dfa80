//! `botwatch backtest`

use anyhow::Result;
use chrono::{NaiveDate, NaiveTime};

use super::Context;
use crate::report::accuracy::{self, Answers, Backtest};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only failures from this day on
    #[arg(long, value_name = "YYYY-MM-DD")]
    since: Option<NaiveDate>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, context: Context) -> Result<()> {
    let (database, ingest) = context.open().await?;
    ingest.settle().await?;
    let since = args.since.map(|day| day.and_time(NaiveTime::MIN).and_utc());
    let backtest = accuracy::answer(&mut *database.pool.acquire().await?, since, None)
        .await?
        .backtest;
    if args.json {
        println!("{}", serde_json::to_string(&backtest)?);
    } else if backtest.breaks + backtest.flakes == 0 {
        println!(
            "There is nothing to score yet. That takes a failure that is a day old, and later builds from a master."
        );
    } else {
        print_tables(&backtest);
    }
    Ok(())
}

fn print_tables(backtest: &Backtest) {
    let Backtest {
        breaks,
        flakes,
        unsettled,
        ..
    } = *backtest;
    println!("New failures that are at least a day old, by what later builds showed:");
    println!("  real breaks: {breaks}, flakes: {flakes}, nothing clear: {unsettled} (not scored)");
    print_answers(
        "Of the real breaks",
        breaks,
        backtest.methods.iter().map(|it| (it.name, &it.of_breaks)),
    );
    print_answers(
        "Of the flakes",
        flakes,
        backtest.methods.iter().map(|it| (it.name, &it.of_flakes)),
    );
    let engine = &backtest.methods[0];
    let named_wrongly = engine.of_breaks.named_wrongly + engine.of_flakes.named_wrongly;
    println!("\nInnocent changes that botwatch blamed by name at first sight: {named_wrongly}");

    println!(
        "\n{:<32}{:>10}{:>14}{:>14}",
        "Stated probability of a break", "Failures", "Mean stated", "Were breaks"
    );
    for band in &backtest.calibration {
        let range = format!("{}% to {}%", band.from, band.to);
        let (stated, happened) = (100.0 * band.stated, 100.0 * band.happened);
        println!(
            "{range:<32}{:>10}{stated:>13.1}%{happened:>13.1}%",
            band.events
        );
    }
}

fn print_answers<'a>(
    title: &str,
    all: usize,
    methods: impl Iterator<Item = (&'a str, &'a Answers)>,
) {
    let share =
        |count: usize| format!("{count} ({:.1}%)", 100.0 * count as f64 / all.max(1) as f64);
    println!(
        "\n{title:<54}{:>15}{:>15}{:>15}",
        "Called broken", "Undecided", "Excused"
    );
    for (name, answers) in methods {
        let [broken, undecided, excused] =
            [answers.broken, answers.undecided, answers.excused].map(share);
        println!("{name:<54}{broken:>15}{undecided:>15}{excused:>15}");
    }
}
