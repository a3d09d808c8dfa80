//! The log formats, with one module for each tool.
//!
//! Runners find the output of one test or job, and have the formats in `tools` read it.

mod aftermath;
mod automake;
mod bazel;
mod bitbake;
mod cargo;
mod cmake;
mod compiler;
mod complaints;
mod ctest;
mod dejagnu;
mod filecheck;
mod gcc;
mod go;
mod googletest;
mod infra;
pub(crate) mod junit;
mod kernel;
mod linker;
mod lit;
mod make;
mod meson;
mod mtr;
mod nextest;
mod ninja;
mod panic;
mod premerge;
mod pytest;
mod python;
mod reader;
mod regrtest;
mod results;
mod rustc;
mod sphinx;
mod table;
mod tap;
mod taught;
mod test_output;
mod timeout;
mod tools;
mod trial;
mod unittest;
mod verify;

use std::sync::LazyLock;

use botwatch_profile::Profile;

use crate::draft::Draft;
use crate::format::Format;
use crate::landmark::{Landmark, OUTPUT_ABOVE, is_step_boundary};
use crate::text::{self, Boundary, Row};
pub(crate) use infra::of_test as trouble_of_test;
use reader::Reader;
pub(crate) use taught::rule_for;
pub(crate) use unittest::name_method;

/// Formats that can wrap any other, runners included. They are offered each row first.
const SCOPES: &[Format] = &[lit::FORMAT, ninja::FORMAT, premerge::FORMAT];

/// Formats that wrap the tools' output. They are offered each row before the tools are.
const RUNNERS: &[Format] = &[
    pytest::FORMAT,
    table::FORMAT,
    regrtest::FORMAT,
    trial::FORMAT,
    ctest::FORMAT,
    meson::FORMAT,
    go::FORMAT,
    nextest::FORMAT,
    cargo::FORMAT,
    mtr::FORMAT,
    dejagnu::FORMAT,
    automake::FORMAT,
    tap::FORMAT,
    junit::FORMAT,
    bitbake::FORMAT,
    make::FORMAT,
    python::TRACEBACK,
];

pub(crate) static ALL: LazyLock<Reader> =
    LazyLock::new(|| Reader::new(SCOPES.iter().chain(RUNNERS).chain(tools::TOOLS)));

/// Marks the rows' boundaries, and gives every failure in them, in order.
pub(crate) fn read(rows: &mut [Row], profile: &Profile) -> Vec<Draft> {
    let mut landmarks = Vec::with_capacity(rows.len());
    for row in rows.iter_mut() {
        let found = ALL.landmark(row.text).filter(|_| !row.piped);
        row.boundary = match found {
            Some((format, _)) if format < SCOPES.len() => Boundary::Outer,
            Some(_) => Boundary::Inner,
            None if !row.piped && is_step_boundary(row.text) => Boundary::Outer,
            None => Boundary::None,
        };
        landmarks.push(found.map(|(_, landmark)| landmark));
    }
    // A line that a rule hides keeps its boundary, so that the output below it joins no other test's.
    let taught = taught::read(rows, profile);
    let mut drafts = ALL.read_where(rows, profile, |at| !is_output_of_test(rows, &landmarks, at));
    taught::join(&mut drafts, taught);
    make::settle(rows, &mut drafts, profile);
    drafts
}

/// Whether the next landmark is the result of a test that printed the row. If that test failed, its
/// runner reads the row as the reason, and if it passed, it provoked the error on purpose.
fn is_output_of_test(rows: &[Row], landmarks: &[Option<Landmark>], at: usize) -> bool {
    let below = rows[at..].iter().zip(&landmarks[at..]).take(OUTPUT_ABOVE);
    // make: *** [all] Error 2
    let is_end = |row: &Row| row.boundary != Boundary::None || row.text.contains(": *** ");
    let next = below
        .enumerate()
        .take_while(|(count, (row, _))| *count == 0 || !row.after_gap)
        .find(|(_, (row, _))| is_end(row));
    matches!(
        next,
        Some((_, (_, Some(Landmark::Passed | Landmark::Verdict))))
    )
}

/// What a line means to the runner that printed it, or to Buildbot.
pub(crate) fn landmark(text: &str) -> Option<Landmark> {
    let of_runner = ALL.landmark(text).map(|(_, landmark)| landmark);
    // The test that was running when a step was killed is named above the boundary.
    of_runner.or_else(|| is_step_boundary(text).then_some(Landmark::Verdict))
}

/// Whether lit or a build tool printed the line.
pub(crate) fn is_scope_landmark(text: &str) -> bool {
    (ALL.landmark(text)).is_some_and(|(format, _)| format < SCOPES.len())
}

/// Whether some format takes the line for a failure, even without the lines around it.
pub(crate) fn accepts(line: &str, profile: &Profile) -> bool {
    // A long line without any label is a command, and reading it is slow.
    if line.len() > 256 && !line.contains(": ") {
        return false;
    }
    let rows = text::rows([(1, line)]);
    if rows.iter().any(|row| make::Stop::of(row.text).is_some()) {
        return true;
    }
    let found = rows.first().and_then(|_| ALL.read_at(&rows, 0, profile));
    found.is_some_and(|(_, found)| !found.drafts.is_empty())
}
