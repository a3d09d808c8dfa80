//! From the verdict on an episode to the verdict on each change.

use botwatch_domain::{ChangeRef, Confidence, Label};

use crate::cause::{Cause, FailedIx};
use crate::episode::Episode;
use crate::history::{ChangeIx, Failure};
use crate::ruling::Ruling;
use crate::snapshot::Snapshot;
use crate::streak::Streak;
use crate::verdict::{Reason, Source, Verdict, count};

/// A verdict that names no culprit cites this many of the suspects.
const CITED_SUSPECTS: usize = 8;

/// Who is to blame for one failure, by what was known at one time.
pub struct Blame<'a> {
    cause: &'a Cause<'a>,
    failed: FailedIx,
    episode: &'a Episode<'a>,
    pub streak: &'a Streak<'a>,
    pub ruling: Option<&'a Ruling>,
    /// The ruling's verdict, or else the episode's.
    verdict: Verdict,
}

impl<'a> Blame<'a> {
    /// `of_episode` gives the verdict on the failure's episode.
    pub fn new(
        snapshot: &'a Snapshot<'a>,
        failed: FailedIx,
        failure: &Failure,
        of_episode: impl FnOnce() -> Verdict,
    ) -> Self {
        let (episode, streak) = snapshot.place(failed);
        let ruling = snapshot.cause.ruling(failure, snapshot.time);
        Self {
            cause: snapshot.cause,
            failed,
            episode: &snapshot.episodes[episode],
            streak,
            ruling,
            verdict: ruling.map_or_else(of_episode, Ruling::verdict),
        }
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
            None => self.streak.range.as_deref().unwrap_or_default(),
        }
    }

    /// Did `change` cause the failure? `None` asks about whatever changes the build has.
    pub fn on(&self, change: Option<ChangeIx>) -> Verdict {
        match (self.verdict.label, self.previous()) {
            (label, _) if label.clears() => self.verdict.clone(),
            (_, Some(previous)) => {
                let mut verdict = already_failing(self.cause, previous);
                if self.ruling.is_some() {
                    verdict.reasons.extend(self.verdict.reasons.clone());
                }
                verdict
            }
            (Label::Real, None) => self.for_real_break(change),
            _ => self.verdict.clone(),
        }
    }

    fn for_real_break(&self, change: Option<ChangeIx>) -> Verdict {
        let name = |change: ChangeIx| &self.cause.history.changes[change].name;
        let ruled = self.ruling.and_then(|ruling| ruling.culprit.as_ref());
        let culprit = ruled.or(self.episode.culprit().map(|suspect| name(suspect.change)));
        let suspects = &self.episode.suspects;
        match (change, culprit) {
            (Some(change), Some(culprit)) if name(change).is(culprit) => self.on_culprit(culprit),
            (Some(_), Some(culprit)) => {
                let text = format!("{culprit} caused this failure.");
                let reason = Reason::new("other_culprit", Label::Preexisting, text);
                self.despite_the_break(reason.citing([Source::Change(culprit.clone())]))
            }
            (Some(change), None) if suspects.iter().all(|suspect| suspect.change != change) => {
                let text = "It is a real break, but the builders that it affects narrow it down to other changes.";
                self.despite_the_break(Reason::new("outside_range", Label::Preexisting, text))
            }
            (None, _) if self.ruling.is_some() => self.verdict.clone(),
            _ => {
                let text = match suspects.len() {
                    0 => "It looks like a real break, but it is not known which changes were new in this build.".into(),
                    n => format!("It is a real break, but nothing singles out one of the {} that could have made it.", count(n, "change")),
                };
                let cited = suspects.iter().take(CITED_SUSPECTS);
                let cited = cited.map(|suspect| Source::Change(name(suspect.change).clone()));
                let reason = Reason::new("several_suspects", Label::Unknown, text);
                self.despite_the_break(reason.citing(cited))
            }
        }
    }

    fn on_culprit(&self, culprit: &ChangeRef) -> Verdict {
        let mut verdict = self.verdict.clone();
        let (batch, shared) = (self.candidates().len(), self.episode.suspects.len());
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
        let singled_out = Reason::new("singled_out", Label::Real, text);
        verdict.reasons.insert(1, singled_out);
        if shared > 1 && self.episode.suspects[0].remedy.is_none() {
            verdict.confidence = verdict.confidence.min(Confidence::Medium);
        }
        verdict
    }

    /// A verdict that does not blame the change, followed by the best reasons that the break is real.
    fn despite_the_break(&self, reason: Reason) -> Verdict {
        let supports = reason.supports;
        let confidence = match supports {
            Label::Unknown => Confidence::Low,
            _ => self.verdict.confidence,
        };
        let reasons = self.verdict.reasons.iter();
        let real = reasons.filter(|reason| reason.supports == Label::Real);
        let mut verdict = Verdict::because(reason, confidence);
        verdict.reasons.extend(real.take(2).map(|reason| Reason {
            supports,
            ..reason.clone()
        }));
        verdict
    }
}

/// The verdict on a build whose builder was failing this way already, in `previous`.
pub fn already_failing(cause: &Cause, previous: FailedIx) -> Verdict {
    let previous = &cause.failed[previous];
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
    let builder = &cause.history.builders[previous.builder].name;
    let text = format!("Build {} of {builder} failed {how}.", previous.build.number);
    let build = cause.history.cite(previous.builder, previous.build);
    let reason = Reason::new("already_failing", label, text).citing([build]);
    Verdict::because(reason, confidence)
}
