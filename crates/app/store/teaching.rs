//! What decides the profile that the lab's logs are read with.

use sqlx::PgExecutor;

pub struct Taught {
    /// The profile and the rules of the last config file, as TOML.
    pub toml: String,
    /// The repository that the operator named, or else that of the first master whose repository is known.
    pub repo: Option<String>,
}

pub async fn get(db: impl PgExecutor<'_>) -> sqlx::Result<Taught> {
    // Until its changes show its repository, a master is filed under its own address.
    sqlx::query_as!(
        Taught,
        "SELECT toml,
                coalesce(repo, (SELECT m.repo FROM masters AS m
                                WHERE m.repo <> split_part(m.url, '://', 2)
                                  AND (SELECT true FROM builders WHERE master_id = m.id AND followed LIMIT 1)
                                ORDER BY m.id LIMIT 1)) AS repo
         FROM teaching"
    )
    .fetch_one(db)
    .await
}

/// `toml` is `None` for a command without a config file, which can change only the repository.
pub async fn set(
    db: impl PgExecutor<'_>,
    toml: Option<&str>,
    repo: Option<&str>,
) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE teaching SET toml = coalesce($1, toml), repo = $2 WHERE $1::text IS NOT NULL OR $2::text IS NOT NULL",
        toml,
        repo,
    )
    .execute(db)
    .await?;
    Ok(())
}
