//! `botwatch reparse`, `prune` and `db`

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, Result, ensure};
use indicatif::ProgressBar;
use url::Url;

use super::Context;
use crate::store::{Database, Location, settings};

#[derive(Debug, clap::Args)]
pub struct Prune {
    /// Drop the text of logs older than this. Failures, pages and links stay
    #[arg(long, value_name = "DAYS")]
    older_than: u32,
}

#[derive(Debug, clap::Subcommand)]
pub enum Db {
    /// Write everything to a new file. botwatch may keep running
    Backup { file: PathBuf },
    /// Fill an empty database from a backup
    Restore { file: PathBuf },
    /// Stop a private Postgres that a killed botwatch left running
    Stop,
}

pub async fn reparse(context: Context) -> Result<()> {
    let (database, ingest) = context.open().await?;
    let bar = ProgressBar::new(settings::totals(&database.pool).await?.failed_builds as u64);
    ingest.reparse(|builds| bar.inc(builds)).await?;
    ingest.settle().await?;
    bar.finish_and_clear();
    let totals = settings::totals(&database.pool).await?;
    println!(
        "Parsed and judged again: {} failures, {} failed builds.",
        totals.failures, totals.failed_builds
    );
    Ok(())
}

pub async fn prune(args: Prune, context: Context) -> Result<()> {
    let (_database, ingest) = context.open().await?;
    println!(
        "Pruned the text of {} logs.",
        ingest.prune(args.older_than).await?
    );
    Ok(())
}

pub async fn db(command: Db, context: Context) -> Result<()> {
    match command {
        Db::Backup { file } => backup(&context.location, &file).await,
        Db::Restore { file } => restore(&context.location, &file).await,
        Db::Stop => {
            let was_running = botwatch_localpg::stop(&context.data_dir)?;
            println!(
                "{}",
                if was_running {
                    "Stopped Postgres."
                } else {
                    "Postgres was not running."
                }
            );
            Ok(())
        }
    }
}

async fn backup(location: &Location, file: &Path) -> Result<()> {
    ensure!(
        !file.exists(),
        "{} exists already; choose a new name",
        file.display()
    );
    let database = Database::connect(location).await?;
    ensure!(
        !database.is_blank().await?,
        "this database holds nothing to back up; check --data-dir or --database-url"
    );
    // Under another name until it is whole, so that a failed backup cannot pass for one.
    let partial = file.with_added_extension("partial");
    let mut dump = client(&database, location, "pg_dump")?;
    let dumped = run(dump
        .args(["--format=custom", "--no-owner", "--no-privileges", "--file"])
        .arg(&partial));
    dumped.inspect_err(|_| drop(std::fs::remove_file(&partial)))?;
    std::fs::rename(&partial, file)?;
    println!("Backed up to {}.", file.display());
    Ok(())
}

async fn restore(location: &Location, file: &Path) -> Result<()> {
    let backup =
        std::fs::File::open(file).with_context(|| format!("cannot read {}", file.display()))?;
    let database = Database::connect(location).await?;
    ensure!(
        database.is_blank().await?,
        "this database has been used; restore into a new one, with --data-dir or --database-url"
    );
    let mut restore = client(&database, location, "pg_restore")?;
    run(restore
        .args(["--single-transaction", "--no-owner", "--no-privileges"])
        .stdin(backup))?;
    let database = Database::open(location).await?;
    database.analyze().await?;
    let totals = settings::totals(&database.pool).await?;
    println!(
        "Restored {} messages and {} builds.",
        totals.messages, totals.builds
    );
    Ok(())
}

/// One of Postgres's programs, aimed at the database.
fn client(database: &Database, location: &Location, program: &str) -> Result<Command> {
    let mut command = database
        .cluster
        .as_ref()
        .map_or_else(|| Command::new(program), |cluster| cluster.program(program));
    let mut name = "postgres".to_owned();
    if let Location::Server(url) = location {
        // Every user of the machine can read a command line.
        let mut url = Url::parse(url)?;
        if let Some(password) = url.password() {
            command.env(
                "PGPASSWORD",
                &*percent_encoding::percent_decode_str(password).decode_utf8_lossy(),
            );
            url.set_password(None).ok();
        }
        name = url.into();
    }
    command.arg("--dbname").arg(name);
    Ok(command)
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = tokio::task::block_in_place(|| command.status());
    let status = status.with_context(|| {
        format!("cannot run {program}, which comes with PostgreSQL's client programs")
    })?;
    ensure!(
        status.success(),
        "{program} failed, and nothing was changed"
    );
    Ok(())
}
