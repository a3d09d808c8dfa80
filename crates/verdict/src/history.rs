//! What the engine is told.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Bound::{Excluded, Included};
use std::sync::Arc;

use botwatch_domain::{
    BranchId, BuildId, BuildNumber, BuilderId, ChangeRef, FailureId, Outcome, Purpose, SignatureId,
    Stage,
};
use botwatch_profile::Profile;
use index_vec::{IndexVec, define_index_type};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::code::{Code, Place};
use crate::index::Index;
use crate::inquiry::Readings;
use crate::lesson::Lessons;
use crate::paths::is_document;
use crate::repeats::Repeats;
use crate::ruling::Ruling;
use crate::symptom::Symptom;
use crate::time::Time;
use crate::verdict::Source;

/// How often a file changes is counted over this many commits.
pub const RECENT_COMMITS: i64 = 100;
/// A file that more of those commits changed is one that everyone edits.
const SELDOM: i16 = 2;
/// Changing a file says half as much if this many of those commits changed it too.
const HALVING_EDITS: f64 = 6.0;

/// A branch's name, or `None` for the main one.
pub type Branch = Option<Arc<str>>;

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

/// Builds and changes around some failures. It may hold more than was known at any one time.
/// Its changes and commits must be whole before anything is judged.
pub struct History {
    /// What is known of the repository's layout.
    pub profile: &'static Profile,
    pub(crate) separate_projects: Vec<&'static str>,
    pub(crate) builders: IndexVec<BuilderIx, Builder>,
    indexes: FxHashMap<BuildId, (BuilderIx, BuildIx)>,
    /// The forced builds of older code than their builders had already begun.
    experiments: FxHashSet<BuildId>,
    pub changes: IndexVec<ChangeIx, Change>,
    /// Each master's commits, in the order in which it saw them.
    pub commits: BTreeMap<Place, Commit>,
    /// Where a master has a change that could not be read. Each may be a commit on any branch.
    pub missed: BTreeSet<Place>,
    /// What became of the lab's first-time failures.
    pub lessons: Lessons,
    /// Oldest first.
    pub rulings: Vec<Ruling>,
    pub readings: Readings,
    pub(crate) index: Index,
}

#[derive(Debug)]
pub(crate) struct Builder {
    pub id: BuilderId,
    /// Its name in links.
    pub name: String,
    /// By branch. Those of a branch are in the order of their code, and the others come after them.
    pub builds: IndexVec<BuildIx, Build>,
}

#[derive(Clone, Debug)]
pub struct Build {
    pub id: BuildId,
    pub number: BuildNumber,
    pub worker: Option<Arc<str>>,
    /// When it started or, if only mail tells of it, when that was sent. A wrong clock has been corrected.
    pub started: Time,
    /// When it finished, which is when it became known. An undated build is no evidence for any other.
    pub finished: Option<Time>,
    pub outcome: Outcome,
    /// For a failed build: the earliest stage at which it failed.
    pub stage: Stage,
    /// For a failed build: the number of its last failed step.
    pub last_step: Option<i32>,
    /// How many failures it has, of any cause.
    pub failures: u32,
    /// Buildbot reported it, so the builds around it are known too.
    pub confirmed: bool,
    pub purpose: Purpose,
    /// Its master does not show whether it had a patch on top of its commit.
    pub may_be_patched: bool,
    /// The branch that it built, or that a proposal is for.
    pub branch: Branch,
    /// The newest commit that it built. A proposal has none.
    pub head: Option<Place>,
    /// For a proposal: the code of the branch that it stands on.
    pub base: Option<Code>,
    /// The branches whose commits it has, one for each codebase.
    pub codebases: Arc<[BranchId]>,
    /// The projects whose commits start its builds. Empty means all.
    pub projects: Arc<[String]>,
    /// For a pull request's build, the version that it built. For any other, the change that the bot
    /// blamed, which it does only if the build before passed and this one added that change alone.
    pub blamed: Option<ChangeIx>,
}

/// A change, as it stands on a branch.
#[derive(Clone, Debug)]
pub struct Commit {
    pub change: ChangeIx,
    pub branch: BranchId,
    pub projects: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Change {
    pub name: ChangeRef,
    pub title: String,
    pub author: String,
    pub landed: Option<Time>,
    /// Where a master first saw it.
    pub place: Option<Place>,
    pub files: Vec<String>,
    /// For each file, how many of the [`RECENT_COMMITS`] before this change changed it. Empty if that is not known.
    pub recent_edits: Vec<i16>,
    /// When its files became known, if that may be after it was built.
    pub files_known: Option<Time>,
    /// The commits that say that they revert or fix it, oldest first.
    pub remedies: Vec<Remedy>,
    /// For a reland: the changes that its message names, which may be none.
    pub relands: Option<Vec<ChangeRef>>,
    /// The changes that its message names without saying that it reverts, relands or fixes them.
    pub cites: Vec<ChangeRef>,
    /// Its title says that it repairs a build or a test.
    pub is_repair: bool,
}

/// A change that reverts or fixes another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remedy {
    pub change: ChangeRef,
    pub is_revert: bool,
    pub landed_at: Option<Time>,
    /// The branch that it mends.
    #[serde(skip)]
    pub branch: Branch,
    #[serde(skip)]
    pub place: Option<Place>,
}

/// One thing that went wrong in one build.
#[derive(Clone, Debug)]
pub struct Failure {
    pub id: FailureId,
    pub build: BuildId,
    pub signature: SignatureId,
    pub step: Option<i32>,
    pub symptom: Arc<Symptom>,
}

/// What builders showed of one cause.
#[derive(Clone, Debug, Default)]
pub struct Sightings {
    pub failures: Vec<Failure>,
    /// Further failures in the middle of long streaks, which `failures` need not list.
    pub repeats: Vec<Repeats>,
    /// Oldest first.
    pub retries: Vec<Retry>,
}

/// A build in which a test failed, and passed when it was tried again.
#[derive(Clone, Debug)]
pub struct Retry {
    pub build: Source,
    pub finished: Time,
    /// The failed attempt is known to have shown this very cause, and not only this test.
    pub is_same_cause: bool,
}

impl Remedy {
    /// A commit that was seen to end a failure, though it may not say so.
    pub(crate) fn by(cure: &Change) -> Self {
        Self {
            change: cure.name.clone(),
            is_revert: false,
            landed_at: cure.landed,
            branch: None,
            place: cure.place,
        }
    }

    pub(crate) fn code(&self) -> Option<Code> {
        Some(Code {
            time: self.landed_at?,
            place: self.place,
        })
    }
}

impl Build {
    pub(crate) fn is_known_at(&self, time: Time) -> bool {
        self.finished.is_some_and(|finished| finished <= time)
    }
}

impl Change {
    pub(crate) fn has_author_of(&self, other: &Self) -> bool {
        !self.author.is_empty() && self.author == other.author
    }

    pub(crate) fn is_citing(&self, other: &Self) -> bool {
        self.cites.iter().any(|name| name.is(&other.name))
    }

    /// Whether it changes nothing but documents.
    pub(crate) fn is_prose(&self) -> bool {
        !self.files.is_empty() && self.files.iter().all(|file| is_document(file))
    }

    fn edits_of(&self, file: &str) -> i16 {
        let mut files = self.files.iter().zip(&self.recent_edits);
        files.find(|it| it.0 == file).map_or(0, |it| *it.1)
    }

    /// How much it says that the change has one of its files: 1 if no recent commit has the file, and less the more do.
    pub(crate) fn rarity(&self, file: &str) -> f64 {
        1.0 / (1.0 + f64::from(self.edits_of(file)) / HALVING_EDITS)
    }

    pub(crate) fn is_seldom_changed(&self, file: &str) -> bool {
        self.edits_of(file) <= SELDOM
    }

    /// Whether it goes on with the work of `earlier`: both change a source file that few commits do.
    pub(crate) fn continues(&self, earlier: &Self, time: Time) -> bool {
        let mut files = self.files_at(time).iter();
        files.any(|file| {
            earlier.files_at(time).contains(file)
                && self.is_seldom_changed(file)
                && !is_document(file)
        })
    }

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
            separate_projects: profile.separate_projects(),
            builders: IndexVec::new(),
            indexes: FxHashMap::default(),
            experiments: FxHashSet::default(),
            changes: IndexVec::new(),
            commits: BTreeMap::new(),
            missed: BTreeSet::new(),
            lessons: Lessons::default(),
            rulings: Vec::new(),
            readings: Readings::default(),
            index: Index::default(),
        }
    }

    /// Adds a builder, given its builds in the order in which they started.
    pub fn add_builder(&mut self, id: BuilderId, name: &str, builds: Vec<Build>) {
        let builder = self.builders.push(Builder {
            id,
            name: name.to_owned(),
            builds: IndexVec::new(),
        });
        self.set_builds(builder, builds);
    }

    /// Replaces a builder's builds, given in the order in which they started.
    pub(crate) fn set_builds(&mut self, builder: BuilderIx, builds: Vec<Build>) {
        let builds = IndexVec::from_vec(in_order_of_code(builds, &mut self.experiments));
        let indexes = builds.iter_enumerated();
        self.indexes
            .extend(indexes.map(|(index, build)| (build.id, (builder, index))));
        self.builders[builder].builds = builds;
    }

    /// An id that no build of this history has had. Stored builds have positive ids.
    pub(crate) fn made_up_build_id(&self) -> BuildId {
        BuildId(-1 - self.indexes.len() as i64)
    }

    /// Whether a build was forced on older code than its builder had already begun.
    pub(crate) fn is_experiment(&self, build: &Build) -> bool {
        build.purpose == Purpose::Forced && self.experiments.contains(&build.id)
    }

    pub(crate) fn find(&self, build: BuildId) -> Option<(BuilderIx, BuildIx)> {
        self.indexes.get(&build).copied()
    }

    /// The newest change in a build.
    pub(crate) fn head(&self, build: &Build) -> Option<&Change> {
        let head = build.head.and_then(|place| self.commits.get(&place));
        let head = head.map(|commit| commit.change).or(build.blamed);
        head.map(|change| &self.changes[change])
    }

    /// How new the code of a branch is that a build built, or that a proposal stands on.
    pub(crate) fn code(&self, build: &Build) -> Code {
        let landed = self.head(build).and_then(|change| change.landed);
        build.base.unwrap_or(Code {
            time: landed.or(build.finished).unwrap_or(Time::MIN),
            place: build.head,
        })
    }

    /// The commits that `build` has and `base` lacks, oldest first. `None` if that is not known.
    pub(crate) fn commits_between<'a>(
        &'a self,
        base: &Build,
        build: &'a Build,
    ) -> Option<impl Iterator<Item = &'a Commit> + use<'a>> {
        let (from, to) = (base.head?, build.head?);
        let is_one_history = from.master == to.master
            && base.codebases.iter().any(|it| build.codebases.contains(it));
        (is_one_history && from <= to).then(|| {
            let commits = self.commits.range((Excluded(from), Included(to)));
            commits
                .map(|(_, commit)| commit)
                .filter(|commit| build.codebases.contains(&commit.branch))
        })
    }

    /// How many changes that could not be read lie between the commits of two builds.
    pub(crate) fn missed_between(&self, base: &Build, build: &Build) -> usize {
        let ends = base
            .head
            .zip(build.head)
            .filter(|(from, to)| from.master == to.master && from < to);
        ends.map_or(0, |(from, to)| self.missed.range(from..to).count())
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

/// Sorts a builder's builds by branch and code. A build of unknown code stays after those that started
/// before it. Builds that say nothing about their branch come last. The experiments among them are noted.
fn in_order_of_code(builds: Vec<Build>, experiments: &mut FxHashSet<BuildId>) -> Vec<Build> {
    let mut newest: HashMap<Branch, Option<Place>> = HashMap::new();
    let has_commits = builds.iter().any(|build| build.head.is_some());
    let keyed = builds.into_iter().map(|mut build| {
        let newest = newest.entry(build.branch.clone()).or_default();
        *newest = build.head.max(*newest);
        // Someone may force a commit that is older than any that is known. Its pass must end no streak.
        if build.purpose == Purpose::Forced && build.head.is_none() && has_commits {
            build.purpose = Purpose::Try;
        }
        if build.purpose == Purpose::Forced && build.head < *newest {
            experiments.insert(build.id);
        }
        let key = (
            build.purpose.is_proposal(),
            build.branch.clone(),
            build.head.or(*newest),
        );
        (key, build)
    });
    let mut keyed = Vec::from_iter(keyed);
    keyed.sort_by(|a, b| a.0.cmp(&b.0));
    keyed.into_iter().map(|(_, build)| build).collect()
}
