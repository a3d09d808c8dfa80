//! CPython's regrtest, which runs each module of tests and can run the failed ones again.
//!
//! A failure is a case where the log shows unittest's report of it, and otherwise its module.

use std::collections::{HashMap, HashSet};

use botwatch_profile::Profile;

use super::results::{self, Part, Run, after_number};
use super::tools::read_output;
use crate::Status;
use crate::draft::{Draft, Strength};
use crate::format::{Format, Found};
use crate::landmark::Landmark;
use crate::pattern::{contains_any, starts_with_any};
use crate::rerun;
use crate::text::Row;

pub(super) const FORMAT: Format = Format {
    markers: &[
        "random seed",
        "== CPython",
        " failed (",
        "non-zero exit",
        "timed out (",
        "failed --",
        "crashed --",
        "Re-running ",
        "t failed:",
        "ts failed:",
        "failed again:",
        "re-run test",
        "execution env",
        "Tests result",
        "Result: ",
    ],
    read,
    landmark: Some(landmark),
};

/// A line of regrtest's own.
enum Line<'a> {
    Start,
    /// `[2/9/1] test_os failed (1 error)`: the module whose output follows, and what is said of it.
    Progress(&'a str, &'a str),
    /// `test test_os crashed -- Traceback (most recent call last):`
    Complaint(&'a str),
    List(List),
    /// `== Tests result: FAILURE then SUCCESS ==`, and whether it is the run's last line.
    Result(&'a str, bool),
}

#[derive(PartialEq)]
enum List {
    Failed,
    Rerun,
    ChangedEnvironment,
}

fn line(text: &str) -> Option<Line<'_>> {
    // 0:00:01 load avg: 4.66 [1/3] test_os
    let text = match text.split_at_checked(8) {
        Some((time, rest)) if time.as_bytes()[1] == b':' && time.ends_with(' ') => rest,
        _ => text,
    };
    let text = match text.strip_prefix("load avg: ") {
        Some(rest) => rest.split_once(' ')?.1,
        None => text,
    };
    match text.as_bytes().first()? {
        b'[' => {
            let is_count = |c: char| c.is_ascii_digit() || " /".contains(c);
            let rest = text[1..].trim_start_matches(is_count).strip_prefix("] ")?;
            let (module, remark) = rest.split_once(' ').unwrap_or((rest, ""));
            is_module(module).then_some(Line::Progress(module, remark))
        }
        b'0'..=b'9' => match after_number(text)?
            .trim_start_matches(" tests")
            .trim_start_matches(" test")
        {
            " failed:" | " failed again:" => Some(Line::List(List::Failed)),
            " re-run test:" | " re-run tests:" => Some(Line::List(List::Rerun)),
            rest => (rest.starts_with(" altered the execution"))
                .then_some(Line::List(List::ChangedEnvironment)),
        },
        b'R' if text.contains(" in verbose mode") => {
            let rest = text
                .strip_prefix("Re-running ")?
                .trim_start_matches("test '");
            let module = rest.split([' ', '\'']).next()?;
            is_module(module).then_some(Line::Progress(module, "again"))
        }
        b't' => {
            let (module, rest) = text.strip_prefix("test ")?.split_once(' ')?;
            let complains = starts_with_any(rest, &["failed", "crashed"]);
            (is_module(module) && complains).then_some(Line::Complaint(module))
        }
        _ if starts_with_any(text, &["Using random seed", "== CPython "]) => Some(Line::Start),
        _ => {
            let last =
                (text.strip_prefix("Result: ")).or_else(|| text.strip_prefix("Tests result: "));
            let result =
                last.or_else(|| text.strip_prefix("== Tests result: ")?.strip_suffix(" =="))?;
            let is_known = starts_with_any(
                result,
                &["SUCCESS", "FAILURE", "ENV CH", "INTERRUPTED", "NO TEST"],
            );
            is_known.then_some(Line::Result(result, last.is_some()))
        }
    }
}

fn is_module(word: &str) -> bool {
    starts_with_any(word, &["test_", "test."]) && !word.contains(['/', ':'])
}

/// Whether a progress line says that its own module failed. A changed environment fails a run only
/// under an option, so the run's result decides that.
fn has_failed(remark: &str) -> bool {
    starts_with_any(
        remark,
        &[
            "failed",
            "crashed",
            "timed out",
            "worker ",
            "process crashed",
        ],
    ) && !remark.contains("(env changed)")
}

fn landmark(text: &str) -> Option<Landmark> {
    Some(match line(text)? {
        Line::Progress(_, remark) if has_failed(remark) || remark == "again" => Landmark::Failure,
        Line::Progress(_, remark) if contains_any(remark, &[" failed", "(env changed)"]) => {
            Landmark::Verdict
        }
        Line::Progress(..) => Landmark::Routine,
        Line::Complaint(_) => Landmark::Verdict,
        Line::List(_) => Landmark::List(|line| line.contains("test") || line.contains("        ")),
        Line::Start | Line::Result(..) => Landmark::Note,
    })
}

/// One time that a module was run.
struct Attempt<'r, 'a> {
    head: &'r Row<'a>,
    output: Vec<Row<'a>>,
}

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let run = Run::at(rows, at, |row| {
        Some(match line(row.text)? {
            Line::Result(_, true) => Part::Close,
            _ => Part::Middle,
        })
    })?;
    let mut attempts: HashMap<&str, Vec<Attempt>> = HashMap::new();
    // Every module that has failed, with the first row that says so, and those that still have.
    let mut ever_failed: Vec<(&str, &Row)> = Vec::new();
    let mut failing = HashSet::new();
    let mut reasons = HashMap::new();
    let mut result = "";
    for (head, below) in run.sections(rows) {
        let mut failed = Vec::new();
        match line(head.text) {
            Some(Line::Progress(module, remark)) => {
                let attempts = attempts.entry(module).or_default();
                attempts.push(Attempt {
                    head,
                    output: below.to_vec(),
                });
                if has_failed(remark) {
                    failed.push((module, head));
                } else if remark.starts_with("passed") {
                    failing.remove(module);
                }
            }
            Some(Line::Complaint(module)) => {
                let attempts = attempts.entry(module).or_default();
                if attempts.is_empty() {
                    attempts.push(Attempt {
                        head,
                        output: Vec::new(),
                    });
                }
                if let Some(attempt) = attempts.last_mut() {
                    attempt.output.extend([head].into_iter().chain(below));
                }
                failed.push((module, head));
            }
            Some(Line::List(List::Rerun)) => ever_failed.extend(listed(below)),
            Some(Line::List(List::ChangedEnvironment)) if !result.contains("ENV CH") => {}
            Some(Line::List(list)) => {
                if list == List::Failed && !result.contains("ENV CH") {
                    failing.clear();
                }
                failed.extend(listed(below));
                for pair in below.windows(2).take_while(|pair| !pair[1].is_blank()) {
                    reasons.extend(
                        pair[0]
                            .text
                            .strip_suffix(':')
                            .map(|module| (module, &pair[1])),
                    );
                }
            }
            Some(Line::Result(text, _)) => {
                result = text;
                if text.ends_with("SUCCESS") {
                    failing.clear();
                }
            }
            Some(Line::Start) | None => {}
        }
        failing.extend(failed.iter().map(|(module, _)| *module));
        ever_failed.extend(failed);
    }

    let mut seen = HashSet::new();
    ever_failed.retain(|(module, _)| seen.insert(*module));
    let drafts = ever_failed.into_iter().flat_map(|(module, head)| {
        let attempts = attempts.get(module).map_or(&[][..], Vec::as_slice);
        let mut drafts = explain(module, head, attempts, failing.contains(module), profile);
        if let ([draft], Some(&reason)) = (&mut drafts[..], reasons.get(module))
            && let Some(test) = draft
                .test
                .clone()
                .filter(|_| draft.strength < Strength::Strong)
        {
            *draft = results::saying(test, head, reason.text).showing([reason]);
        }
        for test in drafts.iter_mut().flat_map(|draft| &mut draft.test) {
            test.rerun = rerun::regrtest(module, test);
        }
        drafts
    });
    run.found(rows, drafts.collect())
}

/// The modules in the rows below a heading such as `2 tests failed:`.
fn listed<'r, 'a>(below: &'r [Row<'a>]) -> impl Iterator<Item = (&'a str, &'r Row<'a>)> {
    let is_entries = |row: &&Row| {
        row.text
            .split_whitespace()
            .all(|word| is_module(word.trim_end_matches(':')))
    };
    // Newer versions put a colon after a module, and its reasons below it.
    let rows = below.iter().take_while(|row| !row.is_blank());
    let rows = rows.take_while(move |row| is_entries(row) || below[0].text.ends_with(':'));
    rows.filter(is_entries).flat_map(|row| {
        let modules = row.text.split_whitespace();
        modules.map(move |module| (module.trim_end_matches(':'), row))
    })
}

fn explain(
    module: &str,
    head: &Row,
    attempts: &[Attempt],
    is_failing: bool,
    profile: &Profile,
) -> Vec<Draft> {
    let cases = |attempt: &Attempt| {
        let mut found = read_output(&attempt.output, profile);
        found.retain(|draft| draft.test.is_some());
        found
    };
    let mut all: Vec<_> = attempts
        .iter()
        .map(cases)
        .filter(|cases| !cases.is_empty())
        .collect();
    let mut drafts = all
        .pop()
        .unwrap_or_else(|| vec![explain_module(module, head, attempts, profile)]);
    for draft in &mut drafts {
        draft.passed_on_retry = !is_failing;
    }
    // A module can fail again while one of its cases passes.
    let name = |draft: &Draft| draft.test.as_ref().map(|test| test.name.clone());
    let last: HashSet<_> = drafts.iter().map(name).collect();
    let earlier = all
        .into_iter()
        .flatten()
        .filter(|draft| !last.contains(&name(draft)));
    drafts.extend(earlier.map(|draft| Draft {
        passed_on_retry: true,
        ..draft
    }));
    drafts
}

fn explain_module(module: &str, head: &Row, attempts: &[Attempt], profile: &Profile) -> Draft {
    let attempt = attempts.iter().find(|attempt| !attempt.output.is_empty());
    let output = attempt.map_or(&[][..], |attempt| &attempt.output);
    // Timeout (0:15:00)!
    let timed_out = attempts
        .iter()
        .any(|attempt| attempt.head.text.contains(" timed out"))
        || output
            .iter()
            .any(|row| row.text.starts_with("Timeout (") && row.text.ends_with(")!"));
    let mut test = results::test(
        module,
        if timed_out {
            Status::Timeout
        } else {
            Status::Fail
        },
    );
    let own = format!("{}.py", module.rsplit('.').next().unwrap_or(module));
    let file = output.iter().find_map(|row| {
        let file = row.text.strip_prefix("File \"")?.split('"').next()?;
        file.ends_with(&own).then_some(file)
    });
    test = results::in_file(test, file, profile);
    // Warning -- files was modified by test_os        test_os leaked [3, 4, 3] references, sum=10
    let is_complaint = |row: &&Row| {
        contains_any(row.text, &[" was modified by ", " leaked ["])
            && !row.text.ends_with("(this is fine)")
    };
    if let Some(row) = output.iter().find(is_complaint) {
        // The summary gives the same reason without the module's name.
        let reason = row
            .text
            .trim_start_matches("Warning -- ")
            .split(" by ")
            .next()
            .unwrap_or(row.text);
        return results::saying(test, head, reason.trim_start_matches(module).trim_start())
            .showing([row]);
    }
    results::explained(test, head, "", output, profile)
}
