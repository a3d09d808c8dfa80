//! The test harness of automake: its result lines, and the blocks of `test-suite.log`.

use botwatch_profile::Profile;

use super::results::{self, after_number};
use super::unittest;
use crate::format::{Format, Found};
use crate::landmark::{Landmark, ends_scope};
use crate::pattern::starts_with_any;
use crate::rerun;
use crate::text::{Row, following, preceding};
use crate::{Status, Test};

pub(super) const FORMAT: Format = Format {
    markers: &["FAIL", "XPASS", "ROR:", "SKIP: ", "test-driver"],
    read,
    landmark: Some(landmark),
};

/// The code and name in `FAIL: total`, or from the TAP driver `FAIL: sums.tap 2 - rounds down`.
fn result(text: &str) -> Option<(&str, &str)> {
    let codes = ["PASS", "FAIL", "XFAIL", "XPASS", "SKIP", "ERROR"];
    let (code, name) = codes
        .iter()
        .find_map(|code| Some((*code, text.strip_prefix(code)?.strip_prefix(": ")?)))?;
    let (program, case) = name.split_once(' ').unwrap_or((name, ""));
    let is_program =
        program.contains(char::is_alphabetic) && !program.ends_with([':', '.', ',', '!']);
    let is_case = case.is_empty()
        || case.starts_with("- ")
        || after_number(case).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '));
    (is_program && is_case).then_some((code, name))
}

fn status(code: &str) -> Option<Status> {
    match code {
        "FAIL" => Some(Status::Fail),
        "XPASS" => Some(Status::UnexpectedPass),
        "ERROR" => Some(Status::Unresolved),
        _ => None,
    }
}

fn landmark(text: &str) -> Option<Landmark> {
    Some(match result(text)?.0 {
        // Many tools print such a line, so only its neighbours show whose it is.
        "ERROR" => return None,
        "FAIL" | "XPASS" => Landmark::Failure,
        _ => Landmark::Passed,
    })
}

/// Whether the row heads a block of `test-suite.log`.
fn is_heading(rows: &[Row], at: usize) -> bool {
    let is_underline = |row: &Row| {
        row.text.len() == rows[at].text.len() && row.text.bytes().all(|byte| byte == b'=')
    };
    result(rows[at].text).is_some() && rows.get(at + 1).is_some_and(is_underline)
}

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let head = &rows[at];
    // The shell reports a test that died of a signal, just before the harness does.
    if head.text.contains("test-driver: line ") {
        let (drafts, end) = (Vec::new(), at + 1);
        return Some(Found { drafts, end });
    }
    let (code, name) = result(head.text).filter(|_| !unittest::is_framed(rows, at))?;
    if is_heading(rows, at) {
        return block(rows, at, profile);
    }
    let is_harness = |(_, row): (usize, &Row)| {
        result(row.text).is_some_and(|(code, _)| code != "ERROR")
            || row.text.ends_with("check-TESTS")
            || starts_with_any(row.text, &["Testsuite summary", "# TOTAL:"])
            || (code != "ERROR" && starts_with_any(row.text, &["make", "gmake", "=========="]))
    };
    let reach = if code == "ERROR" { 3 } else { 12 };
    let mut around = preceding(rows, at)
        .take(reach)
        .chain(following(rows, at).take(reach));
    around.any(is_harness).then_some(())?;
    Found::one(
        results::named(test(name, status(code)?, profile), head),
        at + 1,
    )
}

fn test(name: &str, status: Status, profile: &Profile) -> Test {
    let (program, case) = name.split_once(' ').unwrap_or((name, ""));
    let mut test = results::test(name, status).run_by(rerun::automake);
    // A case's number changes when another is added before it, and `.exe` is Windows's.
    let described = after_number(case).filter(|rest| !rest.is_empty());
    let case = described.unwrap_or(case).trim_start_matches([' ', '-']);
    test.id = results::id(format!("{} {case}", program.trim_end_matches(".exe")).trim_end());
    let is_script = program.contains('.') && !program.ends_with(".exe");
    results::in_file(test, is_script.then_some(program), profile)
}

/// A test's own log. It ends with the test's full name, or else holds the TAP driver's results.
fn block(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let (code, stem) = result(rows[at].text)?;
    let is_over = |next: usize| {
        let row = &rows[next];
        is_heading(rows, next)
            || ends_scope(row)
            || row.text.starts_with("Testsuite summary")
            || row.text.contains(": *** ")
    };
    let end = (at + 2..rows.len())
        .find(|&next| is_over(next))
        .unwrap_or(rows.len());
    let output = &rows[at + 2..end];
    let mut drafts = Vec::new();
    for (index, row) in output.iter().enumerate() {
        // FAIL total (exit status: 1)
        if let Some((name, exit)) = row
            .text
            .strip_prefix(code)
            .and_then(|rest| rest.split_once(" (exit status: "))
        {
            let exit = exit.trim_end_matches(')');
            drafts.clear();
            drafts.extend(status(code).map(|status| {
                let (test, how) = (
                    test(name.trim(), status, profile),
                    format!("exit status {exit}"),
                );
                let mut draft =
                    results::explained(test, &rows[at], &how, &output[..index], profile);
                draft.exit_code = exit.parse().ok();
                draft
            }));
            let end = at + 3 + index;
            return Some(Found { drafts, end });
        }
        if let Some((code, name)) = result(row.text).filter(|(_, name)| name.starts_with(stem))
            && let Some(status) = status(code)
        {
            let notes = output[index + 1..]
                .iter()
                .take_while(|row| row.text.starts_with('#'));
            let test = test(name, status, profile);
            drafts.push(results::named(test, row).showing(notes.take(4)));
        }
    }
    if let Some(status) = status(code).filter(|_| drafts.is_empty()) {
        drafts.push(results::explained(
            test(stem, status, profile),
            &rows[at],
            "",
            output,
            profile,
        ));
    }
    Some(Found { drafts, end })
}
