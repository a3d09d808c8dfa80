//! Reads each error in a failed job by itself.

use std::collections::HashSet;

use botwatch_profile::Profile;

use super::LaterError;
use crate::Kind;
use crate::draft::{Draft, Strength};
use crate::formats::ALL;
use crate::text::Row;

/// A format is shown this many rows after an error: enough for a wrapped line or a quote of the source.
const ROWS_OF_ERROR: usize = 6;
/// A crash needs its stack too.
const ROWS_OF_CRASH: usize = 64;

/// The distinct errors in each failed job, other than the one that was taken for the job's cause.
pub(super) fn find(rows: &[Row], drafts: &[Draft], profile: &Profile) -> Vec<LaterError> {
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    let is_of_job =
        |it: &&Draft| is_build_error(it) || matches!(it.kind, Kind::Infra | Kind::Crash);
    for cause in drafts.iter().filter(is_of_job) {
        let after = cause.clone().into_failure().signature;
        let start = rows.partition_point(|row| row.number <= cause.lines.first);
        let end = rows.partition_point(|row| row.number <= cause.lines.last);
        let is_shown = |at: usize| cause.decisive.iter().any(|it| it.number == rows[at].number);
        let on_own_rows = (start..end).filter(|&at| !is_shown(at));
        let on_own_rows = on_own_rows.filter_map(|at| error_at(rows, at, profile));
        let heading = (start.saturating_sub(1)..end).find(|&at| is_shown(at));
        let listed = listed_symbols(&rows[heading.unwrap_or(rows.len())..], profile);
        let later = on_own_rows.chain(listed);
        for error in later.filter(|error| is_apart_from(cause, error)) {
            let failure = error.into_failure();
            if failure.signature != after && seen.insert((after, failure.signature)) {
                found.push(LaterError { after, failure });
            }
        }
    }
    found
}

fn is_build_error(draft: &Draft) -> bool {
    matches!(draft.kind, Kind::Compile | Kind::Link | Kind::Configure)
        && draft.strength > Strength::Symptom
}

/// Tools complain in many ways of a crash or of a full disk. An error that names a place or a symbol is no such
/// complaint.
fn is_apart_from(cause: &Draft, error: &Draft) -> bool {
    match &error.crash {
        Some(crash) => cause.kind != Kind::Crash && crash.file.is_some(),
        None => {
            is_build_error(cause) || error.file.is_some() || error.summary.contains(" symbol: ")
        }
    }
}

/// The formats would read on through all of a job's errors, so they are shown only the rows of this error.
fn error_at(rows: &[Row], at: usize, profile: &Profile) -> Option<Draft> {
    let read = |length: usize| {
        let (_, found) = ALL.read_at(&rows[..rows.len().min(at + length)], at, profile)?;
        (found.drafts.into_iter()).find(|it| is_build_error(it) || it.kind == Kind::Crash)
    };
    match read(ROWS_OF_ERROR)? {
        crash if crash.kind == Kind::Crash => read(ROWS_OF_CRASH),
        error => Some(error),
    }
}

/// Apple's linker lists all undefined symbols under one heading, which is the first of `rows` if it is there.
fn listed_symbols(rows: &[Row], profile: &Profile) -> Vec<Draft> {
    let is_heading = |row: &&Row| row.text.starts_with("Undefined symbols for architecture");
    let Some(&heading) = rows.first().filter(is_heading) else {
        return Vec::new();
    };
    let list = rows[1..].iter().take_while(|row| row.full.starts_with(' '));
    list.filter(|row| row.text.ends_with(", referenced from:"))
        .filter_map(|&symbol| error_at(&[heading, symbol], 0, profile))
        .collect()
}
