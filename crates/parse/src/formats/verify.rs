//! `clang -verify`, which compares diagnostics with those that a test expects.

use botwatch_profile::Profile;

use crate::draft::Draft;
use crate::format::{Format, Found};
use crate::landmark::ends_output;
use crate::pattern::{contains_any, named, regex};
use crate::text::{Row, following};
use crate::{Kind, fingerprint, path};

pub(super) const FORMAT: Format = Format {
    markers: &["ror:"],
    read,
    landmark: None,
};

const MISMATCHES: &[&str] = &[
    "diagnostics seen but not expected",
    "diagnostics expected but not seen",
];

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let row = &rows[at];
    contains_any(row.text, MISMATCHES).then_some(())?;
    let mismatch = if row.text.contains(MISMATCHES[0]) {
        "unexpected"
    } else {
        "missing"
    };
    // File /b/a.c Line 12 (directive at /b/a.c:11): unused variable 'x'
    let listed =
        regex!(r"^(?:File (?<file>.+?) )?(?:Line \S+?|\(frontend\))(?: \(.*?\))?: (?<text>.*)");
    let entries: Vec<_> = following(rows, at)
        .map_while(|(index, row)| Some((index, row, listed.captures(row.text)?)))
        .take(3)
        .collect();
    let first = entries.first().map(|(_, _, entry)| entry);
    let text = first
        .and_then(|entry| named(entry, "text"))
        .unwrap_or_default();

    let identity = format!("{mismatch} {}", fingerprint::message(text));
    let mut draft = Draft::new(
        Kind::Test,
        row,
        identity,
        &format!("{mismatch} diagnostic: {text}"),
    );
    draft.test_file = first
        .and_then(|entry| named(entry, "file"))
        .map(|file| path::in_repository(file, profile));
    // clang closes by counting the mismatches as errors.
    let last = entries.last().map_or(at, |(index, ..)| *index);
    let count = following(rows, last)
        .take(20)
        .find(|(_, row)| row.text.ends_with(" generated.") || ends_output(row));
    let end = count
        .filter(|(_, row)| !ends_output(row))
        .map_or(last, |(index, _)| index)
        + 1;
    Found::one(draft.showing(entries.iter().map(|(_, row, _)| *row)), end)
}
