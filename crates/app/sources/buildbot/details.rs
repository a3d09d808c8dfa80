//! Fetches what a finished build's row does not say: why it ran, and what its logs show.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use botwatch_domain::{NoResult, Outcome, Purpose};
use futures::{FutureExt, Stream, StreamExt, stream};

use super::api::Api;
use super::configure::Commands;
use super::logs::Logs;
use super::origin::Origin;
use super::rows::{
    Build, Buildset, CANCELLED, EXCEPTION, FAILURE, RETRY, Row, SKIPPED, SUCCESS, WARNINGS,
};
use super::{pulls, steps, untested};
use crate::ingest::Step;
use crate::sources::http::Refused;

/// After this many builds whose details fail, those of a page that need more requests are left for later.
const MAX_TROUBLE: usize = 3;
/// How many builds that triggered one another are followed back.
const MAX_ANCESTORS: usize = 5;

pub struct Details {
    pub origin: Origin,
    pub outcome: Outcome,
    pub no_result: Option<NoResult>,
    /// Those that failed, or in a passing build those that warned.
    pub steps: Vec<Step>,
    pub configure: Option<String>,
    /// Not all of their logs were read whole.
    pub is_partial: bool,
}

impl Details {
    fn void(&mut self, why: NoResult) {
        (self.outcome, self.no_result, self.steps) = (Outcome::Void, Some(why), Vec::new());
    }
}

/// A part of a build's details that could not be fetched.
pub struct Gap {
    pub missing: Missing,
    pub error: anyhow::Error,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Missing {
    Buildset,
    Logs,
}

impl Missing {
    pub fn name(self) -> &'static str {
        match self {
            Self::Buildset => "buildset",
            Self::Logs => "logs",
        }
    }
}

/// The details of each row, or `None` for one that is running or whose turn did not come.
pub async fn fetch<'a>(
    api: &'a Api,
    commands: &'a Commands,
    rows: &'a [Build],
    at_once: usize,
) -> impl Stream<Item = Option<(Details, Option<Gap>)>> + Unpin + 'a {
    let finished: Vec<_> = rows.iter().filter(|row| row.is_finished()).collect();
    // If this fails, each build asks for itself, so that a bad one holds up no other.
    let mut origins = origins(api, &finished).await.unwrap_or_default();
    let trouble = Arc::new(AtomicUsize::new(0));
    let fetch_one = |row: &'a Build| {
        let (origin, trouble) = (origins.remove(&row.id()), Arc::clone(&trouble));
        async move {
            let needs_requests =
                origin.is_none() || matches!(row.results, Some(WARNINGS | FAILURE));
            if !row.is_finished()
                || (needs_requests && trouble.load(Ordering::Relaxed) >= MAX_TROUBLE)
            {
                return None;
            }
            let (details, gap) = details(api, commands, row, origin).await;
            trouble.fetch_add(gap.is_some().into(), Ordering::Relaxed);
            Some((details, gap))
        }
        .boxed()
    };
    stream::iter(Vec::from_iter(rows.iter().map(fetch_one))).buffered(at_once)
}

async fn details(
    api: &Api,
    commands: &Commands,
    row: &Build,
    origin: Option<Origin>,
) -> (Details, Option<Gap>) {
    let mut details = Details {
        origin: Origin::of(row, None, &api.code),
        outcome: match row.results {
            Some(SUCCESS | WARNINGS) => Outcome::Passed,
            Some(FAILURE) => Outcome::Failed,
            _ => Outcome::Void,
        },
        no_result: no_result(row),
        steps: Vec::new(),
        configure: None,
        is_partial: false,
    };
    let mut no_origin = None;
    match origin {
        Some(origin) => details.origin = origin,
        None => match origins(api, &[row]).await {
            Ok(mut found) => details.origin = found.remove(&row.id()).unwrap_or(details.origin),
            Err(error) => no_origin = Some((Missing::Buildset, error)),
        },
    }
    let no_steps = add_steps(api, commands, row, &mut details).await.err();
    if no_steps.is_some() {
        details.is_partial = true;
        // Only its logs tell whether a build that warned has tested anything.
        if details.outcome == Outcome::Passed {
            details.void(NoResult::Unread);
        }
    }
    let gap = no_origin.or(no_steps.map(|error| (Missing::Logs, error)));
    (details, gap.map(|(missing, error)| Gap { missing, error }))
}

/// Why the master gives a build no result, if it gives none.
fn no_result(row: &Build) -> Option<NoResult> {
    // retry lost connection 'make' (retry)        worker not available
    let is_lost = ["lost connection", "worker not "]
        .iter()
        .any(|words| row.state_string.contains(words));
    match row.results? {
        SKIPPED => Some(NoResult::Skipped),
        EXCEPTION => Some(NoResult::Exception),
        RETRY if is_lost => Some(NoResult::Lost),
        RETRY => Some(NoResult::Retried),
        CANCELLED => Some(NoResult::Cancelled),
        _ => None,
    }
}

async fn add_steps(
    api: &Api,
    commands: &Commands,
    row: &Build,
    details: &mut Details,
) -> Result<()> {
    match row.results {
        Some(FAILURE) => add_failed_steps(api, commands, row, details).await,
        Some(WARNINGS) => add_warning_steps(api, row, details).await,
        _ => Ok(()),
    }
}

async fn add_failed_steps(
    api: &Api,
    commands: &Commands,
    row: &Build,
    details: &mut Details,
) -> Result<()> {
    let all = api.steps(row.id()).await?;
    let failed = steps::at_fault(api, row, &all).await?;
    let logs = Logs::read(api, &failed).await;
    let is_whole = logs.error.is_none() && !logs.is_cut;
    let read = failed.iter().zip(logs.steps);
    let own = read.filter(|(row, (step, _))| !(is_whole && steps::only_waited(row, step)));
    details.steps = own.map(|(_, (step, _))| step).collect();
    details.is_partial = logs.is_cut;
    if details.steps.is_empty() && !failed.is_empty() {
        details.void(NoResult::Triggered);
    } else {
        details.configure = commands.of(api, row, &all).await;
    }
    logs.error.map_or(Ok(()), Err)
}

async fn add_warning_steps(api: &Api, row: &Build, details: &mut Details) -> Result<()> {
    let all = api.steps(row.id()).await?;
    // A step may be set to fail with no worse effect on its build than a warning.
    let warned = all
        .iter()
        .filter(|step| matches!(step.results, Some(WARNINGS | FAILURE | EXCEPTION)));
    let logs = Logs::read(api, &Vec::from_iter(warned)).await;
    details.is_partial = logs.is_cut;
    let (signs, steps): (Vec<_>, _) = (logs.steps.into_iter())
        .map(|(step, signs)| ((step.number, signs), step))
        .unzip();
    details.steps = steps;
    if untested::tested_nothing(&all, &signs) {
        details.void(NoResult::Untested);
    }
    logs.error.map_or(Ok(()), Err)
}

/// By build id. It costs two requests for many builds, and three for each generation that triggered them.
async fn origins(api: &Api, rows: &[&Build]) -> Result<HashMap<i64, Origin>> {
    let mut own = own_origins(api, rows).await?;
    for _ in 0..MAX_ANCESTORS {
        let parents = own.values().filter_map(|(_, parent)| *parent);
        let unknown = distinct(parents.filter(|parent| !own.contains_key(parent)));
        let parents = api.builds(&unknown).await?;
        if parents.is_empty() {
            break;
        }
        own.extend(own_origins(api, &Vec::from_iter(&parents)).await?);
    }
    let origin = |row: &&Build| {
        let line = std::iter::successors(own.get(&row.id()), |(_, parent)| own.get(&(*parent)?));
        let line: Vec<_> = line
            .take(MAX_ANCESTORS + 1)
            .map(|(origin, _)| origin.clone())
            .collect();
        let origin = line
            .into_iter()
            .rev()
            .reduce(|parent, child| child.triggered_by(parent))?;
        Some((row.id(), origin))
    };
    Ok(rows.iter().filter_map(origin).collect())
}

/// By build id: what each build says of itself, and the id of the build that triggered it.
async fn own_origins(api: &Api, rows: &[&Build]) -> Result<HashMap<i64, (Origin, Option<i64>)>> {
    let buildsets = match buildsets(api, rows).await {
        // A master or its proxy may not show them at all. Then properties have to do.
        Err(error) if matches!(Refused::status_of(&error), Some(403 | 404)) => HashMap::new(),
        buildsets => buildsets?,
    };
    let mut origins = HashMap::new();
    for row in rows {
        let buildset = row
            .buildrequestid
            .and_then(|request| buildsets.get(&request));
        let mut origin = Origin::of(row, buildset, &api.code);
        // Only its change has the number of a merge request on GitLab.
        if origin.purpose == Purpose::Pull {
            for revision in &origin.revisions {
                if origin.pull.is_none() {
                    let changes = api.changes_of(revision).await?;
                    origin.pull = changes.iter().rev().find_map(pulls::number_of);
                }
            }
        }
        origins.insert(
            row.id(),
            (origin, buildset.and_then(|set| set.parent_buildid)),
        );
    }
    Ok(origins)
}

/// By the id of the build request.
async fn buildsets(api: &Api, rows: &[&Build]) -> Result<HashMap<i64, Buildset>> {
    let requests = distinct(rows.iter().filter_map(|row| row.buildrequestid));
    let requests = api.requests(&requests).await?;
    let sets = distinct(requests.iter().map(|request| request.buildsetid));
    let sets = api.buildsets(&sets).await?;
    let sets: HashMap<_, _> = sets.into_iter().map(|set| (set.bsid, set)).collect();
    Ok(requests
        .iter()
        .filter_map(|request| {
            Some((
                request.buildrequestid,
                sets.get(&request.buildsetid)?.clone(),
            ))
        })
        .collect())
}

fn distinct(ids: impl Iterator<Item = i64>) -> Vec<i64> {
    Vec::from_iter(BTreeSet::from_iter(ids))
}
