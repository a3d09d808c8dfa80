//! A made-up, LLVM-like Buildbot lab whose failures have known causes.
//!
//! A plot says what people and machines do: changes land, break things and are reverted; tests
//! flake; disks fill. A [`Lab`] plays the plot on its builders and yields, in order of time, what
//! an onlooker would see (commits, builds with logs, list mail), each failure with its true cause.
//! [`Lab::random`] makes up a plot of any length in bounded memory. A [`Story`] is one written by hand:
//!
//! ```
//! use botwatch_sim::{Builder, Cause, Change, Story, Symptom};
//!
//! let bad = Change::new(2, "llvm/lib/IR/Value.cpp").breaks(Symptom::mismatch("LLVM :: IR/a.ll"));
//! let mut story = Story::new([Builder::new("linux")]);
//! story.land(Change::new(1, "llvm/docs/index.rst")).land(bad.clone()).land(Change::revert(3, &bad));
//!
//! let failed: Vec<_> = story.lab().builds().filter(|build| !build.faults.is_empty()).collect();
//! assert_eq!(failed.len(), 1);
//! assert_eq!(failed[0].faults[0].cause, Cause::Change(2));
//! ```

mod builder;
mod change;
mod demo;
mod lab;
mod ordeal;
mod queue;
mod random;
mod record;
mod story;
mod symptom;
mod text;

pub use builder::Builder;
pub use change::Change;
pub use lab::Lab;
pub use ordeal::{Ordeal, Plight};
pub use random::Size;
pub use record::{Cause, Commit, Event, Fault, Mail, Outcome, Purpose, SimulatedBuild, Step};
pub use story::Story;
pub use symptom::{Crash, CrashKind, Symptom};

/// The master's address. No such host exists.
pub const MASTER_URL: &str = "https://lab.example/buildbot";
/// The repository that the lab pretends to build.
pub const REPO: &str = "llvm/llvm-project";
/// The branch of every change and builder that names no other.
pub const MAIN: &str = "main";

/// How many commits back a build can be forced. It bounds a lab's memory.
const COMMITS_REMEMBERED: u32 = 2000;

type Time = chrono::DateTime<chrono::Utc>;

fn minutes(count: u32) -> chrono::TimeDelta {
    chrono::TimeDelta::minutes(count.into())
}

fn pick<'a, T>(rng: &mut fastrand::Rng, items: &'a [T]) -> &'a T {
    &items[rng.usize(..items.len())]
}

fn strings(items: &[&str]) -> Vec<String> {
    items.iter().map(|&item| item.into()).collect()
}
