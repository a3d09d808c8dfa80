//! Picks the lines that most likely say why a step failed, where no format knows its log.
//!
//! Each line is scored by its words and by how near the end it is. The best few are shown with the
//! line below each, and so are the step's last words, since a tool that stops says why.

use std::collections::HashSet;

use botwatch_profile::Profile;

use crate::formats::rule_for;
use crate::pattern::{contains_any, starts_with_any};
use crate::text::{self, Role, Row, clip, transport};
use crate::{Failure, Kind, Line, Lines, Passage, Signature, fingerprint};

/// How many lines are shown in all.
const SHOWN: usize = 10;
/// How many of them are the step's last words.
const LAST_WORDS: usize = 3;
/// How much of a line is scored.
const LONGEST: usize = 300;

/// Words that announce a failure.
const ALARMS: &[&str] = &[
    "error",
    "errors",
    "err",
    "fatal",
    "fail",
    "failed",
    "fails",
    "failing",
    "failure",
    "failures",
    "panic",
    "exception",
    "abort",
    "aborted",
    "crashed",
    "critical",
];
/// Words that say what is wrong.
const COMPLAINTS: &[&str] = &[
    "cannot",
    "can't",
    "couldn't",
    "unable",
    "denied",
    "refused",
    "forbidden",
    "missing",
    "invalid",
    "illegal",
    "unknown",
    "unrecognized",
    "undefined",
    "unexpected",
    "unresolved",
    "unsupported",
    "expected",
    "assert",
    "assertion",
    "mismatch",
    "conflict",
    "violation",
    "timeout",
    "killed",
    "exceeded",
    "broken",
    "incorrect",
    "wrong",
];
const PHRASES: &[&str] = &[
    "could not",
    "not found",
    "no such",
    "does not",
    "did not",
    "is not ",
    "was not ",
    "not be ",
    "timed out",
];
/// Marks that runners put before a failed test.
const CROSSES: &[&str] = &["✗", "✘", "✖", "✕", "×", "❌", "[-]", "not ok"];
const TICKS: &[&str] = &["✓", "✔", "√", "[+]", "ok ", "pass", "--- pass", "[ok]"];
/// What tools say as they pass on a failure from below, or give advice about one.
const RELAYS: &[&str] = &[
    ": *** [",
    "exit code",
    "exit status",
    "exited with",
    "non-zero",
    "build failed",
    "build failure",
    "total time",
    "for more ",
    "more information",
    "re-run ",
    "rerun ",
    "run with ",
    "complete log",
    "log of this run",
    "additional logging",
    "problem with npm",
    "errno ",
    "elifecycle",
    "see above",
    "[help 1]",
    "stack trace",
    "stacktrace",
    "recipe for target",
    "the command \"",
];
/// What Buildbot's worker adds around a command's own output.
const HEADERS: &[&str] = &[
    "program finished with",
    "elapsedTime=",
    "process killed by",
    "in dir ",
    "watching logfiles",
    "argv: ",
    "using PTY:",
    "@@@",
];

/// Whether these failures of a log say why its step failed.
pub fn is_explained(failures: &[Failure]) -> bool {
    failures.iter().any(|failure| failure.kind != Kind::Other)
}

/// Whether a log's last lines say outright that it failed, for a log whose exit status is not known.
pub(crate) fn ends_in_failure(passages: &[Passage]) -> bool {
    let Some(last) = passages.last() else {
        return false;
    };
    let log = transport::legible(&last.text);
    let says_so = |row: &Row| {
        let text = lowered(row);
        let has_status = ["exit code ", "exit status ", "exited with code "]
            .iter()
            .any(|words| {
                let after = text.split_once(words).map(|(_, after)| after);
                after.is_some_and(|after| after.starts_with(|c| matches!(c, '-' | '1'..='9')))
            });
        let is_shouted = contains_any(row.text, &["FAIL", "ERROR", "FATAL"])
            || contains_any(&text, &["error:", "fatal:"]);
        has_status
            || contains_any(
                &text,
                &[
                    ": *** ",
                    "build stopped",
                    "build failed",
                    "build failure",
                    "segmentation fault",
                ],
            )
            || (is_shouted && score(row) >= 2.0)
    };
    let rows = text::rows([(last.first_line, &*log)]);
    rows.iter().rev().take(SHOWN).any(says_so)
}

/// The one weak failure of kind [`Kind::Other`] for a failed step whose log no format explains.
///
/// Its title and signature come from the best line alone, so they are the same for any step that
/// fails with that line. A log without any words gives [`Failure::unexplained`].
pub fn likeliest(passages: &[Passage], step_name: &str, profile: &Profile) -> Failure {
    let texts: Vec<_> = passages
        .iter()
        .map(|p| transport::legible(&p.text))
        .collect();
    let runs = passages
        .iter()
        .zip(&texts)
        .map(|(passage, text)| (passage.first_line, &**text));
    let mut rows = text::rows(runs);
    let has_words = |row: &Row| row.text.bytes().filter(u8::is_ascii_alphanumeric).count() > 2;
    rows.retain(|row| has_words(row) && !starts_with_any(row.text, HEADERS));
    // No rule has found a failure, so a line that a rule matches is to be ignored.
    rows.retain(|row| rule_for(row.marked, row.text, profile).is_none());
    let ranked = ranked(&rows);
    let Some(best) = ranked.first().map(|at| &rows[*at]).or(rows.last()) else {
        return Failure::unexplained(step_name);
    };

    let last_words = (0..rows.len()).rev().filter(|&at| !is_aside(&rows[at]));
    let high = score(best).max(3.0);
    // Later failures often follow from the first.
    let first_alike = rows.iter().position(|row| score(row) >= high);
    let with_next = ranked.iter().flat_map(|&at| [at, at + 1]);
    let candidates = (ranked.iter().copied().take(1))
        .chain(first_alike)
        .chain(last_words.clone().take(LAST_WORDS))
        .chain(with_next)
        .chain(last_words)
        .chain((0..rows.len()).rev());
    let mut seen = HashSet::new();
    let shown = candidates.filter(|&at| at < rows.len() && seen.insert(rows[at].text));
    let mut decisive: Vec<_> = shown.take(SHOWN).map(|at| rows[at].line()).collect();
    decisive.sort_by_key(|line| line.number);

    let signature = Signature::of(&["likeliest", &fingerprint::message(best.text)]);
    let number = |line: Option<&Line>| line.map_or(best.number, |line| line.number);
    Failure {
        signature,
        cause: signature,
        title: clip(best.text, 240),
        lines: Lines {
            first: number(decisive.first()),
            last: number(decisive.last()),
        },
        decisive,
        ..Failure::unexplained(step_name)
    }
}

/// The rows that hint at a failure, best first. Of rows that differ only in numbers, one is kept.
fn ranked(rows: &[Row]) -> Vec<usize> {
    let scored = rows.iter().enumerate().filter_map(|(at, row)| {
        // A program that rejects its arguments says why, and then how it is used.
        let is_usage = |row: &Row| starts_with_any(row.text, &["usage:", "Usage:", "Synopsis:"]);
        let bonus = if rows.get(at + 1).is_some_and(is_usage) {
            3.0
        } else {
            0.0
        };
        let score = Some(score(row) + bonus).filter(|score| *score > 0.0)?;
        let distance = (rows.len() - at) as f32;
        Some((score - 0.4 * (distance + 8.0).log2(), at))
    });
    let mut scored: Vec<_> = scored.collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut seen = HashSet::new();
    let ranked = scored.into_iter().map(|(_, at)| at);
    let distinct = ranked.filter(|&at| seen.insert(fingerprint::message(rows[at].text)));
    distinct.take(SHOWN).collect()
}

fn lowered(row: &Row) -> String {
    row.text[..row.text.floor_char_boundary(LONGEST)].to_ascii_lowercase()
}

/// Whether a row is progress, a stack frame or a tool's relay of a failure, and so no cause.
fn is_aside(row: &Row) -> bool {
    let text = lowered(row);
    row.role == Role::Routine
        || is_frame(&text)
        || contains_any(&text, RELAYS)
        || starts_with_any(&text, TICKS)
}

fn is_frame(text: &str) -> bool {
    let unlabelled = text.split_once("] ").filter(|_| text.starts_with('['));
    let text = unlabelled.map_or(text, |(_, rest)| rest.trim_start());
    starts_with_any(text, &["at ", "from /", "file \"", "# /", "# ./", "... "])
}

/// How much a row's own words suggest that it is the cause. Zero or less means not at all.
fn score(row: &Row) -> f32 {
    let text = lowered(row);
    if row.role == Role::Routine
        || starts_with_any(&text, TICKS)
        || starts_with_any(&text, &["$ ", "+ "])
    {
        return 0.0;
    }
    // A word inside a path, a flag or a longer name announces nothing.
    let pieces = text.split([' ', '\t', ':', '[', ']', '(', ')', ',', '=']);
    let words: Vec<_> = (pieces.map(|word| word.trim_matches(['.', '!', '*', ';'])))
        .filter(|word| !word.is_empty())
        .collect();
    let is_denied = |at: usize| {
        let before = at.checked_sub(1).map(|before| words[before]);
        matches!(before, Some("0" | "no" | "without" | "expected"))
            || words.get(at + 1) == Some(&"0")
    };
    let is_alarm = |at: &usize| {
        let word = words[*at];
        let is_class =
            !word.starts_with('-') && (word.ends_with("error") || word.ends_with("exception"));
        (ALARMS.contains(&word) || (is_class && text.contains(&format!("{word}:"))))
            && !is_denied(*at)
    };
    let alarm = (0..words.len()).find(is_alarm);
    let is_shouted = contains_any(row.text, &["FAIL", "ERROR", "FATAL"]) || text.contains("error:");
    let complains =
        words.iter().any(|word| COMPLAINTS.contains(word)) || contains_any(&text, PHRASES);
    let signs = [
        (alarm.is_some(), 2.0),
        (alarm.is_some_and(|at| at < 2 || is_shouted), 1.0),
        (starts_with_any(&text, CROSSES), 3.5),
        (row.text.contains("** FAILED"), 1.5),
        (complains, 1.5),
        (has_place(&text), 1.5),
        (
            contains_any(&text, &["warning", "[warn", "warn ", "deprecat"]),
            -1.25,
        ),
        (
            contains_any(&text, &["xfail", "ignored", "retrying", "skip"]),
            -1.5,
        ),
        (contains_any(&text, RELAYS), -2.5),
        (is_frame(&text), -2.5),
    ];
    signs
        .iter()
        .filter(|(holds, _)| *holds)
        .map(|(_, weight)| weight)
        .sum()
}

/// Whether a line names a place in a file, as `a.c:12`, `a.cs(12,3)` or `line 12` do.
fn has_place(text: &str) -> bool {
    let before_number = |at: usize| text[at..].starts_with(|c: char| c.is_ascii_digit());
    let after_file = |at: usize| {
        let extension = text[..at].trim_end_matches(|c: char| c.is_ascii_alphabetic());
        extension.len() < at && extension.ends_with('.')
    };
    let mut marks = text.match_indices([':', '(']);
    (marks.any(|(at, _)| before_number(at + 1) && after_file(at)) && !text.contains("://"))
        || text
            .match_indices(" line ")
            .any(|(at, word)| before_number(at + word.len()))
}
