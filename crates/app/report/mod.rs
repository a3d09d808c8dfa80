//! Answers to what people ask, read from the store and complete in themselves.
//!
//! An answer names builds, changes and failures by reference, and knows nothing of HTML or URLs.
//! Pages, JSON, feeds, badges and Markdown only format answers, so they cannot disagree. Whatever
//! needs a decision is decided here. An answer that takes a time is given as it stood at that time.

pub mod accuracy;
pub mod author;
pub mod build;
pub mod builder;
pub mod builder_faults;
pub mod change;
pub mod comparison;
mod course;
pub mod cut;
pub mod disabled;
pub mod events;
pub mod failure;
mod fault;
pub mod filing;
pub mod history;
pub mod incident;
pub mod list;
pub mod message;
mod moment;
pub mod names;
pub mod notice;
pub mod outlook;
pub mod recognise;
pub mod run;
pub mod search;
pub mod site;
pub mod tree;
pub mod worker;

pub use crate::store::Time;
pub use crate::store::read::reader;
