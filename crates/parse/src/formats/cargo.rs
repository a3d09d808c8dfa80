//! `cargo test`, or any other run of Rust's own test harness.

use std::collections::HashMap;

use botwatch_profile::Profile;

use super::panic::RustPanic;
use super::results::{self, Part, Results, Run, after_number};
use crate::Status;
use crate::draft::Draft;
use crate::format::{Format, Found};
use crate::landmark::Landmark;
use crate::pattern::starts_with_any;
use crate::rerun;
use crate::text::Row;

pub(super) const FORMAT: Format = Format {
    markers: &[
        "running ",
        "FAIL",
        " stdout ----",
        "failures:",
        "test result: ",
    ],
    read,
    landmark: Some(landmark),
};

/// A line of the harness's own.
enum Line<'a> {
    /// `running 5 tests`
    Start,
    /// `test tests::adds ... ok`
    Passed,
    /// `test tests::adds ... FAILED`, or under `--quiet`, `tests::adds --- FAILED`.
    Failed(&'a str),
    /// `---- tests::adds stdout ----`
    Output(&'a str),
    /// `failures:` or `successes:`, above the tests' output and again above their names.
    List { has_failures: bool },
    /// `test result: FAILED. 1 passed; 3 failed`
    Totals,
}

fn line(text: &str) -> Option<Line<'_>> {
    if let Some(rest) = text.strip_prefix("test ") {
        if rest.starts_with("result: ") {
            return rest.contains(" passed; ").then_some(Line::Totals);
        }
        return match rest.split_once(" ... ")? {
            (name, "FAILED") => Some(Line::Failed(
                name.trim_end_matches(" - should panic")
                    .trim_end_matches(" - compile fail")
                    .trim_end_matches(" - compile")
                    .trim_end(),
            )),
            (_, result) => {
                (result == "ok" || result.starts_with("ignored")).then_some(Line::Passed)
            }
        };
    }
    if let Some(rest) = text.strip_prefix("running ") {
        return matches!(after_number(rest)?, " test" | " tests").then_some(Line::Start);
    }
    if let Some(rest) = text.strip_prefix("---- ") {
        return Some(Line::Output(rest.strip_suffix(" stdout ----")?));
    }
    match text {
        "failures:" | "successes:" => Some(Line::List {
            has_failures: text == "failures:",
        }),
        _ => Some(Line::Failed(text.strip_suffix(" --- FAILED")?)),
    }
}

fn landmark(text: &str) -> Option<Landmark> {
    Some(match line(text)? {
        Line::Start | Line::Failed(_) | Line::Totals => Landmark::Note,
        Line::Passed => Landmark::Passed,
        Line::Output(_) => Landmark::Failure,
        Line::List { .. } => Landmark::List(|line| line.contains("    ")),
    })
}

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let run = Run::at(rows, at, |row| {
        Some(match line(row.text)? {
            Line::Start => Part::Start,
            Line::Totals => Part::Close,
            _ => Part::Middle,
        })
    })?;
    // Under `--nocapture` a panic stands anywhere in the run, on a thread with its test's name.
    let panics: HashMap<_, _> = (at..run.end)
        .filter_map(|at| RustPanic::at(rows, at))
        .map(|panic| (panic.thread, panic.rows))
        .collect();
    let loose = |name: &str, head: &Row| {
        explain(
            name,
            head,
            panics.get(name).copied().unwrap_or_default(),
            profile,
        )
    };
    let mut results = Results::default();
    let mut in_failures = true;
    let (mut outputs, mut named) = (Vec::new(), Vec::new());
    for (&at, (head, below)) in run.own.iter().zip(run.sections(rows)) {
        match line(head.text) {
            Some(Line::Failed(name)) => named.push((name, head)),
            Some(Line::Output(name)) if in_failures => outputs.push((name, head, below)),
            Some(Line::List { has_failures }) => {
                in_failures = has_failures;
                // Other tools print this word too, so the run must show more than that.
                let is_harness = run.is_closed || run.own.first() != Some(&at);
                let names = below
                    .iter()
                    .take_while(|row| !row.is_blank() && has_failures && is_harness);
                named.extend(names.map(|row| (row.text, row)));
            }
            _ => {}
        }
    }
    for (name, head, below) in outputs {
        results.add(explain(name, head, below, profile));
    }
    for (name, head) in named {
        if !results.contains(name) {
            results.add(loose(name, head));
        }
    }
    // An overflow ends the whole program, so no result follows it.
    let overflows = (run.end..run.limit).filter_map(|at| RustPanic::at(rows, at));
    for panic in overflows
        .filter(|panic| panic.message == "stack overflow")
        .take(1)
    {
        results.add(explain(panic.thread, &panic.rows[0], panic.rows, profile));
    }
    run.found(rows, results.drafts)
}

/// A failed Rust test, from what it printed.
pub(super) fn explain(name: &str, head: &Row, output: &[Row], profile: &Profile) -> Draft {
    let mut test = results::test(name, Status::Fail);
    // src/lib.rs - total (line 1)
    let documented = name.split_once(" - ").map(|(file, _)| file);
    if let Some((item, _)) = name.rsplit_once(" (line ") {
        test.id = results::id(item);
    }
    let test = test.run_by(rerun::cargo);
    let panics = || (0..output.len()).filter_map(|at| RustPanic::at(output, at));
    if let Some(panic) = panics()
        .find(|panic| panic.thread == name)
        .or_else(|| panics().next())
    {
        // A panic inside a dependency says nothing of where the test is.
        let own = panic
            .file
            .filter(|file| !file.contains(".cargo") && !file.starts_with("/rustc/"));
        let test = results::in_file(test, documented.or(own), profile);
        return results::saying(test, head, panic.message)
            .showing(panic.rows)
            .spanning(output);
    }
    let test = results::in_file(test, documented, profile);
    let reasons = [
        "Error: ",
        "note: test did not panic",
        "note: panic did not contain",
    ];
    match output
        .iter()
        .rfind(|row| starts_with_any(row.text, &reasons))
    {
        Some(row) => {
            // Since Rust 1.89 the note ends with the test's place.
            let (message, place) = row
                .text
                .split_once(" as expected at ")
                .unwrap_or((row.text, ""));
            let file = place.split_once(':').map(|(file, _)| file);
            let test = results::in_file(test, documented.or(file), profile);
            let message = message
                .trim_start_matches("note: ")
                .trim_end_matches(" as expected");
            results::saying(test, head, message).showing([row])
        }
        None => results::explained(test, head, "", output, profile),
    }
}
