//! Which failures share a cause, and which stay apart.

use botwatch_parse::{Failure, group_crashes, merge, scan_text};
use botwatch_profile::LLVM;

fn only_failure(text: &str) -> Failure {
    let mut failures = scan_text(text, &LLVM).failures;
    assert_eq!(failures.len(), 1, "{text}");
    failures.remove(0)
}

#[test]
fn tests_that_meet_one_damaged_heap_have_one_cause() {
    let [one, two] = [("a", "0x7d01"), ("b", "0x7e02")].map(|(name, address)| {
        only_failure(&format!(
            "FAIL: lld :: {name}.s (1 of 2)\n\
             Scudo ERROR: invalid chunk state when deallocating address {address}\n\
             #0 0x0000000000401000 lld::{name}::write() (/b/bin/lld+0x1000)\n"
        ))
    });
    assert_ne!(one.signature, two.signature);
    assert_eq!(one.cause, two.cause);
}

#[test]
fn one_complaint_of_the_verifier_after_other_passes_is_another_bug() {
    let failures = ["gvn", "licm", "gvn,dse", "gvn"].map(|passes| {
        only_failure(&format!(
            "PHI nodes not grouped at top of basic block!\n\
             LLVM ERROR: Broken module found, compilation aborted!\n\
             0. Program arguments: opt -passes={passes} a.ll\n\
             1. Running pass \"verify\" on module \"a.ll\"\n"
        ))
    });
    let crashes = failures.each_ref().map(|it| it.crash.as_ref().unwrap());
    for ids in [
        group_crashes(&crashes),
        failures.iter().map(|it| it.cause).collect(),
    ] {
        let is_first_bug: Vec<_> = ids.iter().map(|id| *id == ids[0]).collect();
        assert_eq!(is_first_bug, [true, false, false, true]);
    }
}

#[test]
fn the_first_platform_that_a_test_fails_on_names_the_others() {
    let names = [
        "amdgcn-amd-amdhsa",
        "x86_64-pc-linux-gnu",
        "x86_64-pc-linux-gnu-LTO",
    ]
    .map(|target| format!("libomptarget :: {target} :: api/a.c"));
    let log = |names: &[String]| {
        let lines = names.iter().map(|name| format!("FAIL: {name} (1 of 9)\n"));
        scan_text(&lines.collect::<String>(), &LLVM).failures
    };
    assert_eq!(log(&names)[0].other_names, names[1..]);

    let steps = log(&names[..1]).into_iter().chain(log(&names[1..]));
    let build = merge(steps.map(|failure| ((), failure)).collect());
    let others: Vec<_> = build.iter().map(|(_, it)| &it.other_names[..]).collect();
    assert_eq!(others, [&names[1..], &[], &[]]);
}

#[test]
fn tests_of_one_name_in_two_crates_are_two_failures() {
    let run = |name: &str, message: &str| {
        format!(
            "running 1 test\ntest tests::adds ... FAILED\n\nfailures:\n\n---- tests::adds stdout ----\n\
             thread 'tests::adds' panicked at {name}/src/lib.rs:9:5:\n{message}\n\nfailures:\n    tests::adds\n\n\
             test result: FAILED. 0 passed; 1 failed\n\n"
        )
    };
    let log = run("cart", "the total is wrong") + &run("tax", "no rate is set");
    assert_eq!(scan_text(&log, &LLVM).failures.len(), 2);
}
