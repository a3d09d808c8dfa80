//! Turns a message or a log into rows: lines without the marks of how they travelled.

pub(crate) mod prefix;
mod role;
mod steady;
pub(crate) mod transport;

use crate::Line;
use crate::pattern::{ends_with_any, starts_with_any};
pub(crate) use role::{Role, is_routine};

/// The rest of a longer line is not read.
const LONGEST_ROW: usize = 32 << 10;

/// One line, without quote marks, timestamps or lit's `# | `.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Row<'a> {
    pub number: u64,
    /// With its indentation.
    pub full: &'a str,
    /// Without it.
    pub text: &'a str,
    pub role: Role,
    /// The prefix that was worked out from the lines around it, if any.
    pub label: &'a str,
    /// It stood behind a mail's `>`.
    pub quoted: bool,
    /// `full` with the `>` that stood just before it. Formats read past that mark, but programs print it
    /// too, so it is shown unless [`hide_quote_marks`] finds it to be a mail's.
    pub marked: Option<&'a str>,
    pub shows_mark: bool,
    /// It stood behind lit's `# | `, so a test's command printed it.
    pub piped: bool,
    /// The lines before it were not kept.
    pub after_gap: bool,
    /// Set by [`formats::read`](crate::formats::read), from the runners' landmarks.
    pub boundary: Boundary,
}

/// Whether a row starts or ends some program's output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Boundary {
    None,
    /// It is a line of a runner that can itself run inside a build job or a lit test.
    Inner,
    /// It starts or ends a step, a build job or a lit test.
    Outer,
}

impl Row<'_> {
    pub fn is_blank(&self) -> bool {
        self.text.is_empty()
    }

    pub fn indent(&self) -> usize {
        self.full.len() - self.full.trim_start().len()
    }

    pub fn is_fence(&self) -> bool {
        starts_with_any(self.text, &["```", "~~~"]) && !self.text.starts_with("~~~~")
    }

    pub fn line(&self) -> Line {
        Line {
            number: self.number,
            text: clip(
                self.marked.filter(|_| self.shows_mark).unwrap_or(self.full),
                1000,
            ),
        }
    }
}

/// Splits runs of lines, each given with the number of its first, into rows.
pub(crate) fn rows<'a>(runs: impl IntoIterator<Item = (u64, &'a str)>) -> Vec<Row<'a>> {
    let runs = Vec::from_iter(runs);
    let lines = |(_, text): &(u64, &str)| memchr::memchr_iter(b'\n', text.as_bytes()).count() + 1;
    let mut rows: Vec<Row> = Vec::with_capacity(runs.iter().map(lines).sum());
    for (first, text) in runs {
        for (number, line) in (0..).map(|n| first.saturating_add(n)).zip(text.lines()) {
            let stripped = prefix::strip(&line[..line.floor_char_boundary(LONGEST_ROW)]);
            let after_gap = rows
                .last()
                .is_some_and(|last| last.number != number.wrapping_sub(1));
            rows.push(Row {
                number,
                full: stripped.text.trim_end(),
                text: "",
                label: "",
                role: Role::Output,
                quoted: stripped.quoted,
                marked: stripped.marked.map(str::trim_end),
                shows_mark: true,
                piped: stripped.piped,
                after_gap,
                boundary: Boundary::None,
            });
        }
    }
    // What a test printed is its own, however steadily it starts.
    let own = |row: &Row<'a>| if row.piped { "#" } else { row.full };
    let prefixes = steady::Prefixes::of(&rows.iter().map(own).collect::<Vec<_>>());
    let mut roles = role::Roles::default();
    for row in &mut rows {
        if let Some(rest) = prefixes.strip(own(row)) {
            let stripped = prefix::strip(rest);
            row.label = &own(row)[..own(row).len() - rest.len()];
            (row.full, row.marked, row.piped) = (stripped.text, stripped.marked, stripped.piped);
        }
        (row.role, row.full) = roles.next(row.full, row.after_gap);
        row.text = without_code_span(row.full.trim_start());
    }
    rows
}

/// For a message, in which `>` quotes text. A lone mark with plain text right below it is a program's own,
/// as where pytest or Jest points at a line of source.
pub(crate) fn hide_quote_marks(rows: &mut [Row]) {
    let is_plain = |row: &Row| !row.quoted && !row.is_blank();
    for at in 0..rows.len() {
        let above = rows[..at].last();
        rows[at].shows_mark =
            rows.get(at + 1).is_some_and(is_plain) && above.is_none_or(|it| !it.quoted);
    }
}

/// People put a one-line message between backticks. glibc's assertion has one of its own inside.
fn without_code_span(text: &str) -> &str {
    let inner = text.trim_matches('`');
    let is_span = text.starts_with('`') && text.ends_with('`') && !inner.is_empty();
    if is_span && inner.matches('`').count() < 2 {
        inner
    } else {
        text
    }
}

/// The rows after `at` that are not blank, up to the next gap, with their indices.
pub(crate) fn following<'r, 'a>(
    rows: &'r [Row<'a>],
    at: usize,
) -> impl Iterator<Item = (usize, &'r Row<'a>)> {
    (at + 1..)
        .zip(&rows[at + 1..])
        .take_while(|(_, row)| !row.after_gap)
        .filter(|(_, row)| !row.is_blank())
}

/// How far back a format may look. The scanner keeps as many lines before each marker.
pub(crate) const LOOK_BACK: usize = 12;

/// The rows before `at` that are not blank, nearest first, back to the last gap.
pub(crate) fn preceding<'r, 'a>(
    rows: &'r [Row<'a>],
    at: usize,
) -> impl Iterator<Item = (usize, &'r Row<'a>)> {
    (at.saturating_sub(LOOK_BACK)..at)
        .rev()
        .take_while(|&index| !rows[index + 1].after_gap)
        .map(|index| (index, &rows[index]))
        .filter(|(_, row)| !row.is_blank())
}

/// The row at `at` and the next rows that are not blank, for a pattern that spans lines.
pub(crate) struct Window {
    /// The rows' texts, each followed by a newline.
    pub text: String,
    indices: Vec<usize>,
}

impl Window {
    const ROWS: usize = 8;

    pub fn at(rows: &[Row], at: usize) -> Self {
        let below = following(rows, at).map(|(index, _)| index);
        let indices = Vec::from_iter([at].into_iter().chain(below).take(Self::ROWS));
        let text = String::from_iter(indices.iter().flat_map(|&index| [rows[index].text, "\n"]));
        Self { text, indices }
    }

    /// The index of the first row after a match that ends at this offset in the text.
    pub fn end_of(&self, offset: usize) -> usize {
        let matched = self.text[..offset].trim_end_matches('\n');
        self.indices[matched.matches('\n').count()] + 1
    }
}

/// Joins rows that were one line. Mail wraps at a space before column 80; a terminal wraps later,
/// anywhere.
pub(crate) fn unwrapped(rows: &[Row]) -> String {
    const WHOLE_WORDS: &[&str] = &[
        ",",
        ";",
        "=",
        "&&",
        "||",
        " void",
        " bool",
        " int",
        " auto",
        " const",
        " static",
        " virtual",
        " unsigned",
        " in",
        " at",
        " on",
        " file",
        " function",
        " line",
        "Assertion",
    ];
    let mut joined = String::new();
    let mut mid_word = true;
    for row in rows.iter().filter(|row| !row.is_blank()) {
        if !mid_word || (row.full.starts_with(' ') && !joined.is_empty()) {
            joined.push(' ');
        }
        joined.push_str(row.text);
        let ends_label = row.text.ends_with(':') && !row.text.ends_with("::");
        mid_word = row.full.len() >= 80 && !ends_label && !ends_with_any(row.text, WHOLE_WORDS);
    }
    joined
}

/// At most `limit` bytes of the text, with an ellipsis if that is not all.
pub(crate) fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(limit)])
}
