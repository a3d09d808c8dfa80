//! Turns files and servers into batches for [`crate::ingest`].
//!
//! [`files`] serves `import` and `parse`. Every other kind is a [`poller::Source`] in a file of its own.

pub mod batches;
pub mod buildbot;
pub mod files;
mod filter;
mod github;
mod gzip;
pub mod http;
mod hyperkitty;
mod imap;
pub mod journal;
mod maildir;
mod pipermail;
pub mod poller;
mod reply;

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use chrono::{Days, NaiveTime, Utc};
use tokio::task::JoinSet;

use self::poller::{Poll, Poller, Source};
use crate::config::{self, Address, Config, Day, Rate, Repo};
use crate::ingest::{Ingest, Tally};

const DEFAULT_DAYS: Days = Days::new(14);
const DEFAULT_RATE: Rate = Rate(3.0);
/// An answer can lead to a further inquiry. `poll` follows them this far, so that it ends beside a busy master.
const INQUIRY_ROUNDS: usize = 4;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

const LLVM_REPO: &str = botwatch_profile::LLVM.repository.unwrap();
const LLVM_BUILDBOT: &str = "https://lab.llvm.org/buildbot";
const LLVM_ARCHIVES: &str = "https://lists.llvm.org/pipermail";
/// A pull request's mail goes only to the lists of the projects that it touches.
const LLVM_LISTS: [&str; 8] = [
    "llvm", "cfe", "libcxx", "lldb", "mlir", "flang", "libc", "openmp",
];

/// The sources named on the command line.
#[derive(Debug, Default, clap::Args)]
#[group(id = "sources")]
#[command(next_help_heading = "Sources (each may be repeated; IMAP is set in the config file)")]
pub struct Args {
    /// A Buildbot master, as the address that you browse
    #[arg(long, value_name = "URL")]
    buildbot: Vec<String>,
    /// A list's pipermail or HyperKitty archive
    #[arg(long, value_name = "URL")]
    archive: Vec<String>,
    /// A repository's comments and issues. Uses GITHUB_TOKEN if it is set
    #[arg(long, value_name = "OWNER/REPO")]
    github: Vec<Repo>,
    /// A Maildir to watch
    #[arg(long, value_name = "DIR")]
    maildir: Vec<PathBuf>,
    /// LLVM's commit lists and production Buildbot
    #[arg(long)]
    llvm: bool,
    /// How far back to read [default: 14 days ago]
    #[arg(long, value_name = "YYYY-MM-DD")]
    since: Option<Day>,
    /// The pace for each host [default: 3]
    #[arg(long, value_name = "N")]
    requests_per_second: Option<Rate>,
}

impl Args {
    /// The config file with these arguments added.
    fn merged(self, mut config: Config) -> Result<Config> {
        // URLs are checked here because clap's error would repeat a password that one holds.
        for url in self.buildbot {
            config
                .buildbot
                .push(master(url.parse().context("--buildbot")?, None));
        }
        for url in self.archive {
            config.archive.push(config::Archive {
                url: url.parse().context("--archive")?,
            });
        }
        if self.llvm || config.llvm {
            config
                .buildbot
                .push(master(LLVM_BUILDBOT.parse()?, Some(Repo(LLVM_REPO.into()))));
            for list in LLVM_LISTS {
                config.archive.push(config::Archive {
                    url: format!("{LLVM_ARCHIVES}/{list}-commits/").parse()?,
                });
            }
        }
        config
            .github
            .extend(self.github.into_iter().map(|repo| config::GitHub {
                repo,
                api_url: None,
                token: None,
            }));
        config.maildir.extend(
            self.maildir
                .into_iter()
                .map(|path| config::Maildir { path }),
        );
        config.since = self.since.or(config.since);
        config.requests_per_second = self.requests_per_second.or(config.requests_per_second);
        Ok(config)
    }
}

fn master(url: Address, repo: Option<Repo>) -> config::Buildbot {
    config::Buildbot {
        url,
        public_url: None,
        repo,
        username: None,
        password: None,
        branch_property: None,
        revision_property: None,
        force_scheduler: None,
        forced_builds_per_day: None,
        force_builders: None,
        force_tags: None,
        force_fields: None,
        force_values: None,
    }
}

/// The sources of the command line and the config file, checked. Nothing has been contacted.
pub struct Sources {
    pollers: Vec<Box<dyn Poll>>,
    interval: Option<Duration>,
    hosts: http::Hosts,
}

impl Sources {
    pub fn new(args: Args, config: &Config) -> Result<Self> {
        let config = args.merged(config.clone())?;
        let seconds = |seconds: NonZeroU32| Duration::from_secs(seconds.get().into());
        let day = config
            .since
            .map_or_else(|| Utc::now().date_naive() - DEFAULT_DAYS, |day| day.0);
        let since = day.and_time(NaiveTime::MIN).and_utc();
        let timeout = config.timeout_seconds.map_or(DEFAULT_TIMEOUT, seconds);
        let hosts = http::Hosts::new(
            config.requests_per_second.unwrap_or(DEFAULT_RATE).0,
            timeout,
        );

        let mut sources = Self {
            pollers: Vec::new(),
            interval: config.interval_seconds.map(seconds),
            hosts,
        };
        for master in config.buildbot {
            let master = buildbot::Buildbot::new(master, since, &mut sources.hosts)?;
            sources.add(master);
        }
        for config::Archive { url } in config.archive {
            let host = sources.hosts.get(url.url())?;
            match hyperkitty::HyperKitty::at(&url, since, &host) {
                Some(list) => sources.add(list),
                None => sources.add(pipermail::Pipermail::new(&url, since, host)?),
            }
        }
        for repository in config.github {
            let repository = github::GitHub::new(repository, since, &mut sources.hosts)?;
            sources.add(repository);
        }
        for folder in config.maildir {
            sources.add(maildir::Maildir::new(&folder.path, since)?);
        }
        for account in config.imap {
            sources.add(imap::Imap::new(account, since, timeout)?);
        }
        Ok(sources)
    }

    /// A source that is named twice keeps its first settings, which are the config file's.
    pub fn add(&mut self, source: impl Source) {
        let poller = Poller::new(source, self.interval);
        if self
            .pollers
            .iter()
            .all(|known| known.identity().key != poller.identity().key)
        {
            self.pollers.push(Box::new(poller));
        }
    }

    pub fn hosts(&mut self) -> &mut http::Hosts {
        &mut self.hosts
    }

    pub fn is_empty(&self) -> bool {
        self.pollers.is_empty()
    }

    /// Polls until the future is dropped. It ends only if a poller panics.
    pub async fn follow(self, ingest: Ingest) {
        let mut tasks = JoinSet::new();
        for poller in self.pollers {
            let ingest = ingest.clone();
            tasks.spawn(async move { poller.follow(&ingest).await });
        }
        if tasks.join_next().await.is_none() {
            std::future::pending().await
        }
    }

    /// Reads every source up to now and back to `--since`, with the further logs that the judge asks for, and brings
    /// verdicts up to date. Gives each source's name and outcome.
    pub async fn catch_up(self, ingest: &Ingest) -> Result<Vec<(String, Result<Tally>)>> {
        let mut tasks = JoinSet::new();
        for poller in self.pollers {
            let ingest = ingest.clone();
            tasks.spawn(async move { (poller.catch_up(&ingest).await, poller) });
        }
        let mut outcomes = tasks.join_all().await;
        ingest.settle().await?;
        for (outcome, poller) in &mut outcomes {
            for _ in 0..INQUIRY_ROUNDS {
                let Ok(tally) = outcome else { break };
                if !poller.has_inquiries(ingest.pool()).await? {
                    break;
                }
                match poller.catch_up(ingest).await {
                    Ok(more) => *tally += more,
                    Err(error) => *outcome = Err(error),
                }
                ingest.settle().await?;
            }
        }
        let named =
            |(outcome, poller): (_, Box<dyn Poll>)| (poller.identity().name.clone(), outcome);
        Ok(outcomes.into_iter().map(named).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_llvm_preset_is_plain_configuration() {
        let config = Args {
            llvm: true,
            ..Args::default()
        }
        .merged(Config::default())
        .unwrap();
        assert_eq!(
            config.buildbot[0].url.as_str(),
            "https://lab.llvm.org/buildbot"
        );
        assert_eq!(
            config.archive[1].url.as_str(),
            "https://lists.llvm.org/pipermail/cfe-commits"
        );
        assert_eq!(
            (
                config.buildbot.len(),
                config.archive.len(),
                config.github.len()
            ),
            (1, 8, 0)
        );
    }
}
