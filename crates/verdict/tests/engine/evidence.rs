//! A table for each kind of evidence: where it applies, and where it must not.
//!
//! A row has a history, the commit that is asked about, and the verdict with its reasons' kinds.

use botwatch_verdict::Sign;

use crate::sketch::*;

#[test]
#[rustfmt::skip]
fn a_failures_own_text_is_a_sign() {
    check([
        (lab(&[".F"]), 1, "unknown: undecided, touches_nothing"),
        (lab(&[".F"]).sign(Sign::Machine), 1, "infra: machine"),
        (lab(&[".F"]).sign(Sign::BuildError), 1, "real: build_error, touches_nothing"),
        (lab(&[".F"]).sign(Sign::StepTimeout), 1, "infra: step_timeout, touches_nothing"),
        (lab(&[".F"]).sign(Sign::TestTimeout), 1, "flaky: test_timeout, touches_nothing"),
        (lab(&[".F"]).sign(Sign::SanitizerRuntime), 1, "flaky: sanitizer_runtime, touches_nothing"),
    ]);
}

#[test]
#[rustfmt::skip]
fn several_builders_count_only_if_one_change_is_new_on_all() {
    check([
        (lab(&[".F", ".F"]), 1, "real: several_builders, touches_nothing"),
        (mail(&[".F", ".F"]), 1, "real: several_builders, touches_nothing"),
        (lab(&[".F..", "...F"]), 3, "flaky: came_and_went, touches_nothing"),
    ]);
}

#[test]
#[rustfmt::skip]
fn persistence_counts_from_the_third_build() {
    check([
        (lab(&[".FF"]), 1, "unknown: undecided, touches_nothing"),
        (lab(&[".FFF"]), 1, "unknown: undecided, persisted, touches_nothing"),
        (lab(&[".FFFF"]), 1, "real: persisted, touches_nothing"),
        // A build that did not get as far as the test neither ends the streak nor adds to it.
        (lab(&[".FFc-FF"]), 1, "real: persisted, touches_nothing"),
    ]);
}

#[test]
#[rustfmt::skip]
fn nearness_counts_by_degree() {
    check([
        (lab(&[".F"]).changes(1, TEST), 1, "real: touches_file"),
        (lab(&[".F"]).changes(1, NEAR), 1, "real: touches_component"),
        (lab(&[". F"]).changes(1, NEAR), 1, "unknown: undecided, touches_component"),
        (lab(&[".F"]).changes(1, "clang/lib/Main.cpp"), 1, "unknown: undecided, other_project"),
        (lab(&[".F"]).changes(1, OUT_OF_REACH), 1, "flaky: out_of_reach"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_revert_or_fix_counts_only_if_the_failure_can_have_ended_with_it() {
    check([
        (lab(&[".F."]).reverts(2, 1), 1, "real: reverted, touches_nothing"),
        (lab(&[".F."]).fixes(2, 1), 1, "real: fixed, touches_nothing"),
        (mail(&[".F"]).reverts(2, 1), 1, "real: reverted, touches_nothing"),
        // It had stopped before the revert.
        (lab(&[".F.."]).reverts(3, 1), 1, "flaky: recovered_alone, touches_nothing"),
        // It went on after the revert.
        (lab(&[".FF"]).reverts(2, 1), 1, "unknown: undecided, touches_nothing"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_follow_up_changes_the_same_file_again() {
    check([
        (lab(&[".F."]).changes(1, "llvm/lib/A.cpp").changes(2, "llvm/lib/A.cpp"), 1, "real: followed_up, touches_nothing"),
        (lab(&[".F."]).changes(1, "llvm/lib/A.cpp").changes(2, "llvm/lib/B.cpp"), 1, "flaky: recovered_alone, touches_nothing"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_reland_that_fails_as_its_original_did_is_real() {
    check([
        (lab(&[".F..F"]).reverts(2, 1).relands(4, 1), 4, "real: reland_fails_again, broken_before, touches_nothing"),
        (lab(&[".F..F"]).reverts(2, 1).relands(4, 0), 4, "unknown: undecided, touches_nothing, broken_before"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_recovery_with_nothing_reverted_speaks_for_a_flake() {
    check([
        (lab(&[".F."]), 1, "flaky: recovered_alone, touches_nothing"),
        (lab(&[".Ft"]), 1, "flaky: recovered_alone, touches_nothing"),
        (lab(&[".Fc"]), 1, "unknown: undecided, touches_nothing"),
        (lab(&[".F"]).then_builds(0, 1, '.'), 1, "flaky: same_revision, touches_nothing"),
        (mail(&[".F.t"]), 1, "flaky: green_again, touches_nothing"),
        (mail(&[".F.t"]).changes(1, TEST), 1, "real: touches_file"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_failure_that_was_there_on_older_code_is_preexisting() {
    check([
        (lab(&[".FFFFF", "....F"]), 4, "preexisting: failing_before, touches_nothing"),
        (mail(&[".F", ".F", "...F"]), 3, "preexisting: failing_before, touches_nothing"),
        (mail(&[".F", ".F", "...F"]).reverts(2, 1), 3, "unknown: undecided, touches_nothing, broken_before"),
    ]);
}

#[test]
#[rustfmt::skip]
fn other_episodes_show_a_flake_or_a_worker() {
    check([
        (lab(&[".F.F"]), 3, "flaky: came_and_went, touches_nothing"),
        (lab(&[".F.F.F"]).changes(5, TEST), 5, "unknown: undecided, touches_file, came_and_went"),
        (lab(&[".F.F.F.F.F"]).on_workers("xyxyxyxyxy"), 9, "infra: one_worker"),
        (lab(&[".F.F.F.F.F"]).on_workers("xyxyxxxyxy"), 9, "flaky: came_and_went, touches_nothing"),
    ]);
}
