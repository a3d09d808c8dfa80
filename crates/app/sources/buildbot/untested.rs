//! Tells a build that passed with warnings from one that gave up with a warning.
//!
//! A script may warn and exit 0 when its checkout fails, so that nobody is blamed. Such a build has
//! tested nothing, and must not look like a recovery. In doubt, the master's word stands.

use std::sync::LazyLock;

use botwatch_parse::{Failure, Kind};
use regex::bytes::Regex;

use super::rows::{self, EXCEPTION, FAILURE, SUCCESS, WARNINGS};

/// Longer than any sign, so that one which is split between two chunks is still seen.
const OVERLAP: usize = 100;

// Words in the names of steps.
const CHECKOUT: &[&str] = &["checkout", "clone", "fetch", "sync", "update"];
const CHECKOUT_TOOLS: &[&str] = &["git", "github", "gitlab", "svn", "hg", "repo"];
const CHORES: &[&str] = &[
    "clean",
    "cleanup",
    "clobber",
    "info",
    "preparation",
    "prepare",
    "properties",
    "property",
    "props",
    "setup",
    "upload",
];
const TESTS: &[&str] = &["check", "ctest", "lit", "pytest", "test", "tests"];

/// What the logs of one step show.
#[derive(Default)]
pub struct Signs {
    /// Something was compiled or tested.
    work: bool,
    /// The checkout, the worker or its network failed.
    trouble: bool,
    tail: Vec<u8>,
}

impl Signs {
    pub fn feed(&mut self, chunk: &[u8]) {
        // [3/9] Linking   61.2 [102/16/4259] Building   [ 40%] Built   PASS: a   Ran 3 tests   3 passed
        static WORK: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?-u)\n(?:[\d.]+ )?\[(?:\d+/\d+(?:/\d+)?| *\d+%)\] |\n(?:PASS|FLAKYPASS|Testing Time):|\nRan \d+ test|\d (?:tests )?passed")
                .expect("a valid pattern")
        });
        // fatal: not a git repository   error: pathspec 'a1b2' did not match any file(s) known to git
        static GIT_ERROR: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\n(?:fatal:|error: pathspec) ").expect("a valid pattern")
        });
        if self.work {
            return;
        }
        if self.tail.is_empty() {
            self.tail.push(b'\n');
        }
        self.tail.extend_from_slice(chunk);
        self.work |= WORK.is_match(&self.tail);
        self.trouble |= GIT_ERROR.is_match(&self.tail);
        self.tail.drain(..self.tail.len().saturating_sub(OVERLAP));
    }

    /// Adds what the parser found in the log that was fed.
    pub fn end_log(&mut self, failures: &[Failure]) {
        self.tail.clear();
        self.trouble |= failures.iter().any(|failure| failure.kind == Kind::Infra);
        self.work |= failures.iter().any(|failure| failure.kind == Kind::Test);
    }
}

/// Whether a build that ended in warnings met trouble, and no step of it got any work done.
/// `signs` has those of the steps that warned or failed, by their numbers.
pub fn tested_nothing(steps: &[rows::Step], signs: &[(i32, Signs)]) -> bool {
    if signs.iter().any(|(_, signs)| signs.work) {
        return false;
    }
    let is_troubled = |step: &rows::Step| {
        matches!(step.results, Some(WARNINGS | FAILURE | EXCEPTION))
            && (is_checkout(step)
                || signs
                    .iter()
                    .any(|(number, signs)| *number == step.number && signs.trouble))
    };
    // Where some steps are named as tests, the others only prepare for them.
    let has_tests = steps.iter().any(is_test);
    let is_work = |step: &rows::Step| match has_tests {
        true => is_test(step),
        false => !is_checkout(step) && !has_word(step, CHORES),
    };
    let ran = |step: &rows::Step| matches!(step.results, Some(SUCCESS | WARNINGS | FAILURE));
    steps.iter().any(is_troubled)
        && !steps
            .iter()
            .any(|step| is_work(step) && ran(step) && !is_troubled(step))
}

fn is_test(step: &rows::Step) -> bool {
    has_word(step, TESTS) && !has_word(step, CHORES) && !is_checkout(step)
}

fn is_checkout(step: &rows::Step) -> bool {
    let name = step.name.to_lowercase();
    // A master numbers steps that share a name: `git`, `git_1`.
    let plain = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
    CHECKOUT_TOOLS.contains(&plain) || has_word(step, CHECKOUT)
}

fn has_word(step: &rows::Step, words: &[&str]) -> bool {
    let name = step.name.to_lowercase();
    name.split(|c: char| !c.is_alphabetic())
        .any(|word| words.contains(&word))
}

#[cfg(test)]
mod tests {
    use botwatch_parse::Scanner;

    use super::rows::SKIPPED;
    use super::*;
    use crate::config::profile;

    const NO_NETWORK: &str =
        "fatal: unable to access 'https://git.example/': Could not resolve host: git.example\n";

    /// Of steps given as name, result and log. The logs arrive a byte at a time.
    fn is_void(steps: &[(&str, i64, &str)]) -> bool {
        let (mut rows, mut all_signs) = (Vec::new(), Vec::new());
        for (number, &(name, result, log)) in (0..).zip(steps) {
            rows.push(rows::Step {
                number,
                name: name.into(),
                results: Some(result),
                ..rows::Step::default()
            });
            let (mut signs, mut scanner) = (Signs::default(), Scanner::new(profile()));
            log.bytes().for_each(|byte| signs.feed(&[byte]));
            scanner.feed(log.as_bytes());
            signs.end_log(&scanner.finish().failures);
            all_signs.push((number, signs));
        }
        tested_nothing(&rows, &all_signs)
    }

    #[test]
    fn a_build_that_gave_up_tested_nothing() {
        let ready = ("worker_preparation", SUCCESS, "");
        assert!(is_void(&[
            ready,
            ("update-scripts", SUCCESS, ""),
            ("annotate", WARNINGS, NO_NETWORK),
            ("Info", SUCCESS, ""),
            ("update a1b2", SUCCESS, "")
        ]));
        assert!(is_void(&[
            ready,
            ("shell", WARNINGS, "error: pathspec 'a1b2' did not match\n")
        ]));
        assert!(is_void(&[
            ready,
            ("git", FAILURE, ""),
            ("compile", SKIPPED, ""),
            ("cleanup", SUCCESS, "")
        ]));
        assert!(is_void(&[
            ("compile", SUCCESS, ""),
            ("test", WARNINGS, "error: device offline\n")
        ]));
    }

    #[test]
    fn a_build_that_got_over_its_trouble_passed() {
        assert!(!is_void(&[(
            "compile",
            WARNINGS,
            "a.c:1:1: warning: unused\n"
        )]));
        assert!(!is_void(&[
            ("git", WARNINGS, NO_NETWORK),
            ("shell", SUCCESS, "")
        ]));
        assert!(!is_void(&[
            ("test", SUCCESS, ""),
            ("publish", FAILURE, NO_NETWORK)
        ]));
        assert!(!is_void(&[(
            "annotate",
            WARNINGS,
            &format!("{NO_NETWORK}[3/9] Linking a\n")
        )]));
        assert!(!is_void(&[("git-clang-format", WARNINGS, "")]));
        assert!(!is_void(&[]));
    }
}
