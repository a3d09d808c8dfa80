//! What holds for every test runner. What each recorded log gives is in `runners/logs.expected`.

use std::process::Command;

use botwatch_parse::{Failure, Scanned, read_passages};
use botwatch_profile::LLVM;

use crate::{progress, runner_logs, scan};

fn log(name: &str) -> String {
    let mut logs = runner_logs().into_iter();
    logs.find(|(found, _)| found == name).unwrap().1
}

fn names(scanned: &Scanned) -> Vec<&str> {
    let tests = scanned.failures.iter().flat_map(|failure| &failure.test);
    tests.map(|test| &*test.name).collect()
}

#[test]
fn no_passing_log_fails_whatever_its_tests_print() {
    for (name, log) in runner_logs()
        .iter()
        .filter(|(name, _)| name.starts_with("passing"))
    {
        let log = format!("{}\n", log.trim_end());
        let header = "ninja check\n in dir /b (timeout 1200 secs)\n using PTY: False\n";
        let step = format!("{header}{log}program finished with exit code 0\nelapsedTime=1.5\n");
        for text in [step, progress(1000) + &log.repeat(60) + &progress(1000)] {
            assert_eq!(scan(text).failures, [], "{name}");
        }
    }
}

#[test]
fn a_test_has_one_signature_in_every_mode_that_shows_its_reason() {
    for modes in [
        &[
            "pytest",
            "pytest-verbose-colour",
            "pytest-parallel",
            "pytest-native",
            "junit-pytest",
        ][..],
        &["ctest-output-parallel", "ctest-verbose"],
        &["meson-errorlogs", "meson-verbose"],
        &["tap-prove", "tap-prove-verbose"],
        &["cargo-quiet-backtrace", "cargo-nextest"],
        &["unittest", "regrtest-rerun"],
        &["rustc", "rustc-short"],
        &["go-verbose", "go-json"],
        &["ant", "ant-brief"],
        &["ant-compile", "maven-compile"],
        &["jest", "jest-verbose-colour"],
        &["mocha", "mocha-dot"],
    ] {
        let signatures = |mode: &str| {
            let mut all = Vec::from_iter(scan(log(mode)).failures.iter().map(|f| f.signature));
            all.sort();
            all
        };
        for mode in modes {
            assert_eq!(signatures(mode), signatures(modes[0]), "{mode}");
        }
    }
}

#[test]
fn passes_on_retry_are_kept_from_a_large_log_and_fail_nothing() {
    for (name, test, shows_attempt) in [
        ("passing-lit-retry", "Demo :: flaky.test", false),
        ("passing-lit-retry-summary", "Demo :: flaky.test", false),
        ("pytest-rerun", "tests/test_flaky.py::test_race", false),
        (
            "regrtest-rerun",
            "test_race (test_flaky.FlakyTests.test_race)",
            true,
        ),
        ("ctest-repeat", "flaky", true),
        ("passing-maven-rerun", "shop.RaceTest.race", true),
        ("cargo-nextest", "tests::flaky", true),
        ("mtr-retry-parallel", "/build/mtr/cart.flaky", true),
    ] {
        let scanned = scan(progress(3000) + &log(name) + &progress(3000));
        let [retried] = &scanned.retried[..] else {
            panic!("{name}: {:?}", scanned.retried);
        };
        assert_eq!(
            (&*retried.test.name, retried.failure.is_some()),
            (test, shows_attempt)
        );
        assert!(!names(&scanned).contains(&test), "{name}");
        assert_eq!(
            read_passages(&scanned.passages, &LLVM).retried,
            scanned.retried
        );
    }
}

#[test]
fn a_failed_attempt_has_the_signature_of_the_same_failure_for_good() {
    let log = log("passing-ctest-repeat");
    let attempt = scan(&log).retried.remove(0).failure.unwrap();
    let first_attempt = &log[..log.rfind("    Start").unwrap()];
    assert_eq!(scan(first_attempt).failures[0].signature, attempt.signature);
}

#[test]
fn every_failure_of_a_long_run_is_found_among_its_passes() {
    type Line = fn(usize) -> String;
    let runs: [(&str, Line, Line); 9] = [
        (
            "",
            |n| format!("a.py::test_{n} PASSED"),
            |n| format!("a.py::test_{n} FAILED"),
        ),
        (
            "",
            |n| format!("--- PASS: Test{n} (0.00s)"),
            |n| format!("--- FAIL: Test{n} (0.00s)"),
        ),
        (
            "running 9 tests",
            |n| format!("test t{n} ... ok"),
            |n| format!("test t{n} ... FAILED"),
        ),
        (
            "",
            |n| format!("ok {n}"),
            |n| format!("not ok {n} - case {n}"),
        ),
        ("", |n| format!("PASS: t{n}"), |n| format!("FAIL: t{n}")),
        (
            "Running ld.exp ...",
            |n| format!("PASS: link of {n}"),
            |n| format!("FAIL: link of {n}"),
        ),
        (
            "",
            |n| format!("main.t{n} [ pass ]"),
            |n| format!("main.t{n} [ fail ]"),
        ),
        (
            "",
            |n| format!("{n}/9 t{n} OK 0.01s"),
            |n| format!("{n}/9 t{n} FAIL 0.01s"),
        ),
        (
            "",
            |n| format!("{n}/9 Test #{n}: t{n} ... Passed 0.01 sec"),
            |n| format!("{n}/9 Test #{n}: t{n} ...***Failed 0.01 sec"),
        ),
    ];
    for (start, passed, failed) in runs {
        let line = |n: usize| if n % 100 == 99 { failed(n) } else { passed(n) } + "\n";
        let scanned = scan(format!(
            "{start}\n{}",
            String::from_iter((0..6000).map(line))
        ));
        assert_eq!(names(&scanned).len(), 60, "{}", failed(0));
    }
}

#[test]
fn a_runner_inside_a_build_job_names_its_tests() {
    for name in [
        "pytest",
        "ctest-output-parallel",
        "meson",
        "cargo",
        "go",
        "trial",
    ] {
        let log = log(name);
        let job = format!(
            "FAILED: CMakeFiles/check\ncd /b && ./check\n{log}ninja: build stopped: subcommand failed.\n"
        );
        let (inside, alone) = (scan(job), scan(log));
        assert_eq!(
            (names(&inside), inside.failures.len()),
            (names(&alone), alone.failures.len()),
            "{name}"
        );
    }
}

#[test]
fn a_report_on_one_huge_line_loses_no_case() {
    let case = |n: usize| match n % 5000 {
        7 => format!(
            r#"<testcase classname="Cart" name="t{n}"><failure message="a &lt; b"/></testcase>"#
        ),
        _ => format!(
            r#"<testcase classname="Cart" name="t{n}"><system-out>a.c:1:2: error: x</system-out></testcase>"#
        ),
    };
    let cases: String = (0..15_000).map(case).collect();
    let scanned = scan(format!(
        "cat a.xml\n<?xml version=\"1.0\"?><testsuite>{cases}</testsuite>"
    ));
    assert_eq!(names(&scanned), ["Cart.t7", "Cart.t5007", "Cart.t10007"]);
    assert_eq!(
        (&*scanned.failures[0].title, scanned.failures.len()),
        ("Cart.t7: a < b", 3)
    );
}

#[test]
fn a_failure_stored_by_the_first_release_is_still_read() {
    let stored = r#"{"kind":"test","signature":"00000000000000aa","cause":"00000000000000aa","weak":true,
        "title":"A :: a.c: failed","test":{"name":"A :: a.c","status":"FAIL","id":"A :: a.c"},"file":null,
        "crash":null,"lines":{"first":1,"last":1},"decisive":[],"command":null,"exit_code":null}"#;
    let failure: Failure = serde_json::from_str(stored).unwrap();
    assert_eq!(failure.test.unwrap().file, None);
}

#[test]
fn a_reason_is_found_far_below_a_heading_that_a_long_name_fills() {
    let name = format!("test_{}", "long_".repeat(20));
    let log = format!(
        "=== FAILURES ===\n___ test_short ___\nE   assert 1 == 2\n{}_ {name} _\n{}E   assert 7 == 9\n{}\
         === short test summary info ===\nFAILED a.py::test_short\nFAILED a.py::{name}\n=== 2 failed in 1.00s ===\n",
        "printed\n".repeat(200),
        "        step()\n".repeat(200),
        "printed\n".repeat(200),
    );
    let failures = scan(progress(3000) + &log + &progress(3000)).failures;
    assert_eq!(failures[1].title, format!("a.py::{name}: assert 7 == 9"));
}

#[test]
fn a_name_reaches_its_runner_as_one_word_or_gives_no_command() {
    let rerun = |name: &str| {
        let mut failures = scan(format!("FAILED {name} - assert 0\n")).failures;
        failures.remove(0).test.unwrap().rerun
    };
    let name = "a.py::test_b[$(touch x); 'y' `z` !1 {a,b} \\]";
    let script = format!(
        "pytest() {{ printf %s \"$#:$1\"; }}; {}",
        rerun(name).unwrap()
    );
    let output = Command::new("sh").args(["-c", &script]).output().unwrap();
    assert_eq!(
        String::from_utf8(output.stdout).unwrap(),
        format!("1:{name}")
    );
    assert_eq!(rerun("--basetemp=a.py::test_b"), None);
}
