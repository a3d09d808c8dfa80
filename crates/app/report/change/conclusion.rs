//! What a change's answer comes to, and what has been done about it.

use std::collections::BTreeSet;

use botwatch_domain::{BuildRef, Confidence, IncidentState, Label, Relation};
use botwatch_parse::Failure;
use botwatch_verdict::Disabled;

use super::answer::ChangeAnswer;
use super::causes::BlamedCause;
use super::related::Related;
use crate::report::names::NamedChange;

/// The one thing to tell the change's author.
pub enum Finding<'a> {
    /// No failure is known, and no commit of the change either.
    NotLanded,
    /// No builder was observed building it.
    NotObserved,
    NotBuiltYet,
    PassedSoFar,
    Passed,
    /// It has not been merged, and its latest version passed wherever it was built.
    PassedAsProposed,
    /// A person says that it causes a crash, and no builder shows one.
    Reported {
        by: Option<&'a str>,
    },
    /// It made this many causes of failure. They hit this many builders in all.
    Broke {
        causes: usize,
        builders: usize,
        failure: Option<&'a Failure>,
    },
    Undecided,
    /// It is not decided whether anything is broken, but other changes are far likelier to have broken it.
    UnlikelySuspect,
    /// The pull request's base fails in the same way, and it is not decided why.
    FailsLikeItsBase,
    BrokenByAnother {
        /// Those that are known, and whether any of the breaks has none.
        culprits: Vec<&'a NamedChange>,
        has_unknown: bool,
        with_noise: bool,
    },
    /// Something outside the code changed, such as a dependency.
    BrokenFromOutside {
        with_noise: bool,
    },
    Flaky {
        with_worker_trouble: bool,
    },
    WorkerTrouble,
}

/// What has been done about what the change broke.
pub enum Repair<'a> {
    Relanded {
        revert: &'a NamedChange,
        reland: &'a NamedChange,
    },
    Reverted(&'a NamedChange),
    /// This was meant to fix it, but a builder still fails.
    Attempted(&'a NamedChange),
    Fixed(&'a NamedChange),
    /// A test that it broke no longer runs. The changes that disabled the test are of this repository.
    Disabled(&'a Disabled, &'a str),
    Recovered,
}

/// How the breaks stand that a pull request inherited from its base.
pub enum BaseState<'a> {
    StillBroken,
    FixedBy(&'a NamedChange),
    Recovered,
}

fn is_undecided(cause: &BlamedCause) -> bool {
    let incident = cause.incident.as_ref();
    incident.is_some_and(|it| it.stored.detail.verdict.label == Label::Unknown)
}

fn culprit(cause: &BlamedCause) -> Option<&NamedChange> {
    cause.incident.as_ref()?.culprit.as_ref()
}

impl ChangeAnswer {
    /// The causes that have the verdict's label.
    pub fn deciding(&self) -> impl Iterator<Item = &BlamedCause> {
        let label = self.mark().label();
        self.causes
            .iter()
            .filter(move |cause| Some(cause.verdicts.label()) == label)
    }

    /// Whether the verdict rests on builds that only mail tells of.
    pub fn is_from_mail(&self) -> bool {
        self.deciding().next().is_some() && self.deciding().all(|cause| !cause.confirmed)
    }

    /// A change that mail blames for a build has landed, even if no commit of it has been seen.
    pub fn has_landed(&self) -> bool {
        let mut builds = self.builds.iter();
        !self.subject.commits.is_empty() || builds.all(|it| !it.build.purpose.is_proposal())
    }

    /// Whether the verdict rests on a build of the pull request that was merged all the same.
    pub fn was_merged_over_failure(&self) -> bool {
        let is_deciding = |build: &BuildRef| self.deciding().any(|it| it.reference.build == *build);
        let mut builds = self.builds.iter().map(|it| &it.build);
        !self.subject.commits.is_empty()
            && builds.any(|it| it.purpose.is_proposal() && is_deciding(&it.name))
    }

    /// Whether every one of its failures is cleared with high confidence.
    pub fn is_surely_cleared(&self) -> bool {
        let mut verdicts = self.causes.iter().map(|cause| &cause.verdicts.current);
        verdicts.all(|it| it.label.clears() && it.confidence == Confidence::High)
    }

    /// The latest reland or backport that is or may be at fault, with its answer.
    pub fn failing_copy(&self) -> Option<(&Related, &Self)> {
        let copies = self.related.iter().filter(|it| it.inbound);
        let mut copies = copies.filter_map(|it| Some((it, it.answer.as_ref()?)));
        copies.rfind(|(_, answer)| {
            matches!(answer.finding(), Finding::Broke { .. } | Finding::Undecided)
        })
    }

    pub fn base_state(&self) -> BaseState<'_> {
        let has_ended = |cause: &BlamedCause| {
            let incident = cause.incident.as_ref();
            incident.is_some_and(|it| it.state() != IncidentState::Open)
        };
        let remedies = self
            .deciding()
            .filter_map(|it| it.incident.as_ref()?.remedy.as_ref());
        match remedies.max_by_key(|remedy| remedy.landed_at) {
            _ if !self.deciding().all(has_ended) => BaseState::StillBroken,
            Some(remedy) => BaseState::FixedBy(remedy),
            None => BaseState::Recovered,
        }
    }

    pub fn finding(&self) -> Finding<'_> {
        let Some(verdict) = &self.verdict else {
            return match (
                self.coverage.passed.len(),
                self.coverage.not_yet_built.len(),
            ) {
                (0, 0) if self.subject.commits.is_empty() => Finding::NotLanded,
                _ if self.subject.commits.is_empty() => Finding::PassedAsProposed,
                (0, 0) => Finding::NotObserved,
                (0, _) => Finding::NotBuiltYet,
                (_, 0) => Finding::Passed,
                _ => Finding::PassedSoFar,
            };
        };
        let has_milder = self.deciding().count() < self.causes.len();
        match (verdict.label, self.deciding().next()) {
            (Label::Real, None) => Finding::Reported {
                by: self.reporter.as_deref(),
            },
            (Label::Real, Some(first)) => Finding::Broke {
                causes: self.deciding().count(),
                builders: BTreeSet::from_iter(self.deciding().flat_map(|cause| &cause.affected))
                    .len(),
                failure: first.failure.as_ref().map(|found| &found.detail),
            },
            (Label::Unknown, _) => Finding::Undecided,
            _ if self
                .deciding()
                .any(|it| it.verdicts.current.is_unlikely_suspect()) =>
            {
                Finding::UnlikelySuspect
            }
            (Label::Preexisting, _) if !self.has_landed() && self.deciding().all(is_undecided) => {
                Finding::FailsLikeItsBase
            }
            (Label::Preexisting, _) => Finding::BrokenByAnother {
                culprits: {
                    let mut seen = BTreeSet::new();
                    self.deciding()
                        .filter_map(culprit)
                        .filter(|it| seen.insert(&it.name))
                        .collect()
                },
                has_unknown: self.deciding().any(|cause| culprit(cause).is_none()),
                with_noise: self.causes.iter().any(|it| it.verdicts.label().is_noise()),
            },
            (Label::External, _) => Finding::BrokenFromOutside {
                with_noise: has_milder,
            },
            (Label::Flaky, _) => Finding::Flaky {
                with_worker_trouble: has_milder,
            },
            (Label::Infra, _) => Finding::WorkerTrouble,
        }
    }

    pub fn repair(&self) -> Option<Repair<'_>> {
        let latest = |relation| {
            let mut related = self.related.iter();
            related
                .rfind(|it| it.inbound && it.relation == relation)
                .map(|it| &it.change)
        };
        let incidents = || self.deciding().filter_map(|cause| cause.incident.as_ref());
        let count = |state| incidents().filter(|it| it.state() == state).count();
        let fix = incidents()
            .find_map(|it| it.remedy.as_ref())
            .or(latest(Relation::Fixes));
        // An incident that was closed with its builders has not recovered.
        let closed = incidents().filter(|it| it.stored.retired_at.is_some());
        let over = count(IncidentState::Over) - closed.count();
        let disabled = incidents().find_map(|it| {
            Some(Repair::Disabled(
                it.stored.detail.disabled.as_ref()?,
                &it.stored.repo,
            ))
        });
        match (latest(Relation::Reverts), latest(Relation::Relands), fix) {
            (Some(revert), Some(reland), _) => Some(Repair::Relanded { revert, reland }),
            (Some(revert), None, _) => Some(Repair::Reverted(revert)),
            _ if disabled.is_some() => disabled,
            (None, _, Some(fix)) if count(IncidentState::Open) > 0 => Some(Repair::Attempted(fix)),
            (None, _, Some(fix)) => Some(Repair::Fixed(fix)),
            _ => (over > 0 && over == self.deciding().count()).then_some(Repair::Recovered),
        }
    }
}
