//! Lists that come a page at a time, and the labels that a reader wants in them.

use botwatch_domain::Label;

use crate::store::Time;
pub use crate::store::read::{Cursor, Scope};

/// How many rows a page of a list has.
pub const ROWS: usize = 25;
/// One more is read, to learn whether the list goes on.
pub(super) const ROWS_READ: i64 = ROWS as i64 + 1;

/// A page of a list that runs from new to old.
pub struct Paged<T> {
    pub rows: Vec<T>,
    /// Where the list goes on, if it does.
    pub older: Option<Cursor>,
}

impl<T> Paged<T> {
    /// The first page of the rows that were read from `start`.
    pub(super) fn new(mut rows: Vec<T>, start: Cursor, time: impl Fn(&T) -> Time) -> Self {
        let older = start.after(&rows, ROWS, time);
        rows.truncate(ROWS);
        Self { rows, older }
    }
}

/// The labels that a reader asked for. With none, all are wanted.
#[derive(Default)]
pub struct Wanted(Vec<Label>);

impl Wanted {
    pub fn new(mut labels: Vec<Label>) -> Self {
        labels.sort_unstable();
        labels.dedup();
        Self(labels)
    }

    pub fn chosen(&self) -> &[Label] {
        &self.0
    }

    pub fn is_any(&self) -> bool {
        self.0.is_empty()
    }

    pub fn admits(&self, label: Label) -> bool {
        self.is_any() || self.0.contains(&label)
    }

    /// Whether an incident is wanted. What is preexisting to one change is a real incident.
    pub fn admits_incident(&self, label: Label) -> bool {
        self.is_any() || self.0.iter().any(|own| own.of_cause() == label.of_cause())
    }

    pub(super) fn of_incidents(&self) -> Vec<Label> {
        let all = Label::ALL.into_iter();
        all.filter(|&label| self.admits_incident(label)).collect()
    }
}
