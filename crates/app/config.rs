//! The configuration file.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::Result;
use url::Url;

#[derive(Clone, Debug)]
pub struct Config {
    pub database_url: Option<String>,
    pub data_dir: Option<PathBuf>,
    pub listen: Option<SocketAddr>,
    pub public_url: Option<Url>,
    /// Log text older than this is pruned while serving. By default nothing is.
    pub prune_after_days: Option<u32>,
    /// The repository of `/pr/N`, and of anything that names none.
    pub repo: String,
    pub bot: Bot,
}

/// Who posts Buildbot's comments on pull requests.
#[derive(Clone, Debug)]
pub struct Bot {
    /// Its GitHub login.
    pub login: String,
    /// The name in the `From` header of its comments on a list.
    pub sender: String,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            database_url: None,
            data_dir: None,
            listen: None,
            public_url: None,
            prune_after_days: None,
            repo: "llvm/llvm-project".into(),
            bot: Bot {
                login: "llvm-ci".into(),
                sender: "LLVM Continuous Integration".into(),
            },
        }
    }
}

impl Config {
    pub fn load(path: Option<&Path>) -> Result<Self> {
        anyhow::ensure!(path.is_none(), "config files are not read yet");
        Ok(Self::default())
    }
}
