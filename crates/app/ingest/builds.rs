//! Decides which build a report means, so that mail and the API describe one build once.

use std::collections::HashMap;

use botwatch_domain::BuildId;
use chrono::TimeDelta;
use sqlx::PgConnection;

use crate::store::builds::{self, Identity, NewBuild};

/// A notification further than this from a build's end is of another build with that number.
const SAME_BUILD: TimeDelta = TimeDelta::days(3);

/// Finds the stored build that each claim is about, or else adds one. A master's claim replaces mail's,
/// and a partial one of its own.
///
/// Returns, for each claim, its build's id and whether the claim was stored.
pub async fn identify(
    db: &mut PgConnection,
    claims: Vec<NewBuild<'_>>,
) -> sqlx::Result<Vec<(BuildId, bool)>> {
    if claims.is_empty() {
        return Ok(Vec::new());
    }
    let (builders, numbers): (Vec<_>, Vec<_>) = claims
        .iter()
        .map(|claim| (claim.builder_id, claim.number))
        .unzip();
    let mut known: HashMap<_, Vec<Identity>> = HashMap::new();
    for build in builds::numbered(db, &builders, &numbers).await? {
        known
            .entry((build.builder_id, build.number))
            .or_default()
            .push(build);
    }
    let mut free_ids = builds::reserve_ids(db, claims.len()).await?.into_iter();

    let (mut outcomes, mut to_save) = (Vec::new(), Vec::new());
    for mut claim in claims {
        let editions = known.entry((claim.builder_id, claim.number)).or_default();
        let distances = editions
            .iter()
            .enumerate()
            .filter_map(|(at, build)| Some((distance(build, &claim)?, at)));
        let same = distances.min().map(|(_, at)| editions.remove(at));
        let is_news = same
            .as_ref()
            .is_none_or(|same| claim.confirmed && (!same.confirmed || same.is_partial));
        (claim.id, claim.edition) = match &same {
            Some(same) => (same.id, same.edition),
            None => (
                free_ids.next().expect("an id for each claim"),
                (editions.len() as i16).saturating_add(1),
            ),
        };
        outcomes.push((claim.id, is_news));
        editions.push(
            same.filter(|_| !is_news)
                .unwrap_or_else(|| identity(&claim)),
        );
        to_save.extend(is_news.then_some(claim));
    }
    builds::save(db, &to_save).await?;
    Ok(outcomes)
}

/// How far apart in time two reports are, if they can be of one build.
fn distance(build: &Identity, claim: &NewBuild) -> Option<TimeDelta> {
    if build.confirmed && claim.confirmed {
        return (build.started_at == claim.started_at).then_some(TimeDelta::zero());
    }
    match build.finished_at.zip(claim.finished_at) {
        Some((a, b)) => Some((a - b).abs()).filter(|distance| *distance <= SAME_BUILD),
        None => build
            .worker
            .as_deref()
            .zip(claim.worker)
            .is_none_or(|(a, b)| a == b)
            .then_some(SAME_BUILD),
    }
}

fn identity(build: &NewBuild) -> Identity {
    Identity {
        id: build.id,
        builder_id: build.builder_id,
        number: build.number,
        edition: build.edition,
        confirmed: build.confirmed,
        is_partial: build.is_partial,
        worker: build.worker.map(str::to_owned),
        started_at: build.started_at,
        finished_at: build.finished_at,
    }
}
