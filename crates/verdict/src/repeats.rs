//! The middle of a long streak, as one value.
//!
//! No fact about a streak rests on more than its first builds and its last. The builds between repeat the failure
//! and its verdict, so the engine gives them as a count, and accepts them as a count.

use botwatch_domain::{BuildId, Purpose};

use crate::cause::{Cause, FailedIx, Neighbour};
use crate::streak::{COUNTED, Streak};
use crate::time::{DAY, Time};

/// This many of a streak's last builds are never repeats, because builds finish out of order.
const TAIL: usize = 4;
/// A red builder that has built nothing for this long is not waited for.
const SILENT: Time = 2 * DAY;
/// Fewer builds than this are not worth joining.
const FEWEST: usize = 8;

/// Builds in a row that show a cause, between two other builds that do. They have the verdict of the earlier.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Repeats {
    pub after: BuildId,
    pub before: BuildId,
    pub builds: usize,
    /// When the first and the last of them started.
    pub since: Time,
    pub until: Time,
}

/// Repeats, with their place in a streak's list of failed builds.
pub struct Found {
    pub repeats: Repeats,
    /// The build before them, and the build after them. Any listed builds between are among the repeats.
    pub ends: (usize, usize),
}

/// Builds that started from this time on stay apart, because a red builder may yet report a build from then.
pub fn settled_before(cause: &Cause, streaks: &[&Streak]) -> Time {
    let newest = streaks
        .iter()
        .map(|it| it.last.started)
        .max()
        .unwrap_or_default();
    let growing = streaks
        .iter()
        .filter(|it| matches!(it.after, Neighbour::NotYet) && it.last.started > newest - SILENT);
    let tails = growing.map(|it| it.failed[it.failed.len().saturating_sub(TAIL)]);
    tails
        .map(|it| cause.failed[it].build.started)
        .min()
        .unwrap_or(newest)
}

/// The repeats in a streak. `is_alike` says whether a build, by its place, has the verdict of the build before.
pub fn find(
    cause: &Cause,
    streak: &Streak,
    (settled_before, turning_points): (Time, &[Time]),
    is_alike: impl Fn(usize) -> bool,
) -> Vec<Found> {
    let build = |nth: usize| cause.failed[streak.failed[nth]].build;
    let is_unbroken = |failed: FailedIx| {
        let neighbours = [
            cause.before(failed, Time::MAX),
            cause.after(failed, Time::MAX),
        ];
        neighbours.iter().all(|it| it.failed().is_some())
    };
    // A look back at a turning point needs the build that was the streak's last then.
    let was_last_at_turning_point = |nth: usize| {
        let next = turning_points.partition_point(|&time| Some(time) < build(nth).finished);
        turning_points
            .get(next)
            .is_some_and(|&time| Some(time) < build(nth + 1).finished)
    };
    let is_repeat = |nth: usize| {
        nth + 1 < streak.failed.len()
            && build(nth).confirmed
            && build(nth).purpose != Purpose::Forced
            && (build(nth - 1).started + 1..settled_before).contains(&build(nth).started)
            && is_alike(nth)
            && is_unbroken(streak.failed[nth])
            && !was_last_at_turning_point(nth)
    };

    let (mut found, mut after) = (Vec::new(), COUNTED - 1);
    let (mut builds, mut since, mut until) = (0, Time::MAX, Time::MIN);
    for nth in COUNTED..streak.failed.len() {
        if let Some((known, _)) = cause.failed[streak.failed[nth]].repeats_before {
            (builds, since, until) = (builds + known.builds, since.min(known.since), known.until);
        }
        if is_repeat(nth) {
            (builds, since, until) = (
                builds + 1,
                since.min(build(nth).started),
                build(nth).started,
            );
            continue;
        }
        if builds >= FEWEST {
            let repeats = Repeats {
                after: build(after).id,
                before: build(nth).id,
                builds,
                since,
                until,
            };
            found.push(Found {
                repeats,
                ends: (after, nth),
            });
        }
        (after, builds, since) = (nth, 0, Time::MAX);
    }
    found
}
