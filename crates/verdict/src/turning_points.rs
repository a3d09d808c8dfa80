//! The times at which a verdict on a cause may have changed.

use crate::snapshot::Snapshot;
use crate::streak::COUNTED;
use crate::time::Time;

/// In order, and each once. The later builds of a long streak change no verdict, so they are not among them.
pub fn turning_points(snapshot: &Snapshot) -> Vec<Time> {
    let (cause, mut times) = (snapshot.cause, Vec::new());
    for episode in &snapshot.episodes {
        for streak in episode.streaks_and_echoes() {
            let counted = streak
                .failed
                .iter()
                .take(COUNTED)
                .map(|&it| cause.failed[it].build);
            times.extend(
                counted
                    .chain(streak.ended_by())
                    .filter_map(|build| build.finished),
            );
        }
        let passes = episode.bisection.passed.iter();
        times.extend(passes.filter_map(|it| it.build.finished));
        let suspects = episode
            .suspects
            .iter()
            .map(|it| &cause.history.changes[it.change]);
        times.extend(
            suspects
                .flat_map(|it| &it.remedies)
                .filter_map(|remedy| remedy.landed_at),
        );
    }
    times.extend(cause.history.rulings.iter().map(|ruling| ruling.made));
    times.extend(cause.retries.iter().map(|retry| retry.finished));
    times.retain(|&time| time <= snapshot.time);
    times.sort_unstable();
    times.dedup();
    times
}
