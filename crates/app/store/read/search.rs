//! Finding things by their words, and failures by what they are like.

use botwatch_domain::{CauseId, FailureId, MessageKey, SignatureId};
use botwatch_parse::Crash;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::changes::{Commit, Pull};
use crate::store::summaries::search_words;

const MAX_WORDS: usize = 12;

/// For each cause, the latest failure that has all the words of `text`.
pub async fn failures(
    db: &mut PgConnection,
    text: &str,
    limit: i64,
) -> sqlx::Result<Vec<FailureId>> {
    // A shorter beginning would match most of the catalogue.
    let term = |word: String| {
        if word.len() < 3 {
            format!("'{word}'")
        } else {
            format!("'{word}':*")
        }
    };
    let terms: Vec<String> = search_words(text).take(MAX_WORDS).map(term).collect();
    if terms.is_empty() {
        return Ok(Vec::new());
    }
    sqlx::query_scalar!(
        "SELECT failure_id FROM (
             SELECT DISTINCT ON (cause) * FROM (
                 SELECT failure_id, cause, signature, last_at FROM catalogue WHERE words @@ (SELECT $1::text::tsquery)
                 ORDER BY last_at DESC, cause, signature LIMIT 2000) latest
             ORDER BY cause, last_at DESC, signature) causes
         ORDER BY last_at DESC, cause LIMIT $2",
        terms.join(" & "),
        limit,
    )
    .fetch_all(db)
    .await
}

/// The latest commits of authors whose name holds `name`, from its first or second word.
pub async fn commits_by(
    db: &mut PgConnection,
    name: &str,
    limit: i64,
) -> sqlx::Result<Vec<Commit>> {
    sqlx::query_as!(
        Commit,
        r#"SELECT sha AS "sha!", repo AS "repo!", pr AS "pr: _", author AS "author!", landed_at, title AS "title!",
                  confirmed AS "confirmed!", NULL::text AS branch FROM (
               (SELECT * FROM commits WHERE name_part(author, 1) COLLATE "C" = name_part($1, 1)
                ORDER BY coalesce(landed_at, 'epoch') DESC LIMIT 300)
               UNION ALL
               (SELECT * FROM commits WHERE name_part(author, 2) COLLATE "C" = name_part($1, 1)
                  AND name_part(author, 1) <> name_part($1, 1)
                ORDER BY coalesce(landed_at, 'epoch') DESC LIMIT 300)) c
           WHERE strpos(lower(author), lower($1)) > 0 ORDER BY landed_at DESC NULLS LAST, sha LIMIT $2"#,
        name,
        limit,
    )
    .fetch_all(db)
    .await
}

pub async fn pulls_by(db: &mut PgConnection, login: &str, limit: i64) -> sqlx::Result<Vec<Pull>> {
    sqlx::query_as!(
        Pull,
        r#"SELECT number, repo, title, author FROM (
               SELECT * FROM pulls WHERE name_part(author, 1) COLLATE "C" = name_part($1, 1) ORDER BY number DESC LIMIT $2) p
           WHERE strpos(lower(author), lower($1)) > 0"#,
        login,
        limit,
    )
    .fetch_all(db)
    .await
}

pub async fn reports_by(
    db: &mut PgConnection,
    name: &str,
    limit: i64,
) -> sqlx::Result<Vec<MessageKey>> {
    sqlx::query_scalar!(
        r#"SELECT key FROM (
               SELECT key, author FROM texts WHERE role = 'report' AND name_part(author, 1) COLLATE "C" = name_part($1, 1)
               ORDER BY coalesce(sent_at, 'epoch') DESC, key LIMIT $2) t
           WHERE strpos(lower(author), lower($1)) > 0"#,
        name,
        limit,
    )
    .fetch_all(db)
    .await
}

/// The slug of the builder that a master's own link names, by id or by name.
pub async fn builder_at(
    db: &mut PgConnection,
    master: &str,
    builder: &str,
) -> sqlx::Result<Option<String>> {
    sqlx::query_scalar!(
        "SELECT slug FROM builders r JOIN masters m ON m.id = r.master_id
         WHERE split_part(m.url, '://', 2) = split_part($1, '://', 2) AND (upstream_id::text = $2 OR name = $2)
         ORDER BY followed DESC, (SELECT last_at FROM builder_summaries WHERE builder_id = r.id) DESC NULLS LAST, slug
         LIMIT 1",
        master,
        builder,
    )
    .fetch_optional(db)
    .await
}

pub async fn cause_of_signature(
    db: &mut PgConnection,
    signature: SignatureId,
) -> sqlx::Result<Option<CauseId>> {
    sqlx::query_scalar!(
        "SELECT cause FROM failures WHERE signature = $1 ORDER BY at DESC LIMIT 1",
        signature as _
    )
    .fetch_optional(db)
    .await
}

/// The stored crashes that could share a group with one of `family`, each with its cause.
pub async fn kin(
    db: &mut PgConnection,
    family: SignatureId,
) -> sqlx::Result<Vec<(Crash, CauseId)>> {
    let rows = sqlx::query!(
        r#"SELECT c.detail AS "detail: Json<Crash>", f.cause FROM crashes c, LATERAL (
               SELECT cause FROM failures WHERE crash_variant = c.variant ORDER BY at DESC LIMIT 1) f
           WHERE c.family = $1 ORDER BY c.variant LIMIT 500"#,
        family as _,
    )
    .fetch_all(db)
    .await?;
    Ok(rows
        .into_iter()
        .map(|row| (row.detail.0, row.cause))
        .collect())
}
