//! Which tests were disabled instead of fixed, and have not been seen to run since?

use sqlx::PgConnection;

use super::cut::Cut;
use super::incident::{self, IncidentSummary};
use super::list::{ROWS, ROWS_READ, Scope};
use crate::store::read::disabled;
pub use crate::store::read::disabled::DisabledTest;

/// Newest first, each with the incident that its disabling ended. The first page is 1.
pub async fn list(
    db: &mut PgConnection,
    scope: &Scope,
    page: usize,
) -> sqlx::Result<Cut<(DisabledTest, IncidentSummary)>> {
    let skip = ((page - 1) * ROWS) as i64;
    let Cut { rows, more } = Cut::new(disabled::list(db, scope, skip, ROWS_READ).await?, ROWS);
    let ids = Vec::from_iter(rows.iter().map(|it| it.incident_id));
    let mut incidents = incident::summaries(db, &ids).await?.into_iter().peekable();
    // The judge may have replaced an incident since the list was read.
    let with_incident = |test: DisabledTest| {
        let incident = incidents.next_if(|it| it.stored.id == test.incident_id)?;
        Some((test, incident))
    };
    let rows = rows.into_iter().filter_map(with_incident).collect();
    Ok(Cut { rows, more })
}
