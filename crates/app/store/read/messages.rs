//! The messages that are kept whole: people's reports, and the bot's notifications.

use botwatch_domain::{BuildId, CauseId, MessageKey, PrNumber, Role};
use botwatch_parse::Failure;
use botwatch_verdict::Judgement;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::Cursor;
use crate::store::Time;

/// A page reads no more of a text than this, however long a stranger made it.
const MAX_TEXT_CHARS: i32 = 2_000_000;

pub struct StoredMessage {
    pub key: MessageKey,
    pub role: Role,
    /// It is past a limit, so not all of its failures are stored.
    pub is_cut: bool,
    pub subject: String,
    pub author: Option<String>,
    pub sent_at: Option<Time>,
    pub repo: Option<String>,
    pub pr: Option<PrNumber>,
    pub url: Option<String>,
    pub build_id: Option<BuildId>,
    /// Its reproducer's.
    pub command: Option<String>,
    pub has_input: bool,
    /// `None` too where it is long: see [`reproducer_input`].
    pub input: Option<String>,
}

/// In the order of `keys`.
pub async fn by_keys(
    db: &mut PgConnection,
    keys: &[MessageKey],
) -> sqlx::Result<Vec<StoredMessage>> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    sqlx::query_as!(
        StoredMessage,
        r#"SELECT t.key, role, is_cut, subject, author, sent_at, repo, pr, url, build_id, left(r.command, 8000) AS command,
                  r.input IS NOT NULL OR (reproducer IS NOT NULL AND r.unread) AS "has_input!",
                  CASE WHEN length(r.input) <= 8000 THEN r.input END AS input
           FROM unnest($1::bigint[]) WITH ORDINALITY AS wanted (key, place) JOIN texts t ON t.key = wanted.key AND role <> 'private',
           LATERAL (
               SELECT whole ->> 'command' AS command, whole ->> 'input' AS input, whole IS NULL AS unread
               FROM (SELECT CASE WHEN pg_column_size(reproducer) < 200000 THEN reproducer END AS whole) small) r
           ORDER BY wanted.place"#,
        keys as _,
    )
    .fetch_all(db)
    .await
}

/// A message's text. Where that is cut, a last line says so.
pub async fn body(db: &mut PgConnection, key: MessageKey) -> sqlx::Result<Option<String>> {
    sqlx::query_scalar!(
        r#"SELECT substr(body, 1, $2) || CASE WHEN substr(body, $2 + 1, 1) = '' THEN ''
                  ELSE E'\n[The rest of this message is too long to show.]' END AS "body!"
           FROM texts WHERE key = $1"#,
        key as _,
        MAX_TEXT_CHARS,
    )
    .fetch_optional(db)
    .await
}

/// `None` if it is too long, because half of a reproducer is of no use.
pub async fn reproducer_input(
    db: &mut PgConnection,
    key: MessageKey,
) -> sqlx::Result<Option<String>> {
    sqlx::query_scalar!(
        r#"SELECT reproducer ->> 'input' AS "input!" FROM texts WHERE key = $1 AND length(reproducer ->> 'input') <= $2"#,
        key as _,
        MAX_TEXT_CHARS,
    )
    .fetch_optional(db)
    .await
}

/// A failure in a person's report.
pub struct ReportedFailure {
    pub key: MessageKey,
    pub cause: CauseId,
    pub detail: Json<Failure>,
    pub judgement: Option<Json<Judgement>>,
    /// How many failures its report has.
    pub of_report: i64,
}

/// The first ten failures of each report.
pub async fn failures(
    db: &mut PgConnection,
    keys: &[MessageKey],
) -> sqlx::Result<Vec<ReportedFailure>> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    sqlx::query_as!(
        ReportedFailure,
        r#"SELECT wanted.key AS "key!", f.cause, f.detail AS "detail: _", f.of_report AS "of_report!",
                  (SELECT judgement FROM verdicts WHERE failure_id = f.id) AS "judgement: _"
           FROM unnest($1::bigint[]) AS wanted (key), LATERAL (
               SELECT *, count(*) OVER () AS of_report FROM failures WHERE text_key = wanted.key AND build_id IS NULL
               ORDER BY crash_variant IS NULL, detail #> '{lines,first}', signature LIMIT 10) f"#,
        keys as _,
    )
    .fetch_all(db)
    .await
}

/// Reports, newest first.
pub async fn reports(
    db: &mut PgConnection,
    from: Cursor,
    limit: i64,
) -> sqlx::Result<Vec<MessageKey>> {
    sqlx::query_scalar!(
        "SELECT key FROM texts WHERE role = 'report' AND coalesce(sent_at, 'epoch') < $1
         ORDER BY coalesce(sent_at, 'epoch') DESC, key DESC OFFSET $2 LIMIT $3",
        from.bound(),
        from.skip(),
        limit,
    )
    .fetch_all(db)
    .await
}

pub async fn reports_of(db: &mut PgConnection, cause: CauseId) -> sqlx::Result<Vec<MessageKey>> {
    sqlx::query_scalar!(
        r#"SELECT DISTINCT text_key AS "key!" FROM (
               SELECT text_key FROM failures WHERE cause = $1 AND build_id IS NULL ORDER BY at DESC, text_key LIMIT 5) f
           ORDER BY 1"#,
        cause as _,
    )
    .fetch_all(db)
    .await
}

/// The notifications of a build.
pub async fn about(db: &mut PgConnection, build: BuildId) -> sqlx::Result<Vec<MessageKey>> {
    sqlx::query_scalar!(
        "SELECT key FROM texts WHERE build_id = $1 ORDER BY sent_at, key LIMIT 10",
        build as _
    )
    .fetch_all(db)
    .await
}

/// The latest messages of the bot's that were not understood.
pub async fn unrecognised(db: &mut PgConnection) -> sqlx::Result<Vec<MessageKey>> {
    sqlx::query_scalar!(
        "SELECT key FROM texts WHERE role = 'unrecognised' ORDER BY sent_at DESC, key LIMIT 10"
    )
    .fetch_all(db)
    .await
}
