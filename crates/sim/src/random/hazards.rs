//! Flaky tests and troubled workers.

use std::ops::Range;
use std::sync::Arc;

use super::Plot;
use super::codebase::COMPONENTS;
use crate::lab::Cue;
use crate::queue::Hazard;
use crate::{Cause, Fault, Symptom, Time, pick};

const DAY: u32 = 24 * 60;

impl Plot {
    /// Plans the flakes and troubles that begin in a span of `days`.
    pub(super) fn plan_hazards(&mut self, days: f64) {
        let builder_days = days * self.builders.len() as f64;
        if self.chance(builder_days / 100.0) {
            self.plan_flake();
        }
        if self.chance(builder_days / 200.0) {
            // A flake can fail three times running.
            let (symptom, builder) = pick(&mut self.rng, &self.flakes).clone();
            let scope = self.builders[builder].name.clone();
            let hazard = Hazard {
                times: 3,
                ..self.flake(symptom, scope, 1.0)
            };
            self.plan(self.now, Cue::Hazard(hazard));
        }
        if self.chance(builder_days / 40.0) {
            self.plan_worker_trouble();
        }
        if self.chance(days / 12.0) {
            let outage = self.now..self.later(self.now, 5, 30);
            self.plan_trouble(None, Symptom::Checkout, 0.6, outage);
        }
    }

    /// A test starts to flake on one builder, or on all of its kind.
    pub(super) fn plan_flake(&mut self) {
        let index = self.rng.usize(..self.builders.len());
        let builder = &self.builders[index];
        let built: Vec<_> = COMPONENTS
            .iter()
            .filter(|component| builder.builds(component.project()))
            .collect();
        // The last of a builder's components are debuggers and runtimes, which flake the most.
        let component = built[self
            .rng
            .usize(..built.len())
            .max(self.rng.usize(..built.len()))];
        let symptom = if self.rng.u32(..12) == 0 {
            Symptom::Hang
        } else {
            component.flake(&mut self.rng)
        };
        let (scope, chance) = match self.rng.u32(..3) {
            0 => (
                builder.tags[0].clone(),
                (0.1 + self.rng.f64() * 0.4) / self.builders.len().max(30) as f64,
            ),
            _ => (builder.name.clone(), 0.01 + self.rng.f64() * 0.07),
        };
        if self.flakes.len() > self.builders.len() / 4 {
            self.flakes.remove(0);
        }
        self.flakes.push((symptom.clone(), index));
        let hazard = self.flake(symptom, scope, chance);
        self.plan(self.now, Cue::Hazard(hazard));
    }

    fn flake(&mut self, symptom: Symptom, scope: String, chance: f64) -> Hazard {
        let fault = Fault {
            symptom: Arc::new(symptom),
            cause: Cause::Flake,
        };
        Hazard {
            fault,
            scope: Some(scope),
            chance,
            until: self.later(self.now, 10 * DAY, 60 * DAY),
            times: u32::MAX,
        }
    }

    fn plan_worker_trouble(&mut self) {
        let builder = pick(&mut self.rng, &self.builders);
        let worker = pick(&mut self.rng, &builder.workers).clone();
        let (symptom, chance) = match self.rng.u32(..5) {
            // Only its passing siblings show that this is the worker's fault.
            0 if builder.workers.len() > 1 => {
                let test = COMPONENTS[0].test(&mut self.rng);
                (
                    Symptom::exit(
                        &test,
                        "error: the installed zlib is older than the one compiled against",
                    ),
                    1.0,
                )
            }
            0 | 1 => (Symptom::DiskFull, 1.0),
            2 => (Symptom::OutOfMemory, 0.5),
            3 => (Symptom::Checkout, 0.7),
            _ => (Symptom::LostWorker, 0.5),
        };
        let span = self.now..self.later(self.now, 40, 600);
        self.plan_trouble(Some(worker), symptom, chance, span);
    }

    pub(super) fn plan_trouble(
        &mut self,
        worker: Option<String>,
        symptom: Symptom,
        chance: f64,
        span: Range<Time>,
    ) {
        let fault = Fault {
            symptom: Arc::new(symptom),
            cause: Cause::Worker,
        };
        self.plan(
            span.start,
            Cue::Hazard(Hazard {
                fault,
                scope: worker,
                chance,
                until: span.end,
                times: u32::MAX,
            }),
        );
    }
}
