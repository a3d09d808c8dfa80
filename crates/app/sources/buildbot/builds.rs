//! Reads a master's builds: the new, the old, and those that have had to wait.

use std::iter::once;
use std::mem::take;

use anyhow::{Result, bail};
use botwatch_domain::Outcome;
use chrono::Utc;
use futures::StreamExt;

use super::details::{self, Details, Gap, Missing};
use super::position::{Fate, Held, History, Position, gaps};
use super::rows::{self, Row};
use super::{Buildbot, Journal, convert};
use crate::ingest::{FinishedBuild, MasterNews};
use crate::sources::poller::LeftForLater;

/// Of the builds that have waited, this many are stored together.
const WAITING_A_BATCH: usize = 50;
/// Builds are stored as soon as what is kept of their logs comes to this much.
const BATCH_BYTES: usize = 4 << 20;

impl Buildbot {
    /// A page is stored at once, so at a slow pace it is short, and the first builds show soon.
    fn builds_a_page(&self) -> usize {
        ((self.rate * 20.0) as usize).clamp(50, 500)
    }

    /// One build at a time, unless the operator has raised the pace.
    pub(super) fn builds_at_once(&self) -> usize {
        ((self.rate / 10.0) as usize).clamp(1, 4)
    }

    pub(super) async fn read_new_builds(&self, journal: &Journal) -> Result<()> {
        loop {
            let history = journal.position().await.builds;
            let page = self.builds_a_page();
            let (Some(rows), Some((last, _))) = (
                self.rows_after::<rows::Build>(history, page).await?,
                history.newest,
            ) else {
                let newest = self.api.newest::<rows::Build>().await?;
                if history.newest.is_some() {
                    *self.builders.lock().await = None;
                }
                self.name_builders(journal, &[]).await?;
                let restart = |position: &mut Position| {
                    position.builds.start(newest.as_ref());
                    position.waiting.clear();
                };
                return journal.note(restart).await;
            };
            let newest = rows
                .last()
                .map(|row| (row.id(), row.time()))
                .or(history.newest);
            let absent = gaps(once(last).chain(rows.iter().map(Row::id)));
            self.store(journal, history, &rows, absent, |history| {
                history.newest = newest
            })
            .await?;
            if rows.len() < page {
                return Ok(());
            }
        }
    }

    pub(super) async fn read_old_builds(&self, journal: &Journal, history: History) -> Result<()> {
        let mut rows = self
            .rows_before::<rows::Build>(history, self.builds_a_page())
            .await?;
        let times: Vec<_> = rows.iter().map(Row::time).collect();
        let (wanted, back_to) = self
            .horizon(history)
            .after_builds(&times, self.builds_a_page());
        rows.truncate(wanted);
        let oldest = rows.last().map_or(history.oldest, Row::id);
        let advance = |history: &mut History| (history.oldest, history.back_to) = (oldest, back_to);
        self.store(journal, history, &rows, Vec::new(), advance)
            .await
    }

    /// Looks again at those of `ids` that were running or absent, or whose time for another try has come.
    pub(super) async fn read_waiting(&self, journal: &Journal, mut ids: Vec<i64>) -> Result<()> {
        let Position {
            builds: history,
            waiting,
            ..
        } = journal.position().await;
        let now = Utc::now().timestamp();
        ids.retain(|id| waiting.get(id).is_some_and(|it| it.is_due(now)));
        if let Some(&first) = ids.iter().find(|id| waiting[id].failures == 0) {
            let running = self.api.running_from(first).await?;
            journal
                .note(|position| position.forget_lost(&running, now))
                .await?;
            ids.retain(|id| !running.contains(id));
        }
        // One build whose logs always fail must not stand in the way of the others.
        ids.sort_by_key(|id| waiting[id].failures);
        for ids in ids.chunks(WAITING_A_BATCH) {
            let mut rows = self.api.builds(ids).await?;
            rows.sort_by_key(|row| ids.iter().position(|&id| id == row.id()));
            let absent = ids
                .iter()
                .copied()
                .filter(|&id| rows.iter().all(|row| row.id() != id));
            self.store(journal, history, &rows, absent.collect(), |_| {})
                .await?;
        }
        let waiting = journal.position().await.waiting;
        if waiting
            .values()
            .any(|it| it.failures > 0 && it.held == Held::Nothing)
        {
            bail!(LeftForLater("a build waits for its buildset".into()));
        }
        Ok(())
    }

    /// Stores the finished builds among `rows` with their logs, and has the others wait.
    async fn store(
        &self,
        journal: &Journal,
        history: History,
        rows: &[rows::Build],
        absent: Vec<i64>,
        advance: impl FnOnce(&mut History),
    ) -> Result<()> {
        let names = self.name_builders(journal, rows).await?;
        let waiting = journal.position().await.waiting;
        // Live builds are read ahead below, while `fetched` is not polled. A fetch that had begun would keep its
        // place in the host's line of requests, and the read ahead would wait behind it for ever.
        let is_live = |row: &rows::Build| row.id() >= history.oldest;
        let at_once = match rows.iter().any(is_live) {
            true => 1,
            false => self.builds_at_once(),
        };
        let mut fetched = details::fetch(&self.api, &self.commands, rows, at_once).await;

        let mut fates: Vec<_> = absent.into_iter().map(|id| (id, Fate::Absent)).collect();
        let (mut news, mut first_error) = (MasterNews::default(), None);
        for (row, builder) in rows.iter().zip(names) {
            let Some(Some((details, gap))) = fetched.next().await else {
                fates.push((row.id(), Fate::Later));
                continue;
            };
            let before = waiting.get(&row.id()).copied().unwrap_or_default();
            let gap = gap.filter(|gap| gap.missing == Missing::Logs || !before.is_last_try());
            let held = held(&details, gap.as_ref());
            fates.push((
                row.id(),
                gap.as_ref().map_or(Fate::Stored, |_| Fate::Failed(held)),
            ));
            // Logs may have expired since their tails were stored.
            let is_better = held > before.held || held == before.held && gap.is_none();
            if let Some(gap) = gap {
                let number = row.number.unwrap_or_default();
                let left = format!(
                    "build {number} of {builder} waits for its {}",
                    gap.missing.name()
                );
                first_error.get_or_insert(gap.error.context(LeftForLater(left)));
            }
            let Some(build) = convert::build(row, builder, details).filter(|_| is_better) else {
                continue;
            };
            let is_live = is_live(row);
            // Reading ahead starts from the builder's stored failures.
            let is_needed = |it: &FinishedBuild| {
                is_live && it.builder == build.builder && it.outcome == Outcome::Failed
            };
            let bytes: usize = news.builds.iter().map(FinishedBuild::log_bytes).sum();
            if bytes >= BATCH_BYTES || news.builds.iter().any(is_needed) {
                journal.commit(self.batch(take(&mut news)), |_| {}).await?;
            }
            if is_live {
                // If this fails, the judge asks for the same logs later.
                let reading = self.read_ahead(journal, row, &build).await;
                news.readings.extend(reading.unwrap_or_default());
            }
            news.builds.push(build);
            if !news.readings.is_empty() {
                journal.commit(self.batch(take(&mut news)), |_| {}).await?;
            }
        }
        let advance = |position: &mut Position| {
            if position.builds.era == history.era {
                advance(&mut position.builds);
                let now = Utc::now().timestamp();
                for (id, fate) in fates {
                    position.record(id, fate, now);
                }
            }
        };
        journal.commit(self.batch(news), advance).await?;
        first_error.map_or(Ok(()), Err)
    }
}

/// How much of a build can be stored. Without its buildset, a try build might pass for a branch's.
fn held(details: &Details, gap: Option<&Gap>) -> Held {
    match gap.map(|gap| gap.missing) {
        Some(Missing::Buildset) => Held::Nothing,
        _ if details.steps.iter().all(|step| step.logs.is_empty()) => Held::Result,
        _ => Held::Text,
    }
}
