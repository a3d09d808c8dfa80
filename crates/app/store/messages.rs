//! Messages: the keys of all, and the text of those that show a failure.

use std::collections::HashMap;

use botwatch_domain::{BuildId, MessageKey, PrNumber, Role, Voice};
use serde::Serialize;
use sqlx::PgConnection;
use xxhash_rust::xxh3::xxh3_64;

use super::{Time, rows};

pub struct Seen {
    pub key: MessageKey,
    pub twin: Option<i64>,
    pub by_api: bool,
    pub edited_at: Option<Time>,
}

/// A message that is new, or a newer version of one.
pub struct Fresh {
    pub key: MessageKey,
    pub is_new: bool,
    pub echo: bool,
}

/// Records messages with distinct keys, and gives those that were not known as they are.
pub async fn note(db: &mut PgConnection, seen: &[Seen]) -> sqlx::Result<Vec<Fresh>> {
    sqlx::query_as!(
        Fresh,
        r#"INSERT INTO messages (key, twin, by_api, edited_at, echo)
           SELECT n.*, coalesce((SELECT true FROM messages WHERE twin = n.twin AND by_api <> n.by_api LIMIT 1), false)
           FROM unnest($1::bigint[], $2::bigint[], $3::boolean[], $4::timestamptz[]) AS n (key, twin, by_api, edited_at)
           ON CONFLICT (key) DO UPDATE SET edited_at = excluded.edited_at
           WHERE excluded.edited_at > coalesce(messages.edited_at, '-infinity')
           RETURNING key, xmax = 0 AS "is_new!", echo"#,
        &column(seen, |message| message.key) as _,
        &column(seen, |message| message.twin) as _,
        &column(seen, |message| message.by_api),
        &column(seen, |message| message.edited_at) as _,
    )
    .fetch_all(db)
    .await
}

/// Which of these messages are known, each with the date of its latest edit. Hidden ones count as unknown.
pub async fn known(
    db: &sqlx::PgPool,
    keys: &[MessageKey],
) -> sqlx::Result<HashMap<MessageKey, Option<Time>>> {
    let query = sqlx::query!(
        "SELECT key, edited_at FROM messages AS m
         WHERE key = ANY($1) AND (SELECT role FROM texts WHERE key = m.key) IS DISTINCT FROM 'private'",
        keys as _
    );
    let known = query.map(|row| (row.key, row.edited_at));
    known.fetch_all(db).await.map(HashMap::from_iter)
}

fn column<'a, R, T>(rows: &'a [R], field: impl FnMut(&'a R) -> T) -> Vec<T> {
    rows.iter().map(field).collect()
}

/// Something that was set aside: a message, a row of a master's, or a volume of an archive.
#[derive(Clone, Debug)]
pub struct Unreadable {
    /// Its file or URL, and where in that.
    pub place: String,
    pub reason: String,
    pub raw: Vec<u8>,
}

impl Unreadable {
    pub fn new(place: String, reason: String, raw: &[u8]) -> Self {
        const KEPT_BYTES: usize = 1 << 20;
        let raw = raw[..raw.len().min(KEPT_BYTES)].to_vec();
        Self { place, reason, raw }
    }
}

/// For a place that has been read after all.
pub async fn forget_unreadable(db: &sqlx::PgPool, place: &str) -> sqlx::Result<()> {
    let delete = sqlx::query!("DELETE FROM unreadable WHERE place = $1", place);
    delete.execute(db).await.map(drop)
}

pub async fn note_unreadable(db: &mut PgConnection, unreadable: &Unreadable) -> sqlx::Result<()> {
    let key = xxh3_64(&unreadable.raw) ^ xxh3_64(unreadable.reason.as_bytes());
    sqlx::query!(
        "INSERT INTO unreadable (key, place, reason, raw) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
        key.cast_signed(),
        unreadable.place.replace('\0', ""),
        unreadable.reason.replace('\0', ""),
        unreadable.raw,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// A message that is kept whole.
#[derive(Clone, Debug, Serialize)]
pub struct Text {
    pub key: MessageKey,
    pub voice: Voice,
    pub subject: String,
    pub author: Option<String>,
    /// The name under which its mail came. `author` is a login if one is known.
    pub sender: Option<String>,
    pub sent_at: Option<Time>,
    pub repo: Option<String>,
    pub pr: Option<PrNumber>,
    pub url: Option<String>,
    /// Sent apart, because Postgres reads long text much faster outside JSON.
    #[serde(skip)]
    pub body: String,
}

/// A text, and what the parser made of it.
#[derive(Serialize)]
pub struct Filed<'a> {
    #[serde(flatten)]
    pub text: &'a Text,
    pub role: Role,
    pub is_cut: bool,
    pub build_id: Option<BuildId>,
    pub reproducer: Option<&'a botwatch_parse::Reproducer>,
}

pub async fn save_texts(db: &mut PgConnection, texts: &[Filed<'_>]) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO texts (
             key, role, voice, subject, author, sender, sent_at, repo, pr, url, body, build_id, reproducer, is_cut)
         SELECT key, role, voice, subject, author, sender, sent_at, repo, pr, url, b.body, build_id, reproducer, is_cut
         FROM jsonb_populate_recordset(NULL::texts, $1) WITH ORDINALITY AS t
         JOIN unnest($2::text[]) WITH ORDINALITY AS b (body, ordinality) USING (ordinality)
         ON CONFLICT (key) DO UPDATE SET
             (role, subject, body, build_id, reproducer, is_cut)
             = (excluded.role, excluded.subject, excluded.body, excluded.build_id, excluded.reproducer, excluded.is_cut)
         WHERE (texts.role, texts.subject, texts.body, texts.build_id, texts.reproducer, texts.is_cut)
             IS DISTINCT FROM (excluded.role, excluded.subject, excluded.body, excluded.build_id, excluded.reproducer, excluded.is_cut)",
        rows(texts) as _,
        &column(texts, |filed| filed.text.body.as_str()) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Which of these messages are kept whole, and for a notification, the build that it is about.
pub async fn kept(
    db: &mut PgConnection,
    keys: &[MessageKey],
) -> sqlx::Result<Vec<(MessageKey, Option<BuildId>)>> {
    let query = sqlx::query!(
        "SELECT key, build_id FROM texts WHERE key = ANY($1)",
        keys as _
    );
    query.map(|row| (row.key, row.build_id)).fetch_all(db).await
}

/// Which of these messages are kept, and not shown.
pub async fn private(db: &mut PgConnection, keys: &[MessageKey]) -> sqlx::Result<Vec<MessageKey>> {
    let query = sqlx::query_scalar!(
        "SELECT key FROM texts WHERE key = ANY($1) AND role = 'private'",
        keys as _
    );
    query.fetch_all(db).await
}

/// A page of all texts that are not private, by key.
pub async fn texts_after(
    db: &mut PgConnection,
    key: Option<MessageKey>,
    limit: i64,
) -> sqlx::Result<Vec<Text>> {
    sqlx::query_as!(
        Text,
        "SELECT key, voice, subject, author, sender, sent_at, repo, pr, url, body FROM texts
         WHERE key > coalesce($1::bigint, -9223372036854775808) AND role <> 'private' ORDER BY key LIMIT $2",
        key as _,
        limit,
    )
    .fetch_all(db)
    .await
}

pub struct StoredNotification {
    pub build_id: BuildId,
    pub key: MessageKey,
    pub sent_at: Option<Time>,
    pub pr: Option<PrNumber>,
    pub body: String,
}

/// The notifications of some builds, each build's oldest first.
pub async fn notifications(
    db: &mut PgConnection,
    builds: &[BuildId],
) -> sqlx::Result<Vec<StoredNotification>> {
    sqlx::query_as!(
        StoredNotification,
        r#"SELECT build_id AS "build_id!", key, sent_at, pr, body FROM texts
           WHERE build_id = ANY($1) ORDER BY build_id, sent_at, key"#,
        builds as _,
    )
    .fetch_all(db)
    .await
}

/// Which of these builds have a notification.
pub async fn notified(db: &mut PgConnection, builds: &[BuildId]) -> sqlx::Result<Vec<BuildId>> {
    let query = sqlx::query_scalar!(
        r#"SELECT build_id AS "id!" FROM texts WHERE build_id = ANY($1)"#,
        builds as _
    );
    query.fetch_all(db).await
}
