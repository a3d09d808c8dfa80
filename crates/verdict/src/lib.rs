//! Decides whether a change caused a build failure, with evidence.
//!
//! The engine is pure. [`judge`] takes a [`History`], the [`Failure`]s of one cause and a time. It
//! gives the cause's incidents, and a [`Judgement`] for each failure. Its steps run one way, and
//! each module uses only those above it:
//!
//! | Module | Works out |
//! |---|---|
//! | `cause` | The builds that show the cause, and what their builders did before and after each |
//! | `streak` | On each builder, the builds in a row that show it |
//! | `suspect` | What is known against each change that could have started them |
//! | `episode` | The streaks that one change could have started |
//! | `evidence` | The facts about each episode, and the sentence for each |
//! | `weigh` | The label that the facts come to |
//! | `snapshot` | All of the above, as it was known at one time |
//! | `blame` | What an episode's label means for each change in a build |
//! | `incident` | The episodes that people would call one incident |
//! | `judge` | Each failure's verdicts at first sight and now |
//!
//! Every step sees only what was known at the time asked about. So a first verdict depends neither
//! on the order in which things arrived nor on anything that came later.

mod blame;
mod cause;
mod episode;
mod evidence;
mod history;
mod incident;
mod judge;
mod judgement;
mod rate;
mod report;
mod ruling;
mod snapshot;
mod streak;
mod suspect;
mod symptom;
mod time;
mod touch;
mod verdict;
mod weigh;

pub use cause::REACH;
pub use history::*;
pub use incident::{Incident, IncidentStreak, NamedSuspect};
pub use judge::{JudgedFailures, JudgedIncident, judge, judge_builds};
pub use judgement::{Judgement, Verdicts};
pub use rate::rate_interval;
pub use report::{Report, judge_report};
pub use ruling::Ruling;
pub use symptom::{Sign, Symptom, TestPath};
pub use time::*;
pub use verdict::{Reason, Source, Verdict};

/// Grows whenever stored verdicts should be made again.
pub const RULES_VERSION: u32 = 2;
