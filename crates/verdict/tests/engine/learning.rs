//! What a lab teaches the engine, and how the past fades.

use botwatch_verdict::{DAY, Sign};

use crate::sketch::*;

#[test]
#[rustfmt::skip]
fn a_labs_first_time_failures_give_the_starting_odds() {
    check([
        (lab(&[".F"]).taught(3, 97), 1, "flaky: touches_nothing"),
        (lab(&[".F"]).taught(20, 20), 1, "unknown: undecided, touches_nothing"),
        (lab(&[".F"]).taught(97, 3), 1, "real: touches_nothing"),
        // A few lessons move the default only a little.
        (lab(&[".F"]).taught(0, 3), 1, "unknown: undecided, touches_nothing"),
        // However flaky the lab is, hundreds of failures at once are not excused.
        (lab(&[".M"]).taught(3, 97), 1, "unknown: undecided, touches_nothing"),
    ]);
}

#[test]
fn a_new_lab_says_that_it_starts_from_a_default() {
    let says_so = |sketch: Sketch| {
        let reasons = &sketch.on(1).current.reasons;
        let base_rate = reasons.iter().find(|it| it.kind == "base_rate").unwrap();
        base_rate.text.contains("a cautious default")
    };
    assert!(says_so(lab(&[".F"])));
    assert!(!says_so(lab(&[".F"]).taught(3, 97)));
}

#[test]
fn only_what_later_builds_showed_teaches() {
    let breaks = |sketch: Sketch| Vec::from_iter(sketch.learnt().iter().map(|it| it.is_break));
    assert_eq!(breaks(lab(&[".F."])), [false]);
    assert_eq!(breaks(lab(&[".F.F."])), [false], "only the first");
    assert_eq!(breaks(lab(&[".F."]).reverts(2, 1)), [true]);
    assert_eq!(breaks(lab(&[".FFFFF"])), [true]);
    assert_eq!(breaks(lab(&[".F"]).sign(Sign::BuildError)), [false; 0]);
    assert_eq!(breaks(mail(&[".F.t"])), [false; 0]);
}

#[test]
fn a_flaky_past_fades_gradually() {
    let broken_after = |days| broken(&lab(&[".F..F"]).pause_before(3, days * DAY), 4);
    let by_age = [1, 29, 31, 60, 110].map(broken_after);
    assert!(by_age.is_sorted(), "{by_age:?}");
    assert!(by_age[2] - by_age[1] < 0.02, "no step at 30 days");
    assert!(by_age[0] < by_age[3] && by_age[4] < broken(&lab(&["....F"]), 4));
}
