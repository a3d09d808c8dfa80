//! Breaks that no commit made.

use botwatch_domain::Label;
use botwatch_verdict::Sign;

use crate::sketch::*;

/// Every builder builds commit 1 again, and fails.
fn rebuilt(builders: usize) -> Sketch {
    let fail = |sketch: Sketch, builder| sketch.then_builds(builder, 1, 'F');
    (0..builders).fold(lab(&vec![".."; builders]), fail)
}

#[test]
#[rustfmt::skip]
fn a_break_on_code_that_had_passed_is_external() {
    check([
        (rebuilt(1), 1, "unknown: undecided, no_new_code"),
        (rebuilt(11), 1, "external: no_new_code, several_builders"),
        (rebuilt(1).sign(Sign::StaticError), 1, "external: no_new_code, static_error"),
        // The commits that come after it are cleared too.
        (rebuilt(3).then_builds(2, 2, 'F'), 2, "external: no_new_code, several_builders"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_wide_break_does_not_convict_a_commit_that_cannot_have_made_it() {
    let wide = || lab(&[".F"; 8]).sign(Sign::StaticError);
    check([
        (wide(), 1, "real: several_builders, static_error, touches_nothing"),
        (wide().changes(1, "LICENSE"), 1, "external: several_builders, static_error, touches_nothing"),
        (wide().changes(1, "docs/guide.md"), 1, "external: several_builders, static_error, touches_nothing"),
        (wide().changes(1, ".travis.yml"), 1, "unknown: several_suspects, several_builders, static_error"),
        (wide().in_dependency(), 1, "unknown: several_suspects, several_builders, static_error, in_dependency"),
    ]);
}

#[test]
fn an_external_verdict_is_sure_of_the_break_and_of_the_changes_innocence() {
    let verdict = rebuilt(11).on(1).current;
    assert!(f64::from(verdict.broken.unwrap()) > 0.8);
    assert_eq!(f64::from(verdict.probability.unwrap()), 0.0);
    assert!(verdict.label.clears());
}

#[test]
#[rustfmt::skip]
fn a_person_can_rule_a_break_external() {
    check([(lab(&[".F"]).changes(1, TEST).ruled(Label::External, |_| {}), 1, "external: ruling")]);
}
