//! What feeds tell of: incidents, as some builders saw them.

use std::collections::HashMap;

use botwatch_domain::{BuildRef, BuilderId, ChangeRef, IncidentId, Label, PrNumber};
use botwatch_parse::Line;
use botwatch_verdict::Incident;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::Scope;
use crate::store::Time;

/// A feed with a filter looks through no more incidents than this for each label or builder.
const SCAN: i64 = 300;

/// The latest incidents that have, or once had, one of `labels`.
pub async fn of_tree(
    db: &mut PgConnection,
    scope: &Scope,
    labels: &[Label],
    limit: i64,
) -> sqlx::Result<Vec<IncidentId>> {
    sqlx::query_scalar!(
        "SELECT i.id FROM unnest($4::text[]) AS l (label), LATERAL (
             SELECT * FROM (
                 SELECT id, last_at, ended_at, cause FROM incidents WHERE label = l.label AND lead_id IS NULL
                   AND (branch = ANY($5)) IS NOT FALSE
                 ORDER BY last_at DESC, cause DESC LIMIT $3) i
             WHERE l.label = ANY($1) OR had_label(i.id, $1)
             LIMIT $2) i
         ORDER BY coalesce(i.ended_at, i.last_at) DESC, i.cause LIMIT $2",
        labels as _,
        limit,
        SCAN,
        Label::ALL as _,
        scope.branches.as_deref(),
    )
    .fetch_all(db)
    .await
}

/// The same, of the incidents on some builders.
pub async fn of_builders(
    db: &mut PgConnection,
    builders: &[BuilderId],
    branches: Option<&[String]>,
    labels: &[Label],
    limit: i64,
) -> sqlx::Result<Vec<IncidentId>> {
    // Many builders share the bound, so that a tag's feed costs little more than a builder's.
    let scan = (4 * SCAN / builders.len().max(4) as i64).max(8);
    sqlx::query_scalar!(
        "SELECT s.id FROM unnest($1::int[]) AS builder (id), LATERAL (
             SELECT i.id, i.cause, s.at FROM (
                 SELECT incident_id, coalesce(ended_at, began_at, 'epoch') AS at FROM streaks WHERE builder_id = builder.id
                   AND (SELECT lead_id IS NULL AND (branch = ANY($5)) IS NOT FALSE FROM incidents WHERE id = incident_id)
                 ORDER BY 2 DESC LIMIT $4) s
             JOIN incidents i ON i.id = s.incident_id
             WHERE i.label = ANY($2) OR had_label(i.id, $2)
             ORDER BY s.at DESC, i.cause LIMIT $3) s
         GROUP BY s.id, s.cause ORDER BY max(s.at) DESC, s.cause LIMIT $3",
        builders as _,
        labels as _,
        limit,
        scan,
        branches,
    )
    .fetch_all(db)
    .await
}

/// The latest incidents that builders had not recovered from when they were retired, in the 30 days before the
/// newest build or since. They last failed too long ago to be among the latest incidents of all.
pub async fn left_on_retired(
    db: &mut PgConnection,
    scope: &Scope,
    labels: &[Label],
    limit: i64,
) -> sqlx::Result<Vec<IncidentId>> {
    sqlx::query_scalar!(
        "SELECT i.id FROM builders b,
         LATERAL (SELECT incident_id FROM streaks WHERE builder_id = b.id AND good_after IS NULL OFFSET 0) s,
         LATERAL (SELECT * FROM incidents WHERE id = s.incident_id OFFSET 0) i
         WHERE b.retired_at IS NOT NULL AND b.retired_at > (SELECT max(last_at) - interval '30 days' FROM builder_summaries WHERE last_at <= now())
           AND (b.id = ANY($1) AND i.branch = ANY($2)) IS NOT FALSE
           AND i.state IN ('open', 'catching_up') AND i.lead_id IS NULL AND i.label = ANY($3)
         GROUP BY i.id, i.first_at, i.cause ORDER BY max(b.retired_at) DESC, i.first_at DESC, i.cause LIMIT $4",
        scope.builders.as_deref() as _,
        scope.branches.as_deref(),
        labels as _,
        limit,
    )
    .fetch_all(db)
    .await
}

/// The latest incidents in which a test failed.
pub async fn of_test(
    db: &mut PgConnection,
    test: &str,
    labels: &[Label],
    limit: i64,
) -> sqlx::Result<Vec<IncidentId>> {
    sqlx::query_scalar!(
        r#"SELECT incident_id AS "id!" FROM (
               SELECT id, at, cause FROM failures WHERE left(test, 300) = left($1, 300) AND test = $1
               ORDER BY at DESC LIMIT 1000) f
           JOIN verdicts v ON failure_id = f.id
           WHERE incident_id IS NOT NULL
           GROUP BY incident_id HAVING bool_or(v.label = ANY($3)) OR had_label(incident_id, $3)
           ORDER BY max(at) DESC, min(cause) LIMIT $2"#,
        test,
        limit,
        labels as _,
    )
    .fetch_all(db)
    .await
}

/// An incident, from the build that finished first with it to the last that recovered.
pub struct Story {
    /// That of its first streak that was told of. `None` where `at_edge`.
    pub event_id: Option<i64>,
    pub last_failed_at: Time,
    pub detail: Json<Incident>,
    pub builders: i32,
    pub followers: i32,
    pub repo: String,
    pub build: BuildRef,
    pub pr: Option<PrNumber>,
    pub began_at: Option<Time>,
    /// The history begins with the builder already red, so when it broke is not known.
    pub at_edge: bool,
    pub title: String,
    pub test: Option<String>,
    /// How many failures of the build share the cause.
    pub alike: i64,
    pub decisive: Json<Vec<Line>>,
    pub first_label: Option<Label>,
    pub changed_at: Option<Time>,
    /// The last recovery, if all of the builders have recovered.
    pub recovered_in: Option<BuildRef>,
    pub recovered_at: Option<Time>,
    /// That build failed in another way.
    pub is_still_red: bool,
    /// If all of the builders that have not recovered are retired: when the last of them was.
    pub retired_at: Option<Time>,
}

/// Incidents as `builders` saw them or, given none, as all did.
///
/// A story starts with the build that was told of first, because one that reports later must not change
/// what a feed has said. See [`crate::store::events`].
pub async fn stories(
    db: &mut PgConnection,
    incidents: &[IncidentId],
    builders: &[BuilderId],
) -> sqlx::Result<Vec<Story>> {
    sqlx::query_as!(
        Story,
        r#"SELECT s.event_id, s.last_failed_at AS "last_failed_at!", i.detail AS "detail: _", i.builders, i.followers, m.repo, build_ref(r.slug, b.number, b.edition) AS "build!: _",
                  b.pr, b.finished_at AS began_at,
                  s.is_edge AS "at_edge!",
                  f.title, f.test, f.alike AS "alike!", f.detail -> 'decisive' AS "decisive!: _", v.first_label AS "first_label?",
                  v.changed_at,
                  build_ref((SELECT slug FROM builders WHERE id = good.builder_id), good.number, good.edition) AS "recovered_in: _",
                  good.finished_at AS recovered_at, good.outcome IS NOT DISTINCT FROM 'failed' AS "is_still_red!",
                  CASE WHEN i.state IN ('open', 'catching_up') THEN s.retired_at END AS retired_at
           FROM incidents i CROSS JOIN LATERAL (
               SELECT (array_agg(coalesce(failed_in, first_build) ORDER BY event_id, began_at, slug))[1] AS first_build,
                      bool_and(event_id IS NULL) AS is_edge, min(event_id) AS event_id, greatest(max(began_at), i.last_at) AS last_failed_at,
                      CASE WHEN bool_and(good_after IS NOT NULL OR retired_at IS NOT NULL)
                           THEN max(retired_at) FILTER (WHERE good_after IS NULL) END AS retired_at,
                      (array_agg(recovered ORDER BY (SELECT finished_at FROM builds WHERE id = recovered) DESC, slug))[1] AS good_after
               FROM (SELECT s.*, failed_in, CASE WHEN good_after IS NOT NULL THEN coalesce(recovered_in, good_after) END AS recovered,
                            (SELECT slug FROM builders WHERE id = builder_id), (SELECT retired_at FROM builders WHERE id = builder_id)
                     FROM streaks s LEFT JOIN LATERAL (SELECT * FROM events WHERE id = event_id OFFSET 0) e ON true
                     WHERE incident_id = i.id AND ($2::int[] = '{}' OR builder_id = ANY($2)) OFFSET 0) s) s
           CROSS JOIN LATERAL (SELECT * FROM builds WHERE id = s.first_build OFFSET 0) b
           JOIN builders r ON r.id = b.builder_id JOIN masters m ON m.id = r.master_id
           CROSS JOIN LATERAL (
               SELECT id, title, test, detail, count(*) OVER () AS alike FROM failures
               WHERE cause = i.cause AND at = b.sort_at AND coalesce(build_id, text_key) = b.id ORDER BY signature LIMIT 1) f
           LEFT JOIN verdicts v ON v.failure_id = f.id
           LEFT JOIN LATERAL (SELECT * FROM builds WHERE id = s.good_after OFFSET 0) good ON true
           WHERE i.id = ANY($1) ORDER BY i.cause, i.first_at"#,
        incidents as _,
        builders as _,
    )
    .fetch_all(db)
    .await
}

/// What was concluded of an incident until the judge concluded otherwise.
pub struct FormerVerdict {
    event_id: i64,
    pub label: Label,
    pub culprit: Option<Json<ChangeRef>>,
    pub likeliest: Option<Json<ChangeRef>>,
    pub replaced_at: Time,
}

/// The former verdicts of some events, each event's oldest first.
pub async fn former_verdicts(
    db: &mut PgConnection,
    events: &[i64],
) -> sqlx::Result<HashMap<i64, Vec<FormerVerdict>>> {
    let query = sqlx::query_as!(
        FormerVerdict,
        r#"SELECT event_id, label AS "label: _", culprit AS "culprit: _", likeliest AS "likeliest: _", replaced_at
           FROM former_verdicts WHERE event_id = ANY($1) ORDER BY event_id, id"#,
        events,
    );
    let mut by_event = HashMap::<_, Vec<_>>::new();
    for former in query.fetch_all(db).await? {
        by_event.entry(former.event_id).or_default().push(former);
    }
    Ok(by_event)
}

/// The event that first told of each of some incidents.
pub async fn first_events(
    db: &mut PgConnection,
    incidents: &[IncidentId],
) -> sqlx::Result<Vec<(IncidentId, i64)>> {
    let query = sqlx::query!(
        r#"SELECT incident_id AS "incident_id: IncidentId", min(event_id) AS "event_id!" FROM streaks
           WHERE incident_id = ANY($1) AND event_id IS NOT NULL GROUP BY incident_id"#,
        incidents as _,
    );
    let pairs = query.map(|row| (row.incident_id, row.event_id));
    pairs.fetch_all(db).await
}
