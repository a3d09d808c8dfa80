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

/// The incidents of each part of the home page.
pub struct Tree {
    /// Real or undecided and not over, widest first and then oldest first.
    pub broken: Vec<i64>,
    /// Flakes and worker trouble that hold a builder red.
    pub noise: Vec<i64>,
    /// The same two of the last fortnight, newest first, where mail alone tells of them.
    pub unobserved: Vec<i64>,
    pub unobserved_noise: Vec<i64>,
    pub fixed: Vec<i64>,
}

/// `newest` is when the newest build finished.
pub async fn tree(
    db: &mut PgConnection,
    broken: i64,
    others: i64,
    newest: Option<Time>,
) -> sqlx::Result<Tree> {
    sqlx::query_as!(
        Tree,
        r#"WITH open AS (
               SELECT i.* FROM unnest('{open,catching_up}'::text[]) AS s (state),
                   unnest('{real,unknown,flaky,infra}'::text[]) AS l (label), LATERAL (
                   SELECT id, label, state, builders, first_at, cause FROM incidents
                   WHERE state = s.state AND state <> 'over' AND label = l.label ORDER BY last_at DESC LIMIT 500) i),
           mailed AS (
               SELECT i.* FROM unnest('{real,unknown,flaky,infra}'::text[]) AS l (label), LATERAL (
                   SELECT id, label, last_at, cause FROM incidents WHERE state = 'unobserved' AND label = l.label
                   ORDER BY last_at DESC, cause LIMIT $2) i
               WHERE last_at = 'epoch' OR last_at > coalesce($3::timestamptz, 'epoch') - interval '14 days')
           SELECT ARRAY(SELECT id FROM open WHERE label IN ('real', 'unknown')
                        ORDER BY state = 'catching_up', builders DESC, label, first_at, cause LIMIT $1) AS "broken!",
                  ARRAY(SELECT id FROM open WHERE label IN ('flaky', 'infra')
                        ORDER BY builders DESC, first_at, cause LIMIT $2) AS "noise!",
                  ARRAY(SELECT id FROM mailed WHERE label IN ('real', 'unknown')
                        ORDER BY last_at DESC, cause LIMIT $2) AS "unobserved!",
                  ARRAY(SELECT id FROM mailed WHERE label IN ('flaky', 'infra')
                        ORDER BY last_at DESC, cause LIMIT $2) AS "unobserved_noise!",
                  ARRAY(SELECT id FROM (SELECT * FROM incidents WHERE label = 'real' ORDER BY last_at DESC, cause DESC LIMIT 100) i
                        WHERE state = 'over' ORDER BY ended_at DESC NULLS LAST, cause LIMIT $2) AS "fixed!""#,
        broken,
        others,
        newest,
    )
    .fetch_one(db)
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

/// The incidents that name a pull request or one of some commits as their culprit.
pub async fn caused_by(
    db: &mut PgConnection,
    pr: Option<i32>,
    shas: &[&str],
) -> sqlx::Result<Vec<i64>> {
    sqlx::query_scalar!(
        "SELECT id FROM incidents WHERE culprit_pr = $1 OR culprit_sha = ANY($2)
         ORDER BY builders DESC, first_at, cause LIMIT 20",
        pr,
        shas as _,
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
