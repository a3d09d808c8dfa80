//! Each source's cursor and health.

use sqlx::PgConnection;

use crate::ingest::Cursor;

pub async fn save_cursor(db: &mut PgConnection, cursor: &Cursor) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO sources (name, cursor) VALUES ($1, $2)
         ON CONFLICT (name) DO UPDATE SET cursor = excluded.cursor",
        cursor.source,
        cursor.position,
    )
    .execute(db)
    .await?;
    Ok(())
}
