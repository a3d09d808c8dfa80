//! Masters and their builders.

use botwatch_domain::{BuilderId, MasterId};
use sqlx::PgConnection;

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

/// The id of the master at `url`. A master's own word on its repository outranks mail's.
pub async fn master(
    db: &mut PgConnection,
    url: &str,
    repo: &str,
    is_own_word: bool,
) -> sqlx::Result<MasterId> {
    sqlx::query_scalar!(
        r#"WITH known AS (SELECT id FROM masters WHERE url = $1),
           corrected AS (UPDATE masters SET repo = $2 WHERE $3 AND url = $1 AND repo <> $2),
           added AS (INSERT INTO masters (url, repo) SELECT $1, $2 WHERE NOT EXISTS (SELECT FROM known) RETURNING id)
           SELECT id AS "id!: _" FROM known UNION ALL SELECT id FROM added"#,
        url,
        repo,
        is_own_word,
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
