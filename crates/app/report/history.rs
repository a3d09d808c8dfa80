//! Where and how often one cause, or one test, has failed.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use botwatch_domain::{CauseId, FailureId, Label};
use sqlx::PgConnection;

use super::failure::{self, FoundFailure, ListedFailure};
use super::incident::{self, IncidentSummary};
use super::list::{Cursor, ROWS, Scope};
use super::message::{self, Message};
use super::names::FailureRef;
use crate::store::Time;
use crate::store::read::builders::{self, CauseSummary};
use crate::store::read::builds::StoredBuild;
use crate::store::read::failures;
use crate::store::read::retries::{self, RetriedTest};
pub use crate::store::summaries::{WINDOW_BUILDS, WINDOW_DAYS};

/// The counts of a history cover this many failures.
const FAILURES: i64 = 200;
const INCIDENTS: usize = 6;
pub const FLAKES_A_PAGE: i64 = 50;

/// A cause, over builders' latest builds.
pub struct Recurring {
    pub counts: CauseSummary,
    pub latest: ListedFailure,
}

impl Recurring {
    /// Leaves out a cause whose latest failure is gone, as it may be while `reparse` runs.
    pub(super) async fn read(
        db: &mut PgConnection,
        causes: Vec<CauseSummary>,
    ) -> sqlx::Result<Vec<Self>> {
        let ids: Vec<_> = causes.iter().map(|cause| cause.failure_id).collect();
        let mut latest = failures::by_ids(db, &ids).await?.into_iter().peekable();
        let recurring = |counts: CauseSummary| {
            let latest = latest.next_if(|failure| failure.id == counts.failure_id)?;
            Some(Self { counts, latest })
        };
        Ok(causes.into_iter().filter_map(recurring).collect())
    }
}

/// A page of the flakes, by the builds that they failed, and whether another follows. The first is 1.
pub async fn flakes(
    db: &mut PgConnection,
    scope: &Scope,
    page: i64,
) -> sqlx::Result<(Vec<Recurring>, bool)> {
    let skip = (page - 1) * FLAKES_A_PAGE;
    let mut rows = builders::flakes(db, scope, WINDOW_DAYS, skip, FLAKES_A_PAGE + 1).await?;
    let has_more = rows.len() as i64 > FLAKES_A_PAGE;
    rows.truncate(FLAKES_A_PAGE as usize);
    Ok((Recurring::read(db, rows).await?, has_more))
}

/// The tests that most often passed on a retry, which proves them flaky though they failed no build.
pub async fn retried(db: &mut PgConnection, scope: &Scope) -> sqlx::Result<Vec<RetriedTest>> {
    retries::most_often(db, scope, WINDOW_DAYS, FLAKES_A_PAGE).await
}

#[derive(Default)]
pub struct HistoryAnswer {
    pub title: String,
    /// For a cause: the failure that it was asked for by.
    pub asked_by: Option<FailureRef>,
    pub test: Option<String>,
    /// What it looks like.
    pub failure: Option<FoundFailure>,
    /// The count and rate of the cause or, for a test, of its commonest flake.
    pub cause: Option<Recurring>,
    /// If that cause is a flake: what its latest flaky failure looks like.
    pub flake: Option<FoundFailure>,
    /// For a test: when it first failed in any way.
    pub first_at: Option<Time>,
    pub incidents: Vec<IncidentSummary>,
    pub reports: Vec<Message>,
    /// The latest failures, one from each build or report, whichever page of the list is asked for.
    pub latest: Vec<ListedFailure>,
    /// There are older failures than `latest`.
    pub is_partial: bool,
    /// The failures from the start of the page on. The page lists the first [`ROWS`].
    pub failures: Vec<ListedFailure>,
    /// Where that list goes on.
    pub older: Option<Cursor>,
}

/// The history of the cause of a build's failure. `None` if the build has no failure.
pub async fn of_cause(
    db: &mut PgConnection,
    build: &StoredBuild,
    failure: &str,
    start: Cursor,
) -> sqlx::Result<Option<HistoryAnswer>> {
    let Some(named) = failure::named(db, build, failure).await? else {
        return Ok(None);
    };
    let latest = failures::of_cause(db, named.cause, Cursor::default(), FAILURES).await?;
    let mut answer = HistoryAnswer::read(db, named.id, &latest).await?;
    if start != Cursor::default() {
        let ids = failures::of_cause(db, named.cause, start, FAILURES).await?;
        answer.failures = failures::by_ids(db, &ids).await?;
    }
    answer.count(db, named.cause).await?;
    Ok(Some(HistoryAnswer {
        asked_by: Some(FailureRef::new(
            &build.name,
            named.test.as_deref(),
            &named.title,
        )),
        title: named.title,
        test: named.test,
        reports: message::reports_of(db, named.cause).await?,
        older: start.after(&answer.failures, ROWS, |failure| failure.at),
        ..answer
    }))
}

/// `None` if the test has never failed.
pub async fn of_test(
    db: &mut PgConnection,
    test: &str,
    start: Cursor,
) -> sqlx::Result<Option<HistoryAnswer>> {
    let latest = failures::of_test(db, test, Cursor::default(), FAILURES).await?;
    let Some(&shown) = latest.first() else {
        return Ok(None);
    };
    let mut answer = HistoryAnswer::read(db, shown, &latest).await?;
    if start != Cursor::default() {
        let ids = failures::of_test(db, test, start, FAILURES).await?;
        answer.failures = failures::by_ids(db, &ids).await?;
    }
    if let Some(cause) = answer.commonest_flake() {
        answer.count(db, cause).await?;
    }
    Ok(Some(HistoryAnswer {
        title: test.to_owned(),
        test: Some(test.to_owned()),
        first_at: failures::first_of_test(db, test).await?,
        older: start.after(&answer.failures, ROWS, |failure| failure.at),
        ..answer
    }))
}

impl HistoryAnswer {
    async fn read(
        db: &mut PgConnection,
        shown: FailureId,
        ids: &[FailureId],
    ) -> sqlx::Result<Self> {
        let latest = failures::by_ids(db, ids).await?;
        let mut seen = BTreeSet::new();
        let incidents = latest.iter().filter_map(|failure| failure.incident_id);
        let incidents = Vec::from_iter(incidents.filter(|&id| seen.insert(id)).take(INCIDENTS));
        Ok(Self {
            failure: FoundFailure::read(db, shown).await?,
            incidents: incident::summaries(db, &incidents).await?,
            is_partial: ids.len() as i64 == FAILURES,
            failures: latest.clone(),
            latest,
            ..Self::default()
        })
    }

    /// Adds the figures of a cause.
    async fn count(&mut self, db: &mut PgConnection, cause: CauseId) -> sqlx::Result<()> {
        let counts = Vec::from_iter(builders::cause(db, cause).await?);
        self.cause = Recurring::read(db, counts).await?.pop();
        if let Some(flake) = self.cause.as_ref().filter(|it| it.counts.flakes > 0) {
            self.flake = FoundFailure::read(db, flake.latest.id).await?;
        }
        Ok(())
    }

    fn commonest_flake(&self) -> Option<CauseId> {
        let mut counts = BTreeMap::<CauseId, usize>::new();
        for flake in self.latest.iter().filter(|it| it.label == Label::Flaky) {
            *counts.entry(flake.cause).or_default() += 1;
        }
        let commonest = counts.into_iter().max_by_key(|&(_, count)| count);
        commonest.map(|(cause, _)| cause)
    }

    /// The latest failures that are the flake whose figures are given.
    pub fn flakes(&self) -> impl Iterator<Item = &ListedFailure> {
        let cause = self.cause.as_ref().map(|it| it.latest.cause);
        (self.latest.iter()).filter(move |it| it.label == Label::Flaky && Some(it.cause) == cause)
    }

    /// For a test: the latest failure of each way in which it fails.
    pub fn ways(&self) -> impl Iterator<Item = &ListedFailure> {
        let mut seen = BTreeSet::new();
        let is_new = move |it: &&ListedFailure| self.asked_by.is_none() && seen.insert(it.cause);
        self.latest.iter().filter(is_new)
    }

    /// How many builders have shown it.
    pub fn builders(&self) -> usize {
        let builds = self.latest.iter().filter_map(|it| it.build.as_ref());
        BTreeSet::from_iter(builds.map(|build| &build.builder)).len()
    }

    /// In how many builds it had each label.
    pub fn labels(&self) -> BTreeMap<Label, usize> {
        let mut counts = BTreeMap::new();
        for failure in self.latest.iter().filter(|it| it.build.is_some()) {
            *counts.entry(failure.label.of_cause()).or_default() += 1;
        }
        counts
    }

    /// The commonest label, or of those the gravest.
    pub fn label(&self) -> Label {
        let commonest = self
            .labels()
            .into_iter()
            .min_by_key(|&(_, count)| Reverse(count));
        commonest.map_or(Label::Unknown, |(label, _)| label)
    }
}
