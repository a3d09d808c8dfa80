//! `botwatch status`

use std::io::Write;

use anyhow::Result;
use indicatif::HumanCount;
use serde::Serialize;

use super::Context;
use crate::store::read::site::{self, Unreadable};
use crate::store::settings::{self, Totals};
use crate::store::sources::{self, Health};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Status {
    #[serde(flatten)]
    totals: Totals,
    sources: Vec<Health>,
    latest_unreadable: Vec<Unreadable>,
}

pub async fn run(args: Args, context: Context) -> Result<()> {
    let (database, _) = context.open().await?;
    let totals = settings::totals(&database.pool).await?;
    let sources = sources::listed(&database.pool).await?;
    let db = &mut *database.pool.acquire().await?;
    let latest_unreadable = site::unreadable(db).await?;

    let mut out = std::io::stdout().lock();
    if args.json {
        return Ok(writeln!(
            out,
            "{}",
            serde_json::to_string(&Status {
                totals,
                sources,
                latest_unreadable
            })?
        )?);
    }
    let counts = [
        ("Messages", totals.messages),
        ("Builds", totals.builds),
        ("Failed builds", totals.failed_builds),
        ("Failures", totals.failures),
    ];
    for (what, count) in counts {
        writeln!(
            out,
            "{what:<14}{:>11}",
            HumanCount(count.unsigned_abs()).to_string()
        )?;
    }
    if sources.is_empty() {
        writeln!(out, "\nNo source has been polled.")?;
    }
    for source in sources {
        writeln!(
            out,
            "\n{} ({})\n  {}",
            source.name,
            source.kind,
            source.summary()
        )?;
    }
    if !latest_unreadable.is_empty() {
        let (shown, all) = (latest_unreadable.len(), site::backlog(db).await?.unreadable);
        let more = if all == site::BACKLOG_LIMIT { "+" } else { "" };
        writeln!(
            out,
            "\nUnreadable messages, the latest {shown} of {all}{more}:"
        )?;
    }
    for Unreadable { place, reason, .. } in latest_unreadable {
        writeln!(out, "  {}: {reason}", botwatch_mail::one_line(&place))?;
    }
    Ok(())
}
