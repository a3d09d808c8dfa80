//! lit's result lines, the blocks of output behind its banners, and its closing summary.

use botwatch_profile::Profile;

use super::test_output;
use crate::draft::{Draft, Strength};
use crate::format::{Format, Found};
use crate::landmark::{Landmark, end_of_scope};
use crate::pattern::{capture, contains_any, regex, starts_with_any};
use crate::test_name::{ends_before_lit_path, has_lit_name, start_of_lit_path};
use crate::text::{Role, Row, following, preceding};
use crate::{Kind, Status, Test, TestName, fingerprint};

pub(super) const FORMAT: Format = Format {
    markers: &[
        "FAIL",
        "TIMEOUT",
        "UNRESOLVED",
        "XPASS",
        "NOEXE",
        STARS,
        "sts (",
        "Exit Code",
        "Discovered T",
        "ted Failures",
        "fatal: ",
        "Output (std",
        "FLAKYP",
    ],
    read,
    landmark: Some(landmark),
};

/// Closes a test's output, opens a summary, and starts a banner.
const STARS: &str = "********************";

/// Each failing status with the headings of its summary.
const CODES: &[(Status, &[&str])] = &[
    (Status::Fail, &["Failed", "Failing"]),
    (Status::Timeout, &["Timed Out"]),
    (Status::Unresolved, &["Unresolved"]),
    (
        Status::UnexpectedPass,
        &["Unexpectedly Passed", "Unexpected Passing"],
    ),
    (Status::NoExecutable, &["Executable Missing"]),
];

/// Heads the tests that passed on a later attempt, under `--show-flakypass`.
const RETRIED: &str = "Passed With Retry Tests (";

fn landmark(text: &str) -> Option<Landmark> {
    if text == STARS || text.starts_with("-- Testing: ") {
        return Some(Landmark::Divider);
    }
    // Most rows are a test's output, and have none of these.
    memchr::memchr3(b'(', b':', b'*', text.as_bytes())?;
    let may_be_heading = text.starts_with(|c: char| c == '*' || c.is_ascii_uppercase());
    if may_be_heading && banner(text).is_some() {
        return Some(Landmark::Divider);
    }
    let has_name = has_lit_name(text);
    if has_name && (result(text).is_some() || retried(text).is_some()) {
        Some(Landmark::Failure)
    } else if may_be_heading && (text.starts_with(RETRIED) || summary_heading(text).is_some()) {
        Some(Landmark::List(has_lit_name))
    } else if let Some(rest) = text.strip_prefix(STARS) {
        rest.starts_with([' ', 'T']).then_some(Landmark::Divider)
    } else {
        let is_other_result = has_name && text.ends_with(')') && text.contains(" of ");
        is_other_result.then_some(Landmark::Routine)
    }
}

/// Whether lit itself wrote this line, to start or end a test's output.
fn is_landmark(text: &str) -> bool {
    landmark(text).is_some()
}

/// The status that a line such as `Timed Out Tests (2):` gives its tests.
fn summary_heading(text: &str) -> Option<Status> {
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
fn banner(text: &str) -> Option<&str> {
    let rest = text.trim_start_matches(['*', ' ']).strip_prefix("TEST '")?;
    Some(&rest[..rest.rfind("' FAILED")?])
}

/// The status and name in `FAIL: LLVM :: a.ll (2 of 3)`, which may follow lit's progress bar.
fn result(text: &str) -> Option<(Status, &str)> {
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

/// The name in `FLAKYPASS: LLVM :: a.ll (1 of 2, 2 of 3 attempts)`.
fn retried(text: &str) -> Option<&str> {
    let rest = text.strip_prefix("FLAKYPASS: ")?;
    Some(rest.rsplit_once(" (").map_or(rest, |(name, _)| name))
}

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    if rows[at].piped {
        return None;
    }
    passes_on_retry(rows, at, profile)
        .or_else(|| summary(rows, at, profile))
        .or_else(|| block(rows, at, profile))
        .or_else(|| headless_block(rows, at, profile))
        .or_else(|| totals(rows, at))
        .or_else(|| refusal(rows, at))
}

/// A FLAKYPASS line or the summary's list of them. lit never shows the attempt that failed.
fn passes_on_retry(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let passed = |row: &Row, name: &str| {
        let mut draft = Draft::new(Kind::Test, row, String::new(), "failed");
        draft.decisive.clear();
        draft.test = Some(Test::new(name, Status::Fail, profile));
        draft.passed_on_retry = true;
        draft.with_strength(Strength::Weak)
    };
    if let Some(name) = retried(rows[at].text) {
        return Found::one(passed(&rows[at], name), at + 1);
    }
    rows[at].text.starts_with(RETRIED).then_some(())?;
    let listed = rows[at + 1..].iter();
    let drafts: Vec<_> = listed
        .map_while(|row| Some(passed(row, &entry(row.text)?)))
        .collect();
    let end = at + 1 + drafts.len();
    Some(Found { drafts, end })
}

/// Parses the row, or else the row joined to the next two, since mail wraps these lines.
fn across_wraps<T>(
    rows: &[Row],
    at: usize,
    parse: impl Fn(&str) -> Option<T>,
) -> Option<(T, usize)> {
    let mut text = rows[at].text.to_owned();
    let mut end = at + 1;
    let mut more = following(rows, at)
        .take(2)
        .take_while(|(_, row)| !is_landmark(row.text));
    loop {
        if let Some(parsed) = parse(&text) {
            return Some((parsed, end));
        }
        let (next, row) = more.next().filter(|(_, row)| row.role == Role::Output)?;
        text = format!("{text} {}", row.text);
        end = next + 1;
    }
}

fn banner_at(rows: &[Row], at: usize) -> Option<(String, usize)> {
    rows[at].text.contains("TEST").then_some(())?;
    let (name, end) = across_wraps(rows, at, |text| banner(text).map(str::to_owned))?;
    let stars_wrapped = rows[end - 1].text.ends_with("FAILED")
        && rows.get(end).is_some_and(|row| row.text == STARS);
    Some((name, end + usize::from(stars_wrapped)))
}

fn result_at(rows: &[Row], at: usize, profile: &Profile) -> Option<(Test, usize)> {
    // Python's unittest also says `FAIL: `, and then names a class in parentheses.
    (rows[at].text.contains("::") || !rows[at].text.contains('(')).then_some(())?;
    across_wraps(rows, at, |text| {
        result(text).map(|(status, name)| Test::new(name, status, profile))
    })
}

/// A result line, a banner or both, and the output that follows.
fn block(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let (test, from, has_banner) = match result_at(rows, at, profile) {
        Some((test, after)) => {
            let is_count = |row: &Row| row.text.len() < 24 && row.text.ends_with(')');
            let next = following(rows, after - 1).find(|(_, row)| !is_count(row));
            match next.and_then(|(next, _)| banner_at(rows, next)) {
                Some((name, from)) if name.starts_with(&test.name) => {
                    (Test::new(&name, test.status, profile), from, true)
                }
                _ => (test, after, false),
            }
        }
        None => banner_at(rows, at)
            .map(|(name, from)| (Test::new(&name, Status::Fail, profile), from, true))?,
    };
    let ends_bare_result = |row: &Row| !has_banner && (row.after_gap || row.role == Role::Routine);
    let end = end_of_scope(rows, from, ends_bare_result);
    let drafts = test_output::explain(&rows[at], Some(test), &rows[from..end], profile);
    let block = &rows[at..end + usize::from(rows.get(end).is_some_and(|row| row.text == STARS))];
    // Without `-v`, what follows a result line is not the test's.
    let has_output = has_banner || drafts[0].strength == Strength::Strong;
    let spanned = |draft: Draft| {
        if has_output {
            draft.spanning(block)
        } else {
            draft
        }
    };
    Some(Found {
        drafts: drafts.into_iter().map(spanned).collect(),
        end,
    })
}

/// Output without a banner: a passing test's under `-a`, or a failing one's that was cut.
fn headless_block(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let code = rows[at].text.strip_prefix("Exit Code: ");
    let is_lit = |row: &Row| {
        starts_with_any(
            row.text,
            &["Command Output (", "RUN: at line", "# RUN: at line"],
        )
    };
    let below = following(rows, at).take(if code.is_some() { 3 } else { 0 });
    (is_lit(&rows[at]) || below.map(|(_, row)| row).any(is_lit)).then_some(())?;
    let passed = preceding(rows, at)
        .find(|(_, row)| row.role == Role::Routine || is_landmark(row.text))
        .is_some_and(|(_, row)| row.role == Role::Routine && has_lit_name(row.text));

    let end = end_of_scope(rows, at + 1, |_| false);
    if passed || code == Some("0") {
        return Some(Found {
            drafts: Vec::new(),
            end,
        });
    }
    let block = &rows[at..end];
    let drafts = test_output::explain(&rows[at], None, block, profile);
    Some(Found {
        drafts: drafts
            .into_iter()
            .map(|draft| draft.spanning(block))
            .collect(),
        end,
    })
}

/// `Failed Tests (2):` and its list.
fn summary(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let status = summary_heading(rows[at].text)?;
    let (count, inline) = rows[at].text.split_once(" Tests (")?.1.split_once("):")?;
    let count = count.parse().unwrap_or(usize::MAX);
    let listed = |row: &Row, name: &str| {
        let mut draft = Draft::new(Kind::Test, row, String::new(), "");
        draft.decisive.clear();
        test_output::with_test(
            draft.with_strength(Strength::Weak),
            Test::new(name, status.clone(), profile),
        )
    };
    let mut drafts: Vec<_> = entry(inline)
        .map(|name| listed(&rows[at], &name))
        .into_iter()
        .collect();
    let mut end = at + 1;
    while drafts.len() < count
        && let Some((next, row)) = following(rows, end - 1).next()
        && !is_landmark(row.text)
    {
        let wraps = ends_before_lit_path(row.text);
        let found = if wraps {
            across_wraps(rows, next, entry)
        } else {
            entry(row.text).zip(Some(next + 1))
        };
        match found {
            Some((name, after)) => {
                drafts.push(listed(row, &name));
                end = after;
            }
            None if starts_with_any(row.text, &["...", "[...]", "```"]) => end = next + 1,
            None => break,
        }
    }
    Some(Found { drafts, end })
}

/// The closing counts, which may be all that a log's tail shows.
fn totals(rows: &[Row], at: usize) -> Option<Found> {
    starts_with_any(
        rows[at].text,
        &["Total Discovered Tests", "Unexpected Failures"],
    )
    .then_some(())?;
    let is_failing = |row: &&Row| {
        let label = row.text.split(':').next().unwrap_or_default().trim_end();
        label == "Unexpected Failures" || CODES.iter().any(|(_, labels)| labels.contains(&label))
    };
    let row = rows[at..].iter().take(10).find(is_failing)?;
    let draft = Draft::new(
        Kind::Test,
        row,
        String::new(),
        "Tests failed; their names are not shown",
    );
    Found::one(draft.with_strength(Strength::Symptom), at + 1)
}

/// llvm-lit: /b/lit/TestingConfig.py:164: fatal: unable to parse config file
fn refusal(rows: &[Row], at: usize) -> Option<Found> {
    let (place, message) = rows[at].text.split_once(": fatal: ")?;
    contains_any(place, &["lit: ", "lit.py: "]).then_some(())?;
    let summary = format!("lit: {message}");
    Found::one(
        Draft::new(
            Kind::Configure,
            &rows[at],
            fingerprint::message(message),
            &summary,
        )
        .identified_by(message),
        at + 1,
    )
}

/// The test's name on one line of a summary's list.
fn entry(text: &str) -> Option<String> {
    let text = text.trim_start_matches([' ', '*', '-']).trim_matches('`');
    let is_name = TestName::of_lit(text)
        .and_then(|name| name.suite)
        .is_some_and(|suite| !suite.contains(':'));
    // Newer versions of lit follow a name with its number of attempts.
    let cut = text
        .ends_with("attempts)")
        .then(|| capture(regex!(r"^(.*) \("), text))
        .flatten();
    is_name.then(|| cut.unwrap_or(text).to_owned())
}
