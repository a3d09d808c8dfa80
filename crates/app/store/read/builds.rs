//! Builds and their logs.

use botwatch_domain::{
    BuildId, BuildNumber, BuildRef, BuilderId, Label, NoResult, Outcome, PrNumber, Purpose, Stage,
};
use botwatch_parse::Passage;
use botwatch_verdict::Place;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::Cursor;
use crate::store::Time;

#[derive(Clone)]
pub struct StoredBuild {
    pub id: BuildId,
    pub builder_id: BuilderId,
    pub name: BuildRef,
    pub outcome: Outcome,
    pub no_result: Option<NoResult>,
    pub confirmed: bool,
    pub refuted: bool,
    /// Some of its logs could not be fetched whole.
    pub is_partial: bool,
    /// For a failed build: the earliest stage at which it failed, and its last failed step.
    pub stage: Option<Stage>,
    pub last_step: Option<i32>,
    pub failures: i32,
    pub worker: Option<String>,
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
    pub purpose: Purpose,
    /// Unless it is the main one.
    pub branch: Option<String>,
    pub revision: Option<String>,
    pub configure: Option<String>,
    pub pr: Option<PrNumber>,
    pub repo: String,
    pub master: String,
    pub upstream_id: Option<i64>,
}

pub async fn by_ids(db: &mut PgConnection, ids: &[BuildId]) -> sqlx::Result<Vec<StoredBuild>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    sqlx::query_as!(
        StoredBuild,
        r#"SELECT b.id, b.builder_id, build_ref(r.slug, b.number, b.edition) AS "name!: _",
                  b.outcome, b.no_result, b.confirmed, b.refuted, b.is_partial, b.stage, b.last_step, b.failures,
                  b.worker, b.started_at, b.finished_at, b.revision, b.pr,
                  b.configure, b.purpose, nullif(side_branch(b.branch), '') AS branch, m.repo, m.url AS master, r.upstream_id
           FROM builds b JOIN builders r ON r.id = b.builder_id JOIN masters m ON m.id = r.master_id
           WHERE b.id = ANY($1) ORDER BY b.finished_at, r.slug, b.number, b.edition"#,
        ids as _,
    )
    .fetch_all(db)
    .await
}

pub async fn find(db: &mut PgConnection, name: &BuildRef) -> sqlx::Result<Option<StoredBuild>> {
    let id = sqlx::query_scalar!(
        "SELECT id FROM builds
         WHERE builder_id = (SELECT id FROM builders WHERE slug = $1) AND number = $2 AND edition = $3",
        name.builder,
        name.number.number,
        name.number.edition,
    )
    .fetch_optional(&mut *db)
    .await?;
    Ok(by_ids(db, id.as_slice()).await?.pop())
}

/// The builds on either side of one, and the commits that it was the first on its builder to hold.
pub struct Surroundings {
    pub previous: Option<BuildNumber>,
    pub next: Option<BuildNumber>,
    /// Newest first. Empty where they are not known.
    pub commits: Json<Vec<(String, Place)>>,
}

pub async fn surroundings(
    db: &mut PgConnection,
    id: BuildId,
    commits: i64,
    separate_projects: &[&str],
    at: Option<Time>,
) -> sqlx::Result<Surroundings> {
    sqlx::query_as!(
        Surroundings,
        r#"SELECT (SELECT build_label(number, edition) FROM builds
                   WHERE builder_id = b.builder_id AND NOT refuted AND (sort_at, number) < (b.sort_at, b.number)
                     AND (finished_at > $4) IS NOT TRUE
                   ORDER BY sort_at DESC, number DESC LIMIT 1) AS "previous: _",
                  (SELECT build_label(number, edition) FROM builds
                   WHERE builder_id = b.builder_id AND NOT refuted AND (sort_at, number) > (b.sort_at, b.number)
                     AND sort_at <= coalesce($4::timestamptz, 'infinity') AND (finished_at > $4) IS NOT TRUE
                   ORDER BY sort_at, number LIMIT 1) AS "next: _",
                  to_json(ARRAY(SELECT json_build_array(sha, json_build_object('master', master_id, 'position', position)) FROM changes
                        WHERE master_id = (SELECT master_id FROM builders WHERE id = b.builder_id)
                          AND position <= b.position AND branch_id = ANY(b.codebases)
                          AND bears_on_build(b.projects, projects, $3)
                          AND position > (
                              SELECT position FROM builds
                              WHERE builder_id = b.builder_id AND (position, number) < (b.position, b.number)
                                AND position IS NOT NULL AND side_branch(branch) = side_branch(b.branch) AND outcome <> 'void'
                                AND (finished_at > $4) IS NOT TRUE
                              ORDER BY position DESC LIMIT 1)
                        ORDER BY position DESC LIMIT $2)) AS "commits!: _"
           FROM builds b WHERE id = $1"#,
        id as _,
        commits,
        separate_projects as _,
        at,
    )
    .fetch_one(db)
    .await
}

pub struct Filter<'a> {
    pub failed_only: bool,
    /// Empty for any.
    pub labels: &'a [Label],
    pub kind: Option<&'a str>,
    pub worker: Option<&'a str>,
    /// The main one is empty.
    pub branches: Option<&'a [String]>,
    /// It finished between these two.
    pub since: Option<Time>,
    pub until: Option<Time>,
}

impl Filter<'_> {
    /// Builds are ordered by their starts, and none that started before this can match.
    fn started_since(&self) -> Time {
        self.since.map_or(Time::UNIX_EPOCH, |since| {
            since - chrono::TimeDelta::days(30)
        })
    }
}

pub struct ListedBuild {
    pub number: BuildNumber,
    pub outcome: Outcome,
    pub no_result: Option<NoResult>,
    pub confirmed: bool,
    pub worker: Option<String>,
    pub sort_at: Time,
    pub finished_at: Option<Time>,
    pub purpose: Purpose,
    pub branch: Option<String>,
    pub pr: Option<PrNumber>,
    pub revision: Option<String>,
    /// Of its failures that the filter admits: the title of the gravest that is new, or else of the gravest.
    pub title: Option<String>,
    pub is_new: bool,
    /// The gravest label among them, and how many they are.
    pub label: Option<Label>,
    pub failures: i64,
    /// The culprit of the failure that has the title.
    pub culprit_pr: Option<PrNumber>,
    pub culprit_sha: Option<String>,
}

/// One request looks no further back than this many builds, however few of them match.
pub const SCANNED_BUILDS: i64 = 200;

/// A builder's builds, newest first.
pub async fn list(
    db: &mut PgConnection,
    builder: BuilderId,
    filter: &Filter<'_>,
    from: Cursor,
    limit: i64,
) -> sqlx::Result<Vec<ListedBuild>> {
    sqlx::query_as!(
        ListedBuild,
        r#"SELECT build_label(b.number, b.edition) AS "number!: _", b.outcome AS "outcome!: _",
                  b.no_result AS "no_result: _",
                  b.confirmed AS "confirmed!", b.worker, b.sort_at AS "sort_at!", b.finished_at, b.revision,
                  b.purpose AS "purpose!: _", nullif(side_branch(b.branch), '') AS branch,
                  coalesce(b.pr, (SELECT pr FROM commits WHERE sha = b.revision)) AS "pr: _",
                  f.title AS "title?", f.is_new IS TRUE AS "is_new!", f.label AS "label?: _", coalesce(f.count, 0) AS "failures!",
                  (SELECT culprit_pr FROM incidents WHERE id = f.incident_id) AS "culprit_pr: _",
                  (SELECT culprit_sha FROM incidents WHERE id = f.incident_id)
           FROM (
               (SELECT * FROM builds WHERE $2 AND builder_id = $1 AND outcome = 'failed' AND sort_at >= $3 AND sort_at < $4
                ORDER BY sort_at DESC, number DESC LIMIT $10)
               UNION ALL
               (SELECT * FROM builds WHERE NOT $2 AND builder_id = $1 AND sort_at >= $3 AND sort_at < $4
                ORDER BY sort_at DESC, number DESC LIMIT $10)) b
           LEFT JOIN LATERAL (
               SELECT title, first_value(label) OVER (ORDER BY label_rank(label), signature) AS label, is_new IS NOT FALSE AS is_new,
                      incident_id, CASE WHEN $5 = '{}' AND $6 IS NULL THEN b.failures ELSE count(*) OVER () END AS count
               FROM (SELECT id, signature, kind, title FROM foremost(b.id, false) WHERE $5::text[] = '{}' AND $6::text IS NULL
                     UNION ALL
                     SELECT id, signature, kind, title FROM failures WHERE build_id = b.id AND NOT ($5 = '{}' AND $6 IS NULL)) f
               LEFT JOIN verdicts ON failure_id = id
               WHERE b.outcome = 'failed' AND ($6 IS NULL OR kind = $6) AND ($5 = '{}' OR coalesce(label, 'unknown') = ANY($5))
               ORDER BY verdicts.is_new IS FALSE, label_rank(verdicts.label), signature LIMIT 1) f ON true
           WHERE NOT b.refuted AND ($7::text IS NULL OR b.worker = $7)
             AND ($11::timestamptz IS NULL OR b.finished_at >= $11) AND ($12::timestamptz IS NULL OR b.finished_at <= $12)
             AND ($13::text[] IS NULL OR side_branch(b.branch) = ANY($13))
             AND (f.title IS NOT NULL OR ($5 = '{}' AND $6 IS NULL))
           ORDER BY b.sort_at DESC, b.number DESC OFFSET $8 LIMIT $9"#,
        builder as _,
        filter.failed_only,
        filter.started_since(),
        from.bound(),
        filter.labels as _,
        filter.kind,
        filter.worker,
        from.skip(),
        limit,
        SCANNED_BUILDS + from.skip(),
        filter.since,
        filter.until,
        filter.branches,
    )
    .fetch_all(db)
    .await
}

/// Where [`list`] stopped looking, if older builds remain.
pub async fn end_of_scan(
    db: &mut PgConnection,
    builder: BuilderId,
    filter: &Filter<'_>,
    from: Cursor,
) -> sqlx::Result<Option<Cursor>> {
    let time = sqlx::query_scalar!(
        r#"(SELECT sort_at AS "at!" FROM builds WHERE $2 AND builder_id = $1 AND outcome = 'failed' AND sort_at >= $3 AND sort_at < $4
            ORDER BY sort_at DESC OFFSET $5 LIMIT 1)
           UNION ALL
           (SELECT sort_at FROM builds WHERE NOT $2 AND builder_id = $1 AND sort_at >= $3 AND sort_at < $4
            ORDER BY sort_at DESC OFFSET $5 LIMIT 1)"#,
        builder as _,
        filter.failed_only,
        filter.started_since(),
        from.bound(),
        SCANNED_BUILDS + from.skip(),
    )
    .fetch_optional(db)
    .await?;
    Ok(time
        .map(Cursor::at)
        .filter(|next| next.bound() < from.bound()))
}

pub struct LogName {
    pub ordinal: i32,
    pub step_name: String,
    /// `None` for a step whose logs had expired.
    pub name: Option<String>,
}

impl LogName {
    /// The step's name and the log's. `None` for a step whose logs had expired.
    pub fn title(&self) -> Option<String> {
        Some(format!("{}: {}", self.step_name, self.name.as_ref()?))
    }
}

pub async fn log_names(db: &mut PgConnection, build: BuildId) -> sqlx::Result<Vec<LogName>> {
    sqlx::query_as!(
        LogName,
        "SELECT ordinal, step_name, name FROM logs WHERE build_id = $1 ORDER BY ordinal",
        build as _
    )
    .fetch_all(db)
    .await
}

pub struct Log {
    pub lines: i64,
    /// `None` once pruned.
    pub passages: Option<Json<Vec<Passage>>>,
}

pub async fn log(db: &mut PgConnection, build: BuildId, ordinal: i32) -> sqlx::Result<Option<Log>> {
    sqlx::query_as!(
        Log,
        r#"SELECT lines, passages AS "passages: _" FROM logs WHERE build_id = $1 AND ordinal = $2"#,
        build as _,
        ordinal,
    )
    .fetch_optional(db)
    .await
}
