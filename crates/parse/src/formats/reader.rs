//! Walks through the rows and offers each to the formats whose markers it holds.

use aho_corasick::packed;
use botwatch_profile::Profile;
use memchr::memmem;

use crate::crash;
use crate::draft::Draft;
use crate::format::Format;
use crate::pattern::contains_any;
use crate::text::{Role, Row};

/// An ordered list of formats, with one search for all of their markers.
pub(super) struct Reader {
    formats: Vec<&'static Format>,
    markers: Vec<&'static str>,
    /// `None` if this processor has no vector instructions that the library knows.
    searcher: Option<packed::Searcher>,
}

impl Reader {
    pub fn new(formats: impl IntoIterator<Item = &'static Format>) -> Self {
        let formats = Vec::from_iter(formats);
        let mut markers: Vec<_> = formats
            .iter()
            .flat_map(|format| format.markers)
            .copied()
            .collect();
        markers.sort_unstable();
        markers.dedup();
        // By default the library uses an automaton for this many patterns, which is half as fast.
        let searcher = packed::Config::new()
            .heuristic_pattern_limits(false)
            .builder()
            .extend(&markers)
            .build();
        Self {
            formats,
            markers,
            searcher,
        }
    }

    /// Every failure that these formats find in the rows, in order.
    pub fn read(&self, rows: &[Row], profile: &Profile) -> Vec<Draft> {
        let mut drafts = Vec::new();
        let mut at = 0;
        while let Some(row) = rows.get(at) {
            let found = match row.role {
                Role::Output if self.marker_in(row.text.as_bytes()).is_some() => self
                    .formats
                    .iter()
                    .filter(|format| contains_any(row.text, format.markers))
                    .find_map(|format| (format.read)(rows, at, profile)),
                Role::Echo => crash::read_echoed(rows, at, profile),
                _ => None,
            };
            at += 1;
            if let Some(found) = found {
                drafts.extend(found.drafts);
                at = at.max(found.end);
            }
        }
        drafts
    }

    /// The index of the first marker in the text.
    pub fn marker_in(&self, text: &[u8]) -> Option<usize> {
        match &self.searcher {
            Some(searcher) => searcher
                .find(text)
                .map(|marker| marker.pattern().as_usize()),
            None => self
                .markers
                .iter()
                .position(|marker| memmem::find(text, marker.as_bytes()).is_some()),
        }
    }
}
