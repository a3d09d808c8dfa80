//! A failure's verdicts at first sight and now, and when one became the other.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use botwatch_domain::{Confidence, FailureId, Label};
use rustc_hash::FxHashSet;

use crate::blame::{Blame, Standing, continued};
use crate::cause::{Cause, FailedIx};
use crate::code::Place;
use crate::evidence::Evidence;
use crate::history::{ChangeIx, Failure};
use crate::judgement::{Judgement, Verdicts};
use crate::ruling::Ruling;
use crate::snapshot::Snapshot;
use crate::streak::{COUNTED, FLAKY_RUN, Streak};
use crate::symptom::Sign;
use crate::time::Time;
use crate::verdict::Verdict;

/// Of the changes that share a verdict, a judgement names at most this many.
const NAMED: usize = 30;

/// The failures of one build that share a judgement.
#[derive(Debug)]
pub struct JudgedFailures {
    pub ids: Vec<FailureId>,
    pub judgement: Judgement,
}

pub struct Judging<'a> {
    cause: &'a Cause<'a>,
    now: &'a Snapshot<'a>,
    /// The times at which a verdict may have changed, in order.
    events: OnceCell<Vec<Time>>,
    before_rulings: RefCell<BTreeMap<Time, Rc<Snapshot<'a>>>>,
}

impl<'a> Judging<'a> {
    pub fn new(now: &'a Snapshot<'a>) -> Self {
        Self {
            cause: now.cause,
            now,
            events: OnceCell::new(),
            before_rulings: RefCell::default(),
        }
    }

    /// The judgements of a build's failures, which differ only in what people ruled.
    pub fn build(&self, failed: FailedIx) -> Vec<JudgedFailures> {
        let mut by_ruling = BTreeMap::new();
        for failure in &self.cause.failed[failed].failures {
            let ruling = self.cause.ruling(failed, failure, self.now.time);
            let judge = || JudgedFailures {
                ids: Vec::new(),
                judgement: self.failure(failed, failure),
            };
            let alike = by_ruling.entry(ruling.map(std::ptr::from_ref));
            alike.or_insert_with(judge).ids.push(failure.id);
        }
        by_ruling.into_values().collect()
    }

    fn first_sight(&self, failed: FailedIx) -> Time {
        let finished = self.cause.failed[failed].build.finished;
        finished.unwrap_or(Time::MIN)
    }

    fn failure(&self, failed: FailedIx, failure: &Failure) -> Judgement {
        let now = Blame::new(self.now, failed, failure);
        let first_sight = self.first_sight(failed);
        if let Some(first) = self.deep_in(now.streak, failed, failure, first_sight) {
            let recovered = now.streak.good_after().and_then(|good| good.finished);
            let changed_at = now.ruling.map(|ruling| ruling.made).or(recovered);
            return Judgement::for_any_change(Verdicts::new(first, now.on(None), changed_at));
        }

        let snapshot = self.now.earlier(failed, first_sight);
        let then = Blame::new(&snapshot, failed, failure);
        let changes = union(then.candidates(), now.candidates());
        let standings = then
            .standings(&changes)
            .into_iter()
            .zip(now.standings(&changes));
        let verdicts = |standings: Option<(Standing, Standing)>, change| {
            let (first, current) = standings.unzip();
            let (first, current) = (then.on(first), now.on(current));
            let changed_at = (first.label != current.label)
                .then(|| self.changed_at(failed, failure, change, now.ruling, current.label));
            Verdicts::new(first, current, changed_at.flatten())
        };

        // For each change, which of `by_change` it has.
        let (mut by_change, mut known, mut cases) = (Vec::new(), BTreeMap::new(), Vec::new());
        for (standings, &change) in standings.zip(&changes) {
            cases.push(*known.entry(standings).or_insert_with(|| {
                let new = verdicts(Some(standings), Some(change));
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

    /// The first verdict on a build whose builder had long been failing this way. It is plain
    /// without a snapshot, and a snapshot for each build of a long streak would cost its square.
    fn deep_in(
        &self,
        streak: &Streak,
        failed: FailedIx,
        failure: &Failure,
        time: Time,
    ) -> Option<Verdict> {
        let earlier = |&failed: &FailedIx| self.cause.before(failed, time).failed();
        let previous = earlier(&failed)?;
        std::iter::successors(Some(previous), earlier).nth(FLAKY_RUN - 1)?;
        let ruling = self.cause.ruling(failed, failure, time);
        let is_counted = streak
            .failed
            .get(COUNTED)
            .is_none_or(|&last| failed <= last);
        match failure.symptom.sign.filter(|_| ruling.is_none()) {
            Some(Sign::Machine | Sign::OutOfMemory) if is_counted => None,
            Some(sign @ Sign::Machine) => {
                let reason = Evidence::Sign(sign, streak).reason(Label::Infra, self.cause.history);
                Some(Verdict::because(reason, Confidence::High))
            }
            _ => Some(continued(self.cause, previous, ruling)),
        }
    }

    /// What was known just before a ruling. All the failures that it covers share this.
    fn before(&self, made: Time) -> Rc<Snapshot<'a>> {
        let snapshot = || Rc::new(Snapshot::new(self.cause, made - 1));
        let mut known = self.before_rulings.borrow_mut();
        Rc::clone(known.entry(made).or_insert_with(snapshot))
    }

    /// Finds an event at which the label became `label`. That is the ruling, if there is one and it
    /// changed the label. Most others come soon, so the search starts at first sight and doubles its stride.
    fn changed_at(
        &self,
        failed: FailedIx,
        failure: &Failure,
        change: Option<ChangeIx>,
        ruling: Option<&Ruling>,
        label: Label,
    ) -> Option<Time> {
        let is_later = |time| time > self.first_sight(failed);
        let is_other_in = |snapshot: &Snapshot| {
            let blame = Blame::new(snapshot, failed, failure);
            blame.on(blame.standings(change.as_slice()).pop()).label != label
        };
        if let Some(&Ruling { made, .. }) = ruling
            && is_later(made)
            && is_other_in(&self.before(made))
        {
            return Some(made);
        }
        let events = self.events.get_or_init(|| events(self.now));
        let events = &events[events.partition_point(|&time| !is_later(time))..];
        let is_other = |&time: &Time| is_other_in(&self.now.earlier(failed, time));
        let (mut from, mut to) = (0, 0);
        while to < events.len() && is_other(&events[to]) {
            (from, to) = (to + 1, 2 * to + 1);
        }
        let found = from + events[from..to.min(events.len())].partition_point(is_other);
        events.get(found).or(events.last()).copied()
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

/// The times at which a verdict on the cause may have changed.
fn events(snapshot: &Snapshot) -> Vec<Time> {
    let history = snapshot.cause.history;
    let episodes = || snapshot.episodes.iter();
    let failures = snapshot
        .cause
        .failed
        .iter()
        .map(|failed| failed.build.finished);
    let recoveries = episodes()
        .flat_map(|episode| &episode.streaks)
        .map(|streak| streak.ended_by()?.finished);
    let remedies = episodes()
        .flat_map(|episode| &episode.suspects)
        .flat_map(|suspect| &history.changes[suspect.change].remedies)
        .map(|remedy| remedy.landed_at);
    let rulings = history.rulings.iter().map(|ruling| Some(ruling.made));
    let retries = snapshot.cause.retries.iter().map(|it| Some(it.finished));
    let events = failures
        .chain(retries)
        .chain(recoveries)
        .chain(remedies)
        .chain(rulings);
    let known: BTreeSet<_> = events
        .flatten()
        .filter(|&time| time <= snapshot.time)
        .collect();
    known.into_iter().collect()
}
