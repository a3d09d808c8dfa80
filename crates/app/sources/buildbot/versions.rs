//! Reads the versions of tools and packages that a build's steps print.

use anyhow::Result;
use botwatch_parse::Versions;

use super::api::Api;
use super::logs::stream;
use super::rows::{SKIPPED, Step};

const MAX_STEPS: usize = 6;
/// Tools say who they are as they start.
const HEAD_BYTES: usize = 512 << 10;

/// Steps with one of these in their names are read before any others.
const TELLING: [&str; 11] = [
    "install", "pip", "dep", "setup", "env", "version", "info", "config", "cmake", "meson", "test",
];
/// Steps with one of these in their names are not read.
const CHORES: [&str; 6] = [
    "worker_preparation",
    "checkout",
    "git",
    "clean",
    "upload",
    "trigger",
];

/// It reads the start of `stdio`, in the steps that are likeliest to print versions.
pub async fn read(api: &Api, steps: &[Step]) -> Result<botwatch_verdict::Versions> {
    let has_any = |step: &Step, words: &[&str]| {
        let name = step.name.to_lowercase();
        words.iter().any(|word| name.contains(word))
    };
    let is_chore = |step: &Step| has_any(step, &CHORES) && !has_any(step, &TELLING);
    let ran = steps
        .iter()
        .filter(|it| it.results != Some(SKIPPED) && !is_chore(it));
    let mut chosen = Vec::from_iter(ran);
    chosen.sort_by_key(|step| !has_any(step, &TELLING));
    chosen.truncate(MAX_STEPS);
    chosen.sort_by_key(|step| step.number);

    let mut versions = Versions::default();
    for step in chosen {
        let logs = api.logs(step.stepid).await?;
        if let Some(log) = logs.iter().find(|log| log.name == "stdio" && log.is_text()) {
            stream(api, log.logid, HEAD_BYTES, |bytes| versions.feed(bytes)).await?;
            versions.end_log();
        }
    }
    Ok(versions.finish())
}
