//! Chooses the one build that would tell most about an undecided episode.
//!
//! `bisection` explains levels and starts. The choice rests on the engine's own probabilities, so it begins at a
//! likely suspect, and comes to halving only where the suspects look alike.

use botwatch_domain::{ChangeRef, Label, Outcome, Purpose};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::assessment::{Assessed, Assessment};
use crate::bisection::{self, INTERMITTENT_RATE, Noise, Results, is_steady};
use crate::cause::Cause;
use crate::ending::Ending;
use crate::episode::{Episode, EpisodeIx};
use crate::history::{Build, ChangeIx};
use crate::model::BLAME;
use crate::record::Record;
use crate::streak::Streak;
use crate::time::Time;
use crate::verdict::EVEN;

/// An episode that this many forced builds have not decided is left to people.
pub const MOST_FORCED_BUILDS: usize = 12;
/// A build is offered on at most this many builders.
const CHOICES: usize = 12;
/// A build that is expected to tell fewer bits than this is not worth asking for.
const LEAST_BITS: f64 = 0.05;
/// Before a pass may single out a suspect, the planner supposes that this share of breaks are intermittent. If
/// luck could then have misled it with more than the second probability, it builds a failing commit again.
const FEARED_INTERMITTENT: f64 = 0.5;
const BEARABLE_LUCK: f64 = 0.1;
/// It does so only until commits that had failed have failed this many more times.
const MOST_REPEATS: usize = 3;
/// From this probability on, no build is spent on asking whether anything is broken.
const SURELY_BROKEN: f64 = 0.99;

/// The build that would tell most about an undecided incident.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DecidingBuild {
    pub aim: Aim,
    /// Where it can be run, on the fastest builder first. Never empty.
    pub choices: Vec<Choice>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aim {
    /// A commit that failed is built again.
    Again,
    /// The commit before all suspects is built again.
    LastGood,
    /// A commit among the suspects is built. Each result leaves some of them.
    Inside {
        if_it_fails: Left,
        if_it_passes: Left,
    },
}

/// The suspects that a result would leave.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Left {
    pub suspects: usize,
    pub likeliest: ChangeRef,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Choice {
    /// The builder's name in links.
    pub builder: String,
    /// The worker that showed the failure.
    pub worker: Option<String>,
    /// It always has a SHA.
    pub commit: ChangeRef,
}

/// `None` if the episode is decided, or if no build that can be forced would tell anything.
pub fn deciding_build(snapshot: &Assessed, index: EpisodeIx) -> Option<DecidingBuild> {
    let (cause, episode, assessment) = (
        snapshot.cause,
        &snapshot.episodes[index],
        snapshot.assessment(index),
    );
    let is_undecided = match assessment.verdict.label {
        Label::Real => assessment.culprit(cause.history, None).is_none(),
        label => label == Label::Unknown,
    };
    // Once the failing code has passed, building it yet again would only show that the failure comes and goes.
    let has_passed_again = matches!(episode.ending, Some(Ending::SameCode(_)));
    let may_be_forced = episode.is_confirmed()
        && !has_passed_again
        && forced_builds(cause, episode) < MOST_FORCED_BUILDS;
    (is_undecided && may_be_forced).then_some(())?;

    let noise = Noise::new(episode.symptom, Record::of(snapshot, index).flake_rate());
    let search = Search::new(episode, assessment, noise);
    let level = search.next_level(&untestable(cause, episode, snapshot.time))?;

    let name = |change: ChangeIx| cause.history.changes[change].name.clone();
    let choice = |streak: &Streak| {
        let head = |build: &Build| Some(cause.history.head(build)?.name.clone());
        let commit = match level {
            _ if level == search.range.len() => head(streak.first)?,
            0 => head(streak.good_before?)?,
            _ => name(search.range[level - 1]),
        };
        // One revision cannot name the code of several codebases.
        (commit.sha.is_some() && streak.first.codebases.len() == 1).then(|| Choice {
            builder: cause.history.builders[streak.builder].name.clone(),
            worker: streak.first.worker.as_deref().map(str::to_owned),
            commit,
        })
    };
    let mut streaks = Vec::from_iter(&episode.streaks);
    streaks.sort_by_key(|it| it.first.finished.map(|end| end - it.first.started));
    let choices = Vec::from_iter(streaks.into_iter().filter_map(choice).take(CHOICES));
    let aim = search.aim(level, name);
    (!choices.is_empty()).then_some(DecidingBuild { aim, choices })
}

fn forced_builds(cause: &Cause, episode: &Episode) -> usize {
    let failed = episode.streaks.iter().flat_map(|it| &it.failed);
    let forced = failed.filter(|&&it| cause.failed[it].build.purpose == Purpose::Forced);
    forced.count() + episode.bisection.passed.len()
}

/// For each level, whether a build of it is known not to get as far as the failure.
///
/// Code that does not compile at two levels is taken not to compile between them either.
fn untestable(cause: &Cause, episode: &Episode, time: Time) -> Vec<bool> {
    let range = episode.range.as_deref().unwrap_or_default();
    let mut untestable = vec![false; range.len() + 1];
    for streak in &episode.streaks {
        let builds = streak.good_before.into_iter();
        let mut broken_above = None;
        for (build, is_good) in
            builds.flat_map(|good| cause.builds_since(good, streak.opening(), time))
        {
            let level = bisection::level(cause, streak, range, build);
            match (
                level.filter(|&it| it < range.len() && !is_good),
                build.outcome,
            ) {
                (None, _) => broken_above = None,
                (Some(level), Outcome::Void) => {
                    untestable[level] |= build.purpose == Purpose::Forced
                }
                (Some(level), _) => {
                    untestable[level..=broken_above.replace(level).unwrap_or(level)].fill(true)
                }
            }
        }
    }
    untestable
}

/// What is believed about where a failure starts.
struct Search<'e> {
    range: &'e [ChangeIx],
    broken: f64,
    /// The weight of each start, before any experiment is counted.
    priors: Vec<f64>,
    results: Results,
    noise: Noise,
    is_steady: bool,
    lowest_failure: usize,
    /// How many failures were at a level that had failed already.
    repeats: usize,
}

impl<'e> Search<'e> {
    fn new(episode: &'e Episode, assessment: &Assessment, noise: Noise) -> Self {
        let (range, lineup) = (
            episode.range.as_deref().unwrap_or_default(),
            &assessment.lineup,
        );
        let results = episode.bisection.results();
        let likelihood = |start: usize| results.likelihood(start, noise).total();
        let ranked =
            FxHashMap::from_iter(lineup.ranked.iter().map(|it| (it.suspect.change, it.share)));
        let starts = || {
            (1..)
                .zip(range)
                .map(|(start, change)| (start, ranked.get(change)))
        };
        let of_unranked: f64 = starts()
            .filter(|it| it.1.is_none())
            .map(|it| likelihood(it.0))
            .sum();
        let prior = |(start, share): (usize, Option<&f64>)| match share {
            Some(share) => share / likelihood(start),
            None => lineup.unranked_share / of_unranked,
        };
        let outside = (lineup.outside_share + lineup.earlier_share) / likelihood(0);
        Self {
            range,
            broken: assessment.broken,
            priors: [outside].into_iter().chain(starts().map(prior)).collect(),
            lowest_failure: episode.bisection.lowest_failure(),
            repeats: results.failures() - 1 - FxHashSet::from_iter(&results.failed).len(),
            results,
            noise,
            is_steady: is_steady(episode.symptom),
        }
    }

    /// The probability of each start, if something is broken.
    fn shares(&self, results: &Results, noise: Noise) -> Vec<f64> {
        let weight =
            |(start, prior): (usize, &f64)| prior * results.likelihood(start, noise).total();
        let weights = Vec::from_iter(self.priors.iter().enumerate().map(weight));
        let all: f64 = weights.iter().sum();
        weights.into_iter().map(|weight| weight / all).collect()
    }

    fn next_level(&self, untestable: &[bool]) -> Option<usize> {
        let (top, has_passed) = (self.range.len(), !self.results.passed.is_empty());
        // Passes on older code cannot show that a single failure was a flake.
        let may_be_flake = self.broken <= EVEN
            || has_passed && self.results.failures() == 1 && self.broken < BLAME;
        let among_suspects = self.most_telling(untestable).filter(|_| !may_be_flake);
        let mut best = among_suspects.or((self.broken < SURELY_BROKEN).then_some(top))?;

        if let Some(suspect) = self.singled_out(best, true) {
            // A break from outside fails on every commit, so no commit is named until older code has passed.
            if !has_passed {
                return (0..suspect)
                    .rfind(|&level| !untestable[level])
                    .or(Some(best));
            }
            // A failure would name the suspect, so the build that could clear the suspect is the one to run.
            if suspect < best.min(self.lowest_failure) && !untestable[suspect] {
                best = suspect;
            }
        }
        let may_mislead = |has_failed| self.may_mislead(best, has_failed);
        let must_repeat = self.repeats < MOST_REPEATS && (may_mislead(true) || may_mislead(false));
        Some(if must_repeat {
            self.lowest_failure
        } else {
            best
        })
    }

    /// The level whose result is expected to tell most about the start, if something is broken.
    fn most_telling(&self, untestable: &[bool]) -> Option<usize> {
        let bits = |p: f64| {
            [p, 1.0 - p]
                .iter()
                .filter(|&&p| p > 0.0)
                .map(|p| -p * p.log2())
                .sum::<f64>()
        };
        let flake_rate = self.noise.flake_rate;
        // These are sums over the starts up to a level, all of which leave that level broken.
        let (mut broken, mut fails, mut noise_bits) = (0.0, 0.0, 0.0);
        let gain = |(level, share): (usize, f64)| {
            let likelihood = self.results.likelihood(level, self.noise);
            let rate = (likelihood.steady + INTERMITTENT_RATE * likelihood.intermittent)
                / likelihood.total();
            broken += share;
            fails += share * rate;
            noise_bits += share * bits(rate);
            let sound = 1.0 - broken;
            (
                level,
                bits(fails + sound * flake_rate) - noise_bits - sound * bits(flake_rate),
            )
        };
        let gains = self
            .shares(&self.results, self.noise)
            .into_iter()
            .enumerate()
            .map(gain);
        let useful = gains.filter(|&(level, gain)| !untestable[level] && gain >= LEAST_BITS);
        useful.max_by(|a, b| a.1.total_cmp(&b.1)).map(|it| it.0)
    }

    /// The start at a suspect that one more result would make likely enough to name.
    fn singled_out(&self, level: usize, has_failed: bool) -> Option<usize> {
        let shares = self.shares(&self.results.with(level, has_failed), self.noise);
        shares
            .iter()
            .position(|&share| share >= BLAME)
            .filter(|&start| start > 0)
    }

    /// Whether one more result would single out a suspect, while the passes of older commits may well have been luck.
    fn may_mislead(&self, level: usize, has_failed: bool) -> bool {
        let results = self.results.with(level, has_failed);
        let feared = Noise {
            intermittent: FEARED_INTERMITTENT,
            ..self.noise
        };
        let passed_over = results.passed.iter().max().map_or(0, |newest| newest + 1);
        let luck = || {
            self.shares(&results, feared)[..passed_over]
                .iter()
                .sum::<f64>()
        };
        self.singled_out(level, has_failed).is_some()
            && (results.failures() == 1 || !self.is_steady && luck() > BEARABLE_LUCK)
    }

    fn aim(&self, level: usize, name: impl Fn(ChangeIx) -> ChangeRef) -> Aim {
        if level == self.range.len() || self.results.failed.contains(&level) {
            return Aim::Again;
        }
        if level == 0 {
            return Aim::LastGood;
        }
        let shares = self.shares(&self.results, self.noise);
        let (passed, failed) = (
            self.results.passed.iter().copied(),
            self.results.failed.iter().copied(),
        );
        let last_good = passed.filter(|&it| it < level).max().unwrap_or(0);
        let first_bad = failed
            .filter(|&it| it > level)
            .min()
            .unwrap_or(self.range.len());
        let left = |after: usize, up_to: usize| {
            let likeliest = (after + 1..=up_to).max_by(|&a, &b| shares[a].total_cmp(&shares[b]));
            Left {
                suspects: up_to - after,
                likeliest: name(self.range[likeliest.unwrap_or(up_to) - 1]),
            }
        };
        Aim::Inside {
            if_it_fails: left(last_good, level),
            if_it_passes: left(level, first_bad),
        }
    }
}
