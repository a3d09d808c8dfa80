//! Finds the episode on older code that may be the same break as a later episode.

use crate::cause::{Cause, Neighbour};
use crate::episode::{Episode, EpisodeIx};
use crate::snapshot::Snapshot;
use crate::streak::{COUNTED, Streak};
use crate::time::{DAY, Time};

/// A builder can be this late to show a break, as when an incremental build hides the break. A builder that
/// passes for longer is not affected, and a failure that stands elsewhere explains nothing there.
pub const FRESH: Time = 2 * DAY;
/// Mail seldom shows an end, so a break that only mail tells of is taken to last this long.
pub const LINGERS: Time = DAY;

/// The episodes that began on older code than an episode and had not ended there, nearest first. Each comes
/// with a streak that shows so.
pub fn unended_before<'s, 'a>(
    snapshot: &'s Snapshot<'a>,
    index: EpisodeIx,
) -> impl Iterator<Item = (EpisodeIx, &'s Streak<'a>)> {
    let later = &snapshot.episodes[index];
    let before = snapshot
        .neighbours(index)
        .rev()
        .filter(move |&it| it < index);
    before.filter_map(move |index| {
        let earlier = &snapshot.episodes[index];
        let is_comparable = !earlier.is_proposal()
            && earlier.speaks_for(later)
            && earlier.opening().first.branch == later.opening().first.branch
            && earlier.began().and(later.began()).is_some();
        (is_comparable && may_reach(snapshot.cause, earlier, later)).then_some(())?;
        Some((index, still_failing(snapshot, earlier, later)?))
    })
}

/// Whether the builders of `later` can have been affected by `earlier` all along.
fn may_reach(cause: &Cause, earlier: &Episode, later: &Episode) -> bool {
    if later.is_proposal() {
        return true;
    }
    // A builder that fails anew had got over the earlier episode.
    let opening = later.opening();
    let fails_anew = earlier
        .streaks
        .iter()
        .any(|it| it.builder == opening.builder);
    let passed_at = match opening.good_before {
        Some(good) => good.started,
        // The bot reports only a builder that was green just before.
        None if !later.is_confirmed() => opening.first.started,
        None => Time::MIN,
    };
    let mut streaks = earlier.streaks.iter();
    let was_standing = passed_at > earlier.opening().first.started + FRESH
        || streaks.any(|it| {
            it.failed
                .get(COUNTED - 1)
                .is_some_and(|&it| cause.failed[it].build.started < passed_at)
        });
    !fails_anew && !was_standing
}

/// A streak of `earlier` that had not ended by the code on which `later` began.
fn still_failing<'s, 'a>(
    snapshot: &Snapshot,
    earlier: &'s Episode<'a>,
    later: &Episode,
) -> Option<&'s Streak<'a>> {
    let (history, code) = (snapshot.cause.history, later.opening().bad_from);
    let spans_code = |it: &&Streak| it.bad_from <= code && code <= it.bad_until;
    if let Some(streak) = earlier.streaks.iter().find(spans_code) {
        return Some(streak);
    }
    let remedies = earlier
        .suspects
        .iter()
        .filter_map(|it| it.remedy.as_ref()?.code());
    let recoveries = earlier.recoveries().map(|(_, good)| history.code(good));
    if remedies.chain(recoveries).any(|end| end <= code) {
        return None;
    }
    earlier.streaks.iter().find(|streak| match streak.after {
        Neighbour::Unobserved => code.time.saturating_sub(streak.bad_until.time) <= LINGERS,
        _ => true,
    })
}
