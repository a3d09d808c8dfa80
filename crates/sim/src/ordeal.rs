//! Large but ordinary events, played at any size.

use std::sync::Arc;

use fastrand::Rng;

use crate::text::{log, mail};
use crate::{
    Builder, Cause, Change, Commit, Event, Fault, Mail, Outcome, Purpose, SimulatedBuild, Symptom,
    Time, minutes, pick,
};

const COMPONENTS: [&str; 8] = [
    "X86", "ARM", "RISCV", "AMDGPU", "PowerPC", "Mips", "Hexagon", "Sparc",
];

/// What goes on in a lab, commit after commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plight {
    /// So many tests fail on each of 6 builders.
    ManyTests(u32),
    /// One test fails on each of so many builders.
    ManyBuilders(u32),
    /// One builder builds only every so many commits, and then fails so many tests.
    Absence { commits: u32, tests: u32 },
    /// One test fails half the time on each of 10 builders.
    HalfFlaky,
    /// One builder keeps failing 3 tests.
    RedTests,
    /// One builder keeps failing to compile.
    RedCompile,
    /// One builder's disk stays full.
    FullDisk,
}

/// A lab in one plight. Its commits land ten minutes apart.
pub struct Ordeal {
    plight: Plight,
    builders: Vec<Arc<Builder>>,
    commits: u32,
    /// How many each builder has done.
    builds: u32,
    now: Time,
    rng: Rng,
}

impl Ordeal {
    pub fn new(plight: Plight, now: Time) -> Self {
        let count = match plight {
            Plight::ManyTests(_) => 6,
            Plight::ManyBuilders(count) => count,
            Plight::HalfFlaky => 10,
            _ => 1,
        };
        let builder = |id| {
            Arc::new(Builder {
                id,
                ..Builder::new(&format!("bot{id}"))
            })
        };
        Self {
            plight,
            builders: (1..=count).map(builder).collect(),
            commits: 0,
            builds: 0,
            now,
            rng: Rng::with_seed(0),
        }
    }

    /// The builders, one green build of each, and then so many steps.
    pub fn opening(&mut self, steps: u32) -> Vec<Event> {
        let mut events = Vec::from_iter(self.builders.iter().cloned().map(Event::Builder));
        events.extend(self.recovery());
        events.extend((0..steps).flat_map(|_| self.step()));
        events
    }

    /// Commits up to the next build, and that build on each builder.
    pub fn step(&mut self) -> Vec<Event> {
        let test = |nth: u32| {
            let component = COMPONENTS[nth as usize % COMPONENTS.len()];
            Symptom::mismatch(&format!("LLVM :: CodeGen/{component}/case{nth}.ll"))
        };
        let (commits, symptoms) = match self.plight {
            Plight::ManyTests(tests) => (1, Vec::from_iter((0..tests).map(test))),
            Plight::Absence { commits, tests } => (commits, (0..tests).map(test).collect()),
            Plight::ManyBuilders(_) | Plight::HalfFlaky => (1, vec![test(0)]),
            Plight::RedTests => (1, (0..3).map(test).collect()),
            Plight::RedCompile => (1, vec![Symptom::compile("llvm/lib/IR/Value.cpp")]),
            Plight::FullDisk => (1, vec![Symptom::DiskFull]),
        };
        let cause = match self.plight {
            Plight::HalfFlaky => Cause::Flake,
            Plight::FullDisk => Cause::Worker,
            _ => Cause::Change(2),
        };
        let fault = |symptom| Fault {
            symptom: Arc::new(symptom),
            cause,
        };
        self.land_and_build(commits, &Vec::from_iter(symptoms.into_iter().map(fault)))
    }

    /// A commit that each builder passes.
    pub fn recovery(&mut self) -> Vec<Event> {
        self.land_and_build(1, &[])
    }

    /// A comment on the first pull request, with so many lines that each show another fatal error.
    pub fn flood(&self, lines: u32) -> Mail {
        let letters = |nth: u32| {
            (0..5).map(move |place| (b'a' + (nth / 26_u32.pow(place) % 26) as u8) as char)
        };
        let line = |nth| format!("LLVM ERROR: {}\n", String::from_iter(letters(nth)));
        let text = String::from_iter((0..lines).map(line));
        mail::comment(
            &Change::new(1, "llvm/lib/IR/Value.cpp"),
            "dev0",
            &text,
            self.now,
        )
    }

    fn land_and_build(&mut self, commits: u32, faults: &[Fault]) -> Vec<Event> {
        let commits = Vec::from_iter((0..commits).map(|_| self.land()));
        self.builds += 1;
        let builders = self.builders.clone().into_iter();
        let builds = builders.map(|builder| Event::Build(self.build(builder, &commits, faults)));
        commits
            .iter()
            .cloned()
            .map(Event::Commit)
            .chain(builds)
            .collect()
    }

    fn land(&mut self) -> Arc<Commit> {
        (self.commits, self.now) = (self.commits + 1, self.now + minutes(10));
        let component = pick(&mut self.rng, &COMPONENTS);
        let file = format!(
            "llvm/lib/Target/{component}/Part{}.cpp",
            self.rng.u32(..500)
        );
        let change = Change::new(self.commits, &file);
        Arc::new(Commit {
            position: self.commits,
            is_merged: true,
            landed_at: self.now,
            sha: change.sha(),
            change,
        })
    }

    fn build(
        &mut self,
        builder: Arc<Builder>,
        commits: &[Arc<Commit>],
        faults: &[Fault],
    ) -> SimulatedBuild {
        let strikes = |fault: &&Fault| fault.cause != Cause::Flake || self.rng.bool();
        let faults = Vec::from_iter(faults.iter().filter(strikes).cloned());
        let started_at = self.now + chrono::TimeDelta::seconds(builder.id.into());
        let mut build = SimulatedBuild {
            number: self.builds,
            worker: builder.workers[0].clone(),
            builder,
            started_at,
            finished_at: started_at + minutes(8),
            purpose: Purpose::Landed,
            revision: Arc::clone(&commits[commits.len() - 1]),
            commits: commits.to_vec(),
            outcome: Outcome::Passed,
            failed_steps: Vec::new(),
            faults,
        };
        if !build.faults.is_empty() {
            build.outcome = Outcome::Failed;
            build.failed_steps = log::failed_steps(&build, &mut self.rng);
        }
        build
    }
}
