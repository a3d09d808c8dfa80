//! Lookups in a history's changes. Each is made on first use, and then serves every cause.
//!
//! A build may add thousands of commits and fail thousands of tests. With these, the costly work is
//! done once for each commit, and not once for each pair.

use std::sync::{Arc, Mutex, OnceLock};

use botwatch_domain::{BuildId, bears_on_build};
use index_vec::IndexVec;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::code::Place;
use crate::history::{Build, ChangeIx, Commit, History};
use crate::touch::ChangedFile;
use crate::words::{file_name, stem, words};

/// Changes in the order of their commits.
pub type Changes = Arc<[ChangeIx]>;

/// The changes of `a` that are in `b` too. `None` if there are none.
pub fn intersection(a: &Changes, b: &Changes) -> Option<Changes> {
    const SHORT: usize = 8;
    let shared =
        |is_in_b: &dyn Fn(&ChangeIx) -> bool| match a.iter().filter(|it| is_in_b(it)).count() {
            0 => None,
            count if count == a.len() => Some(a.clone()),
            _ => Some(a.iter().copied().filter(is_in_b).collect()),
        };
    if a.len().min(b.len()) <= SHORT {
        return shared(&|change| b.contains(change));
    }
    let in_b = FxHashSet::from_iter(b.iter());
    shared(&|change| in_b.contains(change))
}

type Holders = FxHashMap<String, Vec<ChangeIx>>;

#[derive(Default)]
pub struct Index {
    each: OnceLock<IndexVec<ChangeIx, OfChange>>,
    by_file_name: OnceLock<Holders>,
    by_word: OnceLock<Holders>,
    relands: OnceLock<Vec<(Place, ChangeIx)>>,
    between: Mutex<FxHashMap<(BuildId, BuildId), Option<Between>>>,
}

#[derive(Default)]
struct OfChange {
    files: OnceLock<Vec<ChangedFile>>,
    words: OnceLock<Vec<String>>,
}

/// What one build has and another lacks.
#[derive(Clone)]
pub struct Between {
    pub all: Changes,
    /// Those that can change what the build finds, as far as their projects tell.
    pub bearing: Changes,
}

impl History {
    fn of_change(&self, change: ChangeIx) -> &OfChange {
        let blank = || self.changes.iter().map(|_| OfChange::default()).collect();
        &self.index.each.get_or_init(blank)[change]
    }

    pub(crate) fn changed_files(&self, change: ChangeIx) -> &[ChangedFile] {
        let paths = self.changes[change].files.iter();
        let read = || Vec::from_iter(paths.map(|path| ChangedFile::new(path, self.profile)));
        self.of_change(change).files.get_or_init(read)
    }

    /// The words of a change's title and paths, in order and each once.
    pub(crate) fn words_of(&self, change: ChangeIx) -> &[String] {
        self.of_change(change).words.get_or_init(|| {
            let change = &self.changes[change];
            let paths = change.files.iter().map(|file| stem(file));
            let mut all = Vec::from_iter(paths.chain([&*change.title]).flat_map(words));
            all.sort_unstable();
            all.dedup();
            all
        })
    }

    /// The changes to a file of this name, in any directory.
    pub(crate) fn changing(&self, name: &str) -> &[ChangeIx] {
        let names = |change: ChangeIx| self.changes[change].files.iter().map(|it| file_name(it));
        let all = self.index.by_file_name.get_or_init(|| self.holders(names));
        all.get(name).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn with_word(&self, word: &str) -> &[ChangeIx] {
        let words = |change| self.words_of(change).iter().map(String::as_str);
        let all = self.index.by_word.get_or_init(|| self.holders(words));
        all.get(word).map_or(&[], Vec::as_slice)
    }

    fn holders<'a, Keys>(&self, keys: impl Fn(ChangeIx) -> Keys) -> Holders
    where
        Keys: Iterator<Item = &'a str>,
    {
        let mut holders = Holders::default();
        for change in self.changes.indices() {
            for key in keys(change) {
                holders.entry(key.to_owned()).or_default().push(change);
            }
        }
        holders
    }

    /// The commits that bring an earlier change back, oldest first.
    pub(crate) fn relands(&self) -> impl Iterator<Item = (Place, &Commit)> {
        let relands = self.index.relands.get_or_init(|| {
            let commits = self.commits.iter().map(|(&place, it)| (place, it.change));
            Vec::from_iter(commits.filter(|it| self.changes[it.1].relands.is_some()))
        });
        relands.iter().map(|it| (it.0, &self.commits[&it.0]))
    }

    /// `None` if it is not known which commits `build` has and `base` lacks.
    pub(crate) fn between(&self, base: &Build, build: &Build) -> Option<Between> {
        let find = || {
            let commits = Vec::from_iter(self.commits_between(base, build)?);
            let bearing = commits.iter().filter(|commit| {
                bears_on_build(&build.projects, &commit.projects, &self.separate_projects)
            });
            let all = Changes::from_iter(commits.iter().map(|it| it.change));
            let bearing = Changes::from_iter(bearing.map(|it| it.change));
            // If nothing else changed, even an unlikely commit is a suspect.
            let bearing = if bearing.is_empty() {
                all.clone()
            } else {
                bearing
            };
            Some(Between { all, bearing })
        };
        let mut known = self.index.between.lock().expect("no holder panics");
        known
            .entry((base.id, build.id))
            .or_insert_with(find)
            .clone()
    }
}
