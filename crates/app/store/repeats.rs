//! The middles of long streaks. Each is one row, however many failures it has.

use botwatch_domain::{BuildId, BuilderId, CauseId, IncidentId, Label, Span};
use botwatch_verdict::{JudgedRepeats, Repeats};
use serde::Serialize;
use sqlx::PgConnection;

use super::verdicts::JudgementColumns;
use super::{CauseSpan, Time, time};

#[derive(Serialize)]
pub struct NewRepeats {
    pub incident_id: IncidentId,
    cause: CauseId,
    builder_id: BuilderId,
    branch: String,
    since: Time,
    until: Time,
    builds: usize,
    pub after_build: BuildId,
    before_build: BuildId,
    #[serde(flatten)]
    pub judgement: JudgementColumns,
}

impl NewRepeats {
    pub fn new(cause: CauseId, incident_id: IncidentId, judged: &JudgedRepeats) -> Self {
        Self {
            incident_id,
            cause,
            builder_id: judged.builder,
            branch: judged.branch.as_deref().unwrap_or_default().to_owned(),
            since: time(judged.repeats.since),
            until: time(judged.repeats.until),
            builds: judged.repeats.builds,
            after_build: judged.repeats.after,
            before_build: judged.repeats.before,
            judgement: JudgementColumns::new(&judged.judgement),
        }
    }
}

/// Their incidents must be stored first. Removing an incident removes its repeats.
pub async fn add(db: &mut PgConnection, repeats: &[&NewRepeats]) -> sqlx::Result<()> {
    if !repeats.is_empty() {
        sqlx::query!(
            "INSERT INTO repeats SELECT * FROM json_populate_recordset(NULL::repeats, $1::text::json)",
            serde_json::to_string(repeats).map_err(|error| sqlx::Error::Encode(error.into()))?,
        )
        .execute(db)
        .await?;
    }
    Ok(())
}

#[derive(Clone, Copy)]
pub struct StoredRepeats {
    pub cause: CauseId,
    pub repeats: Repeats,
    pub label: Label,
    pub incident_id: IncidentId,
}

/// The repeats that overlap some spans.
pub async fn within(
    db: &mut PgConnection,
    spans: &[CauseSpan],
) -> sqlx::Result<Vec<StoredRepeats>> {
    let (causes, since, until) = Span::columns(spans);
    let query = sqlx::query!(
        r#"SELECT r.cause AS "cause: CauseId", r.since, r.until, builds, label AS "label: Label",
                  after_build AS "after: BuildId", before_build AS "before: BuildId",
                  incident_id AS "incident_id: IncidentId"
           FROM unnest($1::bigint[], $2::timestamptz[], $3::timestamptz[]) AS s (cause, first, last),
           LATERAL (SELECT * FROM repeats WHERE cause = s.cause AND until >= first AND since <= last OFFSET 0) AS r"#,
        causes as _,
        &since,
        &until,
    );
    let repeats = query.map(|row| StoredRepeats {
        cause: row.cause,
        label: row.label,
        incident_id: row.incident_id,
        repeats: Repeats {
            after: row.after,
            before: row.before,
            builds: row.builds as usize,
            since: row.since.timestamp(),
            until: row.until.timestamp(),
        },
    });
    repeats.fetch_all(db).await
}

/// The builds of the repeats that follow some builds in their incidents.
pub async fn builds_after(
    db: &mut PgConnection,
    repeats: &[(IncidentId, BuildId)],
) -> sqlx::Result<Vec<BuildId>> {
    if repeats.is_empty() {
        return Ok(Vec::new());
    }
    let (incidents, after): (Vec<_>, Vec<_>) = repeats.iter().copied().unzip();
    sqlx::query_scalar!(
        r#"SELECT DISTINCT b.id AS "id!: BuildId"
           FROM unnest($1::bigint[], $2::bigint[]) AS wanted (incident_id, after_build),
           LATERAL (SELECT * FROM repeats
                    WHERE (incident_id, after_build) = (wanted.incident_id, wanted.after_build) OFFSET 0) AS r,
           LATERAL (SELECT id FROM builds
                    WHERE builder_id = r.builder_id AND sort_at >= since AND sort_at < until + interval '1 second'
                    OFFSET 0) AS b"#,
        incidents as _,
        after as _,
    )
    .fetch_all(db)
    .await
}
