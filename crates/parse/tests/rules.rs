//! A lab's own rules.

use botwatch_parse::{Failure, Kind, Scanner, Trouble, likeliest, scan_passages, scan_text};
use botwatch_profile::{Meaning, NONE, Profile, Rule};

use crate::progress;

fn profile() -> &'static Profile {
    let rules = [
        (r"^CASE known\b", Meaning::Ignore, None),
        (r"^probe\.c:", Meaning::Ignore, None),
        ("test_known", Meaning::Ignore, None),
        (r"^> (?<test>\w+) is bad", Meaning::Test, None),
        (
            r"^CASE (?<test>.+) broke(?:: (?<reason>.+))?$",
            Meaning::Test,
            Some("./case {test}"),
        ),
        (
            r"^(?<file>\S+\.tea) is bad: (?<reason>.+)",
            Meaning::Compile,
            None,
        ),
        (r"^(?<reason>board \d+ is dark)", Meaning::Infra, None),
    ];
    let rules =
        rules.map(|(pattern, meaning, command)| Rule::new(pattern, meaning, command).unwrap());
    let rules = Vec::from(rules).leak();
    Box::leak(Box::new(Profile { rules, ..NONE }))
}

/// The failures in a text, which must be the same in the middle of a large log with timestamps.
fn failures(text: &str) -> Vec<Failure> {
    let profile = profile();
    let failures = scan_text(text, profile).failures;
    let mut scanner = Scanner::new(profile);
    let log = progress(3000) + text + &progress(3000);
    for line in log.lines() {
        scanner.feed(format!("2026-01-02T03:04:05Z {line}\n").as_bytes());
    }
    let scanned = scanner.finish();
    assert_eq!(scan_passages(&scanned.passages, profile), scanned.failures);
    let signatures = |all: &[Failure]| Vec::from_iter(all.iter().map(|it| it.signature));
    assert_eq!(signatures(&scanned.failures), signatures(&failures));
    failures
}

fn titles(text: &str) -> Vec<String> {
    failures(text).into_iter().map(|it| it.title).collect()
}

#[test]
fn a_rule_names_a_test_and_its_reason() {
    let found = failures("CASE it's $HOME broke: no milk\nCASE pour broke\nCASE known broke\n");
    let told = found.iter().map(|it| (&*it.title, it.weak));
    assert_eq!(
        Vec::from_iter(told),
        [("it's $HOME: no milk", false), ("pour: failed", true)]
    );
    let rerun = found[0].test.as_ref().unwrap().rerun.as_deref();
    assert_eq!(rerun, Some(r"./case 'it'\''s $HOME'"));
}

#[test]
fn every_match_of_a_long_run_is_found() {
    let log = String::from_iter((0..500).map(|n| format!("CASE t{n} broke\n{}", progress(20))));
    assert_eq!(failures(&log).len(), 500);
}

#[test]
fn machine_trouble_has_one_signature_for_each_rule() {
    let [a, b] = ["board 1 is dark\n", "board 22 is dark again\n"].map(|it| failures(it).remove(0));
    assert_eq!((a.kind, a.trouble), (Kind::Infra, Some(Trouble::Worker)));
    assert_eq!((&*a.title, a.signature), ("board 1 is dark", b.signature));
}

#[test]
fn a_line_in_a_failed_job_or_test_is_its_reason() {
    let (error, stars) = ("green.tea is bad: too hot\n", "*".repeat(20));
    for (log, title) in [
        (format!("FAILED: green.o\n{error}"), "green.tea: too hot"),
        (
            format!("{error}make: *** [Makefile:1: green.o] Error 1\n"),
            "green.tea: too hot",
        ),
        (
            format!("{stars} TEST 'Shop :: a.t' FAILED {stars}\nExit Code: 1\n{error}{stars}\n"),
            "Shop :: a.t: green.tea: too hot",
        ),
        (
            format!("FAILED: green.o\nbrewing\n{error}ninja: build stopped\n"),
            "green.tea: too hot",
        ),
        (
            "FAILED: check\nCASE pour broke: no cup\n".into(),
            "pour: no cup",
        ),
    ] {
        assert_eq!(titles(&log), [title], "{log}");
    }
}

#[test]
fn an_ignored_line_is_neither_a_failure_nor_a_likely_line() {
    let log = "probe.c:1:1: error: cannot probe\nthe kettle is missing\n";
    assert_eq!(scan_text(log, &NONE).failures.len(), 1);
    assert_eq!(failures(log), []);
    let mut scanner = Scanner::new(profile());
    scanner.feed(log.as_bytes());
    let guess = likeliest(&scanner.finish().passages, "build", profile());
    assert_eq!(guess.title, "the kettle is missing");
}

#[test]
fn an_ignored_test_gives_its_reason_to_no_other() {
    let log = "==== FAILURES ====\n____ test_a ____\nE   assert 1 == 2\n____ test_known ____\nE   KeyError: 'k'\n\
               ==== short test summary info ====\nFAILED a.py::test_a\nFAILED a.py::test_known\n2 failed in 0.1s\n";
    assert_eq!(titles(log), ["a.py::test_a: assert 1 == 2"]);
}

#[test]
fn a_rule_can_match_a_mark_that_a_program_printed() {
    assert_eq!(titles("> pour is bad\n"), ["pour: failed"]);
}

#[test]
fn the_tests_of_an_ignored_file_go_to_no_other_file() {
    let file = |name: &str| {
        format!(
            "FAIL ./{name}.test.js\n  ● {}\n\n    TypeError: no cup\n\n",
            name.len()
        )
    };
    let log = String::from_iter(["a", "test_known", "bb"].map(file));
    assert_eq!(
        titles(&log),
        [
            "a.test.js › 1: TypeError: no cup",
            "bb.test.js › 2: TypeError: no cup"
        ]
    );
}
