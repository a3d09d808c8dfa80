//! Reads in a build's logs whether the tests that have stopped failing still run.

use std::collections::BTreeMap;

use anyhow::Result;
use botwatch_domain::{Attendance, BuildId};
use botwatch_parse::RollCall;
use sqlx::PgPool;

use super::api::Api;
use super::logs::{MAX_LOG_BYTES, stream};
use super::rows::{self, SUCCESS, WARNINGS};
use crate::config::profile;
use crate::ingest::NewAttendance;
use crate::store::builds::{self, StoredLog};
use crate::store::readings::FailedTest;

/// The tests of any further steps count as not shown.
const MAX_STEPS: usize = 5;

/// The answer for a test whose log is not read.
pub fn not_shown(failed: &FailedTest) -> NewAttendance {
    NewAttendance {
        failed_id: failed.build_id,
        signature: failed.signature,
        test: failed.test.id.clone(),
        attendance: Attendance::NotShown,
    }
}

/// What became of each of `tests` in the build that has `steps`. It reads one log for each step in which they failed.
pub async fn call(
    api: &Api,
    pool: &PgPool,
    steps: &[rows::Step],
    tests: &[FailedTest],
) -> Result<Vec<NewAttendance>> {
    let mut answers = Vec::from_iter(tests.iter().map(not_shown));
    if tests.is_empty() {
        return Ok(answers);
    }
    let mut failed = Vec::<BuildId>::from_iter(tests.iter().map(|it| it.build_id));
    failed.sort_unstable();
    failed.dedup();
    let kept = builds::logs(&mut *pool.acquire().await?, &failed).await?;

    let mut by_step = BTreeMap::<&str, (&StoredLog, Vec<usize>)>::new();
    for (nth, test) in tests.iter().enumerate() {
        let is_own = |log: &&StoredLog| {
            (log.build_id, Some(log.ordinal)) == (test.build_id, test.log_ordinal)
        };
        if let Some(log) = kept.iter().find(is_own) {
            by_step
                .entry(&log.step_name)
                .or_insert((log, Vec::new()))
                .1
                .push(nth);
        }
    }
    for (name, (failed_log, wanted)) in by_step.into_iter().take(MAX_STEPS) {
        let Some(step) = steps
            .iter()
            .find(|it| botwatch_mail::one_line(&it.name) == name)
        else {
            continue;
        };
        let logs = api.logs(step.stepid).await?;
        let named = |name: &str| logs.iter().find(|log| log.name == name && log.is_text());
        let Some(log) = failed_log
            .name
            .as_deref()
            .and_then(named)
            .or(named("stdio"))
        else {
            continue;
        };
        let mut roll_call = RollCall::new(wanted.iter().map(|&it| &*tests[it].test), profile());
        let read = stream(api, log.logid, MAX_LOG_BYTES, |bytes| roll_call.feed(bytes)).await?;
        let is_whole =
            read < Some(MAX_LOG_BYTES) && matches!(step.results, Some(SUCCESS | WARNINGS));
        let passages = kept.iter().filter(|log| log.step_name == name);
        let passages = Vec::from_iter(
            passages
                .flat_map(|log| &log.passages)
                .flat_map(|it| it.0.clone()),
        );
        let attendance = roll_call.finish(&passages, is_whole);
        for nth in wanted {
            answers[nth].attendance = attendance(&tests[nth].test);
        }
    }
    Ok(answers)
}
