//! Is it this builder, or everyone's?

use botwatch_domain::{BuilderState, Label, Mark};
use sqlx::PgConnection;

use super::builder_faults::{OpenFaults, OpenPage, fixed};
use super::history::Recurring;
use super::incident::IncidentSummary;
use super::list::{Cursor, Paged, ROWS_READ, Scope};
use super::worker::{self, WorkerSummary};
pub use crate::store::read::builders::{
    BEHIND_LIMIT, BuilderSummary, details, list, unknown_among,
};
use crate::store::read::builders::{Details, causes};
pub use crate::store::read::builds::{Filter, ListedBuild, SCANNED_BUILDS};
use crate::store::read::{builds, incidents};
pub use crate::store::summaries::{CHARTED, Overview, STRIP_BUILDS};

const CAUSES: i64 = 5;
const FLAKES: i64 = 3;

pub struct BuilderAnswer {
    pub summary: BuilderSummary,
    pub details: Details,
    /// While it is failing: what its latest build failed of.
    pub incident: Option<IncidentSummary>,
    pub open: OpenFaults,
    /// While it is failing: the latest breaks that it has recovered from in the last week, one for each fault.
    pub fixed: Vec<IncidentSummary>,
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
    open_page: &OpenPage,
) -> sqlx::Result<BuilderAnswer> {
    let mut details = details(db, summary.id).await?;
    if filter.branches.is_some() {
        narrow_to_branch(&mut summary, &mut details);
    }
    let on_branch = summary
        .states
        .get(summary.branch.as_deref().unwrap_or_default());
    let is_red = on_branch == Some(&BuilderState::Failing) && summary.retired_at.is_none();
    let (open, fixed) = match is_red {
        true => (
            OpenFaults::read(db, &summary, open_page).await?,
            fixed(db, &summary).await?,
        ),
        false => Default::default(),
    };
    details.incident = details.incident.filter(|_| is_red);
    let incident = incidents::by_ids(db, details.incident.as_slice())
        .await?
        .pop();
    let incident = incident.map(IncidentSummary::brief);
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
        fixed,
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
        let latest = self
            .incident
            .iter()
            .map(|it| it.stored.detail.verdict.label);
        match (self.summary.state, latest.chain(self.open.gravest).min()) {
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
