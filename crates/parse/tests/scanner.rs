//! What the scanner keeps of a log.

use botwatch_parse::{Scanned, Scanner};
use botwatch_profile::LLVM;

use crate::{progress, scan};

const ERROR: &str = "/b/llvm/lib/IR/Use.cpp:9:3: error: unknown type name 'Next'\n";

fn kept(scanned: &Scanned) -> String {
    scanned
        .passages
        .iter()
        .map(|passage| passage.text.as_str())
        .collect()
}

#[test]
fn a_small_log_is_kept_whole_and_plain() {
    let scanned = scan(b"\x1b[1mone\x1b[0m\r\nt\0wo\rthree \xff");
    assert_eq!(kept(&scanned), "one\ntwo\nthree \u{fffd}\n");
    assert_eq!((scanned.lines, scanned.passages[0].first_line), (3, 1));
}

#[test]
fn a_large_log_keeps_each_failure_and_its_tail() {
    let scanned = scan(format!(
        "{}{ERROR}{}the end\n",
        progress(5000),
        progress(5000)
    ));
    assert_eq!(scanned.failures[0].lines.first, 5001);
    assert_eq!((scanned.lines, scanned.passages.len()), (10002, 2));
    assert!(kept(&scanned).ends_with("the end\n") && kept(&scanned).len() < 4096);
}

#[test]
fn the_environment_is_never_kept() {
    let dump =
        "  A=secret\n  KEY=-----BEGIN\nsecret error: x\n-----END\n  z=secret\n using PTY: False\n";
    let header = format!("ninja\n argv: [b'ninja']\n environment:\n{dump}");
    let tail = "  A=secret\n  z=secret\n using PTY: False\n";
    for log in [
        format!("{header}{ERROR}"),
        format!(
            "{}{header}{ERROR}{}{header}",
            progress(2000),
            progress(2000)
        ),
        format!("{tail}{ERROR}"),
    ] {
        let scanned = scan(&log);
        assert!(!kept(&scanned).contains("secret"), "{}", kept(&scanned));
        let line = log
            .lines()
            .position(|line| line == ERROR.trim_end())
            .unwrap() as u64
            + 1;
        assert_eq!(scanned.failures[0].lines.first, line);
    }
}

#[test]
fn a_huge_line_keeps_its_ends() {
    let mut scanner = Scanner::new(&LLVM);
    scanner.feed(b"start ");
    for _ in 0..100 {
        scanner.feed(&[b'x'; 50_000]);
    }
    scanner.feed(b" opt: Use.cpp:9: void set(): Assertion `V' failed.\n");
    let scanned = scanner.finish();
    assert_eq!(scanned.failures[0].crash.as_ref().unwrap().message, "V");
    assert!(kept(&scanned).starts_with("start x") && kept(&scanned).len() <= 8192);
}

#[test]
fn one_noisy_test_is_bounded_and_hides_no_other() {
    let stars = "*".repeat(20);
    let block = |name, output: &str| {
        format!("{stars} TEST 'LLVM :: {name}' FAILED {stars}\n{output}{stars}\n")
    };
    let noise = ERROR.repeat(20_000)
        + "opt: Use.cpp:9: void set(): Assertion `V' failed.\n"
        + &ERROR.repeat(100);
    let scanned = scan(block("a.ll", &noise) + &block("b.ll", ERROR));
    assert_eq!(scanned.failures.len(), 2);
    assert!(scanned.failures[0].crash.is_some() && scanned.failures[1].file.is_some());
    assert!(kept(&scanned).len() < 32 << 10);
}

#[test]
fn a_summary_is_read_however_long() {
    let names: String = (0..5000).map(|n| format!("  LLVM :: {n}.ll\n")).collect();
    let scanned = scan(format!("Failed Tests (5000):\n{names}{}", progress(100)));
    assert_eq!(scanned.failures.len(), 5000);
}

#[test]
fn with_very_many_failures_less_is_kept_of_each() {
    let padding = "x".repeat(8000);
    let test = |n| format!("FAIL: LLVM :: {n}.ll (1 of 1)\n{padding}\n{ERROR}");
    let scanned = scan((0..1500).map(test).collect::<String>());
    assert_eq!((scanned.failures.len(), scanned.truncated), (1500, true));
    assert!(!scanned.failures[0].weak && scanned.failures[1400].weak);
    assert!(kept(&scanned).len() < 7 << 20);
}

#[test]
fn past_its_limit_only_the_tail_of_a_log_is_kept() {
    let padding = "x".repeat(8000);
    let jobs: String = (0..2200)
        .map(|n| format!("FAILED: {n}.o {padding}\n"))
        .collect();
    let scanned = scan(jobs + "the end\n");
    assert!(scanned.truncated && kept(&scanned).len() < 17 << 20);
    assert!(kept(&scanned).ends_with("the end\n"));
}

#[test]
fn harmless_markers_crowd_out_no_failure() {
    let flags = " -I/b/include".repeat(150);
    // Each block is far enough from the last to be kept afresh, and no two are alike.
    let block = |n: usize| {
        let word = |k: usize| {
            String::from_iter(
                (0..6).map(|d| char::from(b'g' + ((n * 20 + k) >> (3 * d) & 7) as u8)),
            )
        };
        let commands = (0..20).map(|k| format!("c++{flags} -D'{} memory'\n", word(k)));
        String::from_iter(commands) + &"-- up to date\n".repeat(600)
    };
    let noise: String = (0..200).map(block).collect();
    let scanned = scan(format!(
        "{noise}{ERROR}  9 | Next *N;\n    | ^\n{}",
        progress(100)
    ));
    assert_eq!(
        (scanned.failures[0].decisive.len(), scanned.truncated),
        (3, false)
    );
    assert!(kept(&scanned).len() < 2 << 20);
}

#[test]
fn an_error_that_a_limit_drops_makes_the_log_truncated() {
    let padding = format!("{}\n", "x".repeat(8000));
    let jobs: String = (0..550)
        .map(|n| format!("FAILED: {n}.o\n{padding}"))
        .collect();
    assert!(!scan(&jobs).truncated);
    assert!(scan(jobs + ERROR + ERROR + ERROR).truncated);
}
