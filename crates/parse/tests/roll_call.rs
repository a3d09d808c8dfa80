//! Whether tests that stopped failing still run, in the logs that `roll_call/record.sh` recorded.

use botwatch_parse::{RollCall, renamed};
use botwatch_profile::LLVM;

use crate::scan;

fn log(runner: &str, when: &str) -> String {
    let folder = env!("CARGO_MANIFEST_DIR");
    std::fs::read_to_string(format!("{folder}/tests/roll_call/{runner}.{when}.log")).unwrap()
}

/// What became of the tests `mended`, `skipped`, `excused` and `deleted`. A dash stands for a test that never failed.
fn fates(before: &str, after: &str, is_whole: bool) -> String {
    let before = scan(before);
    let tests = Vec::from_iter(before.failures.iter().flat_map(|it| &it.test));
    let mut roll_call = RollCall::new(tests.iter().copied(), &LLVM);
    after.as_bytes().chunks(7).for_each(|it| roll_call.feed(it));
    let attendance = roll_call.finish(&before.passages, is_whole);
    let fate = |name| {
        let test = tests.iter().find(|test| test.name.contains(name));
        test.map_or("-", |test| attendance(test).as_str())
    };
    ["mended", "skipped", "excused", "deleted"]
        .map(fate)
        .join(" ")
}

#[test]
fn each_runner_tells_a_mended_test_from_a_disabled_test() {
    let all = "ran skipped expected_to_fail gone";
    let rows = [
        ("lit", all),
        ("pytest", all),
        ("pytest-uncaptured", all),
        ("pytest-parallel", all),
        // This summary gives the place of a skipped test, and not its name.
        ("pytest-summary", "ran gone expected_to_fail gone"),
        ("unittest", all),
        ("dejagnu", all),
        ("googletest", "ran skipped - gone"),
        ("ctest", "ran skipped - gone"),
        ("cargo", "ran skipped - gone"),
        ("go", "ran skipped - gone"),
        ("prove", "ran skipped - gone"),
        ("tap", "ran - expected_to_fail gone"),
    ];
    let found = |runner| fates(&log(runner, "before"), &log(runner, "after"), true);
    let found = rows.map(|(runner, _)| (runner, found(runner)));
    assert_eq!(found, rows.map(|(runner, it)| (runner, it.to_owned())));
}

#[test]
fn a_quiet_run_proves_nothing_even_beside_a_run_that_lists_its_tests() {
    for runner in [
        "lit",
        "pytest",
        "unittest",
        "googletest",
        "cargo",
        "go",
        "dejagnu",
    ] {
        let (before, listing) = (log(runner, "before"), log(runner, "after"));
        let quiet = log(&format!("{runner}-quiet"), "after");
        let alone = fates(&before, &quiet, true);
        assert!(
            alone.starts_with("not_shown") && !alone.contains("gone"),
            "{runner}: {alone}"
        );
        let beside = fates(&before, &(listing + &quiet), true);
        assert!(beside.ends_with("not_shown"), "{runner}: {beside}");
    }
}

#[test]
fn no_test_is_gone_from_a_failed_step_or_from_another_runners_list() {
    let before = log("pytest", "before");
    let cut_short = fates(&before, &log("pytest", "after"), false);
    assert_eq!(cut_short, "ran skipped expected_to_fail not_shown");
    for other in [log("ctest", "after"), log("tap", "after"), String::new()] {
        assert_eq!(fates(&before, &other, true), ["not_shown"; 4].join(" "));
    }
}

#[test]
fn a_test_that_passed_unexpectedly_is_mended_by_failing_as_expected() {
    let before = "XPASS: Demo :: excused.test (1 of 1)\n";
    assert_eq!(fates(before, &log("lit", "after"), true), "- - ran -");
}

#[test]
fn a_failure_is_renamed_only_if_its_message_is_the_same_and_tells_which_test_is_which() {
    let failures = |lines: &[&str]| {
        let lines = lines.iter().map(|it| format!("FAILED {it}\n"));
        scan(String::from_iter(lines)).failures
    };
    let pairs = |old: &[&str], new: &[&str]| {
        let (old, new) = (failures(old), failures(new));
        let name = |it: &botwatch_parse::Failure| it.test.clone().unwrap().name;
        let pairs = renamed(&old, &new).into_iter();
        Vec::from_iter(pairs.map(|(old, new)| format!("{} > {}", name(old), name(new))))
    };
    let old = ["a.py::test_x - assert 1 == 2"];
    let same = [
        "a.py::test_y - assert 1 == 2",
        "a.py::test_z - assert 1 == 2",
    ];
    assert_eq!(pairs(&old, &same[..1]), ["a.py::test_x > a.py::test_y"]);
    assert_eq!(pairs(&old, &same), [""; 0]);
    assert_eq!(pairs(&old, &["a.py::test_y - assert 3 == 4"]), [""; 0]);
    assert_eq!(pairs(&["a.py::test_x"], &["a.py::test_y"]), [""; 0]);

    let moved = [
        "b.py::test_z - assert 1 == 2",
        "c.py::test_y - assert 1 == 2",
    ];
    let by_case = ["a.py::test_y > c.py::test_y", "a.py::test_z > b.py::test_z"];
    assert_eq!(pairs(&same, &moved), by_case);
    let own_name = |name| format!("a.py::{name} - KeyError: '{name}'");
    assert_eq!(
        pairs(&[&own_name("test_x")], &[&own_name("test_y")]).len(),
        1
    );
}
