//! The words that a suspect's title and paths share with a failure. This needs no table, so it works in any repository.

use std::collections::BTreeMap;

use crate::cause::Cause;
use crate::history::History;
use crate::streak::Streak;
use crate::symptom::Symptom;
use crate::words::{file_name, stem, words};

/// The words of this many of an episode's failures are compared.
const FAILURES: usize = 20;
/// A word in the name of the failing file or test case counts this many times as much as any other word.
const OWN_NAME: f64 = 2.0;

/// The words of the failures that open some streaks, each with its weight.
pub fn failure_words(cause: &Cause, streaks: &[Streak]) -> BTreeMap<String, f64> {
    let mut wanted = BTreeMap::new();
    let openings = streaks.iter().map(|it| &cause.failed[it.opening()]);
    for failure in openings.flat_map(|it| &it.failures).take(FAILURES) {
        add_words(&mut wanted, &failure.symptom, cause.history);
    }
    wanted
}

/// A word counts for more the fewer suspects have it.
pub fn worth(weight: f64, holders: usize, suspects: usize) -> f64 {
    match holders {
        0 => 0.0,
        _ => weight * (suspects as f64 / holders as f64).ln(),
    }
}

fn add_words(wanted: &mut BTreeMap<String, f64>, symptom: &Symptom, history: &History) {
    let mut add = |text: &str, weight: f64| {
        // That a change has tests says nothing of which test it bears on.
        for word in words(text).filter(|word| word != "test") {
            let known = wanted.entry(word).or_default();
            *known = weight.max(*known);
        }
    };
    for path in symptom.paths() {
        add(stem(path), 1.0);
        add(file_name(stem(path)), OWN_NAME);
    }
    for (nth, name) in symptom.names.iter().enumerate() {
        add(name, if nth == 0 { OWN_NAME } else { 1.0 });
    }
    if let Some(suite) = symptom.test.as_ref().map(|test| &test.suite) {
        add(
            history.profile.project_of_suite(suite).unwrap_or(suite),
            1.0,
        );
        add(
            history
                .profile
                .directory_of_suite(suite)
                .unwrap_or_default(),
            1.0,
        );
    }
}
