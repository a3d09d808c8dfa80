//! What was concluded of each incident before its present verdict. Feeds may have told of it.

use std::collections::HashMap;

use botwatch_domain::{ChangeRef, IncidentId, Label};
use botwatch_verdict::Incident;
use serde::Serialize;
use sqlx::PgConnection;

use super::incidents::NewIncident;
use super::rows;

/// As much of an incident's verdict as any feed tells a change of.
#[derive(Serialize)]
pub struct Gist {
    label: Label,
    culprit: Option<ChangeRef>,
    /// A ruling names a culprit or nobody, so it has no likeliest suspect.
    likeliest: Option<ChangeRef>,
}

impl Gist {
    pub fn of(incident: &Incident) -> Self {
        Self {
            label: incident.verdict.label,
            culprit: incident.culprit.clone(),
            likeliest: (incident.suspects.first())
                .filter(|_| !incident.verdict.is_ruling())
                .map(|it| it.change.clone()),
        }
    }
}

/// Keeps the verdicts of some incidents that are about to be removed, unless their successors have the same.
pub async fn keep(
    db: &mut PgConnection,
    outdated: &[IncidentId],
    successors: &[NewIncident],
) -> sqlx::Result<()> {
    #[derive(Serialize)]
    struct Succession<'a> {
        id: IncidentId,
        #[serde(flatten)]
        successor: Option<&'a Gist>,
    }

    if outdated.is_empty() {
        return Ok(());
    }
    let gists = HashMap::<_, _>::from_iter(successors.iter().map(|it| (it.id, &it.gist)));
    let successions = Vec::from_iter(outdated.iter().map(|&id| Succession {
        id,
        successor: gists.get(&id).copied(),
    }));
    sqlx::query!(
        r#"INSERT INTO former_verdicts (event_id, label, culprit, likeliest)
           SELECT s.event_id, was.*
           FROM jsonb_to_recordset($1) AS next (id bigint, label text, culprit jsonb, likeliest jsonb),
           LATERAL (SELECT label, detail, lead_id FROM incidents WHERE id = next.id OFFSET 0) AS i,
           LATERAL (SELECT i.label, nullif(detail -> 'culprit', 'null') AS culprit,
                           CASE WHEN NOT detail @> '{"verdict": {"reasons": [{"kind": "ruling"}]}}'
                                THEN detail #> '{suspects,0,change}' END AS likeliest) AS was,
           LATERAL (SELECT event_id FROM streaks WHERE incident_id = next.id OFFSET 0) AS s
           WHERE lead_id IS NULL AND s.event_id IS NOT NULL
             AND (was.label, was.culprit, was.likeliest) IS DISTINCT FROM (next.label, next.culprit, next.likeliest)"#,
        rows(&successions) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}
