//! Incidents with what tells which fault they belong to, and the failures of a fault. See `report::fault`.

use botwatch_domain::{BuildId, BuilderId, FailureId, IncidentId, IncidentState, Label};
use sqlx::PgConnection;

use super::{Cursor, Scope};
use crate::store::Time;

pub struct Member {
    pub id: IncidentId,
    pub label: Label,
    pub state: IncidentState,
    pub is_disabled: bool,
    pub culprit_sha: Option<String>,
    pub first_build: Option<BuildId>,
    /// How many other incidents it stands for.
    pub followers: i32,
    /// What its list is ordered by.
    pub at: Time,
}

/// The incidents with any of `labels`, by their first failure, newest first.
pub async fn newest(
    db: &mut PgConnection,
    scope: &Scope,
    labels: &[Label],
    from: Cursor,
    limit: i64,
) -> sqlx::Result<Vec<Member>> {
    sqlx::query_as!(
        Member,
        r#"SELECT i.id, i.label, i.state, i.culprit_sha, f.build_id AS first_build, i.followers, i.first_at AS at,
                  (SELECT detail ? 'disabled' FROM incidents WHERE id = i.id) AS "is_disabled!"
           FROM (SELECT i.* FROM unnest($1::text[]) AS l (label), LATERAL (
                     SELECT id, label, state, culprit_sha, followers, first_at, cause FROM incidents
                     WHERE label = l.label AND lead_id IS NULL AND first_at < $2
                       AND (builder_ids && $5 AND branch = ANY($6)) IS NOT FALSE
                     ORDER BY first_at DESC, cause DESC FETCH FIRST ($3::bigint + $4::bigint) ROWS WITH TIES) i
                 ORDER BY first_at DESC, cause DESC FETCH FIRST ($3 + $4) ROWS WITH TIES) i,
           LATERAL (SELECT build_id, builder_id FROM failures WHERE id = i.id OFFSET 0) f
           ORDER BY i.first_at DESC, i.cause DESC, (SELECT slug FROM builders WHERE id = f.builder_id)
           OFFSET $3 LIMIT $4"#,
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

/// The incidents on a branch that a builder has not recovered from, by when they began there, newest first.
pub async fn open_on(
    db: &mut PgConnection,
    builder: BuilderId,
    branch: Option<&str>,
    limit: i64,
) -> sqlx::Result<Vec<Member>> {
    sqlx::query_as!(
        Member,
        r#"SELECT i.id, i.label, i.state, i.culprit_sha, (SELECT build_id FROM failures WHERE id = i.id) AS "first_build: _",
                  i.followers, coalesce(s.began_at, 'epoch') AS "at!", i.detail ? 'disabled' AS "is_disabled!"
           FROM (SELECT * FROM streaks WHERE builder_id = $1 AND good_after IS NULL OFFSET 0) s,
           LATERAL (SELECT * FROM incidents WHERE id = incident_id OFFSET 0) i
           WHERE state IN ('open', 'catching_up') AND lead_id IS NULL AND branch = side_branch($2)
           ORDER BY s.began_at DESC NULLS LAST, label_rank(label), builders DESC, cause LIMIT $3"#,
        builder as _,
        branch,
        limit,
    )
    .fetch_all(db)
    .await
}

/// The breaks on a branch that a builder has recovered from since a time, the latest recovery first. A disabled test
/// is no recovery.
pub async fn fixed_on(
    db: &mut PgConnection,
    builder: BuilderId,
    branch: Option<&str>,
    since: Time,
) -> sqlx::Result<Vec<Member>> {
    sqlx::query_as!(
        Member,
        r#"SELECT i.id, i.label, i.state, i.culprit_sha, (SELECT build_id FROM failures WHERE id = i.id) AS "first_build: _",
                  i.followers, s.ended_at AS "at!", false AS "is_disabled!"
           FROM (SELECT * FROM streaks WHERE builder_id = $1 AND coalesce(ended_at, began_at, 'epoch') > $3
                 ORDER BY coalesce(ended_at, began_at, 'epoch') DESC LIMIT 500) s,
           LATERAL (SELECT * FROM incidents WHERE id = incident_id OFFSET 0) i
           WHERE s.good_after IS NOT NULL AND s.ended_at IS NOT NULL AND state IN ('over', 'catching_up')
             AND label IN ('real', 'external') AND lead_id IS NULL AND branch = side_branch($2)
             AND NOT i.detail ? 'disabled'
           ORDER BY s.ended_at DESC, builders DESC, cause"#,
        builder as _,
        branch,
        since,
    )
    .fetch_all(db)
    .await
}

pub struct FaultFailure {
    pub id: FailureId,
    /// How many there are on all pages.
    pub total: i64,
}

/// The first failure of each distinct way in which an incident showed, and then the first failure of each other
/// incident of its fault.
pub async fn failures(
    db: &mut PgConnection,
    incident: IncidentId,
    skip: i64,
    limit: i64,
) -> sqlx::Result<Vec<FaultFailure>> {
    // It steps from one of the cause's signatures to the next, because each may have failed in thousands of builds.
    sqlx::query_as!(
        FaultFailure,
        r#"WITH RECURSIVE own AS MATERIALIZED (
               SELECT id, cause, label, state, culprit_sha, first_at, last_at, began_with_many, coalesce(lead_id, id) AS lead,
                      (SELECT build_id FROM failures WHERE id = i.id) AS first_build, detail ? 'disabled' AS is_disabled
               FROM incidents i WHERE id = $1),
           signatures AS (
               SELECT (SELECT min(signature) FROM failures WHERE cause = own.cause) AS signature FROM own
               UNION ALL
               SELECT (SELECT min(signature) FROM failures WHERE cause = own.cause AND signature > previous.signature)
               FROM signatures previous, own WHERE previous.signature IS NOT NULL),
           ways AS (
               SELECT f.* FROM own, signatures s, LATERAL (
                   SELECT id, title, signature FROM failures
                   WHERE cause = own.cause AND signature = s.signature AND at >= own.first_at AND at < own.last_at + interval '1 second'
                     AND (SELECT incident_id FROM verdicts WHERE failure_id = failures.id) = own.id
                   ORDER BY at, (SELECT slug FROM builders WHERE id = builder_id) LIMIT 1) f),
           siblings AS (
               SELECT i.id FROM own, LATERAL (
                   SELECT id, label, state, detail FROM incidents WHERE culprit_sha = own.culprit_sha OFFSET 0) i
               WHERE (i.label, i.state, i.detail ? 'disabled') = (own.label, own.state, own.is_disabled)
               UNION
               SELECT i.id FROM own,
               LATERAL (SELECT id FROM failures WHERE build_id = own.first_build AND own.culprit_sha IS NULL OFFSET 0) f,
               LATERAL (SELECT id, label, state, culprit_sha, detail FROM incidents WHERE id = f.id OFFSET 0) i
               WHERE (i.label, i.state, i.detail ? 'disabled') = (own.label, own.state, own.is_disabled)
                 AND i.culprit_sha IS NULL
               UNION
               SELECT i.id FROM own, LATERAL (
                   SELECT id, lead_id FROM incidents WHERE began_with_many = own.began_with_many OFFSET 0) i
               WHERE coalesce(i.lead_id, i.id) = own.lead)
           SELECT id AS "id!: _", count(*) OVER () AS "total!" FROM (
               SELECT false AS is_other, * FROM ways
               UNION ALL
               SELECT true, f.* FROM siblings, LATERAL (SELECT id, title, signature FROM failures WHERE id = siblings.id OFFSET 0) f
               WHERE siblings.id <> $1) listed
           ORDER BY is_other, title COLLATE "C", signature OFFSET $2 LIMIT $3"#,
        incident as _,
        skip,
        limit,
    )
    .fetch_all(db)
    .await
}
