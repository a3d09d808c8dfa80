//! `botwatch import`

use super::Context;

#[derive(Debug, clap::Args)]
pub struct Args {}

pub async fn run(_args: Args, context: Context) -> anyhow::Result<()> {
    let (_database, _ingest) = context.open().await?;
    anyhow::bail!("not built yet")
}
