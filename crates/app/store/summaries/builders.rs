//! Each builder's summary, and the causes in its window.

use std::collections::{BTreeMap, HashMap};

use botwatch_domain::{
    BranchId, BuildId, BuildNumber, BuilderId, CauseId, FailureId, Label, Mark, NoResult, Outcome,
    PrNumber, Purpose, Stage, side_branch,
};
use sqlx::PgConnection;

use super::build::{WindowBuild, WindowFailure};
use super::foremost::SUMMED_CAUSES;
use super::lone::lone_causes;
use super::window::{WINDOW_BUILDS, WINDOW_DAYS, Window};
use crate::store::{outbox, rows};

/// Bounds the memory that a refresh of every builder takes.
const BUILDERS_AT_ONCE: usize = 64;

/// For builders that have new builds or verdicts.
pub async fn refresh(db: &mut PgConnection, builders: &[BuilderId]) -> sqlx::Result<()> {
    if builders.is_empty() {
        return Ok(());
    }
    let mut builders = builders.to_vec();
    builders.sort_unstable();
    builders.dedup();
    outbox::queue_left_on_retired(db, &builders).await?;
    let mut causes = Vec::new();
    for ids in builders.chunks(BUILDERS_AT_ONCE) {
        let windows = windows(db, ids).await?;
        causes.extend(forget(db, ids).await?);
        save_summaries(db, &windows).await?;
        causes.extend(save_causes(db, &windows).await?);
    }
    causes.sort_unstable();
    causes.dedup();
    sum_causes(db, &causes).await
}

async fn windows(db: &mut PgConnection, ids: &[BuilderId]) -> sqlx::Result<Vec<Window>> {
    let rows = sqlx::query!(
        r#"SELECT b.id AS "id!: BuildId", b.builder_id AS "builder_id!: BuilderId",
                  build_label(b.number, b.edition) AS "number!: BuildNumber", b.outcome AS "outcome!: Outcome",
                  b.confirmed AS "confirmed!", b.worker, b.sort_at AS "sort_at!", b.no_result AS "no_result: NoResult",
                  known_at(b.sort_at, b.finished_at - b.started_at), b.purpose AS "purpose!: Purpose", b.branch, b.position,
                  b.codebases AS "codebases!: Vec<BranchId>", b.pr AS "pr: PrNumber", b.stage AS "stage: Stage", b.earlier AS "earlier!"
           FROM unnest($1::int[]) AS wanted (id),
           -- Counted from a pass, which mail with a false date cannot forge.
           LATERAL (
               SELECT coalesce(
                   (SELECT max(sort_at) FROM builds WHERE builder_id = wanted.id AND outcome = 'passed'),
                   (SELECT max(sort_at) FROM builds WHERE builder_id = wanted.id AND NOT refuted)
               ) - make_interval(hours => 24 * $3) AS since OFFSET 0) span,
           LATERAL (
               WITH own AS NOT MATERIALIZED (
                   SELECT id, builder_id, number, edition, outcome, confirmed, worker, sort_at, started_at, finished_at,
                          purpose, branch, position, codebases, pr, stage, no_result
                   FROM builds WHERE builder_id = wanted.id AND NOT refuted AND sort_at >= span.since),
               latest AS (
                   SELECT * FROM own WHERE NOT is_proposal(purpose) ORDER BY sort_at DESC, number DESC LIMIT $2)
               SELECT *, false AS earlier FROM latest
               UNION ALL
               (SELECT *, false FROM own WHERE NOT EXISTS (SELECT FROM latest) ORDER BY sort_at DESC, number DESC LIMIT $2)
               UNION ALL
               (SELECT *, true FROM own WHERE outcome = 'failed' AND sort_at < (SELECT min(sort_at) FROM latest)
                ORDER BY sort_at DESC, number DESC LIMIT $2)) b
           ORDER BY b.builder_id, b.sort_at, b.number, b.edition"#,
        ids as _,
        WINDOW_BUILDS,
        WINDOW_DAYS,
    )
    .fetch_all(&mut *db)
    .await?;
    let failed = rows.iter().filter(|row| row.outcome == Outcome::Failed);
    let failed: Vec<_> = failed.map(|row| row.id).collect();
    let mut failures = failures(db, &failed).await?;

    let mut windows = BTreeMap::<BuilderId, Window>::new();
    for row in rows {
        let failures = failures.remove(&row.id).unwrap_or_default();
        let gravest = failures.iter().map(|failure| failure.label).min();
        let build = WindowBuild {
            number: row.number,
            mark: Mark::of(row.outcome, gravest),
            no_result: row.no_result,
            confirmed: row.confirmed,
            worker: row.worker,
            sort_at: row.sort_at,
            known_at: row.known_at,
            id: row.id,
            purpose: row.purpose,
            branch: side_branch(row.branch.as_deref()).map(str::to_owned),
            position: row.position,
            codebases: row.codebases,
            pr: row.pr,
            stage: row.stage,
            failures,
        };
        let window = windows.entry(row.builder_id).or_insert_with(|| Window {
            builder_id: row.builder_id,
            ..Window::default()
        });
        if row.earlier {
            &mut window.earlier
        } else {
            &mut window.builds
        }
        .push(build);
    }
    Ok(windows.into_values().collect())
}

/// For each build, the gravest failure of each of its causes.
async fn failures(
    db: &mut PgConnection,
    builds: &[BuildId],
) -> sqlx::Result<HashMap<BuildId, Vec<WindowFailure>>> {
    let rows = sqlx::query!(
        r#"SELECT build.id AS "build_id!: BuildId", f.id AS "id!: FailureId", f.cause AS "cause!: CauseId", f.label AS "label?: Label", f.kind = 'other' AS "is_unread!"
           FROM unnest($1::bigint[]) AS build (id), LATERAL (
               SELECT DISTINCT ON (cause) id, cause, kind, label FROM foremost(build.id, true) AS own
               LEFT JOIN LATERAL (SELECT label, incident_id FROM verdicts WHERE failure_id = own.id OFFSET 0) v ON true
               WHERE (SELECT lead_id FROM incidents WHERE id = incident_id) IS NULL
               ORDER BY cause, label_rank(label), signature LIMIT $2) f"#,
        builds as _,
        SUMMED_CAUSES,
    )
    .fetch_all(db)
    .await?;
    let mut by_build = HashMap::<BuildId, Vec<WindowFailure>>::new();
    for row in rows {
        by_build
            .entry(row.build_id)
            .or_default()
            .push(WindowFailure {
                id: row.id,
                cause: row.cause,
                label: row.label.unwrap_or(Label::Unknown),
                is_unread: row.is_unread,
            });
    }
    Ok(by_build)
}

/// Deletes the builders' rows, and returns the causes that they had.
async fn forget(db: &mut PgConnection, ids: &[BuilderId]) -> sqlx::Result<Vec<CauseId>> {
    sqlx::query_scalar!(
        "WITH summaries AS (DELETE FROM builder_summaries WHERE builder_id = ANY($1)),
              overviews AS (DELETE FROM builder_overviews WHERE builder_id = ANY($1)),
              flakes AS (DELETE FROM builder_flakes WHERE builder_id = ANY($1)),
              lone AS (DELETE FROM lone_causes WHERE builder_id = ANY($1))
         DELETE FROM builder_causes WHERE builder_id = ANY($1) RETURNING cause",
        ids as _,
    )
    .fetch_all(db)
    .await
}

async fn save_summaries(db: &mut PgConnection, windows: &[Window]) -> sqlx::Result<()> {
    let summaries: Vec<_> = windows.iter().map(Window::summary).collect();
    sqlx::query!(
        "WITH overviews AS (
             INSERT INTO builder_overviews SELECT * FROM jsonb_populate_recordset(NULL::builder_overviews, $1))
         INSERT INTO builder_summaries (
             builder_id, state, strip, last_at, red_build, red_since, ever_passed, alarms, false_alarms, lag_seconds,
             projects, codebases, branch, states, last_build, first_position, last_position, slug, master_id)
         SELECT s.builder_id,
                CASE WHEN r.retired_at IS NOT NULL THEN 'retired' WHEN r.is_offline THEN 'offline' ELSE s.state END,
                s.strip, s.last_at,
                red.label, red.known_at, green.sort_at IS NOT NULL, s.alarms, s.false_alarms, habits.lag,
                coalesce(habits.projects, '{}'), s.codebases, s.branch, s.states, CASE WHEN s.state = 'failing' THEN s.last_build END,
                (SELECT min(position) FROM builds WHERE builder_id = s.builder_id AND outcome <> 'void'),
                (SELECT max(position) FROM builds WHERE builder_id = s.builder_id AND outcome <> 'void'),
                r.slug, r.master_id
         FROM jsonb_populate_recordset(NULL::builder_summaries, $1) WITH ORDINALITY s
         JOIN unnest($2::timestamptz[]) WITH ORDINALITY AS bound (green_by, ordinality) USING (ordinality)
         JOIN builders r ON r.id = s.builder_id
         LEFT JOIN LATERAL (
             SELECT sort_at, number, position FROM builds
             WHERE builder_id = s.builder_id AND outcome = 'passed' AND sort_at <= green_by AND (purpose <> 'forced' OR sort_at = green_by)
               AND is_on(branch, side_branch(s.branch)) AND NOT is_proposal(purpose)
             ORDER BY sort_at DESC, number DESC LIMIT 1) green ON true
         LEFT JOIN LATERAL (
             SELECT build_label(number, edition) AS label, known_at(sort_at, finished_at - started_at) FROM builds
             WHERE s.state = 'failing' AND builder_id = s.builder_id AND outcome = 'failed' AND NOT refuted
               AND is_on(branch, side_branch(s.branch)) AND NOT is_proposal(purpose) AND (position < green.position) IS NOT TRUE
               AND (confirmed OR green.sort_at IS NOT NULL)
               AND (sort_at, number) > (coalesce(green.sort_at, '-infinity'), coalesce(green.number, 0))
             ORDER BY sort_at, number LIMIT 1) red ON true
         -- A forced build may be of any commit and names no projects, so the usual is what counts.
         CROSS JOIN LATERAL (
             SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY lag) FILTER (WHERE lag BETWEEN 0 AND 1e9) AS lag,
                    mode() WITHIN GROUP (ORDER BY projects) AS projects
             FROM (
                 SELECT projects,
                        extract(epoch FROM finished_at - (SELECT landed_at FROM commits WHERE sha = revision)) AS lag
                 FROM builds WHERE builder_id = s.builder_id AND position IS NOT NULL
                 ORDER BY position DESC, number DESC LIMIT 15) latest) habits",
        rows(&summaries) as _,
        &Vec::from_iter(summaries.iter().map(|summary| summary.green_by)) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Returns the causes that it saved.
async fn save_causes(db: &mut PgConnection, windows: &[Window]) -> sqlx::Result<Vec<CauseId>> {
    let causes: Vec<_> = windows.iter().flat_map(Window::causes).collect();
    let flakes: Vec<_> = windows.iter().flat_map(Window::flakes).collect();
    let lone: Vec<_> = windows.iter().flat_map(lone_causes).collect();
    sqlx::query!(
        "WITH flakes AS (INSERT INTO builder_flakes SELECT * FROM jsonb_populate_recordset(NULL::builder_flakes, $2)),
              lone AS (INSERT INTO lone_causes SELECT * FROM jsonb_populate_recordset(NULL::lone_causes, $3))
         INSERT INTO builder_causes SELECT * FROM jsonb_populate_recordset(NULL::builder_causes, $1)",
        rows(&causes) as _,
        rows(&flakes) as _,
        rows(&lone) as _,
    )
    .execute(db)
    .await?;
    Ok(causes.iter().map(|cause| cause.cause).collect())
}

/// Sums some causes over builders, and with them every flake whose days have moved on.
async fn sum_causes(db: &mut PgConnection, causes: &[CauseId]) -> sqlx::Result<()> {
    let outdated = sqlx::query_scalar!(
        "DELETE FROM cause_summaries WHERE cause = ANY($1) OR flakes > 0 AND since <> (SELECT flakes_since($2)) RETURNING cause",
        causes as _,
        WINDOW_DAYS,
    );
    let outdated = outdated.fetch_all(&mut *db).await?;
    sqlx::query!(
        "WITH days AS MATERIALIZED (SELECT flakes_since($3) AS since)
         INSERT INTO cause_summaries
         SELECT summed.*, since FROM days, sum_causes(ARRAY(SELECT DISTINCT unnest($1::bigint[] || $2::bigint[])), since, NULL, NULL) AS summed",
        causes as _,
        &outdated,
        WINDOW_DAYS,
    )
    .execute(db)
    .await?;
    Ok(())
}
