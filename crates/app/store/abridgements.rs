//! Which of a cause's failures the judge need not load again.

use std::collections::HashMap;

use botwatch_domain::CauseId;
use botwatch_verdict::Abridgement;
use sqlx::PgConnection;
use sqlx::types::Json;

pub async fn of(
    db: &mut PgConnection,
    causes: &[CauseId],
) -> sqlx::Result<HashMap<CauseId, Abridgement>> {
    let query = sqlx::query!(
        r#"SELECT cause AS "cause: CauseId", detail AS "detail: Json<Abridgement>" FROM abridgements WHERE cause = ANY($1)"#,
        causes as _
    );
    let rows = query.map(|row| (row.cause, row.detail.0));
    rows.fetch_all(db).await.map(HashMap::from_iter)
}

/// `None` drops a cause's abridgement.
pub async fn save(
    db: &mut PgConnection,
    cause: CauseId,
    new: Option<&Abridgement>,
) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH dropped AS (DELETE FROM abridgements WHERE cause = $1 AND $2::jsonb IS NULL)
         INSERT INTO abridgements SELECT $1, $2 WHERE $2 IS NOT NULL ON CONFLICT (cause) DO UPDATE SET detail = $2",
        cause as _,
        new.map(Json) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}
