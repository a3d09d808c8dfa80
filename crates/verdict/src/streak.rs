//! On one builder, the builds in a row that show a cause.

use crate::cause::{Cause, FailedIx, Neighbour};
use crate::history::{Build, BuilderIx, ChangeIx};
use crate::time::Time;

pub struct Streak<'a> {
    pub builder: BuilderIx,
    /// Never empty. Oldest first.
    pub failed: Vec<FailedIx>,
    pub first: &'a Build,
    pub last: &'a Build,
    pub good_before: Option<&'a Build>,
    pub after: Neighbour<'a>,
    /// Where passes are not known: a later build by which the builder must have been green.
    pub green_before: Option<&'a Build>,
    /// The changes that could have started it. `None` if they are not known.
    pub range: Option<Vec<ChangeIx>>,
    /// The dates of the oldest and newest code seen failing.
    pub bad_from: Time,
    pub bad_until: Time,
}

impl<'a> Streak<'a> {
    fn starting_with(cause: &Cause<'a>, failed: FailedIx, good_before: Option<&'a Build>) -> Self {
        let (builder, build) = (cause.failed[failed].builder, cause.failed[failed].build);
        let range = good_before.and_then(|base| cause.history.changes_between(base, build));
        let code_time = cause.history.code_time(build);
        Self {
            builder,
            failed: vec![failed],
            first: build,
            last: build,
            good_before,
            after: Neighbour::Unobserved,
            green_before: None,
            range: range.or(build.blamed.map(|change| vec![change])),
            bad_from: code_time,
            bad_until: code_time,
        }
    }

    pub fn opening(&self) -> FailedIx {
        self.failed[0]
    }

    pub fn good_after(&self) -> Option<&'a Build> {
        self.after.good()
    }
}

/// The streaks of a cause, as they were known at `time`.
pub fn streaks<'a>(cause: &Cause<'a>, time: Time) -> Vec<Streak<'a>> {
    let mut streaks: Vec<Streak> = Vec::new();
    for (index, failed) in cause.failed.iter_enumerated() {
        if failed.build.finished > Some(time) {
            continue;
        }
        let before = cause.before(index, time);
        let continued = before.failed().and_then(|previous| {
            let mut streaks = streaks.iter_mut();
            streaks.rfind(|streak| streak.failed.last() == Some(&previous))
        });
        match continued {
            Some(streak) => {
                streak.failed.push(index);
                streak.last = failed.build;
                streak.bad_until = cause.history.code_time(failed.build);
            }
            None => streaks.push(Streak::starting_with(cause, index, before.good())),
        }
    }
    for streak in &mut streaks {
        let last = streak.failed[streak.failed.len() - 1];
        streak.after = cause.after(last, time);
        if let Neighbour::Unobserved = streak.after {
            streak.green_before = cause.next_reported(last, time);
        }
    }
    streaks
}
