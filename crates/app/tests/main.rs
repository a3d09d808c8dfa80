//! Tests of the real binary against real Postgres.

mod faults;
mod import;
mod ingest;
mod operations;
mod parse;
mod releases;
mod sources;
mod support;
mod verdicts;
mod web;
