//! `cargo nextest`, which runs each Rust test in a process of its own and can retry it.

use botwatch_profile::Profile;

use super::cargo;
use super::results::{self, Part, Results, Run, after_number};
use crate::Status;
use crate::format::{Format, Found};
use crate::landmark::Landmark;
use crate::pattern::starts_with_any;
use crate::rerun;
use crate::text::Row;

pub(super) const FORMAT: Format = Format {
    markers: &[
        "FAIL",
        "TIMEOUT",
        "TRY ",
        "FLAKY ",
        "SIGSEGV [",
        "SIGABRT [",
        "SEGV [",
        "ABRT [",
    ],
    read,
    landmark: Some(landmark),
};

enum Outcome {
    Passed,
    PassedOnRetry,
    Failed(Status),
}

/// `TRY 2 FAIL [   0.007s] (1/5) cart tests::adds`
fn result(text: &str) -> Option<(Outcome, &str)> {
    starts_with_any(
        text,
        &[
            "TRY ", "PASS ", "FAIL ", "LEAK ", "FLAKY ", "TIMEOUT ", "SIG",
        ],
    )
    .then_some(())?;
    let attempt = text.strip_prefix("TRY ").and_then(after_number);
    let (word, rest) = attempt.map_or(text, str::trim_start).split_once(' ')?;
    let outcome = match word {
        "PASS" | "LEAK" if attempt.is_some() => Outcome::PassedOnRetry,
        "PASS" | "LEAK" => Outcome::Passed,
        "FLAKY" => Outcome::PassedOnRetry,
        "TIMEOUT" | "TMT" => Outcome::Failed(Status::Timeout),
        "FAIL" | "SIGSEGV" | "SIGABRT" | "SEGV" | "ABRT" => Outcome::Failed(Status::Fail),
        _ => return None,
    };
    let (time, names) = rest.split_once("s] ")?;
    time.contains('[')
        .then_some((outcome, names.rsplit_once(' ')?.1))
}

fn landmark(text: &str) -> Option<Landmark> {
    Some(match result(text)?.0 {
        Outcome::Passed => Landmark::Routine,
        Outcome::PassedOnRetry => Landmark::Note,
        Outcome::Failed(_) => Landmark::Failure,
    })
}

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let run = Run::at(rows, at, |row| match row.text {
        "error: test run failed" => Some(Part::Close),
        text => result(text).map(|_| Part::Middle),
    })?;
    let mut results = Results::default();
    for (head, below) in run.sections(rows) {
        match result(head.text) {
            Some((Outcome::Failed(Status::Fail), name)) => {
                results.add(cargo::explain(name, head, below, profile))
            }
            Some((Outcome::Failed(status), name)) => results.add(results::named(
                results::test(name, status).run_by(rerun::cargo),
                head,
            )),
            Some((Outcome::PassedOnRetry, name)) => {
                results.passed_on_retry(results::test(name, Status::Fail), head)
            }
            _ => {}
        }
    }
    run.found(rows, results.drafts)
}
