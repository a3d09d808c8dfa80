//! The sanitizers' reports.

use super::headline::{Headline, is_mention};
use super::tool;
use crate::pattern::{capture, contains_any, named, regex};
use crate::text::{Row, following};
use crate::{CrashKind, fingerprint};

pub(super) fn read(rows: &[Row], at: usize) -> Option<Headline> {
    let text = rows[at].text;
    if text.contains(": runtime error: ") {
        return undefined_behaviour(text, at);
    }
    text.contains("Sanitizer").then_some(())?;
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
    let check =
        regex!(r#"(?<name>\w*Sanitizer):? CHECK failed: (?<file>\S+):\d+ (?<condition>".*"|.*)"#);
    let found = text
        .contains("CHECK failed")
        .then(|| check.captures(text))??;
    let message = format!("{}: CHECK failed: {}", &found["name"], &found["condition"]);
    let gist = fingerprint::literal(&found["condition"]);
    let mut headline = Headline::new(CrashKind::Sanitizer, &message, gist, at);
    headline.file = Some(found["file"].to_owned());
    Some(headline)
}

/// ==opt==12==ERROR: AddressSanitizer: heap-use-after-free on address 0x50 at pc 0x55
fn report(text: &str, at: usize) -> Option<Headline> {
    let report = regex!(
        r"(?:(?:ERROR|WARNING|FATAL|SUMMARY): ?(?<name>\w+Sanitizer):? ?(?<text>.*)|^(?<dying>\w+Sanitizer):DEADLYSIGNAL)"
    );
    let found = report.captures(text)?;
    let before = &text[..found.get_match().start()];
    let said = named(&found, "text").unwrap_or("deadly signal");
    let problem = problem(said);
    let is_harmless =
        text.contains("WARNING") && !contains_any(text, &["Memory", "Thread", "Numerical"]);
    if is_mention(before) || is_harmless {
        return None;
    }
    let name = named(&found, "name").or(named(&found, "dying"))?;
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
    headline.tool = capture(regex!(r"==([^=\s]+)==\d+=="), before).map(tool::tool_name);
    if text.contains("SUMMARY: ") {
        // The trace's reader takes the frame from it.
        headline.rows = at..at;
    }
    Some(headline)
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
