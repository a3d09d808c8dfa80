//! Incidents, and their streaks on each builder.

use botwatch_verdict as verdict;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::{Cursor, Time};

pub struct Incident {
    /// Also the id of its first failure, which the next four fields are of.
    pub id: i64,
    pub title: String,
    pub test: Option<String>,
    pub builder: String,
    pub build: String,
    /// How many failures of that build share its crash.
    pub alike: i64,
    pub cause: i64,
    pub repo: String,
    pub confirmed: bool,
    pub began_at: Option<Time>,
    pub last_at: Time,
    pub ended_at: Option<Time>,
    pub builders: i32,
    pub builds: i32,
    pub detail: Json<verdict::Incident>,
}

/// In the order of `ids`.
pub async fn by_ids(db: &mut PgConnection, ids: &[i64]) -> sqlx::Result<Vec<Incident>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    sqlx::query_as!(
        Incident,
        r#"SELECT i.id, f.title, f.test, r.slug AS builder, build_label(b.number, b.edition) AS "build!", i.cause,
                  m.repo, b.confirmed, b.finished_at AS began_at, i.last_at, i.ended_at, i.builders, i.builds, i.detail AS "detail: _",
                  CASE WHEN f.crash_variant IS NULL THEN 1 ELSE (
                      SELECT count(*) FROM failures WHERE cause = f.cause AND at = f.at AND coalesce(build_id, text_key) = b.id)
                  END AS "alike!"
           FROM unnest($1::bigint[]) WITH ORDINALITY AS wanted (id, place)
           JOIN incidents i ON i.id = wanted.id JOIN failures f ON f.id = i.id JOIN builds b ON b.id = f.build_id
           JOIN builders r ON r.id = b.builder_id JOIN masters m ON m.id = r.master_id
           ORDER BY wanted.place"#,
        ids,
    )
    .fetch_all(db)
    .await
}

/// An incident on the home page.
pub struct Listed {
    /// `broken` (real or undecided, and not over), `noise` (a flake or a worker holds a builder red),
    /// the same two as `mailed` and `mailed_noise` where mail alone tells of them, or `fixed`.
    pub part: String,
    pub id: i64,
    /// How many more it stands for, which share its culprit or else its first build.
    pub others: i64,
}

/// Open incidents widest and then oldest first, and the rest newest first. Mail shows no recovery,
/// so its incidents leave a fortnight before `newest`, the end of the newest build.
pub async fn tree(
    db: &mut PgConnection,
    broken: i64,
    others: i64,
    newest: Option<Time>,
) -> sqlx::Result<Vec<Listed>> {
    sqlx::query_as!(
        Listed,
        r#"WITH recent AS (
               SELECT CASE WHEN s.state = 'unobserved' THEN 'mailed' || l.suffix WHEN l.suffix = '' THEN 'broken' ELSE 'noise' END AS part, i.*
               FROM unnest('{open,catching_up,unobserved}'::text[]) AS s (state),
                    unnest('{real,unknown,flaky,infra}'::text[], '{"","",_noise,_noise}'::text[]) AS l (label, suffix),
                    LATERAL (
                        SELECT id, label, state, builders, first_at, last_at, ended_at, cause, culprit_sha FROM incidents
                        WHERE state = s.state AND state <> 'over' AND label = l.label
                        ORDER BY last_at DESC LIMIT CASE s.state WHEN 'unobserved' THEN 3 * $2::bigint ELSE 1000 END) i
               WHERE s.state <> 'unobserved' OR last_at = 'epoch' OR last_at > coalesce($3::timestamptz, 'epoch') - interval '14 days'
               UNION ALL
               SELECT 'fixed', * FROM (
                   SELECT id, label, state, builders, first_at, last_at, ended_at, cause, culprit_sha FROM incidents
                   WHERE label = 'real' ORDER BY last_at DESC, cause DESC LIMIT 100) i
               WHERE state = 'over'),
           folded AS (
               SELECT *, row_number() OVER (alike ORDER BY builders DESC, first_at, cause) AS nth, count(*) OVER alike - 1 AS others
               FROM recent
               WINDOW alike AS (PARTITION BY part, label, state,
                   coalesce(culprit_sha, (SELECT build_id::text FROM failures WHERE id = recent.id)))),
           placed AS (
               SELECT part, id, others, row_number() OVER (PARTITION BY part ORDER BY
                   state = 'catching_up', CASE WHEN part IN ('broken', 'noise') THEN builders END DESC,
                   CASE WHEN part IN ('broken', 'noise') THEN first_at END, coalesce(ended_at, last_at) DESC, cause) AS place
               FROM folded WHERE nth = 1)
           SELECT part AS "part!", id AS "id!", others AS "others!" FROM placed
           WHERE place <= CASE part WHEN 'broken' THEN $1::bigint ELSE $2 END ORDER BY part, place"#,
        broken,
        others,
        newest,
    )
    .fetch_all(db)
    .await
}

/// The incidents with any of `labels`, by their last failure.
pub async fn list(
    db: &mut PgConnection,
    labels: &[&str],
    from: Cursor,
    limit: i64,
) -> sqlx::Result<Vec<i64>> {
    sqlx::query_scalar!(
        "SELECT i.id FROM unnest($1::text[]) AS l (label), LATERAL (
             SELECT id, last_at, cause FROM incidents WHERE label = l.label AND last_at < $2
             ORDER BY last_at DESC, cause DESC LIMIT $3::bigint + $4::bigint) i
         ORDER BY i.last_at DESC, i.cause DESC OFFSET $3 LIMIT $4",
        labels as _,
        from.bound(),
        from.skip(),
        limit,
    )
    .fetch_all(db)
    .await
}

pub struct Streak {
    pub builder: String,
    pub builds: i32,
    pub good_before: Option<String>,
    pub good_before_at: Option<Time>,
    pub first_build: String,
    pub began_at: Option<Time>,
    pub last_build: String,
    pub last_at: Option<Time>,
    pub good_after: Option<String>,
    pub ended_at: Option<Time>,
    pub followed: bool,
}

pub async fn streaks(db: &mut PgConnection, incident: i64) -> sqlx::Result<Vec<Streak>> {
    sqlx::query_as!(
        Streak,
        r#"SELECT r.slug AS builder, s.builds, r.followed, s.began_at, s.ended_at,
                  build_label(before.number, before.edition) AS good_before, before.finished_at AS good_before_at,
                  build_label(first.number, first.edition) AS "first_build!",
                  build_label(last.number, last.edition) AS "last_build!", last.finished_at AS last_at,
                  (SELECT build_label(number, edition) FROM builds WHERE id = s.good_after) AS good_after
           FROM streaks s JOIN builders r ON r.id = s.builder_id
           JOIN builds first ON first.id = s.first_build JOIN builds last ON last.id = s.last_build
           LEFT JOIN builds before ON before.id = s.good_before
           WHERE s.incident_id = $1 ORDER BY s.began_at, r.slug, first.number LIMIT 300"#,
        incident,
    )
    .fetch_all(db)
    .await
}

/// One failure for each distinct way in which an incident first showed on a builder.
pub async fn symptoms(
    db: &mut PgConnection,
    incident: i64,
    cause: i64,
    limit: i64,
) -> sqlx::Result<Vec<i64>> {
    sqlx::query_scalar!(
        "SELECT id FROM (
             SELECT DISTINCT ON (f.signature) f.id, f.title, f.signature
             FROM (SELECT s.first_build, s.began_at, r.slug FROM streaks s JOIN builders r ON r.id = s.builder_id
                   WHERE incident_id = $1 ORDER BY began_at, slug LIMIT 20) s,
                  LATERAL (SELECT id, title, signature, cause FROM failures WHERE build_id = s.first_build OFFSET 0) f
             WHERE f.cause = $2 ORDER BY f.signature, s.began_at, s.slug) f
         ORDER BY title, signature LIMIT $3",
        incident,
        cause,
        limit,
    )
    .fetch_all(db)
    .await
}
