//! Which change of a batch is blamed, and when.

use botwatch_domain::{BuildId, Label};
use botwatch_verdict::Sign;

use crate::sketch::*;

#[test]
#[rustfmt::skip]
fn one_change_of_a_batch_is_blamed_only_if_something_singles_it_out() {
    let batch = || lab(&[".  F"]).sign(Sign::BuildError);
    check([
        (batch(), 2, "unknown: several_suspects, likeliest, build_error"),
        (batch().changes(2, TEST), 2, "real: build_error, singled_out, touches_file"),
        (batch().changes(2, TEST), 1, "preexisting: other_culprit, build_error, touches_file"),
        (batch().changes(2, TEST).changes(3, TEST), 2, "unknown: several_suspects, likeliest, build_error, touches_file"),
        // Being near is no evidence in a large batch.
        (lab(&[".       F"]).sign(Sign::BuildError).changes(2, NEAR), 2, "unknown: several_suspects, likeliest, build_error"),
        // A revert that did not help clears its suspect.
        (lab(&[". FFFF"]).reverts(3, 1), 2, "real: persisted, singled_out, revert_did_not_help"),
        // A revert counts for more than a file in common, once the failure has stopped with it.
        (batch().changes(2, TEST).reverts(4, 1), 1, "unknown: several_suspects, likeliest, build_error, reverted"),
        (batch().changes(2, TEST).reverts(4, 1).then_builds(0, 4, '.'), 1, "real: reverted, singled_out, build_error, touches_file"),
    ]);
}

#[test]
#[rustfmt::skip]
fn other_builders_narrow_a_batch() {
    check([
        (lab(&["..F", "..F", "..F", ".  F"]), 2, "real: several_builders, singled_out, touches_nothing"),
        // So do builds that someone forces inside it.
        (lab(&[".   F"]).sign(Sign::BuildError).then_builds(0, 2, '.').then_builds(0, 3, 'F'), 3, "preexisting: already_failing"),
        (lab(&[".. F", ".. F", ".  F"]), 1, "preexisting: outside_range, several_builders"),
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
        (lab(&[".F"]).changes(1, TEST).ruled(Label::Flaky, |it| it.expires = Some(0)), 1, "unknown: undecided, touches_file"),
        // The narrowest wins, though another is newer.
        (lab(&[".F"]).ruled(Label::Flaky, |it| it.build = Some(BuildId(1))).ruled(Label::Infra, |it| (it.build, it.signatures) = (Some(BuildId(1)), vec![])), 1, "flaky: ruling"),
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

#[test]
fn suspects_are_ranked_by_the_rare_words_that_they_share_with_the_failure() {
    let titled =
        |sketch: Sketch, column, title: &str| sketch.with(column, |it| it.title = title.into());
    let sketch = titled(lab(&[".   F"]), 1, "[X86] Rename a variable");
    let sketch = titled(sketch, 2, "[X86] Fold an add into a load");
    let sketch = titled(sketch, 3, "[X86] Document add").changes(3, "llvm/docs/Guide.rst");
    let ranks = [1, 2, 3].map(|column| sketch.on(column).rank);
    assert_eq!(ranks, [Some(2), Some(1), None], "a document is cleared");

    let verdict = sketch.on(2).current;
    assert_eq!(verdict.label, Label::Unknown, "nobody is blamed for a word");
    assert_eq!(
        verdict.reasons[1].text,
        "Of the 4 suspects, #2 is the likeliest. Its title or paths share “add”, “x86” with the failure."
    );
}

#[test]
fn an_unknown_says_which_way_it_leans() {
    let leans = |file| lab(&[".F"]).changes(1, file).on(1).current.leans;
    assert_eq!(leans(TEST), Some(Label::Real));
    assert_eq!(leans(NEAR), None);
    assert_eq!(leans("llvm/lib/Far.cpp"), Some(Label::Flaky));
}

#[test]
fn a_failures_own_first_verdict_is_the_gravest_that_any_suspect_had() {
    let sketch = lab(&[".    F"])
        .changes(3, TEST)
        .changes(1, "README.md")
        .then_builds(0, 5, '.');
    assert!(sketch.on(1).first().is_unlikely_suspect());
    let overall = sketch.judged().incidents[0].failures[0].judgement.overall();
    assert_eq!(
        (overall.first().label, overall.label()),
        (Label::Unknown, Label::Flaky)
    );
}

/// These are the figures of the worked example in docs/verdicts.md.
#[test]
fn the_manuals_example_runs_from_first_failure_to_fix() {
    let stages: [&[&str]; 4] = [
        &[".  F"],
        &[".. F", ".  F"],
        &[".. FF", ".  FF"],
        &[".. FF.", ".  FF."],
    ];
    let told = stages.map(|rows| {
        let sketch = lab(rows).taught(10, 40).changes(2, NEAR);
        let sketch = match rows[0].ends_with('.') {
            true => sketch.reverts(5, 2),
            false => sketch,
        };
        let changes = [1, 2, 3].map(|column| {
            let verdict = sketch.on(column).current;
            format!("{} {}", verdict.label, verdict.probability.unwrap().percent())
        });
        format!("broken {:.0}: {}", 100.0 * broken(&sketch, 2), changes.join(", "))
    });
    let expected = [
        "broken 22: flaky 2, unknown 18, flaky 2",
        "broken 75: preexisting 0, unknown 64, unknown 11",
        "broken 95: preexisting 0, real 81, unknown 14",
        "broken 100: preexisting 0, real 100, preexisting 0",
    ];
    assert_eq!(told, expected);
}
