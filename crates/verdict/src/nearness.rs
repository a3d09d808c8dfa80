//! Which changes bear on a cause's failed builds. Every snapshot asks again, so the answers are kept.

use std::cell::{OnceCell, RefCell};

use rustc_hash::FxHashMap;

use crate::cause::{Cause, FailedIx};
use crate::history::{Build, ChangeIx};
use crate::index::{Between, Changes};
use crate::paths::same_file;
use crate::time::Time;
use crate::touch::{Failing, Touch};
use crate::words::file_name;

/// Most builds of an incident fail in just the same tests, so what follows from those is kept once.
#[derive(Default)]
pub struct Symptoms {
    failing: OnceCell<Vec<Failing>>,
    named: OnceCell<Vec<ChangeIx>>,
    touches: RefCell<FxHashMap<ChangeIx, Touch>>,
}

impl Cause<'_> {
    /// How near a change comes to any of a build's failures.
    pub fn touch(&self, change: ChangeIx, failed: FailedIx, time: Time) -> Touch {
        if self.history.changes[change].files_at(time).is_empty() {
            return Touch::Apart;
        }
        let (own, history) = (&self.failed[failed], self.history);
        let symptoms = &self.symptoms[own.symptoms];
        let nearest = || {
            let failing = own
                .failures
                .iter()
                .map(|it| Failing::new(&it.symptom, history.profile));
            let failing = symptoms.failing.get_or_init(|| failing.collect());
            let touches = failing
                .iter()
                .map(|it| it.touch(history.changed_files(change)));
            touches.max().unwrap_or(Touch::Apart)
        };
        let mut known = symptoms.touches.borrow_mut();
        known.entry(change).or_insert_with(nearest).clone()
    }

    /// The changes to a file that any of a build's failures names, in order.
    pub fn named(&self, failed: FailedIx) -> &[ChangeIx] {
        let (own, history) = (&self.failed[failed], self.history);
        self.symptoms[own.symptoms].named.get_or_init(|| {
            let mut named = Vec::new();
            for path in own.failures.iter().flat_map(|it| it.symptom.paths()) {
                named.extend(history.changing(file_name(path)).iter().filter(|&&change| {
                    let mut files = history.changes[change].files.iter();
                    files.any(|file| same_file(file, path))
                }));
            }
            named.sort_unstable();
            named.dedup();
            named
        })
    }

    /// The changes that `build` has and `base` lacks, and that could start or end the failure in
    /// `failed`. `None` if they are not known.
    pub fn changes_between(
        &self,
        base: &Build,
        build: &Build,
        failed: FailedIx,
    ) -> Option<Changes> {
        let find = || {
            let Between { all, bearing } = self.history.between(base, build)?;
            if all.len() == bearing.len() || self.named(failed).is_empty() {
                return Some(bearing);
            }
            let (named, mut bearing) = (self.named(failed), bearing.iter().peekable());
            let could_matter = |change: &&ChangeIx| {
                bearing.next_if_eq(change).is_some() || named.binary_search(change).is_ok()
            };
            Some(all.iter().filter(could_matter).copied().collect())
        };
        let mut known = self.ranges.borrow_mut();
        known
            .entry((base.id, build.id, failed))
            .or_insert_with(find)
            .clone()
    }
}
