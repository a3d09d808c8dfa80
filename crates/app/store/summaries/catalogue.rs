//! The words by which search finds each distinct failure.

use std::collections::BTreeSet;

use botwatch_domain::CauseId;
use sqlx::PgConnection;

const CAUSES_AT_ONCE: usize = 2000;
const MAX_WORDS: usize = 400;
const MAX_WORD_CHARS: usize = 48;

/// For causes that have gained or lost failures.
pub async fn refresh(db: &mut PgConnection, causes: &[CauseId]) -> sqlx::Result<()> {
    let causes = Vec::from_iter(BTreeSet::from_iter(causes.iter().copied()));
    for causes in causes.chunks(CAUSES_AT_ONCE) {
        refresh_some(db, causes).await?;
    }
    Ok(())
}

async fn refresh_some(db: &mut PgConnection, causes: &[CauseId]) -> sqlx::Result<()> {
    // Steps from one signature to the next, so that a cause's many repeats are never read.
    let rows = sqlx::query!(
        r#"WITH RECURSIVE distinct_failures (cause, signature) AS (
               SELECT wanted.cause, (SELECT min(signature) FROM failures WHERE cause = wanted.cause)
               FROM unnest($1::bigint[]) AS wanted (cause)
               UNION ALL
               SELECT d.cause, (SELECT min(signature) FROM failures WHERE cause = d.cause AND signature > d.signature)
               FROM distinct_failures d WHERE d.signature IS NOT NULL)
           SELECT f.cause, f.signature, f.id, f.at,
                  concat_ws(' ', f.title, f.test, f.detail #>> '{test,name}', f.detail ->> 'file',
                      f.detail #>> '{crash,message}', f.detail #>> '{crash,file}', f.detail #>> '{crash,tool}',
                      f.detail #>> '{crash,pass}', f.detail #>> '{test,file}', f.detail #>> '{crash,clues,function}',
                      -- What follows the place in an assertion's line has its function's scope and types.
                      (SELECT left(substring(line ->> 'text' FROM ':[0-9]+: (.*)'), 400)
                       FROM jsonb_array_elements(f.detail -> 'decisive') AS line
                       WHERE strpos(line ->> 'text', f.detail #>> '{crash,message}') > 0 LIMIT 1),
                      f.detail #>> '{crash,frames}', f.detail #>> '{crash,frame_files}') AS "text!"
           FROM distinct_failures d, LATERAL (
               SELECT * FROM failures WHERE cause = d.cause AND signature = d.signature
                 AND at = (SELECT max(at) FROM failures WHERE cause = d.cause AND signature = d.signature)
               ORDER BY (SELECT slug FROM builders WHERE id = builder_id), text_key LIMIT 1) f"#,
        causes as _,
    )
    .fetch_all(&mut *db)
    .await?;
    let words: Vec<String> = rows.iter().map(|row| indexed_words(&row.text)).collect();
    sqlx::query!(
        "WITH fresh AS (
             SELECT * FROM unnest($2::bigint[], $3::bigint[], $4::bigint[], $5::timestamptz[], $6::text[])
                 AS fresh (cause, signature, failure_id, last_at, words)),
         gone AS (
             DELETE FROM catalogue WHERE cause = ANY($1)
               AND (cause, signature) NOT IN (SELECT cause, signature FROM fresh))
         INSERT INTO catalogue
         SELECT cause, signature, failure_id, last_at, array_to_tsvector(string_to_array(words, ' ')) FROM fresh
         ON CONFLICT (cause, signature) DO UPDATE
         SET failure_id = excluded.failure_id, last_at = excluded.last_at, words = excluded.words
         WHERE catalogue IS DISTINCT FROM excluded",
        causes as _,
        &rows.iter().map(|row| row.cause).collect::<Vec<_>>() as _,
        &rows.iter().map(|row| row.signature).collect::<Vec<_>>() as _,
        &rows.iter().map(|row| row.id).collect::<Vec<_>>() as _,
        &rows.iter().map(|row| row.at).collect::<Vec<_>>(),
        &words,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The words of a query, as the catalogue spells them. They hold only letters and digits.
pub fn search_words(text: &str) -> impl Iterator<Item = String> {
    runs(text).map(spelling)
}

/// Each word, and its tail from each hump, so that `CopyElision` finds `findCopyElisionCandidates`.
fn indexed_words(text: &str) -> String {
    let mut words = BTreeSet::new();
    for run in runs(text) {
        let humps = run.char_indices().skip(1).zip(run.chars());
        let humps =
            humps.filter(|((_, this), before)| this.is_uppercase() && !before.is_uppercase());
        for start in std::iter::once(0).chain(humps.map(|((at, _), _)| at)) {
            if words.len() < MAX_WORDS {
                words.insert(spelling(&run[start..]));
            }
        }
    }
    Vec::from_iter(words).join(" ")
}

fn runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|run| !run.is_empty())
}

fn spelling(word: &str) -> String {
    word.chars()
        .take(MAX_WORD_CHARS)
        .flat_map(char::to_lowercase)
        // Greek has two small letters for one capital.
        .map(|c| if c == 'ς' { 'σ' } else { c })
        .collect()
}
