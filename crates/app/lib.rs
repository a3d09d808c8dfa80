//! The botwatch application.
//!
//! [`sources`] turn files and servers into batches, [`ingest`] stores and parses them, [`judge`]
//! keeps verdicts up to date, [`report`] makes answers of them, and [`web`] shows those.
//! [`notify`] sends notices. All SQL is in [`store`].

pub mod cli;
pub mod config;
pub mod demo;
pub mod force;
pub mod ingest;
pub mod judge;
pub mod notify;
pub mod report;
pub mod sources;
pub mod store;
pub mod web;
