//! What people decided.

use chrono::{DateTime, Utc};
use sqlx::{PgConnection, PgExecutor};

pub struct Draft {
    pub build_id: Option<i64>,
    pub signatures: Option<Vec<i64>>,
    pub label: String,
    pub culprit_pr: Option<i32>,
    pub note: String,
    pub link: Option<String>,
    pub author: Option<String>,
    pub expires_at: Option<DateTime<Utc>>,
}

pub struct Ruling {
    pub id: i32,
    pub build_id: Option<i64>,
    /// The build as `BUILDER/NUMBER`.
    pub build: Option<String>,
    pub signatures: Option<Vec<i64>>,
    pub label: String,
    pub culprit_pr: Option<i32>,
    pub note: String,
    pub link: Option<String>,
    pub author: Option<String>,
    pub made_at: DateTime<Utc>,
    pub expires_at: Option<DateTime<Utc>>,
}

pub async fn add(db: &mut PgConnection, draft: &Draft) -> sqlx::Result<i32> {
    sqlx::query_scalar!(
        "INSERT INTO rulings (build_id, signatures, label, culprit_pr, note, link, author, expires_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8) RETURNING id",
        draft.build_id,
        draft.signatures.as_deref(),
        draft.label,
        draft.culprit_pr,
        draft.note,
        draft.link,
        draft.author,
        draft.expires_at,
    )
    .fetch_one(db)
    .await
}

pub async fn undo(db: &mut PgConnection, id: i32) -> sqlx::Result<()> {
    sqlx::query!("UPDATE rulings SET undone_at = now() WHERE id = $1", id)
        .execute(db)
        .await?;
    Ok(())
}

/// The rulings that have not been undone, oldest first.
pub async fn standing(db: impl PgExecutor<'_>) -> sqlx::Result<Vec<Ruling>> {
    sqlx::query_as!(
        Ruling,
        "SELECT id, build_id, signatures, label, culprit_pr, note, link, author, made_at, expires_at,
             (SELECT slug || '/' || number || CASE WHEN edition > 1 THEN '~' || edition ELSE '' END
              FROM builds AS b JOIN builders AS r ON r.id = builder_id WHERE b.id = build_id) AS build
         FROM rulings WHERE undone_at IS NULL ORDER BY id"
    )
    .fetch_all(db)
    .await
}

/// Makes the rulings on each `old` signature cover the `new` one beside it.
pub async fn carry_over(db: &mut PgConnection, old: &[i64], new: &[i64]) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE rulings SET signatures = signatures || ARRAY(
             SELECT DISTINCT new FROM unnest($1::bigint[], $2::bigint[]) AS s (old, new)
             WHERE old = ANY(signatures) AND new <> ALL(signatures))
         WHERE signatures && $1",
        old,
        new,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The build at `/builders/SLUG/builds/NUMBER~EDITION`.
pub async fn find_build(
    db: &mut PgConnection,
    slug: &str,
    number: i64,
    edition: i16,
) -> sqlx::Result<Option<i64>> {
    sqlx::query_scalar!(
        "SELECT b.id FROM builds AS b JOIN builders AS r ON r.id = builder_id WHERE (slug, number, edition) = ($1, $2, $3)",
        slug,
        number,
        edition,
    )
    .fetch_optional(db)
    .await
}
