//! What the engine is told.

use std::sync::Arc;

use botwatch_domain::{
    BuildId, BuildNumber, BuilderId, ChangeRef, FailureId, Outcome, SignatureId, Stage,
    starts_build,
};
use botwatch_profile::Profile;
use index_vec::{IndexVec, define_index_type};
use serde::{Deserialize, Serialize};

use crate::ruling::Ruling;
use crate::symptom::Symptom;
use crate::time::Time;
use crate::verdict::Source;

define_index_type! {
    /// A builder of a [`History`].
    pub struct BuilderIx = u32;
}
define_index_type! {
    /// A build of a [`Builder`].
    pub struct BuildIx = u32;
}
define_index_type! {
    /// A change of a [`History`].
    pub struct ChangeIx = u32;
}
define_index_type! {
    /// A branch of a [`History`].
    pub struct BranchIx = u32;
}

/// Builds and changes around some failures. It may hold more than was known at any one time.
pub struct History {
    /// What is known of the repository's layout.
    pub profile: &'static Profile,
    pub builders: IndexVec<BuilderIx, Builder>,
    pub changes: IndexVec<ChangeIx, Change>,
    /// For each branch of each master, its commits, oldest first.
    pub branches: IndexVec<BranchIx, Vec<Commit>>,
    /// Oldest first.
    pub rulings: Vec<Ruling>,
}

#[derive(Debug)]
pub struct Builder {
    pub id: BuilderId,
    /// Its name in links.
    pub name: String,
    /// In the order in which they started.
    pub builds: IndexVec<BuildIx, Build>,
}

#[derive(Clone, Debug)]
pub struct Build {
    pub id: BuildId,
    pub number: BuildNumber,
    pub worker: Option<Arc<str>>,
    pub started: Time,
    /// When it became known. An undated build is no evidence for any other.
    pub finished: Option<Time>,
    pub outcome: Outcome,
    /// For a failed build: the earliest stage at which it failed.
    pub stage: Stage,
    /// For a failed build: the number of its last failed step.
    pub last_step: Option<i32>,
    /// Buildbot reported it, so the builds around it are known too.
    pub confirmed: bool,
    /// The commit that it built.
    pub head: Option<Place>,
    /// The projects whose commits start its builds. Empty means all.
    pub projects: Arc<[String]>,
    /// The change that the bot blamed. The bot does so only if the build before passed and this
    /// one added that change alone.
    pub blamed: Option<ChangeIx>,
}

/// Where a commit stands in a [`History`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub branch: BranchIx,
    /// How many of the branch's commits come before it.
    pub depth: usize,
}

/// A change, as it stands on a branch.
#[derive(Clone, Debug)]
pub struct Commit {
    pub change: ChangeIx,
    pub projects: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Change {
    pub name: ChangeRef,
    pub title: String,
    pub landed: Option<Time>,
    pub files: Vec<String>,
    /// When its files became known, if that may be after it was built.
    pub files_known: Option<Time>,
    /// The commits that say that they revert or fix it, oldest first.
    pub remedies: Vec<Remedy>,
    /// For a reland: the changes that its message names, which may be none.
    pub relands: Option<Vec<ChangeRef>>,
}

/// A change that reverts or fixes another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remedy {
    pub change: ChangeRef,
    pub is_revert: bool,
    pub landed_at: Option<Time>,
}

/// One thing that went wrong in one build.
#[derive(Clone, Debug)]
pub struct Failure {
    pub id: FailureId,
    pub builder: BuilderIx,
    pub build: BuildIx,
    pub signature: SignatureId,
    pub step: Option<i32>,
    pub symptom: Arc<Symptom>,
}

impl Builder {
    pub fn new(id: BuilderId, name: &str) -> Self {
        Self {
            id,
            name: name.to_owned(),
            builds: IndexVec::new(),
        }
    }
}

impl Build {
    pub(crate) fn is_known_at(&self, time: Time) -> bool {
        self.finished.is_some_and(|finished| finished <= time)
    }
}

impl Change {
    pub(crate) fn files_at(&self, time: Time) -> &[String] {
        match self.files_known {
            Some(known) if known > time => &[],
            _ => &self.files,
        }
    }

    /// Whether this change brings `earlier` back. Many relands name it only by repeating its title.
    pub(crate) fn is_reland_of(&self, earlier: &Self) -> bool {
        let repeats_title = || {
            let title = &*earlier.title;
            let title = title.rsplit_once(" (#").map_or(title, |(title, _)| title);
            self.name != earlier.name && !title.is_empty() && self.title.contains(title)
        };
        let names_it = |named: &[ChangeRef]| named.iter().any(|name| name.is(&earlier.name));
        self.relands
            .as_deref()
            .is_some_and(|named| names_it(named) || repeats_title())
    }
}

impl History {
    pub fn new(profile: &'static Profile) -> Self {
        Self {
            profile,
            builders: IndexVec::new(),
            changes: IndexVec::new(),
            branches: IndexVec::new(),
            rulings: Vec::new(),
        }
    }

    /// Adds a commit at the end of a branch.
    pub fn land(&mut self, branch: BranchIx, commit: Commit) -> Place {
        let depth = self.branches[branch].len();
        self.branches[branch].push(commit);
        Place { branch, depth }
    }

    /// The newest change in a build.
    pub(crate) fn head(&self, build: &Build) -> Option<&Change> {
        let head = build
            .head
            .map(|place| self.branches[place.branch][place.depth].change);
        head.or(build.blamed).map(|change| &self.changes[change])
    }

    /// When the code that a build built was the newest, or at the latest when the build ended.
    pub(crate) fn code_time(&self, build: &Build) -> Time {
        let landed = self.head(build).and_then(|change| change.landed);
        landed.or(build.finished).unwrap_or(Time::MIN)
    }

    /// The changes that `build` has and `base` lacks, oldest first. `None` if that is not known.
    pub(crate) fn changes_between(&self, base: &Build, build: &Build) -> Option<Vec<ChangeIx>> {
        let (from, to) = (base.head?, build.head?);
        (from.branch == to.branch && from.depth <= to.depth).then(|| {
            self.branches[to.branch][from.depth + 1..=to.depth]
                .iter()
                .filter(|commit| starts_build(&build.projects, &commit.projects))
                .map(|commit| commit.change)
                .collect()
        })
    }

    /// A build, as a reason cites it.
    pub(crate) fn cite(&self, builder: BuilderIx, build: &Build) -> Source {
        Source::Build {
            builder: self.builders[builder].name.clone(),
            number: build.number,
            pr: build.blamed.and_then(|change| self.changes[change].name.pr),
        }
    }
}
