//! Finding things by their words, and failures by what they are like.

use botwatch_domain::{CauseId, FailureId, MessageKey, SignatureId};
use botwatch_parse::Crash;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::changes::{Commit, Pull};
use crate::store::Time;
use crate::store::summaries::search_words;

const MAX_WORDS: usize = 24;
/// Only this many of the latest distinct failures with some words are looked at.
const MAX_MATCHES: i64 = 2000;

/// For each cause, the latest failure that has all the words of `text`, and whether older causes may be missing.
pub async fn failures(
    db: &mut PgConnection,
    text: &str,
    limit: i64,
) -> sqlx::Result<(Vec<FailureId>, bool)> {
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
        return Ok(Default::default());
    }
    let rows = sqlx::query!(
        r#"SELECT failure_id, matches AS "matches!" FROM (
               SELECT DISTINCT ON (cause) *, count(*) OVER () AS matches FROM (
                   SELECT failure_id, cause, signature, last_at FROM catalogue WHERE words @@ (SELECT $1::text::tsquery)
                   ORDER BY last_at DESC, cause, signature LIMIT $3) latest
               ORDER BY cause, last_at DESC, signature) causes
           ORDER BY last_at DESC, cause LIMIT $2"#,
        terms.join(" & "),
        limit,
        MAX_MATCHES,
    )
    .fetch_all(db)
    .await?;
    let is_partial = rows.iter().any(|row| row.matches == MAX_MATCHES);
    Ok((rows.iter().map(|row| row.failure_id).collect(), is_partial))
}

/// A `tsquery` for the names with every word of `name`, as the SQL function `name_words` splits them.
fn name_query(name: &str) -> Option<String> {
    let spellings = |word: &str| {
        let second = word.chars().next().map_or(0, char::len_utf8);
        let capital = word[..second].to_uppercase() + &word[second..].to_lowercase();
        let all = [word, &word.to_lowercase(), &word.to_uppercase(), &capital];
        let all = all.map(|word| format!("'{}'", word.to_ascii_lowercase()));
        format!("({})", all.join(" | "))
    };
    let words = name.split(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric());
    let words = words.filter(|word| (1..=200).contains(&word.len()));
    let terms: Vec<_> = words.take(MAX_WORDS).map(spellings).collect();
    (!terms.is_empty()).then(|| terms.join(" & "))
}

/// The latest commits by an author with every word of `name`, or whose title starts with `title`.
pub async fn commits(
    db: &mut PgConnection,
    name: &str,
    title: Option<&str>,
    limit: i64,
) -> sqlx::Result<Vec<Commit>> {
    sqlx::query_as!(
        Commit,
        r#"SELECT sha, repo, pr, author, landed_at, title, confirmed, NULL::text AS branch, '[]'::json AS "places!: _",
                  starts_with(message, 'Merge pull request #') AS "is_merge!"
           FROM commits WHERE sha = ANY(ARRAY(
               (SELECT sha FROM commits WHERE name_words(author) @@ (SELECT $1::text::tsquery)
                ORDER BY landed_at DESC NULLS LAST, sha LIMIT $3)
               UNION ALL
               (SELECT sha FROM commits
                WHERE title_start(title) COLLATE "C" BETWEEN title_start($2) AND title_start($2) || chr(1114111)
                ORDER BY landed_at DESC NULLS LAST, sha LIMIT $3)))
           ORDER BY landed_at DESC NULLS LAST, sha LIMIT $3"#,
        name_query(name),
        title,
        limit,
    )
    .fetch_all(db)
    .await
}

/// Like [`commits`], for pull requests.
pub async fn pulls(
    db: &mut PgConnection,
    name: &str,
    title: Option<&str>,
    limit: i64,
) -> sqlx::Result<Vec<Pull>> {
    sqlx::query_as!(
        Pull,
        r#"SELECT number AS "number!: _", repo AS "repo!", title, author FROM (
               (SELECT number, repo, title, author FROM pulls WHERE name_words(author) @@ (SELECT $1::text::tsquery) OFFSET 0)
               UNION
               (SELECT number, repo, title, author FROM pulls
                WHERE title_start(title) COLLATE "C" BETWEEN title_start($2) AND title_start($2) || chr(1114111) OFFSET 0)) p
           ORDER BY number DESC, repo LIMIT $3"#,
        name_query(name),
        title,
        limit,
    )
    .fetch_all(db)
    .await
}

/// The latest reports that have every one of `words` in their author's names or their subject.
pub async fn reports(
    db: &mut PgConnection,
    words: &str,
    limit: i64,
) -> sqlx::Result<Vec<MessageKey>> {
    sqlx::query_scalar!(
        "SELECT key FROM (
             SELECT key, sent_at FROM texts
             WHERE role = 'report' AND report_words(author, sender, subject) @@ (SELECT $1::text::tsquery) OFFSET 0) t
         ORDER BY sent_at DESC NULLS LAST, key LIMIT $2",
        name_query(words),
        limit,
    )
    .fetch_all(db)
    .await
}

/// The slug and the tags of every builder that has a page.
pub async fn builders(db: &mut PgConnection) -> sqlx::Result<Vec<(String, Vec<String>)>> {
    let rows = sqlx::query!(
        "SELECT slug, tags FROM builders
         WHERE followed OR (SELECT true FROM builder_summaries WHERE builder_id = id) ORDER BY slug"
    )
    .fetch_all(db)
    .await?;
    Ok(rows.into_iter().map(|row| (row.slug, row.tags)).collect())
}

/// The slug of the builder that a master's own link names, by id or by name. `master` has no scheme.
pub async fn builder_at(
    db: &mut PgConnection,
    master: &str,
    builder: &str,
) -> sqlx::Result<Option<String>> {
    sqlx::query_scalar!(
        "SELECT slug FROM builders r JOIN masters m ON m.id = r.master_id
         WHERE split_part(m.url, '://', 2) = $1 AND (upstream_id::text = $2 OR name = $2)
         ORDER BY followed DESC, (SELECT last_at FROM builder_summaries WHERE builder_id = r.id) DESC NULLS LAST, slug
         LIMIT 1",
        master,
        builder,
    )
    .fetch_optional(db)
    .await
}

/// A stored crash, with the latest failure that shows it.
pub struct Kin {
    pub crash: Json<Crash>,
    pub cause: CauseId,
    /// The failure is a build's, and not a person's report.
    pub is_built: bool,
    pub at: Time,
}

/// The stored crashes that could share a group with a crash of `family`.
pub async fn kin(db: &mut PgConnection, family: SignatureId) -> sqlx::Result<Vec<Kin>> {
    sqlx::query_as!(
        Kin,
        r#"SELECT c.detail AS "crash: _", f.cause, f.build_id IS NOT NULL AS "is_built!", f.at FROM crashes c, LATERAL (
               SELECT cause, build_id, at FROM failures WHERE crash_variant = c.variant ORDER BY at DESC LIMIT 1) f
           WHERE c.family = $1 ORDER BY c.variant LIMIT 500"#,
        family as _,
    )
    .fetch_all(db)
    .await
}
