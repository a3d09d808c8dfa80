//! What a random lab promises.

use std::collections::{HashMap, HashSet};

use botwatch_sim::{Cause, Event, Lab, Outcome, Purpose, Size, Symptom};
use chrono::{DateTime, TimeDelta, Utc};

fn end() -> DateTime<Utc> {
    DateTime::from_timestamp_secs(1_790_000_000).unwrap()
}

#[test]
fn the_seed_decides_everything() {
    let lab = |seed| {
        Lab::random(
            Size {
                days: 3,
                ..Size::DEMO
            },
            end(),
            seed,
        )
    };
    assert!(lab(1).eq(lab(1)));
    assert!(lab(1).ne(lab(2)));
}

#[test]
fn events_come_in_order_of_time_and_stop_at_the_end() {
    let times = Lab::random(Size::DEMO, end(), 1).filter_map(|event| match event {
        Event::Builder(_) => None,
        Event::Commit(commit) => Some(commit.landed_at),
        Event::Build(build) => Some(build.finished_at),
        Event::Mail(mail) => Some(mail.sent_at),
    });
    let times: Vec<_> = times.collect();
    assert!(times.is_sorted());
    assert!((end() - TimeDelta::hours(1)..=end()).contains(times.last().unwrap()));
}

#[test]
fn several_breaks_are_open_at_the_end_whatever_the_day_or_seed() {
    for day in 0..7 {
        let lab = Lab::random(
            Size {
                days: 3,
                ..Size::DEMO
            },
            end() + TimeDelta::hours(27 * day),
            day as u64,
        );
        let latest: HashMap<_, _> = lab
            .builds()
            .map(|build| (build.builder.id, build.faults))
            .collect();
        let culprits = latest
            .values()
            .flatten()
            .filter_map(|fault| match fault.cause {
                Cause::Change(number) => Some(number),
                _ => None,
            });
        assert!(culprits.collect::<HashSet<_>>().len() >= 3, "day {day}");
    }
}

#[test]
fn a_long_history_has_every_trap() {
    let size = Size {
        builders: 30,
        days: 90,
        commits_per_day: 40,
    };
    let mut seen = HashSet::new();
    let mut note = |trap, is_here: bool| is_here && seen.insert(trap);
    let mut flaky_tests = HashSet::new();
    let mut first_culprit: Vec<(Symptom, u32)> = Vec::new();
    let mut last: HashMap<u32, (u32, u32)> = HashMap::new();
    let mut titles = HashMap::new();

    for build in Lab::random(size, end(), 3).builds() {
        titles.extend(
            build
                .commits
                .iter()
                .map(|commit| (commit.change.number, commit.change.title.clone())),
        );
        let (number, flakes) = last.entry(build.builder.id).or_default();
        let flaked = build.faults.iter().any(|fault| fault.cause == Cause::Flake);
        note("finishes out of order", build.number < *number);
        (*number, *flakes) = (build.number, if flaked { *flakes + 1 } else { 0 });
        note("flakes three times running", *flakes == 3);
        note("batch", build.commits.len() > 5);
        note("retry", build.outcome == Outcome::Retried);
        note(
            "two breaks at once",
            build
                .faults
                .iter()
                .filter(|fault| matches!(fault.cause, Cause::Change(_)))
                .count()
                > 1,
        );

        for fault in &build.faults {
            let tests = fault.symptom.tests();
            note("many tests, one crash", tests.len() > 10);
            note("worker trouble", fault.cause == Cause::Worker);
            match fault.cause {
                Cause::Flake => flaky_tests.extend(tests.iter().cloned()),
                Cause::Worker | Cause::Outside => {}
                Cause::Change(culprit) => {
                    note(
                        "a flaky test catches a real fault",
                        tests.iter().any(|test| flaky_tests.contains(test)),
                    );
                    match first_culprit
                        .iter()
                        .find(|(symptom, _)| *symptom == *fault.symptom)
                    {
                        None => first_culprit.push(((*fault.symptom).clone(), culprit)),
                        Some((_, first)) if *first != culprit => {
                            let is_reland = titles
                                .get(&culprit)
                                .is_some_and(|title| title.starts_with("Re"));
                            note(
                                if is_reland {
                                    "a reland fails again"
                                } else {
                                    "a fragile test"
                                },
                                true,
                            );
                        }
                        Some(_) => {}
                    }
                }
            }
        }
    }
    assert_eq!(seen.len(), 10, "{seen:#?}");
}

#[test]
fn the_demo_has_every_kind_of_build() {
    use Purpose::*;
    let builds: Vec<_> = Lab::demo(end()).builds().collect();
    for purpose in [Landed, Forced, Periodic, Pull, Try] {
        assert!(
            builds.iter().any(|build| build.purpose == purpose),
            "{purpose:?}"
        );
    }
    assert!(
        builds
            .iter()
            .any(|build| build.builder.branch != "main" && build.outcome == Outcome::Failed)
    );
    assert!(
        builds
            .iter()
            .any(|build| build.builder.gone_workers == build.builder.workers)
    );
}
