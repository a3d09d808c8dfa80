//! Works out a build's failures from what is stored of it, whatever order that came in.

use std::collections::HashSet;

use botwatch_domain::{BuildId, CauseId, NoResult, Outcome, Stage};
use botwatch_parse::{Failure, is_explained, likeliest, merge, read_passages};
use sqlx::{Connection, PgConnection};

use super::failures::{self, Origin, Rules};
use super::texts::{Scans, outcome_of, scan};
use crate::config::profile;
use crate::store::builds::{self, Facts, StoredLog};
use crate::store::failures::{NewFailure, NewRetry, replace_retries};
use crate::store::messages::{self, StoredNotification};

/// Builds are read this many at a time, or as many as have this much text stored, compressed.
const CHUNK: usize = 1000;
const CHUNK_BYTES: i64 = 2 << 20;

pub async fn derive(
    db: &mut PgConnection,
    ids: &[BuildId],
    rules: Rules,
    scans: &mut Scans,
) -> sqlx::Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    let (mut chunk, mut bytes) = (Vec::new(), 0);
    for (id, size) in builds::sizes(db, ids).await? {
        if !chunk.is_empty() && (chunk.len() == CHUNK || bytes + size > CHUNK_BYTES) {
            derive_some(db, &std::mem::take(&mut chunk), rules, scans).await?;
            bytes = 0;
        }
        chunk.push(id);
        bytes += size;
    }
    derive_some(db, &chunk, rules, scans).await
}

async fn derive_some(
    db: &mut PgConnection,
    ids: &[BuildId],
    rules: Rules,
    scans: &mut Scans,
) -> sqlx::Result<()> {
    let stored = builds::facts(db, ids).await?;
    let logs = builds::logs(db, ids).await?;
    let notices = messages::notifications(db, ids).await?;
    // The connection would keep room for the largest logs that it has sent and received.
    db.shrink_buffers();
    let (mut changed, mut parsed) = (Vec::new(), Vec::new());
    let (mut rows, mut retries) = (Vec::new(), Vec::new());
    tokio::task::block_in_place(|| {
        for before in stored {
            let logs = of_build(&logs, before.id, |log| log.build_id);
            let mut build = before.clone();
            if let Some((failures, retried)) = read(
                &mut build,
                logs,
                of_build(&notices, before.id, |notice| notice.build_id),
                scans,
            ) {
                parsed.push(build.id);
                rows.extend(failures);
                retries.extend(retried);
            }
            changed.extend((build != before).then_some(build));
        }
    });
    drop((logs, notices));
    builds::save_facts(db, &changed).await?;
    replace_retries(db, &parsed, &retries).await?;
    failures::replace(db, &parsed, &[], rows, rules).await
}

/// The run of `rows`, which are in the order of their builds, that belongs to one.
fn of_build<T>(rows: &[T], build: BuildId, id: impl Fn(&T) -> BuildId) -> &[T] {
    let rows = &rows[rows.partition_point(|row| id(row) < build)..];
    &rows[..rows.partition_point(|row| id(row) == build)]
}

/// Updates a build's facts and gives its failures and retries, or `None` if its logs are pruned and
/// they must stay.
fn read(
    build: &mut Facts,
    logs: &[StoredLog],
    notices: &[StoredNotification],
    scans: &mut Scans,
) -> Option<(Vec<NewFailure>, Vec<NewRetry>)> {
    // Where mail and Buildbot disagree, Buildbot is right.
    let is_true = |notice: &&StoredNotification| {
        !(build.confirmed && build.is_placed) || notice.pr.is_none() || notice.pr == build.head_pr
    };
    let notices: Vec<_> = notices.iter().filter(is_true).collect();
    let has_log = logs.iter().any(|log| log.name.is_some());
    let excerpt = notices.first().filter(|_| !has_log).map(|notice| {
        (
            *notice,
            scans
                .remove(&notice.key)
                .unwrap_or_else(|| scan(&notice.body)),
        )
    });
    if let Some((notice, findings)) = excerpt.as_ref().filter(|_| !build.confirmed)
        && let Some(said) = &findings.notification
    {
        build.outcome = outcome_of(said);
        (build.worker, build.finished_at, build.revision) =
            (said.worker.clone(), notice.sent_at, said.revision.clone());
        build.sort_at = notice.sent_at.unwrap_or(build.sort_at);
    }
    let is_pruned = |log: &StoredLog| log.name.is_some() && log.passages.is_none();
    let is_pruned = logs.iter().any(is_pruned);
    // The master said that it failed, and its logs decide again whether that was the base's doing.
    if build.no_result == Some(NoResult::Base) && !is_pruned {
        (build.outcome, build.no_result) = (Outcome::Failed, None);
    }
    let failed = build.outcome == Outcome::Failed && !build.refuted;
    if !build.purpose.is_proposal() {
        let blamed = notices.iter().find_map(|notice| notice.pr);
        build.pr = blamed.filter(|_| build.outcome == Outcome::Failed);
    }
    if is_pruned {
        return None;
    }

    let origin = Origin {
        build: Some((build.id, build.builder_id)),
        at: Some(build.sort_at),
        ..Origin::default()
    };
    let (of_base, logs): (Vec<_>, Vec<_>) = logs.iter().partition(|log| runs_base(&log.step_name));
    let (mut in_logs, retries) = from_logs(build, origin, &logs);
    if failed && !of_base.is_empty() {
        // A step whose log shows nothing may have failed of the change.
        let is_shown = logs.is_empty() || !in_logs.is_empty();
        drop_shared(&mut in_logs, from_logs(build, origin, &of_base).0);
        if is_shown && in_logs.is_empty() && !build.is_partial {
            (build.outcome, build.no_result) = (Outcome::Void, Some(NoResult::Base));
            (build.stage, build.failures, build.last_step) = (None, 0, None);
            return Some((Vec::new(), retries));
        }
    }
    let mut found = match excerpt {
        _ if !failed => Vec::new(),
        Some((notice, findings)) => {
            let origin = Origin {
                text_key: Some(notice.key),
                ..origin
            };
            findings
                .failures
                .into_iter()
                .map(|failure| (origin, failure))
                .collect()
        }
        None => in_logs,
    };
    // The failures of the steps that were read must not excuse one that was not.
    let is_unread = |log: &&&StoredLog| build.is_partial && has_log && log.name.is_none();
    let unread = logs.iter().find(is_unread);
    if failed && (found.is_empty() || unread.is_some()) {
        let first = unread.or(logs.first());
        let origin = Origin {
            log_ordinal: first.map(|log| log.ordinal),
            step_number: first.map(|log| log.step_number),
            ..origin
        };
        found.push((
            origin,
            Failure::unexplained(first.map_or("build", |log| &log.step_name)),
        ));
    }
    let rows: Vec<_> = found
        .into_iter()
        .map(|(origin, failure)| failures::row(origin, failure))
        .collect();

    // An excerpt or a tail shows some failures of perhaps many, so it rules nothing out.
    let is_whole = has_log && !build.is_partial;
    let stages = rows.iter().map(|row| row.symptom.stage);
    build.stage = stages
        .min()
        .map(|stage| if is_whole { stage } else { Stage::Anywhere });
    build.failures = rows.len() as i32;
    build.last_step = logs.iter().map(|log| log.step_number).max();
    Some((rows, retries))
}

/// Whether a step repeats some work on the base alone, as `run-tests-without-change` does.
fn runs_base(step_name: &str) -> bool {
    let name = step_name.to_lowercase();
    let words = name.split(|c: char| !c.is_alphanumeric());
    let words = Vec::from_iter(words.filter(|word| !matches!(*word, "" | "the")));
    let says_so = |pair: &[&str]| matches!(pair, ["without", "change" | "changes" | "patch"]);
    words.windows(2).any(says_so)
}

/// Leaves out the failures that the base has too. Two logs that no format explains show no common cause.
fn drop_shared(own: &mut Vec<(Origin, Failure)>, of_base: Vec<(Origin, Failure)>) {
    let of_base = of_base.into_iter().map(|(_, failure)| failure);
    let explained = of_base.filter(|failure| is_explained(std::slice::from_ref(failure)));
    let shared: HashSet<_> = explained.map(|failure| failure.signature).collect();
    own.retain(|(_, failure)| !shared.contains(&failure.signature));
}

fn from_logs(
    build: &Facts,
    origin: Origin,
    logs: &[&StoredLog],
) -> (Vec<(Origin, Failure)>, Vec<NewRetry>) {
    let origin = |log: &StoredLog| Origin {
        log_ordinal: Some(log.ordinal),
        step_number: Some(log.step_number),
        ..origin
    };
    let kept = || {
        logs.iter()
            .filter_map(|log| Some((log, log.passages.as_ref()?)))
    };
    let (mut found, mut retries) = (Vec::new(), Vec::new());
    for (log, passages) in kept() {
        let read = read_passages(passages, profile());
        found.extend(
            read.failures
                .into_iter()
                .map(|failure| (origin(log), failure)),
        );
        retries.extend(read.retried.into_iter().map(|retried| {
            NewRetry {
                build_id: build.id,
                test: retried.test.id,
                at: build.sort_at,
                cause: retried
                    .failure
                    .map(|failure| CauseId::of_hash(failure.cause.0)),
            }
        }));
    }
    // A step that only wraps another fails with it, and shows no cause of its own.
    let mut found = merge(found);
    found.retain(|(_, failure)| is_explained(std::slice::from_ref(failure)));
    if found.is_empty() {
        let first = kept().find(|(_, passages)| !passages.is_empty());
        found.extend(
            first.map(|(log, passages)| {
                (origin(log), likeliest(passages, &log.step_name, profile()))
            }),
        );
    }
    (found, retries)
}
