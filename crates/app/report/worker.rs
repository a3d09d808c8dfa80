//! Is it this worker, or its siblings too?

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::iter::Sum;

use botwatch_domain::BuilderId;
use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;

use super::cut::Cut;
use super::failure::ListedFailure;
use crate::store::read::failures;
use crate::store::read::workers::{self, Among, Listing, Post};
pub use crate::store::read::workers::{LoneCause, WorkerEvent};
use crate::store::summaries::WorkerRecord;

/// An answer has this many of the causes that a worker alone shows, and a feed this many of its events.
const LATEST: usize = 20;

/// How a worker stands. The states that most need a look come first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum WorkerState {
    /// It should be connected, and is not.
    Gone,
    Paused,
    Connected,
    /// It is not connected, and nothing shows that it should be. An idle latent worker is in this state.
    Disconnected,
    /// Its master gives it no builder.
    Retired,
    /// No master lists it.
    #[default]
    Unobserved,
}

/// What a master last said of a worker.
#[derive(Clone, Default, Serialize, ToSchema)]
pub struct Presence {
    pub state: WorkerState,
    pub connected: bool,
    /// It has been connected, or has not been, since this time at the latest.
    pub since: Option<DateTime<Utc>>,
    /// When its master last listed it.
    pub listed_at: Option<DateTime<Utc>>,
    /// While it has been away, a build has had to wait for it.
    pub awaited: bool,
    pub paused: bool,
    pub pause_reason: Option<String>,
    pub owners: BTreeSet<String>,
}

/// How some builds in a builder's window ended.
#[derive(Clone, Copy, Default, Serialize, ToSchema)]
pub struct Record {
    pub passed: u32,
    pub failed: u32,
    /// The builds that have no result because the worker went away.
    pub lost: u32,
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
    pub presence: Presence,
    pub work: Vec<Work>,
    /// The causes that it alone shows, each with its latest failure.
    pub alone: Cut<(LoneCause, ListedFailure)>,
}

/// A worker in a line.
#[derive(Default)]
pub struct WorkerSummary {
    pub name: String,
    pub presence: Presence,
    pub record: Record,
    /// Some of its record is from mail, which tells of no passes.
    pub from_mail: bool,
    /// How many builders it is configured for or, if none, has lately built for.
    pub builders: usize,
    /// How many causes it alone shows.
    pub alone: i64,
}

/// `None` if no master lists the worker and no build ran on it.
pub async fn answer(db: &mut PgConnection, name: &str) -> sqlx::Result<Option<WorkerAnswer>> {
    let listings = workers::listings(db, Among::Named(name)).await?;
    let posts = workers::posts(db, name).await?;
    if listings.is_empty() && posts.is_empty() {
        return Ok(None);
    }
    let causes = workers::lone_causes(db, name, LATEST as i64 + 1).await?;
    let ids = Vec::from_iter(causes.iter().map(|cause| cause.failure_id));
    let mut latest = failures::by_ids(db, &ids).await?.into_iter().peekable();
    // A cause's latest failure may be gone while `reparse` runs.
    let with_failure = |cause: LoneCause| {
        let failure = latest.next_if(|failure| failure.id == cause.failure_id)?;
        Some((cause, failure))
    };
    Ok(Some(WorkerAnswer {
        presence: Presence::of(&listings),
        work: posts.into_iter().map(|it| Work::new(it, name)).collect(),
        alone: Cut::new(
            causes.into_iter().filter_map(with_failure).collect(),
            LATEST,
        ),
    }))
}

/// The latest times that a worker was found gone or back, newest first.
pub async fn events(db: &mut PgConnection, name: &str) -> sqlx::Result<Vec<WorkerEvent>> {
    workers::events(db, name, LATEST as i64).await
}

/// Every worker that a master lists or that has lately built. Those that most need a look come first.
pub async fn list(db: &mut PgConnection) -> sqlx::Result<Vec<WorkerSummary>> {
    let mut all = Roll::new(&workers::listings(db, Among::All).await?);
    for post in workers::all_posts(db).await? {
        all.add(&post.workers.unwrap_or_default(), post.followed);
    }
    for (name, count) in workers::count_lone_causes(db).await? {
        all.entry(&name).alone = count;
    }
    Ok(all.in_order())
}

/// The workers that are configured for a builder or that ran its latest builds, whose records are given.
pub async fn of_builder(
    db: &mut PgConnection,
    builder: BuilderId,
    records: &[WorkerRecord],
    followed: bool,
) -> sqlx::Result<Vec<WorkerSummary>> {
    let mut crew = Roll::new(&workers::listings(db, Among::Crew(builder)).await?);
    crew.add(records, followed);
    Ok(crew.in_order())
}

/// Workers by name, as their listings and their records are gathered.
struct Roll(BTreeMap<String, WorkerSummary>);

impl Roll {
    /// `listings` are in the order of their names.
    fn new(listings: &[Listing]) -> Self {
        let mut roll = Self(BTreeMap::new());
        for own in listings.chunk_by(|a, b| a.name == b.name) {
            let worker = roll.entry(&own[0].name);
            worker.presence = Presence::of(own);
            worker.builders = own.iter().map(|listing| listing.builders.len()).sum();
        }
        roll
    }

    fn entry(&mut self, name: &str) -> &mut WorkerSummary {
        let unlisted = || WorkerSummary {
            name: name.to_owned(),
            ..WorkerSummary::default()
        };
        self.0.entry(name.to_owned()).or_insert_with(unlisted)
    }

    /// Adds one builder's records.
    fn add(&mut self, records: &[WorkerRecord], followed: bool) {
        for record in records {
            let worker = self.entry(&record.name);
            worker.record = [worker.record, record.into()].into_iter().sum();
            worker.from_mail |= !followed;
            worker.builders += usize::from(worker.presence.state >= WorkerState::Retired);
        }
    }

    fn in_order(self) -> Vec<WorkerSummary> {
        let mut all = Vec::from_iter(self.0.into_values());
        all.sort_by_key(|worker| {
            let Record { lost, infra, .. } = worker.record;
            let state = worker.presence.state;
            let troubles = Reverse((worker.alone, lost + infra));
            (state.min(WorkerState::Connected), troubles, state)
        });
        all
    }
}

impl Presence {
    /// Where several masters list a worker, the listing that most needs a look counts.
    fn of(listings: &[Listing]) -> Self {
        let Some(listing) = listings.iter().min_by_key(|it| WorkerState::of(it)) else {
            return Self::default();
        };
        Self {
            state: WorkerState::of(listing),
            connected: listing.is_connected,
            since: match listing.is_connected {
                true => listing.connected_since,
                false => listing.away_since,
            },
            listed_at: listing.listed_at,
            awaited: listing.is_gone && listing.is_awaited,
            paused: listing.is_paused,
            pause_reason: listing.pause_reason.clone(),
            owners: listings.iter().filter_map(|it| it.owner.clone()).collect(),
        }
    }
}

impl WorkerState {
    fn of(listing: &Listing) -> Self {
        match listing {
            _ if listing.builders.is_empty() => Self::Retired,
            _ if listing.is_gone => Self::Gone,
            _ if listing.is_paused => Self::Paused,
            _ if listing.is_connected => Self::Connected,
            _ => Self::Disconnected,
        }
    }
}

impl WorkerAnswer {
    /// Its own record and its siblings', on the builders where passes are known and both have built.
    pub fn comparison(&self) -> Option<(Record, Record)> {
        let is_shared =
            |it: &&Work| it.followed && it.own.builds() > 0 && it.of_siblings().builds() > 0;
        let shared = self.work.iter().filter(is_shared);
        let own: Record = shared.clone().map(|it| it.own).sum();
        (own.builds() > 0).then(|| (own, shared.map(Work::of_siblings).sum()))
    }

    /// Its record on all of its builders.
    pub fn record(&self) -> Record {
        self.work.iter().map(|work| work.own).sum()
    }
}

impl Work {
    fn new(post: Post, name: &str) -> Self {
        let all = post.workers.unwrap_or_default();
        let records = all.iter().map(|it| (it.name.clone(), Record::from(it)));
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
        self.passed + self.failed + self.lost
    }
}

impl From<&WorkerRecord> for Record {
    fn from(record: &WorkerRecord) -> Self {
        Self {
            passed: record.passed.into(),
            failed: record.failed.into(),
            lost: record.lost.into(),
            infra: record.infra.into(),
        }
    }
}

impl Sum for Record {
    fn sum<I: Iterator<Item = Self>>(records: I) -> Self {
        records.fold(Self::default(), |sum, each| Self {
            passed: sum.passed + each.passed,
            failed: sum.failed + each.failed,
            lost: sum.lost + each.lost,
            infra: sum.infra + each.infra,
        })
    }
}
