//! One reader for the test runners that differ only in their patterns, which `runners` lists.

mod runners;

use botwatch_profile::Profile;
use regex::Captures;

use super::results::{self, Part, Results, Run};
use crate::draft::{Draft, Strength};
use crate::format::{Format, Found};
use crate::landmark::Landmark;
use crate::pattern::{Pattern, named, regex};
use crate::text::{Row, clip};
use crate::{Status, Test};
use runners::{MARKERS, RUNNERS};

pub(super) const FORMAT: Format = Format {
    markers: MARKERS,
    read,
    landmark: Some(landmark),
};

struct Runner {
    /// The lines that can start a run. They are its landmarks, so no other program may print them.
    leading: &'static [(Role, Pattern)],
    /// The lines that mean something only below a leading line.
    following: &'static [(Role, Pattern)],
    /// What stands between a suite and a test in a name.
    separator: &'static str,
    /// The command that runs one test, from its suite and its own name.
    rerun: fn(&str, &str) -> Option<String>,
}

/// What one of a runner's own lines says.
///
/// Its pattern may have these groups. A group of a line that reports no failure holds for the lines below.
///
/// | Group | Holds |
/// |---|---|
/// | `suite`, `test` | The two parts of a name. A suite that could not be run has no `test` |
/// | `file` | Like `suite`, where the suite is a source file |
/// | `reason` | The test's own message |
/// | `how` | The runner's words for the failure, which are too few to identify it |
/// | `timeout` | Anything, if the test ran out of time |
#[derive(Clone, Copy)]
enum Role {
    /// It only names a suite or a test, or ends the output above it.
    Note,
    /// The tests below it have failed. The function recognises their lines for the scanner.
    Failures(fn(&str) -> bool),
    /// The tests below it passed on retry.
    Flakes(fn(&str) -> bool),
    /// A test has failed, and its output follows.
    Failure,
    /// The same, unless the function recognises the first line below as no test's output.
    FailureUnless(fn(&str) -> bool),
    /// A failure with a name that goes on over further and further indented rows up to a colon.
    NestedFailure,
    /// A test in a list, without output.
    Entry,
    /// The run's totals.
    Close,
}

fn line<'a>(lines: &[(Role, Pattern)], text: &'a str) -> Option<(Role, Captures<'a>)> {
    let mut cued = lines.iter().filter(|(_, pattern)| pattern.is_cued_by(text));
    cued.find_map(|(role, pattern)| Some((*role, pattern.regex().captures(text)?)))
}

impl Runner {
    fn line<'a>(&self, text: &'a str) -> Option<(Role, Captures<'a>)> {
        line(self.leading, text).or_else(|| line(self.following, text))
    }
}

fn landmark(text: &str) -> Option<Landmark> {
    let (role, _) = RUNNERS.iter().find_map(|it| line(it.leading, text))?;
    Some(match role {
        Role::Failures(matters) | Role::Flakes(matters) => Landmark::Report(matters),
        Role::Failure | Role::FailureUnless(_) | Role::NestedFailure | Role::Entry => {
            Landmark::Failure
        }
        Role::Note | Role::Close => Landmark::Note,
    })
}

/// What the lines so far have said of a test.
#[derive(Clone, Copy, Default)]
struct Said<'a> {
    suite: Option<&'a str>,
    file: Option<&'a str>,
    test: Option<&'a str>,
    how: Option<&'a str>,
}

impl<'a> Said<'a> {
    fn with(self, groups: &Captures<'a>) -> Self {
        Self {
            suite: named(groups, "suite").or(self.suite),
            file: named(groups, "file").or(self.file),
            test: named(groups, "test").or(self.test),
            how: named(groups, "how").or(self.how),
        }
    }
}

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let runner = (RUNNERS.iter()).find(|it| line(it.leading, rows[at].text).is_some())?;
    let run = Run::at(rows, at, |row| match runner.line(row.text)?.0 {
        Role::Close => Some(Part::Close),
        _ => Some(Part::Middle),
    })?;
    let mut results = Results::default();
    let (mut above, mut are_flakes, mut has_shown_output) = (Said::default(), false, false);
    let (mut end, mut is_orphan) = (at + 1, false);
    for (&index, (head, below)) in run.own.iter().zip(run.sections(rows)) {
        let (role, groups) = runner.line(head.text)?;
        // The lines that follow a hidden leading line are not about the test or suite above it.
        is_orphan &= line(runner.leading, head.text).is_none();
        let next = rows.get(index + 1 + below.len());
        let is_next_orphan = is_orphan || next.is_some_and(results::is_hidden);
        if std::mem::replace(&mut is_orphan, is_next_orphan) {
            continue;
        }
        let said = above.with(&groups);
        let status = named(&groups, "timeout").map_or(Status::Fail, |_| Status::Timeout);
        let test = |said| test(runner, said, status.clone(), profile);
        match role {
            Role::Note | Role::Close => above = said,
            Role::Failures(_) => (above, are_flakes) = (said, false),
            Role::Flakes(_) => (above, are_flakes) = (said, true),
            Role::Entry if are_flakes => results.passed_on_retry(test(said), head),
            // A summary repeats the failures that have been shown, under shorter names.
            Role::Entry if has_shown_output => {}
            Role::Entry => results.add(match named(&groups, "reason") {
                Some(reason) => results::saying(test(said), head, reason),
                None => results::explained(test(said), head, said.how.unwrap_or(""), &[], profile),
            }),
            Role::FailureUnless(is_other)
                if (below.iter().find(|row| !row.is_blank()))
                    .is_none_or(|it| is_other(it.text)) => {}
            Role::Failure | Role::FailureUnless(_) => {
                has_shown_output = true;
                results.add(explain(test(said), head, below));
            }
            Role::NestedFailure => {
                let Some((name, output)) = nested_name(said.test?, head, below) else {
                    continue;
                };
                let test = Some(&*name);
                let test = self::test(runner, Said { test, ..said }, status, profile);
                results.add(explain(test, head, output));
            }
        }
        end = index + 1;
    }
    let last = results.drafts.iter().map(|draft| draft.lines.last).max();
    let end = end.max(rows.partition_point(|row| Some(row.number) <= last));
    let drafts = results.drafts;
    Some(Found { drafts, end })
}

fn test(runner: &Runner, said: Said, status: Status, profile: &Profile) -> Test {
    let (suite, own) = (said.suite.or(said.file), said.test);
    let name = Vec::from_iter(suite.into_iter().chain(own)).join(runner.separator);
    Test {
        rerun: (runner.rerun)(suite.unwrap_or(""), own.unwrap_or("")),
        ..results::in_file(results::test(&name, status), said.file, profile)
    }
}

/// The whole of a name that starts with `first`, and the rows after it.
fn nested_name<'r, 'a>(
    first: &str,
    head: &Row,
    below: &'r [Row<'a>],
) -> Option<(String, &'r [Row<'a>])> {
    // A suite's name can end with a colon too, but the exception is indented less than any part of a name.
    let (mut name, mut depth, mut rest) = (first.to_owned(), head.indent() + 4, below);
    while let Some((row, after)) = rest.split_first().filter(|(row, _)| row.indent() > depth) {
        (name, depth, rest) = (format!("{name} {}", row.text), row.indent(), after);
    }
    Some((name.strip_suffix(':')?.to_owned(), rest))
}

/// These runners put the exception first in a test's output.
fn explain(test: Test, head: &Row, output: &[Row]) -> Draft {
    let is_frame = |row: &Row| row.text.starts_with("at ");
    let said = output.iter().take_while(|row| !row.after_gap);
    let said = said.filter(|row| !row.is_blank()).take(4);
    let said = Vec::from_iter(said.take_while(|row| !is_frame(row)));
    // Ant prints a message, and then the exception with the same message.
    let is_repeated = |row: &Row, next: &Row| next.text.ends_with(&format!(": {}", row.text));
    let message = match said[..] {
        [] => return results::named(test, head),
        [row, next, ..] if is_repeated(row, next) => next.text.to_owned(),
        [row, next, ..] if row.text.ends_with(':') => format!("{} {}", row.text, next.text),
        [row, ..] => row.text.trim_start_matches("=> ").to_owned(),
    };
    // By default Gradle hides the message: `java.lang.AssertionError at CartTest.java:6`.
    let is_hidden = regex!(r"^[\w.$]+(?: at \S+:\d+)?$").is_match(&message);
    let mut draft = results::saying(test, head, &message).showing(said.iter().copied());
    // Jest's message only names the matcher, and the values follow.
    if let [_, expected, received, ..] = said[..]
        && expected.text.starts_with("Expected")
        && received.text.starts_with("Received")
    {
        let matcher = message.split(" // ").next().unwrap_or(&message);
        let summary = format!("{matcher}: {}, {}", expected.text, received.text);
        draft.summary = clip(&summary, 240);
    }
    match is_hidden {
        true => draft.with_strength(Strength::Weak),
        false => draft,
    }
}
