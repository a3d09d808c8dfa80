//! The one place where evidence is weighed.
//!
//! Each fact gives points to a label, roughly the log of how much likelier it makes that label.
//! Points for `real` stand against the points for all the innocent labels together.

use crate::evidence::Evidence;
use crate::touch::Touch;
use crate::{Confidence, Label, Sign};

/// The lead that a label needs. With less, the verdict is `unknown`.
const DECIDES: i32 = 3;

/// The points of each fact in turn, some of which depend on the others.
pub fn weights(evidence: &[Evidence], weak: bool) -> Vec<(Label, i32)> {
    let is_ruled_out = evidence
        .iter()
        .any(|fact| matches!(fact, Evidence::Touches(_, Touch::OutOfReach, _)));
    let is_older = evidence
        .iter()
        .any(|fact| matches!(fact, Evidence::FailingBefore { .. }));
    let weight = |fact: &Evidence| match points(fact) {
        // A catch-all message may hide different faults, so a match alone must never decide.
        (label, points) if weak && fact.compares_failures() => (label, points.min(DECIDES - 1)),
        // That something is really broken says nothing of who broke it.
        (_, points) if fact.shows_only_a_break() && is_ruled_out => (Label::Preexisting, points),
        _ if fact.shows_only_a_break() && is_older => (Label::Preexisting, 0),
        weight => weight,
    };
    evidence.iter().map(weight).collect()
}

fn points(evidence: &Evidence) -> (Label, i32) {
    use Label::{Flaky, Infra, Preexisting, Real};
    match evidence {
        Evidence::Sign(Sign::Machine) => (Infra, 100),
        Evidence::Sign(Sign::BuildError) => (Real, 4),
        Evidence::Sign(Sign::StepTimeout) => (Infra, 3),
        Evidence::Sign(Sign::TestTimeout | Sign::SanitizerRuntime) => (Flaky, 2),
        Evidence::SeveralBuilders(streaks) => (Real, (3 * streaks.len() as i32).min(15)),
        // A flake can fail three times running.
        Evidence::Persisted(streak) => (Real, (2 * streak.hits.len() as i32 - 4).clamp(0, 24)),
        Evidence::Touches(_, Touch::File(_), _) => (Real, 6),
        Evidence::Touches(_, Touch::Component(_), 1) => (Real, 3),
        Evidence::Touches(_, Touch::Component(_), _) => (Real, 1),
        Evidence::Touches(_, Touch::Apart | Touch::OtherProject, _) => (Flaky, 1),
        Evidence::Touches(_, Touch::OutOfReach, _) => (Flaky, 3),
        // A change can be reverted for a reason that no bot saw.
        Evidence::Remedied(_, _, None) => (Real, 5),
        Evidence::Remedied(_, _, Some(_)) => (Real, 9),
        Evidence::FollowedUp { .. } => (Real, 5),
        Evidence::RelandFailsAgain { .. } => (Real, 6),
        Evidence::BrokenBefore(_) => (Real, 1),
        Evidence::FailingBefore { proven: true, .. } => (Preexisting, 50),
        Evidence::FailingBefore { proven: false, .. } => (Preexisting, 6),
        Evidence::CameAndWent(episodes) => (Flaky, (1 + 2 * episodes.len() as i32).min(11)),
        // A fix can land in the very next commit.
        Evidence::RecoveredAlone {
            near_change: true, ..
        } => (Flaky, 2),
        Evidence::RecoveredAlone {
            near_change: false, ..
        } => (Flaky, 5),
        Evidence::GreenAgain { .. } => (Flaky, 2),
        Evidence::SameRevision { .. } => (Flaky, 10),
        Evidence::OneWorker(..) => (Infra, 6),
    }
}

pub fn weigh(weights: &[(Label, i32)]) -> (Label, Confidence) {
    let mut totals = [0; Label::ALL.len()];
    for &(label, points) in weights {
        totals[label as usize] += points;
    }
    let total = |label: Label| totals[label as usize];
    let lead =
        total(Label::Real) - total(Label::Preexisting) - total(Label::Flaky) - total(Label::Infra);
    let label = match lead {
        DECIDES.. => Label::Real,
        _ if lead > -DECIDES => return (Label::Unknown, Confidence::Low),
        // That it comes and goes is no news if one worker is to blame.
        _ if total(Label::Infra) >= DECIDES => Label::Infra,
        _ if total(Label::Preexisting) > total(Label::Flaky) => Label::Preexisting,
        _ => Label::Flaky,
    };
    let confidence = match lead.abs() {
        ..5 => Confidence::Low,
        5..8 => Confidence::Medium,
        _ => Confidence::High,
    };
    (label, confidence)
}
