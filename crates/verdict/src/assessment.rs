//! Puts the two questions together, and gives an episode its label.

use std::cell::OnceCell;
use std::ops::Deref;

use botwatch_domain::{ChangeRef, Confidence, Label};
use index_vec::IndexVec;

use crate::cause::Neighbour;
use crate::earlier_break::unended_before;
use crate::episode::{Episode, EpisodeIx};
use crate::evidence::{Fact, describe_touch, facts};
use crate::history::History;
use crate::lesson::LabOdds;
use crate::lineup::{Background, Lineup, Ranked};
use crate::lone_worker;
use crate::machine;
use crate::model::{BLAME, CLEAR, Score, confidence, probability_of, stated};
use crate::record::Record;
use crate::ruling::Ruling;
use crate::snapshot::Snapshot;
use crate::streak::Streak;
use crate::surroundings::Surroundings;
use crate::verdict::{Reason, Source, UNDECIDED, UNSEEN_CODE, VAIN_REVERT, Verdict};

/// A fact that changes the logarithm of the odds by less than this is not worth a sentence.
const NEGLIGIBLE: f64 = 0.25;
/// An unknown verdict leans one way once that way has this probability.
const LEANS: f64 = 0.65;
/// The probability of what a rule rules out. Logs can mislead, so it is not zero.
pub const RULED_OUT: f64 = 0.01;

pub struct Assessment<'a> {
    /// Did one of the episode's suspects cause it? The label is `Real` for any break that they may have made,
    /// even if no suspect stands out.
    pub verdict: Verdict,
    /// The probability that something is broken.
    pub broken: f64,
    /// What gave that probability. It is `None` where a rule decided.
    pub score: Option<Score>,
    /// It is empty where a failure is noise, and nobody has ruled otherwise.
    pub lineup: Lineup<'a>,
    /// The break on older code that this episode is part of.
    pub part_of: Option<EpisodeIx>,
    /// The newest ruling that names a culprit for any of the episode's failures. It speaks for them all.
    pub ruling_on_culprit: Option<&'a Ruling>,
}

impl Assessment<'_> {
    /// The probability that something is broken. A person's ruling answers that question for good.
    pub fn broken_given(&self, ruling: Option<&Ruling>) -> f64 {
        match ruling.map(|it| it.label) {
            None | Some(Label::Unknown) => self.broken,
            Some(label) => label.is_break().into(),
        }
    }

    /// The change to blame by name, with the probability that it caused the failure.
    ///
    /// The commits that one pull request brought can be blamed together. A person who rules a break `real` rules
    /// out a cause outside the code.
    pub fn culprit(&self, history: &History, ruling: Option<&Ruling>) -> Option<(ChangeRef, f64)> {
        let name = |suspect: &Ranked| &history.changes[suspect.suspect.change].name;
        let by_suspects = match ruling.filter(|it| it.label == Label::Real) {
            Some(_) => self.lineup.suspects_share().recip(),
            None => self.broken,
        };
        let likeliest = self.lineup.ranked.first()?;
        let commit = (name(likeliest).clone(), by_suspects * likeliest.share);
        let pull = name(likeliest).pr.map(|pr| {
            let commits = self
                .lineup
                .ranked
                .iter()
                .filter(|it| name(it).pr == Some(pr));
            (
                ChangeRef::pull(pr),
                by_suspects * commits.map(|it| it.share).sum::<f64>(),
            )
        });
        [commit].into_iter().chain(pull).find(|it| it.1 >= BLAME)
    }
}

/// A snapshot, with the assessment of each episode. An assessment is made when it is first asked for.
pub struct Assessed<'a> {
    snapshot: &'a Snapshot<'a>,
    assessments: IndexVec<EpisodeIx, OnceCell<Box<Assessment<'a>>>>,
}

impl<'a> Deref for Assessed<'a> {
    type Target = Snapshot<'a>;

    fn deref(&self) -> &Self::Target {
        self.snapshot
    }
}

impl<'a> Assessed<'a> {
    pub fn new(snapshot: &'a Snapshot<'a>) -> Self {
        let assessments = snapshot.episodes.iter().map(|_| OnceCell::new()).collect();
        Self {
            snapshot,
            assessments,
        }
    }

    pub fn snapshot(&self) -> &'a Snapshot<'a> {
        self.snapshot
    }

    pub fn assessment(&self, index: EpisodeIx) -> &Assessment<'a> {
        self.assessments[index].get_or_init(|| Box::new(self.assess(index)))
    }

    fn assess(&self, index: EpisodeIx) -> Assessment<'a> {
        let (cause, episode) = (self.snapshot.cause, &self.snapshot.episodes[index]);
        let record = Record::of(self.snapshot, index);
        let by_rule = |reason, broken: f64, part_of| Assessment {
            verdict: Verdict::because(reason, Confidence::High).with_odds(RULED_OUT, broken),
            broken,
            score: None,
            lineup: self.lineup(
                index,
                Background {
                    flake_rate: record.flake_rate(),
                    ..Background::default()
                },
                0.0,
            ),
            part_of,
            ruling_on_culprit: self.snapshot.ruling(index, |it| it.culprit.is_some()),
        };
        let at_fault = machine::at_fault(cause, episode, &record);
        if let Some(reason) = at_fault.or_else(|| lone_worker::at_fault(self.snapshot, index)) {
            return by_rule(reason, RULED_OUT, None);
        }
        match self.earlier_break(index) {
            Some((earlier, streak)) if episode.is_proposal() => {
                let label = self.label_as_part_of(earlier);
                let reason =
                    Fact::FailingBefore(streak).reason(label, cause.history, episode, &record);
                by_rule(reason, self.assessment(earlier).broken, Some(earlier))
            }
            earlier => self.weigh(index, &record, earlier),
        }
    }

    /// The break that began on older code than an episode, and had not ended there. A proposal is judged against
    /// its base, so for a proposal it is enough that the branch is red and not known to be flaking.
    pub fn earlier_break(&self, index: EpisodeIx) -> Option<(EpisodeIx, &'a Streak<'a>)> {
        let is_proposal = self.episodes[index].is_proposal();
        unended_before(self.snapshot, index).find(|&(earlier, streak)| {
            let assessment = self.assessment(earlier);
            match assessment.verdict.label {
                Label::Unknown => is_proposal && matches!(streak.after, Neighbour::NotYet),
                label => label.is_break() && (is_proposal || assessment.part_of.is_none()),
            }
        })
    }

    fn label_as_part_of(&self, earlier: EpisodeIx) -> Label {
        match self.assessment(earlier).verdict.label {
            Label::External => Label::External,
            _ => Label::Preexisting,
        }
    }

    /// Most episodes are noise, and their suspects need no ranking.
    fn lineup(&self, index: EpisodeIx, background: Background, broken: f64) -> Lineup<'a> {
        let (cause, episode) = (self.snapshot.cause, &self.snapshot.episodes[index]);
        match broken > CLEAR
            || self
                .snapshot
                .ruling(index, |it| !it.label.clears())
                .is_some()
        {
            true => Lineup::new(cause, episode, background, self.time),
            false => Lineup::default(),
        }
    }

    fn weigh(
        &self,
        index: EpisodeIx,
        record: &Record,
        earlier: Option<(EpisodeIx, &'a Streak<'a>)>,
    ) -> Assessment<'a> {
        let (cause, episode) = (self.snapshot.cause, &self.snapshot.episodes[index]);
        // Lessons come from a few failures at a time, in commits that were mostly tested before they landed.
        let lab = match episode.is_proposal() || episode.began_with_many() {
            true => LabOdds::default(),
            false => cause
                .history
                .lessons
                .odds_at(episode.opening().first.started),
        };
        let mut facts = facts(cause.history, episode, record, lab, self.time);
        facts.extend(earlier.map(|it| {
            (
                Fact::FailingBefore(it.1),
                Score::stated(stated::FRESH_BREAK),
            )
        }));
        let score: Score = facts.iter().map(|it| it.1.clone()).sum();
        let broken = probability_of(score.total());
        let background = Background {
            lab,
            has_earlier_break: earlier.is_some(),
            flake_rate: record.flake_rate(),
        };
        let lineup = self.lineup(index, background, broken);
        let by_suspects = match episode.on_unchanged_code() {
            Some(_) => 0.0,
            None => broken * lineup.suspects_share(),
        };

        let part_of = earlier
            .map(|it| it.0)
            .filter(|_| broken > CLEAR && by_suspects <= CLEAR);
        let noise = if episode.symptom.is_machine_trouble() {
            Label::Infra
        } else {
            Label::Flaky
        };
        let (label, sureness) = match part_of {
            _ if broken <= CLEAR => (noise, 1.0 - broken),
            Some(earlier) => (self.label_as_part_of(earlier), 1.0 - by_suspects),
            None if broken < BLAME => (Label::Unknown, 0.0),
            None if by_suspects <= CLEAR => (Label::External, broken - by_suspects),
            None => (Label::Real, broken),
        };
        let as_break = match label {
            _ if label.is_break() => label,
            _ if lineup.outside_share > 0.5 => Label::External,
            _ => Label::Real,
        };
        let leans = match () {
            () if label != Label::Unknown => None,
            () if broken >= LEANS => Some(as_break),
            () => (1.0 - broken >= LEANS).then_some(noise),
        };

        let tell = |(fact, score): &(Fact, Score)| {
            let mut weight = score.total();
            let supports = match fact {
                // Whatever this says of a break, it says more of where a break came from.
                Fact::NoNewCode | Fact::Bisected if label.is_break() => {
                    weight = f64::INFINITY;
                    label
                }
                Fact::FailingBefore(_) if !label.clears() => Label::Preexisting,
                Fact::NoNewCode => noise,
                Fact::Bisected if episode.bisection.contradiction().is_some() => noise,
                Fact::Touches(suspect) if !suspect.touch.is_near() => noise,
                _ if weight < 0.0 => noise,
                _ => as_break,
            };
            let is_told = weight.abs() >= NEGLIGIBLE
                || matches!(
                    fact,
                    Fact::LabOdds(..)
                        | Fact::Touches(_)
                        | Fact::Ended(_)
                        | Fact::NoNewCode
                        | Fact::Bisected
                        | Fact::CameAndWent
                );
            is_told.then(|| {
                (
                    fact.reason(supports, cause.history, episode, record),
                    weight.abs(),
                )
            })
        };
        let mut told = Vec::from_iter(facts.iter().filter_map(tell));
        told.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut reasons = Vec::from_iter(told.into_iter().map(|it| it.0));
        reasons.splice(0..0, machine::in_log(cause, episode));
        if broken > CLEAR {
            let mut against_suspects = against_suspects(cause.history, episode, &lineup);
            against_suspects.retain(|new| reasons.iter().all(|known| known.text != new.text));
            reasons.splice(0..0, against_suspects);
        }
        reasons.sort_by_key(|reason| reason.supports != label);
        if label == Label::Unknown {
            reasons.insert(0, why_unknown(cause.history, episode, record));
        }
        let verdict = Verdict {
            label,
            confidence: confidence(sureness),
            probability: Some(by_suspects.into()),
            broken: Some(broken.into()),
            leans,
            reasons,
        };
        Assessment {
            verdict,
            broken,
            score: Some(score),
            lineup,
            part_of,
            ruling_on_culprit: self.snapshot.ruling(index, |it| it.culprit.is_some()),
        }
    }
}

/// The reasons to think that a suspect did not make a break, or that none did.
fn against_suspects(history: &History, episode: &Episode, lineup: &Lineup) -> Vec<Reason> {
    let mut reasons = Vec::new();
    let (opening, is_outside_likely) = (episode.opening(), lineup.outside_share > 1.0 - BLAME);
    let build = || [history.cite(opening.builder, opening.first)];
    if episode.may_have_unseen_code() {
        let text = match episode.missed_commits() {
            0 => "The master does not show whether this build had a patch on top of its commit.",
            _ => {
                "The master has a commit here that botwatch could not read, so a suspect may be missing."
            }
        };
        reasons.push(Reason::new(UNSEEN_CODE, Label::Unknown, text).citing(build()));
    }
    reasons.extend(Surroundings::of(history, episode).and_then(|it| it.reason()));
    if is_outside_likely && episode.symptom.in_dependency {
        let text = "The error is inside an installed dependency.";
        reasons.push(Reason::new("in_dependency", Label::External, text).citing(build()));
    }
    let likeliest = lineup.ranked.first().map(|it| it.suspect);
    if let Some(suspect) = likeliest.filter(|it| is_outside_likely && it.vain_revert.is_none()) {
        let (kind, text) = describe_touch(history, suspect.change, &suspect.touch);
        let change = &history.changes[suspect.change];
        let reason =
            Reason::new(kind, Label::External, text).citing([Source::Files(change.name.clone())]);
        reasons.extend((!suspect.touch.is_near() && !change.files.is_empty()).then_some(reason));
    }
    if let Some((suspect, vain)) = episode
        .suspects
        .iter()
        .find_map(|it| Some((it, it.vain_revert?)))
    {
        let text = format!(
            "{} was reverted by {}, and {} still failed in the same way.",
            history.changes[suspect.change].name,
            vain.revert.change,
            history.builders[vain.builder].name
        );
        let revert = Source::Change(vain.revert.change.clone());
        reasons.push(Reason::new(VAIN_REVERT, Label::Preexisting, text).citing([revert]));
    }
    reasons
}

fn why_unknown(history: &History, episode: &Episode, record: &Record) -> Reason {
    let is_alone = episode.streaks.len() == 1 && record.flakes.is_empty();
    let text = if episode.began().is_none() {
        "The report has no date, so it cannot be compared with other builds."
    } else if episode.symptom.weak {
        "The log shows too little to tell this failure from others."
    } else if is_alone {
        "No other builder or change is known to have failed in this way."
    } else {
        "The evidence so far does not decide."
    };
    let opening = history.cite(episode.opening().builder, episode.opening().first);
    Reason::new(UNDECIDED, Label::Unknown, text).citing([opening])
}
