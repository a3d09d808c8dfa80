//! Verdicts and incidents as they stand now, or as they stood at a pinned time.

use std::collections::BTreeSet;

use botwatch_domain::{BuildId, FailureId, PrNumber};
use botwatch_verdict::Judgement;
use chrono::Utc;
use sqlx::PgConnection;

use crate::judge::{self, Then};
use crate::store::read::failures::BuildFailure;
use crate::store::read::incidents::{self, StoredIncident};
use crate::store::{Time, time};

/// Everything that an answer reads of the engine's conclusions goes through this, so that an answer
/// pinned to the present is the present one.
pub(super) struct Moment(Option<Then>);

impl Moment {
    /// For the failures of some builds.
    pub async fn new(
        db: &mut PgConnection,
        builds: &[BuildId],
        at: Option<Time>,
    ) -> sqlx::Result<Self> {
        Ok(Self(match at {
            Some(time) => Some(judge::as_of(db, builds, time).await?),
            None => None,
        }))
    }

    pub fn is_pinned(&self) -> bool {
        self.0.is_some()
    }

    pub fn judgement(&self, row: &mut BuildFailure) -> Judgement {
        let judgement = match &self.0 {
            Some(then) => then.judgements.get(&row.id).cloned(),
            None => row.judgement.take().map(|stored| stored.0),
        };
        judgement.unwrap_or_else(Judgement::pending)
    }

    /// The incident of one of the failures, given that as it is stored.
    pub fn incident(
        &self,
        failure: FailureId,
        mut stored: StoredIncident,
    ) -> Option<StoredIncident> {
        if let Some(then) = &self.0 {
            let judged = then.incidents.get(&failure)?;
            let builders = BTreeSet::from_iter(judged.streaks.iter().map(|streak| streak.builder));
            stored.builders = builders.len() as i32;
            stored.builder_ids = builders.into_iter().collect();
            stored.builds = judged
                .streaks
                .iter()
                .map(|streak| streak.length as i32)
                .sum();
            stored.ended_at = judged.incident.ended_at.map(time);
            stored.detail.0 = judged.incident.clone();
        }
        Some(stored)
    }

    /// The incidents of some of the failures, each with its failure.
    pub async fn incidents(
        &self,
        db: &mut PgConnection,
        failures: &[&BuildFailure],
    ) -> sqlx::Result<Vec<(FailureId, StoredIncident)>> {
        let stored = incidents::by_ids(
            db,
            &Vec::from_iter(failures.iter().filter_map(|it| it.incident_id)),
        )
        .await?;
        let of_failure = |failure: &&BuildFailure| {
            let stored = stored
                .iter()
                .find(|it| Some(it.id) == failure.incident_id)?;
            Some((failure.id, self.incident(failure.id, stored.clone())?))
        };
        Ok(failures.iter().filter_map(of_failure).collect())
    }
}

/// The time that pins an answer: the one that it was asked for at, or else that of the newest thing known
/// that may bear on it. That is not the clock's, so that a page changes only when its data does.
pub(super) async fn pin(
    db: &mut PgConnection,
    at: Option<Time>,
    pr: Option<PrNumber>,
    own: Option<Time>,
) -> sqlx::Result<Time> {
    match at {
        Some(at) => Ok(at),
        None => Ok(incidents::newest_fact(db, pr)
            .await?
            .max(own)
            .unwrap_or_else(Utc::now)),
    }
}

/// Whether something that happened at `time` belongs in an answer for `at`. Undated facts belong in every answer.
pub(super) fn is_known_by(time: Option<Time>, at: Option<Time>) -> bool {
    at.zip(time).is_none_or(|(at, time)| time <= at)
}
