//! Reads each error in a failed job or test by itself.

use std::collections::HashSet;

use botwatch_profile::Profile;

use super::LaterError;
use crate::draft::{Draft, Strength};
use crate::formats::ALL;
use crate::text::Row;
use crate::{Failure, Kind, Signature, symbol};

/// A format is shown this many rows after an error: enough for a wrapped line or a quote of the source.
const ROWS_OF_ERROR: usize = 6;
/// A crash needs its stack too.
const ROWS_OF_CRASH: usize = 64;

/// The distinct errors in each failed job or test, other than the one that was taken for its cause.
pub(super) fn find(rows: &[Row], drafts: &[Draft], profile: &Profile) -> Vec<LaterError> {
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    let is_of_job = |it: &&Draft| {
        is_build_error(it) || is_failed_check(it) || matches!(it.kind, Kind::Infra | Kind::Crash)
    };
    for cause in drafts.iter().filter(is_of_job) {
        let after = cause.clone().into_failure().signature;
        let start = rows.partition_point(|row| row.number <= cause.lines.first);
        let end = rows.partition_point(|row| row.number <= cause.lines.last);
        let is_shown = |at: usize| cause.decisive.iter().any(|it| it.number == rows[at].number);
        let heading = (start.saturating_sub(1)..end).find(|&at| is_shown(at));
        // A test survived whatever it printed before its cause.
        let start = heading
            .filter(|_| cause.kind == Kind::Test)
            .unwrap_or(start);
        let on_own_rows = (start..end).filter(|&at| !is_shown(at));
        let on_own_rows = on_own_rows.filter_map(|at| error_at(rows, at, profile));
        let listed = listed_symbols(&rows[heading.unwrap_or(rows.len())..], profile);
        let later = on_own_rows.chain(listed);
        let later = later.filter(|error| is_apart_from(cause, error));
        let itself = (cause.kind == Kind::Link).then(|| cause.clone());
        for mut error in itself.into_iter().chain(later) {
            error.test.clone_from(&cause.test);
            let failure = as_overload(error.into_failure(), after);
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

fn is_failed_check(draft: &Draft) -> bool {
    draft.kind == Kind::Test && draft.strength == Strength::Strong && draft.crash.is_none()
}

/// A symbol's signature leaves out its parameters, so that all linkers agree on it. This puts back what they all
/// print alike. An overload of the job's own cause must not be cleared with that cause, so it gets another.
fn as_overload(mut error: Failure, after: Signature) -> Failure {
    let symbol = error.title.split_once(" symbol: ");
    let symbol = symbol.filter(|_| error.kind == Kind::Link);
    if let Some(parameters) = symbol.and_then(|(_, symbol)| symbol::parameters(symbol)) {
        error.signature = Signature::of(&[&error.signature.to_string(), &parameters]);
        if error.cause == after {
            error.cause = error.signature;
        }
    }
    error
}

/// Tools complain in many ways of a crash or of a full disk. An error that names a place or a symbol is no such
/// complaint.
fn is_apart_from(cause: &Draft, error: &Draft) -> bool {
    match &error.crash {
        _ if cause.kind == Kind::Test || error.kind == Kind::Test => cause.kind == error.kind,
        Some(crash) => cause.kind != Kind::Crash && crash.file.is_some(),
        None => {
            is_build_error(cause) || error.file.is_some() || error.summary.contains(" symbol: ")
        }
    }
}

/// The formats would read on through all of a job's errors, so they are shown only the rows of this error.
fn error_at(rows: &[Row], at: usize, profile: &Profile) -> Option<Draft> {
    let is_error = |it: &Draft| {
        is_build_error(it) || it.kind == Kind::Crash || (is_failed_check(it) && it.test.is_none())
    };
    let read = |length: usize| {
        let (_, found) = ALL.read_at(&rows[..rows.len().min(at + length)], at, profile)?;
        (found.drafts.into_iter()).find(is_error)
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
