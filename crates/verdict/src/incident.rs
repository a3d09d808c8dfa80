//! Episodes as people think of them: one cause, from first failure to recovery.

use std::collections::BTreeMap;
use std::sync::Arc;

use botwatch_domain::{BuildId, BuilderId, ChangeRef, IncidentState, Label, Probability};
use index_vec::IndexVec;
use serde::{Deserialize, Serialize};

use crate::assessment::Assessed;
use crate::cause::{Cause, Neighbour};
use crate::code::Code;
use crate::deciding::{DecidingBuild, deciding_build};
use crate::disabled::Disabled;
use crate::ending::Ending;
use crate::episode::EpisodeIx;
use crate::history::{Build, History, Remedy};
use crate::judgement::Verdicts;
use crate::lineup::Ranked;
use crate::ruling::Ruling;
use crate::streak::Streak;
use crate::surroundings::{Differences, Surroundings, needs_explaining};
use crate::time::Time;
use crate::verdict::Verdict;

/// An incident names this many of its suspects.
const NAMED_SUSPECTS: usize = 10;

/// One cause, from its first failure to recovery.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Incident {
    /// Whether something is really broken, whoever broke it. It is never `Preexisting`.
    pub verdict: Verdict,
    pub state: IncidentState,
    pub ended_at: Option<Time>,
    /// Named only where the evidence singles one change out.
    pub culprit: Option<ChangeRef>,
    /// The likeliest of the changes that every affected builder's range holds, likeliest first.
    pub suspects: Vec<NamedSuspect>,
    /// How many changes those ranges hold in common.
    pub suspect_count: usize,
    /// The newest commit that an affected builder built without the failure.
    pub last_good: Option<ChangeRef>,
    /// The oldest commit that a builder built with it.
    pub first_bad: Option<ChangeRef>,
    /// The change that ended it.
    pub remedy: Option<Remedy>,
    /// The build that would tell most, while the incident is undecided.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deciding_build: Option<DecidingBuild>,
    /// It ended only because its test no longer ran. It then has no remedy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub disabled: Option<Disabled>,
    /// What changed besides the code when it began. A flake has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub differences: Option<Differences>,
    /// The branch that it is on, unless that is the main one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// Only mail tells of it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub from_mail: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NamedSuspect {
    pub change: ChangeRef,
    /// That it made the break.
    #[serde(default)]
    pub probability: Option<Probability>,
    /// What singles it out, as a sentence.
    pub why: Option<String>,
}

/// An incident on one builder: builds in a row, and the nearest that are free of the cause.
#[derive(Debug)]
pub struct IncidentStreak {
    pub builder: BuilderId,
    pub good_before: Option<BuildId>,
    pub first: BuildId,
    pub last: BuildId,
    pub good_after: Option<BuildId>,
    /// Its builds that the engine was told of one by one, and how many builds it has in all.
    pub builds: Vec<BuildId>,
    pub length: usize,
    /// When `first` finished.
    pub began: Option<Time>,
    /// When `good_after` finished.
    pub ended: Option<Time>,
}

impl Incident {
    /// The verdicts on the culprit, given those on the first builds that held it, if they failed so.
    ///
    /// A break can surface only in a later build, as when an incremental build hides it. The culprit
    /// is to blame all the same, unless a person ruled otherwise.
    pub fn on_culprit(&self, in_its_builds: Option<Verdicts>) -> Verdicts {
        match in_its_builds {
            Some(own) if own.label() == Label::Real || own.current.is_ruling() => own,
            Some(own) => Verdicts::new(Arc::clone(own.first()), self.verdict.clone(), None),
            None => Verdicts::unchanged(self.verdict.clone()),
        }
    }

    /// The first few of the changes that may have disabled its test.
    pub fn disablers(&self) -> &[ChangeRef] {
        self.disabled.as_ref().map_or(&[], |it| &it.by)
    }

    /// The changes that are still under suspicion, likeliest first.
    pub fn open_suspects(&self) -> &[NamedSuspect] {
        let is_settled = self.culprit.is_some() || self.verdict.label.clears();
        if is_settled { &[] } else { &self.suspects }
    }

    /// Describes an episode as an incident of its own.
    pub(crate) fn of_episode(snapshot: &Assessed, index: EpisodeIx) -> Self {
        Self::new(
            snapshot,
            index,
            &Vec::from_iter(&snapshot.episodes[index].streaks),
        )
    }

    /// Describes the incident that begins with the episode `root` and has these streaks.
    pub(crate) fn new(snapshot: &Assessed, root: EpisodeIx, streaks: &[&Streak]) -> Self {
        let (cause, history) = (snapshot.cause, snapshot.cause.history);
        let (episode, assessment) = (&snapshot.episodes[root], snapshot.assessment(root));
        let rulings = streaks
            .iter()
            .flat_map(|it| cause.rulings(it.opening(), snapshot.time));
        let ruling = rulings
            .chain(assessment.ruling_on_culprit)
            .max_by_key(|ruling| ruling.made);
        let mut verdict = ruling.map_or_else(|| assessment.verdict.clone(), Ruling::verdict);

        // A preexisting failure is a real break, but none of this episode's suspects made it.
        let suspects = match verdict.label.clears() {
            true => &[][..],
            false => &assessment.lineup.ranked,
        };
        let culprit = assessment
            .culprit(history, ruling)
            .filter(|_| verdict.label == Label::Real);
        verdict.label = verdict.label.of_cause();
        let ending = episode.ending.as_ref().filter(|_| verdict.label.is_break());
        let remedy = ending.and_then(|it| it.fix(cause));
        let (state, ended_at) = state(history, streaks, remedy.as_ref());

        let head = |build: &Build| history.head(build).map(|change| change.name.clone());
        let good = episode
            .streaks
            .iter()
            .filter_map(|streak| streak.good_before)
            .chain(episode.bisection.last_good().map(|it| it.build));
        let first_bad = episode.bisection.first_bad().map(|it| it.build);
        let named = |ranked: &Ranked| NamedSuspect {
            change: history.changes[ranked.suspect.change].name.clone(),
            probability: Some((assessment.broken_given(ruling) * ranked.share).into()),
            why: ranked.why(history),
        };
        let disabling = episode.ending.as_ref().and_then(Ending::disabling);
        let surroundings = Surroundings::of(history, episode);
        Self {
            disabled: disabling.map(|it| it.named(history)),
            differences: surroundings
                .filter(|_| needs_explaining(episode, verdict.label))
                .and_then(|it| it.differences()),
            verdict,
            state,
            ended_at,
            culprit: ruling
                .and_then(|ruling| ruling.culprit.clone())
                .or(culprit.map(|it| it.0)),
            suspects: suspects.iter().take(NAMED_SUSPECTS).map(named).collect(),
            suspect_count: if suspects.is_empty() {
                0
            } else {
                episode.suspect_count()
            },
            last_good: good
                .max_by(|a, b| history.code(a).order(&history.code(b)))
                .and_then(head),
            first_bad: head(first_bad.unwrap_or(episode.opening().first)),
            remedy,
            deciding_build: ruling
                .is_none()
                .then(|| deciding_build(snapshot, root))
                .flatten(),
            branch: episode.opening().first.branch.as_deref().map(str::to_owned),
            from_mail: !episode.is_confirmed(),
        }
    }
}

impl IncidentStreak {
    pub(crate) fn new(cause: &Cause, streak: &Streak) -> Self {
        Self {
            builder: cause.history.builders[streak.builder].id,
            good_before: streak.good_before.map(|build| build.id),
            first: streak.first.id,
            last: streak.last.id,
            good_after: streak.good_after().map(|build| build.id),
            builds: streak
                .failed
                .iter()
                .map(|&failed| cause.failed[failed].build.id)
                .collect(),
            length: streak
                .failed
                .iter()
                .map(|&it| 1 + cause.failed[it].repeats_before.map_or(0, |it| it.0.builds))
                .sum(),
            began: streak.first.finished,
            ended: streak.good_after().and_then(|build| build.finished),
        }
    }
}

/// The episodes of each incident. An episode that an earlier break explains belongs to that break's
/// incident. A proposal's belongs to none.
pub fn group(snapshot: &Assessed) -> impl Iterator<Item = Vec<EpisodeIx>> + use<> {
    let mut roots: IndexVec<EpisodeIx, EpisodeIx> = IndexVec::new();
    let mut incidents: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (index, episode) in snapshot.episodes.iter_enumerated() {
        let earlier = snapshot
            .earlier_break(index)
            .and_then(|_| snapshot.assessment(index).part_of);
        let root = earlier.map_or(index, |earlier| roots[earlier]);
        roots.push(root);
        if !episode.is_proposal() {
            incidents.entry(root).or_default().push(index);
        }
    }
    incidents.into_values()
}

/// How the incident stands and, if it is over, since when.
fn state(
    history: &History,
    streaks: &[&Streak],
    remedy: Option<&Remedy>,
) -> (IncidentState, Option<Time>) {
    let recoveries = || streaks.iter().filter_map(|streak| streak.good_after());
    let remedied = remedy.and_then(|remedy| remedy.landed_at);
    let first_good = recoveries()
        .map(|good| history.code(good))
        .min_by(Code::order);
    let fixed_from = remedy.and_then(Remedy::code).or(first_good);
    let still_red = streaks
        .iter()
        .filter(|streak| matches!(streak.after, Neighbour::NotYet));
    match (
        still_red.map(|streak| streak.bad_until).max_by(Code::order),
        fixed_from,
    ) {
        (Some(newest), Some(fixed)) if newest < fixed => (IncidentState::CatchingUp, None),
        (Some(_), _) => (IncidentState::Open, None),
        (None, Some(_)) => {
            let last_recovery = recoveries().filter_map(|good| good.finished).max();
            (IncidentState::Over, last_recovery.or(remedied))
        }
        (None, None) => {
            let green_by = streaks.iter().map(|streak| streak.green_by?.finished);
            match green_by.collect::<Option<Vec<_>>>() {
                Some(times) => (IncidentState::Over, times.into_iter().max()),
                None => (IncidentState::Unobserved, None),
            }
        }
    }
}
