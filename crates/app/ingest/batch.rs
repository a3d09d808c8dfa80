//! What sources hand over.

use botwatch_domain::{BuildId, NoResult, Outcome, PrNumber, Purpose};
use botwatch_mail::{Commit, Message};
use botwatch_parse::Passage;
use botwatch_verdict::Versions;
use chrono::{DateTime, Datelike, Utc};

pub use crate::store::messages::Unreadable;
pub use crate::store::readings::NewAttendance;
pub use crate::store::sources::Cursor;

/// What one transaction stores. Any of it may have been stored before, and it may come in any order.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub messages: Vec<Message>,
    pub unreadable: Vec<Unreadable>,
    pub master: Option<MasterNews>,
    pub cursor: Option<Cursor>,
}

/// What a Buildbot master reported. No string in it holds a NUL.
#[derive(Clone, Debug, Default)]
pub struct MasterNews {
    /// The address that people browse, with no credentials and no slash at the end.
    pub url: String,
    /// The repository that the operator says that it builds. Without it, its changes tell.
    pub repo: Option<String>,
    /// A build's builder need not be listed again.
    pub builders: Vec<Builder>,
    /// All of its workers, if they were listed.
    pub workers: Option<Vec<Worker>>,
    /// Commits that landed on a branch.
    pub changes: Vec<Change>,
    /// The positions of changes that could not be read.
    pub missed_changes: Vec<i64>,
    pub proposals: Vec<Proposal>,
    pub builds: Vec<FinishedBuild>,
    pub readings: Vec<Reading>,
}

/// What the further logs of a build show. The build is stored already, or is in the same batch.
#[derive(Clone, Debug)]
pub struct Reading {
    pub builder: String,
    pub number: i64,
    pub started_at: DateTime<Utc>,
    /// The earlier builds whose failing tests were looked for.
    pub failed: Vec<BuildId>,
    pub attendances: Vec<NewAttendance>,
    /// `None` if they were not looked for.
    pub versions: Option<Versions>,
}

#[derive(Clone, Debug)]
pub struct Builder {
    pub name: String,
    pub upstream_id: i64,
    pub tags: Vec<String>,
    /// Its master no longer has it in its configuration.
    pub is_dropped: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Worker {
    pub name: String,
    /// A name, with no address.
    pub owner: Option<String>,
    pub is_connected: bool,
    /// A build that it could take is waiting for a worker.
    pub is_awaited: bool,
    pub is_paused: bool,
    pub pause_reason: Option<String>,
    /// The names of the builders that it works for.
    pub builders: Vec<String>,
}

/// A version of a pull request that has not been merged.
#[derive(Clone, Debug)]
pub struct Proposal {
    /// As a [`Change`]'s. A later version has a greater one.
    pub position: i64,
    pub number: PrNumber,
    pub title: String,
    /// Its revision is the one that the builds of this version have.
    pub commit: Commit,
}

#[derive(Clone, Debug)]
pub struct Change {
    /// Grows in the order in which the master saw its changes, even if its ids start again.
    pub position: i64,
    /// Its `repo` is `owner/name` on GitHub, and else its repository's host and path.
    pub commit: Commit,
    pub projects: Vec<String>,
    /// When the master heard of it. The commits of one push are heard of together.
    pub seen_at: Option<DateTime<Utc>>,
}

/// With its builder and number, `started_at` identifies it.
#[derive(Clone, Debug)]
pub struct FinishedBuild {
    pub builder: String,
    pub number: i64,
    pub outcome: Outcome,
    /// For a void build: why, if that is known.
    pub no_result: Option<NoResult>,
    pub worker: Option<String>,
    pub started_at: DateTime<Utc>,
    pub finished_at: DateTime<Utc>,
    pub purpose: Purpose,
    /// For a pull request's build: its number.
    pub pull: Option<PrNumber>,
    /// The commit that it built of each codebase, in the same order in each of a builder's builds.
    /// A try build has the commit under its patch.
    pub revisions: Vec<String>,
    /// The branch of the first codebase. A pull request's build has the one that it would merge into.
    pub branch: Option<String>,
    /// The projects whose commits its scheduler builds. Empty means all.
    pub projects: Vec<String>,
    pub failed_steps: Vec<Step>,
    /// For a failed build: the command that configured it.
    pub configure: Option<String>,
    /// Some of its logs could not be fetched whole. A later report of it replaces this one.
    pub is_partial: bool,
    /// Its master did not show its buildset, so it may be a try build or a rebuild, whatever `purpose` says.
    pub lacks_buildset: bool,
}

impl FinishedBuild {
    pub fn log_bytes(&self) -> usize {
        let logs = self.failed_steps.iter().flat_map(|step| &step.logs);
        logs.map(Log::bytes).sum()
    }
}

#[derive(Clone, Debug)]
pub struct Step {
    pub number: i32,
    pub name: String,
    /// Empty if they have expired.
    pub logs: Vec<Log>,
}

#[derive(Clone, Debug)]
pub struct Log {
    pub name: String,
    pub lines: u64,
    pub passages: Vec<Passage>,
}

impl Log {
    pub fn bytes(&self) -> usize {
        self.passages.iter().map(|passage| passage.text.len()).sum()
    }
}

/// What a batch added.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// Messages not seen before, and those that were.
    pub messages: u64,
    pub duplicates: u64,
    /// New messages that tell of a build, that are a person's crash report, or that are the
    /// bot's and were not understood.
    pub notifications: u64,
    pub reports: u64,
    pub unrecognised: u64,
    pub unreadable: u64,
    /// Builds that a master reported for the first time.
    pub builds: u64,
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.messages += other.messages;
        self.duplicates += other.duplicates;
        self.notifications += other.notifications;
        self.reports += other.reports;
        self.unrecognised += other.unrecognised;
        self.unreadable += other.unreadable;
        self.builds += other.builds;
    }
}

/// A date from outside may be anything. One that cannot be right stays unknown.
pub(super) fn plausible(date: Option<DateTime<Utc>>) -> Option<DateTime<Utc>> {
    date.filter(|date| (1980..2200).contains(&date.year()))
}
