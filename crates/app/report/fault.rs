//! Folds the incidents of one fault into one row of a list, and decides which rows are standing.
//!
//! An incident has one cause, but one mistake may fail many tests in many ways. Incidents count as one fault if they
//! have the same label and state, and share their culprit or, having none, the build in which they began.
//! `store::read::faults::failures` applies the same rule in SQL.

use std::collections::HashMap;

use botwatch_domain::{BuildId, IncidentState, Label};
use chrono::TimeDelta;

use crate::store::Time;
use crate::store::read::faults::Member;

/// A fault is standing once it began this long before the newest build.
const NEW_FOR: TimeDelta = TimeDelta::days(7);
/// A list shows this many rows unfolded, even if they are standing.
const ALWAYS_SHOWN: usize = 5;

/// What the incidents of one fault share.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Origin(
    Label,
    (IncidentState, bool),
    Option<String>,
    Option<BuildId>,
);

impl Origin {
    /// `state` also says whether the test was disabled, so that no row calls a disabled test fixed.
    pub fn new(
        label: Label,
        state: (IncidentState, bool),
        culprit_sha: &Option<String>,
        first_build: Option<BuildId>,
    ) -> Self {
        let build = first_build.filter(|_| culprit_sha.is_none());
        Self(label, state, culprit_sha.clone(), build)
    }

    pub fn of(member: &Member) -> Self {
        Self::new(
            member.label,
            (member.state, member.is_disabled),
            &member.culprit_sha,
            member.first_build,
        )
    }
}

/// Groups incidents by fault. The faults, and the incidents within each, keep the order in which they first come.
pub(super) fn fold<T>(
    incidents: impl IntoIterator<Item = T>,
    origin: impl Fn(&T) -> Origin,
) -> Vec<Vec<T>> {
    let (mut places, mut faults) = (HashMap::new(), Vec::<Vec<T>>::new());
    for incident in incidents {
        let place = *places.entry(origin(&incident)).or_insert(faults.len());
        match faults.get_mut(place) {
            Some(fault) => fault.push(incident),
            None => faults.push(vec![incident]),
        }
    }
    faults
}

/// How many incidents a fault has besides its first, counting those that each of them stands for.
pub(super) fn others(followers: impl IntoIterator<Item = i32>) -> usize {
    followers
        .into_iter()
        .skip(1)
        .map(|count| 1 + count as usize)
        .sum()
}

/// What began, or ended, after this time is news.
pub(super) fn new_since(newest_build: Option<Time>) -> Time {
    newest_build.unwrap_or_default() - NEW_FOR
}

/// How many of the `rows` of a page are shown unfolded, given that the list starts with `news` that are not standing.
pub(super) fn unfolded(rows: usize, news: usize, page: usize) -> usize {
    match page {
        1 => news.max(ALWAYS_SHOWN).min(rows),
        _ => rows,
    }
}
