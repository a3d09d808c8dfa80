//! Is it this worker, or its siblings too?

use std::collections::BTreeSet;
use std::iter::Sum;

use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;

use crate::store::read::workers::{self, Listing, Post};

/// `connected`, `gone`, `retired` if its master gives it no builder, or `unobserved` if no master says.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum WorkerState {
    Gone,
    Connected,
    Retired,
    Unobserved,
}

/// How some builds in a builder's window ended.
#[derive(Clone, Copy, Default, Serialize, ToSchema)]
pub struct Record {
    pub passed: u32,
    pub failed: u32,
    /// The failed builds that were put down to the worker.
    pub infra: u32,
}

/// A builder that a worker works for, or once did.
pub struct Work {
    pub builder: String,
    /// Otherwise only mail tells of it, so no pass is known.
    pub followed: bool,
    pub own: Record,
    pub siblings: Vec<(String, Record)>,
}

/// Masters that have a worker of one name most likely share the machine, so they share its answer.
pub struct WorkerAnswer {
    pub state: WorkerState,
    pub owners: BTreeSet<String>,
    pub work: Vec<Work>,
}

/// `None` if no master lists the worker and no build ran on it.
pub async fn answer(db: &mut PgConnection, name: &str) -> sqlx::Result<Option<WorkerAnswer>> {
    let listings = workers::listings(db, name).await?;
    let posts = workers::posts(db, name).await?;
    if listings.is_empty() && posts.is_empty() {
        return Ok(None);
    }
    let state = |listing: &Listing| match listing {
        Listing { is_gone: true, .. } => WorkerState::Gone,
        Listing {
            has_builders: false,
            ..
        } => WorkerState::Retired,
        Listing {
            is_connected: true, ..
        } => WorkerState::Connected,
        _ => WorkerState::Unobserved,
    };
    let state = listings.iter().map(state).min();
    Ok(Some(WorkerAnswer {
        state: state.unwrap_or(WorkerState::Unobserved),
        owners: listings.into_iter().filter_map(|it| it.owner).collect(),
        work: posts.into_iter().map(|it| Work::new(it, name)).collect(),
    }))
}

impl WorkerAnswer {
    /// Its own record and its siblings', on the builders where passes are known and both have built.
    pub fn comparison(&self) -> Option<(Record, Record)> {
        let is_shared = |it: &&Work| it.followed && it.own.builds() > 0 && !it.siblings.is_empty();
        let shared = self.work.iter().filter(is_shared);
        let own: Record = shared.clone().map(|it| it.own).sum();
        (own.builds() > 0).then(|| (own, shared.map(Work::of_siblings).sum()))
    }
}

impl Work {
    fn new(post: Post, name: &str) -> Self {
        let all = post.overview.map(|it| it.0.workers).unwrap_or_default();
        let records = all.into_iter().map(|worker| {
            let record = Record {
                passed: worker.passed.into(),
                failed: worker.failed.into(),
                infra: worker.infra.into(),
            };
            (worker.name, record)
        });
        let (own, siblings): (Vec<_>, _) = records.partition(|(worker, _)| worker == name);
        Self {
            builder: post.slug,
            followed: post.followed,
            own: own.into_iter().map(|(_, record)| record).sum(),
            siblings,
        }
    }

    fn of_siblings(&self) -> Record {
        self.siblings.iter().map(|(_, record)| *record).sum()
    }
}

impl Record {
    pub fn builds(&self) -> u32 {
        self.passed + self.failed
    }
}

impl Sum for Record {
    fn sum<I: Iterator<Item = Self>>(records: I) -> Self {
        records.fold(Self::default(), |sum, each| Self {
            passed: sum.passed + each.passed,
            failed: sum.failed + each.failed,
            infra: sum.infra + each.infra,
        })
    }
}
