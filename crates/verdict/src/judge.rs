//! Each failure's verdicts at first sight and now, and when one became the other.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;

use crate::blame::{View, already_failing};
use crate::episode::Episode;
use crate::gather::Picture;
use crate::incident::{Grouped, incidents};
use crate::people::ruling_on;
use crate::streak::{Hit, Next, Trail};
use crate::{Case, History, Judgement, Label, Sighting, Sign, Time, Verdict};

/// A flake can fail this many times running. After that a builder is simply red.
const FLAKY_RUN: usize = 3;

/// A judgement, and the ids of the sightings in one build that share it.
#[derive(Debug)]
pub struct Judged {
    pub sightings: Vec<i64>,
    pub judgement: Judgement,
}

/// Judges the sightings of one cause from what was known at `now`.
///
/// It gives the incidents that have a build started in `span`. For those to be right, `sightings`
/// must reach from [`crate::LOOK_BACK`] before them to [`crate::LOOK_AHEAD`] after, and `history`
/// hold [`crate::REACH`] builds on either side of each.
pub fn judge(
    history: &History,
    cause: u64,
    sightings: &[Sighting],
    span: RangeInclusive<Time>,
    now: Time,
) -> Vec<Grouped> {
    let trail = Trail::new(history, sightings);
    let picture = Picture::new(&trail, now);
    let mut judge = Judge::new(&picture, cause);
    let mut groups = incidents(&picture, cause, span);
    for group in &mut groups {
        group.judgements = group
            .hits
            .iter()
            .flat_map(|&hit| judge.sightings(hit))
            .collect();
    }
    groups
}

/// Like [`judge`], for the sightings in some builds alone.
pub fn judge_builds(
    history: &History,
    cause: u64,
    sightings: &[Sighting],
    builds: &[i64],
    now: Time,
) -> Vec<Judged> {
    let trail = Trail::new(history, sightings);
    let picture = Picture::new(&trail, now);
    let mut judge = Judge::new(&picture, cause);
    let is_wanted = |hit: &Hit| builds.contains(&hit.build.id) && hit.build.finished <= Some(now);
    let wanted = trail
        .hits
        .iter()
        .enumerate()
        .filter(|(_, hit)| is_wanted(hit));
    wanted.flat_map(|(hit, _)| judge.sightings(hit)).collect()
}

/// The times at which a verdict on the cause may have changed.
fn events(picture: &Picture) -> Vec<Time> {
    let history = picture.trail.history;
    let hits = picture.trail.hits.iter().map(|hit| hit.build.finished);
    let recoveries = picture
        .episodes
        .iter()
        .flat_map(Episode::recoveries)
        .map(|(_, good)| good.finished);
    let streaks = picture.episodes.iter().flat_map(|episode| &episode.streaks);
    let recoveries = recoveries.chain(streaks.map(|streak| streak.green_before?.finished));
    let suspects = picture.episodes.iter().flat_map(Episode::suspects);
    let remedies = suspects
        .flat_map(|suspect| &history.changes[suspect.change].remedies)
        .map(|remedy| remedy.landed_at);
    let rulings = history.rulings.iter().map(|ruling| Some(ruling.made));
    let mut events: Vec<_> = hits
        .chain(recoveries)
        .chain(remedies)
        .chain(rulings)
        .flatten()
        .collect();
    events.retain(|&time| time <= picture.time);
    events.sort_unstable();
    events.dedup();
    events
}

struct Judge<'a> {
    trail: &'a Trail<'a>,
    cause: u64,
    now: &'a Picture<'a>,
    /// Each episode's verdict now.
    verdicts: HashMap<usize, Verdict>,
    events: Vec<Time>,
}

impl<'a> Judge<'a> {
    fn new(now: &'a Picture<'a>, cause: u64) -> Self {
        Self {
            trail: now.trail,
            cause,
            now,
            verdicts: HashMap::new(),
            events: events(now),
        }
    }

    /// The judgements of a hit's sightings, which differ only in what people ruled.
    fn sightings(&mut self, hit: usize) -> Vec<Judged> {
        let mut by_ruling = BTreeMap::new();
        for sighting in &self.trail.hits[hit].sightings {
            let ruling = ruling_on(self.trail.history, self.cause, sighting, self.now.time);
            let judge = || Judged {
                sightings: Vec::new(),
                judgement: self.judgement(hit, sighting),
            };
            by_ruling
                .entry(ruling.map(std::ptr::from_ref))
                .or_insert_with(judge)
                .sightings
                .push(sighting.id);
        }
        by_ruling.into_values().collect()
    }

    fn judgement(&mut self, hit: usize, sighting: &Sighting) -> Judgement {
        let (episode, _) = self.now.place(hit);
        let verdict = self
            .verdicts
            .entry(episode)
            .or_insert_with(|| self.now.verdict(episode))
            .clone();
        let now = self.view(self.now, hit, sighting, Some(verdict));
        let first_sight = self.trail.hits[hit].build.finished.unwrap_or(Time::MIN);
        if let Some(first) = self.long_red(hit, sighting, first_sight) {
            let current = now.on(None);
            let changed_at = now
                .ruling
                .map(|ruling| ruling.made)
                .or(now.streak.good_after().and_then(|good| good.finished));
            let changed_at = changed_at.filter(|_| first.label != current.label);
            return Judgement {
                cases: vec![Case::new(Vec::new(), first, current, changed_at)],
            };
        }

        let picture = Picture::new(self.trail, first_sight);
        let then = self.view(&picture, hit, sighting, None);
        let mut changes: Vec<_> = then
            .candidates()
            .iter()
            .chain(now.candidates())
            .map(|&change| Some(change))
            .collect();
        changes.sort_unstable();
        changes.dedup();
        if changes.is_empty() {
            changes.push(None);
        }

        let mut cases: Vec<Case> = Vec::new();
        for change in changes {
            let (first, current) = (then.on(change), now.on(change));
            let id = change.map(|change| self.trail.history.changes[change].id.clone());
            match cases
                .iter_mut()
                .find(|case| case.current == current && *case.first() == first)
            {
                Some(case) => case.changes.extend(id),
                None => {
                    let changed_at = (first.label != current.label).then(|| {
                        self.changed_at(hit, sighting, change, first_sight, current.label)
                    });
                    cases.push(Case::new(
                        id.into_iter().collect(),
                        first,
                        current,
                        changed_at.flatten(),
                    ));
                }
            }
        }
        cases.iter_mut().for_each(|case| case.changes.sort());
        cases.sort_by(|a, b| (a.current.label, &a.changes).cmp(&(b.current.label, &b.changes)));
        Judgement { cases }
    }

    /// The first verdict on a build that was deep in a streak, which needs no picture of its time.
    fn long_red(&self, hit: usize, sighting: &Sighting, time: Time) -> Option<Verdict> {
        let earlier = |&hit: &usize| match self.trail.before(hit, time) {
            Next::Hit(earlier) => Some(earlier),
            _ => None,
        };
        let previous = earlier(&hit)?;
        std::iter::successors(Some(previous), earlier).nth(FLAKY_RUN - 1)?;
        let is_plain = sighting.symptom.sign != Some(Sign::Machine)
            && ruling_on(self.trail.history, self.cause, sighting, time).is_none();
        is_plain.then(|| already_failing(self.trail, previous))
    }

    fn view<'p>(
        &self,
        picture: &'p Picture<'p>,
        hit: usize,
        sighting: &Sighting,
        verdict: Option<Verdict>,
    ) -> View<'p> {
        let (episode, streak) = picture.place(hit);
        let ruling = ruling_on(picture.trail.history, self.cause, sighting, picture.time);
        let verdict = ruling
            .map(crate::Ruling::verdict)
            .or(verdict)
            .unwrap_or_else(|| picture.verdict(episode));
        View {
            picture,
            hit,
            episode: &picture.episodes[episode],
            streak,
            verdict,
            ruling,
        }
    }

    /// Finds an event at which the label became `label`. Most come soon, so it gallops.
    fn changed_at(
        &self,
        hit: usize,
        sighting: &Sighting,
        change: Option<usize>,
        after: Time,
        label: Label,
    ) -> Option<Time> {
        let events = &self.events[self.events.partition_point(|&time| time <= after)..];
        let is_other = |&time: &Time| {
            self.view(&Picture::new(self.trail, time), hit, sighting, None)
                .on(change)
                .label
                != label
        };
        let (mut from, mut to) = (0, 0);
        while to < events.len() && is_other(&events[to]) {
            (from, to) = (to + 1, 2 * to + 1);
        }
        let found = from + events[from..to.min(events.len())].partition_point(is_other);
        events.get(found).or(events.last()).copied()
    }
}
