//! Is it this builder, or everyone's?

use botwatch_domain::{BuilderState, Label, Mark};
use sqlx::PgConnection;

use super::history::Recurring;
use super::incident::IncidentSummary;
use super::list::{Cursor, Paged, ROWS_READ, Scope};
use super::worker::{self, WorkerSummary};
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
    pub workers: Vec<WorkerSummary>,
    /// Those that the filter admits. The list may go on after a short page.
    pub builds: Paged<ListedBuild>,
}

/// Where the filter names branches, `summary` is what [`on_branches`] made of the builder.
pub async fn answer(
    db: &mut PgConnection,
    mut summary: BuilderSummary,
    filter: &Filter<'_>,
    start: Cursor,
) -> sqlx::Result<BuilderAnswer> {
    let mut details = details(db, summary.id).await?;
    if filter.branches.is_some() {
        narrow_to_branch(&mut summary, &mut details);
    }
    let on_branch = summary
        .states
        .get(summary.branch.as_deref().unwrap_or_default());
    let is_red = on_branch == Some(&BuilderState::Failing) && summary.retired_at.is_none();
    let mut streaks = match is_red {
        true => open_streaks(db, summary.id, summary.branch.as_deref(), OPEN as i64 + 1).await?,
        false => Vec::new(),
    };
    details.incident = details.incident.filter(|_| is_red);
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
    let records = details.overview.as_ref().map_or(&[][..], |it| &it.workers);
    Ok(BuilderAnswer {
        workers: worker::of_builder(db, summary.id, records, summary.followed).await?,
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

/// Replaces the figures of a builder's usual branch with those of the branch that `summary` has the state of.
fn narrow_to_branch(summary: &mut BuilderSummary, details: &mut Details) {
    let name = summary.branch.as_deref().unwrap_or_default();
    let branch = details.branches.as_mut().and_then(|all| all.remove(name));
    let (Some(branch), Some(overview)) = (branch, &mut details.overview) else {
        return;
    };
    (overview.recent, summary.last_at) = (branch.recent, branch.last_at);
    // The usual branch's figures are there already, and reach further back than the window.
    if overview
        .other_branches
        .iter()
        .all(|(other, _)| other != name)
    {
        return;
    }
    (summary.red_build, summary.red_since) = (branch.red_build, branch.red_since);
    summary.ever_passed = branch.ever_passed;
    (overview.time_red, overview.no_result) = (branch.time_red, branch.no_result);
    (details.behind, details.incident) = (None, None);
    let others = summary.states.iter().filter(|(other, _)| *other != name);
    let named = |(other, &state): (&String, _)| match other.as_str() {
        "" => ("main".to_owned(), state),
        other => (other.to_owned(), state),
    };
    overview.other_branches = others.map(named).collect();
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
            (BuilderState::Retired, _) => Mark::Void,
            _ => Label::Unknown.into(),
        }
    }
}

/// The builders of a scope, each as it stands on the scope's branches.
pub fn within(builders: Vec<BuilderSummary>, scope: &Scope) -> Vec<BuilderSummary> {
    let is_watched = |builder: &BuilderSummary| {
        let ids = scope.builders.as_ref();
        ids.is_none_or(|ids| ids.contains(&builder.id))
    };
    let watched = builders.into_iter().filter(is_watched);
    watched
        .filter_map(|builder| on_branches(builder, scope))
        .collect()
}

/// A builder with the gravest of its states on a scope's branches. `None` if it has lately built none of them.
pub fn on_branches(mut builder: BuilderSummary, scope: &Scope) -> Option<BuilderSummary> {
    let Some(branches) = &scope.branches else {
        return Some(builder);
    };
    let states = builder.states.iter();
    let states = states.filter(|(branch, _)| branches.contains(branch));
    let (branch, &state) = states.min_by_key(|&(_, state)| state)?;
    if builder.branch.as_deref().unwrap_or_default() != branch {
        builder.branch = Some(branch.clone()).filter(|name| !name.is_empty());
        (builder.red_build, builder.red_since) = (None, None);
        if !matches!(builder.state, BuilderState::Offline | BuilderState::Retired) {
            builder.state = state;
        }
    }
    Some(builder)
}
