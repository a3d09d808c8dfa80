//! One file for each kind of page. Each handler serves its page and the same path of the API.

pub mod build;
pub mod builder;
pub mod builders;
pub mod change;
pub mod flakes;
pub mod history;
pub mod home;
pub mod incident;
pub mod incidents;
pub mod log;
pub mod message;
pub mod params;
pub mod reports;
pub mod search;
pub mod status;

/// How many rows a page of a list has.
const ROWS: usize = 25;
/// One more is read, to learn whether the list goes on.
const ROWS_READ: i64 = ROWS as i64 + 1;
