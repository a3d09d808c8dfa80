//! `botwatch serve` and `botwatch demo`

use std::net::{Ipv4Addr, SocketAddr};
use std::pin::Pin;

use anyhow::{Context as _, Result, ensure};
use tokio::net::TcpListener;
use url::Url;

use super::{Context, stop_signal};
use crate::config::Config;
use crate::ingest::load_profile;
use crate::sources::{self, Sources};
use crate::store::settings::{self, Setting};
use crate::store::{Database, Location};
use crate::web::{self, Site};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    address: Address,
    /// Only serve pages, and write nothing: for a read replica
    #[arg(long)]
    web_only: bool,
    #[command(flatten)]
    sources: sources::Args,
}

#[derive(Debug, clap::Args)]
pub struct Address {
    /// The address to listen on [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
    /// The base of links in feeds and copied replies [default: the listen address]
    #[arg(long, value_name = "URL", env = "BOTWATCH_PUBLIC_URL")]
    public_url: Option<Url>,
}

pub async fn run(args: Args, context: Context) -> Result<()> {
    let mut sources = Sources::new(args.sources, &context.config)?;
    let server = Server::bind(args.address, &context.config).await?;
    if args.web_only {
        ensure!(
            sources.is_empty(),
            "--web-only polls nothing: remove it, or the sources"
        );
        let database = Database::open_read_only(&context.location).await?;
        load_profile(&database.pool).await?;
        return server.run(&database, std::future::pending()).await;
    }

    let (database, ingest) = context.open().await?;
    if sources.is_empty() {
        tracing::info!("no source is named, so nothing is polled");
    }
    crate::notify::add_targets(&mut sources, &context.config, &server.site)?;
    crate::force::add_askers(&mut sources, &context.config, &server.site)?;
    // Tasks of their own, so that parsing and judging never hold up the accepting of requests.
    let mut work = tokio::task::JoinSet::new();
    work.spawn(sources.follow(ingest.clone()));
    work.spawn(ingest.keep_up(context.config.prune_after_days));
    let first_to_end = async move { drop(work.join_next().await) };
    server.run(&database, first_to_end).await
}

pub async fn demo(address: Address, mut context: Context) -> Result<()> {
    // Made-up data must never reach a real database, whatever DATABASE_URL says.
    context.location = Location::Private(context.data_dir.join("demo"));
    context.config = Config {
        listen: context.config.listen,
        public_url: context.config.public_url,
        ..Config::default()
    };
    let mut server = Server::bind(address, &context.config).await?;
    let scratch = Database::connect(&context.location).await?;
    scratch.erase().await?;
    let (database, ingest) = context.open().await?;
    settings::set(&database.pool, Setting::Demo, 1).await?;
    tracing::info!("making up a lab");
    tokio::select! {
        filled = crate::demo::fill(&ingest) => filled?,
        () = &mut server.stop => return Ok(()),
    }
    server.run(&database, std::future::pending()).await
}

struct Server {
    listener: TcpListener,
    site: Site,
    /// Listening since before the database was opened, so that no signal can leave that running.
    stop: Pin<Box<dyn Future<Output = ()> + Send>>,
}

impl Server {
    async fn bind(address: Address, config: &Config) -> Result<Self> {
        let listen = address.listen.or(config.listen);
        let listen = listen.unwrap_or((Ipv4Addr::LOCALHOST, 8080).into());
        let listener = TcpListener::bind(listen)
            .await
            .with_context(|| format!("cannot listen on {listen}; choose another with --listen"))?;
        let public_url = match address.public_url.or(config.public_url.clone()) {
            Some(url) => url,
            None => local_url(listener.local_addr()?)?,
        };
        ensure!(
            matches!(public_url.scheme(), "http" | "https"),
            "the public URL must start with http:// or https://"
        );
        let repo = config.repo.clone().map(|repo| repo.0);
        Ok(Self {
            listener,
            site: Site { public_url, repo },
            stop: Box::pin(stop_signal()),
        })
    }

    /// Serves until told to stop. `work` should never end; if it does, so does the process.
    async fn run(self, database: &Database, work: impl Future<Output = ()>) -> Result<()> {
        println!("Serving on {}", local_url(self.listener.local_addr()?)?);
        tokio::select! {
            served = web::serve(self.listener, database.pool.clone(), self.site, self.stop) => served,
            () = work => anyhow::bail!("polling or judging stopped unexpectedly"),
            () = database.keep_running() => Ok(()),
        }
    }
}

fn local_url(address: SocketAddr) -> Result<Url> {
    let url = match address.ip().is_unspecified() {
        true => format!("http://localhost:{}", address.port()),
        false => format!("http://{address}"),
    };
    Ok(url.parse()?)
}
