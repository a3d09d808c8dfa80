//! A failure's verdicts at first sight and now, and when the first became the second.

use std::collections::BTreeMap;
use std::sync::Arc;

use botwatch_domain::{FailureId, Label};
use rustc_hash::FxHashSet;

use crate::assessment::Assessed;
use crate::blame::{Blame, Role};
use crate::cause::{Cause, FailedIx};
use crate::code::Place;
use crate::history::{ChangeIx, Failure};
use crate::judgement::{Judgement, Verdicts};
use crate::ruling::Ruling;
use crate::streak::{COUNTED, Streak};
use crate::time::Time;
use crate::turning_points::turning_points;

/// Of the changes that share a verdict, a judgement names at most this many.
const NAMED: usize = 30;

/// The failures of one build that share a judgement.
#[derive(Debug)]
pub struct JudgedFailures {
    pub ids: Vec<FailureId>,
    pub judgement: Arc<Judgement>,
    /// They began in this build.
    pub is_new: bool,
}

pub struct Judging<'n, 'a> {
    cause: &'a Cause<'a>,
    now: &'n Assessed<'a>,
    pub turning_points: Vec<Time>,
}

impl<'n, 'a> Judging<'n, 'a> {
    pub fn new(now: &'n Assessed<'a>) -> Self {
        Self {
            cause: now.snapshot().cause,
            now,
            turning_points: turning_points(now),
        }
    }

    /// The judgements of each of a streak's builds. One build's failures differ only in what people ruled.
    ///
    /// Past the builds that are counted, one more failure tells nothing new. Such builds share the judgement of
    /// the build before, for as long as their rulings are the same and the label does not change.
    pub fn streak(&self, streak: &Streak) -> Vec<Vec<JudgedFailures>> {
        let mut shared = BTreeMap::<_, (Time, Arc<Judgement>)>::new();
        let build = |(nth, &failed): (usize, &FailedIx)| {
            let first_sight = self.first_sight(failed);
            let mut by_rulings = BTreeMap::new();
            for failure in &self.cause.failed[failed].failures {
                let ruling_at = |time| {
                    self.cause
                        .ruling(failed, failure, time)
                        .map(std::ptr::from_ref)
                };
                let rulings = [first_sight, self.now.time].map(ruling_at);
                let judge = || {
                    let still_holds = |(judged_at, judgement): &&(Time, Arc<Judgement>)| {
                        *judged_at <= first_sight
                            && judgement.changed_at().is_none_or(|it| it > first_sight)
                    };
                    let judgement = match shared.get(&rulings).filter(still_holds) {
                        Some((_, judgement)) => Arc::clone(judgement),
                        None => {
                            let judgement = Arc::new(self.failure(failed, failure));
                            if nth + 1 >= COUNTED && nth > streak.experiments {
                                shared.insert(rulings, (first_sight, Arc::clone(&judgement)));
                            }
                            judgement
                        }
                    };
                    JudgedFailures {
                        ids: Vec::new(),
                        judgement,
                        is_new: nth <= streak.experiments,
                    }
                };
                by_rulings
                    .entry(rulings)
                    .or_insert_with(judge)
                    .ids
                    .push(failure.id);
            }
            Vec::from_iter(by_rulings.into_values())
        };
        streak.failed.iter().enumerate().map(build).collect()
    }

    fn first_sight(&self, failed: FailedIx) -> Time {
        let finished = self.cause.failed[failed].build.finished;
        finished.unwrap_or(Time::MIN)
    }

    fn failure(&self, failed: FailedIx, failure: &Failure) -> Judgement {
        let now = Blame::new(self.now, failed, failure);
        let snapshot = self.now.earlier(failed, self.first_sight(failed));
        let assessed = Assessed::new(&snapshot);
        let then = Blame::new(&assessed, failed, failure);
        let changes = union(then.candidates(), now.candidates());
        let roles = then.roles(&changes).into_iter().zip(now.roles(&changes));
        let verdicts = |roles: Option<(Role, Role)>, change| {
            let (first, current) = roles.unzip();
            let (first, current) = (then.on(first), now.on(current));
            let changed_at = (first.label != current.label)
                .then(|| self.changed_at(failed, failure, change, now.ruling, current.label));
            Verdicts::new(first, current, changed_at.flatten())
        };

        // For each change, which of `by_change` it has.
        let (mut by_change, mut known, mut cases) = (Vec::new(), BTreeMap::new(), Vec::new());
        for (roles, &change) in roles.zip(&changes) {
            cases.push(*known.entry(roles).or_insert_with(|| {
                let new = verdicts(Some(roles), Some(change));
                let is_same =
                    |it: &Verdicts| (&it.current, it.first()) == (&new.current, new.first());
                by_change.iter().position(is_same).unwrap_or_else(|| {
                    by_change.push(new);
                    by_change.len() - 1
                })
            }));
        }
        for (case, verdicts) in by_change.iter_mut().enumerate() {
            let is_own = cases.iter().map(|&it| it == case);
            self.name(verdicts, changes.iter().copied().zip(is_own), &now);
        }
        by_change.extend(changes.is_empty().then(|| verdicts(None, None)));
        by_change.sort_by(|a, b| (a.label(), &a.changes).cmp(&(b.label(), &b.changes)));
        Judgement {
            by_change,
            ranking: now.ranking(),
            first_ranking: then.ranking(),
        }
    }

    /// Says for which of a build's changes some verdicts hold.
    fn name(
        &self,
        verdicts: &mut Verdicts,
        changes: impl Iterator<Item = (ChangeIx, bool)>,
        now: &Blame,
    ) {
        let (all, changes) = (&self.cause.history.changes, Vec::from_iter(changes));
        let mut own = Vec::from_iter(changes.iter().filter(|it| it.1).map(|it| it.0));
        if own.len() > NAMED {
            let runs = changes.split(|it| !it.1);
            let ends = |run: &[(ChangeIx, bool)]| -> Option<(Place, Place)> {
                let places = run.iter().filter_map(|it| all[it.0].place);
                places.clone().min().zip(places.max())
            };
            verdicts.runs = runs.filter_map(ends).collect();
            let ranked = Vec::from_iter(now.ranked().take(NAMED));
            let newest = own[own.len() - 1];
            own.retain(|it| *it == newest || ranked.contains(it) || all[*it].place.is_none());
        }
        verdicts.changes = own.iter().map(|&it| all[it].name.clone()).collect();
        verdicts.changes.sort();
    }

    /// Finds a time at which the label became `label`. That is when the ruling was made, if there is one and it
    /// changed the label. Most other changes come soon, so the search starts at first sight and doubles its stride.
    fn changed_at(
        &self,
        failed: FailedIx,
        failure: &Failure,
        change: Option<ChangeIx>,
        ruling: Option<&Ruling>,
        label: Label,
    ) -> Option<Time> {
        let is_later = |time| time > self.first_sight(failed);
        let had_other_label = |&time: &Time| {
            let snapshot = self.now.earlier(failed, time);
            let assessed = Assessed::new(&snapshot);
            let blame = Blame::new(&assessed, failed, failure);
            blame.on(blame.roles(change.as_slice()).pop()).label != label
        };
        if let Some(&Ruling { made, .. }) = ruling
            && is_later(made)
            && had_other_label(&(made - 1))
        {
            return Some(made);
        }
        let times =
            &self.turning_points[self.turning_points.partition_point(|&time| !is_later(time))..];
        // The label is known to be the current one by the last time.
        let (last, times) = times.split_last()?;
        let (mut from, mut to) = (0, 0);
        while to < times.len() && had_other_label(&times[to]) {
            (from, to) = (to + 1, 2 * to + 1);
        }
        let found = from + times[from..to.min(times.len())].partition_point(had_other_label);
        Some(*times.get(found).unwrap_or(last))
    }
}

/// Two ranges that end in one build, in the order of their commits.
fn union(a: &[ChangeIx], b: &[ChangeIx]) -> Vec<ChangeIx> {
    let (long, short) = if a.len() < b.len() { (b, a) } else { (a, b) };
    if long.ends_with(short) {
        return long.to_vec();
    }
    let known = FxHashSet::from_iter(long);
    let others = short.iter().filter(|it| !known.contains(it));
    others.chain(long).copied().collect()
}
