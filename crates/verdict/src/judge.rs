//! From the verdict on an episode to the verdict on each change, then and now.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use crate::episode::Episode;
use crate::evidence::count;
use crate::gather::Picture;
use crate::incident::{Grouped, incidents};
use crate::streak::{Next, Streak, Trail};
use crate::{
    Case, ChangeId, Confidence, History, Judgement, Label, Link, Reason, Ruling, Sighting, Sign,
    Time, Verdict,
};

/// A flake can fail this many times running. After that a builder is simply red.
const FLAKY_RUN: usize = 3;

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
    let mut judge = Judge {
        trail: &trail,
        cause,
        now: &picture,
        verdicts: HashMap::new(),
        events: events(&picture),
    };
    let mut groups = incidents(&picture, cause, span);
    for group in &mut groups {
        for hit in std::mem::take(&mut group.hits) {
            // Failures with one cause in one build differ only in what people ruled.
            let mut by_ruling: Vec<(Option<&Ruling>, Judgement)> = Vec::new();
            for sighting in &trail.hits[hit].sightings {
                let ruling = ruling_on(history, cause, sighting, now);
                let known = by_ruling.iter().position(|(other, _)| {
                    other.map(std::ptr::from_ref) == ruling.map(std::ptr::from_ref)
                });
                let known = known.unwrap_or_else(|| {
                    by_ruling.push((ruling, judge.judgement(hit, sighting)));
                    by_ruling.len() - 1
                });
                group
                    .judgements
                    .push((sighting.id, by_ruling[known].1.clone()));
            }
        }
    }
    groups
}

/// Judges a crash that a person reported, on a pull request or elsewhere.
pub fn judge_report(
    author: Option<&str>,
    pr: Option<u32>,
    signatures: [u64; 2],
    sent: Option<Time>,
    rulings: &[Ruling],
) -> Judgement {
    let author = author.unwrap_or("Someone");
    let (label, confidence, text) = match pr {
        Some(pr) => (
            Label::Real,
            Confidence::Medium,
            format!("{author} reported this crash on #{pr}. That is their word, not a build's."),
        ),
        None => (
            Label::Unknown,
            Confidence::Low,
            format!("{author} reported this crash, without a change to blame."),
        ),
    };
    let first = Verdict {
        label,
        confidence,
        reasons: vec![Reason::plain("report", label, text)],
    };
    let ruling = rulings
        .iter()
        .rfind(|ruling| ruling.covers(None, signatures, sent));
    let current = ruling.map_or_else(|| first.clone(), Ruling::verdict);
    let changed_at = ruling
        .filter(|ruling| ruling.label != label)
        .map(|ruling| ruling.made);
    let case = Case::new(Vec::new(), first, current, changed_at);
    Judgement { cases: vec![case] }
}

pub fn ruling_on<'a>(
    history: &'a History,
    cause: u64,
    sighting: &Sighting,
    time: Time,
) -> Option<&'a Ruling> {
    let build = &history.builders[sighting.builder].builds[sighting.build];
    let applies = |ruling: &&Ruling| {
        ruling.made <= time
            && ruling.covers(Some(build.id), [sighting.signature, cause], build.finished)
    };
    // The narrowest ruling wins, and of those the newest.
    history
        .rulings
        .iter()
        .filter(applies)
        .max_by_key(|ruling| (ruling.build.is_some(), ruling.made))
}

impl Ruling {
    fn covers(&self, build: Option<i64>, signatures: [u64; 2], failed_at: Option<Time>) -> bool {
        self.build.is_none_or(|own| Some(own) == build)
            && (self.signatures.is_empty()
                || signatures
                    .iter()
                    .any(|signature| self.signatures.contains(signature)))
            && self
                .expires
                .is_none_or(|expires| failed_at.is_none_or(|time| time <= expires))
    }

    pub(crate) fn verdict(&self) -> Verdict {
        let author = self.author.as_deref().unwrap_or("A person");
        let mut reason = Reason::plain(
            "ruling",
            self.label,
            format!("{author} ruled this {}: {}", self.label, self.note),
        );
        reason.links.extend(self.link.clone().map(Link::Url));
        Verdict {
            label: self.label,
            confidence: Confidence::High,
            reasons: vec![reason],
        }
    }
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

/// A hit's place in a picture, and what is concluded there.
struct View<'a> {
    picture: &'a Picture<'a>,
    hit: usize,
    episode: &'a Episode<'a>,
    streak: &'a Streak<'a>,
    verdict: Verdict,
    ruling: Option<&'a Ruling>,
}

impl<'a> Judge<'a> {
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
            .map(Ruling::verdict)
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

impl View<'_> {
    fn opens_streak(&self) -> bool {
        self.streak.hits[0] == self.hit
    }

    /// The changes that the build could be blamed on.
    fn candidates(&self) -> &[usize] {
        self.streak
            .suspects
            .as_deref()
            .filter(|_| self.opens_streak())
            .unwrap_or_default()
    }

    /// Did `change` cause the failure? `None` asks about whatever changes the build has.
    fn on(&self, change: Option<usize>) -> Verdict {
        let label = self.verdict.label;
        if label.clears() {
            return self.verdict.clone();
        }
        if !self.opens_streak() {
            let previous =
                self.streak.hits[self.streak.hits.partition_point(|&hit| hit < self.hit) - 1];
            let mut verdict = already_failing(self.picture.trail, previous);
            verdict.reasons.extend(
                self.ruling
                    .iter()
                    .flat_map(|_| self.verdict.reasons.clone()),
            );
            return verdict;
        }
        if label == Label::Unknown {
            return self.verdict.clone();
        }

        let history = self.picture.trail.history;
        let id = |change: usize| &history.changes[change].id;
        let named = self.ruling.and_then(|ruling| ruling.culprit.as_ref());
        let culprit = named.or(self.episode.culprit().map(|suspect| id(suspect.change)));
        let suspects = self.episode.suspects();
        match (change, culprit) {
            (Some(change), Some(culprit)) if id(change).is(culprit) => self.on_culprit(culprit),
            (Some(_), Some(culprit)) => self.prefixed(
                Label::Preexisting,
                "other_culprit",
                format!("{culprit} caused this failure."),
                vec![Link::Change(culprit.clone())],
            ),
            (Some(change), None) if suspects.iter().all(|suspect| suspect.change != change) => {
                let text = "It is a real break, but the builders that it affects narrow it down to other changes.";
                self.prefixed(Label::Preexisting, "outside_range", text.into(), Vec::new())
            }
            (None, _) if self.ruling.is_some() => self.verdict.clone(),
            _ => {
                let text = match suspects.len() {
                    0 => "It looks like a real break, but it is not known which changes were new in this build.".into(),
                    n => format!("It is a real break, but nothing singles out one of the {} that could have made it.", count(n, "change")),
                };
                let links = suspects
                    .iter()
                    .take(8)
                    .map(|suspect| Link::Change(id(suspect.change).clone()));
                self.prefixed(Label::Unknown, "several_suspects", text, links.collect())
            }
        }
    }

    fn on_culprit(&self, culprit: &ChangeId) -> Verdict {
        let mut verdict = self.verdict.clone();
        let (batch, shared) = (self.candidates().len(), self.episode.suspects().len());
        if batch > 1 && self.ruling.is_none() {
            let text = match shared {
                1 => format!(
                    "Of the {batch} changes that could have broken this build, only {culprit} was new on every affected builder."
                ),
                _ => format!(
                    "Of the {shared} changes that could have caused it, the evidence points to {culprit} alone."
                ),
            };
            verdict
                .reasons
                .insert(1, Reason::plain("singled_out", Label::Real, text));
            if shared > 1
                && self
                    .episode
                    .culprit()
                    .is_some_and(|suspect| suspect.remedy.is_none())
            {
                verdict.confidence = verdict.confidence.min(Confidence::Medium);
            }
        }
        verdict
    }

    /// A verdict for a reason of its own, followed by the strongest for the break being real.
    fn prefixed(&self, label: Label, kind: &str, text: String, links: Vec<Link>) -> Verdict {
        let own = Reason {
            links,
            ..Reason::plain(kind, label, text)
        };
        let real = self
            .verdict
            .reasons
            .iter()
            .filter(|reason| reason.supports == Label::Real)
            .take(2);
        let real = real.map(|reason| Reason {
            supports: label,
            ..reason.clone()
        });
        let confidence = if label == Label::Unknown {
            Confidence::Low
        } else {
            self.verdict.confidence
        };
        Verdict {
            label,
            confidence,
            reasons: [own].into_iter().chain(real).collect(),
        }
    }
}

fn already_failing(trail: &Trail, previous: usize) -> Verdict {
    let previous = &trail.hits[previous];
    let builder = &trail.history.builders[previous.builder].name;
    let (label, confidence, how) = match previous.symptom().weak {
        true => (
            Label::Unknown,
            Confidence::Low,
            "too, but the log shows too little to tell whether in the same way",
        ),
        false => (
            Label::Preexisting,
            Confidence::High,
            "in the same way, before this build's changes",
        ),
    };
    let text = format!(
        "Build {} of {builder} failed {how}.",
        previous.build.label()
    );
    let links = vec![trail.history.link(previous.builder, previous.build)];
    Verdict {
        label,
        confidence,
        reasons: vec![Reason {
            links,
            ..Reason::plain("already_failing", label, text)
        }],
    }
}
