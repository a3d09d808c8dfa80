//! Follows a Buildbot master: every build and every change, with one cursor for each.

mod api;
mod builds;
mod configure;
mod convert;
mod details;
pub mod force;
mod histories;
mod horizon;
mod inquiries;
mod logs;
mod origin;
mod position;
mod pulls;
mod repository;
mod roll_call;
mod rows;
mod session;
mod steps;
mod untested;
mod versions;
mod workers;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, Utc};
use sqlx::PgPool;
use tokio::sync::Mutex;

use self::api::Api;
use self::horizon::Horizon;
use self::position::{History, Position, gaps};
use self::rows::Row;
use super::http::{Hosts, Refused};
use super::poller::{Backfill, LeftForLater, Source};
use crate::config;
use crate::ingest::{Batch, MasterNews};
use crate::store::sources::Identity;
use crate::store::{self, time};

type Journal = super::journal::Journal<Position>;

const CHANGES_A_PAGE: usize = 200;
/// The workers and builders are listed in a process's first poll, and then once in this many.
const POLLS_A_WORKER_LIST: u32 = 10;

pub struct Buildbot {
    api: Api,
    commands: configure::Commands,
    public_url: String,
    repo: Option<String>,
    /// Requests a second.
    rate: f64,
    since: i64,
    /// Builders' names by id. `None` once they are due to be listed again.
    builders: Mutex<Option<HashMap<i64, String>>>,
    polls_until_workers: AtomicU32,
}

impl Source for Buildbot {
    type Position = Position;

    fn identity(&self) -> Identity {
        Identity::public("buildbot", &self.public_url)
    }

    fn interval(&self) -> Duration {
        Duration::from_secs(30)
    }

    async fn poll(&self, journal: &Journal) -> Result<()> {
        // Changes come first, so that a build's commits are known when it is judged.
        // But a master whose changes cannot be read still has its builds followed.
        let changes = self.read_new_changes(journal).await;
        if changes
            .as_ref()
            .is_err_and(|error| Refused::status_of(error) != Some(500))
        {
            return changes;
        }
        let waiting = journal.position().await.waiting.into_keys().collect();
        self.read_new_builds(journal).await?;
        let waited = self.read_waiting(journal, waiting).await;
        // A build that waits for its logs must not hide a worker that has gone.
        if waited
            .as_ref()
            .is_err_and(|error| !error.is::<LeftForLater>())
        {
            return waited;
        }
        self.read_workers_if_due(journal).await?;
        waited?;
        changes.map_err(|error| error.context(LeftForLater("commits are missing".into())))
    }

    async fn backfill(&self, journal: &Journal) -> Result<Backfill> {
        let Position {
            builds, changes, ..
        } = journal.position().await;
        match (builds.reaches(self.since), changes.reaches(self.since)) {
            // Until the past is read, a known flake may look new, and the judge asks for more than it will need.
            (true, true) => {
                return self
                    .answer_inquiries(journal)
                    .await
                    .map(|()| Backfill::Done);
            }
            (done, false) if done || changes.back_to >= builds.back_to => {
                match self.read_old_changes(journal, changes).await {
                    Err(error) if !done && Refused::status_of(&error) == Some(500) => {
                        self.read_old_builds(journal, builds).await?
                    }
                    read => read?,
                }
            }
            _ => self.read_old_builds(journal, builds).await?,
        }
        let reached = journal.position().await.builds.back_to;
        Ok(Backfill::Reached(time(
            reached.max(self.since).min(Utc::now().timestamp()),
        )))
    }

    async fn has_inquiries(&self, pool: &PgPool) -> sqlx::Result<bool> {
        store::inquiries::add_rechecks(pool, &self.public_url).await?;
        Ok(!store::inquiries::due(pool, &self.public_url, 1)
            .await?
            .is_empty())
    }
}

impl Buildbot {
    pub fn new(master: config::Buildbot, since: DateTime<Utc>, hosts: &mut Hosts) -> Result<Self> {
        Ok(Self {
            commands: configure::Commands::default(),
            public_url: master.public_address().to_owned(),
            rate: hosts.get(master.url.url())?.rate,
            api: Api::new(&master, hosts)?,
            repo: master.repo.map(|repo| repo.0),
            since: since.timestamp(),
            builders: Mutex::default(),
            polls_until_workers: AtomicU32::new(0),
        })
    }

    fn horizon(&self, history: History) -> Horizon {
        Horizon {
            since: self.since,
            back_to: history.back_to,
            now: Utc::now().timestamp(),
        }
    }

    /// The rows after the newest that was read. `None` if there is none yet, or the ids have started again.
    async fn rows_after<R: Row>(&self, history: History, limit: usize) -> Result<Option<Vec<R>>> {
        let Some((id, time)) = history.newest else {
            return Ok(None);
        };
        let mut rows = self.api.from::<R>(id, limit + 1).await?.into_iter();
        if rows
            .next()
            .is_none_or(|known| (known.id(), known.time()) != (id, time))
        {
            tracing::warn!(
                source = self.public_url,
                "the ids of its {} have started again",
                R::PATH
            );
            return Ok(None);
        }
        Ok(Some(rows.filter(|row| row.id() > id).collect()))
    }

    async fn rows_before<R: Row>(&self, history: History, limit: usize) -> Result<Vec<R>> {
        let (newest, _) = history.newest.unwrap_or_default();
        self.api.before(history.oldest, limit, newest).await
    }

    async fn read_new_changes(&self, journal: &Journal) -> Result<()> {
        loop {
            let history = journal.position().await.changes;
            let Some(rows) = self
                .rows_after::<rows::Change>(history, CHANGES_A_PAGE)
                .await?
            else {
                let newest = self.api.newest::<rows::Change>().await?;
                return journal
                    .note(|position| position.changes.start(newest.as_ref()))
                    .await;
            };
            let newest = rows
                .last()
                .map(|row| (row.id(), row.time()))
                .or(history.newest);
            let last = history.newest.map(|(id, _)| id);
            let ids = last.into_iter().chain(rows.iter().map(Row::id));
            let batch = self.batch_of_changes(&rows, ids, history);
            journal
                .commit(batch, |position| position.changes.newest = newest)
                .await?;
            if rows.len() < CHANGES_A_PAGE {
                return Ok(());
            }
        }
    }

    async fn read_old_changes(&self, journal: &Journal, history: History) -> Result<()> {
        let rows = self
            .rows_before::<rows::Change>(history, CHANGES_A_PAGE)
            .await?;
        let oldest = rows.last().map_or(history.oldest, Row::id);
        let times: Vec<_> = rows.iter().map(Row::time).collect();
        let back_to = self.horizon(history).after_changes(&times, CHANGES_A_PAGE);
        let advance = |position: &mut Position| {
            if position.changes.era == history.era {
                (position.changes.oldest, position.changes.back_to) = (oldest, back_to);
            }
        };
        let ids = rows.iter().rev().map(Row::id).chain([history.oldest]);
        let batch = self.batch_of_changes(&rows, ids, history);
        journal.commit(batch, advance).await
    }

    /// `ids` are those of `rows` and of the row next to them that was read before, in rising order.
    fn batch_of_changes(
        &self,
        rows: &[rows::Change],
        ids: impl Iterator<Item = i64> + Clone,
        history: History,
    ) -> Batch {
        let mut news = convert::changes(rows, history);
        if self.api.skipped.has_any::<rows::Change>() {
            let missed = gaps(ids).into_iter().map(|id| history.position(id));
            news.missed_changes.extend(missed);
        }
        self.batch(news)
    }

    async fn read_workers_if_due(&self, journal: &Journal) -> Result<()> {
        let left = &self.polls_until_workers;
        if left.load(Ordering::Relaxed) == 0 {
            match self.api.workers().await {
                Ok(rows) => self.store_workers(journal, &rows).await?,
                // A master may keep its workers to itself. Its builds are followed all the same.
                Err(error) if matches!(Refused::status_of(&error), Some(403 | 404)) => {
                    tracing::debug!(source = self.public_url, "{error:#}");
                }
                Err(error) => return Err(error.context(LeftForLater("workers are missing".into()))),
            }
            left.store(POLLS_A_WORKER_LIST, Ordering::Relaxed);
        }
        if left.fetch_sub(1, Ordering::Relaxed) == 1 {
            *self.builders.lock().await = None;
        }
        Ok(())
    }

    async fn store_workers(&self, journal: &Journal, rows: &[rows::Worker]) -> Result<()> {
        let posts = rows.iter().flat_map(|row| &row.configured_on);
        let ids: Vec<_> = posts.map(|post| post.builderid).collect();
        let names = self.builder_names(journal, &ids).await?;
        let waiting = workers::waiting_builders(&self.api, rows).await?;
        let news = MasterNews {
            workers: Some(workers::convert(rows, &names, &waiting)),
            ..MasterNews::default()
        };
        journal.commit(self.batch(news), |_| {}).await
    }

    /// The name of each row's builder.
    async fn name_builders(&self, journal: &Journal, rows: &[rows::Build]) -> Result<Vec<String>> {
        let ids: Vec<_> = rows.iter().map(|row| row.builderid).collect();
        let names = self.builder_names(journal, &ids).await?;
        // A build's own word holds even at the moment when ids start again. The number of a virtual
        // builder's build is the virtual builder's, while `buildername` is the builder that ran it.
        let name = |row: &rows::Build| {
            row.properties
                .text("virtual_builder_name")
                .or_else(|| row.properties.text("buildername"))
                .or_else(|| names.get(&row.builderid).cloned())
                .unwrap_or_else(|| format!("builder-{}", row.builderid))
        };
        Ok(rows.iter().map(name).collect())
    }

    /// Builders' names by id. Lists and stores the builders if one of `ids` is unknown, or if that is due.
    async fn builder_names(&self, journal: &Journal, ids: &[i64]) -> Result<HashMap<i64, String>> {
        let mut known = self.builders.lock().await;
        if let Some(names) = &*known
            && ids.iter().all(|id| names.contains_key(id))
        {
            return Ok(names.clone());
        }
        let builders = convert::builders(&self.api.builders().await?);
        let names: HashMap<_, _> = builders
            .iter()
            .map(|builder| (builder.upstream_id, builder.name.clone()))
            .collect();
        let news = MasterNews {
            builders,
            ..MasterNews::default()
        };
        journal.commit(self.batch(news), |_| {}).await?;
        *known = Some(names.clone());
        Ok(names)
    }

    /// Says whose news it is.
    fn batch(&self, news: MasterNews) -> Batch {
        let is_empty = news.builders.is_empty()
            && news.workers.is_none()
            && news.changes.is_empty()
            && news.missed_changes.is_empty()
            && news.proposals.is_empty()
            && news.builds.is_empty()
            && news.readings.is_empty();
        let news = MasterNews {
            url: self.public_url.clone(),
            repo: self.repo.clone(),
            ..news
        };
        Batch {
            master: (!is_empty).then_some(news),
            unreadable: self.api.skipped.take(),
            ..Batch::default()
        }
    }
}
