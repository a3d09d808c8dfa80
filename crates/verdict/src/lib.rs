//! Decides whether a change caused a build failure, with evidence.
//!
//! The engine is pure: [`judge`] takes a [`History`], the [`Sighting`]s of one cause and a time,
//! and gives a [`Judgement`] for each sighting, grouped into incidents. It works in five steps,
//! a module each:
//!
//! 1. `streak`: on each builder, the builds in a row that show the cause, and the changes that
//!    could have started them.
//! 2. `episode`: the streaks that one change could have started, and which change that was.
//! 3. `gather`: the `evidence` on each episode.
//! 4. `weigh`: the one place where evidence becomes a label.
//! 5. `blame`: what that label means for each change in a build.
//!
//! Every step sees only what was known at the time asked about. So a first verdict depends neither
//! on the order in which things arrived nor on anything that came later.

mod blame;
mod episode;
mod evidence;
mod gather;
mod history;
mod incident;
mod judge;
mod people;
mod streak;
mod touch;
mod verdict;
mod weigh;

pub use history::*;
pub use incident::{Grouped, StreakBuilds};
pub use judge::{Judged, judge, judge_builds};
pub use people::judge_report;
pub use verdict::*;

/// Seconds since 1970.
pub type Time = i64;

/// Grows whenever stored verdicts should be made again.
pub const RULES_VERSION: u32 = 1;

pub const DAY: Time = 86_400;

/// Other failures with the same cause count as evidence from this long before a failure,
pub const LOOK_BACK: Time = 30 * DAY;
/// and, in hindsight, until this long after it.
pub const LOOK_AHEAD: Time = 21 * DAY;

/// How many build numbers from a failure the engine looks for a build that is free of it.
pub const REACH: i64 = 200;
