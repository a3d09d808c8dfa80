//! From the verdict on an episode to the verdict on each change.

use botwatch_domain::{ChangeRef, Confidence, Label};
use rustc_hash::FxHashSet;

use crate::cause::{Cause, FailedIx};
use crate::episode::Episode;
use crate::history::{ChangeIx, Failure};
use crate::likeness::{Ranked, rank};
use crate::ruling::Ruling;
use crate::snapshot::Snapshot;
use crate::streak::Streak;
use crate::verdict::{Reason, SEVERAL_SUSPECTS, Source, VAIN_REVERT, Verdict, count};

/// A verdict that names no culprit cites this many of the suspects.
const CITED_SUSPECTS: usize = 8;
/// A judgement keeps the order of this many.
const RANKED_SUSPECTS: usize = 20;

/// Who is to blame for one failure, by what was known at one time.
pub struct Blame<'a> {
    cause: &'a Cause<'a>,
    failed: FailedIx,
    episode: &'a Episode<'a>,
    pub streak: &'a Streak<'a>,
    pub ruling: Option<&'a Ruling>,
    /// The ruling's verdict, or else the episode's.
    verdict: Verdict,
    /// The suspects, likeliest first, if the build opens a streak and the verdict does not clear them all.
    ranked: Vec<Ranked<'a>>,
}

/// Where a change stands among a build's. Changes that stand alike get one verdict.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Culprit,
    /// What the builders showed rules it out.
    Out,
    Likeliest,
    Suspect,
}

impl<'a> Blame<'a> {
    pub fn new(snapshot: &'a Snapshot<'a>, failed: FailedIx, failure: &Failure) -> Self {
        let (episode, streak) = snapshot.place(failed);
        let own = snapshot.cause.ruling(failed, failure, snapshot.time);
        let ruling = own.or_else(|| snapshot.ruling_on_culprit(episode));
        let verdict = ruling.map_or_else(|| snapshot.verdict(episode).clone(), Ruling::verdict);
        let episode = &snapshot.episodes[episode];
        let ranked = match streak.opening() == failed && !verdict.label.clears() {
            true => rank(snapshot.cause, episode, snapshot.time),
            false => Vec::new(),
        };
        Self {
            cause: snapshot.cause,
            failed,
            episode,
            streak,
            ruling,
            verdict,
            ranked,
        }
    }

    fn name(&self, change: ChangeIx) -> &'a ChangeRef {
        &self.cause.history.changes[change].name
    }

    fn culprit(&self) -> Option<&'a ChangeRef> {
        let ruled = self.ruling.and_then(|ruling| ruling.culprit.as_ref());
        ruled.or(self
            .episode
            .culprit()
            .map(|suspect| self.name(suspect.change)))
    }

    /// The likeliest of the build's suspects in order, if it has several.
    pub fn ranking(&self) -> Vec<ChangeRef> {
        let culprit = self.culprit().filter(|_| self.verdict.label == Label::Real);
        let ranked = self.ranked.iter().map(|it| self.name(it.suspect.change));
        match culprit {
            _ if self.candidates().len() < 2 => Vec::new(),
            Some(culprit) => vec![culprit.clone()],
            None => ranked.take(RANKED_SUSPECTS).cloned().collect(),
        }
    }

    /// The reason that names the likeliest of several suspects.
    fn likeliest(&self) -> Option<Reason> {
        let [first, _, ..] = &self.ranked[..] else {
            return None;
        };
        let (name, suspects) = (self.name(first.suspect.change), self.episode.range.len());
        let why = first.why(self.cause.history);
        let why = why
            .as_deref()
            .unwrap_or("Only its size and kind set it apart.");
        let text = format!("Of the {suspects} suspects, {name} is the likeliest. {why}");
        Some(Reason::new("likeliest", Label::Unknown, text).citing([Source::Files(name.clone())]))
    }

    /// The build before this one in its streak.
    fn previous(&self) -> Option<FailedIx> {
        let earlier = self
            .streak
            .failed
            .partition_point(|&other| other < self.failed);
        self.streak.failed[..earlier].last().copied()
    }

    /// The changes that the build could be blamed on.
    pub fn candidates(&self) -> &[ChangeIx] {
        match self.previous() {
            Some(_) => &[],
            None => self.streak.suspects(),
        }
    }

    /// How each of some changes stands.
    pub fn standings(&self, changes: &[ChangeIx]) -> Vec<Standing> {
        let (label, suspects) = (self.verdict.label, &self.episode.suspects);
        if label.clears() || self.previous().is_some() {
            return vec![Standing::Suspect; changes.len()];
        }
        let culprit = self.culprit().filter(|_| label == Label::Real);
        let is_any_left = suspects.first().is_some_and(|it| it.vain_revert.is_none());
        let mut left = FxHashSet::default();
        if label == Label::Real && is_any_left {
            left.extend(self.episode.range.iter().copied());
            for reverted in suspects.iter().filter(|it| it.vain_revert.is_some()) {
                left.remove(&reverted.change);
            }
        }
        let likeliest = self.ranked.first().map(|it| it.suspect.change);
        let standing = |&change: &ChangeIx| match culprit {
            Some(culprit) if self.name(change).is(culprit) => Standing::Culprit,
            Some(_) => Standing::Out,
            None if !left.is_empty() && !left.contains(&change) => Standing::Out,
            None if likeliest.is_none_or(|it| it == change) => Standing::Likeliest,
            None => Standing::Suspect,
        };
        changes.iter().map(standing).collect()
    }

    /// The suspects, likeliest first.
    pub fn ranked(&self) -> impl Iterator<Item = ChangeIx> {
        self.ranked.iter().map(|it| it.suspect.change)
    }

    /// Did a change that stands so cause the failure? `None` asks about whatever changes the build has.
    pub fn on(&self, change: Option<Standing>) -> Verdict {
        match (self.verdict.label, self.previous()) {
            (label, _) if label.clears() => self.verdict.clone(),
            (_, Some(previous)) => continued(self.cause, previous, self.ruling),
            (Label::Real, None) => self.for_real_break(change),
            _ => {
                let mut verdict = self.verdict.clone();
                verdict.reasons.splice(1..1, self.likeliest());
                // What leans to a break leans only to its likeliest suspect.
                let is_first = change != Some(Standing::Suspect);
                verdict
                    .leans
                    .take_if(|leans| *leans == Label::Real && !is_first);
                verdict
            }
        }
    }

    fn for_real_break(&self, change: Option<Standing>) -> Verdict {
        let suspects = &self.episode.suspects;
        let is_any_left = suspects.first().is_some_and(|it| it.vain_revert.is_none());
        match (change, self.culprit()) {
            (Some(Standing::Culprit), Some(culprit)) => self.on_culprit(culprit),
            (Some(_), Some(culprit)) => {
                let text = format!("{culprit} caused this failure.");
                let reason = Reason::new("other_culprit", Label::Preexisting, text);
                self.despite_the_break(reason.citing([Source::Change(culprit.clone())]))
            }
            (Some(Standing::Out), None) => {
                let text = "It is a real break, but what the builders showed narrows it down to other changes.";
                let reason = Reason::new("outside_range", Label::Preexisting, text);
                self.despite_the_break(reason.citing(self.cited_suspects()))
            }
            (None, _) if self.ruling.is_some() || self.episode.is_proposal() => {
                self.verdict.clone()
            }
            _ => {
                let text = match self.episode.range.len() {
                    0 => "It looks like a real break, but it is not known which changes were new in this build.".into(),
                    _ if !is_any_left => "It is a real break, but a revert of what was new in this build did not end it.".into(),
                    n => format!("It is a real break, but nothing singles out one of the {} that could have made it.", count(n, "change")),
                };
                let reason = Reason::new(SEVERAL_SUSPECTS, Label::Unknown, text);
                let mut verdict = self.despite_the_break(reason.citing(self.cited_suspects()));
                verdict.reasons.splice(1..1, self.likeliest());
                verdict
            }
        }
    }

    fn cited_suspects(&self) -> impl Iterator<Item = Source> {
        let cited = self.ranked.iter().take(CITED_SUSPECTS);
        cited.map(|it| Source::Change(self.name(it.suspect.change).clone()))
    }

    fn on_culprit(&self, culprit: &ChangeRef) -> Verdict {
        let mut verdict = self.verdict.clone();
        let (batch, shared) = (self.candidates().len(), self.episode.range.len());
        if batch <= 1 || self.ruling.is_some() {
            return verdict;
        }
        let text = match shared {
            1 => format!(
                "Of the {batch} changes that could have broken this build, only {culprit} was new on every affected builder."
            ),
            _ => format!(
                "Of the {shared} changes that could have caused it, the evidence points to {culprit} alone."
            ),
        };
        let openings = self.episode.streaks.iter().take(CITED_SUSPECTS);
        let openings = openings.map(|it| self.cause.history.cite(it.builder, it.first));
        let singled_out = Reason::new("singled_out", Label::Real, text).citing(openings);
        verdict.reasons.insert(1, singled_out);
        if shared > 1 && self.episode.suspects[0].remedy.is_none() {
            verdict.confidence = verdict.confidence.min(Confidence::Medium);
        }
        verdict
    }

    /// A verdict that does not blame the change, followed by any revert that did not help, and
    /// the best reasons that the break is real.
    fn despite_the_break(&self, reason: Reason) -> Verdict {
        let supports = reason.supports;
        let confidence = match supports {
            Label::Unknown => Confidence::Low,
            _ => self.verdict.confidence,
        };
        let reasons = self.verdict.reasons.iter();
        let vain_revert = reasons.clone().filter(|reason| reason.kind == VAIN_REVERT);
        let real = reasons.filter(|reason| reason.supports == Label::Real);
        let mut verdict = Verdict::because(reason, confidence);
        verdict
            .reasons
            .extend(vain_revert.chain(real.take(2)).map(|reason| Reason {
                supports,
                ..reason.clone()
            }));
        verdict
    }
}

/// The verdict on a build whose builder was failing this way already, in `previous`.
pub fn continued(cause: &Cause, previous: FailedIx, ruling: Option<&Ruling>) -> Verdict {
    let mut verdict = already_failing(cause, previous);
    match ruling.map(Ruling::verdict) {
        Some(ruled) if ruled.label.clears() => return ruled,
        ruled => verdict
            .reasons
            .extend(ruled.into_iter().flat_map(|it| it.reasons)),
    }
    verdict
}

fn already_failing(cause: &Cause, previous: FailedIx) -> Verdict {
    let previous = &cause.failed[previous];
    let symptom = previous.symptom();
    let (label, confidence, how) = match symptom.weak && !symptom.is_machine_trouble() {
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
    let builder = &cause.history.builders[previous.builder].name;
    let text = format!("Build {} of {builder} failed {how}.", previous.build.number);
    let build = cause.history.cite(previous.builder, previous.build);
    let reason = Reason::new("already_failing", label, text).citing([build]);
    Verdict::because(reason, confidence)
}
