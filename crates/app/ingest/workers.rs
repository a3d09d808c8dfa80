//! Follows a master's workers from one listing to the next, and decides which of them are gone.
//!
//! A latent worker connects only to build, and the API does not say which workers are latent. So a
//! disconnected worker is gone if a build has had to wait for it, which a latent worker would have taken.
//! It is also gone if it has been seen connected, and has never been seen to connect in order to build.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};

use botwatch_domain::MasterId;
use chrono::{SubsecRound, TimeDelta, Utc};
use sqlx::PgConnection;

use super::batch::Worker;
use crate::store::builders::{self, Crew};
use crate::store::workers::{self, StoredWorker};
use crate::store::{Time, stale};

/// A worker that stays connected this long is not latent, whatever it did before.
const PERMANENT_AFTER: TimeDelta = TimeDelta::days(1);

/// Makes `listed` all of a master's workers.
pub async fn store(db: &mut PgConnection, master: MasterId, listed: &[Worker]) -> sqlx::Result<()> {
    let now = Utc::now().trunc_subsecs(3);
    let known = workers::of_master(db, master).await?;
    let known = HashMap::<_, _>::from_iter(known.iter().map(|it| (&it.name, it)));
    // Most of the workers that are away were last looked at together, and so share one query.
    let mut active = HashMap::new();
    let (mut rows, stranger) = (Vec::new(), StoredWorker::default());
    for worker in listed {
        let before = known.get(&worker.name).copied().unwrap_or(&stranger);
        let mut has_built = false;
        if let Some(span) = time_to_wake(before, now).filter(|_| !worker.is_connected) {
            let names = match active.entry(span) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(workers::active(db, master, span).await?),
            };
            has_built = names.contains(&worker.name);
        }
        let after = follow(before, worker, has_built, now);
        let is_back = after.is_connected || has_built;
        if after.is_gone != before.is_gone && (after.is_gone || is_back) {
            workers::note_event(db, &after.name, after.is_gone, now).await?;
        }
        rows.push(after);
    }
    workers::replace(db, master, &rows).await?;
    let changed = builders::save_crews(db, master, &crews(&rows)).await?;
    stale::builders(db, &changed).await
}

/// The time from the last listing that showed a worker disconnected to the listing after it.
fn time_to_wake(worker: &StoredWorker, now: Time) -> Option<(Time, Time)> {
    let away = worker.last_away_at?;
    let back = worker.connected_since.filter(|&since| since > away);
    Some((away, back.unwrap_or(now)))
}

/// What is known of a worker after a listing. `has_built` says that it began a build in its [`time_to_wake`].
fn follow(before: &StoredWorker, listed: &Worker, has_built: bool, now: Time) -> StoredWorker {
    let mut worker = StoredWorker {
        name: listed.name.clone(),
        owner: listed.owner.clone(),
        builders: listed.builders.clone(),
        is_connected: listed.is_connected,
        is_paused: listed.is_paused,
        pause_reason: listed.pause_reason.clone(),
        listed_at: Some(now),
        ..*before
    };
    if listed.is_connected {
        let since = before.connected_since.filter(|_| before.is_connected);
        (worker.connected_since, worker.away_since) = (since.or(Some(now)), None);
        worker.is_gone = false;
        return worker;
    }
    let connection = before.connected_since.zip(before.listed_at);
    let is_permanent = before.is_connected
        && connection.is_some_and(|(since, until)| until - since >= PERMANENT_AFTER);
    // A worker that builds on its return because builds had piled up has only been restarted.
    worker.is_latent = !is_permanent && (before.is_latent || has_built && !before.is_awaited);

    let is_same_absence = !before.is_connected && !has_built;
    worker.away_since = before.away_since.filter(|_| is_same_absence).or(Some(now));
    worker.last_away_at = Some(now);
    worker.is_awaited = listed.is_awaited || is_same_absence && before.is_awaited;
    let has_left = worker.connected_since.is_some() && !worker.is_latent;
    // A master lists a worker for good, even once it is out of the configuration.
    worker.is_gone = !listed.builders.is_empty() && (worker.is_awaited || has_left);
    worker
}

fn crews(workers: &[StoredWorker]) -> Vec<Crew<'_>> {
    let mut crews = BTreeMap::new();
    for worker in workers {
        for name in &worker.builders {
            let crew = crews.entry(name).or_insert(Crew {
                name,
                is_offline: true,
                owners: Default::default(),
            });
            crew.is_offline &= worker.is_gone;
            crew.owners.extend(worker.owner.as_deref());
        }
    }
    crews.into_values().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::time;

    /// A listing an hour: `c` is connected, `-` is away, `w` is away while a build waits, and `b` is away
    /// with a build in its time to wake. Gives `G` for each listing at which the worker is gone.
    fn gone(listings: &str) -> String {
        let mut worker = StoredWorker::default();
        let list = |(hour, letter): (i64, char)| {
            let listed = Worker {
                name: "box".into(),
                owner: None,
                is_connected: letter == 'c',
                is_awaited: letter == 'w',
                is_paused: false,
                pause_reason: None,
                builders: vec!["linux".into()],
            };
            worker = follow(&worker, &listed, letter == 'b', time(3600 * hour));
            if worker.is_gone { 'G' } else { '.' }
        };
        (0..).zip(listings.chars()).map(list).collect()
    }

    #[test]
    fn a_worker_that_left_is_gone_however_often_it_was_restarted() {
        assert_eq!(gone("c--c-c-"), ".GG.G.G");
        assert_eq!(gone("cwcb"), ".G.G");
    }

    #[test]
    fn a_latent_worker_is_gone_only_once_a_build_has_waited_for_it() {
        assert_eq!(gone("--cb--c-"), "........");
        assert_eq!(gone("-b-w-b"), "...GG.");
        assert_eq!(gone("c-b-c-"), ".G....");
    }

    #[test]
    fn a_worker_that_stays_connected_for_a_day_is_not_latent() {
        assert!(gone(&format!("-b{}-", "c".repeat(25))).ends_with(".G"));
    }
}
