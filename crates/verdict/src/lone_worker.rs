//! A cause that one worker shows every time, while its siblings pass, is that worker's set-up.

use std::collections::BTreeSet;

use botwatch_domain::Label;

use crate::episode::{Episode, EpisodeIx};
use crate::evidence::CITED;
use crate::snapshot::Snapshot;
use crate::streak::{COUNTED, Streak};
use crate::time::{LOOK_AHEAD, LOOK_BACK};
use crate::verdict::Reason;

/// The reason why a worker's set-up is at fault for an episode, if it is. Two failures are enough.
///
/// A sibling's pass ends a streak, so such a cause has an episode for each run of the worker's builds.
pub fn at_fault(snapshot: &Snapshot, index: EpisodeIx) -> Option<Reason> {
    let (cause, episode) = (snapshot.cause, &snapshot.episodes[index]);
    let (history, own) = (cause.history, episode.opening().first);
    let worker = own.worker.as_deref()?;
    let before_on_worker = &history.readings.before_on_worker;
    let repaired = episode.ending.as_ref().and_then(|it| it.repaired_suspect());
    let mut goods = [
        episode.opening().good_before,
        episode.opening().good_after(),
    ]
    .into_iter();
    let has_sibling = goods.any(|good| good.is_some_and(|it| it.worker != own.worker));
    (has_sibling && own.confirmed && repaired.is_none()).then_some(())?;

    let is_comparable = |other: &&Episode| {
        let first = other.opening().first;
        (other.is_confirmed() && !other.is_proposal() && first.branch == own.branch)
            && (own.started - LOOK_BACK..=own.started + LOOK_AHEAD).contains(&first.started)
    };
    let others = snapshot.neighbours(index).map(|it| &snapshot.episodes[it]);
    let episodes = others.chain([episode]).filter(is_comparable);
    let mut streaks = Vec::from_iter(episodes.flat_map(|it| &it.streaks));
    streaks.sort_by_key(|it| (&history.builders[it.builder].name, it.opening()));
    let builds = streaks.iter().flat_map(|streak| {
        let counted = streak.failed.iter().take(COUNTED);
        counted
            .map(|&it| cause.failed[it].build)
            .chain([streak.last])
    });
    let mut failed = BTreeSet::new();
    for build in builds {
        (build.worker.as_deref() == Some(worker)).then_some(())?;
        failed.insert(build.id);
    }

    // A sibling's pass after the last failure may as well be a fix, unless it was of the very code that had failed.
    let mut passes = Vec::new();
    for (nth, streak) in streaks.iter().enumerate() {
        let next = streaks
            .get(nth + 1)
            .filter(|it| it.builder == streak.builder);
        let stayed_red =
            |next: &&Streak| before_on_worker.get(&next.first.id) == Some(&streak.last.id);
        next.is_none_or(stayed_red).then_some(())?;
        let pass = streak.good_after().filter(|good| {
            let is_same_code = good.head.is_some() && good.head == streak.last.head;
            good.worker.as_deref().is_some_and(|it| it != worker)
                && (next.is_some() || is_same_code && streak.failed.len() > 1)
        });
        passes.extend(pass.map(|good| history.cite(streak.builder, good)));
    }
    (!passes.is_empty()).then(|| {
        let text = format!(
            "It failed in {} builds in a row on the worker {worker}, and on no other. The builder's other workers \
             passed the same or newer code meanwhile, so look at how {worker} is set up.",
            failed.len()
        );
        let failures = streaks.iter().map(|it| history.cite(it.builder, it.first));
        let builds = failures.take(CITED / 2).chain(passes.into_iter().take(CITED / 2));
        Reason::new("one_worker", Label::Infra, text).citing(builds)
    })
}
