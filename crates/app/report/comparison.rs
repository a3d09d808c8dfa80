//! What changed between two builds of a builder?

use std::collections::HashSet;

use botwatch_domain::Outcome;
use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;

use super::cut::Cut;
use super::failure::ListedFailure;
use super::names::FailureRef;
use crate::store::Time;
use crate::store::read::builds::{self, StoredBuild};
use crate::store::read::comparisons::{self, StagedFailure};
use crate::store::read::failures;

/// How many failures a page of a comparison has.
const FAILURES: usize = 100;

/// What became of a failure between the base and the build. Failures with one cause count as the same.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Difference {
    /// The build has it, and the base was free of it.
    New,
    /// The build has it, and the base could not have shown it.
    Revealed,
    /// The base has it, and the build is free of it.
    Fixed,
    /// The base has it, and the build could not have shown it.
    NotObserved,
    /// Both have it.
    Standing,
}

pub struct Comparison {
    pub base: StoredBuild,
    /// In the order of their differences. A standing failure is given as the build has it.
    failures: Vec<(Difference, StagedFailure)>,
}

/// The build that a build is compared with, unless the reader names another.
pub async fn usual_base(
    db: &mut PgConnection,
    build: &StoredBuild,
    at: Option<Time>,
) -> sqlx::Result<Option<StoredBuild>> {
    let id = comparisons::build_before(db, build.id, at).await?;
    Ok(builds::by_ids(db, id.as_slice()).await?.pop())
}

impl Comparison {
    pub async fn read(
        db: &mut PgConnection,
        base: StoredBuild,
        build: &StoredBuild,
    ) -> sqlx::Result<Self> {
        let (before, after) = (failures_of(db, &base).await?, failures_of(db, build).await?);
        let causes = |all: &[StagedFailure]| HashSet::<_>::from_iter(all.iter().map(|it| it.cause));
        let (in_base, in_build) = (causes(&before), causes(&after));
        let present = after.into_iter().map(|failure| match () {
            () if in_base.contains(&failure.cause) => (Difference::Standing, failure),
            () if would_show(&base, (&failure, build)) => (Difference::New, failure),
            () => (Difference::Revealed, failure),
        });
        let absent = before
            .into_iter()
            .filter(|it| !in_build.contains(&it.cause));
        let absent = absent.map(|failure| match would_show(build, (&failure, &base)) {
            true => (Difference::Fixed, failure),
            false => (Difference::NotObserved, failure),
        });
        let mut failures = Vec::from_iter(present.chain(absent));
        failures.sort_by_key(|&(difference, _)| difference);
        Ok(Self { base, failures })
    }

    fn with(&self, wanted: Difference) -> impl Iterator<Item = &StagedFailure> {
        let all = self.failures.iter();
        all.filter_map(move |(difference, failure)| (*difference == wanted).then_some(failure))
    }

    pub fn count(&self, difference: Difference) -> usize {
        self.with(difference).count()
    }

    /// The titles of the fixed failures, and their names in the base.
    pub fn fixed(&self) -> impl Iterator<Item = (&str, FailureRef)> {
        self.with(Difference::Fixed).map(|it| {
            let name = FailureRef::new(&self.base.name, it.test.as_deref(), &it.title);
            (it.title.as_str(), name)
        })
    }

    /// One page of the failures. The first page is 1.
    pub async fn page(
        &self,
        db: &mut PgConnection,
        page: usize,
    ) -> sqlx::Result<Cut<(Difference, ListedFailure)>> {
        let Cut { rows, more } = Cut::page(&self.failures, page, FAILURES);
        let ids = Vec::from_iter(rows.iter().map(|(_, failure)| failure.id));
        let placed = |listed: ListedFailure| {
            let (difference, _) = rows.iter().find(|(_, it)| it.id == listed.id)?;
            Some((*difference, listed))
        };
        let listed = failures::by_ids(db, &ids).await?;
        let rows = listed.into_iter().filter_map(placed).collect();
        Ok(Cut { rows, more })
    }
}

async fn failures_of(
    db: &mut PgConnection,
    build: &StoredBuild,
) -> sqlx::Result<Vec<StagedFailure>> {
    match build.refuted || build.failures == 0 {
        true => Ok(Vec::new()),
        false => comparisons::failures(db, build.id).await,
    }
}

/// Whether a build would be known to have a failure, if it had it. A build that failed to compile says nothing
/// of its tests, and mail or a log that was cut tells of only some failures.
fn would_show(build: &StoredBuild, (failure, seen_in): (&StagedFailure, &StoredBuild)) -> bool {
    let stage = build.stage.unwrap_or_default();
    match build.outcome {
        Outcome::Void => false,
        _ if !build.confirmed => false,
        Outcome::Passed => true,
        Outcome::Failed if build.is_partial => false,
        Outcome::Failed => {
            let runs_tests = stage.runs_tests_like(seen_in.stage.unwrap_or_default());
            stage > failure.stage || runs_tests && build.last_step >= failure.step
        }
    }
}
