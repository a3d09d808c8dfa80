//! Feeds a made-up lab through the real ingest path.

use crate::ingest::Ingest;

/// Stores a made-up lab that ends now in an empty database.
pub async fn fill(_ingest: &Ingest) -> anyhow::Result<()> {
    anyhow::bail!("the demo is not built yet")
}
