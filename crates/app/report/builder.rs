//! Is it this builder, or everyone's?

use botwatch_domain::{BuilderState, Label, Mark};
use sqlx::PgConnection;

use super::history::Recurring;
use super::incident::IncidentSummary;
use super::list::{Cursor, Paged, ROWS_READ};
pub use crate::store::read::builders::{BEHIND_LIMIT, BuilderSummary, details, list};
use crate::store::read::builders::{Details, causes};
pub use crate::store::read::builds::{Filter, ListedBuild};
use crate::store::read::{builds, incidents};
pub use crate::store::summaries::{CHARTED, Overview, STRIP_BUILDS};

const CAUSES: i64 = 5;
const FLAKES: i64 = 3;

pub struct BuilderAnswer {
    pub summary: BuilderSummary,
    pub details: Details,
    /// While it is failing: what its latest build failed of.
    pub incident: Option<IncidentSummary>,
    /// The latest causes in its latest builds.
    pub causes: Vec<Recurring>,
    /// Its flakes, by innocent pull requests blamed.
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
    let incident = incidents::by_ids(db, details.incident.as_slice())
        .await?
        .pop();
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
        incident: incident.map(IncidentSummary::brief),
        causes,
        flakes,
        builds,
    })
}

impl BuilderAnswer {
    pub fn mark(&self) -> Mark {
        match (self.summary.state, &self.incident) {
            (BuilderState::Passing, _) => Mark::Passed,
            (BuilderState::Failing, Some(incident)) => incident.stored.detail.verdict.label.into(),
            _ => Label::Unknown.into(),
        }
    }
}
