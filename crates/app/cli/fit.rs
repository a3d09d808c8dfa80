//! `botwatch fit`

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use botwatch_verdict::{Fit, Lab, Provenance, Question, Weights, fit};

use super::Context;
use crate::ingest::Ingest;
use crate::judge;
use crate::store::settings::{self, Setting};
use crate::store::{Database, Location};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The databases of real labs, as postgres:// URLs or data directories [default: the usual database]
    #[arg(value_name = "DATABASE")]
    real: Vec<String>,
    /// The database of real commits among made-up builds. It counts as real only for ranking suspects
    #[arg(long, value_name = "DATABASE")]
    real_commits: Vec<String>,
    /// The database of a simulated lab. All that is simulated counts as at most a quarter of all that is real
    #[arg(long, value_name = "DATABASE")]
    simulated: Vec<String>,
    /// Write the weights to this file. The engine is built with crates/verdict/src/weights.json
    #[arg(long, value_name = "FILE")]
    write: Option<PathBuf>,
}

pub async fn run(args: Args, context: Context) -> Result<()> {
    let mut labs = Vec::new();
    for (names, provenance) in [
        (&args.real, Provenance::Real),
        (&args.real_commits, Provenance::RealCommits),
        (&args.simulated, Provenance::Simulated),
    ] {
        for name in names {
            labs.push(read_lab(&context, &location(name)?, provenance).await?);
        }
    }
    if labs.is_empty() {
        labs.push(read_lab(&context, &context.location, Provenance::Real).await?);
    }

    let mut weights = Weights::new();
    for (question, title) in [
        (Question::IsItBroken, "Is something broken?"),
        (Question::WhoBrokeIt, "Which suspect broke it?"),
    ] {
        match fit(&labs, question) {
            Some(fit) => {
                print_table(title, &fit)?;
                weights.extend(
                    fit.weights
                        .into_iter()
                        .map(|(factor, it)| (factor, (100.0 * it).round() / 100.0)),
                );
            }
            None => {
                ensure!(
                    args.write.is_none(),
                    "no later build answers the question \"{title}\", so nothing was written"
                );
                println!("{title} No later build has answered this yet.\n");
            }
        }
    }
    println!("Loss is in bits for each event, on periods that the weights were not fitted on.");
    println!("A factor's worth is how much that loss grows when the factor is left out.");
    if let Some(path) = args.write {
        let text = serde_json::to_string_pretty(&weights)? + "\n";
        std::fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

fn location(name: &str) -> Result<Location> {
    if name.contains("://") {
        return Ok(Location::Server(name.to_owned()));
    }
    // A mistyped directory would otherwise get a new, empty database.
    ensure!(
        PathBuf::from(name).is_dir(),
        "{name} is neither a postgres:// URL nor a data directory"
    );
    Ok(Location::Private(name.into()))
}

async fn read_lab(context: &Context, location: &Location, provenance: Provenance) -> Result<Lab> {
    let database = Database::open(location).await?;
    Ingest::new(database.pool.clone(), &context.config)
        .settle()
        .await?;
    let examples = judge::all_examples(&mut *database.pool.acquire().await?).await?;
    let is_demo = settings::get(&database.pool, Setting::Demo)
        .await?
        .is_some();
    Ok(Lab {
        examples,
        provenance: if is_demo {
            Provenance::Simulated
        } else {
            provenance
        },
    })
}

fn print_table(title: &str, fit: &Fit) -> Result<()> {
    println!(
        "{title} {:.0} events. Loss: {:.4}, or {:.4} with no factor.",
        fit.events, fit.loss, fit.loss_without_factors
    );
    println!("{:<30}{:>8}{:>10}", "Factor", "Weight", "Worth");
    for (factor, weight) in &fit.weights {
        let name = serde_json::to_value(factor)?;
        println!(
            "{:<30}{weight:>8.2}{:>10.4}",
            name.as_str().unwrap_or_default(),
            fit.worth[factor]
        );
    }
    println!();
    Ok(())
}
