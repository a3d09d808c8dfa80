//! What follows a crash's message: the banner, the stack dump, the frames and the last remarks.

use std::ops::Range;

use super::frame::{self, Frame};
use super::headline::Headline;
use super::{allocator, pass, remark, sanitizer, start, tool, verifier};
use crate::CrashKind;
use crate::landmark::ends_output;
use crate::pattern::{contains_any, starts_with_any};
use crate::text::{Role, Row, following, unwrapped};

/// The most rows that one entry of a dump is wrapped over.
const MOST_ROWS: usize = 60;

#[derive(Default)]
pub(super) struct Trace {
    pub frames: Vec<Frame>,
    /// LLVM's crash handler printed its banner or its stack dump.
    pub has_dump: bool,
    pub command: Option<String>,
    /// The tool in the dump's `Program arguments`.
    pub tool: Option<String>,
    /// The tool that some other line suggests.
    pub hinted_tool: Option<String>,
    pub pass: Option<String>,
    pub pass_row: Option<usize>,
    pub signal: Option<String>,
    /// Where a sanitizer's `SUMMARY:` stands.
    pub summary_row: Option<usize>,
    /// The first row that is not part of it.
    pub end: usize,
    /// The first stack has ended. A sanitizer goes on to print others.
    stack_is_over: bool,
}

impl Trace {
    pub fn read(rows: &[Row], headline: &Headline) -> Self {
        let mut trace = Self {
            end: headline.rows.end,
            ..Self::default()
        };
        let is_report = headline.kind == CrashKind::Sanitizer;
        let mut strangers = 0;
        let mut at = trace.end;
        while let Some(row) = rows.get(at) {
            // Frames beyond lines that were not kept would pass for the callers of those before.
            trace.stack_is_over |= row.after_gap;
            let is_stars = row.text.starts_with("*****") && is_in_driver_note(rows, at);
            if row.role == Role::Routine
                || (ends_output(row) && !is_stars)
                || row.text.starts_with("# RUN")
            {
                break;
            }
            let next = match trace.take(rows, at, headline) {
                _ if row.is_blank() => at + 1,
                Step::Took(next) => {
                    (trace.end, strangers) = (next, 0);
                    next
                }

                Step::Other => break,
                Step::Stranger => {
                    strangers += 1;
                    // A person may write a few lines between the message and its trace.
                    let patience = if is_report || trace.frames.is_empty() {
                        12
                    } else {
                        4
                    };
                    if strangers > patience {
                        break;
                    }
                    at + 1
                }
            };
            at = next;
        }
        trace.end = trace
            .end
            .max(headline.rows.end.max(headline.rows.start + 1));
        trace
    }

    fn take(&mut self, rows: &[Row], at: usize, headline: &Headline) -> Step {
        let text = rows[at].text;
        if text.is_empty() || rows[at].role == Role::Source {
            return Step::Stranger;
        }
        if let Some((frame, next)) = frame::read(rows, at) {
            return self.take_frame(frame, next, headline.kind);
        }
        if let Some((entry, next)) = dump_entry(rows, at) {
            self.take_entry(&entry);
            self.take_pass(rows, at..next);
            return Step::Took(next);
        }
        if text.starts_with("SUMMARY: ") && text.contains("Sanitizer") {
            // It names the top frame, which may have been cut off.
            let has_top = self
                .frames
                .first()
                .is_some_and(|frame| frame.index == Some(0));
            if self.summary_row.is_none() && !(has_top && headline.kind == CrashKind::Sanitizer) {
                self.frames.splice(..0, frame::of_summary(rows, at));
            }
            self.summary_row.get_or_insert(at);
            self.stack_is_over = true;
            return Step::Took(at + 1);
        }
        if contains_any(text, &["PLEASE submit", "Stack dump"]) {
            // Until 2019 the dump came after the frames, and the banner last, as the driver's note.
            let is_late = text.contains("note: ") || (text == "Stack dump:" && !self.has_dump);
            let is_second = !self.frames.is_empty() && !is_late;
            if is_second && headline.kind != CrashKind::Sanitizer {
                return Step::Other;
            }
            self.has_dump |= text != "Stack dump:";
            self.take_pass(rows, at..at + 1);
            return Step::Took(at + 1);
        }
        // Markdown and mail take the numbers off the entries, or run the entries together.
        if self.take_pass(rows, at..at + 1) {
            return Step::Took(at + 1);
        }
        if let Some(remark) = remark::read(text) {
            self.signal = self
                .signal
                .take()
                .or(Some(remark.signal).filter(|s| !s.is_empty()));
            self.hinted_tool = self
                .hinted_tool
                .take()
                .or(remark.tool)
                .or_else(|| driver(text));
            return Step::Took(at + 1);
        }
        if let Some(driver) = driver(text) {
            self.hinted_tool.get_or_insert(driver);
            return Step::Took(at + 1);
        }
        if !contains_any(text, start::MARKERS) {
            return Step::Stranger;
        }
        match start::headline(rows, at) {
            // Threads repeat an assertion, and a verifier has many complaints and a conclusion.
            Some(other)
                if other.gist == headline.gist
                    && other.file == headline.file
                    && self.frames.is_empty() =>
            {
                Step::Took(other.rows.end.max(at + 1))
            }
            Some(other) if sanitizer::is_preface(&other) => Step::Took(at + 1),
            // The crash handler allocates, and so meets the same damaged heap.
            Some(_) if self.has_dump && allocator::read(rows, at).is_some() => Step::Took(at + 1),
            Some(_)
                if headline.kind == CrashKind::FatalError
                    && self.frames.is_empty()
                    && is_verifier(text) =>
            {
                Step::Took(at + 1)
            }
            Some(_) => Step::Other,
            None if is_aside(text) => Step::Stranger,
            None => Step::Other,
        }
    }

    fn take_frame(&mut self, frame: Frame, next: usize, kind: CrashKind) -> Step {
        let previous = self.frames.last().and_then(|last| last.index);
        let restarts = frame
            .index
            .zip(previous)
            .is_some_and(|(index, previous)| index < previous);
        self.stack_is_over |= restarts;
        if restarts && kind != CrashKind::Sanitizer {
            return Step::Other;
        }
        if !self.stack_is_over && self.frames.len() < 256 {
            self.frames.push(frame);
        }
        Step::Took(next)
    }

    /// Whether the rows name a running pass.
    fn take_pass(&mut self, rows: &[Row], within: Range<usize>) -> bool {
        let found = within
            .rev()
            .find_map(|at| Some((pass::running(rows, at)?, at)));
        let Some((pass, at)) = found else {
            return false;
        };
        (self.pass, self.pass_row, self.has_dump) = (Some(pass), Some(at), true);
        true
    }

    fn take_entry(&mut self, entry: &str) {
        self.has_dump = true;
        if let Some(command) = entry.strip_prefix("Program arguments:") {
            self.command
                .get_or_insert_with(|| command.trim().to_owned());
            self.tool = self
                .tool
                .take()
                .or_else(|| tool::of_command(command.trim()));
        } else if contains_any(entry, &["parser at end of file", "current parser token"]) {
            self.hinted_tool.get_or_insert_with(|| "clang".into());
        }
    }
}

enum Step {
    /// The row is part of the trace, which goes on at this index.
    Took(usize),

    /// The row says nothing, and the trace may go on after it.
    Stranger,
    /// The row starts another failure.
    Other,
}

/// `2.  Running pass 'X' on function '@f'`, with any rows that it was wrapped onto.
fn dump_entry(rows: &[Row], at: usize) -> Option<(String, usize)> {
    fn entry<'a>(row: &Row<'a>) -> Option<&'a str> {
        let rest = row.text.trim_start_matches(|c: char| c.is_ascii_digit());
        let is_numbered = rest.len() < row.text.len() && starts_with_any(rest, &[". ", ".\t"]);
        let is_known = starts_with_any(row.text, &["Program arguments:", "Running pass"]);
        if is_numbered {
            Some(rest[1..].trim_start())
        } else {
            is_known.then_some(row.text)
        }
    }
    let text = entry(&rows[at])?;
    let is_rest = |(index, row): &(usize, &Row)| {
        entry(row).is_none()
            && !row.is_fence()
            && !starts_with_any(row.text, &["Stack dump", "Exception Code"])
            && frame::parse(row.text, *index).is_none()
    };
    let mut rest = following(rows, at).take(MOST_ROWS).take_while(is_rest);
    let last = if text.starts_with("Program arguments:") {
        // A command fills many rows of a mail. They are all its own if the dump goes on after them.
        let is_argument = |row: &Row| !row.text.contains(": ");
        let is_cut = text.split_whitespace().count() == 3 && rows[at].full.len() >= 80;
        let mut rest = rest.peekable();
        let first = rest
            .peek()
            .map(|(index, _)| *index)
            .filter(|_| text.ends_with(':') || is_cut);
        let last = rest
            .take_while(|(_, row)| is_argument(row))
            .last()
            .map(|(index, _)| index);
        let goes_on = |last: &usize| {
            following(rows, *last)
                .next()
                .is_some_and(|next| !is_rest(&next) && !next.1.is_fence())
        };
        last.filter(goes_on).or(first)
    } else {
        let is_open = text.starts_with("Running") && !contains_any(text, &["' on", "\" on"]);
        rest.next().filter(|_| is_open).map(|(index, _)| index)
    };
    let last = last.unwrap_or(at);
    let joined = unwrapped(&rows[at..=last]);
    Some((
        joined[rows[at].text.len() - text.len()..].to_owned(),
        last + 1,
    ))
}

/// The driver that reports its frontend's death: `clang++: error: clang frontend command failed`.
fn driver(text: &str) -> Option<String> {
    let reports = [
        "frontend command failed",
        "command failed due to signal",
        "note: diagnostic msg",
    ];
    contains_any(text, &reports).then_some(())?;
    // The name stands right before the severity, whatever stands before it.
    let (before, _) = text.split_once(": error").or(text.split_once(": note"))?;
    let name = before.split_whitespace().next_back()?;
    Some(tool::tool_name(name.trim()))
}

/// clang's driver frames its request for files in as many stars as end a lit test.
fn is_in_driver_note(rows: &[Row], at: usize) -> bool {
    rows[at.saturating_sub(2)..at]
        .iter()
        .any(|row| row.text.ends_with("diagnostic msg:"))
}

fn is_verifier(text: &str) -> bool {
    verifier::is_conclusion(text) || contains_any(text, &["Bad machine code", "not dominate"])
}

/// A marked row that starts no failure of another kind.
fn is_aside(text: &str) -> bool {
    !contains_any(text, &["rror:", "rror :"])
        || contains_any(text, &["llvm-symbolizer", "FileCheck error"])
}
