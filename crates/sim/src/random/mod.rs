//! A plot made up by chance. Its rates are guesses, not measurements of any real lab.

mod breaks;
mod codebase;
mod fleet;
mod hazards;

use std::collections::BTreeMap;

use chrono::{Datelike, TimeDelta, Timelike};
use fastrand::Rng;

use crate::lab::Cue;
use crate::text::mail;
use crate::{Builder, Change, Lab, Mail, Story, Symptom, Time, minutes, pick};
use breaks::Plotline;
use codebase::COMPONENTS;

/// How large a random lab is.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    /// At least one.
    pub builders: usize,
    pub days: u32,
    /// On a working day, before reverts and fixes. At least one.
    pub commits_per_day: u32,
}

impl Size {
    /// Enough to browse, and quick to store.
    pub const DEMO: Self = Self {
        builders: 30,
        days: 21,
        commits_per_day: 30,
    };

    /// As busy as LLVM's own lab.
    pub const fn llvm(days: u32) -> Self {
        Self {
            builders: 250,
            days,
            commits_per_day: 150,
        }
    }
}

impl Lab {
    /// A lab whose history ends at `end`, with several incidents still open. The same arguments
    /// give the same lab. Seeds below 1,000 share no pull request numbers for two years of history.
    pub fn random(size: Size, end: Time, seed: u64) -> Self {
        Self::random_with(size, end, seed, Story::new([]))
    }

    /// A random lab that also has the story's builders, and in which the story also happens.
    pub(crate) fn random_with(size: Size, end: Time, seed: u64, story: Story) -> Self {
        let mut rng = Rng::with_seed(seed);
        let end = end.with_nanosecond(0).unwrap_or(end);
        let mut builders = fleet::builders(size.builders, &mut rng);
        let start = end - TimeDelta::days(size.days.into());
        let mut plot = Plot {
            rng: rng.fork(),
            size,
            builders: builders.clone(),
            agenda: BTreeMap::new(),
            cues: 0,
            now: start,
            end,
            // Far above any real pull request's, so that no link leads to a stranger's work.
            last_number: 900_000 + (seed % 1000) as u32 * 100_000,
            flakes: Vec::new(),
            fragile: Vec::new(),
        };
        plot.open();
        story
            .cues
            .into_iter()
            .for_each(|(at, cue)| plot.plan(at, cue));
        builders.extend(story.builders);
        Self::new(builders, Box::new(plot), end, rng)
    }
}

/// The longest that a pull request is open before it lands.
const REVIEW_MINUTES: u32 = 36 * 60;
const BREAKS_PER_DAY: f64 = 2.5;

const REMARKS: [&str; 8] = [
    "Could you add a test for the vector case?",
    "Done, thanks.",
    "Ping.",
    "Nit: an early return would read better here.",
    "The premerge failure looks unrelated.",
    "Does this hold when the operand has more than one use?",
    "I checked compile times and see no difference.",
    "Why not assert here? It should FAIL loudly if that ever changes.",
];

struct Plot {
    rng: Rng,
    size: Size,
    builders: Vec<Builder>,
    /// What is planned and has not happened yet.
    agenda: BTreeMap<(Time, u64), Cue>,
    cues: u64,
    /// How far the planning has come.
    now: Time,
    end: Time,
    last_number: u32,
    /// The latest flakes, each with a builder that has it.
    flakes: Vec<(Symptom, usize)>,
    /// Tests that change after change really breaks, in the same way each time.
    fragile: Vec<(&'static codebase::Component, Symptom)>,
}

impl Iterator for Plot {
    type Item = (Time, Cue);

    fn next(&mut self) -> Option<Self::Item> {
        // A landing plans the review that led up to it, so planning runs that far ahead.
        while self.now < self.end
            && self
                .agenda
                .first_key_value()
                .is_none_or(|((at, _), _)| self.now <= *at + minutes(REVIEW_MINUTES))
        {
            self.plan_next_commit();
        }
        self.agenda.pop_first().map(|((at, _), cue)| (at, cue))
    }
}

impl Plot {
    fn open(&mut self) {
        for component in [&COMPONENTS[4], &COMPONENTS[9]] {
            let symptom =
                codebase::Component::mismatch(component.test(&mut self.rng), &mut self.rng);
            self.fragile.push((component, symptom));
        }
        (0..self.builders.len().div_ceil(4)).for_each(|_| self.plan_flake());
        self.plan_last_hours();
    }

    fn plan_next_commit(&mut self) {
        let is_weekend = self.now.weekday().num_days_from_monday() >= 5;
        let busyness = if is_weekend { 0.3 } else { 1.0 }
            * if (8..20).contains(&self.now.hour()) {
                1.4
            } else {
                0.6
            };
        let per_day = f64::from(self.size.commits_per_day);
        let days = -(1.0 - self.rng.f64()).ln() / (per_day * busyness);
        self.now += TimeDelta::seconds((days * 86_400.0) as i64 + 1);
        self.plan_hazards(days);

        if self.chance((BREAKS_PER_DAY / per_day).min(0.1)) {
            let plotline = Plotline::random(&mut self.rng);
            let culprit = self.plan_break(plotline, self.now);
            self.plan_repair(&culprit, self.now);
            return;
        }
        let component = pick(&mut self.rng, &COMPONENTS);
        let mut change = self.change(component);
        change.pushed_directly = self.chance(0.08);
        self.land(change.clone(), self.now, REVIEW_MINUTES);

        // A change can be reverted for a reason that no bot saw.
        if self.chance(0.015) {
            let mut at = self.later(self.now, 30, 1500);
            if component.has_ir_tests() && change.pr().is_some() {
                let crash = component.crash(&change.files[0], &mut self.rng);
                self.report(&change, &crash, at);
                at = self.later(at, 20, 300);
            }
            let revert = Change::revert(self.number(), &change);
            self.land(revert, at, 10);
        }
    }

    /// Lands a change at `at`, after a review of up to `review` minutes.
    fn land(&mut self, change: Change, at: Time, review: u32) {
        if change.pr().is_some() {
            let span = self.rng.u32(review / 10 + 2..=review);
            let opened = at - minutes(span);
            self.post(mail::opened(&change, opened));
            for _ in 0..self.rng.u32(..=(span / 240).min(6)) {
                let write = if self.rng.bool() {
                    mail::comment
                } else {
                    mail::inline_review
                };
                let (author, remark) = (self.author(), pick(&mut self.rng, &REMARKS));
                let sent_at = self.later(opened, 1, span);
                self.post(write(&change, &author, remark, sent_at));
            }
            let reviewer = self.author();
            self.post(mail::approval(&change, &reviewer, at - minutes(1)));
        }
        self.plan(at, Cue::Land(change));
    }

    fn report(&mut self, change: &Change, crash: &crate::Crash, at: Time) {
        let author = self.author();
        let report = mail::crash_report(change, &author, crash, at, &mut self.rng);
        self.post(report);
    }

    fn change(&mut self, component: &codebase::Component) -> Change {
        let number = self.number();
        Change {
            author: self.author(),
            ..component.change(number, &mut self.rng)
        }
    }

    fn number(&mut self) -> u32 {
        self.last_number += 1;
        self.last_number
    }

    fn author(&mut self) -> String {
        format!("dev{}", self.rng.u32(1..=self.size.commits_per_day * 2))
    }

    fn chance(&mut self, chance: f64) -> bool {
        self.rng.f64() < chance
    }

    /// Between `least` and `most` minutes after `at`, sooner more often than later.
    fn later(&mut self, at: Time, least: u32, most: u32) -> Time {
        let (least, most) = (f64::from(least), f64::from(most));
        at + TimeDelta::seconds((60.0 * least * (most / least).powf(self.rng.f64())) as i64)
    }

    fn post(&mut self, mail: Mail) {
        self.plan(mail.sent_at, Cue::Post(mail));
    }

    fn plan(&mut self, at: Time, cue: Cue) {
        self.cues += 1;
        self.agenda.insert((at, self.cues), cue);
    }
}
