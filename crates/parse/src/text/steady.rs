//! Works out a prefix of unknown form from the lines that carry it.
//!
//! Some phrases always start a line. Whatever stands before one is a prefix if the lines around it
//! start alike.

use super::role;
use crate::pattern::{contains_any, ends_with_any, starts_with_any};

/// No prefix is longer than this.
const LONGEST: usize = 160;
/// A text has no more prefixes than this, which bounds the work on each line.
const MOST: usize = 8;

/// Words that take each other's place in a prefix.
const INTERCHANGEABLE: &[&[&str]] = &[
    &[
        "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec",
    ],
    &["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"],
    &["AM", "PM"],
    &[
        "TRACE", "DEBUG", "INFO", "NOTICE", "WARN", "WARNING", "ERROR", "debug", "info", "warn",
    ],
    &["D", "I", "W", "E", "O", "V", "F"],
    &[
        "stdout", "stderr", "out", "err", "STDOUT", "STDERR", "OUT", "ERR",
    ],
];

/// One example of each prefix that a text has.
#[derive(Default)]
pub(super) struct Prefixes<'a>(Vec<&'a str>);

impl<'a> Prefixes<'a> {
    /// Learns from a text's lines, which have lost the prefixes of known form already.
    pub fn of(lines: &[&'a str]) -> Self {
        let mut prefixes = Self::default();
        for (at, line) in lines.iter().enumerate() {
            if prefixes.0.len() == MOST {
                break;
            }
            // Nearly every line without a prefix fails this test.
            let is_alike = |other: &&str| starts_alike(line, other);
            let above = || lines[..at].iter().rev().filter(|line| !line.is_empty());
            let below = || lines[at + 1..].iter().filter(|line| !line.is_empty());
            if line.is_empty() || !above().take(1).chain(below().take(2)).any(is_alike) {
                continue;
            }
            let Some(prefix) = before_line_start(line).or_else(|| through_clock(line)) else {
                continue;
            };
            if prefixes
                .0
                .iter()
                .any(|known| after(known, prefix) == Some(""))
            {
                continue;
            }
            let around = above().take(3).chain(below().take(3));
            let sharing = around.filter(|other| after(prefix, other).is_some());
            if sharing.count() >= if is_label(prefix) { 1 } else { 3 } {
                prefixes.0.push(prefix);
            }
        }
        prefixes
    }

    /// The line without the longest prefix that it has, if it has one.
    pub fn strip<'l>(&self, line: &'l str) -> Option<&'l str> {
        let rests = self.0.iter().filter_map(|prefix| after(prefix, line));
        let rest = rests.min_by_key(|rest| rest.len())?;
        Some(rest.strip_prefix([' ', '\t']).unwrap_or(rest))
    }
}

fn starts_alike(a: &str, b: &str) -> bool {
    let first = |line: &str| line.bytes().find(|byte| *byte != b' ');
    first(a)
        .zip(first(b))
        .is_some_and(|(a, b)| a == b || (a.is_ascii_digit() && b.is_ascii_digit()))
}

/// What stands before the first phrase that always starts a line, if that can be a prefix.
fn before_line_start(line: &str) -> Option<&str> {
    let text = line.trim_start();
    if role::is_quotation(line) || role::is_routine(text.as_bytes()) {
        return None;
    }
    let bytes = &text.as_bytes()[..text.len().min(LONGEST)];
    let follows_break = |at: usize| {
        at == 0 || (bytes[at] != b' ' && matches!(bytes[at - 1], b' ' | b'\t' | b']' | b'>' | b'|'))
    };
    let start = (0..bytes.len()).find(|&at| follows_break(at) && starts_line(&text[at..]))?;
    let prefix = text[..start].trim_end();
    // These are a tool's own words, a list's number, a string in a program, or half of a path.
    let is_text = contains_any(prefix, &["error", "note:", "CHECK", "\"", "`", "\\"])
        || ends_with_any(prefix, &["frame", " from", " at", " in"])
        || (prefix.ends_with('.') && prefix.len() <= 3);
    let has_substance = prefix == "|"
        || (prefix.contains(char::is_alphanumeric) && (is_label(prefix) || prefix.len() > 2));
    (has_substance && !is_text).then_some(prefix)
}

/// The start of a line up to the end of a time of day, which is a prefix whatever follows it.
fn through_clock(line: &str) -> Option<&str> {
    let head = &line.as_bytes()[..line.len().min(LONGEST / 2)];
    // 03:04:05
    let is_clock = |bytes: &[u8]| {
        let is_colon = |at: usize| at % 3 == 2;
        (bytes.iter().enumerate()).all(|(at, b)| {
            if is_colon(at) {
                *b == b':'
            } else {
                b.is_ascii_digit()
            }
        })
    };
    let start = memchr::memchr_iter(b':', head)
        .filter_map(|colon| colon.checked_sub(2))
        .find(|&start| head.get(start..start + 8).is_some_and(is_clock))?;
    let prefix = &line[..start + line[start..].find([' ', '\t'])?];
    let is_text =
        role::is_quotation(line) || contains_any(prefix, &["rror", "FAIL", "\"", "'", "="]);
    (!is_text && prefix.len() <= LONGEST).then_some(prefix)
}

/// Whether a prefix looks like one. Plain words need more lines to vouch for them.
fn is_label(prefix: &str) -> bool {
    prefix.ends_with([']', ':', '|', '>', ')']) || prefix.contains(|c: char| c.is_ascii_digit())
}

/// Whether tools print this text only at the start of a line.
fn starts_line(text: &str) -> bool {
    const PHRASES: &[&str] = &[
        "PLEASE submit a bug",
        "Stack dump",
        "LLVM ERROR: ",
        "UNREACHABLE executed",
        "Assertion failed: ",
        "Exception Code: ",
        "*** Bad machine code",
        "Instruction does not dominate",
        "SUMMARY: ",
        "WARNING: ThreadSanitizer",
        "terminate called ",
        "********************",
        "Exit Code: ",
        "Command Output (",
        "Failed Tests (",
        "-- Testing: ",
        "# | ",
        "# RUN: at line",
        "# executed command: ",
        "FAILED: ",
        "ninja: build stopped",
        "CMake Error",
        "[ RUN      ]",
        "[  FAILED  ]",
        "Traceback (most recent",
        "====================",
        "--- FAIL: ",
        "Test project ",
        "test result: ",
        "Running target ",
        "Expected Fail: ",
        "Test Summary Report",
        "TAP version ",
        "fatal error: error in backend",
        "clang: error: ",
        "clang++: error: ",
        "diff --git ",
        "@@ -",
    ];
    /// Which bytes a phrase can start with. Most words are ruled out by this alone.
    const STARTS_PHRASE: [bool; 256] = {
        let (mut starts, mut at) = ([false; 256], 0);
        while at < PHRASES.len() {
            starts[PHRASES[at].as_bytes()[0] as usize] = true;
            at += 1;
        }
        starts
    };
    let after_digits = |text| str::trim_start_matches(text, |c: char| c.is_ascii_digit());
    match text.as_bytes() {
        // #3 0x00007f
        [b'#', b'0'..=b'9', ..] => after_digits(&text[1..]).trim_start().starts_with("0x"),
        // ==41==ERROR:
        [b'=', b'=', b'0'..=b'9', ..] => after_digits(&text[2..]).starts_with("=="),
        // 2.  Running pass
        [b'0'..=b'9', b'.', b' ' | b'\t', ..] => starts_with_any(
            text[2..].trim_start(),
            &["Program arguments", "Running pass", "<eof> parser"],
        ),
        _ if starts_with_any(text, &["FAIL: ", "PASS: "]) => text.contains(" :: "),
        [first, ..] if STARTS_PHRASE[usize::from(*first)] && starts_with_any(text, PHRASES) => true,
        // a.cpp:1:2: error: text
        _ => text.split_once(' ').is_some_and(|(place, rest)| {
            starts_with_any(rest, &["error: ", "fatal error: "])
                && place.rsplit(':').nth(1).is_some_and(is_number)
                && !place.contains([']', '>', '|'])
        }),
    }
}

fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

/// The rest of a line that starts like `prefix`. Numbers, months and padding may differ.
fn after<'l>(mut prefix: &str, mut line: &'l str) -> Option<&'l str> {
    while !prefix.is_empty() {
        let (wanted, found);
        (wanted, prefix) = split_token(prefix)?;
        (found, line) = split_token(line)?;
        let has_digit = |word: &str| word.bytes().any(|byte| byte.is_ascii_digit());
        let is_alike = wanted == found
            || (is_number(wanted) && is_number(found))
            || (has_digit(wanted) && has_digit(found) && !is_number(wanted) && !is_number(found))
            || INTERCHANGEABLE
                .iter()
                .any(|words| words.contains(&wanted) && words.contains(&found));
        is_alike.then_some(())?;
    }
    Some(line)
}

/// The first word or other character, and what follows it.
fn split_token(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start();
    let word = text.bytes().take_while(u8::is_ascii_alphanumeric).count();
    Some(text.split_at(word.max(text.chars().next()?.len_utf8())))
}
