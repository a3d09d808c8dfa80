//! Orders suspects by how their titles, paths and sizes bear on a failure.
//!
//! It needs no table, so it works in any repository. It only orders: nobody is blamed for a word.

use std::collections::BTreeMap;

use crate::cause::Cause;
use crate::episode::Episode;
use crate::evidence::describe_touch;
use crate::history::{Change, ChangeIx, History};
use crate::streak::Streak;
use crate::suspect::Suspect;
use crate::symptom::Symptom;
use crate::time::Time;
use crate::touch::Touch;
use crate::weigh::likeness as weight;
use crate::words::{file_name, stem, words};

/// The words of this many of an episode's failures are compared, and a reason names this many.
const FAILURES: usize = 20;
const TOLD_WORDS: usize = 4;

pub struct Ranked<'a> {
    pub suspect: &'a Suspect<'a>,
    /// The failure's words that it has and some other suspect lacks, rarest first.
    shared: Vec<String>,
    score: f64,
}

/// An episode's suspects, likeliest first.
pub fn rank<'a>(cause: &Cause, episode: &'a Episode, time: Time) -> Vec<Ranked<'a>> {
    let changes = episode
        .suspects
        .iter()
        .map(|it| &cause.history.changes[it.change]);
    let wanted = match episode.suspects.len() {
        0 | 1 => BTreeMap::new(),
        _ => failure_words(cause, &episode.streaks),
    };
    let has = |suspect: &Suspect, word: &String| {
        let own = cause.history.words_of(suspect.change);
        own.binary_search(word).is_ok()
    };
    let worth = |(word, weight)| {
        let holders = episode.suspects.iter().filter(|it| has(it, &word)).count();
        (word, worth(weight, holders, episode.suspects.len()))
    };
    let mut worth: Vec<_> = wanted
        .into_iter()
        .map(worth)
        .filter(|it| it.1 > 0.0)
        .collect();
    worth.sort_by(|a, b| b.1.total_cmp(&a.1));

    let ranked = episode
        .suspects
        .iter()
        .zip(changes)
        .map(|(suspect, change)| {
            let shared = Vec::from_iter(worth.iter().filter(|(word, _)| has(suspect, word)));
            Ranked {
                suspect,
                score: shared.iter().map(|it| it.1).sum::<f64>() + prior(change, suspect, time),
                shared: shared
                    .iter()
                    .take(TOLD_WORDS)
                    .map(|it| it.0.clone())
                    .collect(),
            }
        });
    let mut ranked = Vec::from_iter(ranked);
    ranked.sort_by(|a, b| {
        let [a_marks, b_marks] = [a, b].map(|it| it.suspect.strong_marks());
        // Of several changes to the failing file, the last one left it as it failed.
        let [a_place, b_place] = [a, b].map(|it| {
            let is_touching = matches!(it.suspect.touch, Touch::File(_));
            cause.history.changes[it.suspect.change]
                .place
                .filter(|_| is_touching)
        });
        (b_marks, b_place)
            .cmp(&(a_marks, a_place))
            .then(b.score.total_cmp(&a.score))
    });
    ranked
}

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
        for word in words(text) {
            let known = wanted.entry(word).or_default();
            *known = weight.max(*known);
        }
    };
    for path in symptom.paths() {
        add(stem(path), 1.0);
        add(file_name(stem(path)), weight::FILE_NAME);
    }
    for name in &symptom.names {
        add(name, 1.0);
    }
    if let Some(test) = &symptom.test {
        add(
            history
                .profile
                .project_of_suite(&test.suite)
                .unwrap_or(&test.suite),
            1.0,
        );
        add(
            history
                .profile
                .directory_of_suite(&test.suite)
                .unwrap_or_default(),
            1.0,
        );
    }
}

/// How likely a change is to break anything there, whatever its words.
fn prior(change: &Change, suspect: &Suspect, time: Time) -> f64 {
    let files = change.files_at(time);
    let is_test = |file: &String| {
        file.split('/')
            .any(|part| matches!(part, "test" | "tests" | "unittests"))
    };
    let nearness = match suspect.touch {
        Touch::File(_) => 0.0,
        _ if change.is_prose() => weight::ONLY_DOCUMENTS,
        Touch::OutOfReach | Touch::OtherProject => weight::OTHER_PROJECT,
        _ if !files.is_empty() && files.iter().all(is_test) => weight::ONLY_OTHER_TESTS,
        Touch::Component(_) => weight::NEAR,
        Touch::Apart => 0.0,
    };
    nearness + weight::SIZE * (files.len() as f64).ln_1p()
}

impl Ranked<'_> {
    /// What is known of the suspect, as a sentence.
    pub fn why(&self, history: &History) -> Option<String> {
        let (suspect, name) = (self.suspect, |change: ChangeIx| {
            &history.changes[change].name
        });
        Some(if let Some(vain) = suspect.vain_revert {
            format!(
                "{} reverts it, and the failure went on.",
                vain.revert.change
            )
        } else if let Some(remedy) = &suspect.remedy {
            let verb = if remedy.is_revert {
                "reverts"
            } else {
                "says that it fixes"
            };
            format!("{} {verb} it.", remedy.change)
        } else if let Some(original) = suspect.relands.map(name) {
            format!("It relands {original}, which failed in the same way.")
        } else if let Touch::File(_) = suspect.touch {
            describe_touch(name(suspect.change), &suspect.touch).1
        } else if let Some(cure) = suspect.follow_up.map(name) {
            format!("The failure stopped with {cure}, which looks like a repair of it.")
        } else if !self.shared.is_empty() {
            let words = self.shared.join("”, “");
            format!("Its title or paths share “{words}” with the failure.")
        } else if suspect.touch > Touch::Apart {
            describe_touch(name(suspect.change), &suspect.touch).1
        } else {
            return None;
        })
    }
}
