//! Masters and their builders.

use std::collections::BTreeSet;

use botwatch_domain::{BuilderId, MasterId};
use serde::Serialize;
use sqlx::PgConnection;

use super::rows;

pub struct StoredBuilder {
    pub id: BuilderId,
    pub name: String,
    pub slug: String,
    pub master: String,
    pub upstream_id: Option<i64>,
    pub tags: Vec<String>,
    pub followed: bool,
}

pub async fn all(db: &mut PgConnection) -> sqlx::Result<Vec<StoredBuilder>> {
    sqlx::query_as!(
        StoredBuilder,
        "SELECT b.id, name, slug, m.url AS master, upstream_id, tags, followed
         FROM builders AS b JOIN masters AS m ON m.id = master_id ORDER BY b.id"
    )
    .fetch_all(db)
    .await
}

/// The id of the master at `url`. It is filed under `repo` if it is new, or if that is certain.
pub async fn master(
    db: &mut PgConnection,
    url: &str,
    repo: &str,
    is_certain: bool,
) -> sqlx::Result<MasterId> {
    sqlx::query_scalar!(
        r#"WITH known AS (SELECT id FROM masters WHERE url = $1),
           corrected AS (UPDATE masters SET repo = $2 WHERE $3 AND url = $1 AND repo <> $2),
           added AS (INSERT INTO masters (url, repo) SELECT $1, $2 WHERE NOT EXISTS (SELECT FROM known) RETURNING id)
           SELECT id AS "id!: _" FROM known UNION ALL SELECT id FROM added"#,
        url,
        repo,
        is_certain,
    )
    .fetch_one(db)
    .await
}

pub async fn add(
    db: &mut PgConnection,
    name: &str,
    slug: &str,
    master: MasterId,
    upstream_id: Option<i64>,
) -> sqlx::Result<BuilderId> {
    sqlx::query_scalar!(
        "INSERT INTO builders (name, slug, master_id, upstream_id) VALUES ($1, $2, $3, $4) RETURNING id",
        name,
        slug,
        master as _,
        upstream_id,
    )
    .fetch_one(db)
    .await
}

/// Records what a builder's master says of it.
pub async fn follow(
    db: &mut PgConnection,
    builder: &StoredBuilder,
    master: MasterId,
) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE builders SET (master_id, upstream_id, tags, followed) = ($2, $3, $4, true) WHERE id = $1",
        builder.id as _,
        master as _,
        builder.upstream_id,
        &builder.tags,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// How a builder's workers stand.
#[derive(Serialize)]
pub struct Crew<'a> {
    pub name: &'a str,
    pub is_offline: bool,
    pub owners: BTreeSet<&'a str>,
}

/// Stores the crews of all of a master's builders that have any, and gives the builders that changed.
pub async fn save_crews(
    db: &mut PgConnection,
    master: MasterId,
    crews: &[Crew<'_>],
) -> sqlx::Result<Vec<BuilderId>> {
    sqlx::query_scalar!(
        "WITH crews AS MATERIALIZED (
             SELECT b.id, coalesce(n.is_offline, false) AS is_offline, coalesce(n.owners, '{}') AS owners
             FROM builders AS b LEFT JOIN jsonb_populate_recordset(NULL::builders, $2) AS n USING (name) WHERE b.master_id = $1)
         UPDATE builders AS b SET (is_offline, owners) = (n.is_offline, n.owners) FROM crews AS n
         WHERE b.id = n.id AND (b.is_offline, b.owners) <> (n.is_offline, n.owners) RETURNING b.id",
        master as _,
        rows(crews) as _,
    )
    .fetch_all(db)
    .await
}

/// A worker as its master lists it.
#[derive(Serialize)]
pub struct NewWorker<'a> {
    pub name: &'a str,
    pub owner: Option<&'a str>,
    pub is_connected: bool,
    pub is_gone: bool,
    pub builders: &'a [String],
}

/// Makes `workers` all of a master's workers, and gives the names of those that are gone.
///
/// A latent worker connects only to build, and the API does not say which are latent. So one that has come
/// back before is not gone until it has been away twice as long as it ever was, or for four days.
pub async fn save_workers(
    db: &mut PgConnection,
    master: MasterId,
    workers: &[NewWorker<'_>],
) -> sqlx::Result<Vec<String>> {
    sqlx::query_scalar!(
        r#"WITH old AS (DELETE FROM workers WHERE master_id = $1 RETURNING *),
           listed AS (
               SELECT n.name, n.owner, n.is_connected, n.is_gone, n.builders,
                      CASE WHEN n.is_gone THEN CASE WHEN back.at IS NULL THEN coalesce(old.away_since, now()) ELSE now() END END AS away_since,
                      greatest(old.longest_away, back.at - old.away_since, '0') AS longest_away
               FROM jsonb_populate_recordset(NULL::workers, $2) AS n LEFT JOIN old USING (name),
               -- It may have come and gone between two listings.
               LATERAL (SELECT CASE WHEN old.away_since IS NULL THEN NULL WHEN n.is_connected THEN now() ELSE (
                   SELECT min(started_at) FROM builders AS r, LATERAL (
                       SELECT started_at FROM builds WHERE builder_id = r.id AND sort_at > old.away_since
                         AND worker = n.name AND confirmed AND outcome <> 'void' ORDER BY sort_at LIMIT 1) AS b
                   WHERE r.master_id = $1 AND r.name = ANY(n.builders)) END AS at OFFSET 0) AS back),
           added AS (
               INSERT INTO workers (master_id, name, owner, is_connected, builders, away_since, longest_away, is_gone)
               SELECT $1, name, owner, is_connected, builders, away_since, longest_away,
                      is_gone AND now() - away_since >= least(2 * longest_away, '4 days') FROM listed
               RETURNING name, is_gone)
           SELECT name FROM added WHERE is_gone"#,
        master as _,
        rows(workers) as _,
    )
    .fetch_all(db)
    .await
}

/// Files a master under the repository that most of its latest changes are of, if it has any.
/// Returns whether that is another than before.
pub async fn file_by_changes(db: &mut PgConnection, master: MasterId) -> sqlx::Result<bool> {
    let update = sqlx::query!(
        "UPDATE masters SET repo = usual FROM (
             SELECT mode() WITHIN GROUP (ORDER BY repo) AS usual FROM (
                 (SELECT (SELECT repo FROM branches WHERE id = branch_id) FROM changes WHERE master_id = $1 ORDER BY position DESC LIMIT 1000)
                 UNION ALL (SELECT repo FROM proposals WHERE master_id = $1 ORDER BY position DESC LIMIT 1000)) AS latest) AS found
         WHERE id = $1 AND repo <> usual",
        master as _,
    );
    Ok(update.execute(db).await?.rows_affected() > 0)
}

pub async fn repo(db: &mut PgConnection, master: MasterId) -> sqlx::Result<String> {
    let query = sqlx::query_scalar!("SELECT repo FROM masters WHERE id = $1", master as _);
    query.fetch_one(db).await
}
