//! Has this failure been seen before?

use std::collections::HashMap;

use botwatch_domain::{CauseId, MessageKey, SignatureId};
use botwatch_parse::{Crash, Failure, group_crashes};
use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;

use super::cut::Cut;
use super::failure::{FoundFailure, ListedFailure};
use super::list::{Cursor, ROWS};
use super::search::with_words;
use crate::store::read::{failures, search};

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

/// Looks up the causes of some failures that are not stored.
pub async fn pasted(db: &mut PgConnection, mut found: Vec<Failure>) -> sqlx::Result<Recognised> {
    let mut counts = HashMap::new();
    found.retain(|failure| {
        let count = counts.entry(failure.cause).or_insert(0);
        *count += 1;
        *count == 1
    });
    found.sort_by_key(is_vague);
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

async fn unstored(db: &mut PgConnection, failure: &Failure) -> sqlx::Result<Recognition> {
    let seen = match known_cause(db, failure).await? {
        Some(cause) => sightings(db, cause, None, SHOWN).await?,
        None => Cut::default(),
    };
    let mut near = Cut::default();
    for words in likenesses(failure) {
        if seen.rows.is_empty() && near.rows.is_empty() {
            near = with_words(db, &words, SHOWN).await?;
        }
    }
    // A stack without its message, or a message without its place, may be a piece of a known crash.
    let may_be_piece = failure.crash.as_ref().is_some_and(|it| it.file.is_none());
    let familiarity = if !seen.rows.is_empty() {
        Familiarity::Seen
    } else if is_vague(failure) || (may_be_piece && !near.rows.is_empty()) {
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
    Ok(Cut::new(rows, limit))
}

/// Whether different faults would look just like this one.
fn is_vague(failure: &Failure) -> bool {
    failure.weak || failure.crash.as_ref().is_some_and(is_vague_crash)
}

/// Many bugs fail one `cast<>`, even with the same types. Only the stack tells them apart.
fn is_vague_crash(crash: &Crash) -> bool {
    crash.weak || (crash.clues.catch_all && crash.frames.is_empty())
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

/// The stored cause that a failure shows enough to share.
async fn known_cause(db: &mut PgConnection, failure: &Failure) -> sqlx::Result<Option<CauseId>> {
    if is_vague(failure) {
        return Ok(None);
    }
    let Some(crash) = &failure.crash else {
        return search::cause_of_signature(db, SignatureId::of_hash(failure.signature.0)).await;
    };
    let mut kin = search::kin(db, SignatureId::of_hash(crash.family.0)).await?;
    kin.retain(|(crash, _)| !is_vague_crash(crash));
    let crashes: Vec<_> = kin.iter().map(|(crash, _)| crash).chain([crash]).collect();
    let groups = group_crashes(&crashes);
    let same = groups.iter().position(|group| Some(group) == groups.last());
    Ok(same.and_then(|at| kin.get(at)).map(|&(_, cause)| cause))
}
