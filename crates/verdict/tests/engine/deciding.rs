//! Which build is asked for, and what forced builds settle.

use botwatch_domain::Label;
use botwatch_verdict::*;

use crate::sketch::*;

/// Commits 1 to 16 look alike, and the one build that has them all fails.
fn batch_of_16() -> Sketch {
    lab(&[".               F"])
}

fn incident(sketch: &Sketch) -> Incident {
    sketch.judged().incidents.pop().unwrap().incident
}

fn column(choice: &Choice) -> usize {
    choice.commit.pr.unwrap().0 as usize
}

/// The builder and the commit that are asked for.
fn next(sketch: &Sketch) -> Option<(usize, usize)> {
    let choice = incident(sketch).deciding_build?.choices.remove(0);
    Some((
        (choice.builder.as_bytes()[0] - b'a').into(),
        column(&choice),
    ))
}

/// Forces each build that is asked for. Gives the commits that were built, and the incident after them.
fn settle(mut sketch: Sketch, result: impl Fn(usize) -> char) -> (Vec<usize>, Incident) {
    let mut built = Vec::new();
    while let Some((builder, commit)) = next(&sketch) {
        built.push(commit);
        assert!(built.len() <= MOST_FORCED_BUILDS, "{built:?}");
        sketch = sketch.then_forces(builder, commit, result(commit));
    }
    (built, incident(&sketch))
}

fn broken_from(culprit: usize) -> impl Fn(usize) -> char {
    move |commit| if commit >= culprit { 'F' } else { '.' }
}

/// The probability that an innocent commit is named within some builds, if the culprit's test fails half of the time.
fn names_innocent(sketch: Sketch, culprit: usize, builds: usize) -> f64 {
    let Some((builder, commit)) = next(&sketch).filter(|_| builds > 0) else {
        return incident(&sketch)
            .culprit
            .is_some_and(|it| it != pr(culprit))
            .into();
    };
    let after = |letter| {
        names_innocent(
            sketch.clone().then_forces(builder, commit, letter),
            culprit,
            builds - 1,
        )
    };
    match commit < culprit {
        true => after('.'),
        false => (after('.') + after('F')) / 2.0,
    }
}

fn forced(sketch: Sketch, builds: &[(usize, char)]) -> Sketch {
    builds.iter().fold(sketch, |sketch, &(commit, letter)| {
        sketch.then_forces(0, commit, letter)
    })
}

#[test]
fn any_of_16_commits_that_look_alike_is_named_within_7_builds() {
    for lab in [
        batch_of_16(),
        batch_of_16().taught(8, 42),
        batch_of_16().taught(40, 10),
    ] {
        for culprit in 1..=16 {
            let (built, incident) = settle(lab.clone(), broken_from(culprit));
            assert_eq!(incident.culprit, Some(pr(culprit)), "{built:?}");
            assert!(built.len() <= 7, "{built:?}");
        }
    }
}

#[test]
fn a_compile_error_needs_no_second_look() {
    let (built, incident) = settle(batch_of_16().sign(Sign::BuildError), broken_from(6));
    assert_eq!((built, incident.culprit), (vec![8, 4, 6, 5], Some(pr(6))));
}

fn first_failures() -> [Sketch; 4] {
    let alone = || lab(&[".F"]);
    [
        alone(),
        alone().changes(1, NEAR),
        alone().changes(1, TEST),
        lab(&[". F"]),
    ]
}

#[test]
fn a_first_flake_is_cleared_within_2_builds() {
    let batches = [batch_of_16(), batch_of_16().taught(40, 10)];
    for lab in first_failures().into_iter().chain(batches) {
        let (built, incident) = settle(lab, |_| '.');
        assert_eq!(incident.verdict.label, Label::Flaky, "{built:?}");
        assert!(built.len() <= 2, "{built:?}");
    }
}

#[test]
fn a_likely_suspect_is_built_before_a_second_failure_could_name_it() {
    let lab = || batch_of_16().changes(5, TEST);
    let (built, incident) = settle(lab(), |_| '.');
    assert_eq!(
        (built, incident.verdict.label),
        (vec![4, 5, 16], Label::Flaky)
    );
    for culprit in [2, 5, 9] {
        assert_eq!(
            settle(lab(), broken_from(culprit)).1.culprit,
            Some(pr(culprit))
        );
    }
}

#[test]
fn a_break_from_outside_is_external_within_3_builds_and_names_nobody_on_the_way() {
    for mut lab in first_failures() {
        for _ in 0..3 {
            if let Some((builder, commit)) = next(&lab) {
                lab = lab.then_forces(builder, commit, 'F');
            }
            assert_eq!(incident(&lab).culprit, None);
        }
        assert_eq!(incident(&lab).verdict.label, Label::External);
        assert_eq!(lab.on(1).current.label, Label::External);
    }
    assert_eq!(
        settle(batch_of_16(), |_| 'F').1.verdict.label,
        Label::External
    );
}

/// If each of the 16 is named within 7 builds, 15 of the 128 runs of 7 coin tosses must name a later commit than the
/// first. So no method can bring this to zero. Plain bisection names an innocent commit in 68% of cases.
#[test]
fn a_break_that_shows_half_of_the_time_seldom_gets_an_innocent_commit_named() {
    let all = (1..=16).map(|culprit| names_innocent(batch_of_16(), culprit, 8));
    let share = all.sum::<f64>() / 16.0;
    println!("An innocent commit is named with probability {share:.3}.");
    assert!(share < 0.13);
}

#[test]
fn a_pass_after_a_failure_of_older_code_is_luck_and_clears_nobody() {
    let lab = forced(
        batch_of_16(),
        &[(4, 'F'), (8, '.'), (12, 'F'), (10, '.'), (11, 'F')],
    );
    assert_eq!(lab.judged().incidents.len(), 1);
    assert_eq!(incident(&lab).culprit, None);
    assert_eq!(lab.on(3).current.label, Label::Unknown);
}

#[test]
fn a_bisection_by_hand_names_the_culprit_and_clears_the_rest() {
    for (culprit, builds) in [
        (11, [(8, '.'), (12, 'F'), (10, '.'), (11, 'F')]),
        (15, [(8, '.'), (12, '.'), (14, '.'), (15, 'F')]),
        (2, [(8, 'F'), (4, 'F'), (2, 'F'), (1, '.')]),
    ] {
        let lab = forced(batch_of_16(), &builds);
        let incident = incident(&lab);
        assert_eq!(incident.culprit, Some(pr(culprit)));
        assert_eq!(
            (incident.last_good, incident.first_bad),
            (Some(pr(culprit - 1)), Some(pr(culprit)))
        );
        assert_eq!(incident.deciding_build, None);
        assert!(outline(&incident.verdict).contains("forced_builds"));
        for commit in 1..=16 {
            let expected = if commit == culprit {
                Label::Real
            } else {
                Label::Preexisting
            };
            assert_eq!(
                lab.on(commit).current.label,
                expected,
                "{commit} of {builds:?}"
            );
        }
        assert_eq!(lab.on(culprit).first().label, Label::Unknown);
    }
}

#[test]
fn an_incident_keeps_its_first_build_while_it_is_bisected() {
    let id = |lab: &Sketch| lab.judged().incidents[0].id;
    assert_eq!(
        id(&forced(batch_of_16(), &[(8, 'F'), (0, 'F')])),
        id(&batch_of_16())
    );
}

#[test]
fn the_search_starts_at_the_likeliest_suspect() {
    let lab = lab(&[".       F", ".       F"])
        .sign(Sign::BuildError)
        .changes(3, TEST)
        .changes(7, TEST);
    let asked = incident(&lab.then_forces(0, 2, '.'))
        .deciding_build
        .unwrap();
    assert!((3..7).contains(&column(&asked.choices[0])));
    let Aim::Inside {
        if_it_fails,
        if_it_passes,
    } = asked.aim
    else {
        panic!("{:?}", asked.aim)
    };
    assert_eq!(
        (if_it_fails.likeliest, if_it_passes.likeliest),
        (pr(3), pr(7))
    );
}

#[test]
fn the_fastest_builder_comes_first() {
    let slow = |build: &mut Build| build.finished = Some(build.started + HOUR);
    let two = || lab(&[".   F", ".   F"]);
    assert_eq!(next(&two()).unwrap().0, 0);
    assert_eq!(next(&two().with_build(1, slow)).unwrap().0, 1);
}

#[test]
fn commits_that_do_not_compile_are_stepped_over() {
    let result = |commit| {
        if (7..=9).contains(&commit) {
            'c'
        } else {
            broken_from(12)(commit)
        }
    };
    let (built, incident) = settle(batch_of_16(), result);
    assert_eq!(incident.culprit, Some(pr(12)), "{built:?}");
    assert!(
        built.iter().filter(|it| (7..=9).contains(*it)).count() <= 3,
        "{built:?}"
    );

    // A culprit among them cannot be told from its neighbours, and the search ends.
    let result = |commit| {
        if (7..=9).contains(&commit) {
            'c'
        } else {
            broken_from(8)(commit)
        }
    };
    assert_eq!(settle(batch_of_16(), result).1.culprit, None);
}

#[test]
fn one_failure_of_a_known_flake_does_not_clear_the_later_commits() {
    let flaky = lab(&[".F.F.F.        FFFFFFFF"]);
    let after = forced(flaky, &[(8, '.'), (9, 'F')]);
    assert_eq!(incident(&after).verdict.label, Label::Real);
    assert_eq!(incident(&after).culprit, None);
    assert_eq!(settle(after, broken_from(13)).1.culprit, Some(pr(13)));
}

#[test]
fn nothing_is_asked_of_what_is_decided_or_only_mail_tells_of() {
    let ruled = batch_of_16().ruled(Label::Real, |_| ());
    for lab in [lab(&[".FFFF"]), lab(&[".F."]), mail(&[".F"]), ruled] {
        assert_eq!(incident(&lab).deciding_build, None);
    }
}

#[test]
fn a_rehearsal_is_answered_by_what_later_builds_showed() {
    let rehearsed = |lab: Sketch| {
        let rehearsal = lab.rehearsed().pop().unwrap();
        let built = Vec::from_iter(rehearsal.builds.iter().map(column));
        (rehearsal.is_right(), built, rehearsal.truth)
    };
    let reverted = lab(&[".               F."]).reverts(17, 6);
    let asked = settle(batch_of_16(), broken_from(6)).0;
    assert_eq!(
        rehearsed(reverted),
        (Some(true), asked, Some(Truth::Culprit(pr(6))))
    );
    assert_eq!(
        rehearsed(lab(&[".F."])),
        (Some(true), vec![0, 1], Some(Truth::Chance))
    );
    assert_eq!(rehearsed(batch_of_16()), (None, vec![16], None));
}

#[test]
fn a_pass_on_the_code_that_failed_is_told_as_evidence_of_a_flake() {
    let reasons = incident(&forced(lab(&[".F"]), &[(0, '.'), (1, '.')]))
        .verdict
        .reasons;
    let reason = reasons
        .iter()
        .find(|it| it.kind == "forced_builds")
        .unwrap();
    assert_eq!(reason.supports, Label::Flaky);
    assert!(
        reason.text.starts_with("A forced build of #1 passed"),
        "{}",
        reason.text
    );
}
