//! Has this failure been seen before?

use std::collections::HashMap;

use botwatch_domain::{CauseId, MessageKey};
use botwatch_parse::Failure;
use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;

use super::cut::Cut;
use super::failure::{FoundFailure, ListedFailure};
use super::filing::is_vague;
use super::list::{Cursor, ROWS};
use super::search::{as_seen, with_words};
use crate::store::read::failures;

/// How many sightings or near matches are given of a pasted failure.
const SHOWN: usize = 5;

/// Whether a failure was `seen` before, is `new`, or shows `too_little` to tell.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Familiarity {
    Seen,
    New,
    TooLittle,
}

pub struct Recognition {
    pub familiarity: Familiarity,
    /// The latest times that it was seen.
    pub seen: Cut<ListedFailure>,
    /// If it was not: the latest failures that are like it.
    pub near: Cut<ListedFailure>,
}

/// The failures of a pasted text that share a cause.
pub struct Pasted {
    pub first: FoundFailure,
    pub failures: usize,
    pub recognition: Recognition,
}

#[derive(Default)]
pub struct Recognised {
    pub causes: Vec<Pasted>,
    /// How many further causes were not looked up.
    pub left_out: usize,
}

/// Looks up the first causes of some failures that are not stored. They must have been [filed](super::filing).
pub async fn pasted(db: &mut PgConnection, mut found: Vec<Failure>) -> sqlx::Result<Recognised> {
    let mut counts = HashMap::new();
    found.retain(|failure| {
        let count = counts.entry(failure.cause).or_insert(0);
        *count += 1;
        *count == 1
    });
    let left_out = found.len().saturating_sub(ROWS);
    let mut causes = Vec::new();
    for failure in found.into_iter().take(ROWS) {
        causes.push(Pasted {
            failures: counts[&failure.cause],
            recognition: unstored(db, &failure).await?,
            first: FoundFailure::new(failure, None),
        });
    }
    Ok(Recognised { causes, left_out })
}

/// Where else a failure of a person's report was seen.
pub(super) async fn reported(
    db: &mut PgConnection,
    failure: &Failure,
    cause: CauseId,
    report: MessageKey,
) -> sqlx::Result<Recognition> {
    let alike = sightings(db, cause, Some(report), ROWS).await?;
    let (familiarity, seen, near) = match alike.rows.is_empty() {
        _ if is_vague(failure) => (Familiarity::TooLittle, Cut::default(), alike),
        true => (Familiarity::New, alike, Cut::default()),
        false => (Familiarity::Seen, alike, Cut::default()),
    };
    Ok(Recognition {
        familiarity,
        seen,
        near,
    })
}

pub(super) async fn unstored(
    db: &mut PgConnection,
    failure: &Failure,
) -> sqlx::Result<Recognition> {
    let seen = sightings(db, CauseId::of_hash(failure.cause.0), None, SHOWN).await?;
    let mut near = Cut::default();
    for words in likenesses(failure) {
        if seen.rows.is_empty() && near.rows.is_empty() {
            near = with_words(db, &words, SHOWN).await?;
        }
    }
    let familiarity = if !seen.rows.is_empty() {
        Familiarity::Seen
    } else if is_vague(failure) || (may_be_piece(failure) && !near.rows.is_empty()) {
        Familiarity::TooLittle
    } else {
        Familiarity::New
    };
    Ok(Recognition {
        familiarity,
        seen,
        near,
    })
}

/// A stack without its message, or a message without its place, may be a piece of a known crash.
pub(super) fn may_be_piece(failure: &Failure) -> bool {
    failure.crash.as_ref().is_some_and(|it| it.file.is_none())
}

async fn sightings(
    db: &mut PgConnection,
    cause: CauseId,
    except: Option<MessageKey>,
    limit: usize,
) -> sqlx::Result<Cut<ListedFailure>> {
    // One more tells whether the list goes on, and one may be the report that is left out.
    let ids = failures::of_cause(db, cause, Cursor::default(), limit as i64 + 2).await?;
    let mut rows = failures::by_ids(db, &ids).await?;
    rows.retain(|row| row.build.is_some() || row.text_key != except);
    Ok(Cut::new(as_seen(rows), limit))
}

/// Words that failures like this one would have, the most telling first.
fn likenesses(failure: &Failure) -> Vec<String> {
    let mut all = Vec::new();
    if let Some(crash) = &failure.crash {
        all.extend(crash.frames.get(..2).map(|top| top.join(" ")));
        all.extend(crash.frames.first().cloned());
        // A signal's message is the same for every bug.
        let is_telling = crash.file.is_some() || !crash.clues.catch_all || crash.frames.is_empty();
        all.extend(is_telling.then(|| crash.message.clone()));
    }
    all.extend(failure.test.as_ref().map(|test| test.id.clone()));
    all.extend(failure.file.clone());
    if all.is_empty() {
        all.push(failure.title.clone());
    }
    all
}
