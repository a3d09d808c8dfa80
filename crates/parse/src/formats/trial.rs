//! Twisted's trial, which Buildbot's own tests use.

use botwatch_profile::Profile;

use super::{python, results};
use crate::Status;
use crate::format::{Format, Found};
use crate::landmark::{Landmark, end_of_scope};
use crate::pattern::{ends_with_any, starts_with_any};
use crate::rerun;
use crate::text::{Row, preceding};

pub(super) const FORMAT: Format = Format {
    markers: &["FAIL", "[ERROR]", "[SUCCESS!", "FailTest", "builtins."],
    read,
    landmark: Some(landmark),
};

const HEADINGS: &[&str] = &["[FAIL]", "[ERROR]", "[SUCCESS!?!]"];
const RULE: &str = "==============================";

fn landmark(text: &str) -> Option<Landmark> {
    text.ends_with(']').then_some(())?;
    if HEADINGS.contains(&text) {
        // Maven prints `[ERROR]` alone too, but only trial's has a rule above it, which `read` checks.
        return Some(Landmark::Failure);
    }
    if progress(text).is_some() {
        return Some(Landmark::Verdict);
    }
    // The tree shows only the last part of a name, and a failure is repeated in full at the end.
    let is_result =
        ends_with_any(text, HEADINGS) || ends_with_any(text, &["[OK]", "[SKIPPED]", "[TODO]"]);
    (is_result && (text.contains(" ... ") || text.rfind('[') == Some(0)))
        .then_some(Landmark::Passed)
}

/// The name in `cart.test.CartTests.test_total ... [FAIL]`, as `--reporter=bwverbose` prints it.
fn progress(text: &str) -> Option<&str> {
    let (name, result) = text.split_once(" ... ")?;
    let is_failure = ["[FAIL]", "[FAILURE]", "[ERROR]"].contains(&result.trim_start());
    (is_failure && is_name(name) && name.contains('.')).then_some(name)
}

fn is_name(text: &str) -> bool {
    let is_part = |c: char| c.is_alphanumeric() || "._".contains(c);
    !text.is_empty() && text.chars().all(is_part)
}

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let head = &rows[at];
    if let Some(name) = progress(head.text) {
        return Found::one(
            results::named(results::test(name, Status::Fail).run_by(rerun::trial), head),
            at + 1,
        );
    }
    HEADINGS.contains(&head.text).then_some(())?;
    preceding(rows, at)
        .next()
        .filter(|(_, row)| row.text.starts_with(RULE))?;
    let is_rule = |row: &Row| starts_with_any(row.text, &[RULE, "------------------------------"]);
    let end = end_of_scope(rows, at + 1, is_rule);
    let block = &rows[at + 1..end];
    // Tests that failed in the same way share a block, and are listed below it.
    let names = block
        .iter()
        .rev()
        .skip_while(|row| row.is_blank())
        .take_while(|row| is_name(row.text));
    let mut names: Vec<_> = names.collect();
    names.reverse();

    let raised = python::raised(block);
    // Failure: twisted.trial.util.DirtyReactorAggregateError: Reactor was unclean.
    let bare = block.iter().find(|row| row.text.starts_with("Failure: "));
    let status = if head.text == "[SUCCESS!?!]" {
        Status::UnexpectedPass
    } else {
        Status::Fail
    };
    let explain = |name: &Row| {
        let test = results::test(name.text, status.clone()).run_by(rerun::trial);
        let mut draft = match (&raised, bare) {
            (Some(raised), _) => {
                let test = results::in_file(test, raised.test_file(), profile);
                results::saying(test, name, raised.row.text).showing(raised.rows())
            }
            (None, Some(row)) => {
                results::saying(test, name, &row.text["Failure: ".len()..]).showing([row])
            }
            (None, None) => results::named(test, name).showing(block.first()),
        };
        draft.in_teardown = raised.as_ref().is_some_and(python::Raised::is_in_teardown);
        draft.covering(head)
    };
    let drafts = names.into_iter().map(explain).collect();
    Some(Found { drafts, end })
}
