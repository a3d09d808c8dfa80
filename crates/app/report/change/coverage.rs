//! Which builders have built a change, and with which builds.

use std::collections::BTreeSet;

use botwatch_domain::{BuildId, BuildRef, Outcome};
use sqlx::PgConnection;

use super::versions::{self, Version};
use crate::config::profile;
use crate::store::Time;
use crate::store::read::changes;

/// What the builders made of the change.
#[derive(Default)]
pub struct Coverage {
    /// The failed builds that were the first to hold the change, or that built its latest version.
    pub(super) failed: Vec<BuildId>,
    pub passed: Vec<BuildRef>,
    pub not_yet_built: Vec<String>,
    /// How many builders' known history begins after the change.
    pub not_observed: usize,
    /// The builders whose builds with the change have all stopped before their tests.
    pub not_tested: Vec<String>,
    /// The builders that failed an earlier version of the pull request, and have built nothing of it since.
    pub failed_earlier: Vec<String>,
}

impl Coverage {
    /// `landed` are the SHAs of the commits that had landed by the time asked about.
    ///
    /// A merge does not undo a failure of the pull request. That failure counts until its builder has built
    /// the merged commit.
    pub(super) async fn read(
        db: &mut PgConnection,
        landed: &[&str],
        versions: &[Version],
        at: Option<Time>,
    ) -> sqlx::Result<Self> {
        let mut firsts =
            changes::first_builds(db, landed, &profile().separate_projects(), at).await?;
        firsts
            .sort_unstable_by(|a, b| (&a.builder, a.finished_at).cmp(&(&b.builder, b.finished_at)));
        let (mut coverage, mut have_built) = (Self::default(), BTreeSet::new());
        for first in firsts {
            let builder = first.builder;
            have_built.extend(first.number.map(|_| builder.clone()));
            match first.build_id.zip(first.number) {
                _ if !first.observed => coverage.not_observed += 1,
                None => coverage.not_yet_built.push(builder),
                Some((id, _)) if first.outcome == Some(Outcome::Failed) => coverage.failed.push(id),
                Some((_, number)) => coverage.passed.push(BuildRef { builder, number }),
            }
        }
        let of_latest_version = versions.first().into_iter().flat_map(Version::results);
        for build in of_latest_version.filter(|it| !have_built.contains(&it.name.builder)) {
            match build.outcome {
                Outcome::Failed => coverage.failed.push(build.id),
                _ if landed.is_empty() => coverage.passed.push(build.name.clone()),
                _ => {}
            }
        }
        let failed_earlier = versions::failed_on_earlier_versions(versions).into_iter();
        coverage.failed_earlier = failed_earlier
            .filter(|&builder| !have_built.contains(builder))
            .map(str::to_owned)
            .collect();
        Ok(coverage)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.failed.len() + self.passed.len() + self.not_yet_built.len() + self.not_observed == 0
    }
}
