//! Decides when backfill has gone far enough.
//!
//! Rows are read by falling id, and their dates only roughly follow. A master's clock can be wrong
//! for a while, and a commit's date can be anything, so no single date decides.

/// 2000-01-01, before Buildbot was written. A clock that has lost its setting is earlier.
const EARLIEST: i64 = 946_684_800;
const CLOCK_SLACK: i64 = 86_400;
/// Fewer old builds in a row may be the work of a wrong clock. It is half of the shortest page.
const OLD_BUILDS_IN_A_ROW: usize = 25;
/// The whole history has been read.
const BEGINNING: i64 = i64::MIN;

/// All in epoch seconds.
pub struct Horizon {
    pub since: i64,
    /// How far backfill had come before this page.
    pub back_to: i64,
    pub now: i64,
}

impl Horizon {
    /// Given the dates of a page of builds, newest id first: how many of them to store, and how far
    /// backfill has then come.
    pub fn after_builds(&self, times: &[i64], page: usize) -> (usize, i64) {
        let is_recent = |time: &i64| self.believes(time) && *time >= self.since;
        let last_recent = times.iter().rposition(is_recent);
        let recent = last_recent.map_or(0, |last| last + 1);
        let rest = &times[recent..];
        let old = rest.iter().filter(|time| self.believes(time)).count();
        let undated = rest.iter().take_while(|time| !self.believes(time)).count();
        let is_last_page = times.len() < page;

        if old >= OLD_BUILDS_IN_A_ROW || (is_last_page && old > 0) {
            (recent + undated, self.since - 1)
        } else if is_last_page {
            (times.len(), BEGINNING)
        } else if let Some(last) = last_recent {
            // The next page starts with the rest, and shows what lies beyond it.
            (recent + undated, times[last])
        } else {
            (times.len(), self.back_to)
        }
    }

    /// How far backfill has come after a page of changes. The oldest builds need the commits before
    /// them, so it ends only with a page that is old throughout.
    pub fn after_changes(&self, times: &[i64], page: usize) -> i64 {
        if times.len() < page {
            return BEGINNING;
        }
        let latest = times
            .iter()
            .copied()
            .filter(|time| self.believes(time))
            .max();
        latest.unwrap_or(self.back_to)
    }

    fn believes(&self, time: &i64) -> bool {
        (EARLIEST..=self.now + CLOCK_SLACK).contains(time)
    }
}
