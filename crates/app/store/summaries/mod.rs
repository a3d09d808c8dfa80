//! Tables computed ahead, so that no page does work that grows with history.
//!
//! They depend on the stored data alone, never on the clock or on the order in which it arrived.

mod build;
mod builders;
mod catalogue;
mod standing;
mod window;

use botwatch_domain::{BuilderId, CauseId};
pub use catalogue::search_words;
use sqlx::PgConnection;
pub use window::{CHARTED, Chart, Overview, STRIP_BUILDS, WINDOW_BUILDS, WINDOW_DAYS};

/// Brings the summaries up to date after `builders` got new builds or verdicts, and `causes` gained
/// or lost failures. One process at a time may call it.
pub async fn refresh(
    db: &mut PgConnection,
    builders: &[BuilderId],
    causes: &[CauseId],
) -> sqlx::Result<()> {
    if !builders.is_empty() {
        builders::refresh(db, builders).await?;
    }
    catalogue::refresh(db, causes).await
}
