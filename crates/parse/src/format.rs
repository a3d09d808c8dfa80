//! What the reader of one tool's output provides, and what it returns.

use botwatch_profile::Profile;

use crate::draft::Draft;
use crate::landmark::Landmark;
use crate::text::Row;

/// How to find and read one tool's output.
pub(crate) struct Format {
    /// A failure's first row holds one of these. So does each landmark that the scanner must keep.
    /// Each has at least four bytes, and should be rare in a log that passes.
    pub markers: &'static [&'static str],
    /// Reads the failure at a marked row, if that is one. It may look at
    /// [`LOOK_BACK`](crate::text::LOOK_BACK) rows before it, and at any after.
    pub read: fn(&[Row], usize, &Profile) -> Option<Found>,
    /// For a runner, which wraps other programs' output: what a line means if it is the runner's
    /// own. Every row is asked about, so the answer for a foreign line should cost no search.
    pub landmark: Option<fn(&str) -> Option<Landmark>>,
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
