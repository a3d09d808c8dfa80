//! Builds and their logs.

use botwatch_domain::{BuildId, BuilderId, NoResult, Outcome, PrNumber, Purpose, Stage};
use botwatch_parse::Passage;
use serde::Serialize;
use sqlx::types::Json;
use sqlx::{PgConnection, PgExecutor};

use super::{Time, rows};

/// What tells a build from others with its number.
#[derive(Clone)]
pub struct Identity {
    pub id: BuildId,
    pub builder_id: BuilderId,
    pub number: i64,
    pub edition: i16,
    pub confirmed: bool,
    pub is_partial: bool,
    pub worker: Option<String>,
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
}

pub async fn numbered(
    db: &mut PgConnection,
    builders: &[BuilderId],
    numbers: &[i64],
) -> sqlx::Result<Vec<Identity>> {
    sqlx::query_as!(
        Identity,
        "SELECT b.* FROM (SELECT DISTINCT * FROM unnest($1::integer[], $2::bigint[])) AS n (builder_id, number),
         LATERAL (SELECT id, builder_id, number, edition, confirmed, is_partial, worker, started_at, finished_at FROM builds
                  WHERE (builder_id, number) = (n.builder_id, n.number) ORDER BY edition) AS b",
        builders as _,
        numbers,
    )
    .fetch_all(db)
    .await
}

pub async fn reserve_ids(db: &mut PgConnection, count: usize) -> sqlx::Result<Vec<BuildId>> {
    sqlx::query_scalar!(
        r#"SELECT nextval('builds_id_seq') AS "id!: _" FROM generate_series(1, $1::bigint)"#,
        count as i64
    )
    .fetch_all(db)
    .await
}

#[derive(Serialize)]
pub struct NewBuild<'a> {
    pub id: BuildId,
    pub builder_id: BuilderId,
    pub number: i64,
    pub edition: i16,
    pub outcome: Outcome,
    pub no_result: Option<NoResult>,
    pub confirmed: bool,
    pub worker: Option<&'a str>,
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
    pub purpose: Purpose,
    pub pr: Option<PrNumber>,
    pub revision: Option<&'a str>,
    /// Given only for a build of several codebases.
    pub revisions: Option<&'a [String]>,
    pub branch: Option<&'a str>,
    pub projects: &'a [String],
    pub configure: Option<&'a str>,
    pub is_partial: bool,
    pub lacks_buildset: bool,
}

/// Adds builds, or replaces what mail or a part of their logs said of them.
pub async fn save(db: &mut PgConnection, builds: &[NewBuild<'_>]) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO builds (
             id, builder_id, number, edition, outcome, no_result, confirmed, worker, started_at, finished_at,
             sort_at, purpose, pr, revision, revisions, projects, configure, is_partial, lacks_buildset,
             position, codebases, branch) OVERRIDING SYSTEM VALUE
         SELECT n.id, builder_id, number, edition, outcome, no_result, confirmed, worker, started_at, finished_at,
                coalesce(started_at, finished_at, 'epoch'), purpose, pr, revision, revisions, projects, configure,
                is_partial, lacks_buildset, place.*
         FROM jsonb_populate_recordset(NULL::builds, $1) AS n,
              place_of(builder_id, purpose, coalesce(revisions, ARRAY[revision]), n.branch) AS place
         ON CONFLICT (id) DO UPDATE SET
             (outcome, no_result, confirmed, refuted, worker, started_at, finished_at, sort_at, purpose, pr,
              revision, revisions, projects, configure, is_partial, lacks_buildset, position, codebases, branch)
             = (excluded.outcome, excluded.no_result, excluded.confirmed, false, excluded.worker,
                excluded.started_at, excluded.finished_at, excluded.sort_at, excluded.purpose, excluded.pr,
                excluded.revision, excluded.revisions, excluded.projects, excluded.configure, excluded.is_partial,
                excluded.lacks_buildset, excluded.position, excluded.codebases, excluded.branch)",
        rows(builds) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Gives their positions to the builds that were stored before these commits were.
/// Returns those of them that the bot reported, whose blame can now be checked.
pub async fn place(db: &mut PgConnection, shas: &[String]) -> sqlx::Result<Vec<BuildId>> {
    sqlx::query_scalar!(
        "WITH placed AS (
             UPDATE builds AS b SET (position, codebases, branch)
                 = (SELECT * FROM place_of(b.builder_id, b.purpose, coalesce(b.revisions, ARRAY[b.revision]), b.branch))
             WHERE (position IS NULL AND revision = ANY($1) OR revisions IS NOT NULL AND revisions && $1) AND NOT is_proposal(purpose)
             RETURNING id, pr)
         SELECT id FROM placed WHERE pr IS NOT NULL",
        shas,
    )
    .fetch_all(db)
    .await
}

/// The parts of a build that its logs and notifications decide.
#[derive(Clone, PartialEq, Serialize)]
pub struct Facts {
    pub id: BuildId,
    pub builder_id: BuilderId,
    pub confirmed: bool,
    pub refuted: bool,
    pub is_partial: bool,
    pub outcome: Outcome,
    pub no_result: Option<NoResult>,
    pub worker: Option<String>,
    pub purpose: Purpose,
    pub sort_at: Time,
    pub finished_at: Option<Time>,
    pub revision: Option<String>,
    pub pr: Option<PrNumber>,
    pub stage: Option<Stage>,
    pub last_step: Option<i32>,
    pub failures: i32,
    /// Whether its master has reported its revision, and that commit's pull request.
    pub is_placed: bool,
    pub head_pr: Option<PrNumber>,
}

pub async fn facts(db: &mut PgConnection, ids: &[BuildId]) -> sqlx::Result<Vec<Facts>> {
    sqlx::query_as!(
        Facts,
        r#"SELECT id, builder_id, confirmed, refuted, is_partial, outcome, no_result, worker, purpose,
               sort_at, finished_at, revision, pr, stage, last_step, failures,
               position IS NOT NULL AS "is_placed!", (SELECT pr FROM commits WHERE sha = revision) AS "head_pr: _"
           FROM builds WHERE id = ANY($1) ORDER BY id"#,
        ids as _,
    )
    .fetch_all(db)
    .await
}

pub async fn save_facts(db: &mut PgConnection, facts: &[Facts]) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE builds AS b SET (outcome, worker, sort_at, finished_at, revision, pr, stage, last_step, failures)
                 = (n.outcome, n.worker, n.sort_at, n.finished_at, n.revision, n.pr, n.stage, n.last_step, n.failures),
             no_result = n.no_result,
             (position, codebases, branch)
                 = (SELECT * FROM place_of(b.builder_id, b.purpose, coalesce(b.revisions, ARRAY[n.revision]), b.branch))
         FROM jsonb_populate_recordset(NULL::builds, $1) AS n WHERE b.id = n.id AND b.id = ANY($2)",
        rows(facts) as _,
        Vec::from_iter(facts.iter().map(|build| build.id)) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// A page of the ids of the builds that have failures or logs.
pub async fn failed_after(
    db: &mut PgConnection,
    id: BuildId,
    limit: i64,
) -> sqlx::Result<Vec<BuildId>> {
    let query = sqlx::query_scalar!(
        "SELECT id FROM builds WHERE id > $1 AND (outcome = 'failed' OR (SELECT true FROM logs WHERE build_id = id LIMIT 1))
         ORDER BY id LIMIT $2",
        id as _,
        limit
    );
    query.fetch_all(db).await
}

#[derive(Serialize)]
pub struct StoredLog {
    pub build_id: BuildId,
    pub ordinal: i32,
    pub step_number: i32,
    pub step_name: String,
    pub name: Option<String>,
    pub lines: i64,
    pub passages: Option<Json<Vec<Passage>>>,
}

/// Makes `logs` those of some builds.
pub async fn replace_logs(
    db: &mut PgConnection,
    builds: &[BuildId],
    logs: &[StoredLog],
) -> sqlx::Result<()> {
    sqlx::query!("DELETE FROM logs WHERE build_id = ANY($1)", builds as _)
        .execute(&mut *db)
        .await?;
    sqlx::query!(
        "INSERT INTO logs SELECT * FROM jsonb_populate_recordset(NULL::logs, $1)",
        rows(logs) as _
    )
    .execute(db)
    .await?;
    Ok(())
}

/// How many bytes the logs and notifications of each build take, compressed.
pub async fn sizes(db: &mut PgConnection, builds: &[BuildId]) -> sqlx::Result<Vec<(BuildId, i64)>> {
    let query = sqlx::query!(
        r#"SELECT id AS "id!: BuildId", coalesce((SELECT sum(pg_column_size(passages)) FROM logs WHERE build_id = id), 0)
                  + coalesce((SELECT sum(pg_column_size(body)) FROM texts WHERE build_id = id), 0) AS "size!"
           FROM (SELECT DISTINCT unnest($1::bigint[]) AS id) AS wanted ORDER BY id"#,
        builds as _,
    );
    query.map(|row| (row.id, row.size)).fetch_all(db).await
}

pub async fn logs(db: &mut PgConnection, builds: &[BuildId]) -> sqlx::Result<Vec<StoredLog>> {
    sqlx::query_as!(
        StoredLog,
        r#"SELECT build_id, ordinal, step_number, step_name, name, lines, passages AS "passages: Json<Vec<Passage>>"
           FROM logs WHERE build_id = ANY($1) ORDER BY build_id, ordinal"#,
        builds as _,
    )
    .fetch_all(db)
    .await
}

/// Drops the text of the logs of builds that ended before `time`, and counts those logs.
pub async fn prune_logs(db: impl PgExecutor<'_>, time: Time) -> sqlx::Result<u64> {
    let pruned = sqlx::query!(
        "UPDATE logs SET passages = NULL FROM builds
         WHERE id = build_id AND finished_at < $1 AND name IS NOT NULL AND passages IS NOT NULL",
        time,
    );
    Ok(pruned.execute(db).await?.rows_affected())
}
