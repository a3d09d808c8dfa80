//! What the reader of one tool's output provides, and what it returns.

use botwatch_profile::Profile;

use crate::draft::Draft;
use crate::text::Row;

/// How to find and read one tool's output.
pub(crate) struct Format {
    /// A failure's first row holds one of these. Each has at least four bytes, and the fewer there
    /// are in all, the faster a log is searched.
    pub markers: &'static [&'static str],
    /// Reads the failure at a marked row, if that is one. It may look at
    /// [`LOOK_BACK`](crate::text::LOOK_BACK) rows before it, and at any after.
    pub read: fn(&[Row], usize, &Profile) -> Option<Found>,
}

/// What a format read.
pub(crate) struct Found {
    pub drafts: Vec<Draft>,
    /// The first row that it did not use.
    pub end: usize,
}

impl Found {
    pub fn one(draft: Draft, end: usize) -> Option<Self> {
        Some(Self {
            drafts: vec![draft],
            end,
        })
    }
}
