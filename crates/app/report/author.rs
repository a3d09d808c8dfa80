//! How are one person's changes doing?

use botwatch_domain::ChangeRef;
use sqlx::PgConnection;

use super::change::{self, ChangeAnswer, Subject};
use crate::store::read::authors;

/// An answer has this many of the latest changes, and at most as many older changes that made breaks.
pub const CHANGES: usize = 15;

/// The answers about the changes of a commit's author or a login, and whether there are older changes.
pub async fn changes(db: &mut PgConnection, name: &str) -> sqlx::Result<(Vec<ChangeAnswer>, bool)> {
    let mut authored = authors::changes(db, name, CHANGES as i64 + 1).await?;
    let has_older = authored.len() > CHANGES;
    if has_older {
        authored.truncate(CHANGES);
        for culprit in authors::culprits(db, name, CHANGES as i64).await? {
            if !authored.contains(&culprit) {
                authored.push(culprit);
            }
        }
    }
    let mut answers = Vec::new();
    for change in authored {
        let name = ChangeRef::new(change.pr, change.sha);
        if let Some(subject) = Subject::named(db, &change.repo, &name).await? {
            answers.extend(change::answer(db, subject, None, false).await?);
        }
    }
    Ok((answers, has_older))
}
