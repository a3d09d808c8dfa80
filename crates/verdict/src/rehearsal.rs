//! Replays incidents from first sight, forcing each deciding build. What later builds showed gives its result.

use botwatch_domain::{BuildNumber, CauseId, ChangeRef, FailureId, Label, Outcome, Purpose, Span};

use crate::assessment::Assessed;
use crate::cause::Cause;
use crate::code::Place;
use crate::deciding::{Choice, MOST_FORCED_BUILDS};
use crate::episode::EpisodeIx;
use crate::history::{Build, BuilderIx, ChangeIx, Failure, History, Sightings};
use crate::incident::{self, Incident};
use crate::snapshot::Snapshot;
use crate::time::Time;

/// How one incident would have gone.
pub struct Rehearsal {
    /// When its first failure became known.
    pub began: Time,
    /// What it turned out to be. If that is not known, only its first forced build can be told.
    pub truth: Option<Truth>,
    pub builds: Vec<Choice>,
    /// What the engine concluded after those builds.
    pub conclusion: Option<Truth>,
}

/// An answer that leaves nothing open.
#[derive(Clone, Debug, PartialEq)]
pub enum Truth {
    Culprit(ChangeRef),
    External,
    /// A flake, or trouble with a machine.
    Chance,
}

impl Rehearsal {
    /// Whether the conclusion is the truth. `None` unless there are both.
    pub fn is_right(&self) -> Option<bool> {
        Some(match (self.conclusion.as_ref()?, self.truth.as_ref()?) {
            (Truth::Culprit(named), Truth::Culprit(culprit)) => named.is(culprit),
            (conclusion, truth) => conclusion == truth,
        })
    }
}

impl Truth {
    fn of(incident: &Incident) -> Option<Self> {
        match incident.verdict.label {
            Label::Real => incident.culprit.clone().map(Self::Culprit),
            Label::External => Some(Self::External),
            Label::Flaky | Label::Infra => Some(Self::Chance),
            Label::Unknown | Label::Preexisting => None,
        }
    }
}

/// An incident's first failure, with the incident as it looked then.
struct Case {
    failure: Failure,
    began: Time,
    truth: Option<Truth>,
    at_first_sight: Incident,
}

/// Rehearses the incidents that began in `span`, with the builds that `may_force` allows. `history` is left as it was.
pub fn rehearse(
    history: &mut History,
    sightings: &Sightings,
    span: Span<CauseId, Time>,
    may_force: impl Fn(&Choice) -> bool,
) -> Vec<Rehearsal> {
    let cases = cases(history, sightings, span);
    let rehearse_case = |case: Case| {
        let mut stage = Stage::new(history, sightings, &case);
        let (mut incident, mut builds) = (case.at_first_sight, Vec::new());
        while let Some(choice) = incident
            .deciding_build
            .iter()
            .flat_map(|it| &it.choices)
            .find(|it| may_force(it))
            && builds.len() < MOST_FORCED_BUILDS
        {
            builds.push(choice.clone());
            let Some(truth) = &case.truth else { break };
            stage.force(choice, truth);
            incident = stage.incident(span.of);
        }
        Rehearsal {
            began: case.began,
            truth: case.truth,
            builds,
            conclusion: Truth::of(&incident),
        }
    };
    cases.into_iter().map(rehearse_case).collect()
}

fn cases(history: &History, sightings: &Sightings, span: Span<CauseId, Time>) -> Vec<Case> {
    let cause = Cause::new(span.of, history, sightings);
    let snapshot = Snapshot::new(&cause, Time::MAX);
    let now = Assessed::new(&snapshot);
    let case = |episodes: Vec<EpisodeIx>| {
        let (root, episode) = (episodes[0], &now.episodes[episodes[0]]);
        let first = episode.streaks.iter().min_by_key(|it| it.first.finished)?;
        let is_new = episode.is_confirmed() && first.good_before.is_some();
        let began = first
            .first
            .finished
            .filter(|it| is_new && (span.first..=span.last).contains(it))?;
        let then = now.earlier(first.opening(), began);
        let index = then.place(first.opening()).0;
        Some(Case {
            failure: cause.failed[first.opening()].failures[0].clone(),
            began,
            truth: Truth::of(&Incident::of_episode(&now, root)),
            at_first_sight: Incident::of_episode(&Assessed::new(&then), index),
        })
    };
    incident::group(&now).filter_map(case).collect()
}

/// A history with made-up forced builds, which are taken out again when it is dropped. They take no time, so that
/// no other build comes to their help.
struct Stage<'h> {
    history: &'h mut History,
    real_builds: Vec<(BuilderIx, Vec<Build>)>,
    real_sightings: &'h Sightings,
    made_up: Vec<Failure>,
    failure: Failure,
    time: Time,
}

impl<'h> Stage<'h> {
    fn new(history: &'h mut History, real_sightings: &'h Sightings, case: &Case) -> Self {
        Self {
            history,
            real_builds: Vec::new(),
            real_sightings,
            made_up: Vec::new(),
            failure: case.failure.clone(),
            time: case.began,
        }
    }

    fn force(&mut self, choice: &Choice, truth: &Truth) {
        let (builder, nth) = self
            .history
            .find(self.failure.build)
            .expect("the case was found in it");
        let failed = self.history.builders[builder].builds[nth].clone();
        let place_of = |name: &ChangeRef| -> Option<Place> {
            let mut commits = self.history.commits.iter().rev();
            let is_it = |change: ChangeIx| self.history.changes[change].name.is(name);
            let found =
                commits.find(|(_, it)| failed.codebases.contains(&it.branch) && is_it(it.change));
            found.map(|it| *it.0)
        };
        let head = place_of(&choice.commit);
        let has_failed = match truth {
            Truth::Culprit(culprit) => place_of(culprit).is_some_and(|it| Some(it) <= head),
            Truth::External => true,
            Truth::Chance => false,
        };
        let builder = self
            .history
            .builders
            .position(|it| it.name == choice.builder)
            .unwrap_or(builder);
        let mut builds = self.history.builders[builder].builds.raw.clone();
        builds.sort_by_key(|build| (build.started, build.number));
        self.real_builds.push((builder, builds.clone()));

        let id = self.history.made_up_build_id();
        let forced = Build {
            id,
            number: BuildNumber::new(-id.0),
            started: self.time,
            finished: Some(self.time),
            outcome: if has_failed {
                Outcome::Failed
            } else {
                Outcome::Passed
            },
            failures: failed.failures * u32::from(has_failed),
            purpose: Purpose::Forced,
            head,
            blamed: None,
            ..failed
        };
        builds.insert(builds.partition_point(|it| it.started <= self.time), forced);
        self.history.set_builds(builder, builds);
        self.made_up.extend(has_failed.then(|| Failure {
            id: FailureId(id.0),
            build: id,
            ..self.failure.clone()
        }));
    }

    fn incident(&self, id: CauseId) -> Incident {
        let mut sightings = self.real_sightings.clone();
        sightings.failures.extend(self.made_up.iter().cloned());
        let cause = Cause::new(id, self.history, &sightings);
        let snapshot = Snapshot::new(&cause, self.time);
        let failed = cause
            .failed
            .position(|it| it.build.id == self.failure.build);
        let index = snapshot
            .place(failed.expect("the case was found among them"))
            .0;
        Incident::of_episode(&Assessed::new(&snapshot), index)
    }
}

impl Drop for Stage<'_> {
    fn drop(&mut self) {
        while let Some((builder, builds)) = self.real_builds.pop() {
            self.history.set_builds(builder, builds);
        }
    }
}
