//! How far can this lab trust a first verdict?

pub use botwatch_verdict::{Answers, Backtest, Changed};
use botwatch_verdict::{LabOdds, Lessons};
use chrono::{TimeDelta, Utc};
use sqlx::PgConnection;

use crate::store::read::{incidents, trials};
use crate::store::{Time, lessons};

/// A flake shows its fate sooner than a break does, so the youngest failures would flatter the flakes.
const RIPE: TimeDelta = TimeDelta::days(1);

pub struct AccuracyAnswer {
    pub backtest: Backtest,
    /// It has reached the limit, so older incidents are left out.
    pub is_cut: bool,
    /// The odds that a failure in the newest build starts from.
    pub lab: LabOdds,
}

/// Scores the incidents that began from `since` on, or the latest `limit` of those.
pub async fn answer(
    db: &mut PgConnection,
    since: Option<Time>,
    limit: Option<i64>,
) -> sqlx::Result<AccuracyAnswer> {
    let trials = trials::latest(db, since, Utc::now() - RIPE, limit).await?;
    let newest = incidents::newest_fact(db, None)
        .await?
        .unwrap_or_else(Utc::now);
    let lessons = Lessons::new(lessons::teaching(db, newest, newest).await?);
    Ok(AccuracyAnswer {
        is_cut: limit == Some(trials.len() as i64),
        backtest: Backtest::new(trials),
        lab: lessons.odds_at(newest.timestamp()),
    })
}
