//! Tells which of a failed build's steps are no failure of its own.
//!
//! The API shows neither a step's class nor its `flunkOnFailure`, so both are worked out.

use anyhow::Result;

use super::api::Api;
use super::rows::{self, Build, EXCEPTION, FAILURE};
use crate::ingest::Step;
use crate::sources::http::Refused;

fn has_failed(step: &rows::Step) -> bool {
    matches!(step.results, Some(FAILURE | EXCEPTION))
}

/// The steps that failed a build. Those that are allowed to fail are left out, and a step is taken to be
/// allowed to if it failed in the builder's last build that passed.
///
/// That costs two requests, which are spared where a single step failed.
pub async fn at_fault<'a>(
    api: &Api,
    build: &Build,
    steps: &'a [rows::Step],
) -> Result<Vec<&'a rows::Step>> {
    let failed = Vec::from_iter(steps.iter().filter(|step| has_failed(step)));
    if failed.len() < 2 {
        return Ok(failed);
    }
    let of_pass = match api.pass_before(build).await {
        Ok(Some(pass)) => api.steps(pass).await?,
        Ok(None) => Vec::new(),
        // A proxy may let only some paths through.
        Err(error) if matches!(Refused::status_of(&error), Some(403 | 404)) => Vec::new(),
        Err(error) => return Err(error),
    };
    let is_allowed = |name: &str| of_pass.iter().any(|it| it.name == name && has_failed(it));
    let others = Vec::from_iter(failed.iter().copied().filter(|it| !is_allowed(&it.name)));
    // Something failed the build, so one of them is no longer allowed to fail.
    Ok(if others.is_empty() { failed } else { others })
}

/// Whether a failed step only waited for builds that it had triggered. Those builds show their own failures.
pub fn only_waited(row: &rows::Step, read: &Step) -> bool {
    // triggered stage2, 1 failure
    let says_so = [&row.name, &row.state_string]
        .iter()
        .any(|text| text.to_lowercase().starts_with("trigger"));
    let links_requests = row.urls.iter().any(|it| it.url.contains("buildrequests/"));
    row.results == Some(FAILURE)
        && (says_so || links_requests)
        && read.logs.iter().all(|log| log.lines == 0)
}
