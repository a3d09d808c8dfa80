//! How often a cause shows whatever the change, and so what coincidence can explain.
//!
//! A test that fails a fifth of the time will start on five builders at once, and will fail four
//! times running. The rate is learnt from blips: short streaks that ended with nothing repaired.

use rustc_hash::FxHashMap;

use crate::episode::Episode;
use crate::streak::Streak;
use crate::time::{DAY, Time};

/// A builder's blips count towards the rate if they are this close. Rarer ones explain nothing.
const CLOSE: Time = 3 * DAY;
/// With fewer close blips than this, there is no rate.
const LEAST_REPEATS: i64 = 4;

/// What chance says of an episode.
#[derive(Clone, Copy)]
pub struct Odds {
    /// In how many of how many builds the cause showed by itself.
    pub hits: i64,
    pub runs: i64,
    /// How unlikely the episode's breadth and length are at that rate: minus the log of their chance.
    pub surprise: f64,
    /// How many blips the cause has had. The more there are, the more surprising the worst of them is.
    pub blips: i64,
}

/// Totals over some episodes of a cause.
#[derive(Default)]
pub struct Chance {
    /// Blips, and the episodes that have any.
    blips: i64,
    episodes: i64,
    /// Blips that came next and close after another, and the failed builds and all builds from that one on.
    repeats: i64,
    hits: i64,
    runs: i64,
}

impl Chance {
    pub fn new<'a>(episodes: impl Iterator<Item = &'a Episode<'a>>) -> Self {
        let mut episodes = Vec::from_iter(episodes);
        episodes.sort_by_key(|it| it.began());
        let (mut totals, mut latest) = (Self::default(), FxHashMap::default());
        for episode in episodes {
            totals.episodes += i64::from(blips(episode).next().is_some());
            for streak in &episode.streaks {
                // The builds of any other streak would count as passes, and make the rate too low.
                if !is_blip(episode, streak) {
                    latest.remove(&streak.builder);
                    continue;
                }
                totals.blips += 1;
                let Some(previous) = latest.insert(streak.builder, streak) else {
                    continue;
                };
                let runs = streak.first.number.number - previous.first.number.number;
                if runs > 0 && streak.first.started - previous.first.started <= CLOSE {
                    totals.repeats += 1;
                    totals.hits += previous.failed.len() as i64;
                    totals.runs += runs;
                }
            }
        }
        totals
    }

    /// `None` if the cause seldom shows by itself, or if the episode is too small to need explaining.
    pub fn odds(&self, episode: &Episode) -> Option<Odds> {
        if episode.began().is_none() || episode.is_seen_once() || self.repeats < LEAST_REPEATS {
            return None;
        }
        let (hits, runs) = (self.hits, self.runs);
        let rate = (hits as f64 / runs as f64).min(0.9);
        let own = blips(episode).count() as i64;
        let others = (self.episodes - own.min(1)).max(1);
        let breadth = ((self.blips - own) as f64 / others as f64).max(1.0);
        // Episodes that began on no builder are never seen, so the mean breadth overstates how many
        // builders a commit can expect to fail on. This takes them back in, closely enough.
        let expected = (breadth - (1.0 - breadth).exp()).max(rate);

        let builders = episode.streaks.len();
        let rarest = episode
            .streaks
            .iter()
            .map(|it| chance_of(it, rate))
            .reduce(f64::min)?;
        let so_wide = at_least(builders, expected) / at_least(1, expected);
        let so_long = (builders as f64 * rarest).min(1.0);
        Some(Odds {
            hits,
            runs,
            surprise: -(so_wide * so_long).ln(),
            blips: self.blips,
        })
    }
}

/// The chance that one failure goes on to be this streak, wherever its single passes fall.
fn chance_of(streak: &Streak, rate: f64) -> f64 {
    let (later, passes) = (streak.length() - 1, streak.lucky.len());
    let places = (0..passes).map(|nth| (later - nth) as f64 / (nth + 1) as f64);
    let with_passes = places.product::<f64>() * (1.0 - rate).powi(passes as i32);
    rate.powi(later as i32) * with_passes.max(1.0)
}

fn blips<'a>(episode: &'a Episode) -> impl Iterator<Item = &'a Streak<'a>> {
    episode.streaks.iter().filter(|it| is_blip(episode, it))
}

fn is_blip(episode: &Episode, streak: &Streak) -> bool {
    let likeliest = episode.suspects.first();
    let is_repaired = likeliest.is_some_and(|it| it.remedy.is_some());
    !is_repaired && !streak.is_long() && streak.ended_by().is_some()
}

/// The chance that a Poisson count with this mean is `count` or more.
fn at_least(count: usize, mean: f64) -> f64 {
    let terms = (1..).scan((-mean).exp(), |term, nth| {
        *term *= mean / f64::from(nth);
        Some(*term)
    });
    terms.skip(count - 1).take(40 + 2 * mean as usize).sum()
}
