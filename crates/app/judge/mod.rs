//! Runs the verdict engine on the failures that new evidence bears on.
//!
//! `rounds` takes causes off the queue, and `plan` decides which of their failures are needed. `work`
//! has `load` turn stored rows into what the engine is told, and `save` store what it concluded.
//! `pinned` judges as of an earlier time, `run` judges someone's own run, and `examples` serves the fitting of
//! weights. Those three store nothing.

mod changes;
mod examples;
mod load;
mod pinned;
mod plan;
mod reports;
mod rounds;
mod run;
mod save;
mod symptom;
mod work;

pub use examples::all_examples;
pub use pinned::{Then, as_of};
pub use rounds::settle;
pub use run::judge_run;
pub use symptom::symptom;
