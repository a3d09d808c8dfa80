//! Failed steps whose logs match no format.

use botwatch_parse::{Failure, Kind, scan_failed_passages};
use botwatch_profile::LLVM;

use crate::{progress, scan};

fn failed(log: &str) -> Failure {
    let mut failures = scan_failed_passages(&scan(log).passages, "lint", &LLVM);
    assert_eq!(failures.len(), 1);
    failures.remove(0)
}

fn chatter(lines: usize) -> String {
    (0..lines)
        .map(|n| format!("Checking module number {n} of the shop\n"))
        .collect()
}

#[test]
fn the_title_is_the_line_that_says_why() {
    for (before, cause, after) in [
        (
            "0 errors so far\n",
            "[ERROR] cart.kt:4 unresolved name total",
            "BUILD FAILED\nTotal time: 3 s\n",
        ),
        (
            "",
            "  ✗ adds two prices",
            "  ✓ reports an error\n12 examples\n",
        ),
        (
            "",
            "Unknown switch -q",
            "Usage: pack FILE\n  -k  Keep going\n",
        ),
        (
            "",
            "The sample is out of date",
            "program finished with exit code 1\nelapsedTime=0.5\n",
        ),
        (
            "",
            "shop.NoStock: cannot sell tea",
            "  at shop.Errors.fail(Errors.java:3)\nmake: *** [all] Error 1\n",
        ),
    ] {
        let failure = failed(&format!("{}{before}{cause}\n{after}", chatter(20)));
        assert_eq!(
            (failure.kind, failure.weak, &*failure.title),
            (Kind::Other, true, cause.trim())
        );
        assert!(
            failure.decisive.len() <= 10 && failure.decisive.iter().any(|line| line.text == cause)
        );
    }
}

#[test]
fn the_signature_ignores_numbers_directories_and_other_lines() {
    let signature = |lines, cause: &str| failed(&(chatter(lines) + cause)).signature;
    let first = signature(3, "Could not lock /a/b/cart.db after 12 tries");
    assert_eq!(
        first,
        signature(90, "Could not lock /c/cart.db after 7 tries")
    );
    assert_ne!(
        first,
        signature(3, "Could not read /a/b/cart.db after 12 tries")
    );
}

#[test]
fn a_large_log_keeps_enough_for_it() {
    for (cause, after) in [
        ("Could not lock cart.db", 1000),
        ("FAIL cart adds two prices", 20_000),
    ] {
        let failure = failed(&format!("{}{cause}\n{}", progress(5000), chatter(after)));
        assert_eq!((&*failure.title, failure.lines.first), (cause, 5001));
    }
}

#[test]
fn a_format_comes_first_and_an_empty_log_says_nothing() {
    assert_eq!(
        failed("a.c:1:2: error: unknown type name 'b'\n").kind,
        Kind::Compile
    );
    assert_eq!(failed("\n"), Failure::unexplained("lint"));
}
