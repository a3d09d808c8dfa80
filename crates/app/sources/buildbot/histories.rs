//! Pages through a master's builds and changes, past any row that cannot be read.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{LazyLock, Mutex, MutexGuard};

use anyhow::{Result, ensure};
use regex::Regex;
use serde_json::value::RawValue;

use super::api::{Api, Query, pair};
use super::rows::Row;
use crate::ingest::Unreadable;
use crate::sources::http::Refused;

/// A master that fails on more rows than this is in some other trouble.
const MOST_BROKEN: usize = 50;

/// The rows that are passed over.
#[derive(Default)]
pub struct Skipped(Mutex<Notes>);

#[derive(Default)]
struct Notes {
    /// The paths and ids of those that the master itself fails on.
    broken: BTreeSet<(&'static str, i64)>,
    /// The paths under which any row has been passed over.
    holed: BTreeSet<&'static str>,
    unrecorded: Vec<Unreadable>,
}

impl Skipped {
    fn notes(&self) -> MutexGuard<'_, Notes> {
        self.0.lock().expect("no holder panics")
    }

    /// Whether an id that a page lacks may be a row that was passed over, and not merely unused.
    pub fn has_any<R: Row>(&self) -> bool {
        self.notes().holed.contains(R::PATH)
    }

    /// Those that were found since the last call.
    pub fn take(&self) -> Vec<Unreadable> {
        std::mem::take(&mut self.notes().unrecorded)
    }
}

impl Api {
    /// The one query that has the master count its whole table.
    pub async fn newest<R: Row>(&self) -> Result<Option<R>> {
        let query = vec![pair("order", format!("-{}", R::ID))];
        Ok(self.rows(query, 1).await?.pop())
    }

    /// The rows from `id` on, oldest first. The row `id` has been read before.
    pub async fn from<R: Row>(&self, id: i64, limit: usize) -> Result<Vec<R>> {
        let query = vec![pair(format!("{}__ge", R::ID), id), pair("order", R::ID)];
        self.page(query, id..id + 4 * limit as i64, limit, id).await
    }

    /// The rows below `id`, newest first. The row `sound` has been read before.
    ///
    /// A master counts all the rows that match a query, whatever its limit. So each query has a lower
    /// bound too, and more are sent only where ids are missing.
    pub async fn before<R: Row>(&self, id: i64, limit: usize, sound: i64) -> Result<Vec<R>> {
        let (mut rows, mut end, mut width) = (Vec::new(), id, limit as i64);
        while rows.len() < limit && end > 1 {
            let ids = end - width..end;
            let query = within::<R>(&ids, format!("-{}", R::ID));
            let page: Vec<R> = self.page(query, ids.clone(), limit, sound).await?;
            let is_asked_for = |row: &R| ids.contains(&row.id());
            ensure!(
                page.iter().all(is_asked_for),
                "it sent other {} than were asked for",
                R::PATH
            );
            // A page may stop short of the end of ids that outnumber it.
            end = page
                .first()
                .filter(|_| width > limit as i64)
                .map_or(ids.start, Row::id);
            rows.extend(page.into_iter().rev());
            width *= 4;
        }
        rows.truncate(limit);
        Ok(rows)
    }

    /// Where the master fails on one of the rows among `ids`, this asks again without that.
    async fn page<R: Row>(
        &self,
        query: Query,
        ids: Range<i64>,
        limit: usize,
        sound: i64,
    ) -> Result<Vec<R>> {
        loop {
            let error = match self.rows(query.clone(), limit).await {
                Err(error) if Refused::status_of(&error) == Some(500) => error,
                rows => return rows,
            };
            let is_hopeful = self.skipped.notes().broken.len() < MOST_BROKEN;
            if !is_hopeful || self.fails_on::<R>(sound..sound + 1).await? {
                return Err(error);
            }
            let id = self.find_broken::<R>(ids.clone()).await?;
            // It must be this row, and no bad moment of the master's.
            for (id, must_fail) in [(id, true), (sound, false), (id, true)] {
                if self.fails_on::<R>(id..id + 1).await? != must_fail {
                    return Err(error);
                }
            }
            self.skip::<R>(
                Some(id),
                "the master answers 500 when it is asked for it",
                "",
            );
            self.skipped.notes().broken.insert((R::PATH, id));
        }
    }

    async fn find_broken<R: Row>(&self, mut ids: Range<i64>) -> Result<i64> {
        while ids.end - ids.start > 1 {
            let middle = ids.start.midpoint(ids.end);
            match self.fails_on::<R>(ids.start..middle).await? {
                true => ids.end = middle,
                false => ids.start = middle,
            }
        }
        Ok(ids.start)
    }

    async fn fails_on<R: Row>(&self, ids: Range<i64>) -> Result<bool> {
        let limit = (ids.end - ids.start).min(1000) as usize;
        match self.rows::<R>(within::<R>(&ids, R::ID.into()), limit).await {
            Err(error) if Refused::status_of(&error) == Some(500) => Ok(true),
            rows => rows.map(|_| false),
        }
    }

    /// In the order of their ids. A master picks its changes in the order asked for, but sends them reversed.
    pub async fn rows<R: Row>(&self, mut query: Query, limit: usize) -> Result<Vec<R>> {
        query.extend(
            self.properties::<R>()
                .iter()
                .map(|name| pair("property", name)),
        );
        let broken = self.skipped.notes().broken.clone();
        let broken = broken.iter().filter(|(path, _)| *path == R::PATH);
        query.extend(broken.map(|(_, id)| pair(format!("{}__ne", R::ID), id)));
        let listed: Vec<Box<RawValue>> = self.list(R::PATH, query, limit).await?;
        let mut rows = Vec::from_iter(listed.iter().filter_map(|row| self.read::<R>(row.get())));
        rows.sort_by_key(R::id);
        Ok(rows)
    }

    pub fn read<R: Row>(&self, json: &str) -> Option<R> {
        // Python writes half a surrogate pair for each byte of a name that is not UTF-8.
        static SURROGATE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}").expect("a valid pattern")
        });
        let mended = || serde_json::from_str(&SURROGATE.replace_all(json, r"\ufffd"));
        let row = serde_json::from_str(json).or_else(|_| mended()).ok();
        if row.is_none() {
            self.skip::<R>(None, "it is not the JSON expected", json);
        }
        row
    }

    fn skip<R: Row>(&self, id: Option<i64>, reason: &str, json: &str) {
        let list = self.base.join(&format!("api/v2/{}", R::PATH));
        let place = id.map_or_else(|| format!("{list}, one row"), |id| format!("{list}/{id}"));
        tracing::warn!("{place} is passed over, as {reason}");
        let raw = format!("{place}\n{json}");
        let unreadable = Unreadable::new(place, reason.into(), raw.as_bytes());
        let mut notes = self.skipped.notes();
        notes.holed.insert(R::PATH);
        notes.unrecorded.push(unreadable);
    }
}

fn within<R: Row>(ids: &Range<i64>, order: String) -> Query {
    vec![
        pair(format!("{}__ge", R::ID), ids.start.max(0)),
        pair(format!("{}__lt", R::ID), ids.end),
        pair("order", order),
    ]
}
