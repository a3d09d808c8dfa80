//! googletest, and libc's test framework, which prints alike.

use botwatch_profile::Profile;

use crate::draft::{Draft, Strength};
use crate::format::{Format, Found};
use crate::landmark::ends_output;
use crate::pattern::{capture, regex, starts_with_any};
use crate::text::{Row, following, preceding};
use crate::{Kind, Status, Test, fingerprint};

pub(super) const FORMAT: Format = Format {
    markers: &["FAIL", ": Failure", "ror:"],
    read,
    landmark: None,
};

const RUN: &str = "[ RUN      ] ";

/// How the message of a failed `EXPECT` starts.
const EXPECTATIONS: &[&str] = &["Expected ", "Expected: ", "Value of: ", "Death test: "];

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let row = &rows[at];
    if let Some(case) = failed_case(row) {
        let mut draft = Draft::new(Kind::Test, row, String::new(), "failed");
        draft.test = Some(Test::new(case, Status::Fail, profile));
        return Found::one(draft.with_strength(Strength::Weak), at + 1);
    }
    // a.cpp:12: Failure        a.cpp:12: FAILURE        a.cpp(12): error: Value of: x
    let inline = match row.text.split_once("): error: ") {
        Some((_, message)) if starts_with_any(message, EXPECTATIONS) => message,
        _ if is_failure_place(row.text) => "",
        _ => return None,
    };
    let mut draft = expectation(rows, at, inline);
    let verdict = following(rows, at)
        .take(40)
        .find(|(_, row)| row.text.starts_with("[ "));
    let started = || preceding(rows, at).find_map(|(_, row)| row.text.strip_prefix(RUN));
    let case = verdict
        .and_then(|(_, row)| failed_case(row))
        .or_else(started);
    draft.test = case.map(|case| Test::new(case, Status::Fail, profile));
    Found::one(draft, at + 1)
}

/// Jenkins and many scripts end a line with the same word, but name no line of a source file.
fn is_failure_place(text: &str) -> bool {
    let place = text
        .strip_suffix(": Failure")
        .or(text.strip_suffix(": FAILURE"));
    // a.cpp:12        a.cpp(12)        unknown file
    let source =
        regex!(r"(?:\.(?:[chm]|cc|cu|[chi]pp|[ch]xx|hh|mm|inc|def)(?::\d+|\(\d+\))|unknown file)$");
    place.is_some_and(|place| source.is_match(place))
}

/// The case in `[  FAILED  ] Suite.Case (3 ms)`.
fn failed_case<'a>(row: &Row<'a>) -> Option<&'a str> {
    let rest = row
        .text
        .strip_prefix('[')?
        .trim_start()
        .strip_prefix("FAILED")?;
    let case = rest
        .trim_start()
        .strip_prefix("] ")?
        .split([' ', ','])
        .next()?;
    case.contains('.').then_some(case)
}

/// The expressions below the place of a failure. Their values vary, so they identify nothing.
fn expectation(rows: &[Row], at: usize, inline: &str) -> Draft {
    let is_over = |row: &Row| {
        ends_output(row) || row.is_fence() || row.text == "--" || row.text.starts_with("[ ")
    };
    let below = rows[at + 1..]
        .iter()
        .take(if inline.is_empty() { 5 } else { 4 });
    let message: Vec<_> = below
        .take_while(|row| !row.is_blank() && !is_over(row))
        .collect();
    let is_value = |text: &&str| starts_with_any(text, &["Which is:", "Actual:"]);
    let texts = [inline]
        .into_iter()
        .chain(message.iter().map(|row| row.text));
    let texts: Vec<_> = texts
        .filter(|text| !text.is_empty() && !is_value(text))
        .collect();
    let wanted = match texts.first() {
        Some(text) if text.starts_with("Expected equality") => 3,
        Some(text) if text.starts_with("Expected: ") && !text.contains(", actual: ") => 2,
        _ => 1,
    };
    let summary = texts[..wanted.min(texts.len())].join(" ");
    let expressions = summary.split(", actual: ").next().unwrap_or_default();
    let identity = fingerprint::literal(expressions);
    let strength = if identity.is_empty() {
        Strength::Weak
    } else {
        Strength::Strong
    };
    Draft::new(Kind::Test, &rows[at], identity, &summary)
        .with_strength(strength)
        .showing(message)
}

/// lit repeats a failure from googletest's JSON report with a bare `file:line` above it.
pub(super) fn reported_expectation(output: &[Row]) -> Option<Draft> {
    let is_place = |row: &Row| regex!(r"^\S+\.\w+:\d+$").is_match(row.text);
    let at = output
        .windows(2)
        .position(|pair| starts_with_any(pair[1].text, EXPECTATIONS) && is_place(&pair[0]))?;
    Some(expectation(output, at, ""))
}

/// Each failed case in a shard's output, with its own rows.
pub(super) fn failed_cases<'r, 'a>(output: &'r [Row<'a>]) -> Vec<(&'a str, &'r [Row<'a>])> {
    let filter = |row: &Row<'a>| capture(regex!(r"--gtest_filter=(\S+)"), row.text);
    let scripts: Vec<_> = (0..output.len())
        .filter(|&at| output[at].text.contains("--gtest_filter="))
        .filter_map(|at| Some((filter(&output[at])?, at.saturating_sub(2))))
        .collect();
    if !scripts.is_empty() {
        let ends = scripts
            .iter()
            .skip(1)
            .map(|(_, start)| *start)
            .chain([output.len()]);
        return scripts
            .iter()
            .zip(ends)
            .map(|((case, at), end)| (*case, &output[*at..end]))
            .collect();
    }
    // A crash leaves no report, only the shard's own output. The last case never finished.
    let starts: Vec<_> = (0..output.len())
        .filter(|&at| output[at].text.starts_with(RUN))
        .collect();
    let ends = starts.iter().skip(1).copied().chain([output.len()]);
    let passes = |row: &Row| starts_with_any(row.text, &["[       OK ]", "[  SKIPPED ]"]);
    let fails = |case: &[Row]| case.iter().any(|row| failed_case(row).is_some());
    let cases = starts
        .iter()
        .zip(ends)
        .map(|(&at, end)| (&output[at..end], end == output.len()));
    cases
        .filter(|(case, is_last)| !case.iter().any(passes) && (*is_last || fails(case)))
        .map(|(case, _)| (&case[0].text[RUN.len()..], case))
        .collect()
}
