//! How a builder stands on each branch, by the newest code that it built there. Pure.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use botwatch_domain::{BuildNumber, BuilderState, Label, Mark, NoResult, Purpose};
use serde::{Deserialize, Serialize};

use super::build::WindowBuild;
use super::window::RECENT_BUILDS;
use crate::store::Time;

/// What a builder's page shows in place of the whole window's figures when one branch is asked for.
#[derive(Serialize, Deserialize)]
pub struct BranchOverview {
    pub recent: Vec<(BuildNumber, Mark)>,
    pub last_at: Option<Time>,
    /// The first failed build since the last that passed, and whether any in the window passed.
    pub red_build: Option<BuildNumber>,
    pub red_since: Option<Time>,
    pub ever_passed: bool,
    pub time_red: Option<f64>,
    pub no_result: Option<NoResult>,
}

/// The builds on a branch that each were of its newest code when they started, oldest first.
pub struct Standing<'a> {
    /// `None` for the main one.
    pub branch: Option<&'a str>,
    pub builds: Vec<&'a WindowBuild>,
}

/// The main branch comes first, and then the others by how often they were built.
pub fn standings(builds: &[WindowBuild]) -> Vec<Standing<'_>> {
    let has_commits = builds.iter().any(|build| build.position.is_some());
    let mut branches = BTreeMap::<_, (Option<i64>, Vec<_>)>::new();
    for build in builds.iter().filter(|build| !build.purpose.is_proposal()) {
        let (newest, on_branch) = branches.entry(build.branch.as_deref()).or_default();
        let is_behind = match build.position {
            Some(_) => build.position < *newest,
            // Someone may force a commit that is older than any that is known.
            None => build.purpose == Purpose::Forced && has_commits,
        };
        if !is_behind {
            *newest = build.position.max(*newest);
            on_branch.push(build);
        }
    }
    let standing = |(branch, (_, builds))| Standing { branch, builds };
    let mut standings = Vec::from_iter(branches.into_iter().map(standing));
    standings.retain(|it| !it.builds.is_empty());
    standings.sort_by_key(|it| (it.branch.is_some(), Reverse(it.builds.len())));
    standings
}

impl<'a> Standing<'a> {
    /// Those that say something about the code.
    pub fn telling(&self) -> impl DoubleEndedIterator<Item = &'a WindowBuild> {
        self.builds
            .iter()
            .copied()
            .filter(|build| build.mark != Mark::Void)
    }

    /// The build that the state rests on. Mail sets none, because anyone can send it.
    pub fn newest(&self) -> Option<&'a WindowBuild> {
        self.telling().rfind(|build| build.confirmed)
    }

    pub fn state(&self) -> BuilderState {
        let is_void = self
            .builds
            .iter()
            .rfind(|build| build.confirmed)
            .is_none_or(|build| build.mark == Mark::Void);
        match self.newest() {
            Some(build) if build.mark.is_failure() => BuilderState::Failing,
            // An old pass says nothing of newer code that has given no result.
            Some(_) if !is_void => BuilderState::Passing,
            _ => BuilderState::Unobserved,
        }
    }

    /// Why its newest build has no result, if it has none.
    pub fn no_result(&self) -> Option<NoResult> {
        self.builds.iter().rfind(|build| build.confirmed)?.no_result
    }

    pub fn overview(&self) -> BranchOverview {
        let observed = self.telling().filter(|build| build.confirmed);
        let red = observed.rev().take_while(|it| it.mark.is_failure()).last();
        let recent = &self.builds[self.builds.len().saturating_sub(RECENT_BUILDS)..];
        BranchOverview {
            recent: recent.iter().map(|it| (it.number, it.mark)).collect(),
            last_at: self.builds.iter().filter_map(|build| build.known_at).max(),
            red_build: red.map(|build| build.number),
            red_since: red.and_then(|build| build.known_at),
            ever_passed: self.telling().any(|build| build.mark == Mark::Passed),
            time_red: self.time_red(),
            no_result: self.no_result(),
        }
    }

    /// The verdicts, where decided, on the builds that turned it red. The bot reports only those.
    pub fn alarms(&self) -> impl Iterator<Item = Mark> {
        let mut was_green = false;
        let turned_red = move |build: &&WindowBuild| {
            let was_green = std::mem::replace(&mut was_green, build.mark == Mark::Passed);
            build.mark.is_failure() && (was_green || build.pr.is_some() || !build.confirmed)
        };
        let marks = self.telling().filter(turned_red).map(|build| build.mark);
        marks.filter(|&mark| mark != Label::Unknown.into())
    }

    pub fn time_red(&self) -> Option<f64> {
        let observed = || self.telling().filter(|build| build.confirmed);
        let (mut red, mut total) = (0, 0);
        for (build, next) in observed().zip(observed().skip(1)) {
            let seconds = (next.known_at? - build.known_at?).num_seconds().max(0);
            total += seconds;
            red += if build.mark.is_failure() { seconds } else { 0 };
        }
        (total > 0).then(|| red as f64 / total as f64)
    }
}
