//! Tests of the real binary against real Postgres.

mod aside;
mod faults;
mod forcing;
mod import;
mod ingest;
mod layers;
mod notices;
mod operations;
mod parse;
mod privacy;
mod releases;
mod sources;
mod store;
mod support;
mod verdicts;
mod web;
