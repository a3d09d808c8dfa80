//! `make bench`: fills Postgres from a made-up lab at each size, then times the real binary on it.

mod commands;
mod database;
mod events;
mod explain;
mod fresh;
mod master;
mod pages;
mod process;
mod report;
mod routes;

use std::path::PathBuf;

use anyhow::Result;
use botwatch_localpg::Cluster;
use clap::{Parser, ValueEnum};

use database::Database;
use report::Report;

#[derive(Parser)]
#[command(name = "make bench ARGS=")]
struct Args {
    /// The lengths of history to compare. A day has about 11,500 builds on 250 builders
    #[arg(long, value_delimiter = ',', default_value = "26,262")]
    days: Vec<u32>,
    /// What to time
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "pages,explain,fresh,load,commands,empty,events"
    )]
    only: Vec<Part>,
    /// For `pages` and `events`: only those whose name holds this text
    #[arg(long, value_name = "TEXT", default_value = "")]
    matching: String,
    /// Requests for each route
    #[arg(long, default_value_t = 200)]
    requests: usize,
    /// Messages to import
    #[arg(long, default_value_t = 50_000)]
    mails: usize,
    /// Another server's URL to time in the same run. Repeat it to vary the URL
    #[arg(long, value_name = "URL")]
    peer: Vec<String>,
    /// Make the histories again. They are kept between runs, and grow old
    #[arg(long)]
    refill: bool,
    /// Where the histories are kept
    #[arg(long, default_value = concat!(env!("CARGO_TARGET_TMPDIR"), "/bench"))]
    dir: PathBuf,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Every route, one request at a time
    Pages,
    /// `explain` of a long log
    Explain,
    /// One new failed build, from storing it to its page
    Fresh,
    /// Many clients during an import
    Load,
    /// Every command that reads the history
    Commands,
    /// The commands that start from nothing
    Empty,
    /// Large but ordinary events, each from nothing
    Events,
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse();
    let wants = |part| args.only.contains(&part);
    let cluster = Cluster::start(&args.dir)?;
    let mail = commands::write_mail(&args.dir, args.mails)?;
    let mut report = Report::default();

    // All are filled before any is timed, so that their times are taken close together.
    let mut histories = Vec::new();
    let needs_history = args
        .only
        .iter()
        .any(|it| !matches!(it, Part::Empty | Part::Events));
    for &days in args.days.iter().filter(|_| needs_history) {
        histories.push((days, Database::filled(&cluster, days, args.refill).await?));
    }
    for (days, history) in &histories {
        report.column(format!("{days} days"));
        history.describe(&mut report)?;
        let requests = routes::requests(history, args.requests)?;
        if wants(Part::Pages) {
            pages::each(history, &requests, &args.matching, &mut report).await?;
        }
        if wants(Part::Explain) {
            explain::run(history, &mut report).await?;
        }
        if [Part::Fresh, Part::Load, Part::Commands]
            .into_iter()
            .any(wants)
        {
            let scratch = Database::create(&cluster, "scratch", Some(history))?;
            if wants(Part::Fresh) {
                fresh::run(&scratch, &mut report).await?;
            }
            if wants(Part::Load) {
                pages::under_load(&scratch, &requests, &mail, &mut report).await?;
            }
            if wants(Part::Commands) {
                commands::on_history(&scratch, &requests, &args.dir, &mut report).await?;
            }
            scratch.remove()?;
        }
        if !args.peer.is_empty() {
            pages::of_peer(&args.peer, wants(Part::Load), &mut report).await?;
        }
    }
    report.print();

    if wants(Part::Empty) {
        let mut report = Report::default();
        report.column("From nothing".into());
        commands::from_nothing(&cluster, &mail, &args.dir, &mut report).await?;
        report.print();
    }
    if wants(Part::Events) {
        let mut report = Report::default();
        events::run(&cluster, &args.matching, &mut report).await?;
        report.print();
    }
    Ok(())
}
