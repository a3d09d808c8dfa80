//! Streams the logs of a build's steps through the parser, and keeps the passages that matter.

use anyhow::{Error, Result};
use botwatch_mail::one_line;
use botwatch_parse::{Failure, Scanned, Scanner};

use super::api::Api;
use super::rows;
use super::untested::Signs;
use crate::config::profile;
use crate::ingest::{Log, Step};
use crate::sources::http::is_of_whole_host;

/// The rest of a longer log is not read.
pub const MAX_LOG_BYTES: usize = 2 << 30;
/// For one build. LLVM's lit step adds at most 20 beside `stdio`.
const MAX_LOGS: usize = 100;
const MAX_STEPS: usize = 100;
/// Once this much is kept of a build's logs, no further one is read.
const MAX_KEPT_BYTES: usize = 8 << 20;
/// Of a log that cannot be fetched whole, this many last lines are asked for.
const TAIL_LINES: usize = 2000;

/// What has been read of a build's logs.
#[derive(Default)]
pub struct Logs {
    pub steps: Vec<(Step, Signs)>,
    /// Why some log is missing, or has only its tail.
    pub error: Option<Error>,
    /// Some log is past the limits of a build.
    pub is_cut: bool,
}

impl Logs {
    /// Reads some of a build's steps in their order, until a log gives nothing.
    pub async fn read(api: &Api, steps: &[&rows::Step]) -> Self {
        let mut logs = Self::default();
        for row in steps.iter().take(MAX_STEPS) {
            let mut step = Step {
                number: row.number,
                name: one_line(&row.name),
                logs: Vec::new(),
            };
            let mut signs = Signs::default();
            let outcome = logs.read_step(api, row.stepid, &mut step, &mut signs).await;
            logs.steps.push((step, signs));
            if let Err(error) = outcome {
                logs.error = Some(error);
                break;
            }
        }
        logs
    }

    async fn read_step(
        &mut self,
        api: &Api,
        id: i64,
        step: &mut Step,
        signs: &mut Signs,
    ) -> Result<()> {
        let mut listed = api.logs(id).await?;
        listed.retain(rows::Log::is_text);
        listed.sort_by_key(|log| log.name != "stdio");
        listed.reverse();
        while let Some(log) = listed.pop() {
            let read = self
                .steps
                .iter()
                .flat_map(|it| &it.0.logs)
                .chain(&step.logs);
            if read.clone().count() >= MAX_LOGS
                || read.map(Log::bytes).sum::<usize>() >= MAX_KEPT_BYTES
            {
                self.is_cut = true;
                continue;
            }
            let scanned = match scan(api, log.logid, signs).await {
                Ok(None) => continue,
                Ok(Some(scanned)) => scanned,
                Err(error) => {
                    let error = error.context(format!("cannot read log {}", log.logid));
                    if is_of_whole_host(&error) {
                        return Err(error);
                    }
                    let Ok(tail) = scan_tail(api, &log).await else {
                        return Err(error);
                    };
                    self.error.get_or_insert(error);
                    tail
                }
            };
            signs.end_log(&scanned.failures);
            listed.retain(|other| !repeats(&other.name, &scanned.failures));
            step.logs.push(Log {
                name: one_line(&log.name),
                lines: scanned.lines,
                passages: scanned.passages,
            });
        }
        Ok(())
    }
}

/// Feeds a log to `read`, until it ends or `limit` bytes are read. Gives their number, or `None` if it has expired.
pub async fn stream(
    api: &Api,
    log: i64,
    limit: usize,
    mut read: impl FnMut(&[u8]),
) -> Result<Option<usize>> {
    let Some(mut reply) = api.raw(log).await? else {
        return Ok(None);
    };
    let mut count = 0;
    while count < limit
        && let Some(chunk) = reply.chunk().await?
    {
        let bytes = &chunk.as_ref()[..chunk.as_ref().len().min(limit - count)];
        read(bytes);
        count += bytes.len();
    }
    Ok(Some(count))
}

async fn scan(api: &Api, log: i64, signs: &mut Signs) -> Result<Option<Scanned>> {
    let mut scanner = Scanner::new(profile());
    let read = |bytes: &[u8]| {
        scanner.feed(bytes);
        signs.feed(bytes);
    };
    let count = stream(api, log, MAX_LOG_BYTES, read).await?;
    Ok(count.map(|_| scanner.finish()))
}

/// A master loads all of a log before it sends any, so a huge one can outlast a proxy's patience.
async fn scan_tail(api: &Api, log: &rows::Log) -> Result<Scanned> {
    let offset = log.num_lines.saturating_sub(TAIL_LINES as u64);
    let mut scanner = Scanner::new(profile());
    for chunk in api.lines(log.logid, offset, TAIL_LINES).await? {
        for line in chunk.content.split_inclusive('\n') {
            // In a log of stdio, a letter before each line says which stream it is of.
            let text = line
                .strip_prefix(['o', 'e', 'h'])
                .filter(|_| log.kind == "s");
            scanner.feed(text.unwrap_or(line).as_bytes());
        }
    }
    let mut scanned = scanner.finish();
    scanned.lines += offset;
    for passage in &mut scanned.passages {
        passage.first_line += offset;
    }
    Ok(scanned)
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
