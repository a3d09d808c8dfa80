//! The one place where evidence is weighed.
//!
//! Each fact gives points to a label, roughly the log of how much likelier it makes that label.
//! Points for `real` stand against the points for all the innocent labels together.

use botwatch_domain::Confidence;
use botwatch_domain::Label::{self, Flaky, Infra, Preexisting, Real, Unknown};

use crate::evidence::Evidence;
use crate::symptom::{Sign, Symptom};
use crate::touch::Touch;

/// The lead that a label needs. With less, the verdict is `unknown`.
const DECIDES: i32 = 3;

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
        E::Sign(Sign::Machine) => (Infra, 100),
        E::Sign(Sign::BuildError) => (Real, 4),
        E::Sign(Sign::StepTimeout) => (Infra, 3),
        E::Sign(Sign::TestTimeout | Sign::SanitizerRuntime) => (Flaky, 2),
        E::SeveralBuilders(streaks) => (Real, (3 * streaks.len() as i32).min(15)),
        // A flake can fail three times running.
        E::Persisted(streak) => (Real, (2 * streak.failed.len() as i32 - 4).clamp(0, 24)),
        E::Touches {
            touch,
            is_only_suspect,
            ..
        } => match touch {
            Touch::File(_) => (Real, 6),
            Touch::Component(_) => (Real, if is_only_suspect { 3 } else { 1 }),
            Touch::Apart | Touch::OtherProject => (Flaky, 1),
            Touch::OutOfReach => (Flaky, 3),
        },
        // A change can be reverted for a reason that no bot saw.
        E::Remedied { stopped, .. } => (Real, if stopped.is_some() { 9 } else { 5 }),
        E::FollowedUp { .. } => (Real, 5),
        E::RelandFailsAgain { .. } => (Real, 6),
        E::BrokenBefore(_) => (Real, 1),
        E::FailingBefore { proven, .. } => (Preexisting, if proven { 50 } else { 6 }),
        E::CameAndWent(ref episodes) => (Flaky, (1 + 2 * episodes.len() as i32).min(11)),
        // A fix can land in the very next commit.
        E::RecoveredAlone { near_change, .. } => (Flaky, if near_change { 2 } else { 5 }),
        E::GreenAgain { .. } => (Flaky, 2),
        E::SameRevision { .. } => (Flaky, 10),
        E::OneWorker(..) => (Infra, 6),
    }
}

/// What each fact is worth beside the others. Those that are beside the point are left out.
pub fn weigh<'a>(evidence: Vec<Evidence<'a>>, symptom: &Symptom) -> Vec<Weighed<'a>> {
    let is_out_of_reach = evidence.iter().any(
        |fact| matches!(fact, Evidence::Touches { touch, .. } if **touch == Touch::OutOfReach),
    );
    let is_older = evidence
        .iter()
        .any(|fact| matches!(fact, Evidence::FailingBefore { .. }));
    let speaks_for_real = evidence.iter().any(|fact| match fact {
        Evidence::BrokenBefore(_) => false,
        _ => points(fact).0 == Real && !(fact.shows_only_a_break() && is_out_of_reach),
    });
    let weigh = |fact: Evidence<'a>| {
        let (supports, points) = match points(&fact) {
            // Every builder turns green in the end. That tells something only if nothing else does.
            _ if matches!(fact, Evidence::GreenAgain { .. }) && speaks_for_real => return None,
            // A catch-all message may hide different faults, so a match alone must never decide.
            (label, points) if symptom.weak && fact.compares_failures() => {
                (label, points.min(DECIDES - 1))
            }
            // That something is really broken says nothing of who broke it.
            (_, points) if fact.shows_only_a_break() && is_out_of_reach => (Preexisting, points),
            _ if fact.shows_only_a_break() && is_older => (Preexisting, 0),
            weight => weight,
        };
        Some(Weighed {
            fact,
            supports,
            points,
        })
    };
    evidence.into_iter().filter_map(weigh).collect()
}

/// The label that weighed facts come to.
pub fn decide(facts: &[Weighed]) -> (Label, Confidence) {
    let total = |label: Label| -> i32 {
        let supporting = facts.iter().filter(|fact| fact.supports == label);
        supporting.map(|fact| fact.points).sum()
    };
    let lead = total(Real) - total(Preexisting) - total(Flaky) - total(Infra);
    let label = match lead {
        DECIDES.. => Real,
        _ if lead > -DECIDES => return (Unknown, Confidence::Low),
        // That it comes and goes is no news if one worker is to blame.
        _ if total(Infra) >= DECIDES => Infra,
        _ if total(Preexisting) > total(Flaky) => Preexisting,
        _ => Flaky,
    };
    let confidence = match lead.abs() {
        ..5 => Confidence::Low,
        5..8 => Confidence::Medium,
        _ => Confidence::High,
    };
    (label, confidence)
}
