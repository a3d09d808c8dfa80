//! Walks through the rows and offers each to the formats whose markers it holds.

use botwatch_profile::Profile;

use crate::crash;
use crate::draft::Draft;
use crate::format::{Format, Found};
use crate::landmark::Landmark;
use crate::markers::{Hit, Markers, set_bits};
use crate::text::{Role, Row};

/// An ordered list of up to 64 formats, with one search for all of their markers.
pub(crate) struct Reader {
    formats: Vec<&'static Format>,
    pub markers: Markers,
    /// For each marker, one bit for each format that lists it.
    listed_by: Vec<u64>,
    /// The bits of the formats that have landmarks.
    runners: u64,
}

impl Reader {
    pub(super) fn new(formats: impl IntoIterator<Item = &'static Format>) -> Self {
        let formats = Vec::from_iter(formats);
        let mut texts: Vec<_> = formats
            .iter()
            .flat_map(|format| format.markers)
            .copied()
            .collect();
        texts.sort_unstable();
        texts.dedup();
        let bits_of = |is_chosen: &dyn Fn(&Format) -> bool| -> u64 {
            let chosen = (0..formats.len()).filter(|&at| is_chosen(formats[at]));
            chosen.map(|at| 1 << at).sum()
        };
        Self {
            listed_by: (texts.iter())
                .map(|text| bits_of(&|format| format.markers.contains(text)))
                .collect(),
            runners: bits_of(&|format| format.landmark.is_some()),
            markers: Markers::new(texts),
            formats,
        }
    }

    /// Every failure that these formats find in the rows, in order.
    pub(super) fn read(&self, rows: &[Row], profile: &Profile) -> Vec<Draft> {
        self.read_where(rows, profile, |_| true)
    }

    /// The same, without what a tool's format finds at a row for which `counts` is false.
    pub(super) fn read_where(
        &self,
        rows: &[Row],
        profile: &Profile,
        counts: impl Fn(usize) -> bool,
    ) -> Vec<Draft> {
        let mut drafts = Vec::new();
        let mut at = 0;
        while at < rows.len() {
            let Some((format, found)) = self.read_at(rows, at, profile) else {
                at += 1;
                continue;
            };
            let names_test = || found.drafts.iter().any(|draft| draft.test.is_some());
            if format.landmark.is_some() || names_test() || counts(at) {
                // One run can have tens of thousands, which are better moved than copied.
                if drafts.is_empty() {
                    drafts = found.drafts;
                } else {
                    drafts.extend(found.drafts);
                }
            }
            at = found.end.max(at + 1);
        }
        drafts
    }

    /// What the first format that accepts the row reads there.
    pub fn read_at(&self, rows: &[Row], at: usize, profile: &Profile) -> Option<(&Format, Found)> {
        let row = &rows[at];
        let mut listing = 0;
        let mut search = || {
            let note = |hit: Hit| listing |= self.listed_by[hit.marker];
            self.markers.for_each(row.text.as_bytes(), note);
        };
        match row.role {
            Role::Output => search(),
            // A runner may print a result in the shape of progress.
            Role::Routine if self.runners != 0 => search(),
            Role::Echo => return Some((&crash::FORMAT, crash::read_echoed(rows, at, profile)?)),
            _ => {}
        }
        let claims = |format: &Format| {
            let landmark = format.landmark.and_then(|landmark| landmark(row.text));
            !matches!(landmark, None | Some(Landmark::Routine | Landmark::Passed))
        };
        set_bits(listing)
            .map(|format| self.formats[format])
            .filter(|format| row.role == Role::Output || claims(format))
            .find_map(|format| Some((format, (format.read)(rows, at, profile)?)))
    }

    /// What the first format that knows the line as its own says of it, and that format's place.
    pub fn landmark(&self, text: &str) -> Option<(usize, Landmark)> {
        let mut formats = self.formats.iter().enumerate();
        formats.find_map(|(at, format)| Some((at, (format.landmark?)(text)?)))
    }

    /// Whether a format that has landmarks lists this marker.
    pub fn may_be_landmark(&self, marker: usize) -> bool {
        self.listed_by[marker] & self.runners != 0
    }
}
