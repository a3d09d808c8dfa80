//! Incidents, and their streaks on each builder.

use botwatch_domain::{
    BuildId, BuildNumber, BuildRef, BuilderId, CauseId, ChangeRef, IncidentId, IncidentState,
    Label, PrNumber,
};
use botwatch_verdict::Incident;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::{Cursor, Scope};
use crate::store::Time;

#[derive(Clone)]
pub struct StoredIncident {
    pub id: IncidentId,
    /// The title, test and build of its first failure.
    pub title: String,
    pub test: Option<String>,
    pub build: BuildRef,
    /// How many failures of that build share its crash.
    pub alike: i64,
    /// How many other causes started and stopped with it.
    pub followers: i32,
    pub cause: CauseId,
    pub repo: String,
    pub confirmed: bool,
    pub began_at: Option<Time>,
    pub last_at: Time,
    pub ended_at: Option<Time>,
    pub builders: i32,
    pub builder_ids: Vec<BuilderId>,
    pub builds: i32,
    pub build_id: BuildId,
    pub detail: Json<Incident>,
    /// If only retired builders have not recovered from it, so that it will never be seen to end: when the last
    /// of them was retired.
    pub retired_at: Option<Time>,
}

/// In the order of `ids`.
pub async fn by_ids(
    db: &mut PgConnection,
    ids: &[IncidentId],
) -> sqlx::Result<Vec<StoredIncident>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    sqlx::query_as!(
        StoredIncident,
        r#"SELECT i.id, f.title, f.test, build_ref(r.slug, b.number, b.edition) AS "build!: _", i.cause, i.followers,
                  m.repo, b.confirmed, b.finished_at AS began_at, i.last_at, i.ended_at, i.builders, i.builds,
                  i.builder_ids AS "builder_ids: _", b.id AS build_id, i.detail AS "detail: _",
                  CASE WHEN i.state IN ('open', 'catching_up') AND is_left_on_retired(i.id) THEN (
                      SELECT max((SELECT retired_at FROM builders WHERE id = builder_id)) FILTER (WHERE good_after IS NULL)
                      FROM streaks WHERE incident_id = i.id)
                  END AS retired_at,
                  CASE WHEN f.crash_variant IS NULL THEN 1 ELSE (
                      SELECT count(*) FROM failures WHERE cause = f.cause AND at = f.at AND coalesce(build_id, text_key) = b.id)
                  END AS "alike!"
           FROM unnest($1::bigint[]) WITH ORDINALITY AS wanted (id, place)
           JOIN incidents i ON i.id = wanted.id JOIN failures f ON f.id = i.id JOIN builds b ON b.id = f.build_id
           JOIN builders r ON r.id = b.builder_id JOIN masters m ON m.id = r.master_id
           ORDER BY wanted.place"#,
        ids as _,
    )
    .fetch_all(db)
    .await
}

/// An incident that the home page may show.
pub struct Recent {
    pub id: IncidentId,
    pub label: Label,
    pub state: IncidentState,
    pub builder_ids: Vec<BuilderId>,
    pub first_at: Time,
    pub last_at: Time,
    pub ended_at: Option<Time>,
    pub cause: CauseId,
    pub culprit_sha: Option<String>,
    pub first_build: Option<BuildId>,
    pub is_disabled: bool,
    pub followers: i32,
}

/// The latest incidents of each label that are not over, with a lower limit for those known from
/// mail alone, and those of the last hundred real ones that are over. Leaves out an incident that only
/// retired builders have not recovered from.
pub async fn recent(
    db: &mut PgConnection,
    scope: &Scope,
    from_mail: i64,
) -> sqlx::Result<Vec<Recent>> {
    sqlx::query_as!(
        Recent,
        r#"SELECT id AS "id!", label AS "label!: _", state AS "state!: _", builder_ids AS "builder_ids!: _",
                  first_at AS "first_at!", last_at AS "last_at!", ended_at, cause AS "cause!", culprit_sha, followers AS "followers!",
                  (SELECT build_id FROM failures WHERE id = recent.id) AS "first_build: _",
                  detail ? 'disabled' AS "is_disabled!"
           FROM (
               SELECT i.* FROM unnest($1::text[]) AS s (state), unnest($2::text[]) AS l (label), LATERAL (
                   SELECT * FROM incidents WHERE state = s.state AND state <> 'over' AND label = l.label AND lead_id IS NULL
                     AND (builder_ids && $4 AND branch = ANY($5)) IS NOT FALSE
                   ORDER BY last_at DESC LIMIT CASE s.state WHEN 'unobserved' THEN $3::bigint ELSE 1000 END) i
               UNION ALL
               SELECT i.* FROM unnest(ARRAY['real', 'external']) AS l (label), LATERAL (
                   SELECT * FROM incidents WHERE label = l.label AND lead_id IS NULL
                     AND (builder_ids && $4 AND branch = ANY($5)) IS NOT FALSE
                   ORDER BY last_at DESC, cause DESC LIMIT 100) i
               WHERE state = 'over') recent
           WHERE state NOT IN ('open', 'catching_up')
              OR NOT (builder_ids && ARRAY(SELECT id FROM builders WHERE retired_at IS NOT NULL)
                      AND is_left_on_retired(id))"#,
        IncidentState::ALL as _,
        Label::ALL as _,
        from_mail,
        scope.builders.as_deref() as _,
        scope.branches.as_deref(),
    )
    .fetch_all(db)
    .await
}

/// The incidents with any of `labels`, by their last failure.
pub async fn list(
    db: &mut PgConnection,
    scope: &Scope,
    labels: &[Label],
    from: Cursor,
    limit: i64,
) -> sqlx::Result<Vec<IncidentId>> {
    sqlx::query_scalar!(
        "SELECT i.id FROM unnest($1::text[]) AS l (label), LATERAL (
             SELECT id, last_at, cause FROM incidents WHERE label = l.label AND lead_id IS NULL AND last_at < $2
               AND (builder_ids && $5 AND branch = ANY($6)) IS NOT FALSE
             ORDER BY last_at DESC, cause DESC FETCH FIRST ($3::bigint + $4::bigint) ROWS WITH TIES) i
         ORDER BY i.last_at DESC, i.cause DESC,
             (SELECT slug FROM builders WHERE id = (SELECT builder_id FROM failures WHERE id = i.id))
         OFFSET $3 LIMIT $4",
        labels as _,
        from.bound(),
        from.skip(),
        limit,
        scope.builders.as_deref() as _,
        scope.branches.as_deref(),
    )
    .fetch_all(db)
    .await
}

/// The real incidents that have a change as their culprit, each as the builders that it hit.
pub async fn caused_by(
    db: &mut PgConnection,
    culprit: &ChangeRef,
) -> sqlx::Result<Vec<Vec<BuilderId>>> {
    sqlx::query_scalar!(
        r#"SELECT builder_ids AS "builder_ids: Vec<BuilderId>" FROM (
               SELECT * FROM incidents WHERE culprit_sha = $1 OR $1 IS NULL AND culprit_pr = $2 OFFSET 0) i
           WHERE label = 'real' AND lead_id IS NULL"#,
        culprit.sha,
        culprit.pr as _,
    )
    .fetch_all(db)
    .await
}

/// When the newest build, commit, report, ruling, outage or request for a build came, or the newest push or build of a
/// pull request.
pub async fn newest_fact(
    db: &mut PgConnection,
    pr: Option<PrNumber>,
) -> sqlx::Result<Option<Time>> {
    sqlx::query_scalar!(
        "SELECT greatest(
             (SELECT max(last_at) FROM builder_summaries WHERE last_at <= now()),
             (SELECT max(landed_at) FROM commits WHERE landed_at <= now()),
             (SELECT nullif(max(coalesce(sent_at, 'epoch')), 'epoch') FROM texts WHERE role = 'report' AND coalesce(sent_at, 'epoch') <= now()),
             (SELECT max(greatest(made_at, undone_at)) FROM rulings),
             (SELECT max(coalesce(ended_at, began_at)) FROM outages),
             (SELECT max(asked_at) FROM forced_builds),
             (SELECT max(greatest(files_at, pushed_at)) FROM pulls WHERE number = $1),
             (SELECT max(pushed_at) FROM proposals WHERE pr = $1),
             (SELECT max(finished_at) FILTER (WHERE NOT refuted) FROM builds WHERE pr = $1))",
        pr as _,
    )
    .fetch_one(db)
    .await
}

pub struct StoredStreak {
    pub builder: String,
    pub builds: i32,
    pub good_before: Option<BuildNumber>,
    pub good_before_at: Option<Time>,
    pub first_build: BuildNumber,
    pub began_at: Option<Time>,
    pub last_build: BuildNumber,
    pub last_at: Option<Time>,
    pub good_after: Option<BuildNumber>,
    pub ended_at: Option<Time>,
    pub followed: bool,
}

pub async fn streaks(
    db: &mut PgConnection,
    incident: IncidentId,
) -> sqlx::Result<Vec<StoredStreak>> {
    sqlx::query_as!(
        StoredStreak,
        r#"SELECT r.slug AS builder, s.builds, r.followed, s.began_at, s.ended_at,
                  build_label(before.number, before.edition) AS "good_before: _", before.finished_at AS good_before_at,
                  build_label(first.number, first.edition) AS "first_build!: _",
                  build_label(last.number, last.edition) AS "last_build!: _", last.finished_at AS last_at,
                  (SELECT build_label(number, edition) FROM builds WHERE id = s.good_after) AS "good_after: _"
           FROM streaks s JOIN builders r ON r.id = s.builder_id
           JOIN builds first ON first.id = s.first_build JOIN builds last ON last.id = s.last_build
           LEFT JOIN builds before ON before.id = s.good_before
           WHERE s.incident_id = $1 ORDER BY s.began_at, r.slug, first.number"#,
        incident as _,
    )
    .fetch_all(db)
    .await
}
