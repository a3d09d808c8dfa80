//! Tells a fault in some data from trouble with the database.
//!
//! Data that fails once would fail on every retry, and hold up all that comes after it.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;

/// Why some data cannot be stored or judged. It is fit for a public page.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("it is past one of the database's limits")]
    TooLarge,
    #[error("the database does not accept it")]
    Refused,
    #[error("botwatch failed on it; its log says how")]
    Bug,
}

/// Runs `work`. The outer error is trouble with the database, which is worth waiting out.
pub async fn attempt<T>(
    work: impl Future<Output = sqlx::Result<T>>,
) -> sqlx::Result<Result<T, Fault>> {
    let error = match AssertUnwindSafe(work).catch_unwind().await {
        Ok(Ok(value)) => return Ok(Ok(value)),
        Ok(Err(error)) => error,
        Err(_) => return Ok(Err(Fault::Bug)),
    };
    let fault = match &error {
        sqlx::Error::Database(error) => match error.code().as_deref().unwrap_or_default() {
            code if code.starts_with("54") => Some(Fault::TooLarge),
            // Too many rows for a subquery, a bad value, and a broken constraint.
            code if ["21", "22", "23"].iter().any(|it| code.starts_with(it)) => {
                Some(Fault::Refused)
            }
            _ => None,
        },
        sqlx::Error::Encode(_) | sqlx::Error::ColumnDecode { .. } => Some(Fault::Bug),
        _ => None,
    };
    let Some(fault) = fault else {
        return Err(error);
    };
    tracing::warn!("{error}");
    Ok(Err(fault))
}
