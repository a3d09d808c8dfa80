//! Drives one source: live polling beside backfill, back-off, health, and one poller across processes.

use std::io::{self, ErrorKind};
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Result, anyhow};
use chrono::{DateTime, Utc};
use futures::FutureExt;
use futures::future::BoxFuture;
use regex::Regex;
use sqlx::PgPool;
use tokio::sync::Notify;
use tokio::time::sleep;

use super::filter::BotFilter;
use super::http::Refused;
use super::journal::{Journal, NotStored, Position};
use crate::ingest::{Ingest, Tally};
use crate::store::sources::{self as store, Identity, Lane, Lease};

/// `poll` gives up on a source that asks for a longer pause than this.
pub const LONGEST_WAIT: Duration = Duration::from_secs(90);
/// `poll` gives up after this many failures in a row that brought nothing new.
const ATTEMPTS: u32 = 5;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(600);
const LEASE_CHECK: Duration = Duration::from_secs(2);

/// Somewhere that builds or messages come from. Both methods may run at once, and be dropped at any time.
pub trait Source: Send + Sync + 'static {
    type Position: Position;

    fn identity(&self) -> Identity;

    /// The time between polls, unless the config file sets one.
    fn interval(&self) -> Duration;

    /// Reads all that is new. A source's first call finds where backfill starts.
    fn poll(&self, journal: &Journal<Self::Position>) -> impl Future<Output = Result<()>> + Send;

    /// Reads a piece of the past, newest first. With nothing left, it sends no request but for the judge's inquiries.
    fn backfill(
        &self,
        _journal: &Journal<Self::Position>,
    ) -> impl Future<Output = Result<Backfill>> + Send {
        async { Ok(Backfill::Done) }
    }

    /// Whether the judge wants more read, which `backfill` then does.
    fn has_inquiries(&self, _pool: &PgPool) -> impl Future<Output = sqlx::Result<bool>> + Send {
        async { Ok(false) }
    }
}

pub enum Backfill {
    /// Everything after this time has been read, and there may be more.
    Reached(DateTime<Utc>),
    Done,
}

/// Context for an error: the source is not to be asked again before this.
#[derive(Debug, thiserror::Error)]
#[error("told to wait {} s", .0.as_secs())]
pub struct RetryAfter(pub Duration);

/// Context for an error: the source answers, but this much is left for a later poll.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct LeftForLater(pub String);

/// A [`Source`] of any kind, ready to run.
pub trait Poll: Send + Sync {
    fn identity(&self) -> &Identity;
    /// Never ends.
    fn follow<'a>(&'a self, ingest: &'a Ingest) -> BoxFuture<'a, ()>;
    fn catch_up<'a>(&'a self, ingest: &'a Ingest) -> BoxFuture<'a, Result<Tally>>;
    fn has_inquiries<'a>(&'a self, pool: &'a PgPool) -> BoxFuture<'a, sqlx::Result<bool>>;
}

pub struct Poller<S> {
    source: S,
    identity: Identity,
    interval: Duration,
}

impl<S: Source> Poll for Poller<S> {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn has_inquiries<'a>(&'a self, pool: &'a PgPool) -> BoxFuture<'a, sqlx::Result<bool>> {
        self.source.has_inquiries(pool).boxed()
    }

    fn follow<'a>(&'a self, ingest: &'a Ingest) -> BoxFuture<'a, ()> {
        async move {
            loop {
                if let Err(error) = self.follow_if_free(ingest).await {
                    tracing::warn!(
                        source = self.identity.name,
                        "paused until the database is back: {error}"
                    );
                }
                sleep(LEASE_CHECK).await;
            }
        }
        .boxed()
    }

    fn catch_up<'a>(&'a self, ingest: &'a Ingest) -> BoxFuture<'a, Result<Tally>> {
        async move {
            let (pool, key) = (ingest.pool(), &self.identity.key);
            let asked_at = store::clock(pool).await?;
            for check in 0.. {
                if let Some(lease) = Lease::take(pool, &self.identity, self.interval).await? {
                    let journal = Journal::open(key, ingest).await?;
                    hold(lease, self.read_all(ingest, &journal)).await??;
                    return Ok(journal.tally().await);
                }
                match store::outcome_after(pool, key, asked_at).await? {
                    Some(Ok(())) => break,
                    Some(Err(error)) => return Err(anyhow!(error)),
                    None if check == 0 => tracing::info!(
                        source = self.identity.name,
                        "waiting for the process that polls it"
                    ),
                    None => {}
                }
                sleep(FIRST_BACKOFF).await;
            }
            Ok(Tally::default())
        }
        .boxed()
    }
}

impl<S: Source> Poller<S> {
    pub fn new(source: S, interval: Option<Duration>) -> Self {
        Self {
            identity: source.identity(),
            interval: interval.unwrap_or(source.interval()),
            source,
        }
    }

    /// Returns at once if another process has the source, and otherwise only if the lease is lost.
    async fn follow_if_free(&self, ingest: &Ingest) -> Result<()> {
        let Some(lease) = Lease::take(ingest.pool(), &self.identity, self.interval).await? else {
            return Ok(());
        };
        tracing::info!(source = self.identity.name, "polling");
        let journal = Journal::open(&self.identity.key, ingest).await?;
        let polled = Notify::new();
        let live = async {
            let mut backoff = Backoff::default();
            loop {
                let wait = match self.poll(ingest, &journal).await {
                    Err(error) if !error.is::<LeftForLater>() => backoff.after(&error),
                    _ => {
                        polled.notify_one();
                        backoff = Backoff::default();
                        self.interval.mul_f64(0.9 + fastrand::f64() / 5.0)
                    }
                };
                sleep(wait).await;
            }
        };
        let past = async {
            let mut backoff = Backoff::default();
            polled.notified().await;
            loop {
                match self.backfill(ingest, &journal).await {
                    Ok(Backfill::Reached(_)) => backoff = Backoff::default(),
                    Ok(Backfill::Done) => polled.notified().await,
                    Err(error) => sleep(backoff.after(&error)).await,
                }
            }
        };
        hold(lease, async {
            tokio::select! { () = live => {}, () = past => {} }
        })
        .await
    }

    async fn read_all(&self, ingest: &Ingest, journal: &Journal<S::Position>) -> Result<()> {
        // What the first poll leaves for later must not keep backfill from running.
        let first_poll = || async {
            match self.poll(ingest, journal).await {
                Err(error) if error.is::<LeftForLater>() => Ok(false),
                result => result.map(|()| true),
            }
        };
        let mut up_to_date = persist(journal, first_poll).await?;
        loop {
            let backfill = || self.backfill(ingest, journal);
            let before = journal.position().await;
            let step = persist(journal, backfill).await?;
            up_to_date &= journal.position().await == before;
            if let Backfill::Done = step {
                break;
            }
        }
        if !up_to_date {
            persist(journal, || self.poll(ingest, journal)).await?;
        }
        Ok(())
    }

    async fn poll(&self, ingest: &Ingest, journal: &Journal<S::Position>) -> Result<()> {
        let started = std::time::Instant::now();
        match self.source.poll(journal).await {
            Ok(()) => {
                Ok(store::polled(ingest.pool(), &self.identity.key, started.elapsed()).await?)
            }
            Err(error) => Err(self.failed(ingest, Lane::Live, error).await),
        }
    }

    async fn backfill(&self, ingest: &Ingest, journal: &Journal<S::Position>) -> Result<Backfill> {
        match self.source.backfill(journal).await {
            Ok(step) => {
                let reached = match step {
                    Backfill::Reached(time) => Some(time),
                    Backfill::Done => None,
                };
                store::backfilled(ingest.pool(), &self.identity.key, reached).await?;
                Ok(step)
            }
            Err(error) => Err(self.failed(ingest, Lane::Backfill, error).await),
        }
    }

    async fn failed(&self, ingest: &Ingest, lane: Lane, error: anyhow::Error) -> anyhow::Error {
        let (words, advice) = (in_words(&error), advice(&error));
        tracing::warn!(source = self.identity.name, "{words}. {advice}");
        let shown = if error.is::<NotStored>() {
            format!("{NotStored}. {advice}")
        } else {
            format!("{words}. {advice}")
        };
        if let Err(error) = store::failed(ingest.pool(), &self.identity.key, lane, &shown).await {
            tracing::warn!(
                source = self.identity.name,
                "cannot record its health: {error}"
            );
        }
        error
    }
}

/// An error and its causes on one line, without the system's number for it.
fn in_words(error: &anyhow::Error) -> String {
    // Connection refused (os error 111)
    static NUMBER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r" \(os error [0-9]+\)").expect("a valid pattern"));
    botwatch_mail::one_line(&NUMBER.replace_all(&format!("{error:#}"), ""))
}

/// What whoever runs botwatch can do about a source's error.
fn advice(error: &anyhow::Error) -> &'static str {
    let io_kind = error.downcast_ref::<io::Error>().map(io::Error::kind);
    match (Refused::status_of(error), io_kind) {
        _ if error.is::<NotStored>() => "Check the database. The log says more.",
        _ if error.is::<RetryAfter>() => "It is asked again after that.",
        _ if error.is::<BotFilter>() => {
            "Ask whoever runs it to let botwatch through. Its User-Agent starts with botwatch/."
        }
        _ if error.is::<LeftForLater>() => "A later poll tries again.",
        (Some(401 | 403), _) => "Check the login or token that botwatch has for it.",
        (Some(404 | 410), _) => "Check its address: give the one that you browse.",
        (Some(429), _) => "Lower --requests-per-second.",
        (Some(500..), _) => "The fault is the server's. If it lasts, tell whoever runs that.",
        (_, Some(ErrorKind::NotFound | ErrorKind::PermissionDenied)) => {
            "Check its path, and that botwatch may read it."
        }
        _ => "Check its address and settings, and that it is up and can be reached from botwatch.",
    }
}

/// Runs `work` for as long as the lease lasts.
async fn hold<T>(mut lease: Lease, work: impl Future<Output = T>) -> Result<T> {
    let lost = async {
        loop {
            sleep(LEASE_CHECK).await;
            if let Err(error) = lease.renew().await {
                return anyhow!(error).context("lost the connection to the database");
            }
        }
    };
    tokio::select! {
        result = work => Ok(result),
        error = lost => Err(error),
    }
}

/// Tries again while there is hope.
async fn persist<P: Position, T, F>(journal: &Journal<P>, attempt: impl Fn() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let mut backoff = Backoff::default();
    loop {
        let before = journal.tally().await;
        let error = match attempt().await {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        let after = journal.tally().await;
        if after.messages + after.builds > before.messages + before.builds {
            backoff = Backoff::default();
        }
        let wait = backoff.after(&error);
        if backoff.failures >= ATTEMPTS || wait > LONGEST_WAIT {
            return Err(error);
        }
        sleep(wait).await;
    }
}

#[derive(Default)]
struct Backoff {
    failures: u32,
}

impl Backoff {
    /// Doubles with each failure. The jitter keeps many installs from returning at once.
    fn after(&mut self, error: &anyhow::Error) -> Duration {
        let doubled = (FIRST_BACKOFF * (1 << self.failures.min(16))).min(LONGEST_BACKOFF);
        self.failures = self.failures.saturating_add(1);
        let asked = error
            .downcast_ref::<RetryAfter>()
            .map_or(Duration::ZERO, |asked| asked.0);
        doubled.mul_f64(0.5 + fastrand::f64() / 2.0).max(asked)
    }
}
