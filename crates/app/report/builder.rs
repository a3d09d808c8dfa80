//! Is it this builder, or everyone's?

use botwatch_domain::{BuilderState, Label, Mark};
use sqlx::PgConnection;

use super::history::Recurring;
use super::incident::IncidentSummary;
use super::list::{Cursor, Paged, ROWS_READ, Scope};
pub use crate::store::read::builders::{
    BEHIND_LIMIT, BuilderSummary, details, list, unknown_among,
};
use crate::store::read::builders::{Details, OpenStreak, causes, open_streaks};
pub use crate::store::read::builds::{Filter, ListedBuild};
use crate::store::read::{builds, incidents};
pub use crate::store::summaries::{CHARTED, Overview, STRIP_BUILDS};

/// An answer has this many of the causes that are open on a builder.
pub const OPEN: usize = 20;
const CAUSES: i64 = 5;
const FLAKES: i64 = 3;

pub struct BuilderAnswer {
    pub summary: BuilderSummary,
    pub details: Details,
    /// While it is failing: what its latest build failed of.
    pub incident: Option<IncidentSummary>,
    /// While it is failing: every cause that it has not recovered from, oldest first, and whether there are more.
    pub open: Vec<(OpenStreak, IncidentSummary)>,
    pub more_open: bool,
    /// The latest causes in its latest builds.
    pub causes: Vec<Recurring>,
    /// Its flakes, by the builds that they failed.
    pub flakes: Vec<Recurring>,
    /// Those that the filter admits. The list may go on after a short page.
    pub builds: Paged<ListedBuild>,
}

pub async fn answer(
    db: &mut PgConnection,
    summary: BuilderSummary,
    filter: &Filter<'_>,
    start: Cursor,
) -> sqlx::Result<BuilderAnswer> {
    let details = details(db, summary.id).await?;
    let mut streaks = match details.incident {
        Some(_) => open_streaks(db, summary.id, summary.branch.as_deref(), OPEN as i64 + 1).await?,
        None => Vec::new(),
    };
    let more_open = streaks.len() > OPEN;
    streaks.truncate(OPEN);
    let ids = Vec::from_iter(
        streaks
            .iter()
            .map(|it| it.incident_id)
            .chain(details.incident),
    );
    let stored = incidents::by_ids(db, &ids).await?;
    let brief = |id| {
        stored
            .iter()
            .find(|it| Some(it.id) == id)
            .cloned()
            .map(IncidentSummary::brief)
    };
    let open = streaks
        .into_iter()
        .filter_map(|it| brief(Some(it.incident_id)).map(|incident| (it, incident)))
        .collect();
    let incident = brief(details.incident);
    let causes = causes(db, summary.id, CAUSES, FLAKES).await?;
    let causes = Recurring::read(db, causes).await?.into_iter();
    let (flakes, causes) = causes.partition(|cause| cause.counts.is_worst);
    let listed = builds::list(db, summary.id, filter, start, ROWS_READ).await?;
    let mut builds = Paged::new(listed, start, |build| build.sort_at);
    if builds.older.is_none() {
        builds.older = builds::end_of_scan(db, summary.id, filter, start).await?;
    }
    Ok(BuilderAnswer {
        summary,
        details,
        incident,
        open,
        more_open,
        causes,
        flakes,
        builds,
    })
}

impl BuilderAnswer {
    pub fn mark(&self) -> Mark {
        let open = self
            .open
            .iter()
            .map(|(_, incident)| incident)
            .chain(&self.incident);
        match (
            self.summary.state,
            open.map(|it| it.stored.detail.verdict.label).min(),
        ) {
            (BuilderState::Passing, _) => Mark::Passed,
            (BuilderState::Failing, Some(gravest)) => gravest.into(),
            _ => Label::Unknown.into(),
        }
    }
}

/// The builders of a scope. Where that names branches, each has the gravest of its states on those.
pub fn within(mut builders: Vec<BuilderSummary>, scope: &Scope) -> Vec<BuilderSummary> {
    builders.retain_mut(|builder| {
        let is_watched = scope
            .builders
            .as_ref()
            .is_none_or(|ids| ids.contains(&builder.id));
        let Some(branches) = &scope.branches else {
            return is_watched;
        };
        let states = builder
            .states
            .iter()
            .filter(|(branch, _)| branches.contains(branch));
        let Some((branch, &state)) = states.min_by_key(|&(_, state)| state) else {
            return false;
        };
        if builder.state != BuilderState::Offline
            && builder.branch.as_deref().unwrap_or_default() != branch
        {
            builder.branch = Some(branch.clone()).filter(|name| !name.is_empty());
            (builder.state, builder.red_build, builder.red_since) = (state, None, None);
        }
        is_watched
    });
    builders
}
