//! FileCheck's complaints, which look like a compiler's.

use botwatch_profile::Profile;

use crate::draft::{Draft, Strength};
use crate::format::{Format, Found};
use crate::pattern::{contains_any, ends_with_any};
use crate::text::{Row, following};
use crate::{Kind, fingerprint, path};

pub(super) const FORMAT: Format = Format {
    markers: &["ror:"],
    read,
    landmark: None,
};

const COMPLAINTS: &[&str] = &[
    "expected string not found",
    "excluded string found",
    "is not on the line after the previous match",
    "is on the same line as previous match",
    "is not on the same line as the previous match",
    "string occurred!",
    "found a match of",
    "found empty check string",
    "unable to substitute variable",
    "no check strings found",
    "error: undefined variable: ",
];

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let row = &rows[at];
    // An empty input means that the command before died. A mark in the dump repeats a complaint.
    let marks = [
        "error: no match found",
        "error: no match expected",
        "error: match on wrong line",
    ];
    if row.text.starts_with("FileCheck error: ") || ends_with_any(row.text, &marks) {
        let summary = row.text.rsplit("error: ").next()?;
        let draft = Draft::new(
            Kind::Test,
            row,
            String::new(),
            &format!("FileCheck: {summary}"),
        );
        return Found::one(draft.with_strength(Strength::Symptom), at + 1);
    }
    let (place, complaint) = row.text.split_once("error: ")?;
    let is_cut = complaint.starts_with("CHECK") && complaint.contains(':');
    if !is_cut && !contains_any(row.text, COMPLAINTS) {
        return None;
    }
    // Mail may have wrapped the complaint's last words onto a row of their own.
    let is_rest = |row: &Row| COMPLAINTS[0].ends_with(row.text) || row.text.ends_with("in input");
    let mut next = following(rows, at).skip_while(|(_, row)| is_rest(row));
    let is_check = |row: &Row| !row.is_fence() && row.text != "..." && !row.text.starts_with('^');
    let check = next
        .next()
        .filter(|(_, row)| is_check(row) && !complaint.starts_with("no check"));

    let mut draft = match check {
        Some((_, check)) => {
            let directive = check
                .text
                .trim_start_matches(|c: char| !c.is_ascii_alphanumeric());
            let directive = directive.split_whitespace().collect::<Vec<_>>().join(" ");
            let verdict = complaint.rsplit(": ").next().unwrap_or(complaint);
            let summary = format!("{verdict}: {directive}");
            Draft::new(Kind::Test, row, fingerprint::literal(&directive), &summary).showing([check])
        }
        None => Draft::new(Kind::Test, row, String::new(), complaint).with_strength(Strength::Weak),
    };
    // Where FileCheck was looking, and what it saw there.
    let note = next.take(2).find(|(_, row)| row.text.contains(": note: "));
    draft = draft.showing(
        note.iter()
            .flat_map(|(note, _)| rows[*note..].iter().take(2)),
    );
    let file = place.trim_end_matches(|c: char| c.is_ascii_digit() || ": ".contains(c));
    draft.test_file = Some(path::in_repository(file, profile)).filter(|file| !file.is_empty());
    Found::one(draft, check.map_or(at, |(check, _)| check) + 1)
}
