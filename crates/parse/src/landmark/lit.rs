//! The lines that lit itself prints around the output of its tests.

/// Closes a test's output, opens a summary, and starts a banner.
pub(crate) const STARS: &str = "********************";

/// Each failing code with the headings of its summary.
pub(crate) const CODES: &[(&str, &[&str])] = &[
    ("FAIL", &["Failed", "Failing"]),
    ("TIMEOUT", &["Timed Out"]),
    ("UNRESOLVED", &["Unresolved"]),
    ("XPASS", &["Unexpectedly Passed", "Unexpected Passing"]),
    ("NOEXE", &["Executable Missing"]),
];

/// Whether lit itself wrote this line, to start or end a test's output.
pub(crate) fn is_landmark(text: &str) -> bool {
    let is_other_result = || text.ends_with(')') && text.contains(" :: ") && text.contains(" of ");
    text == STARS
        || (text.starts_with(STARS) && text[STARS.len()..].starts_with([' ', 'T']))
        || banner(text).is_some()
        || result(text).is_some()
        || summary_heading(text).is_some()
        || is_other_result()
}

/// The code that a line such as `Timed Out Tests (2):` gives its tests.
pub(crate) fn summary_heading(text: &str) -> Option<&'static str> {
    let heading = text
        .trim_start_matches(['*', ' '])
        .split_once(" Tests (")?
        .0;
    CODES
        .iter()
        .find(|(_, headings)| headings.contains(&heading))
        .map(|(code, _)| *code)
}

/// The name in `**** TEST 'LLVM :: a.ll' FAILED ****`.
pub(crate) fn banner(text: &str) -> Option<&str> {
    let rest = text.trim_start_matches(['*', ' ']).strip_prefix("TEST '")?;
    Some(rest.rsplit_once("' FAILED")?.0)
}

/// The code and name in `FAIL: LLVM :: a.ll (2 of 3)`, which may follow lit's progress bar.
pub(crate) fn result(text: &str) -> Option<(&'static str, &str)> {
    let (before, rest) = match text.strip_prefix("Testing: ") {
        Some(progress) => progress.split_once(": ")?,
        None => text.split_once(": ")?,
    };
    let before = before.trim_start_matches(|c: char| c.is_ascii_digit() || " .-*`".contains(c));
    let code = CODES
        .iter()
        .map(|(code, _)| *code)
        .find(|code| *code == before)?;
    // lldb's test driver prints results of its own in this shape.
    let rest = Some(rest.trim_start()).filter(|rest| !rest.starts_with("LLDB ("))?;
    let path = rest.rfind(" :: ")? + " :: ".len();
    let count = rest[path..]
        .rfind(" (")
        .filter(|at| rest[path + at..].contains(" of "));
    let length = count
        .or_else(|| rest[path..].find([' ', '`']))
        .unwrap_or(rest.len() - path);
    Some((code, &rest[..path + length]))
}
