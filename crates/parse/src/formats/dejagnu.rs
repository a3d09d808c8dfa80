//! DejaGnu, which runs the tests of GCC, GDB and binutils: its console output, `.sum` and `.log`.

use std::borrow::Cow;
use std::collections::HashMap;

use botwatch_profile::Profile;

use super::results::{self, Part, Results, Run};
use crate::draft::Draft;
use crate::format::{Format, Found};
use crate::landmark::Landmark;
use crate::pattern::{ends_with_any, regex, starts_with_any};
use crate::rerun;
use crate::text::Row;
use crate::{Status, Test};

pub(super) const FORMAT: Format = Format {
    markers: &[
        "Test run by",
        "Test Run By",
        ".exp ...",
        "FAIL",
        "XPASS",
        "KPASS",
        "UNRESOLVED",
        "ROR:",
        "Summary ===",
    ],
    read,
    landmark: Some(landmark),
};

/// A line of DejaGnu's own.
enum Line<'a> {
    Start,
    /// `Running testsuite/gdb.base/break.exp ...`
    Script(&'a str),
    /// A name, with its status if it fails.
    Result(&'a str, Option<Status>),
    /// `ERROR: tcl error sourcing testsuite/gdb.base/break.exp.`
    Broken(&'a str),
    /// `=== gdb Summary ===`
    Totals,
}

fn line(text: &str) -> Option<Line<'_>> {
    let failing = |code, status| Some(Line::Result(text.strip_prefix(code)?, Some(status)));
    match text.as_bytes().first()? {
        b'T' => starts_with_any(text, &["Test run by ", "Test Run By "]).then_some(Line::Start),
        b'R' => {
            let script = text.strip_prefix("Running ")?.strip_suffix(" ...")?;
            script.ends_with(".exp").then_some(Line::Script(script))
        }
        b'E' => Some(Line::Broken(
            text.strip_prefix("ERROR: tcl error sourcing ")?
                .trim_end_matches('.'),
        )),
        b'=' => text.ends_with(" Summary ===").then_some(Line::Totals),
        b'F' if text.ends_with(" (timeout)") => failing("FAIL: ", Status::Timeout),
        b'F' => failing("FAIL: ", Status::Fail),
        b'P' | b'X' | b'K' | b'U' => failing("XPASS: ", Status::UnexpectedPass)
            .or_else(|| failing("KPASS: ", Status::UnexpectedPass))
            .or_else(|| failing("UNRESOLVED: ", Status::Unresolved))
            .or_else(|| {
                let codes = [
                    "PASS: ",
                    "XFAIL: ",
                    "KFAIL: ",
                    "UNSUPPORTED: ",
                    "UNTESTED: ",
                ];
                let name = codes.iter().find_map(|code| text.strip_prefix(code))?;
                Some(Line::Result(name, None))
            }),
        _ => None,
    }
}

/// The file that starts a name such as `gcc.dg/a.c -O2 (test for errors)` or `gdb.base/a.exp: run`.
/// Outside a run, only such a name shows that a result is DejaGnu's.
fn file_of(name: &str) -> Option<&str> {
    let (first, rest) = name.split_once(' ')?;
    let file = first.trim_end_matches(':');
    let is_file = file
        .rsplit_once('/')
        .is_some_and(|(_, base)| base.contains('.'))
        && !file.contains(':');
    // automake numbers the cases of a TAP script.
    (is_file && !rest.starts_with(|c: char| c.is_ascii_digit()) && !rest.starts_with("- "))
        .then_some(file)
}

/// An edit to the test or to the compiler moves these numbers, and the failure is still the same.
fn without_line_numbers(name: &str) -> Cow<'_, str> {
    // (test for warnings, line 16)   dg-regexp 28 not found   (internal compiler error: at cp/module.cc:18649)
    regex!(r"(\bline |\bdg-regexp |\.(?:c|cc|h):)[0-9]+").replace_all(name, "$1")
}

fn landmark(text: &str) -> Option<Landmark> {
    Some(match line(text)? {
        Line::Result(name, Some(_)) if file_of(name).is_some() => Landmark::Failure,
        // The name may be automake's or unittest's, or inside a run any words at all.
        Line::Result(name, Some(_)) if name.contains(' ') && !name.starts_with("test") => {
            Landmark::Note
        }
        Line::Result(name, None) if file_of(name).is_some() => Landmark::Passed,
        Line::Result(..) => return None,
        Line::Broken(_) => Landmark::Failure,
        Line::Start | Line::Script(_) | Line::Totals => Landmark::Note,
    })
}

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    match line(rows[at].text)? {
        Line::Result(name, status) => drop(status.and(file_of(name))?),
        Line::Totals => return None,
        _ => {}
    }
    let run = Run::at(rows, at, |row| {
        Some(match line(row.text)? {
            Line::Totals => Part::Close,
            _ => Part::Middle,
        })
    })?;
    let mut results = Results::default();
    let mut script = None;
    let mut names_by_id = HashMap::<String, HashMap<&str, usize>>::new();
    for (head, below) in run.sections(rows) {
        match line(head.text) {
            Some(Line::Script(path)) => script = Some(path),
            Some(Line::Result(name, Some(status))) => {
                let mut test = results::in_file(
                    results::test(name, status),
                    file_of(name).or(script),
                    profile,
                );
                // GDB's suite treats what follows in parentheses as no part of the name.
                test.id = results::id(&without_line_numbers(name.trim_end_matches(" (timeout)")));
                // Checks that differ only in their lines are told apart by their order, so that one more is news.
                test.rerun = script.and_then(|script| rerun::dejagnu(script, &test));
                let alike = names_by_id.entry(test.id.clone()).or_default();
                let next = alike.len() + 1;
                if let nth @ 2.. = *alike.entry(name).or_insert(next) {
                    test.id += &format!(" #{nth}");
                }
                results.add(explain(test, head, below));
            }
            Some(Line::Broken(path)) => {
                let name = path
                    .rsplit_once("testsuite/")
                    .map_or(path, |(_, name)| name);
                let test =
                    results::in_file(results::test(name, Status::Unresolved), Some(path), profile);
                let mut errors = below
                    .iter()
                    .take(3)
                    .filter(|row| row.text.starts_with("ERROR: "));
                let row = errors.next_back().unwrap_or(head);
                results
                    .add(results::saying(test, head, &row.text["ERROR: ".len()..]).showing([row]));
            }
            _ => {}
        }
    }
    run.found(rows, results.drafts)
}

/// A name says which one check failed, and that is all that most logs show, so it is the identity.
fn explain(test: Test, head: &Row, below: &[Row]) -> Draft {
    let outcome = if test.status == Status::Unresolved {
        "unresolved"
    } else {
        "failed"
    };
    let has_details = below
        .first()
        .is_some_and(|row| ends_with_any(row.text, &["Excess errors:"]));
    let details = below.iter().take(if has_details { 4 } else { 0 });
    results::saying(test, head, outcome).showing(details.take_while(|row| !row.is_blank()))
}

#[cfg(test)]
mod tests {
    use super::without_line_numbers;

    #[test]
    fn a_name_keeps_every_number_but_those_of_lines() {
        let name = |line| format!("g++.dg/pr71234.C -std=c++17 -O2 (test for errors, line {line})");
        assert_eq!(
            without_line_numbers(&name(16)),
            without_line_numbers(&name(120))
        );
        assert!(without_line_numbers(&name(16)).starts_with("g++.dg/pr71234.C -std=c++17 -O2 ("));
    }
}
