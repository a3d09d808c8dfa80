//! The first question: is something broken, or is this chance?
//!
//! `facts` finds what bears on an episode, and says what each fact is worth. `reasons` words each fact as a sentence.

mod facts;
mod reasons;

pub use facts::{Fact, facts};
pub use reasons::{CITED, describe_sign, describe_touch};
