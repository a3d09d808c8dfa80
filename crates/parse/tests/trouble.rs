//! When the machine is to blame, and when it is not.

use botwatch_parse::{Failure, Kind, Trouble, scan_text};
use botwatch_profile::LLVM;

use crate::{progress, scan};

const NO_HOST: &str =
    "fatal: unable to access 'https://example.org/a.git/': Could not resolve host: example.org";
const NO_SPACE: &str = "error: cannot write a.o: No space left on device";

/// The troubles in a text, which a message and the end of a large log must agree on.
fn troubles(text: &str) -> Vec<Trouble> {
    let of = |failures: Vec<Failure>| {
        let mut troubles: Vec<_> = failures.iter().filter_map(|it| it.trouble).collect();
        troubles.dedup();
        troubles
    };
    let in_message = of(scan_text(text, &LLVM).failures);
    assert_eq!(
        in_message,
        of(scan(progress(2000) + text).failures),
        "{text}"
    );
    in_message
}

fn in_test(output: &str) -> String {
    let stars = "*".repeat(20);
    format!(
        "{stars} TEST 'LLVM :: a.ll' FAILED {stars}\nExit Code: 1\n\n{output}\n\n--\n\n{stars}\n"
    )
}

#[test]
fn each_trouble_has_its_kind() {
    for (text, trouble) in [
        (NO_HOST, Trouble::Network),
        (NO_SPACE, Trouble::Disk),
        (
            "cp: a.o: There is not enough space in the file system.",
            Trouble::Disk,
        ),
        (
            "g++: fatal error: Killed signal terminated program cc1plus",
            Trouble::Memory,
        ),
        ("FAILED: [code=137] a.o", Trouble::Memory),
        (
            "fatal: Unable to create '.git/index.lock': File exists.",
            Trouble::Worker,
        ),
    ] {
        assert_eq!(troubles(text), [trouble], "{text}");
    }
}

#[test]
fn trouble_counts_where_only_its_consequences_follow() {
    for after in [
        "program finished with exit code 128\nelapsedTime=1.2".to_owned(),
        format!("Retrying in 3 seconds\n{NO_HOST}\nGiving up."),
        "Traceback (most recent call last):\n  File \"a.py\", line 1, in f\nsubprocess.CalledProcessError: Command 'git' returned 128".to_owned(),
        "make: *** [Makefile:3: fetch] Error 128".to_owned(),
    ] {
        assert_eq!(troubles(&format!("{NO_HOST}\n{after}\n")), [Trouble::Network], "{after}");
    }
}

#[test]
fn trouble_that_the_step_survived_does_not_count() {
    for after in [
        "Retrying in 3 seconds\nerror: the table has no rows".to_owned(),
        "Receiving objects: 100% (9/9), done.".to_owned(),
        "./check.sh: line 3: lint: command not found".to_owned(),
        "Traceback (most recent call last):\n  File \"a.py\", line 1, in f\nKeyError: 'rows'"
            .to_owned(),
        "make: *** [Makefile:3: fetch] Error 128 (ignored)\nchecking tables\nok".to_owned(),
        "@@@BUILD_STEP test@@@\nerror: the table has no rows".to_owned(),
        "a line of an unknown tool\n".repeat(9),
        progress(100),
    ] {
        for trouble in [NO_HOST, NO_SPACE] {
            assert_eq!(troubles(&format!("{trouble}\n{after}\n")), [], "{after}");
        }
    }
}

#[test]
fn an_outage_explains_no_error_about_something_else() {
    let error = "error: the table is stale";
    assert_eq!(troubles(&format!("{NO_HOST}\n{error}\n")), []);
    assert_eq!(troubles(&format!("{NO_SPACE}\n{error}\n")), [Trouble::Disk]);
}

#[test]
fn a_script_that_dies_of_trouble_adds_no_failure_of_its_own() {
    let traceback = "Traceback (most recent call last):\n  File \"a.py\", line 1, in f\n    g()";
    for log in [
        format!("{traceback}\nOSError: [Errno 28] No space left on device\n"),
        format!(
            "{NO_HOST}\n{traceback}\nsubprocess.CalledProcessError: Command 'git' returned 1\n"
        ),
    ] {
        let kinds: Vec<_> = scan(&log).failures.iter().map(|it| it.kind).collect();
        assert_eq!(kinds, [Kind::Infra], "{log}");
    }
}

#[test]
fn a_job_that_fails_after_a_retry_fails_of_its_own_error() {
    let job = format!("FAILED: a.o\n{NO_HOST}\nretrying\na.c:1:2: error: expected ';'\n");
    let kinds: Vec<_> = scan(job).failures.iter().map(|it| it.kind).collect();
    assert_eq!(kinds, [Kind::Compile]);
}

#[test]
fn an_outage_in_one_job_does_not_hide_another() {
    let log = format!("FAILED: tables\nerror: the table has no rows\nFAILED: fetch\n{NO_HOST}\n");
    assert_eq!(scan(log).failures.len(), 2);
}

#[test]
fn a_killed_compiler_counts_though_other_jobs_go_on() {
    let killed = "g++: fatal error: Killed signal terminated program cc1plus\n";
    assert_eq!(
        troubles(&(killed.to_owned() + &progress(200))),
        [Trouble::Memory]
    );
}

#[test]
fn a_wrong_address_is_no_outage() {
    let text = "fatal: unable to access 'https://example.org/a.git/': The requested URL returned error: 404";
    assert_eq!(troubles(text), []);
}

#[test]
fn a_test_fails_of_a_full_disk_but_not_of_what_it_prints() {
    assert_eq!(
        scan(in_test(NO_SPACE)).failures[0].trouble,
        Some(Trouble::Disk)
    );
    let mismatch = "a.ll:1:1: error: CHECK: expected string not found in input\n; CHECK: ret";
    for output in [
        NO_HOST.to_owned(),
        "error: cannot open a.ll: Read-only file system".to_owned(),
        format!("{NO_SPACE}\n{mismatch}"),
        format!("+ llc a.ll -o /dev/full\n{NO_SPACE}"),
    ] {
        assert_eq!(troubles(&in_test(&output)), [], "{output}");
    }
}

#[test]
fn a_failure_stored_before_troubles_existed_still_loads() {
    let failure = scan("opt: Use.cpp:9: void set(): Assertion `V' failed.")
        .failures
        .remove(0);
    let mut stored = serde_json::to_value(&failure).unwrap();
    for field in ["trouble", "other_names"] {
        stored.as_object_mut().unwrap().remove(field).unwrap();
    }
    stored["crash"]["clues"]
        .as_object_mut()
        .unwrap()
        .remove("found_later")
        .unwrap();
    assert_eq!(serde_json::from_value::<Failure>(stored).unwrap(), failure);
}
