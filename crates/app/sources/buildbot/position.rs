//! How far a master has been read.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::rows::Row;

/// A row can show up after one with a higher id, but not this much later.
const GAP_SECONDS: i64 = 600;
/// A wider gap is ids that were never used.
const WIDEST_GAP: i64 = 40;
/// A build that has run this long has been lost by its master.
const RUNNING_SECONDS: i64 = 30 * 86_400;
/// How often a build's details are asked for. Each wait is four times the last, from 1 second to 4.5 hours.
const TRIES: u32 = 9;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub builds: History,
    pub changes: History,
    /// Builds that the cursor has passed, but that are not stored whole yet.
    pub waiting: BTreeMap<i64, Waiting>,
}

/// The span of ids that has been read.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// Counts the times that the master's ids started again.
    pub era: i64,
    /// The id and time of the newest row. If that row is gone or differs, the ids have started again.
    pub newest: Option<(i64, i64)>,
    /// Backfill goes on below this id.
    pub oldest: i64,
    /// Every row after this time has been read.
    pub back_to: i64,
}

impl History {
    /// Starts at `newest`, which is left to backfill.
    pub fn start(&mut self, newest: Option<&impl Row>) {
        *self = Self {
            era: self.era + i64::from(self.newest.is_some()),
            newest: newest.map(|row| (row.id(), row.time())),
            oldest: newest.map_or(0, |row| row.id() + 1),
            back_to: i64::MAX,
        };
    }

    /// A row's place among all that its master has had, even if ids have started again.
    pub fn position(&self, id: i64) -> i64 {
        self.era << 32 | id
    }

    pub fn reaches(&self, since: i64) -> bool {
        self.newest.is_none() || self.back_to < since
    }
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Waiting {
    /// When the wait began, or when its details last failed.
    since: i64,
    pub failures: u32,
    #[serde(default)]
    pub held: Held,
}

/// How much of a build is stored.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Held {
    #[default]
    Nothing,
    Result,
    /// Some text of its logs too.
    Text,
}

impl Waiting {
    pub fn is_due(&self, now: i64) -> bool {
        self.failures == 0 || now - self.since >= 4_i64.pow(self.failures.min(TRIES - 1) - 1)
    }

    pub fn is_last_try(&self) -> bool {
        self.failures + 1 >= TRIES
    }
}

/// What became of a build that was looked for.
#[derive(Clone, Copy)]
pub enum Fate {
    Stored,
    /// It is running, or its turn did not come.
    Later,
    /// Some of its details could not be fetched.
    Failed(Held),
    Absent,
}

impl Position {
    pub fn record(&mut self, id: i64, fate: Fate, now: i64) {
        let waiting = self.waiting.entry(id).or_insert(Waiting {
            since: now,
            ..Waiting::default()
        });
        let is_over = match fate {
            Fate::Stored => true,
            Fate::Later => false,
            Fate::Absent => now - waiting.since > GAP_SECONDS,
            Fate::Failed(held) => {
                let is_over = waiting.is_last_try();
                (waiting.since, waiting.held) = (now, waiting.held.max(held));
                waiting.failures += 1;
                is_over
            }
        };
        if is_over {
            self.waiting.remove(&id);
        }
    }

    pub fn forget_lost(&mut self, running: &[i64], now: i64) {
        self.waiting
            .retain(|id, waiting| now - waiting.since < RUNNING_SECONDS || !running.contains(id));
    }
}

/// The ids that are left out of some rising ids.
pub fn gaps(ids: impl Iterator<Item = i64> + Clone) -> Vec<i64> {
    let pairs = ids.clone().zip(ids.skip(1));
    let skipped = pairs.map(|(before, after)| before + 1..after);
    skipped
        .filter(|gap| gap.end - gap.start <= WIDEST_GAP)
        .flatten()
        .collect()
}
