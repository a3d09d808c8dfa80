//! The rules for trouble with a machine, which is too plain to need weighing.

use std::collections::BTreeSet;

use botwatch_domain::Label;

use crate::cause::Cause;
use crate::ending::Ending;
use crate::episode::Episode;
use crate::evidence::{CITED, describe_sign};
use crate::history::Build;
use crate::record::Record;
use crate::streak::COUNTED;
use crate::symptom::Sign;
use crate::verdict::Reason;

/// A worker is at fault once this many other episodes were all on it.
const ON_ONE_WORKER: usize = 4;

/// The reason why a machine is at fault for an episode, if one is.
pub fn at_fault(cause: &Cause, episode: &Episode, record: &Record) -> Option<Reason> {
    match episode.symptom.is_machine_trouble() {
        true => in_log(cause, episode).filter(|_| !follows_a_commit(episode)),
        false => one_worker(cause, episode, record),
    }
}

/// What the log says of the machine, if anything.
pub fn in_log(cause: &Cause, episode: &Episode) -> Option<Reason> {
    let sign = episode
        .symptom
        .sign
        .filter(|_| episode.symptom.is_machine_trouble())?;
    let ((kind, text), opening) = (describe_sign(sign), episode.opening());
    Some(
        Reason::new(kind, Label::Infra, text)
            .citing([cause.history.cite(opening.builder, opening.first)]),
    )
}

/// A commit can fill every disk or use up every worker's memory. Such trouble is weighed like any other failure.
fn follows_a_commit(episode: &Episode) -> bool {
    let workers = BTreeSet::from_iter(episode.streaks.iter().map(|it| &it.first.worker));
    let is_repeated = episode.streaks.len() > 1 || episode.has_lasted();
    let stopped_at_remedy = matches!(
        episode.ending,
        Some(Ending::Remedied {
            stopped: Some(_),
            ..
        })
    );
    is_repeated && stopped_at_remedy
        || episode.symptom.sign == Some(Sign::OutOfMemory) && workers.len() > 1
}

/// Whether the cause keeps showing on one worker, while that builder's other workers are free of it.
fn one_worker(cause: &Cause, episode: &Episode, record: &Record) -> Option<Reason> {
    let others = Some(&record.flakes).filter(|it| it.len() >= ON_ONE_WORKER)?;
    let worker = episode.opening().first.worker.as_deref()?;
    let streaks = || {
        others
            .iter()
            .copied()
            .chain([episode])
            .flat_map(|it| &it.streaks)
    };
    let is_on_worker = |build: &Build| build.worker.as_deref().map(|name| name == worker);
    let failed_only_there = streaks()
        .flat_map(|streak| streak.failed.iter().take(COUNTED))
        .all(|&failed| is_on_worker(cause.failed[failed].build) == Some(true));
    let good_elsewhere = streaks()
        .flat_map(|streak| [streak.good_before, streak.good_after()])
        .filter(|good| good.and_then(is_on_worker) == Some(false));
    (failed_only_there && good_elsewhere.count() > others.len()).then(|| {
        let text = format!(
            "All {} times, it failed on the worker {worker}; the builder's other workers were free of it.",
            others.len() + 1
        );
        let latest = others.iter().rev().take(CITED).map(|it| it.opening());
        let builds = latest.map(|streak| cause.history.cite(streak.builder, streak.first));
        Reason::new("one_worker", Label::Infra, text).citing(builds)
    })
}
