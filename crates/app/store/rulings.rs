//! What people decided.

use botwatch_domain::{BuildId, BuildRef, Label, PrNumber, RulingId, SignatureId};
use sqlx::{PgConnection, PgExecutor};

use super::Time;

pub struct NewRuling {
    pub build_id: Option<BuildId>,
    pub signatures: Option<Vec<SignatureId>>,
    pub label: Label,
    pub culprit_pr: Option<PrNumber>,
    pub note: String,
    pub link: Option<String>,
    pub author: Option<String>,
    pub expires_at: Option<Time>,
}

pub struct StoredRuling {
    pub id: RulingId,
    pub build_id: Option<BuildId>,
    pub build: Option<BuildRef>,
    pub signatures: Option<Vec<SignatureId>>,
    pub label: Label,
    pub culprit_pr: Option<PrNumber>,
    pub note: String,
    pub link: Option<String>,
    pub author: Option<String>,
    pub made_at: Time,
    pub expires_at: Option<Time>,
}

pub async fn add(db: &mut PgConnection, draft: &NewRuling) -> sqlx::Result<RulingId> {
    sqlx::query_scalar!(
        "INSERT INTO rulings (build_id, signatures, label, culprit_pr, note, link, author, expires_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8) RETURNING id",
        draft.build_id as _,
        draft.signatures.as_deref() as _,
        draft.label as _,
        draft.culprit_pr as _,
        draft.note,
        draft.link,
        draft.author,
        draft.expires_at,
    )
    .fetch_one(db)
    .await
}

pub async fn undo(db: &mut PgConnection, id: RulingId) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE rulings SET undone_at = now() WHERE id = $1",
        id as _
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The rulings that stand, or that stood at a time, oldest first.
pub async fn in_force(
    db: impl PgExecutor<'_>,
    at: Option<Time>,
) -> sqlx::Result<Vec<StoredRuling>> {
    sqlx::query_as!(
        StoredRuling,
        r#"SELECT id, build_id, signatures AS "signatures: _", label, culprit_pr, note, link, author, made_at, expires_at,
               (SELECT build_ref(slug, number, edition) FROM builds AS b JOIN builders AS r ON r.id = builder_id
                WHERE b.id = build_id) AS "build: _"
           FROM rulings WHERE (undone_at IS NULL OR undone_at > $1) AND (made_at > $1) IS NOT TRUE ORDER BY id"#,
        at,
    )
    .fetch_all(db)
    .await
}

/// Makes the rulings on each `old` signature cover the `new` one beside it.
pub async fn carry_over(
    db: &mut PgConnection,
    old: &[SignatureId],
    new: &[SignatureId],
) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE rulings SET signatures = signatures || ARRAY(
             SELECT DISTINCT new FROM unnest($1::bigint[], $2::bigint[]) AS s (old, new)
             WHERE old = ANY(signatures) AND new <> ALL(signatures))
         WHERE signatures && $1",
        old as _,
        new as _,
    )
    .execute(db)
    .await?;
    Ok(())
}
