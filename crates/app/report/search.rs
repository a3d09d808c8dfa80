//! What has these words, and has this failure been seen before?

use botwatch_domain::{CauseId, SignatureId};
use botwatch_parse::{Failure, group_crashes};
use sqlx::PgConnection;

use super::failure::{FoundFailure, ListedFailure};
use super::list::{Cursor, ROWS, ROWS_READ};
use super::message::{self, Message};
use super::names::NamedChange;
pub use crate::store::read::search::builder_at;
use crate::store::read::{builders, failures, search};

/// How many of an author's commits, pull requests and reports are given.
const BY_AUTHOR: i64 = 8;
const BUILDERS: i64 = 50;
const PASTED_FAILURES: usize = 10;
const TIMES_SEEN: i64 = 5;

#[derive(Default)]
pub struct Matches {
    pub builders: Vec<String>,
    /// The latest failure of each cause with the words, newest first.
    pub failures: Vec<ListedFailure>,
    pub more_failures: bool,
    /// By an author of that name.
    pub changes: Vec<NamedChange>,
    pub reports: Vec<Message>,
}

pub async fn matches(db: &mut PgConnection, words: &str) -> sqlx::Result<Matches> {
    let ids = search::failures(db, words, ROWS_READ).await?;
    let author = words.trim_start_matches('@');
    let commits = search::commits_by(db, author, BY_AUTHOR).await?;
    let mut pulls = search::pulls_by(db, author, BY_AUTHOR).await?;
    pulls.retain(|pull| {
        let mut landed = commits.iter().map(|commit| (&commit.repo, commit.pr));
        landed.all(|landed| landed != (&pull.repo, Some(pull.number)))
    });
    let commits = commits.iter().map(NamedChange::from);
    let reports = search::reports_by(db, author, BY_AUTHOR).await?;
    Ok(Matches {
        builders: builders::named_like(db, words, BUILDERS).await?,
        failures: failures::by_ids(db, &ids[..ids.len().min(ROWS)]).await?,
        more_failures: ids.len() > ROWS,
        changes: commits.chain(pulls.iter().map(NamedChange::from)).collect(),
        reports: message::by_keys(db, &reports).await?,
    })
}

/// The first few of some failures that are not stored, each with the latest times that it was seen.
pub async fn recognise(
    db: &mut PgConnection,
    found: Vec<Failure>,
) -> sqlx::Result<Vec<(FoundFailure, Vec<ListedFailure>)>> {
    let mut recognised = Vec::new();
    for failure in found.into_iter().take(PASTED_FAILURES) {
        let ids = match known_cause(db, &failure).await? {
            Some(cause) => failures::of_cause(db, cause, Cursor::default(), TIMES_SEEN).await?,
            None => Vec::new(),
        };
        let seen = failures::by_ids(db, &ids).await?;
        recognised.push((FoundFailure::new(failure, None), seen));
    }
    Ok(recognised)
}

/// The cause that a failure would have if it were stored.
async fn known_cause(db: &mut PgConnection, failure: &Failure) -> sqlx::Result<Option<CauseId>> {
    let Some(crash) = failure.crash.as_ref().filter(|crash| !crash.weak) else {
        return search::cause_of_signature(db, SignatureId::of_hash(failure.signature.0)).await;
    };
    let kin = search::kin(db, SignatureId::of_hash(crash.family.0)).await?;
    let crashes: Vec<_> = kin.iter().map(|(crash, _)| crash).chain([crash]).collect();
    let groups = group_crashes(&crashes);
    let same = groups.iter().position(|group| Some(group) == groups.last());
    Ok(same.and_then(|at| kin.get(at)).map(|&(_, cause)| cause))
}
