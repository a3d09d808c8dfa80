//! From the verdict on an episode to the verdict on each change.

use std::borrow::Cow;

use botwatch_domain::{ChangeRef, Confidence, Label, Probability};
use rustc_hash::FxHashSet;

use crate::assessment::{Assessed, Assessment, RULED_OUT};
use crate::cause::{Cause, FailedIx};
use crate::episode::Episode;
use crate::history::{ChangeIx, Failure};
use crate::judgement::{RANKED_SUSPECTS, RankedChange};
use crate::lineup::Ranked;
use crate::model::{BLAME, CLEAR, CLEAR_UNLIKELY, confidence};
use crate::ruling::Ruling;
use crate::streak::Streak;
use crate::verdict::{
    EVEN, Reason, SEVERAL_SUSPECTS, Source, UNLIKELY_SUSPECT, UNSEEN_CODE, VAIN_REVERT, Verdict,
    count,
};

/// A verdict that names no culprit cites this many of the suspects.
const CITED_SUSPECTS: usize = 8;

/// Who is to blame for one failure, by what was known at one time.
pub struct Blame<'a> {
    cause: &'a Cause<'a>,
    episode: &'a Episode<'a>,
    assessment: &'a Assessment<'a>,
    streak: &'a Streak<'a>,
    /// The failure is new in its build, and not one that its builder had already.
    is_new: bool,
    /// Its test failed under another name when the streak began.
    is_renamed: bool,
    pub ruling: Option<&'a Ruling>,
    /// The ruling's verdict, or else the episode's.
    verdict: Cow<'a, Verdict>,
    /// The suspects, likeliest first, if the failure is new and the verdict does not clear them all.
    ranked: &'a [Ranked<'a>],
    /// The change that the engine singles out, with its probability.
    found_culprit: Option<(ChangeRef, f64)>,
}

/// The part that a change plays among a build's changes. Changes with the same role share one verdict.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Culprit,
    /// It is outside the episode's range, or very unlikely beside the other suspects.
    RuledOut,
    Likeliest,
    Suspect,
}

impl<'a> Blame<'a> {
    pub fn new<'s: 'a>(snapshot: &'a Assessed<'s>, failed: FailedIx, failure: &Failure) -> Self {
        let (index, streak) = snapshot.place(failed);
        let assessment = snapshot.assessment(index);
        let own = snapshot.cause.ruling(failed, failure, snapshot.time);
        let ruling = own.or(assessment.ruling_on_culprit);
        let verdict = ruling.map_or(Cow::Borrowed(&assessment.verdict), |it| {
            Cow::Owned(it.verdict())
        });
        let is_new = streak.is_new_in(failed);
        let opening = &snapshot.cause.failed[streak.opening()].failures;
        Self {
            // Only a renamed test has a cause that is the signature of another test's failure.
            is_renamed: failure.signature != snapshot.cause.id.into()
                && opening.iter().any(|it| {
                    it.signature == snapshot.cause.id.into() && it.symptom.test.is_some()
                }),
            cause: snapshot.cause,
            episode: &snapshot.episodes[index],
            assessment,
            streak,
            is_new,
            ruling,
            ranked: if is_new && !verdict.label.clears() {
                &assessment.lineup.ranked
            } else {
                &[]
            },
            found_culprit: assessment.culprit(snapshot.cause.history, ruling),
            verdict,
        }
    }

    fn name(&self, change: ChangeIx) -> &'a ChangeRef {
        &self.cause.history.changes[change].name
    }

    fn ruled_culprit(&self) -> Option<&'a ChangeRef> {
        self.ruling?.culprit.as_ref()
    }

    fn culprit(&self) -> Option<&ChangeRef> {
        let found = self.found_culprit.as_ref().map(|it| &it.0);
        self.ruled_culprit()
            .or(found)
            .filter(|_| self.verdict.label == Label::Real)
    }

    fn probability(&self, suspect: &Ranked) -> f64 {
        self.assessment.broken_given(self.ruling) * suspect.share
    }

    /// The likeliest of the build's suspects in order, if it has several.
    pub fn ranking(&self) -> Vec<RankedChange> {
        let listed = |change: &ChangeRef, probability: f64| RankedChange {
            change: change.clone(),
            probability: Some(probability.into()),
        };
        let ranked = self.ranked.iter().take(RANKED_SUSPECTS);
        match self.ruled_culprit() {
            _ if self.candidates().len() < 2 => Vec::new(),
            Some(culprit) => vec![listed(culprit, 1.0)],
            None => Vec::from_iter(
                ranked.map(|it| listed(self.name(it.suspect.change), self.probability(it))),
            ),
        }
    }

    /// The reason that names the likeliest of several suspects.
    fn likeliest(&self) -> Option<Reason> {
        let [first, _, ..] = self.ranked else {
            return None;
        };
        let (name, suspects) = (
            self.name(first.suspect.change),
            self.episode.suspect_count(),
        );
        let why = first.why(self.cause.history);
        let why = why
            .as_deref()
            .unwrap_or("Only its size and kind set it apart.");
        let text = format!("Of the {suspects} suspects, {name} is the likeliest. {why}");
        Some(Reason::new("likeliest", Label::Unknown, text).citing([Source::Files(name.clone())]))
    }

    /// The changes that the build could be blamed on.
    pub fn candidates(&self) -> &[ChangeIx] {
        if self.is_new {
            self.streak.suspects()
        } else {
            &[]
        }
    }

    /// The role of each of some changes.
    pub fn roles(&self, changes: &[ChangeIx]) -> Vec<Role> {
        if self.verdict.label.clears() || !self.is_new {
            return vec![Role::Suspect; changes.len()];
        }
        let (culprit, left) = (self.culprit(), self.suspects_left());
        let likeliest = self.ranked.first().map(|it| it.suspect.change);
        let role = |&change: &ChangeIx| match &left {
            _ if culprit.is_some_and(|it| self.name(change).is(it)) => Role::Culprit,
            Some(left) if !left.contains(&change) => Role::RuledOut,
            _ if likeliest.is_none_or(|it| it == change) => Role::Likeliest,
            _ => Role::Suspect,
        };
        changes.iter().map(role).collect()
    }

    /// The changes that are not cleared, if any change is.
    ///
    /// One of many unlikely suspects may well have made a break. So the least likely suspects are cleared only
    /// as far as they are unlikely all together.
    fn suspects_left(&self) -> Option<FxHashSet<ChangeIx>> {
        if self.ruled_culprit().is_some() {
            return self.culprit().map(|_| FxHashSet::default());
        }
        let range = self.episode.range.as_ref()?;
        // While even the first question is wide open, only a suspect that is all but ruled out is cleared.
        let is_wide_open =
            self.verdict.label == Label::Unknown && self.verdict.leans != Some(Label::Flaky);
        let allowed_each = if is_wide_open { RULED_OUT } else { CLEAR };
        let allowed = if self.culprit().is_some() {
            1.0 - BLAME
        } else {
            CLEAR_UNLIKELY
        };
        // The suspects that a long range's shortlist left out are the least likely of all.
        let mut together =
            self.assessment.broken_given(self.ruling) * self.assessment.lineup.unranked_share;
        let mut left = match together <= allowed {
            true => FxHashSet::from_iter(self.ranked()),
            false => FxHashSet::from_iter(range.iter().copied()),
        };
        for alike in self.ranked.chunk_by(|a, b| a.share == b.share).rev() {
            together += alike.iter().map(|it| self.probability(it)).sum::<f64>();
            for unlikely in alike
                .iter()
                .filter(|it| together <= allowed && self.probability(it) <= allowed_each)
            {
                left.remove(&unlikely.suspect.change);
            }
        }
        Some(left).filter(|left| !left.is_empty())
    }

    /// The suspects, likeliest first.
    pub fn ranked(&self) -> impl Iterator<Item = ChangeIx> {
        self.ranked.iter().map(|it| it.suspect.change)
    }

    /// Did a change with this role cause the failure? `None` asks about whatever changes the build has.
    pub fn on(&self, role: Option<Role>) -> Verdict {
        match self.verdict.label {
            label if label.clears() => self.verdict.clone().into_owned(),
            _ if !self.is_new => self.already_failing(),
            Label::Real => self.for_real_break(role),
            _ if role == Some(Role::RuledOut) => self.unlikely_either_way(),
            _ => {
                let mut verdict = self.verdict.clone().into_owned();
                verdict.reasons.splice(1..1, self.likeliest());
                // What leans to a break leans only to its likeliest suspect.
                verdict
                    .leans
                    .take_if(|leans| *leans == Label::Real && role == Some(Role::Suspect));
                verdict
            }
        }
    }

    /// The verdict on an unlikely suspect of an undecided failure. It takes the label of the likelier explanation.
    fn unlikely_either_way(&self) -> Verdict {
        let broken = self.assessment.broken;
        let label = if broken < EVEN {
            Label::Flaky
        } else {
            Label::Preexisting
        };
        let text =
            "It may be a flake. If it is a break, other changes are far likelier to have made it.";
        let reason = Reason::new(UNLIKELY_SUSPECT, label, text).citing(self.cited_suspects());
        let mut verdict = Verdict::because(reason, Confidence::Low).with_odds(0.0, broken);
        let evidence = self
            .verdict
            .reasons
            .iter()
            .filter(|it| it.supports != Label::Unknown);
        verdict.reasons.extend(evidence.cloned());
        verdict
    }

    fn for_real_break(&self, role: Option<Role>) -> Verdict {
        match (role, self.culprit()) {
            (Some(Role::Culprit), Some(culprit)) => self.on_culprit(culprit),
            (Some(Role::RuledOut), Some(culprit)) => self.on_bystander(culprit),
            (Some(Role::RuledOut), None) => {
                let text = "It is a real break, but the evidence narrows it down to other changes.";
                let reason = Reason::new("outside_range", Label::Preexisting, text);
                self.despite_the_break(reason.citing(self.cited_suspects()))
            }
            (None, _) if self.ruling.is_some() || self.episode.is_proposal() => {
                self.verdict.clone().into_owned()
            }
            _ => {
                let reason =
                    Reason::new(SEVERAL_SUSPECTS, Label::Unknown, self.why_nobody_is_named());
                let mut verdict = self.despite_the_break(reason.citing(self.cited_suspects()));
                verdict.reasons.splice(1..1, self.likeliest());
                verdict
            }
        }
    }

    fn why_nobody_is_named(&self) -> String {
        match self.episode.suspect_count() {
            0 => "It looks like a real break, but it is not known which changes were new in this build.".into(),
            _ if self.culprit().is_some() => {
                "It is a real break. Another change most likely made it, but this change is not ruled out.".into()
            }
            1 => "It looks like a real break, but the only new commit may not be what made it.".into(),
            suspects => format!(
                "It is a real break, but nothing singles out one of the {} that could have made it.",
                count(suspects, "change")
            ),
        }
    }

    fn cited_suspects(&self) -> impl Iterator<Item = Source> {
        let cited = self.ranked.iter().take(CITED_SUSPECTS);
        cited.map(|it| Source::Change(self.name(it.suspect.change).clone()))
    }

    fn on_culprit(&self, culprit: &ChangeRef) -> Verdict {
        let mut verdict = self.verdict.clone().into_owned();
        let Some(&(_, probability)) = self
            .found_culprit
            .as_ref()
            .filter(|_| self.ruling.is_none())
        else {
            return verdict;
        };
        (verdict.probability, verdict.confidence) =
            (Some(probability.into()), confidence(probability));
        let text = match (self.candidates().len(), self.episode.suspect_count()) {
            (..=1, _) => return verdict,
            (batch, 1) => format!(
                "Of the {batch} changes that could have broken this build, only {culprit} was new on every affected builder."
            ),
            (_, suspects) => format!(
                "Of the {suspects} changes that could have caused it, the evidence points to {culprit}."
            ),
        };
        let openings = self.episode.streaks.iter().take(CITED_SUSPECTS);
        let openings = openings.map(|it| self.cause.history.cite(it.builder, it.first));
        verdict.reasons.insert(
            1,
            Reason::new("singled_out", Label::Real, text).citing(openings),
        );
        verdict
    }

    /// A change is cleared no more surely than its culprit is named.
    fn on_bystander(&self, culprit: &ChangeRef) -> Verdict {
        let confidence = self.on_culprit(culprit).confidence;
        let hedge = match confidence {
            Confidence::High => "",
            _ => " probably",
        };
        let text = format!("{culprit}{hedge} caused this failure.");
        let reason = Reason::new("other_culprit", Label::Preexisting, text);
        Verdict {
            confidence,
            ..self.despite_the_break(reason.citing([Source::Change(culprit.clone())]))
        }
    }

    /// A verdict that does not blame the change. It also has any reasons to doubt the suspects, and the best
    /// reasons that the break is real.
    fn despite_the_break(&self, reason: Reason) -> Verdict {
        let label = reason.supports;
        let reasons = self.verdict.reasons.iter();
        let doubts = reasons.clone().filter(|it| {
            [VAIN_REVERT, UNSEEN_CODE].contains(&&*it.kind) || it.supports == Label::External
        });
        let real = reasons.filter(|it| it.supports == Label::Real).take(2);
        let real = real.map(|it| Reason {
            supports: label,
            ..it.clone()
        });
        let (confidence, probability) = match label {
            Label::Unknown => (Confidence::Low, self.verdict.probability),
            _ => (self.verdict.confidence, Some(Probability::ZERO)),
        };
        Verdict {
            label,
            confidence,
            probability,
            broken: self.verdict.broken,
            leans: None,
            reasons: [reason]
                .into_iter()
                .chain(real)
                .chain(doubts.cloned())
                .collect(),
        }
    }

    /// The verdict on a build whose builder was failing this way already.
    fn already_failing(&self) -> Verdict {
        let (history, symptom) = (self.cause.history, self.episode.symptom);
        let (builder, since) = (
            &history.builders[self.streak.builder].name,
            self.streak.first.number,
        );
        let (label, confidence, caused, text) = match symptom.weak && !symptom.is_machine_trouble()
        {
            true => (
                Label::Unknown,
                Confidence::Low,
                EVEN,
                format!(
                    "{builder} has failed since build {since}, but the log shows too little to tell whether in the same way."
                ),
            ),
            false => (
                Label::Preexisting,
                Confidence::High,
                RULED_OUT,
                format!(
                    "{builder} has failed in the same way since build {since}, before this build's changes."
                ),
            ),
        };
        let opening = history.cite(self.streak.builder, self.streak.first);
        let reason = Reason::new("already_failing", label, text).citing([opening]);
        let mut verdict = Verdict::because(reason, confidence)
            .with_odds(caused, self.assessment.broken_given(self.ruling));
        verdict.reasons.extend(self.renamed(label));
        verdict
            .reasons
            .extend(self.ruling.into_iter().flat_map(|it| it.verdict().reasons));
        verdict
    }

    fn renamed(&self, supports: Label) -> Option<Reason> {
        let opening = (self.cause.history).cite(self.streak.builder, self.streak.first);
        let text = "The test was renamed while it was failing, and its message is the same.";
        self.is_renamed
            .then(|| Reason::new("renamed", supports, text).citing([opening]))
    }
}
