//! The command line: a file to a command.

mod backtest;
mod explain;
mod fit;
mod forced_builds;
mod import;
mod maintain;
mod mark;
mod notices;
mod parse;
mod poll;
mod serve;
mod status;
mod style;

use std::io::{ErrorKind, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail};
use botwatch_localpg::Cluster;
use clap::{CommandFactory, Parser, Subcommand, ValueEnum};
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use crate::config::{Config, Repo, adopt_profile};
use crate::ingest::{Ingest, load_profile};
use crate::store::{Database, Location, teaching};

const EXAMPLES: &str = "\
Examples:
  botwatch demo                                  Browse a made-up lab
  botwatch serve --llvm                          Follow LLVM
  botwatch serve --buildbot https://ci.example   Follow your own Buildbot
  botwatch import week.txt.gz                    Read saved mail
  ninja check-all 2>&1 | botwatch parse -        List what failed in a log";

/// A dashboard for Buildbot failures: did this change break it, or is it flaky?
#[derive(Parser)]
#[command(name = "botwatch", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
struct Global {
    /// Where the private Postgres cluster lives, if no database URL is given
    #[arg(long, global = true, value_name = "DIR", env = "BOTWATCH_DATA_DIR")]
    data_dir: Option<PathBuf>,
    /// A Postgres server to use, as postgres://USER:PASSWORD@HOST/DATABASE [env: DATABASE_URL]
    #[arg(long, global = true, value_name = "URL")]
    database_url: Option<String>,
    /// A TOML file of settings and sources
    #[arg(long, global = true, value_name = "FILE", env = "BOTWATCH_CONFIG")]
    config: Option<PathBuf>,
    /// The repository of /pr/N, and of anything that names none [default: a followed master's]
    #[arg(long, global = true, value_name = "OWNER/NAME")]
    repo: Option<Repo>,
    /// The form of the log on standard error. RUST_LOG sets its level
    #[arg(
        long,
        global = true,
        value_name = "FORMAT",
        default_value = "text",
        env = "BOTWATCH_LOG_FORMAT"
    )]
    log_format: LogFormat,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(Subcommand)]
enum Command {
    /// Serve the dashboard, and keep polling its sources
    #[command(
        after_help = "Example:\n  botwatch serve --llvm --public-url https://bots.example.org"
    )]
    Serve(serve::Args),
    /// Serve a made-up lab, offline
    Demo(serve::Address),
    /// Poll sources until caught up, then exit
    #[command(
        after_help = "Example:\n  botwatch poll --buildbot https://ci.example --since 2026-11-01"
    )]
    Poll(poll::Args),
    /// Read mailboxes, archives and saved messages
    #[command(after_help = "Example:\n  botwatch import Week-of-Mon-20261102.txt.gz ~/Maildir")]
    Import(import::Args),
    /// Print the failures in logs or messages; needs no database
    #[command(after_help = "Example:\n  ninja check-all 2>&1 | botwatch parse -")]
    Parse(parse::Args),
    /// Ask a dashboard which failures in a log are not yours; needs no database
    #[command(
        after_help = "Exits 0 if every failure is explained, 1 if not, and 2 on an error.

Example:
  ninja check-all >log 2>&1 || botwatch explain --server https://bots.example.org --failed log"
    )]
    Explain(explain::Args),
    /// Show the notices and comments that the stored history would have caused, and send none
    Notices(notices::Args),
    /// Show the builds that the stored history would have asked for, and ask for none
    ForcedBuilds(forced_builds::Args),
    /// Show what is stored, and each source's health
    Status(status::Args),
    /// Record a person's ruling on a failure, which outranks the engine's
    #[command(after_help = "Examples:
  botwatch mark flaky --signature 3f2a9c0d1e4b5a67 --note 'Races with the file watcher'
  botwatch mark real --build clang-arm/764 --pr 1234 --note 'Bisected'
  botwatch mark --undo 2")]
    Mark(mark::Args),
    /// Score first verdicts against what later builds showed
    Backtest(backtest::Args),
    /// Fit the engine's weights on databases, and show what each kind of evidence is worth
    #[command(
        after_help = "Example:\n  botwatch fit postgres:///lab_a postgres:///lab_b --write weights.json"
    )]
    Fit(fit::Args),
    /// Parse and judge everything stored again
    Reparse,
    /// Drop the text of old logs
    #[command(after_help = "Example:\n  botwatch prune --older-than 180")]
    Prune(maintain::Prune),
    /// Back up, restore or stop the database
    #[command(
        subcommand,
        after_help = "Example:\n  botwatch db backup botwatch.dump"
    )]
    Db(maintain::Db),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(botwatch completions bash)")]
    Completions { shell: clap_complete::Shell },
}

/// The global options and the config file, resolved.
pub struct Context {
    pub config: Config,
    location: Location,
    data_dir: PathBuf,
    /// Keeps a private cluster running after the command has ended, for the tasks that still use it.
    lease: Arc<OnceLock<Arc<Cluster>>>,
}

impl Global {
    fn config(&self) -> Result<Config> {
        let mut config = Config::load(self.config.as_deref())?;
        config.repo = self.repo.clone().or(config.repo);
        Ok(config)
    }

    /// For a command without a database, which has only the config file to choose a profile by.
    fn adopt_profile(&self) -> Result<()> {
        let config = self.config()?;
        let of_master = || config.buildbot.iter().find_map(|it| it.repo.as_ref());
        let repo = config.repo.as_ref().or_else(of_master);
        let teaching = config.teaching.as_deref().unwrap_or_default();
        adopt_profile(teaching, repo.map(|repo| &*repo.0))?;
        Ok(())
    }
}

impl Context {
    fn new(global: Global) -> Result<Self> {
        let config = global.config()?;
        let from_environment = std::env::var("DATABASE_URL")
            .ok()
            .filter(|url| !url.is_empty());
        let url = global
            .database_url
            .or(from_environment)
            .or(config.database_url.clone());
        let data_dir = global.data_dir.or(config.data_dir.clone());
        let data_dir = data_dir.unwrap_or_else(|| botwatch_localpg::default_data_dir("botwatch"));
        let location = url.map_or_else(|| Location::Private(data_dir.clone()), Location::Server);
        Ok(Self {
            config,
            location,
            data_dir,
            lease: Arc::default(),
        })
    }

    /// Opens the database. Keep the first value for as long as the second is in use.
    async fn open(&self) -> Result<(Database, Ingest)> {
        let database = Database::open(&self.location).await?;
        if let Some(cluster) = &database.cluster {
            self.lease.get_or_init(|| Arc::clone(cluster));
        }
        let repo = self.config.repo.as_ref().map(|repo| &*repo.0);
        teaching::set(&database.pool, self.config.teaching.as_deref(), repo).await?;
        load_profile(&database.pool).await?;
        let ingest = Ingest::new(database.pool.clone(), &self.config);
        Ok((database, ingest))
    }
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    if let Command::Explain(args) = &cli.command {
        return explain::run(args, &cli.global);
    }
    let Err(error) = run(cli) else {
        return ExitCode::SUCCESS;
    };
    let io_error = error.downcast_ref::<std::io::Error>();
    if io_error.is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    eprintln!("botwatch: {error:#}");
    ExitCode::FAILURE
}

fn run(cli: Cli) -> Result<()> {
    let global = cli.global;
    match cli.command {
        Command::Parse(args) => global.adopt_profile().and_then(|()| parse::run(args)),
        Command::Explain(_) => unreachable!("it has exit statuses of its own"),
        Command::Notices(args) => finish(global, |context| notices::run(args, context)),
        Command::ForcedBuilds(args) => finish(global, |context| forced_builds::run(args, context)),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "botwatch", &mut script);
            Ok(std::io::Write::write_all(&mut std::io::stdout(), &script)?)
        }
        Command::Serve(args) => start(global, |context| serve::run(args, context)),
        Command::Demo(args) => start(global, |context| serve::demo(args, context)),
        Command::Poll(args) => finish(global, |context| poll::run(args, context)),
        Command::Import(args) => finish(global, |context| import::run(args, context)),
        Command::Mark(args) => finish(global, |context| mark::run(args, context)),
        Command::Backtest(args) => finish(global, |context| backtest::run(args, context)),
        Command::Fit(args) => finish(global, |context| fit::run(args, context)),
        Command::Reparse => finish(global, maintain::reparse),
        Command::Prune(args) => finish(global, |context| maintain::prune(args, context)),
        Command::Db(command) => finish(global, |context| maintain::db(command, context)),
        Command::Status(args) => finish(global, |context| status::run(args, context)),
    }
}

/// Runs a command that watches for the signal to stop by itself.
fn start<F: Future<Output = Result<()>>>(
    global: Global,
    command: impl FnOnce(Context) -> F,
) -> Result<()> {
    start_log(global.log_format);
    let context = Context::new(global)?;
    let lease = Arc::clone(&context.lease);
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(command(context));
    // A thread may be blocked reading standard input.
    runtime.shutdown_timeout(std::time::Duration::from_secs(5));
    // A task that lost its connection to a stopping server would log a warning.
    drop(lease);
    result
}

/// Runs a command to its end. A signal drops it, which also releases a private cluster.
fn finish<F: Future<Output = Result<()>>>(
    global: Global,
    command: impl FnOnce(Context) -> F,
) -> Result<()> {
    start(global, async |context| {
        let stop = stop_signal();
        tokio::select! {
            result = command(context) => result,
            () = stop => bail!("interrupted. What was stored is kept; run the command again to finish"),
        }
    })
}

/// Completes on Ctrl-C or SIGTERM. It listens from the call on, not from the first poll.
fn stop_signal() -> impl Future<Output = ()> + Send + 'static {
    let listen = |kind| signal(kind).expect("the runtime handles signals");
    let (mut interrupt, mut terminate) = (
        listen(SignalKind::interrupt()),
        listen(SignalKind::terminate()),
    );
    async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

fn start_log(format: LogFormat) {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "warn,botwatch=info".into());
    // At its finest level this library logs the LOGIN line, password and all.
    let filter = filter.add_directive("async_imap=off".parse().expect("a valid directive"));
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr);
    match format {
        LogFormat::Text => log
            .with_target(false)
            .with_ansi(std::io::stderr().is_terminal())
            .init(),
        LogFormat::Json => log.json().init(),
    }
}
