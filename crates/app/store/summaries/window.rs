//! What a builder's latest builds add up to. Pure.

use std::collections::{BTreeMap, BTreeSet};

use botwatch_domain::{
    BuildNumber, BuilderId, BuilderState, CauseId, FailureId, Label, Mark, PrNumber, Stage, Strip,
};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A window holds at most this many builds, from at most this many days before the last pass.
pub const WINDOW_BUILDS: i64 = 300;
pub const WINDOW_DAYS: i32 = 30;

pub const STRIP_BUILDS: usize = 30;
const RECENT_BUILDS: usize = 48;
const MAX_PERIODS: i64 = 36;
const MAX_WORKERS: usize = 20;

/// What the counts of each period of a [`Chart`] are of. The stored chart and the API rest on this order.
pub const CHARTED: [Label; 5] = {
    use Label::*;
    [Real, Unknown, Preexisting, Flaky, Infra]
};

pub struct WindowBuild {
    pub number: BuildNumber,
    pub mark: Mark,
    pub confirmed: bool,
    pub worker: Option<String>,
    pub sort_at: DateTime<Utc>,
    pub finished_at: Option<DateTime<Utc>>,
    pub pr: Option<PrNumber>,
    pub stage: Option<Stage>,
    /// One for each cause.
    pub failures: Vec<WindowFailure>,
}

pub struct WindowFailure {
    pub id: FailureId,
    pub cause: CauseId,
    pub label: Label,
}

#[derive(Default)]
pub struct Window {
    pub builder_id: BuilderId,
    /// Its latest builds, oldest first.
    pub builds: Vec<WindowBuild>,
    /// The builds before those, within the days, that the bot reported. Without them a quick
    /// builder's flakes would seem to blame fewer pull requests than a slow one's.
    pub earlier: Vec<WindowBuild>,
}

/// What `builder_summaries` and `builder_overviews` take from the window.
#[derive(Serialize)]
pub struct Summary {
    builder_id: BuilderId,
    state: BuilderState,
    strip: Strip,
    last_at: Option<DateTime<Utc>>,
    alarms: usize,
    false_alarms: usize,
    overview: Overview,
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
    pub workers: Vec<Worker>,
}

/// Failed builds over time.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Chart {
    pub start: DateTime<Utc>,
    pub period_seconds: i64,
    /// For each period: real, unknown, preexisting, flaky and infra.
    pub periods: Vec<[u16; 5]>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Worker {
    pub name: String,
    pub passed: u16,
    pub failed: u16,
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
    #[serde(skip)]
    least_stage: Option<Stage>,
}

impl Window {
    pub fn summary(&self) -> Summary {
        let state = match self.telling().next_back() {
            _ if !self.builds.iter().any(|build| build.confirmed) => BuilderState::Unobserved,
            Some(build) if build.mark == Mark::Passed => BuilderState::Passing,
            Some(_) => BuilderState::Failing,
            None => BuilderState::Unobserved,
        };
        let alarms = self.alarms();
        let strip = self.latest(STRIP_BUILDS).iter().map(|build| build.mark);
        let recent = self.latest(RECENT_BUILDS).iter();
        Summary {
            builder_id: self.builder_id,
            state,
            strip: Strip(strip.collect()),
            last_at: self
                .builds
                .iter()
                .filter_map(|build| build.finished_at)
                .max(),
            alarms: alarms.len(),
            false_alarms: alarms.iter().filter(|mark| mark.is_false_alarm()).count(),
            overview: Overview {
                builds: self.builds.len(),
                recent: recent.map(|build| (build.number, build.mark)).collect(),
                time_red: self.time_red(),
                chart: self.chart(),
                workers: self.workers(),
            },
        }
    }

    pub fn causes(&self) -> impl Iterator<Item = BuilderCause> {
        let mut causes = BTreeMap::<CauseId, BuilderCause>::new();
        for (nth, build) in self.earlier.iter().chain(&self.builds).enumerate() {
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
                if failure.label == Label::Flaky {
                    cause.flakes += 1;
                    cause.blamed.extend(build.pr);
                    cause.hits += usize::from(is_recent && build.confirmed);
                }
            }
        }
        causes.into_values().map(|mut cause| {
            // A build that failed to compile says nothing about a test.
            let could_show = |build: &&WindowBuild| {
                build.mark == Mark::Passed || build.stage >= cause.least_stage
            };
            if cause.flakes > 0 {
                cause.runs = self.observed().filter(could_show).count();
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
    fn observed(&self) -> impl Iterator<Item = &WindowBuild> {
        self.telling().filter(|build| build.confirmed)
    }

    /// The verdicts, where decided, on the builds that turned it red. The bot reports only those.
    fn alarms(&self) -> Vec<Mark> {
        let mut was_green = false;
        let turned_red = |build: &&WindowBuild| {
            let was_green = std::mem::replace(&mut was_green, build.mark == Mark::Passed);
            build.mark.is_failure() && (was_green || build.pr.is_some() || !build.confirmed)
        };
        self.telling()
            .filter(turned_red)
            .map(|build| build.mark)
            .filter(|&mark| mark != Label::Unknown.into())
            .collect()
    }

    fn time_red(&self) -> Option<f64> {
        let (mut red, mut total) = (0, 0);
        for (build, next) in self.observed().zip(self.observed().skip(1)) {
            let seconds = (next.finished_at? - build.finished_at?)
                .num_seconds()
                .max(0);
            total += seconds;
            red += if build.mark.is_failure() { seconds } else { 0 };
        }
        (total > 0).then(|| red as f64 / total as f64)
    }

    fn chart(&self) -> Option<Chart> {
        let dated = || {
            self.builds
                .iter()
                .filter(|build| build.finished_at.is_some())
        };
        let first = dated().next()?.sort_at.timestamp();
        let last = dated().next_back()?.sort_at.timestamp();
        let count = |period: i64| last.div_euclid(period) - first.div_euclid(period) + 1;
        let mut choices = [1, 3, 6, 12, 24, 7 * 24]
            .into_iter()
            .map(|hours| hours * 3600);
        let period = choices.find(|&period| count(period) <= MAX_PERIODS)?;
        let start = first.div_euclid(period) * period;
        let mut periods = vec![[0; 5]; count(period) as usize];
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

    fn workers(&self) -> Vec<Worker> {
        let mut workers = BTreeMap::<&str, Worker>::new();
        for build in self.telling() {
            let Some(name) = &build.worker else { continue };
            let worker = workers.entry(name).or_insert_with(|| Worker {
                name: name.clone(),
                ..Worker::default()
            });
            worker.passed += u16::from(build.mark == Mark::Passed);
            worker.failed += u16::from(build.mark.is_failure());
            worker.infra += u16::from(build.mark == Label::Infra.into());
        }
        let mut workers: Vec<_> = workers.into_values().collect();
        workers.sort_by_key(|worker| std::cmp::Reverse(worker.failed));
        workers.truncate(MAX_WORKERS);
        workers
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One build an hour. `c` fails to compile, `f` flakes in a test, `r` really fails it.
    fn window(story: &str, confirmed: bool) -> Window {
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
            });
            WindowBuild {
                number: BuildNumber::new(hour as i64),
                mark,
                confirmed,
                worker: None,
                sort_at: at,
                finished_at: Some(at),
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
    fn a_flakes_rate_leaves_out_builds_that_never_ran_the_test() {
        let window = window("..cc-f.r", true);
        let flake = window.causes().find(|cause| cause.flakes > 0).unwrap();
        assert_eq!((flake.hits, flake.runs, flake.builds), (1, 5, 2));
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
    fn time_red_runs_from_a_failure_to_the_next_pass() {
        assert_eq!(window(".rr..", true).summary().overview.time_red, Some(0.5));
    }
}
