//! People's reports, and the other messages that were kept.

use std::sync::Arc;

use botwatch_domain::{BuildRef, CauseId, MessageKey};
use botwatch_verdict::{Judgement, Verdict, Verdicts};
use sqlx::PgConnection;

use super::failure::{FoundFailure, TextRef};
use super::list::{Cursor, Paged, ROWS_READ};
use super::recognise::{self, Recognition};
use crate::store::read::builds;
use crate::store::read::messages::{self, StoredMessage};
pub use crate::store::read::messages::{body, reproducer_input};
use crate::store::{Time, seconds};

pub struct Message {
    pub stored: StoredMessage,
    /// What a report shows.
    pub failures: Vec<FoundFailure>,
    /// How many further failures it shows.
    pub more_failures: usize,
    /// For a report on a pull request: what the person's word comes to.
    pub verdicts: Option<Verdicts>,
    /// The cause of each of `failures`.
    causes: Vec<CauseId>,
}

/// What else is known of what a message tells.
pub struct Context {
    /// The build that a notification is about.
    pub build: Option<BuildRef>,
    /// For each failure of a report: the latest builds and other reports with it.
    pub elsewhere: Vec<Recognition>,
}

/// In the order of `keys`.
pub async fn by_keys(db: &mut PgConnection, keys: &[MessageKey]) -> sqlx::Result<Vec<Message>> {
    let rows = messages::by_keys(db, keys).await?;
    let mut reported = messages::failures(db, keys).await?;
    let message = |stored: StoredMessage| {
        let own: Vec<_> = reported
            .extract_if(.., |row| row.key == stored.key)
            .collect();
        let causes = own.iter().map(|row| row.cause).collect();
        let more_failures = own
            .first()
            .map_or(0, |row| row.of_report as usize - own.len());
        let (verdicts, failures): (Vec<_>, _) = (own.into_iter())
            .map(|row| {
                let judgement = row.judgement.map_or_else(Judgement::pending, |json| json.0);
                let text = TextRef::Message(row.key);
                (
                    judgement.overall(),
                    FoundFailure::new(row.detail.0, Some(text)),
                )
            })
            .unzip();
        Message {
            verdicts: stored.pr.and(Verdicts::sum_up(&verdicts)),
            failures,
            more_failures,
            causes,
            stored,
        }
    };
    Ok(rows.into_iter().map(message).collect())
}

/// People's reports, newest first. Undated ones come last.
pub async fn reports(db: &mut PgConnection, start: Cursor) -> sqlx::Result<Paged<Message>> {
    let keys = messages::reports(db, start, ROWS_READ).await?;
    let sent = |report: &Message| report.stored.sent_at.unwrap_or_default();
    Ok(Paged::new(by_keys(db, &keys).await?, start, sent))
}

pub(super) async fn reports_of(
    db: &mut PgConnection,
    cause: CauseId,
) -> sqlx::Result<Vec<Message>> {
    let keys = messages::reports_of(db, cause).await?;
    by_keys(db, &keys).await
}

impl Message {
    /// What a report said against its pull request at a time, or says now. `None` if it is only history.
    pub fn verdict_at(&self, time: Option<Time>) -> Option<&Arc<Verdict>> {
        Some(self.verdicts.as_ref()?.at(seconds(time))).filter(|verdict| !verdict.is_history())
    }

    pub async fn context(&self, db: &mut PgConnection) -> sqlx::Result<Context> {
        let mut elsewhere = Vec::new();
        for (failure, &cause) in self.failures.iter().zip(&self.causes) {
            elsewhere.push(recognise::reported(db, &failure.detail, cause, self.stored.key).await?);
        }
        let build = builds::by_ids(db, self.stored.build_id.as_slice())
            .await?
            .pop();
        Ok(Context {
            build: build.map(|build| build.name),
            elsewhere,
        })
    }
}
