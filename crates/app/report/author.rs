//! How are one person's changes doing?

use sqlx::PgConnection;

use super::change::{self, ChangeAnswer, Subject};
use crate::store::read::authors;

/// An answer has this many of the latest.
pub const CHANGES: usize = 15;

/// The answers about the latest changes of a commit's author or a login, and whether there are older ones.
pub async fn changes(db: &mut PgConnection, name: &str) -> sqlx::Result<(Vec<ChangeAnswer>, bool)> {
    let authored = authors::changes(db, name, CHANGES as i64 + 1).await?;
    let mut answers = Vec::new();
    for change in authored.iter().take(CHANGES) {
        let subject = match change.pr {
            Some(number) => Some(Subject::pull(db, &change.repo, number).await?),
            None => Subject::commits(db, change.sha.as_deref().unwrap_or_default())
                .await?
                .pop(),
        };
        if let Some(subject) = subject {
            answers.extend(change::answer(db, subject, None, false).await?);
        }
    }
    Ok((answers, authored.len() > CHANGES))
}
