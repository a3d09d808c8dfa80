//! Masters and their builders.

use std::collections::BTreeSet;

use botwatch_domain::{BuilderId, MasterId};
use serde::Serialize;
use sqlx::PgConnection;

use super::{Time, rows};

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
             SELECT b.id, coalesce(n.is_offline, false) AS is_offline, coalesce(n.owners, '{}') AS owners,
                    b.is_offline AS was_offline
             FROM builders AS b LEFT JOIN jsonb_populate_recordset(NULL::builders, $2) AS n USING (name) WHERE b.master_id = $1),
         gone AS (
             INSERT INTO outages SELECT id, now() FROM crews WHERE is_offline AND NOT was_offline),
         back AS (
             UPDATE outages SET ended_at = now()
             WHERE builder_id = ANY(ARRAY(SELECT id FROM crews WHERE was_offline AND NOT is_offline))
               AND ended_at IS NULL)
         UPDATE builders AS b SET (is_offline, owners) = (n.is_offline, n.owners) FROM crews AS n
         WHERE b.id = n.id AND (b.is_offline, b.owners) <> (n.is_offline, n.owners) RETURNING b.id",
        master as _,
        rows(crews) as _,
    )
    .fetch_all(db)
    .await
}

/// Notes which of some builders their master has dropped from its configuration, and which it has.
pub async fn save_dropped(db: &mut PgConnection, listed: &[(BuilderId, bool)]) -> sqlx::Result<()> {
    if listed.is_empty() {
        return Ok(());
    }
    let (ids, dropped): (Vec<_>, Vec<_>) = listed.iter().copied().unzip();
    sqlx::query!(
        "UPDATE builders AS b SET dropped_at = CASE WHEN is_dropped THEN now() END
         FROM unnest($1::integer[], $2::boolean[]) AS n (id, is_dropped)
         WHERE b.id = n.id AND is_dropped = (dropped_at IS NULL)",
        ids as _,
        &dropped,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// What tells whether a builder is still in service.
pub struct Service {
    pub id: BuilderId,
    pub master_id: MasterId,
    pub dropped_at: Option<Time>,
    pub retired_at: Option<Time>,
    /// When its newest build started. Mail's builds, and those that are dated ahead or not at all, do not count.
    pub last_build_at: Option<Time>,
}

/// Of every builder whose master is followed.
pub async fn services(db: &mut PgConnection) -> sqlx::Result<Vec<Service>> {
    sqlx::query_as!(
        Service,
        "SELECT id, master_id, dropped_at, retired_at,
                (SELECT sort_at FROM builds
                 WHERE builder_id = b.id AND confirmed AND sort_at > 'epoch' AND sort_at <= now()
                 ORDER BY sort_at DESC LIMIT 1) AS last_build_at
         FROM builders AS b WHERE followed"
    )
    .fetch_all(db)
    .await
}

pub async fn save_retirements(
    db: &mut PgConnection,
    ids: &[BuilderId],
    since: &[Option<Time>],
) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE builders AS b SET retired_at = n.since
         FROM unnest($1::integer[], $2::timestamptz[]) AS n (id, since) WHERE b.id = n.id",
        ids as _,
        since as _,
    )
    .execute(db)
    .await?;
    Ok(())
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
