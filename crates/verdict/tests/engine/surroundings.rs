//! What changed besides the code: versions and workers.

use botwatch_verdict::{Inquiry, VersionOrigin::*};

use crate::sketch::*;

/// A break that begins with #2, in the third build.
fn broke() -> Sketch {
    lab(&["..FFFF"])
}

#[test]
#[rustfmt::skip]
fn a_new_version_speaks_for_a_cause_outside_the_code() {
    let as_ever = "real: persisted, touches_nothing";
    let doubted = "unknown: several_suspects, persisted, new_versions";
    let pinned = "real: persisted, other_project";
    check([
        (broke().prints("cmake", "111"), 2, as_ever),
        (broke().prints("cmake", "112"), 2, doubted),
        (broke().in_dependency(), 2, "unknown: several_suspects, persisted, in_dependency"),
        (broke().in_dependency().prints("ink", "112"), 2, "external: new_versions, in_dependency, persisted, touches_nothing"),
        // The suspect set it, it changes in every build, or the build before is yet to be read.
        (broke().prints("ink", "112").changes(2, "ci/requirements-dev.txt"), 2, pinned),
        (broke().prints("ink", "112").changes(2, "Cargo.lock"), 2, pinned),
        (broke().prints("shop", "123"), 2, as_ever),
        (broke().prints("cmake", " 12"), 2, as_ever),
        // It does not clear a commit that changes the failing test, and it makes no flake a break.
        (broke().prints("cmake", "112").changes(2, TEST), 2, "real: persisted, touches_file, new_versions"),
        (lab(&["..F.."]).prints("cmake", "112"), 2, "flaky: recovered_alone, touches_nothing"),
    ]);
}

#[test]
fn a_new_version_counts_for_less_where_versions_often_differ() {
    let blame = |sketch: Sketch| f64::from(sketch.on(2).current.probability.unwrap());
    let upgraded = || broke().prints("cmake", "112");
    for usual in [
        upgraded().prints("ink", "122"),
        upgraded().on_workers("aabbbb"),
    ] {
        assert!((blame(upgraded()) + 0.1..blame(broke()) - 0.1).contains(&blame(usual)));
    }
}

#[test]
fn an_incident_lists_what_differs_and_why() {
    let differences = |sketch: Sketch| sketch.judged().incidents.remove(0).incident.differences;
    let sketch = broke()
        .prints("a", "123")
        .prints("b", "112")
        .prints("c", "111");
    let found = differences(sketch.on_workers("xxyyyy")).unwrap();
    let versions = found.versions.iter();
    let versions = Vec::from_iter(versions.map(|it| (&*it.name, &*it.good, &*it.bad, it.origin)));
    assert_eq!(
        versions,
        [
            ("b", "1.0", "2.0", Outside),
            ("a", "2.0", "3.0", EveryBuild)
        ]
    );
    assert_eq!(found.workers, Some(("x".into(), "y".into())));
    let in_turn = differences(broke().prints("a", "212").on_workers("yxyyyy")).unwrap();
    assert_eq!(in_turn.versions[0].origin, Worker);
    assert_eq!(differences(broke().prints("c", "111")), None);
}

#[test]
fn an_incident_costs_the_versions_of_three_builds_at_most() {
    let read = |sketch: Sketch| {
        let build = |inquiry| match inquiry {
            Inquiry::Versions { build, .. } => Some(build.0),
            Inquiry::Tests { .. } => None,
        };
        Vec::from_iter(sketch.inquiries().into_iter().filter_map(build))
    };
    assert_eq!(read(lab(&["..FFFF"; 9])), [1, 2]);
    assert_eq!(read(broke().prints("cmake", " 11")), [0; 0]);
    assert_eq!(read(broke().prints("cmake", " 12")), [0]);
    // Only the first failure of a flake is undecided at first sight.
    assert_eq!(read(lab(&[".F..F..F..F.."])), [0, 1]);
}

#[test]
fn a_worker_that_fails_twice_while_its_sibling_passes_is_at_fault() {
    let is_blamed =
        |sketch: Sketch, column| outline(&sketch.on(column).current) == "infra: one_worker";
    let in_turn = |row| lab(&[row]).on_workers("abababab");
    assert!(is_blamed(in_turn("..F.F"), 2));
    assert!(is_blamed(in_turn("..F.F").changes(4, TEST), 4));
    assert_eq!(outline(in_turn("..F.F").on(4).first()), "infra: one_worker");
    assert!(is_blamed(
        lab(&[".FF"]).then_builds(0, 2, '.').on_workers("aaab"),
        1
    ));

    // It failed once, the worker passed in between, the sibling failed too, or the sibling may have had a fix.
    assert!(!is_blamed(in_turn("..F."), 2));
    assert!(!is_blamed(in_turn("..F...F"), 6));
    assert!(!is_blamed(in_turn("..F.F..F"), 4));
    assert!(!is_blamed(lab(&[".FF."]).on_workers("aaab"), 1));
}
