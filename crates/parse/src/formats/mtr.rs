//! `mariadb-test-run`, and MySQL's `mysql-test-run` from which it comes.

use std::collections::HashSet;

use botwatch_profile::Profile;

use super::results::{self, Part, Results, Run, after_number};
use crate::draft::Draft;
use crate::format::{Format, Found};
use crate::landmark::Landmark;
use crate::pattern::starts_with_any;
use crate::rerun;
use crate::text::Row;
use crate::{Status, Test};

pub(super) const FORMAT: Format = Format {
    markers: &[
        "fail ]",
        "retry-pass",
        "mysqltest: ",
        "t mismatch",
        "h mismatch",
        "Failing test(s)",
        "servers were re",
    ],
    read,
    landmark: Some(landmark),
};

const LIST: &str = "Failing test(s): ";

/// The name and the word in `main.alias 'innodb'   w2 [ fail ]`, which may follow `[ 50%] `.
fn result(text: &str) -> Option<(&str, &str)> {
    let text = match text.strip_prefix('[') {
        Some(rest) => after_number(rest.trim_start())?.strip_prefix("%] ")?,
        None => text,
    };
    let bracket = memchr::memchr(b'[', text.as_bytes())?;
    let (word, _) = text[bracket..].strip_prefix("[ ")?.split_once(" ]")?;
    let words = [
        "pass",
        "fail",
        "retry-pass",
        "retry-fail",
        "skipped",
        "disabled",
        "exp-fail",
    ];
    words.contains(&word).then_some(())?;
    let name = text[..bracket].trim_end();
    let is_worker = |word: &str| word.strip_prefix('w').and_then(after_number) == Some("");
    let name = name
        .rsplit_once(' ')
        .filter(|(_, last)| is_worker(last))
        .map_or(name, |(name, _)| name.trim_end());
    let (first, variant) = name.split_once(' ').unwrap_or((name, "'"));
    (first.contains('.') && variant.starts_with('\'')).then_some((name, word))
}

fn landmark(text: &str) -> Option<Landmark> {
    if starts_with_any(text, &[LIST, "The servers were restarted"]) {
        return Some(Landmark::Note);
    }
    Some(match result(text)?.1 {
        "fail" | "retry-fail" => Landmark::Failure,
        "retry-pass" => Landmark::Note,
        _ => Landmark::Passed,
    })
}

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let run = Run::at(rows, at, |row| {
        landmark(row.text)?;
        Some(if row.text.starts_with(LIST) {
            Part::Close
        } else {
            Part::Middle
        })
    })?;
    let mut results = Results::default();
    let mut mentioned = HashSet::new();
    for (head, below) in run.sections(rows) {
        match result(head.text) {
            Some((name, "fail" | "retry-fail")) => {
                mentioned.extend(name.split(' ').next());
                results.add(explain(
                    results::test(name, Status::Fail).run_by(rerun::mtr),
                    head,
                    below,
                    profile,
                ));
            }
            Some((name, "retry-pass")) => {
                mentioned.extend(name.split(' ').next());
                results.passed_on_retry(results::test(name, Status::Fail).run_by(rerun::mtr), head);
            }
            // The list has no variants, and includes the tests that passed on retry.
            _ => {
                let listed = head
                    .text
                    .strip_prefix(LIST)
                    .unwrap_or_default()
                    .split_whitespace();
                for name in listed.filter(|name| !mentioned.contains(name)) {
                    results.add(results::named(
                        results::test(name, Status::Fail).run_by(rerun::mtr),
                        head,
                    ));
                }
            }
        }
    }
    run.found(rows, results.drafts)
}

fn explain(mut test: Test, head: &Row, output: &[Row], profile: &Profile) -> Draft {
    if head.text.contains("timeout after")
        || output
            .iter()
            .any(|row| row.text.starts_with("Test case timeout"))
    {
        test.status = Status::Timeout;
    }
    // --- /b/mysql-test/main/alias.result	2026-01-02 03:04:05
    let expected = output
        .iter()
        .find_map(|row| row.text.strip_prefix("--- ")?.split_whitespace().next());
    let test = results::in_file(
        test,
        expected.filter(|file| file.ends_with(".result")),
        profile,
    );
    // When the server dies, mysqltest says only that the connection was lost.
    let general = results::explained(test.clone(), head, "", output, profile);
    if general.crash.is_some() {
        return general;
    }
    let is_change = |row: &&Row| {
        row.full.starts_with(['-', '+']) && !starts_with_any(row.full, &["--- ", "+++ ", "-----"])
    };
    let complaint = output
        .iter()
        .find(|row| starts_with_any(row.text, &["mysqltest: At line ", "At line "]));
    let draft = match (
        complaint,
        output.iter().find(is_change).filter(|_| expected.is_some()),
    ) {
        (Some(row), _) => {
            let message = row.text.trim_start_matches("mysqltest: ");
            let message = message
                .split_once(": ")
                .map_or(message, |(_, message)| message);
            results::saying(test, head, message).showing([row])
        }
        (None, Some(first)) => {
            let message = format!("result differs: {}", first.text);
            results::saying(test, head, &message).showing(output.iter().filter(is_change).take(4))
        }
        (None, None) => return general,
    };
    draft.spanning(output)
}
