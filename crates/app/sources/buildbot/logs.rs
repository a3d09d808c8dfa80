//! Streams the logs of a build's steps through the parser, and keeps the passages that matter.

use anyhow::{Context, Result};
use botwatch_mail::one_line;
use botwatch_parse::{Failure, Scanned, Scanner};

use super::api::Api;
use super::rows;
use super::untested::Signs;
use crate::config::PROFILE;
use crate::ingest::{Log, Step};

/// The rest of a longer log is not read.
const MAX_LOG_BYTES: usize = 2 << 30;
/// For one build. LLVM's lit step adds at most 20 beside `stdio`.
const MAX_LOGS: usize = 100;
const MAX_STEPS: usize = 100;

/// Reads those of a build's steps that have one of these results.
pub async fn read(api: &Api, all: &[rows::Step], results: &[i64]) -> Result<Vec<(Step, Signs)>> {
    let mut steps = Vec::new();
    let mut logs_left = MAX_LOGS;
    let is_wanted = |step: &&rows::Step| step.results.is_some_and(|its| results.contains(&its));
    for step in all.iter().filter(is_wanted).take(MAX_STEPS) {
        let mut listed = api.logs(step.stepid).await?;
        listed.retain(|log| matches!(log.kind.as_str(), "s" | "t"));
        listed.sort_by_key(|log| log.name != "stdio");

        let (mut logs, mut failures, mut signs) = (Vec::new(), Vec::new(), Signs::default());
        for log in listed {
            if logs_left == 0 || repeats(&log.name, &failures) {
                continue;
            }
            logs_left -= 1;
            let scanned = scan(api, log.logid, &mut signs)
                .await
                .with_context(|| format!("cannot read log {}", log.logid))?;
            if let Some(scanned) = scanned {
                signs.end_log(&scanned.failures);
                failures.extend(scanned.failures);
                logs.push(Log {
                    name: one_line(&log.name),
                    lines: scanned.lines,
                    passages: scanned.passages,
                });
            }
        }
        let step = Step {
            number: step.number,
            name: one_line(&step.name),
            logs,
        };
        steps.push((step, signs));
    }
    Ok(steps)
}

async fn scan(api: &Api, log: i64, signs: &mut Signs) -> Result<Option<Scanned>> {
    let Some(mut reply) = api.raw(log).await? else {
        return Ok(None);
    };
    let (mut scanner, mut read) = (Scanner::new(PROFILE), 0);
    while read < MAX_LOG_BYTES
        && let Some(chunk) = reply.chunk().await?
    {
        scanner.feed(chunk.as_ref());
        signs.feed(chunk.as_ref());
        read += chunk.as_ref().len();
    }
    Ok(Some(scanner.finish()))
}

/// Whether a log such as `FAIL: LLVM::a.ll` is the copy of a test's output that `stdio` has shown.
fn repeats(log_name: &str, shown: &[Failure]) -> bool {
    let Some((suite, file)) = log_name
        .split_once(": ")
        .and_then(|(_, test)| test.rsplit_once("::"))
    else {
        return false;
    };
    let file = file.trim();
    let mut namesakes = shown.iter().filter(|failure| {
        failure.test.as_ref().is_some_and(|test| {
            test.name.starts_with(suite.trim())
                && test.parts().after_suite.rsplit('/').next() == Some(file)
        })
    });
    // A bare result line is not the output.
    let has_output = |failure: &Failure| failure.lines.last > failure.lines.first + 1;
    namesakes.next().is_some_and(has_output) && namesakes.all(has_output)
}
