//! What the engine is told.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{ChangeId, Label, Link, Remedy, Time};

/// Builds and changes around some failures. It may hold more than was known at any one time.
#[derive(Debug, Default)]
pub struct History {
    pub builders: Vec<Builder>,
    pub changes: Vec<Change>,
    /// For each branch of each master, its commits in the order of their positions.
    pub branches: Vec<Vec<Commit>>,
    pub rulings: Vec<Ruling>,
}

#[derive(Debug)]
pub struct Builder {
    /// Its name in links.
    pub name: String,
    /// In the order in which they started.
    pub builds: Vec<Build>,
}

#[derive(Clone, Debug)]
pub struct Build {
    pub id: i64,
    pub number: i64,
    /// Above 1 if an earlier build had the same number.
    pub edition: i16,
    pub worker: Option<Arc<str>>,
    pub started: Time,
    /// When it became known. An undated build is no evidence for any other.
    pub finished: Option<Time>,
    pub outcome: Outcome,
    /// Buildbot reported it, so the builds around it are known too.
    pub confirmed: bool,
    /// Its revision, as indexes into [`History::branches`] and into that branch.
    pub head: Option<(usize, usize)>,
    /// The projects whose commits it builds. Empty means all.
    pub projects: Arc<[String]>,
    /// The change that the bot blamed, as an index into [`History::changes`]. The bot does so
    /// only if the build before passed and this one added that change alone.
    pub blamed: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Passed,
    Failed {
        stage: Stage,
        last_step: Option<i32>,
    },
    /// It says nothing about the code.
    Void,
}

/// How far a build gets before it can fail in some way.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// The machine failed, or it is not known what did.
    #[default]
    Anywhere,
    Configure,
    Compile,
    Test,
}

impl Stage {
    /// In the order of their numbers.
    pub const ALL: [Self; 4] = [Self::Anywhere, Self::Configure, Self::Compile, Self::Test];
}

#[derive(Clone, Debug)]
pub struct Commit {
    /// An index into [`History::changes`].
    pub change: usize,
    pub projects: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Change {
    pub id: ChangeId,
    pub title: String,
    pub landed: Option<Time>,
    pub files: Vec<String>,
    /// When its files became known, if that may be after it was built.
    pub files_known: Option<Time>,
    /// The commits that say that they revert or fix it, oldest first.
    pub remedies: Vec<Remedy>,
    /// What its message says that it relands.
    pub relands: Vec<ChangeId>,
}

/// One failure in one build.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub id: i64,
    /// Indexes into [`History::builders`] and into that builder's builds.
    pub builder: usize,
    pub build: usize,
    pub signature: u64,
    pub step: Option<i32>,
    pub symptom: Arc<Symptom>,
}

/// What a failure's own text says about its cause.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Symptom {
    pub stage: Stage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sign: Option<Sign>,
    /// The text shows too little to tell this fault from another.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub weak: bool,
    /// A lit test's suite and its path in that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<(String, String)>,
    /// The file that does not compile, or those of an assertion and of the top frames.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sign {
    /// A full disk, a killed compiler, a failed checkout, a lost worker.
    Machine,
    /// A compiler, linker or CMake refused the code.
    BuildError,
    TestTimeout,
    StepTimeout,
    /// A crash whose trace holds nothing but a sanitizer's runtime and libc.
    SanitizerRuntime,
}

/// A person's word, which outranks the engine's.
#[derive(Clone, Debug)]
pub struct Ruling {
    /// It covers the failures of this build, or of any,
    pub build: Option<i64>,
    /// that have one of these signatures or causes, or any if there are none.
    pub signatures: Vec<u64>,
    pub label: Label,
    /// With `Real`, the change at fault, where a build had several.
    pub culprit: Option<ChangeId>,
    pub note: String,
    pub link: Option<String>,
    pub author: Option<String>,
    pub made: Time,
    /// Later failures are left to the engine.
    pub expires: Option<Time>,
}

impl Build {
    pub(crate) fn is_known_at(&self, time: Time) -> bool {
        self.finished.is_some_and(|finished| finished <= time)
    }

    /// Its number as in its URL.
    pub(crate) fn label(&self) -> String {
        match self.edition {
            1 => self.number.to_string(),
            edition => format!("{}~{edition}", self.number),
        }
    }
}

impl Change {
    pub(crate) fn files_at(&self, time: Time) -> &[String] {
        match self.files_known {
            Some(known) if known > time => &[],
            _ => &self.files,
        }
    }

    pub(crate) fn may_be_reland(&self) -> bool {
        let verb = self.title.split([' ', ':']).next().unwrap_or_default();
        let verbs = ["reland", "reapply", "recommit", "re-land", "re-apply"];
        !self.relands.is_empty() || verbs.iter().any(|word| verb.eq_ignore_ascii_case(word))
    }

    /// Whether this reland brings `earlier` back. Many name it only by repeating its title.
    pub(crate) fn is_reland_of(&self, earlier: &Self) -> bool {
        let title = earlier
            .title
            .rsplit_once(" (#")
            .map_or(&*earlier.title, |(title, _)| title);
        self.relands.iter().any(|id| id.is(&earlier.id))
            || self.id != earlier.id && !title.is_empty() && self.title.contains(title)
    }
}

impl History {
    /// The change at the head of a build.
    pub(crate) fn head(&self, build: &Build) -> Option<&Change> {
        let head = build
            .head
            .map(|(branch, index)| self.branches[branch][index].change);
        head.or(build.blamed).map(|change| &self.changes[change])
    }

    /// When the code that a build built was the newest, or at the latest when the build ended.
    pub(crate) fn code_time(&self, build: &Build) -> Time {
        let landed = self.head(build).and_then(|change| change.landed);
        landed.or(build.finished).unwrap_or(Time::MIN)
    }

    /// The changes that `build` has and `base` lacks, oldest first. `None` if that is not known.
    pub(crate) fn changes_between(&self, base: &Build, build: &Build) -> Option<Vec<usize>> {
        let ((base_branch, from), (branch, to)) = (base.head?, build.head?);
        let is_built = |commit: &&Commit| {
            build.projects.is_empty()
                || commit.projects.is_empty()
                || commit
                    .projects
                    .iter()
                    .any(|project| build.projects.contains(project))
        };
        (base_branch == branch && from <= to).then(|| {
            let commits = self.branches[branch][from + 1..=to].iter();
            commits
                .filter(is_built)
                .map(|commit| commit.change)
                .collect()
        })
    }

    pub(crate) fn link(&self, builder: usize, build: &Build) -> Link {
        Link::Build {
            builder: self.builders[builder].name.clone(),
            number: build.label(),
            pr: build.blamed.and_then(|change| self.changes[change].id.pr),
        }
    }
}
