//! The builds that botwatch asks masters for. A master is named by its public address.

use botwatch_domain::{BuildId, BuilderId, CauseId, IncidentId};
use botwatch_verdict::DecidingBuild;
use chrono::TimeDelta;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::Time;

/// The kind of the source that asks a master for builds.
pub const ASKER: &str = "forced builds";

/// An undecided incident, with the build that would tell most.
pub struct Undecided {
    pub id: IncidentId,
    pub cause: CauseId,
    pub deciding_build: Json<DecidingBuild>,
}

/// The incidents that are open or that failed within `lately`: first the open ones, and then the widest. Leaves out an
/// incident whose verdict does not yet know of every stored build.
pub async fn undecided(
    db: &mut PgConnection,
    lately: TimeDelta,
    limit: i64,
) -> sqlx::Result<Vec<Undecided>> {
    sqlx::query_as!(
        Undecided,
        r#"SELECT id AS "id!: _", cause AS "cause!: _", detail -> 'deciding_build' AS "deciding_build!: _"
           FROM (SELECT * FROM incidents
                 WHERE state = 'open' AND label IN ('real', 'unknown') AND lead_id IS NULL
                 UNION ALL
                 SELECT * FROM incidents
                 WHERE state <> 'open' AND label IN ('real', 'unknown') AND lead_id IS NULL
                   AND last_at > now() - make_interval(secs => $1)) AS i
           WHERE detail ? 'deciding_build' AND NOT EXISTS (SELECT FROM stale WHERE cause = i.cause)
           ORDER BY state <> 'open', builders DESC, followers DESC, first_at DESC, cause LIMIT $2"#,
        lately.as_seconds_f64(),
        limit,
    )
    .fetch_all(db)
    .await
}

/// A builder that can be asked to build a commit for an incident.
pub struct Candidate {
    pub builder_id: BuilderId,
    pub name: String,
    pub upstream_id: i64,
    pub tags: Vec<String>,
    /// The branch on which the master saw the commit.
    pub branch: String,
    /// The builder's first build in the incident.
    pub failed_in: BuildId,
}

/// `None` unless the builder is a working builder of the master, and the master saw the commit land on a branch that
/// the builder's failed build had.
pub async fn candidate(
    db: &mut PgConnection,
    master: &str,
    incident: IncidentId,
    (builder, revision): (&str, &str),
) -> sqlx::Result<Option<Candidate>> {
    sqlx::query_as!(
        Candidate,
        r#"SELECT r.id AS builder_id, r.name, r.upstream_id AS "upstream_id!", r.tags, c.branch, b.id AS failed_in
           FROM builders AS r JOIN masters AS m ON m.id = r.master_id,
           LATERAL (SELECT first_build FROM streaks WHERE incident_id = $2 AND builder_id + 0 = r.id OFFSET 0) AS s,
           LATERAL (SELECT * FROM builds WHERE id = s.first_build OFFSET 0) AS b,
           LATERAL (SELECT * FROM changes WHERE sha = $4 OFFSET 0) AS c
           WHERE m.url = $1 AND r.slug = $3 AND r.upstream_id IS NOT NULL AND r.retired_at IS NULL AND NOT r.is_offline
             AND b.confirmed AND c.master_id = m.id AND c.branch_id = ANY(b.codebases)
           LIMIT 1"#,
        master,
        incident as _,
        builder,
        revision,
    )
    .fetch_optional(db)
    .await
}

/// A request that was made lately, or that is still outstanding.
pub struct Request {
    pub id: i64,
    pub builder_id: BuilderId,
    pub builder: String,
    pub upstream_id: Option<i64>,
    pub revision: String,
    pub cause: CauseId,
    pub asked_at: Time,
    pub request_id: Option<i64>,
    pub pending_at: Time,
    pub refusal: Option<String>,
    pub is_outstanding: bool,
}

/// The master's requests since a time and its outstanding ones, oldest first.
pub async fn requests(
    db: &mut PgConnection,
    master: &str,
    since: Time,
) -> sqlx::Result<Vec<Request>> {
    sqlx::query_as!(
        Request,
        "SELECT f.id, builder_id, r.name AS builder, r.upstream_id, revision, cause, asked_at, request_id, pending_at,
                refusal, is_outstanding
         FROM forced_builds AS f JOIN builders AS r ON r.id = builder_id JOIN masters AS m ON m.id = r.master_id
         WHERE m.url = $1 AND (is_outstanding OR asked_at > $2) ORDER BY f.id",
        master,
        since,
    )
    .fetch_all(db)
    .await
}

/// Notes a request that is about to be made, and returns its id.
///
/// `None` if the builder has a request outstanding, or if an earlier request for the same commit on it came to no
/// result. Someone may have cancelled that build.
pub async fn begin(
    db: &mut PgConnection,
    candidate: &Candidate,
    revision: &str,
    cause: CauseId,
) -> sqlx::Result<Option<i64>> {
    sqlx::query_scalar!(
        "INSERT INTO forced_builds (builder_id, revision, cause, failed_in, after_number)
         SELECT $1, $2, $3, $4,
                (SELECT max(number) FROM (
                     SELECT number FROM builds WHERE builder_id = $1 ORDER BY sort_at DESC LIMIT 20) AS latest)
         WHERE NOT EXISTS (
             SELECT FROM forced_builds WHERE builder_id = $1 AND revision = $2 AND refusal IS NULL
             AND (SELECT outcome <> 'void' FROM builds WHERE id = result_id) IS NOT TRUE)
         ON CONFLICT DO NOTHING RETURNING id",
        candidate.builder_id as _,
        revision,
        cause as _,
        candidate.failed_in as _,
    )
    .fetch_optional(db)
    .await
}

pub async fn accepted(db: &mut PgConnection, id: i64, request_id: Option<i64>) -> sqlx::Result<()> {
    let update = sqlx::query!(
        "UPDATE forced_builds SET request_id = $2 WHERE id = $1",
        id,
        request_id
    );
    update.execute(db).await.map(drop)
}

pub async fn refused(db: &mut PgConnection, id: i64, refusal: &str) -> sqlx::Result<()> {
    let update = sqlx::query!(
        "UPDATE forced_builds SET refusal = $2, is_outstanding = false WHERE id = $1",
        id,
        refusal
    );
    update.execute(db).await.map(drop)
}

/// Forgets a request that never reached the master.
pub async fn forget(db: &mut PgConnection, id: i64) -> sqlx::Result<()> {
    let delete = sqlx::query!("DELETE FROM forced_builds WHERE id = $1", id);
    delete.execute(db).await.map(drop)
}

/// Notes that the master still has some requests, and gives up waiting for some others.
pub async fn track(db: &mut PgConnection, pending: &[i64], lost: &[i64]) -> sqlx::Result<()> {
    let update = sqlx::query!(
        "UPDATE forced_builds
         SET pending_at = CASE WHEN id = ANY($1) THEN now() ELSE pending_at END, is_outstanding = (id = ANY($1))
         WHERE id = ANY($1 || $2::bigint[])",
        pending,
        lost,
    );
    update.execute(db).await.map(drop)
}

/// Gives each request that was made within `lately`, and each outstanding one, the stored build that answers it.
///
/// A master starts a build again if its worker is lost, so a build with no result answers only a request that the
/// master no longer has.
pub async fn find_results(db: &mut PgConnection, lately: TimeDelta) -> sqlx::Result<()> {
    let update = sqlx::query!(
        "WITH answered AS MATERIALIZED (
             SELECT f.id, b.id AS result_id FROM forced_builds AS f, LATERAL (
                 SELECT id FROM (
                     SELECT * FROM builds WHERE builder_id = f.builder_id AND number > f.after_number
                     ORDER BY number LIMIT 1000) AS later
                 WHERE purpose = 'forced' AND revision = f.revision AND (outcome <> 'void' OR NOT f.is_outstanding)
                 ORDER BY outcome = 'void', number LIMIT 1) AS b
             WHERE f.result_id IS NULL AND refusal IS NULL
               AND (is_outstanding OR asked_at > now() - make_interval(secs => $1)))
         UPDATE forced_builds AS f SET result_id = answered.result_id, is_outstanding = false
         FROM answered WHERE f.id = answered.id",
        lately.as_seconds_f64(),
    );
    update.execute(db).await.map(drop)
}
