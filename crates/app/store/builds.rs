//! Builds and their logs.

use botwatch_domain::{BuildId, BuilderId, Outcome, PrNumber, Stage};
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
         LATERAL (SELECT id, builder_id, number, edition, confirmed, worker, started_at, finished_at FROM builds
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
    pub confirmed: bool,
    pub worker: Option<&'a str>,
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
    pub revision: Option<&'a str>,
    pub branch: Option<&'a str>,
    pub projects: &'a [String],
}

/// Adds builds, or replaces mail's word on them with their master's.
pub async fn save(db: &mut PgConnection, builds: &[NewBuild<'_>]) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO builds (id, builder_id, number, edition, outcome, confirmed, worker, started_at, finished_at,
                             revision, branch, projects, position) OVERRIDING SYSTEM VALUE
         SELECT n.id, builder_id, number, edition, outcome, confirmed, worker, started_at, finished_at,
                revision, branch, projects, position_of(builder_id, revision, branch)
         FROM jsonb_populate_recordset(NULL::builds, $1) AS n
         ON CONFLICT (id) DO UPDATE SET
             (outcome, confirmed, refuted, worker, started_at, finished_at, revision, branch, projects, position)
             = (excluded.outcome, excluded.confirmed, false, excluded.worker, excluded.started_at, excluded.finished_at,
                excluded.revision, excluded.branch, excluded.projects, excluded.position)",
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
             UPDATE builds SET position = position_of(builder_id, revision, branch)
             WHERE position IS NULL AND revision = ANY($1) RETURNING id, pr)
         SELECT id FROM placed WHERE pr IS NOT NULL",
        shas,
    )
    .fetch_all(db)
    .await
}

/// Refutes the builds from mail, dated near `builds`, whose numbers do not fit between the
/// confirmed builds before and after them. Gives their ids.
pub async fn refute_near(
    db: &mut PgConnection,
    builds: &[BuildId],
    slack: i64,
) -> sqlx::Result<Vec<BuildId>> {
    sqlx::query_scalar!(
        "WITH spans AS (SELECT builder_id, min(sort_at), max(sort_at) FROM builds WHERE id = ANY($1) GROUP BY 1)
         UPDATE builds SET refuted = true WHERE id = ANY(ARRAY(
             SELECT m.id FROM spans JOIN builders ON builders.id = builder_id AND followed,
             LATERAL (SELECT * FROM builds WHERE builder_id = spans.builder_id AND NOT confirmed AND NOT refuted
                      AND sort_at BETWEEN min - interval '7 days' AND max + interval '7 days' OFFSET 0) AS m,
             LATERAL (SELECT number FROM builds WHERE builder_id = m.builder_id AND confirmed AND sort_at <= m.finished_at
                      ORDER BY sort_at DESC, number DESC LIMIT 1) AS earlier,
             LATERAL (SELECT number FROM builds WHERE builder_id = m.builder_id AND confirmed AND sort_at > m.finished_at
                      ORDER BY sort_at, number LIMIT 1) AS later
             WHERE earlier.number < later.number AND m.number NOT BETWEEN earlier.number - $2 AND later.number))
         RETURNING id",
        builds as _,
        slack,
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
    pub outcome: Outcome,
    pub worker: Option<String>,
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
    pub revision: Option<String>,
    pub pr: Option<PrNumber>,
    pub stage: Option<Stage>,
    pub last_step: Option<i32>,
    /// Whether its master has reported its revision, and that commit's pull request.
    pub is_placed: bool,
    pub head_pr: Option<PrNumber>,
}

pub async fn facts(db: &mut PgConnection, ids: &[BuildId]) -> sqlx::Result<Vec<Facts>> {
    sqlx::query_as!(
        Facts,
        r#"SELECT id, builder_id, confirmed, refuted, outcome, worker, started_at, finished_at, revision, pr, stage, last_step,
               position IS NOT NULL AS "is_placed!", (SELECT pr FROM commits WHERE sha = revision) AS "head_pr: _"
           FROM builds WHERE id = ANY($1) ORDER BY id"#,
        ids as _,
    )
    .fetch_all(db)
    .await
}

pub async fn save_facts(db: &mut PgConnection, facts: &[Facts]) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE builds AS b SET (outcome, worker, finished_at, revision, pr, stage, last_step, position)
             = (n.outcome, n.worker, n.finished_at, n.revision, n.pr, n.stage, n.last_step,
                position_of(b.builder_id, n.revision, b.branch))
         FROM jsonb_populate_recordset(NULL::builds, $1) AS n WHERE b.id = n.id AND b.id = ANY($2)",
        rows(facts) as _,
        Vec::from_iter(facts.iter().map(|build| build.id)) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// A page of the ids of the builds that have failures.
pub async fn failed_after(
    db: &mut PgConnection,
    id: BuildId,
    limit: i64,
) -> sqlx::Result<Vec<BuildId>> {
    let query = sqlx::query_scalar!(
        "SELECT id FROM builds WHERE id > $1 AND outcome = 'failed' ORDER BY id LIMIT $2",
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

pub async fn save_logs(db: &mut PgConnection, logs: &[StoredLog]) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO logs SELECT * FROM jsonb_populate_recordset(NULL::logs, $1)",
        rows(logs) as _
    )
    .execute(db)
    .await?;
    Ok(())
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
