//! Tests that stop failing without being fixed.

use botwatch_domain::Attendance::{self, *};
use botwatch_verdict::Inquiry;

use crate::sketch::*;

/// The label, culprit and end of the last incident.
fn end(sketch: &Sketch) -> String {
    let incident = sketch.judged().incidents.pop().unwrap().incident;
    let culprit = incident.culprit.map_or("-".into(), |it| it.to_string());
    let disabled = incident.disabled.map(|it| it.in_words(ToString::to_string));
    let fixed = incident.remedy.map(|it| format!("fixed by {}", it.change));
    let end = Vec::from_iter(disabled.into_iter().chain(fixed)).join(" and ");
    format!("{} {culprit} {end}", incident.verdict.label)
}

#[test]
#[rustfmt::skip]
fn the_commit_that_disables_a_test_is_not_its_fix() {
    let ended = |how: Attendance| lab(&[".FFFF."]).changes(5, TEST).shows(5, how);
    let batched = || lab(&[".FFFF  ."]).shows(5, Skipped);
    for (sketch, expected) in [
        (ended(Ran), "real #1 fixed by #5"),
        (ended(NotShown), "real #1 fixed by #5"),
        (ended(Skipped), "real #1 disabled by #5, not fixed"),
        (ended(ExpectedToFail), "real #1 disabled by #5, not fixed"),
        (ended(Gone), "real #1 disabled by #5, not fixed"),
        // Calling itself a fix does not make it one, but a revert takes its original's test with it.
        (ended(ExpectedToFail).fixes(5, 1), "real #1 disabled by #5, not fixed"),
        (ended(Gone).reverts(5, 1), "real #1 fixed by #5"),
        (batched(), "real #1 disabled by #5 or #6 or #7, not fixed"),
        (batched().changes(6, TEST), "real #1 disabled by #6, not fixed"),
        (lab(&[".FFFF    ."]).shows(5, Skipped), "real #1 disabled by one of 5 changes, not fixed"),
        // One builder's log speaks for a builder whose log is quiet, and not for a builder that needed a fix.
        (lab(&[".FFF.", ".FFF."]).shows(4, Skipped), "real #1 disabled by #4, not fixed"),
        (lab(&[".FFF..", ".FFFF."]).shows(4, Skipped).fixes(5, 1), "real #1 fixed by #5"),
    ] {
        assert_eq!(end(&sketch), expected);
    }
}

#[test]
fn a_skip_leaves_the_verdict_as_it_was() {
    let rebuilt = lab(&[".F"]).then_builds(0, 1, '.');
    for (red, green) in [
        (".F", lab(&[".F."])),
        (".FF", lab(&[".FF."])),
        (".F", rebuilt),
    ] {
        let before = broken(&lab(&[red]), 1);
        assert!(broken(&green, 1) < before);
        assert_eq!(broken(&green.shows(red.len(), Skipped), 1), before);
    }
    assert_eq!(lab(&[".F."]).learnt().len(), 1);
    assert!(lab(&[".F."]).shows(2, Skipped).learnt().is_empty());
}

#[test]
fn the_author_of_a_skip_does_not_draw_the_blame() {
    let sketch = lab(&[". FFFF."]).changes(1, TEST).changes(6, TEST);
    let sketch = sketch.with(6, |it| it.author = "author-2".into());
    assert_eq!(
        end(&sketch.shows(5, Skipped)),
        "real #1 disabled by #6, not fixed"
    );
}

#[test]
fn a_known_flakes_single_failures_cost_no_log() {
    let read = |sketch: Sketch| {
        let build = |inquiry| match inquiry {
            Inquiry::Tests { build, .. } => Some(build.0),
            Inquiry::Versions { .. } => None,
        };
        Vec::from_iter(sketch.inquiries().into_iter().filter_map(build))
    };
    let flaky = || lab(&[".F..F..F..F..FF.."]);
    assert_eq!(read(flaky()), [2, 5, 15]);
    assert_eq!(read(flaky().changes(11, TEST)), [2, 5, 11, 15]);
    assert_eq!(read(flaky().shows(5, NotShown).shows(15, Ran)), [2]);
    assert_eq!(read(lab(&[".FF."]).unread()), [0; 0]);
}

#[test]
#[rustfmt::skip]
fn a_renamed_test_continues_its_break() {
    let renamed = || lab(&[".FFFFF"]).changes(4, TEST).renamed_in(4);
    check([
        (renamed(), 3, "preexisting: already_failing"),
        (renamed(), 4, "preexisting: already_failing, renamed"),
    ]);
    assert_eq!(end(&renamed()), "real #1 ");
}
