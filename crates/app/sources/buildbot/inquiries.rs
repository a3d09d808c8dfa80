//! Reads the further logs that verdicts need: those of builds that end a streak, or that lie around its start.

use std::collections::HashSet;

use anyhow::Result;
use botwatch_domain::{Outcome, SignatureId};
use botwatch_parse::scan_passages;
use futures::{FutureExt, StreamExt, stream};

use super::{Buildbot, Journal, roll_call, rows, versions};
use crate::config::profile;
use crate::ingest::{FinishedBuild, MasterNews, Reading};
use crate::sources::http::{Refused, is_of_whole_host};
use crate::store::inquiries::{self, Due};
use crate::store::readings::{self, FailedTest};

/// This many inquiries are taken off the queue at a time.
const PAGE: i64 = 200;
/// After so many tries, a build's logs count as quiet.
const TRIES: i32 = 4;
/// A build's first step starts within this many seconds of the build, even if it waits for a lock or a worker.
const FIRST_STEP_WITHIN: u64 = 86_400;

impl Buildbot {
    /// Looks for the tests that a new build no longer fails, before the build is stored. The judge would ask for
    /// the same, but by then pages and notices would have called a disabled test fixed.
    pub(super) async fn read_ahead(
        &self,
        journal: &Journal,
        row: &rows::Build,
        build: &FinishedBuild,
    ) -> Result<Option<Reading>> {
        if build.outcome == Outcome::Void || build.purpose.is_proposal() || build.is_partial {
            return Ok(None);
        }
        let mut db = journal.pool().acquire().await?;
        let builder = (&*self.public_url, &*build.builder);
        let branch = build.branch.as_deref();
        let Some(failed) =
            readings::failing_before(&mut db, builder, branch, build.started_at).await?
        else {
            return Ok(None);
        };
        let mut tests = readings::failed_tests(&mut db, &[failed], None).await?;
        drop(db);

        let logs = build.failed_steps.iter().flat_map(|step| &step.logs);
        let own = Vec::from_iter(logs.flat_map(|log| scan_passages(&log.passages, profile())));
        let signatures =
            HashSet::<_>::from_iter(own.iter().map(|it| SignatureId::of_hash(it.signature.0)));
        tests.retain(|it| !signatures.contains(&it.signature));
        let ran_tests = build.outcome == Outcome::Passed || own.iter().any(|it| it.test.is_some());
        if tests.is_empty() || !ran_tests {
            return Ok(None);
        }
        let steps = self.api.steps(rows::Row::id(row)).await?;
        Ok(Some(Reading {
            builder: build.builder.clone(),
            number: build.number,
            started_at: build.started_at,
            failed: vec![failed],
            attendances: roll_call::call(&self.api, journal.pool(), &steps, &tests).await?,
            versions: None,
        }))
    }

    /// Answers all that is due. Each build's answers are stored at once, so that none is fetched twice.
    pub(super) async fn answer_inquiries(&self, journal: &Journal) -> Result<()> {
        let pool = journal.pool();
        inquiries::add_rechecks(pool, &self.public_url).await?;
        // An inquiry stays on the queue while the judge has it locked.
        let mut met = HashSet::new();
        loop {
            let mut due = inquiries::due(pool, &self.public_url, PAGE).await?;
            due.retain(|build| met.insert(build.id));
            if due.is_empty() {
                return Ok(());
            }
            let answers = Vec::from_iter(due.iter().map(|it| self.answer(journal, it).boxed()));
            let mut answers = stream::iter(answers).buffer_unordered(self.builds_at_once());
            while let Some(answered) = answers.next().await {
                answered?;
            }
        }
    }

    async fn answer(&self, journal: &Journal, due: &Due) -> Result<()> {
        let pool = journal.pool();
        let tests =
            readings::failed_tests(&mut *pool.acquire().await?, &due.failed, Some(due.id)).await?;
        let needs_versions = due.wants_versions && !due.has_versions;
        let mut reading = Reading {
            builder: due.builder.clone(),
            number: due.number,
            started_at: due.started_at,
            failed: due.failed.clone(),
            attendances: tests.iter().map(roll_call::not_shown).collect(),
            versions: needs_versions.then(Default::default),
        };
        if needs_versions || !tests.is_empty() {
            match self.fill(journal, due, &tests, &mut reading).await {
                Ok(()) => {}
                Err(error) if is_of_whole_host(&error) => return Err(error),
                // The master has deleted the build, or keeps its logs to itself.
                Err(error) if matches!(Refused::status_of(&error), Some(403 | 404 | 410)) => {}
                Err(error) => {
                    let (source, number, builder) = (&self.public_url, due.number, &due.builder);
                    tracing::warn!(
                        source,
                        "cannot read build {number} of {builder} again: {error:#}"
                    );
                    if due.tries + 1 < TRIES {
                        return Ok(inquiries::postpone(pool, due.id).await?);
                    }
                }
            }
        }
        let news = MasterNews {
            readings: vec![reading],
            ..MasterNews::default()
        };
        journal.commit(self.batch(news), |_| {}).await
    }

    /// Replaces a reading's blanks with what the build's logs show.
    async fn fill(
        &self,
        journal: &Journal,
        due: &Due,
        tests: &[FailedTest],
        reading: &mut Reading,
    ) -> Result<()> {
        let Some(builder) = due.upstream_builder else {
            return Ok(());
        };
        let steps = self.api.steps_by_number(builder, due.number).await?;
        // Once a master's numbers have started again, another build has this number.
        let first_start = steps.iter().find_map(|step| step.started_at);
        if first_start.is_some_and(|it| it.abs_diff(due.started_at.timestamp()) > FIRST_STEP_WITHIN)
        {
            return Ok(());
        }
        reading.attendances = roll_call::call(&self.api, journal.pool(), &steps, tests).await?;
        if reading.versions.is_some() {
            reading.versions = Some(versions::read(&self.api, &steps).await?);
        }
        Ok(())
    }
}
