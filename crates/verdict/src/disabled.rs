//! Green is not always fixed: a streak also ends when its test stops running.

use botwatch_domain::{Attendance, ChangeRef};
use serde::{Deserialize, Serialize};

use crate::cause::{Cause, FailedIx};
use crate::ending::{Ending, GoodBuild};
use crate::episode::{Episode, NEARBY};
use crate::history::{Build, Failure, History};
use crate::index::Changes;
use crate::inquiry::Inquiry;
use crate::streak::Streak;
use crate::time::LOOK_BACK;

/// A cause that went away by itself this often is a known flake.
const HABIT: usize = 2;
/// Of the changes that may have disabled a test, this many are named.
const NAMED: usize = 3;

/// How a streak ended, where its test no longer ran.
pub struct Disabling<'a> {
    pub good: GoodBuild<'a>,
    pub how: Attendance,
    /// Every change that was new in the good build.
    pub range: Changes,
    /// Those that change the test's file or, if none does, all of them.
    by: Changes,
}

/// An incident's test was disabled, and not fixed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Disabled {
    pub how: Attendance,
    /// The first few of the changes that may have disabled it, and how many there are.
    pub by: Vec<ChangeRef>,
    pub by_count: usize,
}

impl Disabled {
    /// "disabled by #7, not fixed", with each change as `name` gives it.
    pub fn in_words(&self, name: impl Fn(&ChangeRef) -> String) -> String {
        let names = Vec::from_iter(self.by.iter().map(name));
        let by = match self.by_count {
            0 => String::new(),
            count if count > names.len() => format!(" by one of {count} changes"),
            _ => format!(" by {}", names.join(" or ")),
        };
        format!("disabled{by}, not fixed")
    }
}

impl<'a> Disabling<'a> {
    /// The first of some streaks that ended only because each of its tests was disabled.
    pub fn find(cause: &Cause, streaks: &[Streak<'a>], is_known_flake: bool) -> Option<Self> {
        let attendance = &cause.history.readings.attendance;
        let of_streak = |streak: &Streak<'a>| {
            let good = streak.good_after()?;
            let how = |it: &&Failure| {
                let shown = attendance.get(&(good.id, it.signature));
                shown.copied().filter(|it| it.is_disabled())
            };
            let failures = cause.failed[last(streak)].failures.iter();
            let how = failures.map(how).collect::<Option<Vec<_>>>()?[0];
            is_worth_reading(cause, streak, good, is_known_flake).then_some(())?;
            let (range, of_file) = new_changes(cause, streak, good);
            Some(Self {
                good: (streak.builder, good),
                how,
                by: if of_file.is_empty() {
                    range.clone()
                } else {
                    of_file
                },
                range,
            })
        };
        streaks.iter().find_map(of_streak)
    }

    pub fn named(&self, history: &History) -> Disabled {
        let named = self.by.iter().take(NAMED);
        Disabled {
            how: self.how,
            by: named.map(|&it| history.changes[it].name.clone()).collect(),
            by_count: self.by.len(),
        }
    }
}

/// Whether the cause went away by itself several times in the episodes before a streak, which are oldest first.
pub fn is_known_flake(earlier: &[Episode], streak: &Streak) -> bool {
    let is_flake = |it: &&Episode| {
        matches!(
            it.ending,
            Some(Ending::WentAway { .. } | Ending::SameCode(_))
        ) && (streak.first.started - LOOK_BACK..streak.first.started)
            .contains(&it.opening().first.started)
    };
    let latest = earlier.iter().rev().take(NEARBY.0);
    latest.filter(is_flake).nth(HABIT - 1).is_some()
}

/// What is yet to be read of the builds that ended an episode's streaks.
pub fn inquiries<'e>(cause: &'e Cause, episode: &'e Episode) -> impl Iterator<Item = Inquiry> {
    episode.recoveries().filter_map(move |(streak, good)| {
        let is_unread = |it: &&Failure| {
            let attendance = &cause.history.readings.attendance;
            it.symptom.test.is_some() && !attendance.contains_key(&(good.id, it.signature))
        };
        let is_wanted = good.confirmed
            && streak.last.confirmed
            && cause.failed[last(streak)].failures.iter().any(is_unread)
            && is_worth_reading(cause, streak, good, episode.is_known_flake);
        is_wanted.then_some(Inquiry::Tests {
            build: good.id,
            failed: streak.last.id,
        })
    })
}

/// Most streaks of a long history are single failures of known flakes. Their ends are taken at their word, unless
/// the test's file has changed.
fn is_worth_reading(cause: &Cause, streak: &Streak, good: &Build, is_known_flake: bool) -> bool {
    !is_known_flake || streak.failed.len() > 1 || !new_changes(cause, streak, good).1.is_empty()
}

fn last(streak: &Streak) -> FailedIx {
    streak.failed[streak.failed.len() - 1]
}

/// The changes that were new in the build that ended a streak, and those of them that change a file that it names.
fn new_changes(cause: &Cause, streak: &Streak, good: &Build) -> (Changes, Changes) {
    let range = cause.changes_between(streak.last, good, last(streak));
    let (range, named) = (range.unwrap_or_default(), cause.named(last(streak)));
    let of_file = range.iter().filter(|it| named.binary_search(it).is_ok());
    let of_file = of_file.copied().collect();
    (range, of_file)
}
