//! The versions of a pull request before its merge, and what builders made of each.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use botwatch_domain::{Outcome, PrNumber};
use sqlx::PgConnection;

use crate::store::Time;
use crate::store::read::versions::{self, Push, VersionBuild};

pub struct Version {
    pub sha: Option<String>,
    /// When it was pushed or, if no master reported the push, when it was first built.
    pub since: Option<Time>,
    /// Newest first.
    pub builds: Vec<VersionBuild>,
}

impl Version {
    /// One build for each builder that has a result. If a builder both failed and passed, it is the latest failure.
    pub(super) fn results(&self) -> impl Iterator<Item = &VersionBuild> {
        let mut results = BTreeMap::new();
        for outcome in [Outcome::Failed, Outcome::Passed] {
            for build in self.builds.iter().filter(|it| it.outcome == outcome) {
                results.entry(&build.name.builder).or_insert(build);
            }
        }
        results.into_values()
    }
}

/// The versions that were known at a time, newest first.
pub(super) async fn read(
    db: &mut PgConnection,
    repo: &str,
    pr: PrNumber,
    at: Option<Time>,
) -> sqlx::Result<Vec<Version>> {
    let pushes = versions::pushes(db, repo, pr, at).await?;
    Ok(group(pushes, versions::builds(db, repo, pr, at).await?))
}

fn group(mut pushes: Vec<Push>, builds: Vec<VersionBuild>) -> Vec<Version> {
    let mut builds_by_sha = BTreeMap::<_, Vec<_>>::new();
    for build in builds {
        let of_version = builds_by_sha.entry(build.revision.clone()).or_default();
        of_version.push(build);
    }
    let mut seen = BTreeSet::new();
    pushes.retain(|push| seen.insert(push.sha.clone()));
    let mut versions = Vec::from_iter(pushes.into_iter().map(|push| {
        let sha = Some(push.sha);
        Version {
            builds: builds_by_sha.remove(&sha).unwrap_or_default(),
            since: push.pushed_at,
            sha,
        }
    }));
    versions.extend(builds_by_sha.into_iter().map(|(sha, builds)| Version {
        sha,
        since: builds.last().map(|first| first.sort_at),
        builds,
    }));
    versions.sort_by_key(|version| Reverse(version.since));
    versions
}

/// The builders whose latest result is a failure of a version that has since been replaced.
pub(super) fn failed_on_earlier_versions(versions: &[Version]) -> Vec<&str> {
    let mut seen = BTreeSet::new();
    let mut builders = Vec::new();
    for (age, version) in versions.iter().enumerate() {
        let results = version.builds.iter();
        for build in results.filter(|it| it.outcome != Outcome::Void) {
            if seen.insert(&build.name.builder) && age > 0 && build.outcome == Outcome::Failed {
                builders.push(&*build.name.builder);
            }
        }
    }
    builders
}

/// For each builder that has passed a newer version since it last failed: that failed build, and the first pass.
pub fn recoveries(versions: &[Version]) -> Vec<(&VersionBuild, &VersionBuild)> {
    let (mut first_passes, mut failed_on, mut found) =
        (BTreeMap::new(), BTreeSet::new(), Vec::new());
    for result in versions.iter().flat_map(Version::results) {
        let builder = &result.name.builder;
        if result.outcome == Outcome::Passed {
            first_passes.insert(builder, result);
        } else if failed_on.insert(builder) {
            found.extend(first_passes.get(builder).map(|&passed| (result, passed)));
        }
    }
    found
}
