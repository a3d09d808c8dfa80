//! Follows a Buildbot master: every build and every change, with one cursor for each.

mod api;
mod convert;
mod logs;
mod position;

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use chrono::{DateTime, Utc};
use futures::{FutureExt, StreamExt, stream};
use tokio::sync::Mutex;

use self::api::{Api, FAILURE, Row};
use self::convert::{build, builder, changes};
use self::position::{Fate, History, Position, gaps};
use super::http::{Hosts, Refused};
use super::poller::{Backfill, LeftForLater, Source};
use crate::config;
use crate::ingest::{Batch, Builder, Change, FinishedBuild, MasterNews, Step};
use crate::store::sources::Identity;
use crate::store::time;

type Journal = super::journal::Journal<Position>;

const CHANGES_A_PAGE: usize = 200;
/// Each id lengthens the URL.
const IDS_A_REQUEST: usize = 50;
/// After this many builds whose logs fail, the rest of a page is left for later.
const MAX_TROUBLE: usize = 3;
const BUILDERS_FRESH_FOR: Duration = Duration::from_secs(3600);

pub struct Buildbot {
    api: Api,
    public_url: String,
    repo: String,
    since: i64,
    /// Builders' names by id, and when they were listed.
    builders: Mutex<Option<(HashMap<i64, String>, Instant)>>,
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
        self.read_waiting(journal, waiting).await?;
        changes.map_err(|error| error.context(LeftForLater("commits are missing".into())))
    }

    async fn backfill(&self, journal: &Journal) -> Result<Backfill> {
        let Position {
            builds, changes, ..
        } = journal.position().await;
        match (builds.reaches(self.since), changes.reaches(self.since)) {
            (true, true) => return Ok(Backfill::Done),
            (done, false) if done || changes.back_to >= builds.back_to => {
                self.read_old_changes(journal, changes).await?
            }
            _ => self.read_old_builds(journal, builds).await?,
        }
        let reached = journal.position().await.builds.back_to;
        Ok(Backfill::Reached(time(
            reached.max(self.since).min(Utc::now().timestamp()),
        )))
    }
}

impl Buildbot {
    pub fn new(
        master: config::Buildbot,
        default_repo: &str,
        since: DateTime<Utc>,
        hosts: &mut Hosts,
    ) -> Result<Self> {
        let login = match (master.username, master.password) {
            (Some(user), Some(password)) => Some((user, password.read()?)),
            (None, None) => None,
            _ => bail!(
                "{} needs both `username` and `password`, or neither",
                master.url.as_str()
            ),
        };
        let without_api =
            |url: &config::Address| url.as_str().trim_end_matches("/api/v2").to_owned();
        Ok(Self {
            public_url: without_api(master.public_url.as_ref().unwrap_or(&master.url)),
            api: Api {
                host: hosts.get(master.url.url())?,
                base: without_api(&master.url).parse()?,
                login,
            },
            repo: master
                .repo
                .map_or_else(|| default_repo.to_owned(), |repo| repo.0),
            since: since.timestamp(),
            builders: Mutex::default(),
        })
    }

    /// A page is stored at once, so at a slow pace it is short, and the first builds show soon.
    fn builds_a_page(&self) -> usize {
        ((self.api.host.rate * 20.0) as usize).clamp(50, 500)
    }

    /// One build at a time, unless the operator has raised the pace.
    fn builds_at_once(&self) -> usize {
        ((self.api.host.rate / 10.0) as usize).clamp(1, 4)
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
        let rows: Vec<R> = self.api.before(Some(history.oldest), limit).await?;
        ensure!(
            rows.iter().all(|row| row.id() < history.oldest),
            "it sent other {} than were asked for",
            R::PATH
        );
        Ok(rows)
    }

    async fn read_new_changes(&self, journal: &Journal) -> Result<()> {
        loop {
            let history = journal.position().await.changes;
            let Some(rows) = self
                .rows_after::<api::Change>(history, CHANGES_A_PAGE)
                .await?
            else {
                let newest = self.api.before::<api::Change>(None, 1).await?;
                return journal
                    .note(|position| position.changes.start(newest.first()))
                    .await;
            };
            let newest = rows
                .last()
                .map(|row| (row.id(), row.time()))
                .or(history.newest);
            let batch = self.batch(Vec::new(), changes(&rows, history), Vec::new());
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
            .rows_before::<api::Change>(history, CHANGES_A_PAGE)
            .await?;
        let oldest = rows.last().map_or(history.oldest, Row::id);
        // Commits' dates are not in order, and the oldest builds need the commits before them.
        // So backfill ends only with a page that is old throughout.
        let latest = rows
            .iter()
            .map(Row::time)
            .max()
            .filter(|_| rows.len() >= CHANGES_A_PAGE);
        let advance = |position: &mut Position| {
            if position.changes.era == history.era {
                (position.changes.oldest, position.changes.back_to) =
                    (oldest, latest.unwrap_or(i64::MIN));
            }
        };
        journal
            .commit(
                self.batch(Vec::new(), changes(&rows, history), Vec::new()),
                advance,
            )
            .await
    }

    async fn read_new_builds(&self, journal: &Journal) -> Result<()> {
        loop {
            let history = journal.position().await.builds;
            let page = self.builds_a_page();
            let (Some(rows), Some((last, _))) = (
                self.rows_after::<api::RawBuild>(history, page).await?,
                history.newest,
            ) else {
                let newest = self.api.before::<api::RawBuild>(None, 1).await?;
                if history.newest.is_some() {
                    *self.builders.lock().await = None;
                }
                self.name_builders(journal, &[]).await?;
                let restart = |position: &mut Position| {
                    position.builds.start(newest.first());
                    position.waiting.clear();
                };
                return journal.note(restart).await;
            };
            let newest = rows
                .last()
                .map(|row| (row.id(), row.time()))
                .or(history.newest);
            self.store(journal, history, &rows, gaps(last, &rows), |history| {
                history.newest = newest
            })
            .await?;
            if rows.len() < page {
                return Ok(());
            }
        }
    }

    async fn read_old_builds(&self, journal: &Journal, history: History) -> Result<()> {
        let mut rows = self
            .rows_before::<api::RawBuild>(history, self.builds_a_page())
            .await?;
        let wanted = rows
            .iter()
            .rposition(|row| row.time() >= self.since)
            .map_or(0, |last| last + 1);
        let back_to = match rows.last() {
            Some(_) if wanted < rows.len() => self.since - 1,
            Some(last) if rows.len() >= self.builds_a_page() => last.time(),
            _ => i64::MIN,
        };
        rows.truncate(wanted);
        let oldest = rows.last().map_or(history.oldest, Row::id);
        let advance = |history: &mut History| (history.oldest, history.back_to) = (oldest, back_to);
        self.store(journal, history, &rows, Vec::new(), advance)
            .await
    }

    /// Looks again at builds that were running, absent, or whose logs could not be read.
    async fn read_waiting(&self, journal: &Journal, mut ids: Vec<i64>) -> Result<()> {
        let Position {
            builds: history,
            waiting,
            ..
        } = journal.position().await;
        ids.retain(|id| waiting.contains_key(id));
        let Some(&first) = ids.first() else {
            return Ok(());
        };
        let running = self.api.running_from(first).await?;
        journal
            .note(|position| position.forget_lost(&running, Utc::now().timestamp()))
            .await?;
        ids.retain(|id| !running.contains(id));
        // One build whose logs always fail must not stand in the way of the others.
        ids.sort_by_key(|id| waiting[id].failures);
        for ids in ids.chunks(IDS_A_REQUEST) {
            let mut rows = self.api.builds(ids).await?;
            rows.sort_by_key(|row| ids.iter().position(|&id| id == row.id()));
            let absent = ids
                .iter()
                .copied()
                .filter(|&id| rows.iter().all(|row| row.id() != id));
            self.store(journal, history, &rows, absent.collect(), |_| {})
                .await?;
        }
        Ok(())
    }

    /// Stores the finished builds among `rows` with their logs, and has the others wait.
    async fn store(
        &self,
        journal: &Journal,
        history: History,
        rows: &[api::RawBuild],
        absent: Vec<i64>,
        advance: impl FnOnce(&mut History),
    ) -> Result<()> {
        let names = self.name_builders(journal, rows).await?;
        let (waiting, now) = (journal.position().await.waiting, Utc::now().timestamp());
        let trouble = AtomicUsize::new(0);
        let fetches: Vec<_> = rows
            .iter()
            .map(|row| self.steps_of(row, &trouble).boxed())
            .collect();
        let fetched: Vec<_> = stream::iter(fetches)
            .buffered(self.builds_at_once())
            .collect()
            .await;

        let mut fates: Vec<_> = absent.into_iter().map(|id| (id, Fate::Absent)).collect();
        let (mut builds, mut first_error) = (Vec::new(), None);
        for ((row, builder), steps) in rows.iter().zip(names).zip(fetched) {
            let fate = match steps {
                None => Fate::Later,
                Some(Err(error))
                    if !waiting
                        .get(&row.id())
                        .is_some_and(|waiting| waiting.is_hopeless(now)) =>
                {
                    let left = LeftForLater(format!(
                        "build {} of {builder} waits for its logs",
                        row.number
                    ));
                    first_error.get_or_insert(error.context(left));
                    Fate::LogsFailed
                }
                Some(steps) => {
                    builds.push(build(row, builder, steps.unwrap_or_default()));
                    Fate::Stored
                }
            };
            fates.push((row.id(), fate));
        }
        let advance = |position: &mut Position| {
            if position.builds.era == history.era {
                advance(&mut position.builds);
                fates
                    .into_iter()
                    .for_each(|(id, fate)| position.record(id, fate, now));
            }
        };
        journal
            .commit(self.batch(Vec::new(), Vec::new(), builds), advance)
            .await?;
        first_error.map_or(Ok(()), Err)
    }

    /// A build's failed steps, or `None` if it has to wait.
    async fn steps_of(
        &self,
        row: &api::RawBuild,
        trouble: &AtomicUsize,
    ) -> Option<Result<Vec<Step>>> {
        row.complete_at?;
        if row.results != Some(FAILURE) {
            return Some(Ok(Vec::new()));
        }
        if trouble.load(Ordering::Relaxed) >= MAX_TROUBLE {
            return None;
        }
        let steps = logs::failed_steps(&self.api, row.id()).await;
        trouble.fetch_add(steps.is_err().into(), Ordering::Relaxed);
        Some(steps)
    }

    /// The name of each row's builder. Lists and stores the builders if one is unknown, and hourly for their tags.
    async fn name_builders(
        &self,
        journal: &Journal,
        rows: &[api::RawBuild],
    ) -> Result<Vec<String>> {
        let mut known = self.builders.lock().await;
        let is_fresh = |(names, listed_at): &mut (HashMap<i64, String>, Instant)| {
            listed_at.elapsed() < BUILDERS_FRESH_FOR
                && rows.iter().all(|row| names.contains_key(&row.builderid))
        };
        known.take_if(|known| !is_fresh(known));
        let (names, _) = match &mut *known {
            Some(known) => known,
            unknown => {
                let builders: Vec<_> = self
                    .api
                    .builders()
                    .await?
                    .into_iter()
                    .map(builder)
                    .collect();
                let names = builders
                    .iter()
                    .map(|builder| (builder.upstream_id, builder.name.clone()))
                    .collect();
                journal
                    .commit(self.batch(builders, Vec::new(), Vec::new()), |_| {})
                    .await?;
                unknown.insert((names, Instant::now()))
            }
        };
        // A build's own word holds even at the moment when ids start again.
        let name = |row: &api::RawBuild| {
            row.property("buildername")
                .or_else(|| names.get(&row.builderid).cloned())
        };
        Ok(rows
            .iter()
            .map(|row| name(row).unwrap_or_else(|| format!("builder-{}", row.builderid)))
            .collect())
    }

    fn batch(
        &self,
        builders: Vec<Builder>,
        changes: Vec<Change>,
        builds: Vec<FinishedBuild>,
    ) -> Batch {
        let has_news = !(builders.is_empty() && changes.is_empty() && builds.is_empty());
        let news = MasterNews {
            url: self.public_url.clone(),
            repo: Some(self.repo.clone()),
            workers: None,
            proposals: Vec::new(),
            builders,
            changes,
            builds,
        };
        Batch {
            master: has_news.then_some(news),
            ..Batch::default()
        }
    }
}
