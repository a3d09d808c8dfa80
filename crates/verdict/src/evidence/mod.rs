//! The facts that bear on an episode. Nothing here says how much a fact counts.
//!
//! `kinds` lists them. `own` finds those that an episode shows by itself, and `others` those that
//! come from comparing it with the cause's other episodes. `reasons` words each as a sentence.

mod kinds;
mod others;
mod own;
mod reasons;

pub use kinds::Evidence;
pub use others::{Others, is_first_time};
pub use own::{MANY_FAILURES, own_evidence, together};
pub use reasons::describe_touch;
