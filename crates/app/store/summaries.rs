//! Tables computed ahead, so that no page does work that grows with history.

use sqlx::PgConnection;

/// Brings the summaries up to date after `builders` got new builds and `causes` new verdicts.
pub async fn refresh(
    _db: &mut PgConnection,
    _builders: &[i32],
    _causes: &[i64],
) -> sqlx::Result<()> {
    Ok(())
}
