//! `botwatch poll`

use std::io::Write;

use anyhow::{Result, anyhow, ensure};
use indicatif::HumanCount;

use super::Context;
use super::import::report;
use crate::sources::{self, Sources};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    sources: sources::Args,
}

pub async fn run(args: Args, context: Context) -> Result<()> {
    let sources = Sources::new(args.sources, &context.config)?;
    ensure!(
        !sources.is_empty(),
        "no source is named: give --buildbot, --archive, --github, --maildir, --llvm or a --config file"
    );
    let (_database, ingest) = context.open().await?;
    let outcomes = sources.catch_up(&ingest).await?;

    let (mut summary, mut errors) = (String::new(), Vec::new());
    for (name, outcome) in outcomes {
        match outcome {
            Ok(tally) => {
                let (builds, messages) = (HumanCount(tally.builds), HumanCount(tally.messages));
                summary += &format!(
                    "{name} is up to date. New builds: {builds}, new messages: {messages}\n"
                );
            }
            Err(error) => errors.push(anyhow!("{name}: {error:#}")),
        }
    }
    let printed = std::io::stdout().write_all(summary.as_bytes());
    report(errors)?;
    Ok(printed?)
}
