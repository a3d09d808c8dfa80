//! `botwatch parse`. What the parser finds is tested in its own crate.

use std::io::Write;
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};

const ASSERTION: &str =
    "opt: /b/llvm/lib/IR/Use.cpp:9: void llvm::Use::set(): Assertion `V' failed.";

/// Runs the command in a folder that holds `files`, with no database in reach.
fn parse(args: &[&str], files: &[(&str, &[u8])], input: &[u8]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_botwatch"));
    command
        .arg("parse")
        .args(args)
        .current_dir(folder.path())
        .env_clear();
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    child.wait_with_output().unwrap()
}

fn rows(output: &Output) -> Vec<Value> {
    let text = std::str::from_utf8(&output.stdout).unwrap();
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn failed_test(name: &str) -> String {
    let stars = "*".repeat(20);
    format!(
        "{stars} TEST 'LLVM :: {name}' FAILED {stars}\nRUN: at line 1: opt {name}\n{ASSERTION}\n{stars}\n"
    )
}

#[test]
fn json_has_a_line_for_each_message_and_groups_crashes_across_them() {
    let comment = format!(
        "[llvm] Fold uses (PR #7)\n\n[CI via llvm-commits]\n\nllvm-ci wrote:\n\n\
         LLVM Buildbot has detected a new failure on builder `arm` running on `arm-1` \
         while building `llvm` at step 6 \"test\".\n\n\
         Full details are available at: https://ci.example/#/builders/9/builds/70\n\n```\n{}```\n\n\
         https://github.com/llvm/llvm-project/pull/7\n",
        failed_test("a.ll")
    );
    let report = r"Assertion failed: V, file C:\llvm\lib\IR\Use.cpp, line 12";
    let utf16: Vec<u8> = format!("\u{feff}{report}\r\n")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let files = [
        ("comment", comment.as_bytes()),
        ("report", &utf16),
        ("quiet", b"All good."),
    ];
    let output = parse(&["--json", "comment", "report", "quiet"], &files, b"");
    assert!(output.status.success());
    let [comment, report, quiet] = &rows(&output)[..] else {
        panic!("{output:?}")
    };

    assert_eq!(comment["source"], "comment");
    assert_eq!(comment["author"], "llvm-ci");
    assert_eq!(
        comment["pr"],
        json!({"repo": "llvm/llvm-project", "number": 7})
    );
    assert_eq!(comment["build"]["builder"], "arm");
    assert_eq!(comment["build"]["number"], 70);
    assert_eq!(comment["failures"][0]["test"]["name"], "LLVM :: a.ll");
    let group = &comment["failures"][0]["crash"]["group"];
    assert!(group.is_string());
    assert_eq!(&report["failures"][0]["crash"]["group"], group);
    assert_eq!(quiet["failures"], json!([]));
    assert_eq!(
        [
            &quiet["subject"],
            &quiet["pr"],
            &quiet["build"],
            &quiet["reproducer"]
        ],
        [&Value::Null; 4]
    );
}

#[test]
fn a_terminal_sees_each_cause_once_and_none_of_the_logs_controls() {
    let log = format!(
        "\n\n{}{}a.c:1:2: error: odd \x07 byte\n",
        failed_test("a.ll"),
        failed_test("b.ll")
    );
    let output = parse(&["-"], &[], log.as_bytes());
    let expected = format!(
        "FAIL LLVM :: a.ll  line 3\n  Assertion failed in Use.cpp: V\n  5 | {ASSERTION}\n  tool: opt\n  \
         $ opt a.ll\n  run it: llvm-lit -v llvm/test/a.ll\n  same cause: LLVM :: b.ll\n\n\
         COMPILE a.c: odd \u{fffd} byte  line 11\n  11 | a.c:1:2: error: odd \u{fffd} byte\n\n\
         3 failures (2 test, 1 compile) with 2 causes\n"
    );
    assert_eq!(String::from_utf8_lossy(&output.stdout), expected);
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn a_large_log_is_streamed_with_its_own_line_numbers() {
    let log = "[1/2] Building CXX object Use.cpp.o\n".repeat(60_000) + &failed_test("a.ll");
    let rows = rows(&parse(&["--json", "-"], &[], log.as_bytes()));
    assert_eq!(
        rows[0]["failures"][0]["lines"],
        json!({"first": 60_001, "last": 60_004})
    );
}

#[test]
fn a_mail_without_its_header_sentence_names_its_builder_in_the_subject() {
    let mail = "From: bot@ci.example\nSubject: Buildbot (Demo): arm - failed (main)\n\nStep 2 (test) failure: test\n";
    let rows = rows(&parse(&["--json", "-"], &[], mail.as_bytes()));
    assert_eq!(
        [&rows[0]["build"]["builder"], &rows[0]["build"]["step"]],
        ["arm", "test"]
    );
}

#[test]
fn check_turns_failures_into_an_exit_status() {
    let clean = parse(&["--check", "-"], &[], b"[1/1] Linking opt\n");
    assert!(clean.status.success());
    assert_eq!(clean.stdout, b"No failures found\n");
    assert!(
        !parse(&["--check", "-"], &[], ASSERTION.as_bytes())
            .status
            .success()
    );
}

#[test]
fn a_missing_file_is_an_error_that_stops_no_other() {
    let output = parse(
        &["--json", "gone", "log"],
        &[("log", ASSERTION.as_bytes())],
        b"",
    );
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot read gone"));
    assert_eq!(rows(&output).len(), 1);
}

#[test]
fn a_failed_step_that_matches_no_format_gives_its_likeliest_lines() {
    let log =
        b"checking the manual\nmanlint: cannot open chapter.xml: Permission denied\nleaving\n";
    assert_eq!(
        rows(&parse(&["--json", "-"], &[], log))[0]["failures"],
        json!([])
    );
    let failure = &rows(&parse(&["--json", "--failed", "-"], &[], log))[0]["failures"][0];
    assert_eq!(failure["kind"], "other");
    assert!(
        failure["title"]
            .as_str()
            .unwrap()
            .contains("cannot open chapter.xml")
    );
}
