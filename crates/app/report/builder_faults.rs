//! What is wrong on a builder that is failing, and what it has lately recovered from.

use std::collections::{HashMap, HashSet};

use botwatch_domain::Label;
use sqlx::PgConnection;

use super::cut::Cut;
use super::fault::{self, Origin};
use super::incident::{self, IncidentSummary};
use super::list::ROWS;
use crate::store::read::builders::{BuilderSummary, OpenStreak, open_streaks};
use crate::store::read::faults;

/// An answer rests on the newest this many of the incidents that are open on a builder.
const OPEN_INCIDENTS: i64 = 2000;
/// It has this many of the breaks that the builder has lately recovered from.
const FIXED: usize = 3;

/// While a builder is failing: the faults that it has not recovered from. The last week's breaks come first, and
/// then the rest, each newest first.
#[derive(Default)]
pub struct OpenFaults {
    /// One page of them, as [`incident::of_faults`] gives it.
    pub listed: Cut<(OpenStreak, IncidentSummary)>,
    /// How many of the page's faults are shown before the rest are folded.
    pub unfolded: usize,
    /// Of the faults of all pages: how many there are, and how many of them began in the last week.
    pub count: usize,
    pub new: usize,
    /// For each of them: the most other builders that one of its incidents holds red.
    pub elsewhere: Vec<i64>,
    pub gravest: Option<Label>,
}

/// Which of a builder's open faults to list.
pub struct OpenPage {
    /// The first is 1.
    pub page: usize,
    /// Each incident is listed, and not only the first of each fault.
    pub each_incident: bool,
}

impl OpenFaults {
    pub(super) async fn read(
        db: &mut PgConnection,
        builder: &BuilderSummary,
        wanted: &OpenPage,
    ) -> sqlx::Result<Self> {
        let branch = builder.branch.as_deref();
        let members = faults::open_on(db, builder.id, branch, OPEN_INCIDENTS).await?;
        let ids = Vec::from_iter(members.iter().map(|it| it.id));
        let streaks = open_streaks(db, builder.id, branch, &ids)
            .await?
            .into_iter();
        let mut streaks = HashMap::<_, _>::from_iter(streaks.map(|it| (it.incident_id, it)));
        let new_since = fault::new_since(builder.last_at);
        let mut all = fault::fold(members, Origin::of);
        // The latest build's flakes must not push a new break off the screen.
        all.sort_by_key(|fault| fault[0].at <= new_since || fault[0].label.is_noise());
        let elsewhere = all.iter().map(|fault| {
            let own = fault.iter().filter_map(|it| streaks.get(&it.id));
            own.map(|it| it.elsewhere).max().unwrap_or(0)
        });
        let elsewhere = Vec::from_iter(elsewhere);
        let new = all.iter().filter(|fault| fault[0].at > new_since).count();
        let (count, gravest) = (all.len(), all.iter().map(|fault| fault[0].label).min());
        let Cut { rows, more } = Cut::page(all, wanted.page, ROWS);
        let listed = incident::of_faults(db, &rows, wanted.each_incident)
            .await?
            .into_iter();
        let listed = listed.filter_map(|it| Some((streaks.remove(&it.stored.id)?, it)));
        Ok(Self {
            listed: Cut {
                rows: listed.collect(),
                more,
            },
            unfolded: fault::unfolded(rows.len(), new, wanted.page),
            count,
            new,
            elsewhere,
            gravest,
        })
    }
}

/// The latest breaks that it has recovered from in the last week, one for each fault. A disabled test is no recovery.
pub(super) async fn fixed(
    db: &mut PgConnection,
    builder: &BuilderSummary,
) -> sqlx::Result<Vec<IncidentSummary>> {
    let since = fault::new_since(builder.last_at);
    let mut members = faults::fixed_on(db, builder.id, builder.branch.as_deref(), since).await?;
    // An incident may have several streaks on one builder.
    let mut seen = HashSet::new();
    members.retain(|it| seen.insert(it.id));
    let mut all = fault::fold(members, Origin::of);
    all.truncate(FIXED);
    let mut ended = incident::of_faults(db, &all, false).await?;
    ended.retain(|it| it.stored.detail.disabled.is_none());
    Ok(ended)
}
