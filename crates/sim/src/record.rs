//! What a lab yields.

use std::sync::Arc;

use crate::{Builder, Change, Symptom, Time};

/// Every builder comes first. The rest follow in order of time, a build when it finishes.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Builder(Arc<Builder>),
    Commit(Arc<Commit>),
    Build(SimulatedBuild),
    Mail(Mail),
}

impl Event {
    /// When someone who watches the lab would learn of the event.
    pub fn known_at(&self) -> Time {
        match self {
            Self::Builder(_) => Time::MIN_UTC,
            Self::Commit(commit) => commit.landed_at,
            Self::Build(build) => build.finished_at,
            Self::Mail(mail) => mail.sent_at,
        }
    }
}

/// A change that has landed, or a version of a pull request that has not.
#[derive(Clone, Debug, PartialEq)]
pub struct Commit {
    /// Its place among the commits of all branches, from 1.
    pub position: u32,
    pub is_merged: bool,
    /// Or when it was pushed to its pull request.
    pub landed_at: Time,
    pub sha: String,
    pub change: Change,
}

/// A finished build.
#[derive(Clone, Debug, PartialEq)]
pub struct SimulatedBuild {
    pub builder: Arc<Builder>,
    pub number: u32,
    pub worker: String,
    pub started_at: Time,
    pub finished_at: Time,
    pub purpose: Purpose,
    /// A try build has the commit under its patch.
    pub revision: Arc<Commit>,
    /// The commits whose landing started it, oldest first.
    pub commits: Vec<Arc<Commit>>,
    pub outcome: Outcome,
    pub failed_steps: Vec<Step>,
    /// The truth: what its logs show, and why.
    pub faults: Vec<Fault>,
}

/// Why a build ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Landed,
    /// Rebuilds are forced too.
    Forced,
    Periodic,
    Pull,
    Try,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Passed,
    Failed,
    /// The worker was lost, and the commits were built again.
    Retried,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub number: u32,
    pub name: &'static str,
    pub log: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub symptom: Arc<Symptom>,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The change with this number broke it.
    Change(u32),
    Flake,
    /// The worker or its network.
    Worker,
    /// Something outside the code, such as a dependency's release.
    Outside,
}

/// One message of a pipermail text archive. Joined, the texts are such an archive.
#[derive(Clone, Debug, PartialEq)]
pub struct Mail {
    pub sent_at: Time,
    pub text: String,
}
