//! Fits the weights of the factors, and measures what each factor is worth.
//!
//! Both questions are a choice among alternatives, so one model serves: a conditional logistic regression.

use std::collections::{BTreeMap, BTreeSet};

use crate::example::{Example, Question};
use crate::model::{Factor, Score, Weights, shares};

/// All the simulated labs together count as at most this much of the real labs together.
const SIMULATED_SHARE: f64 = 0.25;
/// A lab counts as at most this many events, so that one large lab does not decide for all.
const MOST_EVENTS: f64 = 200.0;
/// Before any example, a weight is expected to lie within about this much of zero.
const EXPECTED_WEIGHT: f64 = 8.0;
/// Worth is measured on each of this many periods in turn, with weights that were fitted on the other periods.
const PERIODS: usize = 5;

pub struct Lab {
    pub examples: Vec<Example>,
    pub provenance: Provenance,
}

/// How much of a lab is real.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Provenance {
    Real,
    /// The commits and their culprits are real, and the builds around them are made up. Such a lab shows what
    /// culprits look like, but not how often things are broken.
    RealCommits,
    Simulated,
}

impl Provenance {
    fn is_simulated_for(self, question: Question) -> bool {
        self == Self::Simulated || self == Self::RealCommits && question == Question::IsItBroken
    }
}

pub struct Fit {
    pub weights: Weights,
    /// How many events the examples count as.
    pub events: f64,
    /// The mean loss on held-out periods, in bits for each event, with every factor and with none.
    pub loss: f64,
    pub loss_without_factors: f64,
    /// For each factor, how much that loss grows when the factor is left out.
    pub worth: BTreeMap<Factor, f64>,
}

/// An example, with how much it counts and the period of its lab's history that it is from.
#[derive(Clone, Copy)]
struct Counted<'a> {
    example: &'a Example,
    count: f64,
    period: usize,
}

/// `None` if no lab has an example for the question.
pub fn fit(labs: &[Lab], question: Question) -> Option<Fit> {
    let examples = Some(count(labs, question)).filter(|it| !it.is_empty())?;
    let amounts = examples
        .iter()
        .flat_map(|it| &it.example.alternatives)
        .flat_map(|it| &it.amounts);
    let factors = BTreeSet::from_iter(amounts.filter(|it| it.1 != 0.0).map(|it| it.0));
    let loss = held_out_loss(&examples, &factors);
    let worth = |&factor: &Factor| {
        (
            factor,
            held_out_loss(&examples, &(&factors - &[factor].into())) - loss,
        )
    };
    Some(Fit {
        weights: best_weights(&examples, &factors),
        events: examples.iter().map(|it| it.count).sum(),
        loss,
        loss_without_factors: held_out_loss(&examples, &BTreeSet::new()),
        worth: factors.iter().map(worth).collect(),
    })
}

fn count(labs: &[Lab], question: Question) -> Vec<Counted<'_>> {
    let mut counted = Vec::from_iter(labs.iter().map(|lab| {
        (
            lab.provenance.is_simulated_for(question),
            events_of(lab, question),
        )
    }));
    let total = |examples: &[Counted]| examples.iter().map(|it| it.count).sum::<f64>();
    let [real, simulated] = [false, true].map(|kind| {
        let labs = counted.iter().filter(|it| it.0 == kind);
        labs.map(|it| total(&it.1)).sum::<f64>()
    });
    // With no real lab, the simulated labs are all that there is to go by.
    let scale = if real == 0.0 {
        1.0
    } else {
        (SIMULATED_SHARE * real / simulated).min(1.0)
    };
    let simulated = counted
        .iter_mut()
        .filter(|it| it.0)
        .flat_map(|it| &mut it.1);
    simulated.for_each(|it| it.count *= scale);
    counted.into_iter().flat_map(|it| it.1).collect()
}

/// A lab's examples. Those of one event count as one together.
fn events_of(lab: &Lab, question: Question) -> Vec<Counted<'_>> {
    let mut events = BTreeMap::<_, Vec<_>>::new();
    for example in lab.examples.iter().filter(|it| it.question == question) {
        let answer = (question == Question::IsItBroken).then_some(example.answer);
        events
            .entry((example.started, answer))
            .or_default()
            .push(example);
    }
    let (all, mut counted) = (events.len(), Vec::new());
    for (nth, examples) in events.into_values().enumerate() {
        let (count, period) = (
            (MOST_EVENTS / all as f64).min(1.0) / examples.len() as f64,
            nth * PERIODS / all,
        );
        counted.extend(examples.into_iter().map(|example| Counted {
            example,
            count,
            period,
        }));
    }
    counted
}

fn held_out_loss(examples: &[Counted], factors: &BTreeSet<Factor>) -> f64 {
    let loss_of_period = |period| {
        let (held_out, others): (Vec<Counted>, Vec<Counted>) =
            examples.iter().partition(|it| it.period == period);
        let weights = best_weights(&others, factors);
        let loss = |it: &Counted| {
            -it.count * shares(&scores(it.example, &weights))[it.example.answer].log2()
        };
        held_out.iter().map(loss).sum::<f64>()
    };
    (0..PERIODS).map(loss_of_period).sum::<f64>() / examples.iter().map(|it| it.count).sum::<f64>()
}

fn scores(example: &Example, weights: &Weights) -> Vec<f64> {
    example
        .alternatives
        .iter()
        .map(|it| it.total_with(weights))
        .collect()
}

/// Improves one weight at a time by a step of Newton's method, until none moves.
fn best_weights(examples: &[Counted], factors: &BTreeSet<Factor>) -> Weights {
    const ROUNDS: usize = 200;
    let mut weights = Weights::from_iter(factors.iter().map(|&factor| (factor, 0.0)));
    let mut scores = Vec::from_iter(examples.iter().map(|it| scores(it.example, &weights)));
    let columns = Vec::from_iter(factors.iter().map(|&factor| column(examples, factor)));
    for _ in 0..ROUNDS {
        let mut largest_step: f64 = 0.0;
        for (weight, column) in weights.values_mut().zip(&columns) {
            let mut curvature = EXPECTED_WEIGHT.powi(-2);
            let mut slope = -*weight * curvature;
            for (nth, amounts) in column {
                let (shares, Counted { example, count, .. }) =
                    (shares(&scores[*nth]), examples[*nth]);
                let mean = |power| {
                    shares
                        .iter()
                        .zip(amounts)
                        .map(|it| it.0 * it.1.powi(power))
                        .sum::<f64>()
                };
                slope += count * (amounts[example.answer] - mean(1));
                curvature += count * (mean(2) - mean(1).powi(2));
            }
            // Far from the best weight, a whole step would overshoot.
            let step = (slope / curvature).clamp(-1.0, 1.0);
            for (nth, amounts) in column {
                scores[*nth]
                    .iter_mut()
                    .zip(amounts)
                    .for_each(|it| *it.0 += step * it.1);
            }
            *weight += step;
            largest_step = largest_step.max(step.abs());
        }
        if largest_step < 0.001 {
            break;
        }
    }
    weights
}

/// The examples that have a factor, by their place, each with the factor's amount in every alternative.
fn column(examples: &[Counted], factor: Factor) -> Vec<(usize, Vec<f64>)> {
    let amount = |score: &Score| {
        score
            .amounts
            .iter()
            .filter(|it| it.0 == factor)
            .map(|it| it.1)
            .sum()
    };
    let amounts = examples
        .iter()
        .map(|it| Vec::from_iter(it.example.alternatives.iter().map(amount)));
    amounts
        .enumerate()
        .filter(|it| it.1.iter().any(|&amount| amount != 0.0))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A lab in which a timeout turns out to be a break in `breaks` of every ten events. A build error tells nothing.
    fn lab(events: i64, breaks: i64, provenance: Provenance) -> Lab {
        let example = |nth: i64| Example {
            question: Question::IsItBroken,
            started: nth,
            alternatives: vec![
                Score::default(),
                Score {
                    stated: 0.0,
                    amounts: vec![
                        (Factor::TestTimeout, 1.0),
                        (Factor::BuildError, (nth / 10 % 2) as f64),
                    ],
                },
            ],
            answer: (nth % 10 < breaks).into(),
        };
        Lab {
            examples: (0..events).map(example).collect(),
            provenance,
        }
    }

    #[test]
    fn a_weight_is_the_log_of_the_odds_and_a_useless_factor_is_worth_nothing() {
        let fit = fit(&[lab(1000, 2, Provenance::Real)], Question::IsItBroken).unwrap();
        assert!((fit.weights[&Factor::TestTimeout] - 0.25_f64.ln()).abs() < 0.02);
        assert!(fit.worth[&Factor::TestTimeout] > 0.1);
        assert!(fit.worth[&Factor::BuildError].abs() < 0.001);
    }

    #[test]
    fn simulated_labs_cannot_outvote_a_real_one() {
        let labs = [
            lab(100, 2, Provenance::Real),
            lab(5000, 9, Provenance::Simulated),
            lab(5000, 9, Provenance::Simulated),
        ];
        let fit = fit(&labs, Question::IsItBroken).unwrap();
        assert!(fit.weights[&Factor::TestTimeout] < -0.2);
        assert_eq!(fit.events.round(), 125.0);
    }
}
