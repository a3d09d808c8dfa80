//! `botwatch import`

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use futures::StreamExt;
use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};

use super::Context;
use crate::ingest::Tally;
use crate::sources::batches::{Batches, Outbox};
use crate::sources::files::{self, Input};

/// More unreadable messages than this are only counted.
const MAX_LISTED: usize = 20;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Files or folders: mbox, pipermail, .eml, Maildir or saved text, gzipped or not. - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub async fn run(args: Args, context: Context) -> Result<()> {
    let started = Instant::now();
    let (inputs, mut errors) = files::list(&args.paths);
    if inputs.is_empty() {
        report(errors)?;
        bail!("found no files to import");
    }
    let bar = progress_bar(inputs.iter().map(|input| input.size).sum())?;
    let progress = bar.clone();
    // Reading starts while the database does.
    let mut batches = Batches::spawn(move |outbox| Ok(read(&inputs, &progress, outbox)));
    let (_database, ingest) = context.open().await?;

    let (mut tally, mut unreadable) = (Tally::default(), 0);
    let stores = batches.by_ref().map(|(batch, ())| {
        for bad in batch
            .unreadable
            .iter()
            .take(MAX_LISTED.saturating_sub(unreadable))
        {
            bar.suspend(|| eprintln!("botwatch: skipped {}: {}", bad.place, bad.reason));
        }
        unreadable += batch.unreadable.len();
        ingest.store(batch)
    });
    // One batch is scanned for failures while the one before it is written.
    let mut stores = stores.buffered(2);
    while let Some(stored) = stores.next().await {
        tally += stored?;
        bar.set_message(format!(
            "{} messages",
            HumanCount(tally.messages + tally.duplicates)
        ));
    }
    drop(stores);
    errors.extend(batches.finish().await?);
    bar.set_message("judging");
    ingest.settle().await?;
    bar.finish_and_clear();

    std::io::stdout().write_all(summary(tally, unreadable as u64, started).as_bytes())?;
    report(errors)?;
    ensure!(
        unreadable == 0 || tally.messages + tally.duplicates > 0,
        "no message could be read"
    );
    Ok(())
}

/// Returns an error for each file that could not be read to its end.
fn read(inputs: &[Input], bar: &ProgressBar, outbox: &mut Outbox<()>) -> Vec<anyhow::Error> {
    let mut errors = Vec::new();
    for input in inputs {
        if outbox.is_closed() {
            break;
        }
        let contents = input.open(|bytes| bar.inc(bytes));
        let result = contents
            .and_then(|contents| contents.for_each(&input.name(), |item| outbox.add(item, ())));
        errors.extend(result.err());
    }
    errors
}

fn progress_bar(bytes: u64) -> Result<ProgressBar> {
    let template = match bytes {
        0 => "{spinner} {bytes}  {msg}",
        _ => "{bar:30} {bytes} of {total_bytes}, {eta} left  {msg}",
    };
    let bar = ProgressBar::new(bytes).with_style(ProgressStyle::with_template(template)?);
    Ok(bar.with_finish(ProgressFinish::AndClear))
}

fn summary(tally: Tally, unreadable: u64, started: Instant) -> String {
    let rows = [
        (tally.notifications, "build notifications"),
        (tally.reports, "crash reports"),
        (tally.unrecognised, "bot's messages not understood"),
        (unreadable, "unreadable, skipped"),
    ];
    let mut text = format!(
        "Messages read in {:.1} s: {} new, {} seen before\n",
        started.elapsed().as_secs_f64(),
        HumanCount(tally.messages),
        HumanCount(tally.duplicates),
    );
    for (count, what) in rows.into_iter().filter(|(count, _)| *count > 0) {
        text += &format!("  {what}: {}\n", HumanCount(count));
    }
    text
}

/// Prints all errors but the last, which it returns.
pub(super) fn report(mut errors: Vec<anyhow::Error>) -> Result<()> {
    let last = errors.pop();
    for error in errors {
        eprintln!("botwatch: {error:#}");
    }
    last.map_or(Ok(()), Err)
}
