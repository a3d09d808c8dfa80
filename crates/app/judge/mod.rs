//! Runs the verdict engine on the failures that new evidence bears on.
//!
//! `rounds` takes causes off the queue, and `plan` decides which of their failures are needed. `work`
//! has `load` turn stored rows into what the engine is told, and `save` store what it concluded.
//! `pinned` judges as of an earlier time, `run` judges someone's own run, and `survey` goes through a whole
//! database. Those three store nothing.

mod changes;
mod load;
mod pinned;
mod plan;
mod reports;
mod rounds;
mod run;
mod save;
mod survey;
mod symptom;
mod work;

pub use pinned::{Then, as_of};
pub use rounds::settle;
pub use run::judge_run;
pub use survey::{all_examples, rehearse_since};
pub use symptom::symptom;
