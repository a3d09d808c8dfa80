//! Where the output of one test, job or step ends and that of the next begins.
//!
//! Each runner's [`Format`](crate::format::Format) says which lines are its landmarks.

use crate::pattern::starts_with_any;
use crate::text::{Boundary, Row};

/// How many lines above a [`Landmark::Verdict`] a format may read. The scanner keeps as many.
pub(crate) const OUTPUT_ABOVE: usize = 60;

/// What a line that a runner itself printed means for the lines around it.
#[derive(Clone, Copy)]
pub(crate) enum Landmark {
    /// Progress, or a result that fails nothing. The scanner does not keep it.
    Routine,
    /// The same, and it says that the lines above were a test's output, so that errors among them
    /// are no failures of their own.
    Passed,
    /// The format needs this line but not its neighbours, as with the start of a run.
    Note,
    /// It starts or ends a test's output.
    Divider,
    /// It names a failure, whose output follows.
    Failure,
    /// It names a failure, whose output may stand above it as well as below.
    Verdict,
    /// Like [`Failure`](Self::Failure), for reports of any length. The function recognises the lines that
    /// matter in them.
    Report(fn(&str) -> bool),
    /// It heads a list of tests, however long. The function recognises an entry.
    List(fn(&str) -> bool),
}

/// Whether Buildbot wrote this line, between steps or to end one.
pub(crate) fn is_step_boundary(text: &str) -> bool {
    // Step 6 (test) failure: build (failure)
    let is_step = |rest: &str| {
        let after_number = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        after_number.len() < rest.len() && after_number.starts_with(" (")
    };
    starts_with_any(text, &["@@@BUILD_STEP", "command timed out: "])
        || text.strip_prefix("Step ").is_some_and(is_step)
}

/// Whether the row belongs to another test, job or step than the rows before it.
pub(crate) fn ends_output(row: &Row) -> bool {
    row.boundary != Boundary::None
}

/// Whether the row ends a step, a build job or a lit test, and with it any runner inside that.
pub(crate) fn ends_scope(row: &Row) -> bool {
    row.boundary == Boundary::Outer || (row.is_fence() && !row.piped)
}

/// The first row from `from` on that belongs to something else, or the end.
pub(crate) fn end_of_output(rows: &[Row], from: usize, also_ends: impl Fn(&Row) -> bool) -> usize {
    end_of_scope(rows, from, |row| ends_output(row) || also_ends(row))
}

/// Like [`end_of_output`], but other runners' lines count as output.
pub(crate) fn end_of_scope(rows: &[Row], from: usize, also_ends: impl Fn(&Row) -> bool) -> usize {
    (from..rows.len())
        .find(|&at| ends_scope(&rows[at]) || also_ends(&rows[at]))
        .unwrap_or(rows.len())
}

/// The first row of the output that stands above the [`Landmark::Verdict`] at `at`.
pub(crate) fn start_of_output(rows: &[Row], at: usize) -> usize {
    let earliest = at.saturating_sub(OUTPUT_ABOVE);
    (earliest..at)
        .rfind(|&above| ends_output(&rows[above]) || rows[above + 1].after_gap)
        .map_or(earliest, |above| above + 1)
}
