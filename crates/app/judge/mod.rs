//! Runs the verdict engine on the failures that new evidence bears on.
//!
//! `rounds` takes work off the queue, `load` turns stored rows into what the engine is told, and
//! `save` stores what it concluded. `pinned` judges as of an earlier time and `run` judges someone's
//! own run. Those two store nothing.

mod changes;
mod load;
mod pinned;
mod rounds;
mod run;
mod save;
mod symptom;

pub use pinned::{Then, as_of};
pub use rounds::settle;
pub use run::judge_run;
pub use symptom::symptom;
