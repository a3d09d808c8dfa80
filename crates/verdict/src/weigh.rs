//! The one place where evidence is weighed.
//!
//! Each fact gives points to a label, roughly the log of how much likelier it makes that label.
//! Points for `real` stand against the points for all the innocent labels together.

use std::collections::BTreeSet;

use botwatch_domain::Label::{self, Flaky, Infra, Preexisting, Real, Unknown};
use botwatch_domain::{Confidence, Nearness};

use crate::chance::Odds;
use crate::evidence::Evidence;
use crate::lesson::BaseRate;
use crate::rate::rate_interval;
use crate::symptom::{Sign, Symptom};
use crate::touch::Touch;

/// The lead that a label needs. With less, the verdict is `unknown`.
const DECIDES: i32 = 3;

/// Among some hundreds of commits, a frequent flake will give one episode that is this surprising.
const EXPECTED_SURPRISE: f64 = 6.0;
/// An episode that is this much more surprising than the worst of so many blips should be is no flake any more.
const STEADY_SURPRISE: f64 = 6.0;

/// What orders suspects. Each word that one shares with the failure adds the log of how rare it is.
pub mod likeness {
    /// Multiplies the worth of a word in the name of a failing file, as against its directories.
    pub const FILE_NAME: f64 = 2.0;
    /// Multiplies the log of the number of files that a change has.
    pub const SIZE: f64 = 1.0;
    pub const NEAR: f64 = 1.0;
    pub const OTHER_PROJECT: f64 = -3.0;
    pub const ONLY_OTHER_TESTS: f64 = -2.0;
    pub const ONLY_DOCUMENTS: f64 = -6.0;
}

/// A fact, and the points that it gives to a label.
pub struct Weighed<'a> {
    pub fact: Evidence<'a>,
    pub supports: Label,
    pub points: i32,
}

/// What a fact is worth by itself.
fn points(fact: &Evidence) -> (Label, i32) {
    use Evidence as E;
    match *fact {
        E::Sign(sign, _) => match sign {
            Sign::Machine | Sign::OutOfMemory => (Infra, 100),
            Sign::BuildError => (Real, 4),
            Sign::StepTimeout => (Infra, 3),
            Sign::TestTimeout | Sign::SanitizerRuntime => (Flaky, 2),
        },
        E::SeveralBuilders(streaks) => (Real, (3 * streaks.len() as i32).min(15)),
        // A flake can fail three times running.
        E::Persisted(streak) => (Real, (2 * streak.length() as i32 - 4).clamp(0, 24)),
        E::LuckyPass(_) => (Flaky, 1),
        E::Together(..) => (Real, 2),
        E::Frequent(odds, _) if is_steady(odds) => (Real, 3),
        E::Frequent(..) => (Flaky, 1),
        E::Touches {
            touch,
            is_only_suspect,
            ..
        } => match touch {
            Touch::File(_) => (Real, 6),
            // Nearness alone convicts no one, and a profile's hint alone clears no one.
            Touch::Component(_) => (Real, if is_only_suspect { 2 } else { 1 }),
            Touch::Apart | Touch::OtherProject => (Flaky, 1),
            Touch::OutOfReach => (Flaky, 2),
        },
        // A change can be reverted for a reason that no bot saw.
        E::Remedied { stopped, .. } => (Real, if stopped.is_some() { 9 } else { 5 }),
        // It clears one suspect, and leaves open whether anything is broken.
        E::RevertDidNotHelp { .. } => (Preexisting, 0),
        E::FollowedUp { .. } => (Real, 5),
        E::RelandFailsAgain { .. } => (Real, 6),
        E::OtherVersions(ref episodes) => (Real, (2 * episodes.len() as i32).min(8)),
        E::BrokenBefore(_) => (Real, 1),
        E::FailingBefore { proven, .. } => (Preexisting, if proven { 50 } else { 6 }),
        E::CameAndWent(ref episodes) => (Flaky, (1 + 2 * episodes.len() as i32).min(11)),
        // A fix can land in the very next commit, and it takes one to end a long streak.
        E::RecoveredAlone {
            nearness: Nearness::Apart,
            streak,
            ..
        } if !streak.is_long() => (Flaky, 5),
        E::RecoveredAlone {
            nearness: Nearness::Touching,
            ..
        } => (Flaky, 1),
        E::RecoveredAlone { .. } => (Flaky, 2),
        E::GreenAgain { .. } => (Flaky, 2),
        E::SameRevision { .. } => (Flaky, 10),
        // A flaky test can catch a real fault, with another message.
        E::PassedOnRetry(retries) if retries.iter().any(|it| it.is_same_cause) => (Flaky, 9),
        E::PassedOnRetry(_) => (Flaky, 4),
        E::BaseRate(ref rate, _) => base_rate(rate),
        E::OneWorker(..) => (Infra, 6),
    }
}

fn is_steady(odds: Odds) -> bool {
    odds.surprise >= STEADY_SURPRISE + (odds.blips as f64).ln()
}

/// A base rate counts as far as its 95% interval leaves even odds behind.
fn base_rate(rate: &BaseRate) -> (Label, i32) {
    let (went_away, all) = (rate.went_away as u64, rate.lessons.len() as u64);
    let (low, high) = rate_interval(went_away, all).unwrap_or((0.0, 1.0));
    let (label, least) = match 2 * went_away >= all {
        true => (Flaky, low),
        false => (Real, 1.0 - high),
    };
    (label, i32::from(least >= 0.6) + i32::from(least >= 0.8))
}

/// What each fact is worth beside the others. Those that are beside the point are left out.
pub fn weigh<'a>(evidence: Vec<Evidence<'a>>, symptom: &Symptom) -> Vec<Weighed<'a>> {
    let mut context = Context::of(&evidence, symptom);
    let weigh = |fact: Evidence<'a>| {
        let (supports, points) = context.adjust(&fact)?;
        Some(Weighed {
            fact,
            supports,
            points,
        })
    };
    evidence.into_iter().filter_map(weigh).collect()
}

/// What the facts about an episode change in each other's worth. No fact decides alone.
#[derive(Default)]
struct Context {
    is_weak: bool,
    is_machine_trouble: bool,
    /// On how many workers it began with one change.
    workers: usize,
    /// It was seen to stop with a revert or fix of its suspect.
    is_remedied: bool,
    is_older: bool,
    is_together: bool,
    /// It began on several builders, or kept failing on one.
    is_repeated: bool,
    is_steady: bool,
    speaks_for_real: bool,
    /// For a frequent flake: the points that breadth and persistence may still give.
    beyond_chance: Option<i32>,
}

impl Context {
    fn of(evidence: &[Evidence], symptom: &Symptom) -> Self {
        let mut context = Self {
            is_weak: symptom.weak && !symptom.is_machine_trouble(),
            is_machine_trouble: symptom.is_machine_trouble(),
            ..Self::default()
        };
        for fact in evidence {
            match *fact {
                Evidence::SeveralBuilders(streaks) => {
                    let workers = streaks.iter().map(|streak| &streak.first.worker);
                    (context.workers, context.is_repeated) =
                        (BTreeSet::from_iter(workers).len(), true);
                }
                Evidence::Persisted(_) => context.is_repeated = true,
                Evidence::Remedied { stopped, .. } => context.is_remedied = stopped.is_some(),
                Evidence::FailingBefore { .. } => context.is_older = true,
                Evidence::Together(..) => context.is_together = true,
                Evidence::Frequent(odds, _) if is_steady(odds) => context.is_steady = true,
                Evidence::Frequent(odds, _) => {
                    context.beyond_chance =
                        Some((odds.surprise - EXPECTED_SURPRISE).max(0.0) as i32)
                }
                // What other failures came to is too weak to count as speaking for this one.
                Evidence::BrokenBefore(_) | Evidence::BaseRate(..) => continue,
                _ => {}
            }
            context.speaks_for_real |= points(fact).0 == Real;
        }
        context
    }

    fn adjust(&mut self, fact: &Evidence) -> Option<(Label, i32)> {
        use Evidence as E;
        let (label, points) = points(fact);
        Some(match *fact {
            // An outage knows nothing of commits, and one worker's memory is that worker's affair.
            E::Sign(Sign::Machine | Sign::OutOfMemory, _)
                if self.is_remedied && self.is_repeated =>
            {
                (Infra, 4)
            }
            E::Sign(Sign::OutOfMemory, _) if self.workers > 1 => (Infra, 4),
            // Every builder turns green in the end. That tells something only if nothing else does.
            E::GreenAgain { .. } if self.speaks_for_real => return None,
            // A flake that turns into a steady failure is a break.
            E::CameAndWent(_) | E::PassedOnRetry(_) if self.is_steady => return None,
            // What fails hundreds of tests is far from most of them, and so is its fix.
            E::Touches { .. } | E::RecoveredAlone { .. } if self.is_together && label == Flaky => {
                return None;
            }
            E::SameRevision { .. } if self.is_together => (Infra, points),
            E::Touches { .. } if label == Flaky && self.is_machine_trouble => return None,
            _ if label == Flaky && self.is_machine_trouble => (Infra, points),
            // No hint outweighs what builders showed.
            E::Touches { .. } if label == Flaky && self.is_repeated => (Flaky, 1),
            // A catch-all message may hide different faults, so a match alone must never decide.
            _ if self.is_weak && fact.compares_failures() => (label, points.min(DECIDES - 1)),
            // That something is really broken says nothing of who broke it.
            _ if fact.shows_only_a_break() && self.is_older => (Preexisting, 0),
            E::SeveralBuilders(_) | E::Persisted(_) | E::OtherVersions(_) => {
                match &mut self.beyond_chance {
                    Some(left) => {
                        let points = points.min(*left);
                        *left -= points;
                        (label, points)
                    }
                    None => (label, points),
                }
            }
            _ => (label, points),
        })
    }
}

/// What weighed facts come to.
pub struct Decision {
    pub label: Label,
    pub confidence: Confidence,
    /// For `Unknown`: the label that leads, if any does.
    pub leans: Option<Label>,
}

pub fn decide(facts: &[Weighed]) -> Decision {
    let total = |label: Label| -> i32 {
        let supporting = facts.iter().filter(|fact| fact.supports == label);
        supporting.map(|fact| fact.points).sum()
    };
    let lead = total(Real) - total(Preexisting) - total(Flaky) - total(Infra);
    // Of the innocent labels, `infra` wins only if it could decide by itself, and then it always
    // does: that a failure comes and goes is no news if a worker is to blame.
    let leader = match lead {
        1.. => Real,
        _ if total(Infra) >= DECIDES => Infra,
        _ if total(Preexisting) > total(Flaky) => Preexisting,
        _ => Flaky,
    };
    let confidence = match lead.abs() {
        ..5 => Confidence::Low,
        5..8 => Confidence::Medium,
        _ => Confidence::High,
    };
    match lead.abs() {
        DECIDES.. => Decision {
            label: leader,
            confidence,
            leans: None,
        },
        _ => Decision {
            label: Unknown,
            confidence,
            leans: (lead != 0).then_some(leader),
        },
    }
}
