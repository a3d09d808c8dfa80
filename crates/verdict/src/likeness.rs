//! Orders suspects by how their titles, paths and sizes bear on a failure.
//!
//! It needs no table, so it works in any repository. It only orders: nobody is blamed for a word.

use std::collections::{BTreeMap, HashSet};

use crate::cause::Cause;
use crate::episode::Episode;
use crate::evidence::describe_touch;
use crate::history::{Change, ChangeIx, History};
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
    let mut wanted = BTreeMap::new();
    if episode.suspects.len() > 1 {
        let openings = episode.streaks.iter().map(|it| &cause.failed[it.opening()]);
        for failure in openings.flat_map(|it| &it.failures).take(FAILURES) {
            add_words(&mut wanted, &failure.symptom, cause.history);
        }
    }
    let own_words = |change: &Change| {
        let paths = change.files_at(time).iter().map(|file| stem(file));
        let all = paths.chain([&*change.title]).flat_map(words);
        HashSet::<_>::from_iter(all.filter(|word| wanted.contains_key(word)))
    };
    let found: Vec<_> = changes.clone().map(own_words).collect();
    // A word counts for more the fewer suspects have it.
    let worth = |(word, weight): (&'_ String, &f64)| {
        let holders = found.iter().filter(|own| own.contains(word)).count();
        (
            word.clone(),
            weight * (found.len() as f64 / holders.max(1) as f64).ln(),
        )
    };
    let mut worth: Vec<_> = wanted.iter().map(worth).filter(|it| it.1 > 0.0).collect();
    worth.sort_by(|a, b| b.1.total_cmp(&a.1));

    let ranked =
        episode
            .suspects
            .iter()
            .zip(changes)
            .zip(&found)
            .map(|((suspect, change), own)| {
                let shared = worth.iter().filter(|(word, _)| own.contains(word));
                Ranked {
                    suspect,
                    score: shared.clone().map(|it| it.1).sum::<f64>()
                        + prior(change, suspect, time),
                    shared: shared.take(TOLD_WORDS).map(|it| it.0.clone()).collect(),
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

fn add_words(wanted: &mut BTreeMap<String, f64>, symptom: &Symptom, history: &History) {
    let mut add = |text: &str, weight: f64| {
        for word in words(text) {
            let known = wanted.entry(word).or_default();
            *known = weight.max(*known);
        }
    };
    for path in symptom
        .files
        .iter()
        .chain(symptom.test.iter().map(|test| &test.path))
    {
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
        Some(if let Some((revert, _)) = suspect.vain_revert {
            format!("{} reverts it, and the failure went on.", revert.change)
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
