//! From the verdict on an episode to the verdict on each change.

use crate::episode::Episode;
use crate::evidence::count;
use crate::gather::Picture;
use crate::streak::{Streak, Trail};
use crate::{ChangeId, Confidence, Label, Link, Reason, Ruling, Verdict};

/// A hit's place in a picture, and what is concluded there.
pub struct View<'a> {
    pub picture: &'a Picture<'a>,
    pub hit: usize,
    pub episode: &'a Episode<'a>,
    pub streak: &'a Streak<'a>,
    pub verdict: Verdict,
    pub ruling: Option<&'a Ruling>,
}

impl View<'_> {
    fn opens_streak(&self) -> bool {
        self.streak.hits[0] == self.hit
    }

    /// The changes that the build could be blamed on.
    pub fn candidates(&self) -> &[usize] {
        self.streak
            .suspects
            .as_deref()
            .filter(|_| self.opens_streak())
            .unwrap_or_default()
    }

    /// Did `change` cause the failure? `None` asks about whatever changes the build has.
    pub fn on(&self, change: Option<usize>) -> Verdict {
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

pub fn already_failing(trail: &Trail, previous: usize) -> Verdict {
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
