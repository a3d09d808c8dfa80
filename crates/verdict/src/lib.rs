//! Decides whether a change caused a build failure, with evidence.

mod verdict;

pub use verdict::*;

/// Seconds since 1970.
pub type Time = i64;
