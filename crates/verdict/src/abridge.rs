//! Leaves out the middle of long streaks, so that one more build costs the same however long they are.
//!
//! No fact about a streak rests on more than its start and its end. Once the builds between have been
//! judged, they need not be loaded again until news comes of their time, or their incident changes.

use std::collections::BTreeSet;

use botwatch_domain::{BuildId, Span};
use serde::{Deserialize, Serialize};

use crate::cause::{Cause, FailedIx, Gap, Neighbour};
use crate::streak::{COUNTED, FLAKY_RUN, Streak};
use crate::time::{DAY, Time};
use crate::verdict::{Source, Verdict};

/// This many of a streak's last builds stay, because builds finish out of order.
const TAIL: usize = 8;
/// A red builder that has built nothing for this long is not waited for.
const SILENT: Time = 2 * DAY;
/// Leaving out fewer builds than this saves nothing.
const FEWEST: usize = 16;

/// A stretch of a cause's failures, of which only a few need to be loaded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Abridgement {
    /// Each build that is left out started and finished between these two.
    pub since: Time,
    pub until: Time,
    /// When the builds of that stretch started that are not left out.
    kept: BTreeSet<Time>,
    pub(crate) gaps: Vec<Gap>,
}

impl Abridgement {
    /// The seconds of a span whose failures are needed.
    pub fn needed<T: Copy + Ord>(&self, span: Span<T, Time>) -> Vec<Span<T, Time>> {
        let kept = self.kept.iter().map(|&time| (time, time));
        let around = [(span.first, self.since - 1), (self.until + 1, span.last)];
        let parts = kept.chain(around);
        let parts = parts.map(|(first, last)| Span::new(span.of, first, last));
        parts.filter(|part| part.first <= part.last).collect()
    }

    /// `streaks` have been judged, and came to `verdicts`. Their failures may lack what `old` left out.
    pub(crate) fn new(
        cause: &Cause,
        streaks: &[&Streak],
        verdicts: &[&Verdict],
        old: Option<&Self>,
    ) -> Option<Self> {
        let started = |failed: FailedIx| cause.failed[failed].build.started;
        let long = Vec::from_iter(streaks.iter().filter(|it| it.failed.len() > COUNTED));
        long.first()?;
        let newest = streaks.iter().map(|it| it.last.started).max()?;
        let growing = streaks.iter().filter(|streak| {
            matches!(streak.after, Neighbour::NotYet) && streak.last.started > newest - SILENT
        });
        let tails = growing.map(|it| started(it.failed[it.failed.len().saturating_sub(TAIL)]));
        let until = tails.min().unwrap_or(newest) - 1;
        let until = until.max(old.map_or(Time::MIN, |old| old.until));

        let plain = long
            .iter()
            .flat_map(|it| middle(cause, it, verdicts, until));
        let plain = BTreeSet::from_iter(plain);
        // Failures are loaded by the second, so those of one second stay or go together.
        let others = cause.failed.indices().filter(|it| !plain.contains(it));
        let mut kept = BTreeSet::from_iter(others.map(started));
        let is_left_out = |failed: FailedIx| !kept.contains(&started(failed));
        let gaps = Vec::from_iter(long.iter().flat_map(|it| gaps(cause, it, is_left_out)));
        let left_out = plain.iter().copied().filter(|&it| is_left_out(it));
        let since = left_out
            .map(started)
            .chain(old.map(|old| old.since))
            .min()?;
        kept.retain(|time| (since..=until).contains(time));

        // Proposals are judged again each time, and what they are compared with must be whole.
        let mut builds = cause.failed.iter().map(|it| it.build);
        let has_proposals = builds.any(|it| it.purpose.is_proposal() && it.started <= until);
        let builds: usize = gaps.iter().map(|gap| gap.builds).sum();
        (builds >= FEWEST.max(kept.len() / 2) && !has_proposals).then_some(Self {
            since,
            until,
            kept,
            gaps,
        })
    }
}

/// The builds of a streak on which nothing rests.
fn middle(cause: &Cause, streak: &Streak, verdicts: &[&Verdict], until: Time) -> Vec<FailedIx> {
    let history = cause.history;
    let reasons = verdicts.iter().flat_map(|it| &it.reasons);
    let cited: Vec<&Source> = reasons.flat_map(|it| &it.sources).collect();
    let is_singled_out = |failed: FailedIx| {
        let build = cause.failed[failed].build;
        let is_ruled = history.rulings.iter().any(|it| it.build == Some(build.id));
        is_ruled || cited.contains(&&history.cite(streak.builder, build))
    };
    // A later build's first verdict looks back over the few before it.
    let runs = streak.failed[COUNTED + 1..].windows(FLAKY_RUN + 2);
    let past = runs.filter(|run| {
        run.iter()
            .all(|&it| cause.failed[it].build.is_known_at(until))
    });
    Vec::from_iter(past.map(|run| run[0]).filter(|&it| !is_singled_out(it)))
}

/// Joins a streak's old gaps with the builds that are left out now.
fn gaps(cause: &Cause, streak: &Streak, is_left_out: impl Fn(FailedIx) -> bool) -> Vec<Gap> {
    let id = |failed: FailedIx| -> BuildId { cause.failed[failed].build.id };
    let (mut gaps, mut after, mut builds) = (Vec::new(), streak.opening(), 0);
    for &failed in &streak.failed {
        builds += cause.failed[failed].left_out_before;
        if is_left_out(failed) {
            builds += 1;
            continue;
        }
        gaps.extend((builds > 0).then(|| Gap {
            after: id(after),
            before: id(failed),
            builds,
        }));
        (after, builds) = (failed, 0);
    }
    gaps
}
