//! On one builder and branch, the builds in a row that show a cause.

use crate::cause::{Cause, FailedIx, Neighbour};
use crate::code::Code;
use crate::history::{Build, BuilderIx, ChangeIx, Remedy};
use crate::index::Changes;
use crate::time::{DAY, Time};

/// Most flakes have passed again before they fail this many builds in a row.
pub const LASTING: usize = 3;
/// No fact about a streak counts more of its builds than this, so the rest need not be looked at.
pub const COUNTED: usize = 12;
/// If this many failures begin in one build, they are shown as one incident.
pub const MANY_FAILURES: u32 = 30;
/// One pass does not end a streak that has this many builds already.
const LONG: usize = 5;
/// Nor does one pass end a shorter streak, if there are this many builds on both sides together.
const LONG_IN_ALL: usize = 7;
/// A builder that had a short streak this recently is flaking, and its passes are not luck.
const FLAKING: Time = 7 * DAY;

pub struct Streak<'a> {
    pub builder: BuilderIx,
    /// Never empty. In the order of their code. A proposal's build is a streak of its own.
    pub failed: Vec<FailedIx>,
    /// How many of those builds are experiments that come before its opening.
    pub experiments: usize,
    /// The build that it opens with: its first that is no experiment, if it has one.
    pub first: &'a Build,
    pub last: &'a Build,
    pub good_before: Option<&'a Build>,
    pub after: Neighbour<'a>,
    /// Where passes are not known: a later build by which the builder must have been green again.
    pub green_by: Option<&'a Build>,
    /// A single build among its first was free of the cause.
    pub has_lucky_pass: bool,
    /// The changes that could have started it. `None` if they are not known.
    pub range: Option<Changes>,
    /// How many more commits may belong in that range, and could not be read.
    pub missed_commits: usize,
    /// The oldest and newest code seen failing.
    pub bad_from: Code,
    pub bad_until: Code,
}

impl<'a> Streak<'a> {
    fn starting_with(cause: &Cause<'a>, failed: FailedIx, good_before: Option<&'a Build>) -> Self {
        let (builder, build) = (cause.failed[failed].builder, cause.failed[failed].build);
        let code = cause.history.code(build);
        Self {
            builder,
            failed: vec![failed],
            experiments: 0,
            first: build,
            last: build,
            good_before,
            after: Neighbour::Unobserved,
            green_by: None,
            has_lucky_pass: false,
            range: None,
            missed_commits: 0,
            bad_from: code,
            bad_until: code,
        }
    }

    /// Finds its opening and its range, once its failed builds are known.
    ///
    /// An experiment may fail of a flake, so its failure is weighed as evidence, and does not bound the range.
    fn open(&mut self, cause: &Cause<'a>) {
        let is_regular = |&it: &FailedIx| !cause.history.is_experiment(cause.failed[it].build);
        self.experiments = self.failed.iter().position(is_regular).unwrap_or(0);
        self.first = cause.failed[self.opening()].build;
        let (good, build) = (self.good_before, self.first);
        self.missed_commits = good.map_or(0, |base| cause.history.missed_between(base, build));
        let range = good.and_then(|base| cause.changes_between(base, build, self.opening()));
        // An empty range must mean that nothing changed.
        let range = range.filter(|range| !range.is_empty() || self.missed_commits == 0);
        self.range = range.or(build.blamed.map(|change| [change].into()));
    }

    pub fn opening(&self) -> FailedIx {
        self.failed[self.experiments]
    }

    /// Whether a build of the streak could have been the first to show the cause, as its experiments could.
    pub fn is_new_in(&self, failed: FailedIx) -> bool {
        self.failed[..=self.experiments].contains(&failed)
    }

    /// The experiments that passed between its good build and its opening.
    pub fn skipped_passes(&self, cause: &Cause<'a>, time: Time) -> impl Iterator<Item = &'a Build> {
        let opening = self.opening();
        let between = self
            .good_before
            .into_iter()
            .flat_map(move |good| cause.builds_since(good, opening, time));
        between.filter_map(|(build, is_good)| is_good.then_some(build))
    }

    /// How many builds it has, up to [`COUNTED`].
    pub fn length(&self) -> usize {
        self.failed.len().min(COUNTED)
    }

    /// How many failures, of any cause, were new in its opening build.
    pub fn failures_begun(&self) -> u32 {
        let before = self.good_before.map_or(0, |good| good.failures);
        self.first.failures.saturating_sub(before).max(1)
    }

    pub fn began_with_many(&self) -> bool {
        self.failures_begun() >= MANY_FAILURES
    }

    /// Whether its builder had passed on the very code that it then failed on.
    pub fn is_on_unchanged_code(&self) -> bool {
        self.range.as_ref().is_some_and(|range| range.is_empty())
    }

    /// A commit to another project is no suspect, unless the failure stopped exactly at its revert or fix.
    fn admit_remedied(&mut self, cause: &Cause, time: Time) -> Option<()> {
        let (history, range) = (cause.history, self.range.as_ref()?);
        let stopped_at = history.code(self.good_after()?);
        let all = history.between(self.good_before?, self.first)?.all;
        let is_remedied = |change: ChangeIx| {
            let mut remedies = history.changes[change]
                .remedies
                .iter()
                .filter_map(Remedy::code);
            remedies.any(|code| code.time <= time && self.bad_until < code && code <= stopped_at)
        };
        (all.len() > range.len() && all.iter().any(|&it| is_remedied(it))).then_some(())?;
        let mut known = range.iter().peekable();
        let is_suspect =
            |change: &&ChangeIx| known.next_if_eq(change).is_some() || is_remedied(**change);
        self.range = Some(all.iter().filter(is_suspect).copied().collect());
        Some(())
    }

    /// Its range, or nothing if that is not known.
    pub fn suspects(&self) -> &[ChangeIx] {
        self.range.as_deref().unwrap_or_default()
    }

    pub fn good_after(&self) -> Option<&'a Build> {
        self.after.good()
    }

    /// The build that shows that it has ended, if any does.
    pub fn ended_by(&self) -> Option<&'a Build> {
        self.good_after().or(self.green_by)
    }
}

/// The streaks of some failed builds, as they were known at `time`. Both are by builder and then in
/// the order of code.
pub fn streaks<'a>(cause: &Cause<'a>, failed: &[FailedIx], time: Time) -> Vec<Streak<'a>> {
    let mut streaks: Vec<Streak> = Vec::new();
    for &index in failed {
        let failed = &cause.failed[index];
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
                streak.bad_until = cause.history.code(failed.build);
            }
            None => streaks.push(Streak::starting_with(cause, index, before.good())),
        }
    }
    for streak in &mut streaks {
        streak.open(cause);
        let last = streak.failed[streak.failed.len() - 1];
        streak.after = cause.after(last, time);
        if let Neighbour::Unobserved = streak.after {
            streak.green_by = cause.next_reported(last, time);
        }
    }
    let mut streaks = join_across_lucky_passes(cause, streaks, time);
    for streak in &mut streaks {
        streak.admit_remedied(cause, time);
    }
    streaks
}

/// A test that nearly always fails will sometimes pass. That is no fix, and makes no new culprit.
fn join_across_lucky_passes<'a>(
    cause: &Cause,
    streaks: Vec<Streak<'a>>,
    time: Time,
) -> Vec<Streak<'a>> {
    let mut joined: Vec<Streak> = Vec::with_capacity(streaks.len());
    for later in streaks {
        let (known, earlier) = match joined.split_last_mut() {
            Some((earlier, known)) if earlier.builder == later.builder => (known, earlier),
            _ => {
                joined.push(later);
                continue;
            }
        };
        let is_flaking = known.last().is_some_and(|other| {
            other.builder == earlier.builder
                && other.failed.len() < LONG
                && other.last.started >= earlier.first.started - FLAKING
        });
        let is_long = earlier.failed.len() >= LONG
            || earlier.failed.len() + later.failed.len() >= LONG_IN_ALL;
        let is_steady = is_long && !is_flaking || earlier.failed.len() >= COUNTED;
        let pass = earlier
            .good_after()
            .filter(|pass| later.good_before.is_some_and(|it| it.id == pass.id));
        match pass.filter(|_| is_steady && !is_broken_anew(cause, earlier, &later, time)) {
            Some(_) => {
                earlier.has_lucky_pass |= earlier.failed.len() < COUNTED;
                earlier.failed.extend(later.failed);
                (earlier.last, earlier.bad_until) = (later.last, later.bad_until);
                (earlier.after, earlier.green_by) = (later.after, later.green_by);
            }
            None => joined.push(later),
        }
    }
    joined
}

/// Whether changes explain the pass between two streaks: one that mends the first, or one that
/// changes a file that the second names.
fn is_broken_anew(cause: &Cause, earlier: &Streak, later: &Streak, time: Time) -> bool {
    let suspects = earlier.suspects();
    let remedies = suspects
        .iter()
        .flat_map(|&change| &cause.history.changes[change].remedies);
    let mut remedied = remedies.filter_map(|remedy| remedy.code());
    let is_named = |&change: &ChangeIx| {
        cause.named(later.opening()).binary_search(&change).is_ok()
            && !cause.history.changes[change].files_at(time).is_empty()
    };
    remedied.any(|code| earlier.bad_until < code && code <= later.bad_from)
        || later.suspects().iter().any(is_named)
}
