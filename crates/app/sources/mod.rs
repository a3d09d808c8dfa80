//! Turns files and servers into batches for [`crate::ingest`].

use anyhow::Result;

use crate::config::Config;
use crate::ingest::Ingest;

/// The sources named on the command line.
#[derive(Debug, Default, clap::Args)]
pub struct Args {}

/// The sources of the command line and the config file, checked.
pub struct Sources;

impl Sources {
    pub fn new(_args: Args, _config: &Config) -> Result<Self> {
        Ok(Self)
    }

    pub fn is_empty(&self) -> bool {
        true
    }

    /// Polls until the future is dropped.
    pub async fn follow(self, _ingest: Ingest) {
        std::future::pending().await
    }
}
