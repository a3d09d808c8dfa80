//! Finds where the output of one test, job or step ends and that of the next begins.

pub(crate) mod lit;

use crate::pattern::{regex, starts_with_any};
use crate::text::{Row, is_routine, prefix};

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
pub(crate) fn end_of_output(rows: &[Row], from: usize, also_ends: impl Fn(&Row) -> bool) -> usize {
    let ends = |row: &Row| ends_output(row) || (row.is_fence() && !row.piped) || also_ends(row);
    (from..rows.len())
        .find(|&at| ends(&rows[at]))
        .unwrap_or(rows.len())
}
