//! Workers, and the builders that they work for.

use sqlx::PgConnection;
use sqlx::types::Json;

use crate::store::summaries::Overview;

/// What one master says of a worker.
pub struct Listing {
    pub owner: Option<String>,
    pub is_connected: bool,
    pub is_gone: bool,
    pub has_builders: bool,
}

pub async fn listings(db: &mut PgConnection, name: &str) -> sqlx::Result<Vec<Listing>> {
    sqlx::query_as!(
        Listing,
        r#"SELECT owner, is_connected, is_gone, builders <> '{}' AS "has_builders!" FROM workers WHERE name = $1"#,
        name,
    )
    .fetch_all(db)
    .await
}

pub struct Post {
    pub slug: String,
    pub followed: bool,
    pub overview: Option<Json<Overview>>,
}

/// The builders that a worker is configured for, or has ever built for.
pub async fn posts(db: &mut PgConnection, name: &str) -> sqlx::Result<Vec<Post>> {
    sqlx::query_as!(
        Post,
        r#"SELECT slug, followed, (SELECT overview FROM builder_overviews WHERE builder_id = b.id) AS "overview: _"
           FROM builders b
           WHERE (b.master_id, b.name) IN (SELECT master_id, unnest(builders) FROM workers WHERE name = $1)
              OR (SELECT true FROM builds WHERE left(worker, 200) = left($1, 200) AND builder_id = b.id
                  AND worker = $1 AND NOT refuted LIMIT 1)
           ORDER BY slug"#,
        name,
    )
    .fetch_all(db)
    .await
}
