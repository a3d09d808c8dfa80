//! A change's reverts, relands, fixes and backports, and how they have fared.

use botwatch_domain::{ChangeRef, Relation};
use sqlx::PgConnection;

use super::answer::{ChangeAnswer, answer_alone};
use super::subject::Subject;
use crate::report::moment::is_known_by;
use crate::report::names::NamedChange;
use crate::store::Time;
use crate::store::read::relatives;

/// This many of the latest related changes are given with answers of their own.
const ANSWERED: usize = 6;

pub struct Related {
    pub relation: Relation,
    /// The other change reverts, relands, fixes or backports the change that was asked about.
    pub inbound: bool,
    pub change: NamedChange,
    /// Given where the other change has the same code, so that its failures concern the same author.
    pub answer: Option<ChangeAnswer>,
}

/// The changes that had landed by a time. The changes that the subject bears on come first, and then the oldest.
pub(super) async fn read(
    db: &mut PgConnection,
    subject: &Subject,
    at: Option<Time>,
) -> sqlx::Result<Vec<Related>> {
    let (repo, shas) = (&subject.change.repo, subject.shas());
    let mut rows = relatives::mentioned(db, repo, subject.pr, &shas).await?;
    rows.extend(relatives::backports(db, repo, subject.pr, &shas).await?);
    rows.retain(|row| is_known_by(row.landed_at, at));
    rows.sort_by_key(|row| (row.inbound, row.landed_at));
    Ok(Vec::from_iter(rows.into_iter().map(|row| Related {
        relation: row.relation,
        inbound: row.inbound,
        change: NamedChange {
            title: row.title,
            author: row.author,
            landed_at: row.landed_at,
            ..NamedChange::bare(repo, ChangeRef::new(row.pr, row.sha))
        },
        answer: None,
    })))
}

/// Gives the latest relands and backports, and a backport's original, their own answers.
pub(super) async fn answer_copies(
    db: &mut PgConnection,
    related: &mut [Related],
    at: Option<Time>,
) -> sqlx::Result<()> {
    let copies = related.iter_mut().filter(|it| {
        it.relation == Relation::Backports || it.relation == Relation::Relands && it.inbound
    });
    for copy in copies.rev().take(ANSWERED) {
        if let Some(subject) = Subject::named(db, &copy.change.repo, &copy.change.name).await? {
            copy.answer = answer_alone(db, subject, at, false).await?;
        }
    }
    Ok(())
}
