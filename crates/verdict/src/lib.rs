//! Decides whether a change caused a build failure, with evidence.
//!
//! The engine is pure. [`judge`] takes a [`History`] and the [`Sightings`] of one cause. It gives the cause's
//! incidents, and a [`Judgement`] for each failure. A verdict answers two questions, each with a probability:
//! is something broken, and if so, which suspect did it? These are the steps, in order:
//!
//! | Modules | Work out |
//! |---|---|
//! | `paths`, `words`, `touch`, `index`, `nearness` | How near a change's files come to a failure |
//! | `cause` | The builds that show the cause, and what their builders did before and after each |
//! | `streak`, `repeats` | On each builder, the builds in a row that show the cause |
//! | `grouping` | Which streaks began with one event |
//! | `likeness`, `shortlist`, `suspect` | What is known against each change that could have started them |
//! | `bisection` | What forced builds of older commits show about where they start |
//! | `disabled`, `ending` | How they ended |
//! | `episode`, `snapshot` | All of the above, as it was known at one time |
//! | `record`, `earlier_break` | What the cause's other episodes say about an episode |
//! | `machine`, `lone_worker` | Whether a machine is plainly at fault |
//! | `evidence` | The first question: is something broken? |
//! | `surroundings` | What changed besides the code |
//! | `lineup` | The second question: which suspect did it, or did none? |
//! | `assessment` | An episode's probabilities, label and reasons |
//! | `blame` | What that means for each change in a build |
//! | `deciding` | The one build that would tell most about an undecided episode |
//! | `incident` | The episodes that people would call one incident |
//! | `turning_points`, `judging` | A failure's verdicts at first sight and now |
//!
//! `model` has every weight and threshold. `history`, `symptom`, `lesson` and `ruling` have what the engine is
//! told, and `verdict` and `judgement` what it says. `report` judges people's crash reports, which are in no build.
//!
//! `inquiry` has what the engine wants read in further logs, and what was read there.
//!
//! `fate` says what later builds showed. A lab's lessons rest on fates, and so do the weights (`example`,
//! `fit`) and the engine's score (`trial`, `backtest`). `rehearsal` replays incidents with forced builds.
//!
//! Every step sees only what was known at the time asked about. So a first verdict depends neither
//! on the order in which things arrived nor on anything that came later.

mod assessment;
mod backtest;
mod bisection;
mod blame;
mod cause;
mod code;
mod deciding;
mod disabled;
mod earlier_break;
mod ending;
mod episode;
mod evidence;
mod example;
mod fate;
mod fit;
mod grouping;
mod history;
mod incident;
mod index;
mod inquiry;
mod judge;
mod judgement;
mod judging;
mod lesson;
mod likeness;
mod lineup;
mod lone_worker;
mod machine;
mod model;
mod nearness;
mod paths;
mod rate;
mod record;
mod rehearsal;
mod repeats;
mod report;
mod ruling;
mod shortlist;
mod snapshot;
mod streak;
mod surroundings;
mod suspect;
mod symptom;
mod time;
mod touch;
mod trial;
mod turning_points;
mod verdict;
mod words;

pub use backtest::{Answers, Backtest, Band, Method};
pub use cause::REACH;
pub use code::{Code, Place};
pub use deciding::{Aim, Choice, DecidingBuild, Left, MOST_FORCED_BUILDS};
pub use disabled::Disabled;
pub use earlier_break::FRESH;
pub use example::{Example, Question, examples};
pub use fate::Fate;
pub use fit::{Fit, Lab, Provenance, fit};
pub use history::*;
pub use incident::{Incident, IncidentStreak, NamedSuspect};
pub use inquiry::{Inquiry, Readings, Versions};
pub use judge::{Judged, JudgedIncident, JudgedRepeats, judge, judge_builds, learn};
pub use judgement::{Judgement, Verdicts};
pub use judging::JudgedFailures;
pub use lesson::{Changed, LEARNT_AFTER, LESSONS, LabOdds, Lesson, Lessons, Tally};
pub use model::{BLAME, CLEAR, Factor, Weights};
pub use rate::rate_interval;
pub use rehearsal::{Rehearsal, Truth, rehearse};
pub use repeats::Repeats;
pub use report::{Report, Standpoint, judge_report};
pub use ruling::Ruling;
pub use snapshot::NEEDED;
pub use streak::MANY_FAILURES;
pub use surroundings::{Differences, NewVersion, VersionOrigin};
pub use symptom::{Sign, Symptom, TestPath};
pub use time::*;
pub use trial::Trial;
pub use verdict::{Reason, Source, Verdict};

/// Grows whenever stored verdicts should be made again.
pub const RULES_VERSION: u32 = 5;
