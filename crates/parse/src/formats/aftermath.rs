//! Tells trouble that ended a step from trouble that was retried, ignored or merely printed.
//!
//! Blaming the machine for a real break is the worst mistake, so in doubt the trouble does not count.

use crate::Trouble;
use crate::landmark::ends_output;
use crate::pattern::{contains_any, ends_with_any, regex, starts_with_any};
use crate::text::{Role, Row};

/// How far the consequences of trouble may reach. The scanner keeps a little more after a marker.
const MOST_ROWS: usize = 60;
/// How many rows may follow that say nothing about failing.
const MOST_NEUTRAL: usize = 5;
/// The same after an outage, since any such row could be another tool's complaint.
const MOST_NEUTRAL_IN_OUTAGE: usize = 2;

/// What a row below some trouble says about it.
enum Sequel {
    /// The step or job is over.
    End,
    /// The work is being tried again.
    Retry,
    /// The step went on, and succeeded or failed at something else.
    Recovery,
    /// A tool passes the failure on.
    Consequence,
    Neutral,
}

/// Whether nothing but consequences follows, from row `from` to the end of the step, job or test.
pub(super) fn ended_step(
    rows: &[Row],
    from: usize,
    trouble: Trouble,
    is_trouble: impl Fn(&str) -> bool,
) -> bool {
    let (mut neutral, mut is_retried) = (0, false);
    let most_neutral = if trouble.is_outage() {
        MOST_NEUTRAL_IN_OUTAGE
    } else {
        MOST_NEUTRAL
    };
    for (count, row) in rows[from..].iter().enumerate() {
        if row.after_gap || count == MOST_ROWS {
            return false;
        }
        if is_trouble(row.text) {
            (neutral, is_retried) = (0, false);
            continue;
        }
        match sequel(row, trouble) {
            _ if row.is_blank() => {}
            // A reply's own words follow the log that it quotes.
            _ if rows[from - 1].quoted && !row.quoted => break,
            Sequel::End => break,
            Sequel::Recovery => return false,
            _ if gives_up(row.text) => is_retried = false,
            Sequel::Retry => is_retried = true,
            // An attempt that did not meet the trouble again got past it.
            _ if is_retried => return false,
            Sequel::Consequence => {}
            Sequel::Neutral if neutral == most_neutral => return false,
            Sequel::Neutral => neutral += 1,
        }
    }
    true
}

/// The row at which the step or job ends, if it ends soon after `from` with no success or other failure.
pub(super) fn end_of_step(rows: &[Row], from: usize) -> Option<usize> {
    for (at, row) in (from..).zip(&rows[from..]) {
        let went_on = row.after_gap
            || at - from == MOST_ROWS
            || row.text == "program finished with exit code 0"
            || row.role == Role::Routine
            || is_success(&row.text.to_ascii_lowercase())
            || (is_other_failure(row.text) && !row.text.contains("Exception"));
        if went_on {
            return None;
        } else if is_end(row) {
            return Some(at);
        }
    }
    Some(rows.len())
}

/// Whether a line announces another attempt.
pub(super) fn is_retry(text: &str) -> bool {
    let words = [
        "retrying",
        "will retry",
        "retry in",
        "retry #",
        "trying again",
        "falling back",
    ];
    contains_any(&text.to_ascii_lowercase(), &words)
}

/// Whether a line shows that some host answered, so that an address or a checksum may be what is wrong.
pub(super) fn is_answer(text: &str) -> bool {
    let answers = [
        "404 Not Found",
        "error: 404",
        "Error 404",
        "ERROR 404",
        "does not match",
        "mismatch",
    ];
    contains_any(text, &answers)
}

fn gives_up(text: &str) -> bool {
    // Giving up.        failed after 3 attempts        Max retries exceeded
    regex!(r"(?i-u)giv(?:ing|e) up|gave up|after \d+ (?:attempts|tries|retries)|retries (?:exceeded|exhausted)")
        .is_match(text)
}

fn sequel(row: &Row, trouble: Trouble) -> Sequel {
    let text = row.text;
    let lower = text.to_ascii_lowercase();
    let is_error = contains_any(
        &lower,
        &[
            "error",
            "fatal",
            "fail",
            "abort",
            "unable",
            "could not",
            "cannot",
        ],
    );
    // git finishes its progress line, and gives advice, even when it could not write the files.
    let is_git_winding_up = trouble == Trouble::Disk
        && starts_with_any(
            text,
            &[
                "Updating files",
                "warning: Clone succeeded",
                "and retry with",
            ],
        );
    let starts_again = || {
        starts_with_any(
            &lower,
            &[
                "cloning into",
                "fetching",
                "downloading",
                "retry",
                "sleeping",
                "waiting",
            ],
        ) || lower.contains("attempt")
    };
    if text == "program finished with exit code 0" {
        Sequel::Recovery
    } else if is_end(row) {
        Sequel::End
    } else if is_git_winding_up {
        Sequel::Consequence
    } else if row.role == Role::Routine
        || ends_output(row)
        || is_success(&lower)
        || is_other_failure(text)
        || (trouble == Trouble::Network && is_answer(text))
    {
        Sequel::Recovery
    } else if is_retry(text) || starts_again() {
        Sequel::Retry
    } else if row.full.starts_with([' ', '\t'])
        || starts_with_any(
            text,
            &["# ", "--", "Traceback", "During handling", "The above"],
        )
        || passes_on(&lower)
    {
        Sequel::Consequence
    } else if is_error {
        // Anything can fail for lack of disk or memory, but not for lack of a network.
        if trouble.is_outage() {
            Sequel::Recovery
        } else {
            Sequel::Consequence
        }
    } else {
        Sequel::Neutral
    }
}

/// Whether a line speaks of a transfer or a checkout, or only says that some command failed.
fn passes_on(lower: &str) -> bool {
    const WORDS: &[&str] = &[
        "exit",
        "returned",
        "command",
        "build failed",
        "log of this run",
        "fatal: ",
        "fetch",
        "clone",
        "checkout",
        "download",
        "connect",
        "remote",
        "repository",
        "git ",
        "git'",
        "svn",
        "http",
        "curl",
        "network",
        "bytes",
        "submodule",
        "lock",
    ];
    contains_any(lower, WORDS)
}

fn is_end(row: &Row) -> bool {
    let ends = [
        "program finished with exit code",
        "ninja: build stopped",
        "@@@STEP_FAILURE",
        "@@@STEP_EXCEPTION",
        "command timed out",
        "Sincerely,",
        "sincerely,",
        "</details>",
    ];
    let is_make = row.text.contains("make") && row.text.contains(": *** ");
    // Step 6 (test) failure: build (failure)
    let is_next_excerpt = row.text.starts_with("Step ") && ends_output(row);
    row.is_fence()
        || starts_with_any(row.text, &ends)
        || is_next_excerpt
        || (is_make && !row.text.ends_with("(ignored)"))
}

fn is_success(lower: &str) -> bool {
    let signs = [
        "succeeded",
        " successful",
        "100%",
        "up to date",
        "ignoring",
        "ignored",
        "continuing",
    ];
    contains_any(lower, &signs)
        || starts_with_any(
            lower,
            &[
                "success",
                "ok ",
                "pass",
                "[       ok ]",
                "--- pass",
                "head is now at",
            ],
        )
        || ends_with_any(lower, &["done.", " done", " ok", " passed"])
        || lower == "ok"
}

/// A failure with a cause of its own, which no outage explains.
fn is_other_failure(text: &str) -> bool {
    let failure = regex!(
        // NameError: name 'x' is not defined        a.c:1:2: error: text        sh: x: command not found
        r"^[\w.]*[a-z](?:Error|Exception)(?::|$)|[:(]\d+\)?: (?:fatal )?error|: line \d+: |command not found|[sS]yntax error",
        // FAIL: test_a        not ok 3        thread 'main' panicked at a.rs        error[E0425]: text
        r"|^(?:--- )?FAIL\b|^not ok |panicked at |^error\[|Assertion|Segmentation fault|undefined (?:symbol|reference)",
    );
    // How a script learns that the command it ran, or the connection it made, has failed.
    let relays = [
        "CalledProcessError",
        "Connection",
        "URLError",
        "Timeout",
        "RetryError",
        "GitCommand",
    ];
    failure.is_match(text) && !contains_any(text.split(": ").next().unwrap_or(text), &relays)
}
