//! The sanitizers' reports.

use super::headline::{Headline, is_mention};
use super::{frame, tool};
use crate::pattern::{capture, contains_any, named, regex};
use crate::text::{Row, following, preceding};
use crate::{CrashKind, fingerprint};

/// Stands in for a name that the report does not give.
const UNNAMED: &str = "Sanitizer";

pub(super) fn read(rows: &[Row], at: usize) -> Option<Headline> {
    let text = rows[at].text;
    if text.contains(": runtime error: ") {
        return undefined_behaviour(text, at);
    }
    let has_name = contains_any(text, &["Sanitizer", "libFuzzer"]);
    if !has_name {
        return failed_check(text, at).or_else(|| nameless(text, at));
    }
    let is_report = |row: &Row| row.text.contains("ERROR: ") && row.text.contains("Sanitizer");
    if text.ends_with("DEADLYSIGNAL") && following(rows, at).take(4).any(|(_, row)| is_report(row))
    {
        return None;
    }
    failed_check(text, at).or_else(|| report(text, at))
}

/// a.cpp:512:33: runtime error: signed integer overflow: 1 + 2147483647 cannot be ...
fn undefined_behaviour(text: &str, at: usize) -> Option<Headline> {
    let found = regex!(r"(?<file>\S+?)(?::\d+)*: runtime error: (?<text>.+)").captures(text)?;
    // Go's `panic: runtime error: ` has no place.
    found["file"].contains(['.', '<', '(']).then_some(())?;
    let message = format!("UndefinedBehaviorSanitizer: {}", &found["text"]);
    // Operands follow a colon, and each builder has its own names for types.
    let problem = found["text"].split([':', '\'']).next()?.replace('-', "");
    let mut headline = Headline::new(
        CrashKind::Sanitizer,
        &message,
        fingerprint::message(&problem),
        at,
    );
    headline.clues.catch_all = super::noise::is_library_file(&found["file"]);
    headline.file = Some(found["file"].to_owned());
    Some(headline)
}

/// AddressSanitizer: CHECK failed: a.h:207 "((used)) <= ((limit))" (0xbe, 0x40) (tid=57)
fn failed_check(text: &str, at: usize) -> Option<Headline> {
    let check = regex!(
        r"(?:(?<name>\w*Sanitizer\w*):? |^(?:==\d+==)?:? ?)",
        r#"CHECK failed: (?<file>\S+):\d+ (?<condition>".*"|.*)"#,
    );
    let found = text
        .contains("CHECK failed")
        .then(|| check.captures(text))??;
    let name = named(&found, "name").unwrap_or(UNNAMED);
    let message = format!("{name}: CHECK failed: {}", &found["condition"]);
    let gist = fingerprint::literal(&found["condition"]);
    let mut headline = Headline::new(CrashKind::Sanitizer, &message, gist, at);
    headline.file = Some(found["file"].to_owned());
    Some(headline)
}

/// ==opt==12==ERROR: AddressSanitizer: heap-use-after-free on address 0x50 at pc 0x55
fn report(text: &str, at: usize) -> Option<Headline> {
    let report = regex!(
        r"(?:(?:ERROR|WARNING|FATAL|SUMMARY): ?(?<name>\w*Sanitizer(?:Tool)?|libFuzzer):? ?(?<text>.*)|^(?<dying>\w*Sanitizer\w*):DEADLYSIGNAL)"
    );
    let found = report.captures(text)?;
    let before = &text[..found.get_match().start()];
    let said = named(&found, "text").unwrap_or("deadly signal");
    let is_harmless = text.contains("WARNING")
        && (!contains_any(text, &["Memory", "Thread", "Numerical"])
            || said.starts_with("failed to"));
    if is_mention(before) || is_harmless {
        return None;
    }
    let name = named(&found, "name").or(named(&found, "dying"))?;
    let mut headline = finding(name, said, at);
    headline.tool = capture(regex!(r"==([^=\s]+)==\d+=="), before).map(tool::tool_name);
    if text.contains("SUMMARY: ") {
        // The trace's reader takes the frame from it.
        headline.rows = at..at;
    }
    Some(headline)
}

/// A report's first line from a runtime that has not set its name.
fn nameless(text: &str, at: usize) -> Option<Headline> {
    text.starts_with("==").then_some(())?;
    // ==12==ERROR: heap-use-after-free on address 0x50        ==12==WARNING: : use-of-uninitialized-value
    let report =
        regex!(r"^==(?:\S+==)?\d+== ?(?:ERROR: |WARNING:[: ]+(?<use>use-of))[: ]*(?<text>.*)");
    let found = report.captures(text)?;
    let said = format!(
        "{}{}",
        named(&found, "use").unwrap_or_default(),
        &found["text"]
    );
    Some(finding(UNNAMED, &said, at))
}

/// A report that was cut below its first line, at the line above its stack or at the first frame.
pub(super) fn headless(rows: &[Row], at: usize) -> Option<Headline> {
    let is_frame = |at: usize| frame::parse(rows[at].text, at).is_some();
    let (first, row) = if is_frame(at) {
        preceding(rows, at).next()?
    } else {
        following(rows, at)
            .next()
            .filter(|(next, _)| is_frame(*next))?;
        (at, &rows[at])
    };
    let text = row.text;
    let says = |phrases: &[&str]| contains_any(text, phrases);
    let mut headline = if says(&["irect leak of "]) {
        finding(UNNAMED, "leak", first)
    } else if says(&["READ of size ", "WRITE of size "]) {
        finding(UNNAMED, "bad memory access", first)
    } else if says(&["ead of size ", "rite of size "]) && says(&[" thread"]) {
        finding("ThreadSanitizer", "data race", first)
    } else if says(&["==The signal is caused by", "==Hint: "]) {
        finding(UNNAMED, "SEGV on unknown address", first)
    } else if says(&["Uninitialized value was "]) {
        finding("MemorySanitizer", "use-of-uninitialized-value", first)
    } else {
        nameless(text, first)?
    };
    headline.is_partial = true;
    Some(headline)
}

/// The sanitizer's name is no part of the gist, since a report may lack it.
fn finding(name: &str, said: &str, at: usize) -> Headline {
    let problem = problem(said);
    // The leak checker runs inside several sanitizers, and its summary bears their name.
    let is_leak = problem.contains("leak") && !problem.contains("thread");
    let (name, problem) = if is_leak {
        ("LeakSanitizer", "detected memory leaks")
    } else {
        (name, problem)
    };
    let qualifiers = [" on unknown address", " (potential deadlock)"];
    let qualifier = qualifiers
        .into_iter()
        .find(|qualifier| said.contains(qualifier));
    let message = format!("{name}: {problem}{}", qualifier.unwrap_or_default());
    let gist = fingerprint::message(problem.trim_start_matches("attempting "));
    let mut headline = Headline::new(CrashKind::Sanitizer, &message, gist, at);
    headline.clues.catch_all = true;
    headline
}

/// The kind of error, without the addresses and places that follow it.
fn problem(text: &str) -> &str {
    let rest = regex!(r" on (?:unknown )?(?:address|0x)| \(|:| 0x| at pc| \S*[/\\.]\w| in ");
    rest.find(text)
        .map_or(text, |rest| &text[..rest.start()])
        .trim()
}

/// Whether the headline only says that a report is about to follow.
pub(super) fn is_preface(headline: &Headline) -> bool {
    headline.message.ends_with("deadly signal")
}
