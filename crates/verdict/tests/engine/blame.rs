//! Which change of a batch is blamed, and when.

use botwatch_domain::Label;
use botwatch_verdict::Sign;

use crate::sketch::*;

#[test]
#[rustfmt::skip]
fn one_change_of_a_batch_is_blamed_only_if_something_singles_it_out() {
    let batch = || lab(&[".  F"]).sign(Sign::BuildError);
    check([
        (batch(), 2, "unknown: several_suspects, build_error"),
        (batch().changes(2, TEST), 2, "real: touches_file, singled_out, build_error"),
        (batch().changes(2, TEST), 1, "preexisting: other_culprit, touches_file, build_error"),
        (batch().changes(2, TEST).changes(3, TEST), 2, "unknown: several_suspects, touches_file, build_error"),
        // A revert counts for more than a file in common.
        (batch().changes(2, TEST).reverts(4, 1), 1, "real: reverted, singled_out, build_error"),
    ]);
}

#[test]
#[rustfmt::skip]
fn other_builders_narrow_a_batch() {
    check([
        (lab(&["..F", ".  F"]), 2, "real: several_builders, singled_out, touches_nothing"),
        (lab(&[".. F", ".  F"]), 1, "preexisting: outside_range, several_builders"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_builder_that_was_failing_already_blames_no_later_change() {
    check([
        (lab(&[".FFFFF"]), 2, "preexisting: already_failing"),
        (lab(&[".FFFFF"]), 5, "preexisting: already_failing"),
        (lab(&[".FFFFF"]).weak(), 2, "unknown: already_failing"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_ruling_outranks_the_engine() {
    check([
        (lab(&[".F"]).changes(1, TEST).ruled(Label::Flaky, |_| {}), 1, "flaky: ruling"),
        (lab(&[".F"]).changes(1, TEST).ruled(Label::Flaky, |it| it.expires = Some(0)), 1, "real: touches_file"),
        (lab(&[". F"]).ruled(Label::Real, |it| it.culprit = Some(pr(1))), 1, "real: ruling"),
        (lab(&[". F"]).ruled(Label::Real, |it| it.culprit = Some(pr(1))), 2, "preexisting: other_culprit, ruling"),
    ]);
}

#[test]
fn the_first_verdict_knows_nothing_that_came_later() {
    let verdicts = lab(&[".F.."]).reverts(2, 1).on(1);
    assert_eq!(
        outline(verdicts.first()),
        "unknown: undecided, touches_nothing"
    );
    assert_eq!(verdicts.label(), Label::Real);
    assert_eq!(
        verdicts.changed_at,
        Some(1002 * HOUR),
        "when the revert landed"
    );
}
