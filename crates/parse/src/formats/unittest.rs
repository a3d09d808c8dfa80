//! Python's unittest, which lldb's API tests use.

use botwatch_profile::Profile;

use super::python::{self, Raised};
use super::results;
use crate::draft::{Draft, Strength};
use crate::format::{Format, Found};
use crate::landmark::{Landmark, end_of_output};
use crate::pattern::{capture, contains_any, regex, starts_with_any};
use crate::rerun;
use crate::text::Row;
use crate::{Status, Test, path, unittest_id};

pub(super) const FORMAT: Format = Format {
    markers: &["FAIL", "ROR:", "Failed example", "ED SUCCESS: "],
    read,
    landmark: Some(landmark),
};

fn landmark(text: &str) -> Option<Landmark> {
    let is_totals = text.starts_with("Ran ") && text.contains(" test") && text.ends_with('s');
    if is_totals || text == "ok" || text.ends_with(" ... ok") {
        return Some(Landmark::Passed);
    }
    let (_, name) = heading(text)?;
    is_name(name).then_some(Landmark::Report(|line| line.contains("File \"")))
}

/// The status in a report's heading, and the words after it.
fn heading(text: &str) -> Option<(Status, &str)> {
    let failed = (text.strip_prefix("FAIL: ")).or_else(|| text.strip_prefix("ERROR: "));
    match failed {
        Some(name) => Some((Status::Fail, name)),
        None => Some((
            Status::UnexpectedPass,
            text.strip_prefix("UNEXPECTED SUCCESS: ")?,
        )),
    }
}

/// Whether the words after `FAIL: ` can only be a name of unittest's.
fn is_name(name: &str) -> bool {
    (starts_with_any(name, &["test", "setUp", "tearDown"]) && name.contains(" ("))
        || contains_any(name, &[" (unittest.loader.", "Doctest: "])
        || name.starts_with("Failure: ")
}

/// Whether the row stands between the two rules that unittest draws around a report's heading.
pub(super) fn is_framed(rows: &[Row], at: usize) -> bool {
    let is_rule =
        |row: &Row, mark: u8| row.text.len() == 70 && row.text.bytes().all(|byte| byte == mark);
    rows[..at].last().is_some_and(|row| is_rule(row, b'='))
        && rows[at + 1..].iter().take(4).any(|row| is_rule(row, b'-'))
}

/// `python -m doctest` names an example's owner above it: `File "cart.py", line 3, in cart.total`.
fn doctest(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let [.., rule, place] = &rows[..at] else {
        return None;
    };
    rule.text.starts_with("**********").then_some(())?;
    let (file, rest) = place
        .text
        .strip_prefix("File \"")?
        .split_once("\", line ")?;
    let test = results::test(rest.split_once(", in ")?.1, Status::Fail);
    let test = test.run_by(|_| rerun::command("python -m doctest {}", &[file]));
    let end = end_of_output(rows, at + 1, |row| row.text.starts_with("*****"));
    let test = results::in_file(test, Some(file), profile);
    let draft = failed_example(test, place, &rows[at..end]);
    let end = at + rows[at..end].partition_point(|row| row.number <= draft.lines.last);
    Found::one(draft, end)
}

/// A doctest's failure, from the report that starts with `Failed example:`.
fn failed_example(test: Test, head: &Row, report: &[Row]) -> Draft {
    let is_next = |row: &Row| row.after_gap || row.text.starts_with("----------");
    let length = report[1..].iter().take_while(|row| !is_next(row)).count();
    let report = &report[..=length];
    let below = |label: &str| {
        let at = report.iter().position(|row| row.text == label)?;
        report.get(at + 1)
    };
    let Some(example) = report.get(1) else {
        return results::named(test, head);
    };
    let raised = below("Exception raised:").and_then(|_| python::raised(report));
    let (outcome, shown) = match raised {
        Some(raised) => (
            format!("raised {}", raised.row.text),
            raised.rows().collect(),
        ),
        None => {
            let values = [below("Got:"), below("Expected:")];
            let [got, expected] = values.map(|row| row.map_or("nothing", |row| row.text));
            let last = values.iter().flatten().map(|row| row.number).max();
            let shown = report.iter().take_while(|row| Some(row.number) <= last);
            (
                format!("gave {got}, not {expected}"),
                Vec::from_iter(shown.take(8)),
            )
        }
    };
    if shown.is_empty() {
        return results::named(test, head).showing(&report[..2]);
    }
    results::saying(test, head, &format!("{} {outcome}", example.text))
        .showing(&report[..2])
        .showing(shown)
}

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let row = &rows[at];
    if row.text == "Failed example:" {
        return doctest(rows, at, profile);
    }
    let (status, heading) = heading(row.text)?;
    if status == Status::UnexpectedPass {
        is_name(heading).then_some(())?;
        return Found::one(results::named(test(heading, status), row), at + 1);
    }
    // test_step (TestStep.Case)        LLDB (/bin/clang-arm) :: test_step (TestStep.Case)
    let usual = regex!(r"^(?:LLDB \(.*\) :: )?((?:test|setUp|tearDown)[\w.]* \([\w.]+\))");
    // A subtest's parameters follow the name.
    let any = || capture(regex!(r"^(.+? \(\w+\.\S+\))(?: [(\[].*)?$"), heading).unwrap_or(heading);
    let name = capture(usual, heading)
        .or_else(|| (is_framed(rows, at) || heading.contains(" (unittest.loader.")).then(any))?;
    let is_next = |row: &Row| starts_with_any(row.text, &["FAIL: ", "ERROR: ", "======"]);
    let end = end_of_output(rows, at + 1, is_next);
    let block = &rows[at..end];
    let test = test(name, status);
    let raised = python::raised(block);
    let file = raised.as_ref().and_then(Raised::test_file);
    let exception = match &raised {
        Some(raised) => block.iter().position(|it| it.number == raised.row.number),
        None => exception_in_cut_trace(block),
    };
    // Every doctest that fails raises the same exception, and the reason follows it.
    let example = (block.iter().position(|row| row.text == "Failed example:"))
        .filter(|_| exception.is_some_and(|at| block[at].text.contains("Failed doctest test")));
    let mut draft = match (example, exception) {
        (Some(at), _) => failed_example(test, row, &block[at..]),
        (_, Some(at)) => results::saying(test, row, block[at].text).showing(&block[at - 1..=at]),
        _ => results::named(test, row),
    };
    draft.in_teardown = raised.as_ref().is_some_and(Raised::is_in_teardown);
    draft.test_file = file.map(|file| path::in_repository(file, profile));
    Found::one(draft, at + exception.unwrap_or(0) + 1)
}

/// The test with a name such as `test_total (test_cart.Cart)`.
pub(super) fn test(name: &str, status: Status) -> Test {
    Test {
        id: results::id(unittest_id(name).as_deref().unwrap_or(name)),
        ..results::test(name, status).run_by(rerun::unittest)
    }
}

/// Where the exception stands below a traceback whose frames were cut or wrapped.
fn exception_in_cut_trace(block: &[Row]) -> Option<usize> {
    // AssertionError: 3 != 5        pexpect.exceptions.TIMEOUT: Timeout exceeded.
    let exception = regex!(r"^[\w.]*(?:Error|Exception|TIMEOUT|EOF)(?::|$)");
    let heading = block
        .iter()
        .position(|row| row.text.starts_with("Traceback"))?;
    (heading..block.len()).find(|&at| exception.is_match(block[at].text))
}

/// Keeps a method's name in its draft when another runner's test, such as a file of lit's, takes the
/// draft over. Two methods of one file that raise the same exception are two faults.
pub(crate) fn name_method(draft: &mut Draft) {
    let test = draft
        .test
        .as_ref()
        .filter(|_| draft.strength == Strength::Strong);
    let name = test
        .map(|test| &test.name)
        .filter(|name| unittest_id(name).is_some());
    let Some((method, _)) = name.and_then(|name| name.split_once(' ')) else {
        return;
    };
    // lldb runs one method once for each kind of debug information, and which kinds varies.
    let method = regex!(r"_(?:dwarf|dwo|dsym|gmodules|pdb)$").replace(method, "");
    draft.identity = format!("{method} {}", draft.identity);
    draft.summary = format!("{method}: {}", draft.summary);
}
