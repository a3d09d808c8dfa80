//! Python's tracebacks, and the fatal errors that its fault handler reports.

use botwatch_profile::Profile;

use super::infra;
use super::panic::{Death, Frame};
use crate::draft::{Draft, Strength};
use crate::format::{Format, Found};
use crate::landmark::{ends_output, ends_scope};
use crate::pattern::{contains_any, ends_with_any, starts_with_any};
use crate::text::{Role, Row, following};
use crate::{CrashKind, Kind, fingerprint};

/// An exception that ended a script. Inside a test's output the runner reads it with [`raised`].
pub(super) const TRACEBACK: Format = Format {
    markers: &["Traceback (m", "\", line "],
    read: read_traceback,
    landmark: None,
};

pub(super) const FATAL: Format = Format {
    markers: &["Fatal Python", "fatal exception"],
    read: read_fatal,
    landmark: None,
};

/// How many rows may follow an exception that ended a step, as its callers pass the failure on.
const MOST_AFTER: usize = 12;

/// Python shortens a deeper recursion than this many rows can show.
const LONGEST_TRACE: usize = 4000;

/// The exception at the end of a traceback, or of a chain of them.
pub(super) struct Raised<'r, 'a> {
    /// `KeyError: 'a'`
    pub row: &'r Row<'a>,
    /// The indented rows above it.
    pub trace: &'r [Row<'a>],
    /// It stands in a report of unittest's, which names the test as well.
    pub is_unittest: bool,
    /// The index of the row after it.
    end: usize,
}

impl<'r, 'a> Raised<'r, 'a> {
    /// Innermost first.
    pub fn frames(&self) -> impl Iterator<Item = Frame<'r, 'a>> {
        self.trace.iter().rev().filter_map(frame)
    }

    /// The innermost frame of the project's own, its source line, and the exception.
    pub fn rows(&self) -> impl Iterator<Item = &'r Row<'a>> {
        let is_own = |row: &Row| frame(row).is_some_and(|frame| !frame.is_library);
        let own = self.trace.iter().rposition(is_own);
        let shown = own.map_or(&[][..], |at| &self.trace[at..]);
        shown.iter().take(2).chain([self.row])
    }

    /// Whether a test's `tearDown` or one of its cleanups raised it.
    pub fn is_in_teardown(&self) -> bool {
        (self.frames())
            .any(|frame| ["tearDown", "asyncTearDown", "doCleanups"].contains(&frame.name))
    }

    /// The outermost file that is the project's own, which for a test is the test's.
    pub fn test_file(&self) -> Option<&'a str> {
        let own = || (self.trace.iter().filter_map(frame)).filter(|frame| !frame.is_library);
        let test = own().find(|frame| frame.name.starts_with("test"));
        test.or_else(|| own().next())?.file
    }
}

/// `File "a.py", line 3, in f`. The fault handler leaves out the last comma.
fn frame<'r, 'a>(row: &'r Row<'a>) -> Option<Frame<'r, 'a>> {
    let (file, rest) = row.text.strip_prefix("File \"")?.split_once("\", line ")?;
    let libraries = [
        "-packages",
        "/lib/python",
        "\\Lib\\",
        "/unittest/",
        "libregrtest",
        "/importlib/",
    ];
    let is_own_test = contains_any(file, &["/test/test_", "\\test\\test_"]);
    Some(Frame {
        name: rest.split_once(" in ").map_or("", |(_, name)| name),
        file: Some(file),
        is_library: file.starts_with('<') || (contains_any(file, &libraries) && !is_own_test),
        row,
    })
}

/// The last exception of the first traceback in some output, following any chain.
pub(super) fn raised<'r, 'a>(output: &'r [Row<'a>]) -> Option<Raised<'r, 'a>> {
    chain_at(output, output.iter().position(is_heading)?)
}

fn is_heading(row: &Row) -> bool {
    row.role == Role::Output && row.text.ends_with("Traceback (most recent call last):")
}

fn chain_at<'r, 'a>(rows: &'r [Row<'a>], at: usize) -> Option<Raised<'r, 'a>> {
    let links = ["another exception occurred:", "the following exception:"];
    let mut raised = one_at(rows, at + 1)?;
    loop {
        // A message can have several lines.
        let below = rows.iter().enumerate().skip(raised.end).take(10);
        let next = below
            .take_while(|(_, row)| !is_heading(row))
            .find(|(_, row)| ends_with_any(row.text, &links))
            .and_then(|(link, _)| following(rows, link).next())
            .filter(|(_, row)| is_heading(row))
            .and_then(|(heading, _)| one_at(rows, heading + 1));
        match next {
            Some(next) => raised = next,
            None => break,
        }
    }
    let above = rows[..at].last();
    raised.is_unittest = above.is_some_and(|row| row.text.starts_with(&"-".repeat(70)));
    Some(raised)
}

/// The exception below the frames that start at `from`.
fn one_at<'r, 'a>(rows: &'r [Row<'a>], from: usize) -> Option<Raised<'r, 'a>> {
    let first = rows.get(from).filter(|row| frame(row).is_some())?;
    // Where indentation is lost, a source line still follows only a frame.
    let is_trace = |at: usize| {
        let row = &rows[at];
        row.is_blank()
            || frame(row).is_some()
            || row.text.starts_with("--- <exception")
            || row.indent() >= first.indent().max(1)
            || (first.indent() == 0 && !is_exception(row.text))
    };
    let at = (from..rows.len().min(from + LONGEST_TRACE))
        .find(|&at| !is_trace(at) || ends_scope(&rows[at]))?;
    is_exception(rows[at].text).then(|| Raised {
        row: &rows[at],
        trace: &rows[from..at],
        is_unittest: false,
        end: at + 1,
    })
}

/// `KeyError: 'a'`, `queue.Empty` or `socket.timeout: timed out`.
pub(super) fn is_exception(text: &str) -> bool {
    let class = text.split_once(':').map_or(text, |(class, _)| class);
    let is_name = |c: char| c.is_ascii_alphanumeric() || "._<>".contains(c);
    class.chars().all(is_name) && class.contains(|c: char| c == '.' || c.is_ascii_uppercase())
}

fn read_traceback(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let raised = if is_heading(&rows[at]) {
        chain_at(rows, at)?
    } else {
        // A script that does not compile has no heading, and one frame without a function.
        frame(&rows[at]).filter(|frame| frame.name.is_empty())?;
        one_at(rows, at)?
    };
    let end = raised.end;
    if !ended_program(rows, at, end) {
        let drafts = Vec::new();
        return Some(Found { drafts, end });
    }
    let said = raised.row.text;
    if infra::is_trouble(said) {
        // The format for the worker's troubles reads that row next.
        return Some(Found {
            drafts: Vec::new(),
            end: end - 1,
        });
    }
    if said.starts_with("subprocess.CalledProcessError") {
        // The script only passes on the failure of a command, whose own output says why.
        let draft = Draft::new(Kind::Other, raised.row, fingerprint::message(said), said);
        return Found::one(draft.with_strength(Strength::Aside), end);
    }
    let death = Death {
        kind: CrashKind::FatalError,
        message: raised.row.text,
        file: None,
        frames: raised.frames().collect(),
    };
    Found::one(
        death
            .draft(raised.row, profile)
            .showing(raised.rows())
            .covering(&rows[at]),
        end,
    )
}

/// Programs log the exceptions that they survive, so only one near the end of a step or job counts.
fn ended_program(rows: &[Row], at: usize, end: usize) -> bool {
    let survived = [
        "Exception ignored",
        "Exception in thread",
        "--- Logging error",
    ];
    if rows[..at]
        .last()
        .is_some_and(|row| starts_with_any(row.text, &survived))
    {
        return false;
    }
    for (said, row) in rows[end..].iter().filter(|row| !row.is_blank()).enumerate() {
        // make: *** [all] Error 1
        if row.text.contains(": *** ") || row.text.starts_with("program finished with exit code") {
            return !ends_with_any(row.text, &["(ignored)", " code 0"]);
        }
        if row.after_gap || row.role == Role::Routine || said == MOST_AFTER {
            return false;
        }
        if ends_output(row) || row.is_fence() {
            return ends_scope(row);
        }
    }
    true
}

fn read_fatal(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let text = rows[at].text;
    let (before, message) = (text.split_once("Fatal Python error: "))
        .or_else(|| text.split_once("Windows fatal exception: "))?;
    if before.ends_with(['`', '"', '\'', ' ']) && !contains_any(before, &["::", "...", ".py"]) {
        return None;
    }
    let is_dump = |row: &Row| {
        let headings = [
            "Thread 0x",
            "Current thread",
            "Stack (most",
            "Python runtime",
            "Extension mod",
        ];
        frame(row).is_some()
            || starts_with_any(row.text, &headings)
            || row.text.starts_with(['<', '.'])
    };
    let dump = following(rows, at).take_while(|(_, row)| is_dump(row));
    let end = dump.last().map_or(at, |(last, _)| last) + 1;
    let is_current = |row: &Row| starts_with_any(row.text, &["Current thread", "Stack (most"]);
    let current = rows[at..end]
        .iter()
        .skip_while(|row| !is_current(row))
        .skip(1);
    let frames = current
        .skip_while(|row| row.text.starts_with('<'))
        .map_while(frame);
    // The assertion that failed stands above this line, which is the same for every assertion.
    let message = if message.starts_with("_PyObject_AssertFailed") {
        "Aborted"
    } else {
        message
    };
    let signals = [
        "Segmentation",
        "Aborted",
        "Bus error",
        "Illegal",
        "Floating",
    ];
    let is_signal = text.contains("Windows fatal") || starts_with_any(message, &signals);
    let death = Death {
        kind: if is_signal {
            CrashKind::Signal
        } else {
            CrashKind::FatalError
        },
        message: &match message.strip_prefix("code ") {
            Some(code) => format!("Exception {code}"),
            None => message.to_owned(),
        },
        file: None,
        frames: frames.collect(),
    };
    Found::one(
        death.draft(&rows[at], profile).spanning(&rows[at..end]),
        end,
    )
}
