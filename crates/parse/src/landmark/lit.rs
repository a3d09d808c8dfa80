//! The lines that lit itself prints around the output of its tests.

use crate::Status;
use crate::test_name::{has_lit_name, start_of_lit_path};

/// Closes a test's output, opens a summary, and starts a banner.
pub(crate) const STARS: &str = "********************";

/// Each failing status with the headings of its summary.
pub(crate) const CODES: &[(Status, &[&str])] = &[
    (Status::Fail, &["Failed", "Failing"]),
    (Status::Timeout, &["Timed Out"]),
    (Status::Unresolved, &["Unresolved"]),
    (
        Status::UnexpectedPass,
        &["Unexpectedly Passed", "Unexpected Passing"],
    ),
    (Status::NoExecutable, &["Executable Missing"]),
];

/// Whether lit itself wrote this line, to start or end a test's output.
pub(crate) fn is_landmark(text: &str) -> bool {
    let is_other_result = || text.ends_with(')') && has_lit_name(text) && text.contains(" of ");
    text == STARS
        || (text.starts_with(STARS) && text[STARS.len()..].starts_with([' ', 'T']))
        || banner(text).is_some()
        || result(text).is_some()
        || summary_heading(text).is_some()
        || is_other_result()
}

/// The status that a line such as `Timed Out Tests (2):` gives its tests.
pub(crate) fn summary_heading(text: &str) -> Option<Status> {
    let heading = text
        .trim_start_matches(['*', ' '])
        .split_once(" Tests (")?
        .0;
    CODES
        .iter()
        .find(|(_, headings)| headings.contains(&heading))
        .map(|(status, _)| status.clone())
}

/// The name in `**** TEST 'LLVM :: a.ll' FAILED ****`.
pub(crate) fn banner(text: &str) -> Option<&str> {
    let rest = text.trim_start_matches(['*', ' ']).strip_prefix("TEST '")?;
    Some(rest.rsplit_once("' FAILED")?.0)
}

/// The status and name in `FAIL: LLVM :: a.ll (2 of 3)`, which may follow lit's progress bar.
pub(crate) fn result(text: &str) -> Option<(Status, &str)> {
    let (before, rest) = match text.strip_prefix("Testing: ") {
        Some(progress) => progress.split_once(": ")?,
        None => text.split_once(": ")?,
    };
    let before = before.trim_start_matches(|c: char| c.is_ascii_digit() || " .-*`".contains(c));
    let status = CODES
        .iter()
        .map(|(status, _)| status)
        .find(|status| status.as_str() == before)?;
    // lldb's test driver prints results of its own in this shape.
    let rest = Some(rest.trim_start()).filter(|rest| !rest.starts_with("LLDB ("))?;
    let path = start_of_lit_path(rest)?;
    let count = rest[path..]
        .rfind(" (")
        .filter(|at| rest[path + at..].contains(" of "));
    let length = count
        .or_else(|| rest[path..].find([' ', '`']))
        .unwrap_or(rest.len() - path);
    Some((status.clone(), &rest[..path + length]))
}
