//! Where a deciding build can be run, and what botwatch has asked for.

use botwatch_domain::{BuildRef, IncidentId, Outcome, PrNumber};
use sqlx::PgConnection;

use crate::store::Time;

/// A builder that someone could force a build on.
pub struct WorkingBuilder {
    pub master: String,
    pub upstream_id: Option<i64>,
    pub slug: String,
}

/// The first of some builders that is not retired, now or at a time. A builder with connected workers is preferred.
pub async fn first_working(
    db: &mut PgConnection,
    slugs: &[&str],
    at: Option<Time>,
) -> sqlx::Result<Option<WorkingBuilder>> {
    sqlx::query_as!(
        WorkingBuilder,
        "SELECT m.url AS master, r.upstream_id, r.slug
         FROM unnest($1::text[]) WITH ORDINALITY AS wanted (slug, nth)
         JOIN builders AS r USING (slug) JOIN masters AS m ON m.id = r.master_id
         WHERE r.retired_at IS NULL OR r.retired_at > $2
         ORDER BY was_offline(r.id, coalesce($2, 'infinity')), nth LIMIT 1",
        slugs as _,
        at,
    )
    .fetch_optional(db)
    .await
}

/// A build that botwatch asked for.
pub struct StoredRequest {
    pub builder: String,
    pub revision: String,
    pub pr: Option<PrNumber>,
    pub asked_at: Time,
    pub is_outstanding: bool,
    pub is_refused: bool,
    pub result: Option<BuildRef>,
    pub outcome: Option<Outcome>,
    pub finished_at: Option<Time>,
    /// The result has a failure with the incident's cause.
    pub shows_cause: bool,
}

/// The requests that were made because of the first builds of an incident, oldest first.
pub async fn requests(
    db: &mut PgConnection,
    incident: IncidentId,
) -> sqlx::Result<Vec<StoredRequest>> {
    sqlx::query_as!(
        StoredRequest,
        r#"SELECT r.slug AS builder, f.revision AS "revision!", asked_at AS "asked_at!",
                  (SELECT pr FROM commits WHERE sha = f.revision) AS "pr: _",
                  is_outstanding AS "is_outstanding!", refusal IS NOT NULL AS "is_refused!",
                  CASE WHEN b.id IS NOT NULL THEN build_ref(r.slug, b.number, b.edition) END AS "result: _",
                  b.outcome AS "outcome?: _", b.finished_at AS "finished_at?",
                  EXISTS (SELECT FROM (SELECT cause FROM failures WHERE build_id = b.id OFFSET 0) AS shown
                          WHERE cause = (SELECT cause FROM incidents WHERE id = $1)) AS "shows_cause!"
           FROM (SELECT first_build FROM streaks WHERE incident_id = $1 OFFSET 0) AS s,
           LATERAL (SELECT * FROM forced_builds WHERE failed_in = s.first_build OFFSET 0) AS f
           JOIN builders AS r ON r.id = f.builder_id
           LEFT JOIN LATERAL (SELECT * FROM builds WHERE id = f.result_id OFFSET 0) AS b ON true
           ORDER BY f.id"#,
        incident as _,
    )
    .fetch_all(db)
    .await
}
