//! Which reports are one bug.

use botwatch_parse::{Crash, group_crashes, scan_text};
use botwatch_profile::LLVM;

const LINUX_CAST: &str = "Casting.h:5: auto llvm::cast(From*) [To = A, From = B]: Assertion `isa<To>(Val) && \"cast<Ty>() argument of incompatible type!\"' failed.";
const WINDOWS_CAST: &str = "Assertion failed: isa<To>(Val) && \"cast<Ty>() argument of incompatible type!\", file Casting.h, line 5";
const ASSERTION: &str = "opt: Use.cpp:9: void set(): Assertion `V' failed.";
const SIGNAL: &str = "Stack dump:";

/// A frame written `inlined name` shares its address with the next.
fn crash(message: &str, pass: &str, frames: &[&str]) -> Crash {
    let mut text = format!("{message}\n");
    if !pass.is_empty() {
        text += &format!("1. Running pass '{pass}' on function '@f'\n");
    }
    let mut address = 0x1000;
    for (index, frame) in frames.iter().enumerate() {
        let name = frame.trim_start_matches("inlined ");
        text += &format!("#{index} {address:#018x} {name}() A.cpp:1:1\n");
        address += usize::from(name == *frame);
    }
    scan_text(&text, &LLVM).failures.remove(0).crash.unwrap()
}

/// Groups as letters, in order of appearance.
fn groups(crashes: &[Crash]) -> String {
    let ids = group_crashes(&crashes.iter().collect::<Vec<_>>());
    let mut seen = Vec::new();
    let letter = |id| {
        if !seen.contains(&id) {
            seen.push(id);
        }
        char::from(b'a' + seen.iter().position(|other| *other == id).unwrap() as u8)
    };
    ids.into_iter().map(letter).collect()
}

fn casts() -> Vec<Crash> {
    vec![
        crash(LINUX_CAST, "", &["llvm::A::fold", "llvm::A::run"]),
        crash(
            WINDOWS_CAST,
            "",
            &["inlined get", "llvm::A::fold", "llvm::A::run"],
        ),
        crash(LINUX_CAST, "", &[]),
        crash(WINDOWS_CAST, "", &["llvm::B::fold", "llvm::A::run"]),
        crash(WINDOWS_CAST, "", &[]),
    ]
}

#[test]
fn frames_join_a_cast_across_platforms_and_part_it_from_others() {
    assert_eq!(groups(&casts()), "aaabc");
}

#[test]
fn a_cut_report_joins_its_bug_but_never_bridges_two() {
    let [one, two] = ["parse", "import"].map(|caller| crash(ASSERTION, "", &["set", caller]));
    let cut = crash(ASSERTION, "", &[]);
    assert_eq!(groups(&[one.clone(), cut.clone()]), "aa");
    assert_eq!(groups(&[one, two, cut]), "abc");
}

#[test]
fn passes_part_crashes_only_when_both_are_telling() {
    let in_pass = |pass| crash(ASSERTION, pass, &[]);
    assert_eq!(
        groups(&[in_pass("Loop Fusion"), in_pass("Loop Fission")]),
        "ab"
    );
    assert_eq!(
        groups(&[in_pass("Loop Fusion"), in_pass("loop-fusion")]),
        "aa"
    );
    assert_eq!(
        groups(&[in_pass("Loop Fusion"), in_pass("Function Pass Manager")]),
        "aa"
    );
}

#[test]
fn a_signal_in_a_caller_is_another_bug_unless_the_callee_was_inlined() {
    let caller = crash(SIGNAL, "", &["visit", "run"]);
    assert_eq!(
        groups(&[caller.clone(), crash(SIGNAL, "", &["fold", "visit", "run"])]),
        "ab"
    );
    assert_eq!(
        groups(&[caller, crash(SIGNAL, "", &["inlined fold", "visit", "run"])]),
        "aa"
    );
}

#[test]
fn neither_order_nor_duplicates_change_a_group() {
    let crashes = casts();
    let expected = group_crashes(&crashes.iter().collect::<Vec<_>>());
    assert!(
        expected
            .iter()
            .all(|id| crashes.iter().any(|crash| crash.variant() == *id))
    );
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..50 {
        let repeats = (0..20).map(|_| rng.usize(..crashes.len()));
        let mut order: Vec<_> = (0..crashes.len()).chain(repeats).collect();
        rng.shuffle(&mut order);
        let ids = group_crashes(&order.iter().map(|&at| &crashes[at]).collect::<Vec<_>>());
        assert_eq!(
            ids,
            order.iter().map(|&at| expected[at]).collect::<Vec<_>>()
        );
    }
}
