//! Draws a [`Lesson`] from a failure that was the first of its cause.

use crate::cause::{FailedIx, Neighbour};
use crate::evidence::is_first_time;
use crate::history::ChangeIx;
use crate::lesson::{Lesson, Settled};
use crate::snapshot::Snapshot;
use crate::time::Time;
use crate::touch::Touch;

pub fn learn(now: &Snapshot, failed: FailedIx) -> Option<Lesson> {
    let (cause, history) = (now.cause, now.cause.history);
    let finished = cause.failed[failed].build.finished;
    let finished = finished.filter(|&time| !cause.was_seen_lately(time))?;
    cause.before(failed, finished).good()?;
    let first_sight = now.earlier(failed, finished);
    let (episode, streak) = first_sight.place(failed);
    let episode = &first_sight.episodes[episode];
    if episode.opening().opening() != failed || !is_first_time(cause, episode) {
        return None;
    }
    // Whichever later build finished first settles it, so that nothing that comes later can change it.
    let next_by = |time: Time| match cause.after(failed, time) {
        Neighbour::Failed(next) => Some((cause.failed[next].build, false)),
        Neighbour::Good(good) => Some((good, true)),
        Neighbour::NotYet | Neighbour::Unobserved => None,
    };
    let next = std::iter::successors(next_by(Time::MAX), |(build, _)| {
        next_by(build.finished? - 1)
    })
    .last();
    let seen = next.and_then(|(next, is_good)| {
        let at = next.finished?;
        let suspects = || {
            episode
                .suspects
                .iter()
                .map(|it| &history.changes[it.change])
        };
        let mut remedies = suspects()
            .flat_map(|it| &it.remedies)
            .filter_map(|it| it.code());
        let may_have_mended = |&cure: &ChangeIx| {
            let files = &history.changes[cure].files;
            matches!(cause.touch(cure, failed, at), Touch::File(_))
                || suspects().any(|it| it.files.iter().any(|file| files.contains(file)))
        };
        let went_away = is_good
            && !remedies.any(|remedy| remedy <= history.code(next))
            && !cause
                .changes_between(streak.first, next, failed)?
                .iter()
                .any(may_have_mended);
        Some(Settled { at, went_away })
    });
    let ruling = cause.rulings(failed, Time::MAX).next();
    Some(Lesson {
        builder: history.builders[streak.builder].id,
        started: streak.first.started,
        build: history.cite(streak.builder, streak.first),
        kind: episode.kind(),
        seen,
        ruled: ruling.and_then(|it| Settled::by_ruling(it.label, it.made)),
    })
}
