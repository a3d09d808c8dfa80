//! What a cause's other episodes say about one episode: how often the cause came and went, and how it behaved
//! then. Each episode counts for less the further off it is in time.

use std::collections::BTreeSet;

use botwatch_domain::PrNumber;

use crate::earlier_break::LINGERS;
use crate::ending::Ending;
use crate::episode::{Episode, EpisodeIx};
use crate::history::History;
use crate::snapshot::Snapshot;
use crate::symptom::Sign;
use crate::time::{HALF_LIFE, LOOK_AHEAD, LOOK_BACK, Time};
use crate::touch::Touch;

/// A flake with no record is taken to show on this many further builders, and to fail this share of the builds
/// that follow a failure.
const USUAL_SPREAD: f64 = 0.2;
pub const USUAL_REPEAT_RATE: f64 = 0.15;
/// A cause that has never come and gone is taken to show by chance in this share of builds.
const LEAST_FLAKE_RATE: f64 = 0.001;
/// A doubtful sign of a flake counts as this much of a sure one.
const DOUBTFUL: f64 = 0.2;
/// A flake seldom shows on this many builders at once.
pub const WIDE: usize = 5;
/// A cause that came and went this often has a habit of doing so.
const HABIT: usize = 3;

#[derive(Default)]
pub struct Record<'a> {
    /// The episodes that came and went with nothing fixed, oldest first.
    pub flakes: Vec<&'a Episode<'a>>,
    /// For a proposal: the episodes of its pull request's other builds.
    pub same_pull: Vec<&'a Episode<'a>>,
    /// The faded count of the flakes and of the passes on a retry.
    pub flakiness: f64,
    /// The faded counts of the flakes' builders beyond their first, and of their failed builds and streaks.
    further_builders: f64,
    failed_builds: f64,
    streaks: f64,
}

impl<'a> Record<'a> {
    pub fn of(snapshot: &'a Snapshot<'a>, index: EpisodeIx) -> Self {
        let (episode, history) = (&snapshot.episodes[index], snapshot.cause.history);
        let mut record = Self::default();
        let Some(began) = episode.began() else {
            return record;
        };
        // What a test does after its break was repaired says nothing of that break.
        let is_repaired = repaired(episode);
        let until = if is_repaired {
            began
        } else {
            began + LOOK_AHEAD
        };
        let fade = |time: Time| 0.5_f64.powf((time - began).abs() as f64 / HALF_LIFE as f64);

        let (mut short, mut lasting, mut other_pulls) = (Vec::new(), Vec::new(), Vec::new());
        for other in snapshot.neighbours(index).map(|it| &snapshot.episodes[it]) {
            let Some(time) = other.began().filter(|_| other.speaks_for(episode)) else {
                continue;
            };
            if !(began - LOOK_BACK..=until).contains(&time) {
                continue;
            }
            if other.is_proposal() {
                match pull(history, other) {
                    None => {}
                    own if own == pull(history, episode) => record.same_pull.push(other),
                    Some(number) => other_pulls.push((number, other)),
                }
            } else if repaired(other) || may_be_late_to_notice(other, episode) {
                continue;
            } else if other.has_lasted() {
                // A test that was disabled has not been seen to stop failing.
                let ending = other.ending.as_ref().filter(|it| it.disabling().is_none());
                lasting.extend(ending.map(|_| other));
            } else if came_and_went(other) && !shares_suspects(other, episode) {
                short.push(other);
            }
        }
        // What failed on many builders or with many tests at once was more likely a break that was soon mended,
        // unless the cause keeps doing that.
        if short.len() < HABIT {
            short.retain(|it| it.streaks.len() < WIDE && !it.came_and_went_with_many());
        }
        // A frequent flake sometimes lasts. Those runs are then part of how the flake behaves.
        if 2 * short.len() >= lasting.len() {
            short.append(&mut lasting);
        }
        record.flakes = short;
        // Two people can make one mistake, so it takes several other pull requests to show a flake.
        let mut pulls = BTreeSet::new();
        other_pulls.retain(|it| pulls.insert(it.0));
        record.flakes.extend(
            other_pulls
                .iter()
                .map(|it| it.1)
                .filter(|_| pulls.len() > 1),
        );
        record.flakes.sort_by_key(|it| it.began());

        let weight = |other: &Episode| other.began().map_or(0.0, fade);
        for flake in &record.flakes {
            let builds: usize = flake.streaks.iter().map(|it| it.length()).sum();
            record.flakiness += weight(flake);
            record.streaks += weight(flake) * flake.streaks.len() as f64;
            record.further_builders += weight(flake) * (flake.streaks.len() - 1) as f64;
            record.failed_builds += weight(flake) * builds as f64;
        }
        // A flaky test can catch a real fault, so a retry with another message is doubtful.
        for retry in episode.retries {
            let weight = if retry.is_same_cause { 1.0 } else { DOUBTFUL };
            record.flakiness += weight * fade(retry.finished);
        }
        // A catch-all message may hide different faults.
        if episode.symptom.weak {
            record.flakiness *= DOUBTFUL;
        }
        record
    }

    /// How many further builders a flake of this cause is expected to show on.
    pub fn spread(&self) -> f64 {
        let episodes = self.streaks - self.further_builders;
        (self.further_builders + USUAL_SPREAD) / (episodes + 1.0)
    }

    /// How often the cause is expected to show in a build of code that is not broken.
    pub fn flake_rate(&self) -> f64 {
        (self.repeat_rate() * self.flakiness.min(1.0)).max(LEAST_FLAKE_RATE)
    }

    /// How often a flake of this cause is expected to fail the next build too.
    pub fn repeat_rate(&self) -> f64 {
        const ASSUMED_BUILDS: f64 = 3.0;
        let repeats = self.failed_builds - self.streaks;
        (repeats + USUAL_REPEAT_RATE * ASSUMED_BUILDS) / (self.failed_builds + ASSUMED_BUILDS)
    }
}

fn pull(history: &History, episode: &Episode) -> Option<PrNumber> {
    let build = Some(episode.opening().first).filter(|_| episode.is_proposal())?;
    history.head(build)?.name.pr
}

fn repaired(episode: &Episode) -> bool {
    let ending = episode.ending.as_ref();
    ending.and_then(Ending::repaired_suspect).is_some()
}

/// Whether a short episode ended with nothing fixed. An episode that still fails has not gone.
fn came_and_went(episode: &Episode) -> bool {
    if episode.is_confirmed() {
        return matches!(
            episode.ending,
            Some(Ending::SameCode(_) | Ending::WentAway { .. })
        );
    }
    // Mail seldom shows an end. There, any failure counts that has no sign of being a break.
    let mut suspects = episode.suspects.iter();
    episode.streaks.len() == 1
        && episode.symptom.sign != Some(Sign::BuildError)
        && !repaired(episode)
        && !suspects.any(|it| matches!(it.touch, Touch::File(_)))
}

/// Whether mail may tell of `other` only because its builder was slow to show a wide failure that has not ended.
fn may_be_late_to_notice(other: &Episode, wide: &Episode) -> bool {
    let delay = other
        .began()
        .zip(wide.began())
        .map(|(late, first)| late - first);
    !other.is_confirmed()
        && wide.streaks.len() > 2
        && wide.ending.is_none()
        && delay.is_some_and(|it| (0..=LINGERS).contains(&it))
}

/// Whether one change may have made both episodes, though their logs are too thin to join them.
fn shares_suspects(a: &Episode, b: &Episode) -> bool {
    let is_shared = |change| b.suspects.iter().any(|it| it.change == change);
    a.symptom.weak && a.suspects.iter().any(|it| is_shared(it.change))
}
