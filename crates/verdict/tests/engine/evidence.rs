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
        (lab(&[".F"]).sign(Sign::StepTimeout), 1, "unknown: undecided, step_timeout, touches_nothing"),
        (lab(&[".F"]).sign(Sign::TestTimeout), 1, "flaky: test_timeout, touches_nothing"),
        (lab(&[".F"]).sign(Sign::SanitizerRuntime), 1, "flaky: sanitizer_runtime, touches_nothing"),
    ]);
}

#[test]
#[rustfmt::skip]
fn several_builders_count_only_if_one_change_is_new_on_all() {
    check([
        (lab(&[".F", ".F"]), 1, "unknown: undecided, several_builders, touches_nothing"),
        (lab(&[".F"; 4]), 1, "real: several_builders, touches_nothing"),
        (mail(&[".F"; 4]), 1, "real: several_builders, touches_nothing"),
        // A catch-all message may hide two faults.
        (lab(&[".F", ".F"]).weak(), 1, "unknown: undecided, touches_nothing"),
        // Among hundreds of failed tests, a name is all that a log has room for.
        (lab(&[".M"; 4]).weak(), 1, "real: several_builders, touches_nothing"),
        // Mail has no say in what Buildbot shows.
        (lab(&[".F", ".F", ".F"]).known_from_mail(0).known_from_mail(1), 1, "unknown: undecided, touches_nothing"),
        (lab(&[".F..", "...F"]), 3, "flaky: came_and_went, touches_nothing"),
    ]);
}

#[test]
#[rustfmt::skip]
fn each_further_failed_build_counts() {
    check([
        (lab(&[".FF"]), 1, "unknown: undecided, persisted, touches_nothing"),
        (lab(&[".FFF"]), 1, "real: persisted, touches_nothing"),
        // A build that did not get as far as the test neither ends the streak nor adds to it.
        (lab(&[".FFc-F"]), 1, "real: persisted, touches_nothing"),
    ]);
}

#[test]
#[rustfmt::skip]
fn nearness_counts_by_degree() {
    check([
        (lab(&[".F"]).taught(10, 10).changes(1, TEST), 1, "real: touches_file"),
        (lab(&[".F"]).changes(1, NEAR), 1, "unknown: undecided, touches_component"),
        (lab(&[". F"]).changes(1, NEAR), 1, "unknown: undecided, likeliest, touches_component"),
        (lab(&[".F"]).changes(1, "clang/lib/Main.cpp"), 1, "unknown: undecided, other_project"),
        (lab(&[".F"]).changes(1, OUT_OF_REACH), 1, "flaky: out_of_reach"),
        (lab(&[".F", ".F"]).changes(1, OUT_OF_REACH), 1, "unknown: undecided, several_builders, out_of_reach"),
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
        (lab(&[".FF"]).reverts(2, 1), 1, "unknown: undecided, revert_did_not_help, persisted"),
        // It is on another branch.
        (lab(&[".F"]).release_from(2).reverts(2, 1), 1, "unknown: undecided, touches_nothing"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_repair_need_not_name_what_it_repairs() {
    let same_file = |row| lab(&[row]).changes(1, "llvm/lib/A.cpp").changes(row.len() - 1, "llvm/lib/A.cpp");
    let mends_test = || lab(&[".F."]).changes(2, TEST);
    check([
        (same_file(".FF."), 1, "real: followed_up, persisted, touches_nothing"),
        // After a single failure, the next commit may just be more work on the same file, or may be a fix.
        (same_file(".F."), 1, "unknown: undecided, touches_nothing, stopped_with"),
        (same_file(".F.").with(2, |it| it.is_repair = true), 1, "real: followed_up, touches_nothing"),
        (mends_test().with(2, |it| it.author = "author-1".into()), 1, "real: followed_up, touches_nothing"),
        (mends_test().with(2, |it| it.cites = vec![pr(1)]), 1, "real: fixed, touches_nothing"),
        (mends_test(), 1, "unknown: undecided, touches_nothing, stopped_with"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_reland_that_fails_as_its_original_did_is_real() {
    check([
        (lab(&[".F..F"]).reverts(2, 1).relands(4, 1), 4, "real: reland_fails_again, touches_nothing"),
        (lab(&[".F..F"]).reverts(2, 1).relands(4, 0), 4, "unknown: undecided, touches_nothing"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_recovery_with_nothing_reverted_speaks_for_a_flake() {
    check([
        (lab(&[".F."]), 1, "flaky: recovered_alone, touches_nothing"),
        (lab(&[".Ft"]), 1, "flaky: recovered_alone, touches_nothing"),
        (lab(&[".FFFFF."]), 1, "real: persisted, stopped_with, touches_nothing"),
        (lab(&[".Fc"]), 1, "unknown: undecided, touches_nothing"),
        (lab(&[".F"]).then_builds(0, 1, '.'), 1, "flaky: same_revision, touches_nothing"),
        (mail(&[".F.t"]), 1, "flaky: green_again, touches_nothing"),
        (mail(&[".F.t"]).changes(1, TEST), 1, "real: touches_file, green_again"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_failure_that_was_there_on_older_code_is_preexisting() {
    check([
        (lab(&[".FFFFF", "....F"]), 4, "preexisting: failing_before, touches_nothing"),
        (mail(&[".F", ".F", ".F", ".F", "...F"]), 3, "preexisting: failing_before, touches_nothing"),
        (mail(&[".F", ".F", ".F", ".F", "...F"]).reverts(2, 1), 3, "unknown: undecided, touches_nothing"),
    ]);
}

#[test]
#[rustfmt::skip]
fn other_episodes_show_a_flake_or_a_worker() {
    check([
        (lab(&[".F.F"]), 3, "flaky: came_and_went, touches_nothing"),
        (lab(&[".F.F.F"]).taught(10, 10).changes(5, TEST), 5, "unknown: undecided, came_and_went, touches_file"),
        (lab(&[".F.F.F.F.F"]).on_workers("xyxyxyxyxy"), 9, "infra: one_worker"),
        (lab(&[".F.F.F.F.F"]).on_workers("xyxyxxxyxy"), 9, "flaky: came_and_went, touches_nothing"),
    ]);
}

#[test]
#[rustfmt::skip]
fn trouble_with_a_machine_can_be_a_commits_doing() {
    let everywhere = |sign| lab(&[".FF.", ".FF.", ".FF."]).sign(sign);
    check([
        (lab(&[".F"]).sign(Sign::OutOfMemory), 1, "infra: out_of_memory"),
        (everywhere(Sign::OutOfMemory).reverts(3, 1), 1, "real: reverted, several_builders, persisted, out_of_memory, touches_nothing"),
        (everywhere(Sign::Machine), 1, "infra: machine"),
    ]);
}

#[test]
#[rustfmt::skip]
fn logs_that_could_not_be_read_excuse_nothing() {
    check([
        (lab(&[".F.F.F"]).unread(), 5, "unknown: undecided"),
        (lab(&[".F.F.FFFFF"]).unread(), 5, "real: persisted"),
    ]);
}

#[test]
#[rustfmt::skip]
fn breadth_and_persistence_are_weighed_against_a_flakes_own_rate() {
    let flaking = |end: &str| {
        let rows = [".F..F...F..F..", "..F..F...F..F.", "...F..F.F..F.."].map(|row| format!("{row}{end}"));
        lab(&rows.each_ref().map(String::as_str))
    };
    check([
        (flaking("F"), 14, "flaky: came_and_went, touches_nothing, several_builders"),
        (flaking("FFFFFFFFFFFFFF"), 14, "real: persisted, several_builders, came_and_went, touches_nothing"),
    ]);
}

#[test]
#[rustfmt::skip]
fn hundreds_of_failures_do_not_flake_together() {
    check([
        (lab(&[".M."]), 1, "unknown: undecided, recovered_alone, touches_nothing"),
        (lab(&[".M"]).then_builds(0, 1, '.'), 1, "flaky: same_revision, touches_nothing"),
        (lab(&[".M.F"]), 3, "unknown: undecided, touches_nothing"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_pass_on_a_retry_proves_a_flake() {
    check([
        (lab(&["..F"]).retried(1, true), 2, "flaky: passed_on_retry, touches_nothing"),
        (lab(&["..F"]).taught(10, 10).changes(2, TEST).retried(1, false), 2, "unknown: undecided, touches_file, passed_on_retry"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_pull_requests_build_is_judged_against_its_base() {
    let version = |sketch: Sketch, column| sketch.then_proposes(0, column, 1, 'F').with(column, |it| it.name = pr(50));
    let proposed = |row, base| lab(&[row, ""]).changes(50, TEST).then_proposes(1, 50, base, 'F');
    check([
        (proposed("..", 1), 50, "real: touches_file"),
        (proposed(".FFFF", 2), 50, "preexisting: failing_before"),
        (proposed(".F", 1), 50, "preexisting: failing_before"),
        (version(version(lab(&[".."]).then_proposes(0, 50, 1, 'F'), 51), 52), 50, "real: other_versions, touches_nothing"),
        // The break was fixed before its base, or came after it.
        (proposed(".F..", 3).reverts(2, 1), 50, "real: touches_file"),
        (proposed("..FFFF", 1), 50, "real: touches_file"),
        (proposed("..", 1).then_proposes(1, 50, 1, '.'), 50, "flaky: same_revision, touches_file"),
    ]);
}
