//! Python's unittest, which lldb's API tests use.

use botwatch_profile::Profile;

use super::python::{self, Raised};
use super::results;
use crate::draft::{Draft, Strength};
use crate::format::{Format, Found};
use crate::landmark::{Landmark, end_of_output};
use crate::pattern::{capture, regex, starts_with_any};
use crate::text::Row;
use crate::{Status, Test, path, unittest_id};

pub(super) const FORMAT: Format = Format {
    markers: &["FAIL", "ROR:"],
    read,
    landmark: Some(landmark),
};

fn landmark(text: &str) -> Option<Landmark> {
    let is_totals = text.starts_with("Ran ") && text.contains(" test") && text.ends_with('s');
    if is_totals || text == "ok" || text.ends_with(" ... ok") {
        return Some(Landmark::Passed);
    }
    let name = (text.strip_prefix("FAIL: ")).or_else(|| text.strip_prefix("ERROR: "))?;
    (starts_with_any(name, &["test", "setUp", "tearDown"]) && name.contains(" ("))
        .then_some(Landmark::Failure)
}

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let row = &rows[at];
    starts_with_any(row.text, &["FAIL: ", "ERROR: "]).then_some(())?;
    // FAIL: test_step (TestStep.Case)        FAIL: LLDB (/bin/clang-arm) :: test_step (TestStep.Case)
    let name = capture(
        regex!(r"^\w+: (?:LLDB \(.*\) :: )?((?:test|setUp|tearDown)[\w.]* \([\w.]+\))"),
        row.text,
    )?;

    let is_next = |row: &Row| starts_with_any(row.text, &["FAIL: ", "ERROR: ", "======"]);
    let end = end_of_output(rows, at + 1, is_next);
    let block = &rows[at..end];
    let test = Test {
        id: results::id(unittest_id(name).as_deref().unwrap_or(name)),
        ..results::test(name, Status::Fail)
    };
    let raised = python::raised(block);
    let file = raised.as_ref().and_then(Raised::test_file);
    let exception = match &raised {
        Some(raised) => block.iter().position(|it| it.number == raised.row.number),
        None => exception_in_cut_trace(block),
    };
    let mut draft = match exception {
        Some(at) => results::saying(test, row, block[at].text).showing(&block[at - 1..=at]),
        None => results::named(test, row),
    };
    draft.test_file = file.map(|file| path::in_repository(file, profile));
    Found::one(draft, at + exception.unwrap_or(0) + 1)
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
