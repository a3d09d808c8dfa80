//! Scores first verdicts against what later builds showed, beside two simple rules.

use std::cmp::Reverse;

use botwatch_domain::Label;
use serde::Serialize;

use crate::fate::Fate;
use crate::trial::Trial;

/// The calibration table parts probabilities at these percentages.
const BANDS: [u8; 8] = [0, 3, 11, 30, 50, 80, 95, 101];

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct Backtest {
    /// How many events turned out to be real breaks, how many chance, and how many showed nothing clear.
    pub breaks: usize,
    pub flakes: usize,
    pub unsettled: usize,
    /// The engine first, and then the simple rules.
    pub methods: Vec<Method>,
    pub calibration: Vec<Band>,
}

/// What one way of judging said at first sight.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct Method {
    pub name: &'static str,
    pub of_breaks: Answers,
    pub of_flakes: Answers,
}

#[derive(Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct Answers {
    /// It called the failure a break.
    pub broken: usize,
    pub undecided: usize,
    /// It called the failure a flake, or a worker's fault.
    pub excused: usize,
    /// Of those that it called a break: it blamed a change by name, and that change was innocent.
    pub named_wrongly: usize,
}

/// The events whose stated probability of a break lay in one range.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "utoipa", derive(utoipa::ToSchema))]
pub struct Band {
    /// The range, in percent. Both ends are in it.
    pub from: u8,
    pub to: u8,
    pub events: usize,
    /// The mean of the stated probabilities, and the share of the events that were breaks.
    pub stated: f64,
    pub happened: f64,
}

#[derive(Clone, Copy)]
enum Answer {
    Broken,
    Undecided,
    Excused,
}

impl Backtest {
    pub fn new(mut trials: Vec<Trial>) -> Self {
        // Incidents that began together and turned out alike are one event, which has their gravest verdict.
        let event = |it: &Trial| (it.started, it.fate.map(Fate::is_break));
        trials.sort_by_key(|it| {
            (
                event(it),
                Reverse(it.broken),
                it.label,
                !it.named_wrongly,
                it.builders,
                it.failed_lately,
            )
        });
        trials.dedup_by_key(|it| event(it));
        let with = |is_break| Vec::from_iter(trials.iter().filter(|it| event(it).1 == is_break));
        let (breaks, flakes) = (with(Some(true)), with(Some(false)));

        let by_rule = |is_excused| {
            if is_excused {
                Answer::Excused
            } else {
                Answer::Broken
            }
        };
        let method = |name, answer: &dyn Fn(&Trial) -> Answer| Method {
            name,
            of_breaks: Answers::count(&breaks, answer),
            of_flakes: Answers::count(&flakes, answer),
        };
        let mut engine = method("botwatch", &|trial| match trial.label {
            label if label.is_noise() => Answer::Excused,
            Label::Unknown if f64::from(trial.broken) < crate::model::BLAME => Answer::Undecided,
            _ => Answer::Broken,
        });
        engine.of_breaks.named_wrongly = breaks.iter().filter(|it| it.named_wrongly).count();
        engine.of_flakes.named_wrongly = flakes.iter().filter(|it| it.label == Label::Real).count();
        Self {
            breaks: breaks.len(),
            flakes: flakes.len(),
            unsettled: with(None).len(),
            methods: vec![
                engine,
                method(
                    "Flaky if it failed on another commit within 30 days",
                    &|it| by_rule(it.failed_lately),
                ),
                method("Flaky if it failed on one builder only", &|it| {
                    by_rule(it.builders == 1)
                }),
            ],
            calibration: BANDS
                .windows(2)
                .filter_map(|it| Band::new(it[0], it[1] - 1, &breaks, &flakes))
                .collect(),
        }
    }
}

impl Answers {
    fn count(trials: &[&Trial], answer: &dyn Fn(&Trial) -> Answer) -> Self {
        let mut answers = Self::default();
        for trial in trials {
            match answer(trial) {
                Answer::Broken => answers.broken += 1,
                Answer::Undecided => answers.undecided += 1,
                Answer::Excused => answers.excused += 1,
            }
        }
        answers
    }
}

impl Band {
    /// `None` if no event lies in the range.
    fn new(from: u8, to: u8, breaks: &[&Trial], flakes: &[&Trial]) -> Option<Self> {
        let stated = |trials: &[&Trial]| {
            let in_band = trials
                .iter()
                .filter(|it| (from..=to).contains(&it.broken.percent()));
            Vec::from_iter(in_band.map(|it| f64::from(it.broken)))
        };
        let (breaks, flakes) = (stated(breaks), stated(flakes));
        let events = breaks.len() + flakes.len();
        (events > 0).then(|| Self {
            from,
            to,
            events,
            stated: breaks.iter().chain(&flakes).sum::<f64>() / events as f64,
            happened: breaks.len() as f64 / events as f64,
        })
    }
}
