//! One module for each tool's way of failing, and the walk that offers them the rows.

mod bazel;
mod cmake;
mod compiler;
mod filecheck;
mod googletest;
mod infra;
mod linker;
mod lit;
mod ninja;
mod sphinx;
mod test_output;
mod timeout;
mod unittest;
mod verify;

use std::sync::LazyLock;

use aho_corasick::packed;
use memchr::memmem;

use crate::crash;
use crate::draft::Draft;
use crate::pattern::{contains_any, regex, starts_with_any};
use crate::text::{Role, Row, is_routine, prefix};

/// How to find and read one tool's output.
pub(crate) struct Format {
    /// A failure's first row holds one of these. Each has at least four bytes, and the fewer there
    /// are in all, the faster a log is searched.
    pub markers: &'static [&'static str],
    /// Reads the failure at a marked row, if that is one. It may look at
    /// [`LOOK_BACK`](crate::text::LOOK_BACK) rows before it, and at any after.
    pub read: fn(&[Row], usize) -> Option<Found>,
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

/// Formats that wrap other tools' output.
const SCOPES: &[Format] = &[lit::FORMAT, ninja::FORMAT];

/// The first to accept a row has it, so a format stands before those that it resembles.
const TOOLS: &[Format] = &[
    timeout::FORMAT,
    infra::FORMAT,
    filecheck::FORMAT,
    googletest::FORMAT,
    unittest::FORMAT,
    verify::FORMAT,
    crash::FORMAT,
    sphinx::FORMAT,
    bazel::FORMAT,
    cmake::FORMAT,
    linker::FORMAT,
    compiler::FORMAT,
];

/// Every failure in the rows, in order.
pub(crate) fn read(rows: &[Row]) -> Vec<Draft> {
    walk(rows, SCOPES)
}

/// Every failure in the output of one test or job.
fn read_output(rows: &[Row]) -> Vec<Draft> {
    walk(rows, &[])
}

fn walk(rows: &[Row], scopes: &[Format]) -> Vec<Draft> {
    let mut drafts = Vec::new();
    let mut at = 0;
    while let Some(row) = rows.get(at) {
        let found = match row.role {
            Role::Output if marker_in(row.text.as_bytes()).is_some() => {
                (scopes.iter().chain(TOOLS))
                    .filter(|format| contains_any(row.text, format.markers))
                    .find_map(|format| (format.read)(rows, at))
            }
            Role::Echo => crash::read_echoed(rows, at),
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

/// A small number for the first of any format's markers in the text.
pub(crate) fn marker_in(text: &[u8]) -> Option<usize> {
    static MARKERS: LazyLock<Vec<&str>> = LazyLock::new(|| {
        let formats = SCOPES.iter().chain(TOOLS);
        let mut markers: Vec<_> = formats.flat_map(|format| format.markers).copied().collect();
        markers.sort_unstable();
        markers.dedup();
        markers
    });
    // Left to itself the library prefers an automaton for this many patterns, at half the speed.
    static VECTOR: LazyLock<Option<packed::Searcher>> = LazyLock::new(|| {
        packed::Config::new()
            .heuristic_pattern_limits(false)
            .builder()
            .extend(&*MARKERS)
            .build()
    });
    match &*VECTOR {
        Some(searcher) => searcher
            .find(text)
            .map(|marker| marker.pattern().as_usize()),
        // This processor has no vector instructions that the library knows.
        None => MARKERS
            .iter()
            .position(|marker| memmem::find(text, marker.as_bytes()).is_some()),
    }
}

/// What a log's line means for the layout of the lines around it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Landmark {
    /// Progress or a passing test, perhaps behind a timestamp.
    Routine,
    None,
    /// It starts or ends a test's or a job's output.
    Boundary,
    /// It also names a failure by itself.
    Failure,
    /// It heads lit's list of failed tests.
    Summary,
}

impl Landmark {
    pub fn of(line: &[u8]) -> Self {
        let line = String::from_utf8_lossy(line);
        let line = prefix::strip(&line);
        match line.text.trim() {
            _ if line.piped => Self::None,
            text if is_routine(text.as_bytes()) => Self::Routine,
            text if !is_scope_start(text) => Self::None,
            text if lit::summary_heading(text).is_some() => Self::Summary,
            text if text.starts_with(['*', '-']) => Self::Boundary,
            _ => Self::Failure,
        }
    }
}

fn is_scope_start(text: &str) -> bool {
    starts_with_any(text, &["FAILED: ", "-- Testing: ", "command timed out: "])
        || lit::is_landmark(text)
}

/// Whether the row belongs to another test, job or step than the rows before it.
pub(crate) fn ends_output(row: &Row) -> bool {
    // Step 6 (test) failure: build (failure)
    let is_step = |text: &str| text.starts_with("Step ") && regex!(r"^Step \d+ \(").is_match(text);
    !row.piped
        && (is_scope_start(row.text)
            || is_step(row.text)
            || starts_with_any(row.text, &["@@@BUILD_STEP", "ninja: build stopped"]))
}

/// The first row from `from` on that belongs to something else, or the end.
fn end_of_output(rows: &[Row], from: usize, also_ends: impl Fn(&Row) -> bool) -> usize {
    let ends = |row: &Row| ends_output(row) || (row.is_fence() && !row.piped) || also_ends(row);
    (from..rows.len())
        .find(|&at| ends(&rows[at]))
        .unwrap_or(rows.len())
}

/// The first row of a test's or job's output that reads like an error, where no format knows it.
fn first_complaint<'r, 'a>(rows: &'r [Row<'a>]) -> Option<&'r Row<'a>> {
    let complaint = regex!(
        r"(?i-u:\b(?:error|fatal)\b ?:|\b(?:failed to|could not|couldn\x27t|cannot|unable to) )",
        r"|not found|^Test has no |No such file|Permission denied|^\w+(?:\.\w+)*(?:Error|Exception): ",
    );
    let is_commentary = |text: &str| {
        starts_with_any(
            text,
            &["# ", "error: command failed", "FileCheck ", "make", "gmake"],
        ) || contains_any(text, &["warning:", "note:", "RUN: at line"])
    };
    rows.iter().find(|row| {
        row.role == Role::Output && !is_commentary(row.text) && complaint.is_match(row.text)
    })
}
