//! The ids and words that all of botwatch shares.
//!
//! Each type has one written form, which is the same in Postgres, in JSON and in URLs. That form is
//! spelled out beside the type, so renaming or reordering a variant changes nothing that is stored.
//! Text that is not in that form is an error, never a default.

mod build;
mod change;
mod id;
mod label;
mod message;
mod probability;
mod span;
mod test;
mod text;

pub use build::*;
pub use change::*;
pub use id::*;
pub use label::*;
pub use message::*;
pub use probability::Probability;
pub use span::Span;
pub use test::Attendance;
pub use text::Misspelt;
