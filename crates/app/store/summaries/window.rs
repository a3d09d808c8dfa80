//! What a builder's latest builds add up to. Pure.

use std::collections::{BTreeMap, BTreeSet};

use botwatch_domain::{
    BranchId, BuildId, BuildNumber, BuilderId, BuilderState, CauseId, FailureId, Label, Mark,
    NoResult, PrNumber, Stage, Strip,
};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::build::WindowBuild;
use super::standing::{BranchOverview, Standing, standings};

/// A window holds at most this many builds, from at most this many days before the last pass.
pub const WINDOW_BUILDS: i64 = 300;
pub const WINDOW_DAYS: i32 = 30;

pub const STRIP_BUILDS: usize = 30;
pub const RECENT_BUILDS: usize = 48;
const MAX_PERIODS: i64 = 36;

/// What the counts of each period of a [`Chart`] are of. The stored chart and the API rest on this order.
pub const CHARTED: [Label; 6] = {
    use Label::*;
    [Real, Unknown, Preexisting, Flaky, Infra, External]
};

#[derive(Default)]
pub struct Window {
    pub builder_id: BuilderId,
    /// Its latest builds, oldest first. Those of proposals are among them only if it builds nothing else.
    pub builds: Vec<WindowBuild>,
    /// The failed builds before those, within the days. Without them a quick builder's flakes would seem to
    /// fail fewer builds than a slow one's.
    pub earlier: Vec<WindowBuild>,
}

/// What `builder_summaries` and `builder_overviews` take from the window.
#[derive(Serialize)]
pub struct Summary {
    builder_id: BuilderId,
    state: BuilderState,
    branch: Option<String>,
    states: BTreeMap<String, BuilderState>,
    last_build: Option<BuildId>,
    /// It was last green no later than this.
    #[serde(skip)]
    pub green_by: Option<DateTime<Utc>>,
    codebases: BTreeSet<BranchId>,
    strip: Strip,
    last_at: Option<DateTime<Utc>>,
    alarms: usize,
    false_alarms: usize,
    overview: Overview,
    /// Empty where it builds one branch.
    branches: BTreeMap<String, BranchOverview>,
}

/// What only the builder's own page shows of its latest builds.
#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Overview {
    /// How many builds it covers.
    pub builds: usize,
    /// The numbers and marks of the very latest, oldest first.
    #[schema(value_type = Vec<(String, Mark)>)]
    pub recent: Vec<(BuildNumber, Mark)>,
    /// The share of the time for which the builder was red, where passes are known.
    pub time_red: Option<f64>,
    pub chart: Option<Chart>,
    pub workers: Vec<WorkerRecord>,
    /// Why its newest build has no result, if it has none.
    #[serde(default)]
    pub no_result: Option<NoResult>,
    /// How it stands on the other branches that it builds.
    #[serde(default)]
    pub other_branches: Vec<(String, BuilderState)>,
}

/// Failed builds over time.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Chart {
    pub start: DateTime<Utc>,
    pub period_seconds: i64,
    /// For each period: real, unknown, preexisting, flaky, infra and external.
    pub periods: Vec<Vec<u16>>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[schema(as = Worker)]
pub struct WorkerRecord {
    pub name: String,
    pub passed: u16,
    pub failed: u16,
    /// The builds that have no result because the worker went away.
    #[serde(default)]
    pub lost: u16,
    /// The failed builds that were put down to the worker.
    pub infra: u16,
}

/// A row of `builder_causes`.
#[derive(Default, Serialize)]
pub struct BuilderCause {
    builder_id: BuilderId,
    pub cause: CauseId,
    failure_id: FailureId,
    last_at: DateTime<Utc>,
    builds: usize,
    flakes: usize,
    blamed: BTreeSet<PrNumber>,
    runs: usize,
    hits: usize,
    /// Its latest failure that was judged flaky.
    flake_id: Option<FailureId>,
    flaked_at: Option<DateTime<Utc>>,
    /// The observed builds that it failed as a real break. They had no chance to flake.
    #[serde(skip)]
    broken: usize,
    #[serde(skip)]
    least_stage: Option<Stage>,
}

/// A row of `builder_flakes`.
#[derive(Serialize)]
pub struct BuilderFlake<'a> {
    builder_id: BuilderId,
    cause: CauseId,
    at: DateTime<Utc>,
    branch: &'a str,
    pr: Option<PrNumber>,
}

impl Window {
    pub fn flakes(&self) -> impl Iterator<Item = BuilderFlake<'_>> {
        let builds = self.earlier.iter().chain(&self.builds);
        builds
            .filter(|build| !build.purpose.is_proposal())
            .flat_map(|build| {
                build
                    .failures
                    .iter()
                    .filter(|it| it.is_flake())
                    .map(|failure| BuilderFlake {
                        builder_id: self.builder_id,
                        cause: failure.cause,
                        at: build.sort_at,
                        branch: build.branch.as_deref().unwrap_or_default(),
                        pr: build.pr,
                    })
            })
    }

    pub fn summary(&self) -> Summary {
        let standings = standings(&self.builds);
        let (home, others) = (standings.first(), standings.get(1..).unwrap_or_default());
        let telling = || home.into_iter().flat_map(Standing::telling);
        let green = telling()
            .rfind(|build| build.mark == Mark::Passed)
            .or(self.builds.first());
        let other = |it: &Standing| Some((it.branch?.to_owned(), it.state()));
        let alarms = Vec::from_iter(standings.iter().flat_map(Standing::alarms));
        let strip = self.latest(STRIP_BUILDS).iter().map(|build| build.mark);
        let recent = self.latest(RECENT_BUILDS).iter();
        Summary {
            builder_id: self.builder_id,
            state: home.map_or(BuilderState::Unobserved, Standing::state),
            branch: home.and_then(|home| home.branch).map(str::to_owned),
            states: standings
                .iter()
                .map(|it| (it.branch.unwrap_or_default().to_owned(), it.state()))
                .collect(),
            last_build: home.and_then(Standing::newest).map(|build| build.id),
            green_by: green.map(|build| build.sort_at),
            codebases: self
                .builds
                .iter()
                .flat_map(|build| &build.codebases)
                .copied()
                .collect(),
            strip: Strip(strip.collect()),
            last_at: self.builds.iter().filter_map(|build| build.known_at).max(),
            alarms: alarms.len(),
            false_alarms: alarms.iter().filter(|mark| mark.is_false_alarm()).count(),
            overview: Overview {
                builds: self.builds.len(),
                recent: recent.map(|build| (build.number, build.mark)).collect(),
                time_red: home.and_then(Standing::time_red),
                chart: self.chart(),
                workers: self.workers(),
                no_result: home.and_then(Standing::no_result),
                other_branches: others.iter().filter_map(other).collect(),
            },
            branches: (standings.iter().filter(|_| !others.is_empty()))
                .map(|it| (it.branch.unwrap_or_default().to_owned(), it.overview()))
                .collect(),
        }
    }

    pub fn causes(&self) -> impl Iterator<Item = BuilderCause> {
        let mut causes = BTreeMap::<CauseId, BuilderCause>::new();
        for (nth, build) in self.earlier.iter().chain(&self.builds).enumerate() {
            if build.purpose.is_proposal() {
                continue;
            }
            let is_recent = nth >= self.earlier.len();
            for failure in build
                .failures
                .iter()
                .filter(|failure| is_recent || failure.label == Label::Flaky)
            {
                let cause = causes.entry(failure.cause).or_insert_with(|| BuilderCause {
                    builder_id: self.builder_id,
                    cause: failure.cause,
                    least_stage: build.stage,
                    ..BuilderCause::default()
                });
                cause.failure_id = failure.id;
                cause.last_at = build.sort_at;
                cause.builds += usize::from(is_recent);
                cause.least_stage = cause.least_stage.min(build.stage);
                if failure.is_flake() {
                    (cause.flake_id, cause.flaked_at) = (Some(failure.id), Some(build.sort_at));
                    cause.flakes += 1;
                    cause.blamed.extend(build.pr);
                    cause.hits += usize::from(is_recent && build.confirmed);
                } else if failure.label.of_cause().is_break() {
                    cause.broken += usize::from(build.confirmed && build.mark != Mark::Void);
                }
            }
        }
        causes.into_values().map(|mut cause| {
            let could_show = |build: &&WindowBuild| build.reached(cause.least_stage);
            if cause.flakes > 0 {
                cause.runs = self.observed().filter(could_show).count() - cause.broken;
            }
            cause
        })
    }

    fn latest(&self, count: usize) -> &[WindowBuild] {
        &self.builds[self.builds.len().saturating_sub(count)..]
    }

    fn telling(&self) -> impl DoubleEndedIterator<Item = &WindowBuild> {
        self.builds.iter().filter(|build| build.mark != Mark::Void)
    }

    /// Mail shows failures alone, so only what Buildbot gave may count towards a rate.
    pub(super) fn observed(&self) -> impl Iterator<Item = &WindowBuild> {
        self.telling().filter(|build| build.confirmed)
    }

    fn chart(&self) -> Option<Chart> {
        let dated = || self.builds.iter().filter(|build| build.known_at.is_some());
        let first = dated().next()?.sort_at.timestamp();
        let last = dated().next_back()?.sort_at.timestamp();
        let count = |period: i64| last.div_euclid(period) - first.div_euclid(period) + 1;
        let mut choices = [1, 3, 6, 12, 24, 7 * 24]
            .into_iter()
            .map(|hours| hours * 3600);
        let period = choices.find(|&period| count(period) <= MAX_PERIODS)?;
        let start = first.div_euclid(period) * period;
        let mut periods = vec![vec![0; CHARTED.len()]; count(period) as usize];
        for build in dated() {
            let counts = &mut periods[((build.sort_at.timestamp() - start) / period) as usize];
            for (count, label) in counts.iter_mut().zip(CHARTED) {
                *count += u16::from(build.mark == label.into());
            }
        }
        Some(Chart {
            start: DateTime::from_timestamp(start, 0)?,
            period_seconds: period,
            periods,
        })
    }

    fn workers(&self) -> Vec<WorkerRecord> {
        let mut workers = BTreeMap::<&str, WorkerRecord>::new();
        for build in &self.builds {
            let Some(name) = &build.worker else { continue };
            let worker = workers.entry(name).or_insert_with(|| WorkerRecord {
                name: name.clone(),
                ..WorkerRecord::default()
            });
            worker.passed += u16::from(build.mark == Mark::Passed);
            worker.failed += u16::from(build.mark.is_failure());
            worker.lost += u16::from(build.no_result == Some(NoResult::Lost));
            worker.infra += u16::from(build.mark == Label::Infra.into());
        }
        let mut workers: Vec<_> = workers.into_values().collect();
        workers.sort_by_key(|worker| std::cmp::Reverse(worker.failed + worker.lost));
        workers
    }
}

#[cfg(test)]
pub(super) mod tests {
    use botwatch_domain::Purpose;

    use super::super::build::WindowFailure;
    use super::*;

    /// One build an hour. `c` fails to compile, `f` flakes in a test, `r` really fails it.
    pub fn window(story: &str, confirmed: bool) -> Window {
        let build = |(hour, letter): (usize, char)| {
            let (mark, stage) = match letter {
                '.' => (Mark::Passed, None),
                '-' => (Mark::Void, None),
                'c' => (Label::Real.into(), Some(Stage::Compile)),
                'f' => (Label::Flaky.into(), Some(Stage::Test)),
                _ => (Label::Real.into(), Some(Stage::Test)),
            };
            let at = DateTime::from_timestamp(3600 * (hour as i64 + 1), 0).unwrap();
            let failure = stage.zip(mark.label()).map(|(stage, label)| WindowFailure {
                id: FailureId(hour as i64),
                cause: CauseId(stage as i64),
                label,
                is_unread: false,
            });
            WindowBuild {
                number: BuildNumber::new(hour as i64),
                mark,
                no_result: None,
                confirmed,
                worker: None,
                sort_at: at,
                known_at: Some(at),
                id: BuildId(hour as i64),
                purpose: Purpose::Landed,
                branch: None,
                position: Some(hour as i64),
                codebases: Vec::new(),
                pr: None,
                stage,
                failures: failure.into_iter().collect(),
            }
        };
        Window {
            builder_id: BuilderId(1),
            builds: story.chars().enumerate().map(build).collect(),
            earlier: Vec::new(),
        }
    }

    #[test]
    fn only_a_build_that_turns_the_builder_red_is_an_alarm() {
        let summary = window(".f.-rrr.ff", true).summary();
        assert_eq!(
            (summary.alarms, summary.false_alarms, summary.state),
            (3, 2, BuilderState::Failing)
        );
    }

    #[test]
    fn a_flakes_rate_leaves_out_builds_that_never_ran_the_test_or_really_broke_it() {
        let window = window("..cc-f.r", true);
        let flake = window.causes().find(|cause| cause.flakes > 0).unwrap();
        assert_eq!((flake.hits, flake.runs, flake.builds), (1, 4, 2));
    }

    #[test]
    fn an_earlier_flake_counts_for_blame_and_not_for_the_rate() {
        let mut earlier = window("f", true).builds;
        earlier[0].pr = Some(PrNumber(7));
        let flake = Window {
            earlier,
            ..window("..f.", true)
        }
        .causes()
        .next()
        .unwrap();
        assert_eq!((flake.blamed.len(), flake.hits, flake.runs), (1, 1, 4));
    }

    #[test]
    fn mail_alone_gives_no_rate_and_no_state() {
        let window = window("ff", false);
        let summary = window.summary();
        assert_eq!(
            (summary.state, summary.overview.time_red),
            (BuilderState::Unobserved, None)
        );
        assert!(window.causes().all(|cause| cause.runs == 0));
    }

    #[test]
    fn the_state_is_that_of_the_newest_code_on_the_main_branch() {
        let state = |story, last: fn(&mut WindowBuild)| {
            let mut window = window(story, true);
            last(window.builds.last_mut().unwrap());
            window.summary().state
        };
        assert_eq!(state(".r.", |_| {}), BuilderState::Passing);
        assert_eq!(
            state(".r.", |it| it.position = Some(0)),
            BuilderState::Failing
        );
        assert_eq!(
            state(".r.", |it| (it.purpose, it.position) =
                (Purpose::Forced, None)),
            BuilderState::Failing
        );
        assert_eq!(
            state(".r.", |it| it.purpose = Purpose::Try),
            BuilderState::Failing
        );
        assert_eq!(
            state(".r.", |it| it.branch = Some("release".into())),
            BuilderState::Failing
        );
        assert_eq!(state(".r-", |_| {}), BuilderState::Failing);
        assert_eq!(state("..-", |_| {}), BuilderState::Unobserved);
    }

    #[test]
    fn time_red_runs_from_a_failure_to_the_next_pass() {
        assert_eq!(window(".rr..", true).summary().overview.time_red, Some(0.5));
    }
}
