//! Decides whether a change caused a build failure, with evidence.
//!
//! The engine is pure. [`judge`] takes a [`History`], the [`Failure`]s of one cause and a time. It
//! gives the cause's incidents, and a [`Judgement`] for each failure. Its steps run one way, and
//! each module uses only those above it:
//!
//! | Module | Works out |
//! |---|---|
//! | `touch` | How near a change's files come to a failure |
//! | `index` | Lookups in the changes, which all causes share |
//! | `cause` | The builds that show the cause, and what their builders did before and after each |
//! | `nearness` | Which changes bear on each of those builds |
//! | `streak` | On each builder, the builds in a row that show it |
//! | `shortlist` | Which changes of a long range are worth a close look |
//! | `suspect` | What is known against each change that could have started them |
//! | `episode` | The streaks that one change could have started |
//! | `chance` | How often the cause shows whatever the change, and so what coincidence can explain |
//! | `evidence` | The facts about each episode, and the sentence for each |
//! | `weigh` | The label that the facts come to |
//! | `snapshot` | All of the above, as it was known at one time |
//! | `learn` | What became of a failure that was the first of its cause |
//! | `likeness` | Which suspects' words are most like the failure's |
//! | `blame` | What an episode's label means for each change in a build |
//! | `incident` | The episodes that people would call one incident |
//! | `judging` | A failure's verdicts at first sight and now |
//! | `abridge` | Which builds of a long streak need not be loaded again |
//! | `judge` | Which failures are to be judged, and their incidents |
//!
//! `history`, `symptom`, `lesson` and `ruling` have what the engine is told, and `verdict` and `judgement` what
//! it says. `report` judges people's crash reports, which are in no build.
//!
//! Every step sees only what was known at the time asked about. So a first verdict depends neither
//! on the order in which things arrived nor on anything that came later.

mod abridge;
mod blame;
mod cause;
mod chance;
mod code;
mod episode;
mod evidence;
mod history;
mod incident;
mod index;
mod judge;
mod judgement;
mod judging;
mod learn;
mod lesson;
mod likeness;
mod nearness;
mod rate;
mod report;
mod ruling;
mod shortlist;
mod snapshot;
mod streak;
mod suspect;
mod symptom;
mod time;
mod touch;
mod verdict;
mod weigh;
mod words;

pub use abridge::Abridgement;
pub use cause::REACH;
pub use code::{Code, Place};
pub use evidence::MANY_FAILURES;
pub use history::*;
pub use incident::{Incident, IncidentStreak, NamedSuspect};
pub use judge::{Earlier, Judged, JudgedIncident, judge, judge_builds};
pub use judgement::{Judgement, Verdicts};
pub use judging::JudgedFailures;
pub use lesson::{LEARN_FROM, LESSONS, Lesson, Settled};
pub use rate::rate_interval;
pub use report::{Report, Standpoint, judge_report};
pub use ruling::Ruling;
pub use snapshot::NEEDED;
pub use symptom::{Sign, Symptom, TestPath};
pub use time::*;
pub use verdict::{Reason, Source, Verdict};

/// Grows whenever stored verdicts should be made again.
pub const RULES_VERSION: u32 = 4;
