//! An audit accounts for everything in a log.

use botwatch_parse::{Audit, Kind, Passage, build_errors};

use super::*;

const UNFINISHED: &str = "The run did not finish, so some tests may not have run";

fn audit(log: &str) -> Audit {
    let mut scanner = Scanner::thorough(&LLVM);
    scanner.feed(log.as_bytes());
    Audit::of(&scanner.finish(), false, &LLVM)
}

fn later_errors(log: &str) -> Vec<String> {
    let audit = audit(log);
    let later = audit.later_errors.into_iter().map(|it| it.failure.title);
    // A link's first symbol is given again, as an overload.
    Vec::from_iter(later.filter(|title| *title != audit.failures[0].title))
}

fn unread_jobs(log: &str) -> Vec<String> {
    let failures = audit(log).failures.into_iter();
    let unread = failures.filter(|it| it.kind == Kind::Other);
    unread.map(|it| it.title).collect()
}

/// The logs of real tools and runners, by name.
fn recorded() -> impl Iterator<Item = (String, String)> {
    let paths = [fixtures("tools", "log"), fixtures("runners", "log")].concat();
    paths.into_iter().map(|path| {
        let name = path.file_name().unwrap().to_string_lossy().into_owned();
        let log = String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
        (name, log)
    })
}

#[test]
fn a_log_has_passed_only_if_it_says_so() {
    for (name, log) in recorded() {
        let audit = audit(&log);
        assert_eq!(audit.has_passed, name.starts_with("passing-"), "{name}");
        assert!(!audit.shows_nothing(), "{name}");
    }
    for log in [
        "",
        "hello\n",
        "[3/9] Building CXX object a.o\n",
        "[9/9] Linking CXX executable opt\n-- Testing: 9 tests, 2 workers --\n",
        "Ok:      8\nFail:    1\n",
        "<testsuite><testcase name=\"a\"/>\n",
    ] {
        assert!(audit(log).shows_nothing(), "{log}");
    }
}

#[test]
fn a_job_that_passes_on_a_failure_adds_nothing() {
    for (name, log) in recorded() {
        // The crash took pytest with it.
        let is_cut_short = name == "pytest-crash.log";
        assert_eq!(
            unread_jobs(&log),
            [UNFINISHED][..usize::from(is_cut_short)],
            "{name}"
        );
    }
    let test = "FAIL: LLVM :: a.ll (1 of 2)\n";
    let job = "FAILED: test/CMakeFiles/check-llvm\ncd /b && llvm-lit -sv test\n";
    let stop = "ninja: build stopped: subcommand failed.\n";
    let outer = "FAILED: runtimes/stamps/runtimes-build\ncd /b && cmake --build .\n";
    let error = "a.h:1:2: error: unknown type name 'T'\n1 error generated.\n";
    let makes = "make[1]: *** [a.o] Error 1\nmake[1]: *** Waiting for unfinished jobs....\n\
        make[1]: *** [b.o] Error 1\nmake: *** [all] Error 2\n";
    for log in [
        [test, job, stop].concat(),
        [job, test, stop].concat(),
        [test, job, stop, outer, stop].concat(),
        [error, error, makes].concat(),
    ] {
        assert_eq!(unread_jobs(&log), [""; 0], "{log}");
    }
}

#[test]
fn a_job_that_fails_in_silence_after_any_failure_is_listed() {
    let jobs = [
        ("FAILED: gen/table.stamp", "\n./generate.sh\nno luck today"),
        ("FAILED: lib/mine.cpp.o", "\nc++ -c mine.cpp"),
        ("make: *** [Makefile:9: docs] Error 3", ""),
        ("Makefile:12: *** missing separator.  Stop.", ""),
        ("make: *** No rule to make target 'x'.  Stop.", ""),
    ];
    for (name, log) in recorded().filter(|(name, _)| !name.starts_with("passing-")) {
        // make prints its failure below the output, so a bare tool's error just above is that job's own.
        let is_finished = log.contains("ninja: build stopped") || log.contains("make: ***");
        let is_of_tests = audit(&log).failures.iter().all(|it| it.kind == Kind::Test);
        for (line, output) in jobs {
            if line.starts_with("FAILED") || is_finished || is_of_tests {
                let added = audit(&format!("{log}\n{line}{output}\n")).failures;
                let is_job = |it: &botwatch_parse::Failure| {
                    it.decisive.iter().any(|shown| shown.text == line)
                };
                assert!(added.iter().any(is_job), "{name}, then {line}");
            }
        }
    }
    let twice = "FAIL: LLVM :: a.ll (1 of 2)\nFAILED: check-llvm\nFAILED: check-clang\n";
    assert_eq!(unread_jobs(twice), ["FAILED: check-clang"]);
}

#[test]
fn every_error_of_a_job_is_read_however_many_come_first() {
    type Form = fn(&str) -> String;
    let forms: [(&str, Form); 6] = [
        ("", |name| {
            format!("ld.lld: error: undefined symbol: {name}()\n>>> referenced by a.cpp\n")
        }),
        ("", |name| {
            format!("a.cpp:(.text+0x1c): undefined reference to `{name}()'\n")
        }),
        ("Undefined symbols for architecture arm64:\n", |name| {
            format!("  \"{name}()\", referenced from:\n      run() in a.o\n")
        }),
        ("", |name| {
            format!(
                "a.obj : error LNK2019: unresolved external symbol {name} referenced in function run\n"
            )
        }),
        ("", |name| {
            format!(
                "/s/a.cpp:3:7: error: use of undeclared identifier '{name}'\n    3 | {name}();\n      | ^\n"
            )
        }),
        ("", |name| {
            format!("C:\\s\\a.cpp(3): error C3861: '{name}': identifier not found\n")
        }),
    ];
    let progress = "[1/9] Building CXX object b.o\n".repeat(3000);
    for (heading, error) in forms {
        for job in ["", "FAILED: bin/a\nc++ -o bin/a a.o\n"] {
            for count in [1, 2, 60] {
                let name = |nth: usize| format!("known{}", "x".repeat(nth));
                let known = String::from_iter((0..count).map(|nth| error(&name(nth))));
                let log = |own: &str| format!("{progress}{job}{heading}{known}{own}{progress}");
                let later = later_errors(&log(&error("mine")));
                assert_eq!(later.len(), count, "{job}{known}");
                assert!(later[count - 1].contains("mine"), "{later:?}");

                let text = format!("{job}{heading}{known}");
                let passage = Passage {
                    first_line: 1,
                    text,
                };
                let shown = build_errors(&[passage], &LLVM);
                let errors = audit(&log(&error("mine"))).later_errors.into_iter();
                let own = errors.filter(|it| !shown.contains(&it.failure.signature));
                assert_eq!(own.count(), 1, "{job}{known}");
            }
        }
    }
}

#[test]
fn two_bugs_that_fail_one_assertion_are_both_listed() {
    let dying_in = |class: &str| {
        format!(
            "opt: /s/llvm/lib/IR/Use.cpp:7: void drop(): Assertion `Uses.empty()' failed.\nStack dump:\n \
             #0 0x0000550000001000 llvm::{class}::fold(int) (/b/opt+0x1)\n \
             #1 0x0000550000002000 llvm::{class}::walk(int) (/b/opt+0x2)\n\nNext:\n\n"
        )
    };
    let count = |classes: [&str; 2]| audit(&classes.map(dying_in).concat()).failures.len();
    assert_eq!(count(["Hoister", "Hoister"]), 1);
    assert_eq!(count(["Hoister", "Sinker"]), 2);
}

/// The log with enough around it that the scanner keeps only parts.
fn among_progress(parts: &[&str]) -> String {
    parts.join(&"PASS: LLVM :: ok.ll (1 of 9)\n".repeat(3000))
}

#[test]
fn a_runner_that_counts_more_failures_than_it_shows_is_listed() {
    for (name, totals, more) in [
        ("lit-internal", ": 7 (50", ": 8 (50"),
        (
            "lit-internal",
            "Unresolved         : 1",
            "Unresolved         : 2",
        ),
        ("googletest", " 2 FAILED", " 3 FAILED"),
        ("pytest", "= 3 failed", "= 4 failed"),
        ("pytest-quiet", "1 error in", "2 errors in"),
        ("unittest", "errors=1", "errors=2"),
        ("cargo", "0 passed; 1 failed", "0 passed; 2 failed"),
        (
            "cargo-nextest",
            "run: 2 passed (1 flaky), 3",
            "run: 2 passed (1 flaky), 30",
        ),
        ("ctest", "5 tests failed", "6 tests failed"),
        ("meson", "Fail:              3", "Fail:              4"),
        ("automake", "# FAIL:  ", "# FAIL:  1"),
        ("dejagnu", "unexpected failures\t", "unexpected failures\t1"),
        ("jest", "Tests:       3", "Tests:       13"),
        ("mocha", " failing\n", "0 failing\n"),
        (
            "maven",
            "Errors: 1, Skipped: 0\n",
            "Errors: 2, Skipped: 0\n",
        ),
        ("gradle", "2 failed", "3 failed"),
    ] {
        let (_, log) = recorded().find(|it| it.0 == format!("{name}.log")).unwrap();
        assert!(log.contains(totals), "{name}");
        let unread = unread_jobs(&log.replace(totals, more));
        assert!(
            unread.concat().starts_with("The runner counts"),
            "{name}: {unread:?}"
        );
    }
    let run = |shown: &str| format!("{shown}Testing Time: 1s\n  Passed: 8\n  Failed: 1\n\n");
    let known = run("FAIL: LLVM :: a.ll (1 of 9)\n");
    assert_eq!(unread_jobs(&known.repeat(2)), [""; 0]);
    assert_eq!(
        unread_jobs(&among_progress(&[&known, &run(""), ""])).len(),
        1
    );
}

#[test]
fn a_run_that_did_not_finish_is_listed() {
    let (start, test) = (
        "-- Testing: 9 tests, 2 workers --\n",
        "FAIL: LLVM :: a.ll (1 of 9)\n",
    );
    let end = "Testing Time: 1s\n";
    assert_eq!(
        unread_jobs(&among_progress(&[start, test, end, start, end, ""])),
        [""; 0]
    );
    for log in [
        among_progress(&[start, test, ""]),
        among_progress(&[start, test, end, start, ""]),
        format!("{test}lit: main.py:9: warning: reached maximum number of test failures, skipping remaining tests\n"),
        "FAILED a.py::test_a - assert 0\n!!!! stopping after 1 failures !!!!\n== 1 failed in 0.04s ==\n".into(),
        "running 3 tests\ntest a ... FAILED\n".into(),
        "== 5 passed in 0.1s ==\nrunning 3 tests\n".into(),
    ] {
        assert_eq!(unread_jobs(&log), [UNFINISHED], "{log:.200}");
    }
}

#[test]
fn a_failed_step_needs_a_failure_of_its_own() {
    let test = "+ ninja check\nFAIL: LLVM :: a.ll (1 of 9)\n\
        ******************** TEST 'LLVM :: a.ll' FAILED ********************\nExit Code: 1\n********************\n";
    let status = "##[error]Process completed with exit code 1.\n";
    for (after, count) in [
        (status.to_owned(), 0),
        (format!("+ retcode=1\n+ ./upload\n{status}"), 0),
        (format!("{status}sh: 1: sw_vers: not found\nUploaded\n"), 0),
        (format!("{status}lint: 3 problems\n{status}"), 1),
        (among_progress(&[status, status, ""]), 1),
        (format!("+ ./lint\nlint: 3 problems\n{status}"), 1),
        (
            format!("ci.sh: line 4: lint: command not found\n{status}"),
            1,
        ),
        (
            "ci.sh: line 4: ./lint: No such file or directory\n".to_owned(),
            1,
        ),
        (
            "FAIL Required test coverage of 90% not reached.\n".to_owned(),
            1,
        ),
    ] {
        assert_eq!(
            unread_jobs(&format!("{test}{after}")).len(),
            count,
            "{after:.200}"
        );
    }
}

#[test]
fn a_pass_counts_only_if_nothing_else_failed_or_was_left_unfinished() {
    let pass = "==== 5 passed in 0.1s ====\n";
    assert!(audit(&format!("{pass}[1/2] Building a.o\n[2/2] Linking a\n")).has_passed);
    for log in [
        format!("FAIL Required test coverage of 90% not reached.\n{pass}"),
        format!("{pass}[1/900] Building CXX object a.o\n"),
        format!("{pass}Killed\n"),
        format!("program finished with exit code 1\n{pass}"),
    ] {
        assert!(!audit(&log).has_passed, "{log}");
    }
}

#[test]
fn overloads_differ_and_platforms_do_not() {
    let overload = |error: &str| audit(error).later_errors[0].failure.signature;
    let of_lld = |parameters: &str| {
        overload(&format!(
            "ld.lld: error: undefined symbol: llvm::f({parameters})\n"
        ))
    };
    let known = of_lld("llvm::Value const*, unsigned long");
    let of_msvc = "a.obj : error LNK2019: unresolved external symbol \"void __cdecl llvm::f(class llvm::Value const *,unsigned __int64)\" (?f@llvm@@YAX) referenced in function g\n";
    assert_eq!(overload(of_msvc), known);
    for other in ["", "llvm::Value const*", "llvm::Type const*, unsigned long"] {
        assert_ne!(of_lld(other), known, "{other}");
    }
}
