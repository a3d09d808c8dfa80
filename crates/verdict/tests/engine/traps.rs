//! Histories on which a simple reading of the evidence clears a break or blames a bystander.

use botwatch_domain::{Confidence, Label};
use botwatch_verdict::{DAY, Sign};

use crate::sketch::*;

#[test]
#[rustfmt::skip]
fn failures_that_still_fail_are_no_record_of_flakes() {
    check([
        // Each builder notices with a later commit.
        (lab(&[".FFFFF", ". FFFF", ".  FFF", ".   FF", ".    F"]), 1, "real: persisted, singled_out, several_builders, touches_nothing"),
        // A new branch has never passed.
        (lab(&["FFF", "FFF", "FFF", " FF", "  F"]), 2, "preexisting: failing_before"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_failure_that_stands_on_one_builder_explains_nothing_on_another() {
    let standing = "F".repeat(24);
    check([
        (lab(&[&standing, "....................F"]), 20, "unknown: undecided, touches_nothing"),
        (lab(&[&standing, "...F....F.....F.....F"]), 20, "flaky: came_and_went, touches_nothing"),
        (lab(&[".FFFFF", ".....F"]).pause_before(4, 3 * DAY), 5, "unknown: undecided, touches_nothing"),
    ]);
}

#[test]
#[rustfmt::skip]
fn touching_the_tests_file_does_not_convict_alone() {
    let touches = || lab(&[".F"]).changes(1, TEST);
    check([
        (touches(), 1, "unknown: undecided, touches_file"),
        (touches().taught(3, 97), 1, "unknown: undecided, touches_file"),
        (touches().taught(10, 10).with(1, |it| it.recent_edits = vec![30]), 1, "unknown: undecided, touches_file"),
        (touches().then_builds(0, 1, '.'), 1, "flaky: same_revision, touches_file"),
    ]);
}

#[test]
fn neither_a_much_edited_file_nor_a_document_is_a_fix() {
    let fix = |sketch: Sketch| {
        sketch
            .judged()
            .incidents
            .remove(0)
            .incident
            .remedy
            .map(|it| it.change)
    };
    let both_change = |file| lab(&[".FF."]).changes(1, file).changes(3, file);
    assert_eq!(fix(both_change("llvm/lib/A.cpp")), Some(pr(3)));
    assert_eq!(
        fix(both_change("llvm/lib/A.cpp").with(3, |it| it.recent_edits = vec![30])),
        None
    );
    assert_eq!(fix(lab(&[".FFFFF."])), Some(pr(6)));
    assert_eq!(
        fix(lab(&[".FFFFF."]).changes(6, "llvm/docs/Guide.rst")),
        None
    );
}

#[test]
fn a_break_that_has_a_fix_never_says_that_nothing_was_reverted() {
    for row in [".F.", ".FF.", ".FFFFF.", ".FFFF  ."] {
        for file in [TEST, NEAR, OUT_OF_REACH, "README.md"] {
            let sketch = lab(&[row, row]).changes(row.len() - 1, file);
            let incident = sketch.judged().incidents.remove(0).incident;
            let went_away = outline(&incident.verdict).contains("recovered_alone");
            assert!(!(incident.remedy.is_some() && went_away), "{row} {file}");
        }
    }
}

#[test]
#[rustfmt::skip]
fn later_flakes_do_not_excuse_a_reverted_break() {
    check([(lab(&[".F..F..F..F..F."]).reverts(2, 1), 1, "real: reverted, touches_nothing")]);
}

#[test]
#[rustfmt::skip]
fn a_hang_is_not_the_machines_fault() {
    check([
        (lab(&[".F"]).sign(Sign::StepTimeout), 1, "unknown: undecided, step_timeout, touches_nothing"),
        (lab(&[".FFFFF"]).sign(Sign::StepTimeout), 1, "real: persisted, step_timeout, touches_nothing"),
    ]);
}

#[test]
fn a_pull_request_that_keeps_failing_in_one_way_is_to_blame() {
    let fail_again = |sketch: Sketch, _| sketch.then_proposes(0, 50, 1, 'F');
    let four_times = (0..4).fold(lab(&[".."]).taught(3, 97), fail_again);
    assert_eq!(four_times.on(50).label(), Label::Real);
}

#[test]
#[rustfmt::skip]
fn a_revert_that_ends_the_failure_outweighs_the_commits_project() {
    let reverted = || lab(&[". FF."]).changes(1, OUT_OF_REACH).changes(2, NEAR).reverts(4, 1);
    check([
        (reverted(), 1, "real: reverted, singled_out, persisted, touches_component"),
        (reverted(), 2, "preexisting: other_culprit, reverted, persisted"),
    ]);
}

#[test]
fn a_pass_that_finishes_late_is_unknown_to_the_first_verdict() {
    let late = lab(&["..F"]).with_build(1, |it| it.finished = Some(1005 * HOUR));
    assert_eq!(late.on(2).first(), lab(&[".-F"]).on(2).first());
}

#[test]
fn nobody_is_blamed_with_confidence_where_a_commit_may_be_missing() {
    let compile_error = |row| lab(&[row]).sign(Sign::BuildError);
    let missed = compile_error(". F").misses(1).on(2).current;
    assert_eq!(
        outline(&missed),
        "unknown: several_suspects, build_error, unseen_code"
    );

    let confidence = |sketch: Sketch| sketch.on(1).current.confidence;
    assert_ne!(confidence(compile_error(".FFF")), Confidence::Low);
    let patched = compile_error(".FFF").with_build(1, |it| it.may_be_patched = true);
    assert_eq!(confidence(patched), Confidence::Low);
}

#[test]
fn a_build_that_could_not_load_its_tests_has_not_passed_them() {
    let incident = |row| lab(&[row]).judged().incidents.remove(0).incident;
    assert_eq!(incident(".llFFF").suspect_count, 3);
    assert_eq!(
        incident(".FFFl").state,
        botwatch_domain::IncidentState::Open
    );
    // This runner goes on after a module that it cannot load.
    assert_eq!(incident("llLLL").suspect_count, 1);
}

#[test]
fn a_test_that_an_earlier_failure_may_have_hidden_is_not_blamed_on_the_fix() {
    let suspects = |sketch: Sketch| sketch.judged().incidents.remove(0).incident.suspect_count;
    // The runner may have stopped at the other test, and commit 4 mended that test.
    let swapped = lab(&["..ttFFF"]);
    assert_eq!(swapped.on(4).label(), Label::Unknown);
    assert_eq!(suspects(swapped), 3);
    // This runner goes on after a failure.
    assert_eq!(
        suspects(lab(&["..ttFFF"]).with_build(4, |it| it.failures = 2)),
        1
    );
    // Another builder reached the test.
    assert_eq!(suspects(lab(&["..ttFFF", "....FFF"])), 1);
}
