//! The botwatch application.
//!
//! [`sources`] turn files and servers into batches, [`ingest`] stores and parses them, [`judge`]
//! keeps verdicts up to date, and [`web`] shows the result. All SQL is in [`store`].

pub mod cli;
pub mod config;
pub mod demo;
pub mod ingest;
pub mod judge;
pub mod sources;
pub mod store;
pub mod web;
