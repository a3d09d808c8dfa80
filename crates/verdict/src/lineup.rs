//! The second question: if something is broken, which suspect did it, or did none?
//!
//! Every suspect is a candidate, and so is "something outside the code". How wide or long a failure is says
//! nothing here: that shows that something is broken, and not what broke it.

use crate::bisection::Noise;
use crate::cause::Cause;
use crate::ending::Ending;
use crate::episode::Episode;
use crate::evidence::describe_touch;
use crate::history::{ChangeIx, History};
use crate::lesson::LabOdds;
use crate::likeness::{failure_words, worth};
use crate::model::{Factor, Score, shares, stated};
use crate::paths::{is_document, is_setting};
use crate::surroundings::Surroundings;
use crate::suspect::Suspect;
use crate::time::Time;
use crate::touch::Touch;

/// An ordinary commit, whose score is 0, changes this many files.
const ORDINARY_FILES: f64 = 2.0;
/// A reason names this many of the words that a suspect shares with the failure.
const TOLD_WORDS: usize = 4;

/// What the lab and the cause's other episodes say about an episode.
#[derive(Clone, Copy, Default)]
pub struct Background {
    pub lab: LabOdds,
    /// A break with the same cause began on older code, and has not ended.
    pub has_earlier_break: bool,
    /// How often the cause shows in a build of code that is not broken.
    pub flake_rate: f64,
}

/// The candidates for having made a break. Each share is the probability that the candidate did.
#[derive(Default)]
pub struct Lineup<'a> {
    /// Likeliest first.
    pub ranked: Vec<Ranked<'a>>,
    pub outside_share: f64,
    /// The share of a break that began on older code.
    pub earlier_share: f64,
    /// The share of the suspects that are not ranked, all together.
    pub unranked_share: f64,
}

pub struct Ranked<'a> {
    pub suspect: &'a Suspect<'a>,
    pub score: Score,
    pub share: f64,
    /// The failure's words that the suspect has and some other suspect lacks, rarest first.
    shared_words: Vec<String>,
    /// The failure stopped only because its test was disabled.
    is_disabled: bool,
}

impl<'a> Lineup<'a> {
    pub fn new(cause: &Cause, episode: &'a Episode, background: Background, time: Time) -> Self {
        let words = telling_words(cause, episode);
        let ranked = |suspect: &'a Suspect| {
            let own_words = cause.history.words_of(suspect.change);
            let shared = Vec::from_iter(
                words
                    .iter()
                    .filter(|it| own_words.binary_search(&it.0).is_ok()),
            );
            let mut score = score(cause.history, episode, suspect, time);
            let likeness = shared.iter().map(|it| it.1).sum::<f64>().sqrt();
            score.amounts.push((Factor::SuspectWords, likeness));
            Ranked {
                suspect,
                score,
                share: 0.0,
                is_disabled: matches!(episode.ending, Some(Ending::Disabled(_))),
                shared_words: shared
                    .iter()
                    .take(TOLD_WORDS)
                    .map(|it| it.0.clone())
                    .collect(),
            }
        };
        let mut ranked = Vec::from_iter(episode.suspects.iter().map(ranked));

        // The suspects that a long range's shortlist left out count as ordinary commits. So do an unknown range,
        // and the commits that botwatch missed.
        let unranked = episode
            .range
            .as_ref()
            .map_or(1, |range| range.len() - ranked.len());
        let unranked = unranked + episode.missed_commits();
        let earlier = if background.has_earlier_break {
            stated::FRESH_BREAK
        } else {
            f64::NEG_INFINITY
        };
        let mut scores = vec![
            outside_score(cause.history, episode, background.lab),
            earlier,
            (unranked as f64).ln(),
        ];
        scores.extend(ranked.iter().map(|it| it.score.total()));
        if !episode.bisection.is_empty() {
            weigh_experiments(&mut scores, episode, background.flake_rate);
        }
        let shares = shares(&scores);
        let held_back = if episode.may_have_unseen_code() {
            stated::UNSEEN_CODE
        } else {
            0.0
        };
        for (ranked, share) in ranked.iter_mut().zip(&shares[3..]) {
            ranked.share = share * (1.0 - held_back);
        }
        ranked.sort_by(|a, b| b.share.total_cmp(&a.share));
        Self {
            ranked,
            outside_share: shares[0],
            earlier_share: shares[1],
            unranked_share: shares[2],
        }
    }

    /// The share of all the episode's suspects together.
    pub fn suspects_share(&self) -> f64 {
        (1.0 - self.outside_share - self.earlier_share).max(0.0)
    }
}

/// Adds to each candidate's score how well the candidate explains the results of the episode's experiments.
fn weigh_experiments(scores: &mut [f64], episode: &Episode, flake_rate: f64) {
    let (results, noise) = (
        episode.bisection.results(),
        Noise::new(episode.symptom, flake_rate),
    );
    let likelihood = |start: usize| results.likelihood(start, noise).total();
    let [outside, earlier, unranked, ranked @ ..] = scores else {
        unreachable!("three candidates come before the ranked suspects");
    };
    *outside += likelihood(0).ln();
    *earlier += likelihood(0).ln();
    // The suspects are in the order of the range. A missed commit is taken to lie wherever it explains most.
    let mut ranked = episode.suspects.iter().zip(ranked).peekable();
    let (mut of_unranked, mut best) = (0.0, 0.0_f64);
    for (start, change) in (1..).zip(episode.range.iter().flat_map(|range| range.iter())) {
        match ranked.next_if(|(suspect, _)| suspect.change == *change) {
            Some((_, score)) => *score += likelihood(start).ln(),
            None => of_unranked += likelihood(start),
        }
        best = best.max(likelihood(start));
    }
    *unranked = (of_unranked + best * episode.missed_commits() as f64).ln();
}

/// The failure's words that some suspects have and others lack, each with its worth, rarest first.
fn telling_words(cause: &Cause, episode: &Episode) -> Vec<(String, f64)> {
    let suspects = &episode.suspects;
    if suspects.len() < 2 {
        return Vec::new();
    }
    let with_worth = |(word, weight): (String, f64)| {
        let has_it = |it: &&Suspect| {
            cause
                .history
                .words_of(it.change)
                .binary_search(&word)
                .is_ok()
        };
        let worth = worth(
            weight,
            suspects.iter().filter(has_it).count(),
            suspects.len(),
        );
        (worth > 0.0).then_some((word, worth))
    };
    let words = failure_words(cause, &episode.streaks).into_iter();
    let mut words = Vec::from_iter(words.filter_map(with_worth));
    words.sort_by(|a, b| b.1.total_cmp(&a.1));
    words
}

/// How much likelier than an ordinary commit a suspect is, by its files and by what was done about it.
fn score(history: &History, episode: &Episode, suspect: &Suspect, time: Time) -> Score {
    let change = &history.changes[suspect.change];
    let files = change.files_at(time);
    let all_are = |is_kind: fn(&str) -> bool| files.iter().all(|file| is_kind(file));
    let is_about_code =
        episode.symptom.has_paths() && !episode.symptom.paths().any(|it| is_document(it));
    let mut score = match &suspect.touch {
        _ if files.is_empty() => Score::default(),
        Touch::File(_) if suspect.is_an_attempt => Score::default(),
        Touch::File(file) => Score::fitted(Factor::SuspectChangesFile, change.rarity(file)),
        _ if is_about_code && change.is_prose() => Score::stated(stated::SUSPECT_CHANGES_DOCUMENTS),
        _ if change.is_prose() && episode.symptom.has_paths() => Score::default(),
        _ if all_are(|file| is_document(file) || is_setting(file)) => {
            Score::stated(stated::SUSPECT_CHANGES_NO_SOURCE)
        }
        Touch::OutOfReach | Touch::OtherProject => {
            Score::fitted(Factor::SuspectInOtherProject, 1.0)
        }
        // The words that the paths share with the failure already count for a suspect that is close.
        Touch::Component(_) | Touch::Apart => Score::default(),
    };
    if !files.is_empty() {
        let size = (files.len() as f64).ln_1p() - ORDINARY_FILES.ln_1p();
        score.amounts.push((Factor::SuspectSize, size));
    }
    let remedied = match episode.recoveries().next() {
        Some(_) => stated::SUSPECT_STOPPED_AT_REMEDY,
        None => stated::SUSPECT_REMEDIED,
    };
    let marks = [
        (suspect.remedy.is_some(), remedied),
        (
            suspect.remedy_fits || suspect.follow_up.is_some(),
            stated::SUSPECT_FOLLOWED_UP,
        ),
        (suspect.relands.is_some(), stated::RELAND),
        (
            suspect.vain_revert.is_some(),
            stated::SUSPECT_REVERTED_IN_VAIN,
        ),
    ];
    score.stated += marks.iter().filter(|it| it.0).map(|it| it.1).sum::<f64>();
    score
}

fn outside_score(history: &History, episode: &Episode, lab: LabOdds) -> f64 {
    lab.of_outside().ln()
        + f64::from(episode.symptom.in_dependency) * stated::IN_DEPENDENCY
        + Surroundings::of(history, episode).map_or(0.0, |it| it.weight())
}

impl Ranked<'_> {
    /// What is known of the suspect, as a sentence.
    pub fn why(&self, history: &History) -> Option<String> {
        let suspect = self.suspect;
        let name = |change: ChangeIx| &history.changes[change].name;
        let touch = || describe_touch(history, suspect.change, &suspect.touch).1;
        Some(if let Some(vain) = suspect.vain_revert {
            format!(
                "{} reverts it, and the failure went on.",
                vain.revert.change
            )
        } else if let Some(remedy) = &suspect.remedy {
            let verb = if remedy.is_revert {
                "reverts"
            } else if self.is_disabled {
                "disables the test, and names"
            } else {
                "says that it fixes"
            };
            format!("{} {verb} it.", remedy.change)
        } else if let Some(original) = suspect.relands.map(name) {
            format!("It relands {original}, which failed in the same way.")
        } else if let Touch::File(_) = suspect.touch {
            touch()
        } else if let Some(cure) = suspect.follow_up.map(name) {
            format!("The failure stopped with {cure}, which looks like a repair of it.")
        } else if history.changes[suspect.change].is_prose() {
            touch()
        } else if !self.shared_words.is_empty() {
            let words = self.shared_words.join("”, “");
            format!("Its title or paths share “{words}” with the failure.")
        } else if suspect.touch > Touch::Apart {
            touch()
        } else {
            return None;
        })
    }
}
