//! One file for each kind of page. Each handler serves its page and the same path of the API.

pub mod accuracy;
pub mod author;
pub mod build;
pub mod builder;
pub mod builders;
pub mod change;
pub mod comparison;
pub mod disabled;
pub mod explain;
pub mod flakes;
pub mod history;
pub mod home;
pub mod incident;
pub mod incidents;
pub mod log;
pub mod message;
pub mod reports;
pub mod search;
pub mod status;
pub mod worker;
pub mod workers;
