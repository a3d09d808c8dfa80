//! Failures that a change may have caused although they showed only in a later build than its first.
//!
//! A builder cannot show a failure while it stops at an earlier stage, and an incremental build can hide a break.

use std::cmp::Reverse;
use std::collections::HashSet;

use botwatch_domain::{BuildId, Label};
use botwatch_verdict::Judgement;
use sqlx::PgConnection;

use super::subject::Subject;
use crate::report::failure::Judged;
use crate::report::moment::Moment;
use crate::store::read::incidents::StoredIncident;

/// This many causes of each later build are looked at.
const CAUSES: i64 = 20;

/// The failures of some later builds of which a change is or was a suspect.
pub(super) async fn later_failures(
    db: &mut PgConnection,
    moment: &Moment,
    subject: &Subject,
    later: &[BuildId],
) -> sqlx::Result<Vec<Judged>> {
    let mut judged = Judged::read(db, later, (CAUSES, 1), moment).await?;
    judged.retain(|it| has_suspected(&it.judgement, subject));
    Ok(judged)
}

/// Whether a change is among those that may have caused a failure, or was at first sight.
pub(super) fn has_suspected(judgement: &Judgement, subject: &Subject) -> bool {
    let names = subject.names();
    let verdicts = judgement.on(&names, &subject.places());
    // Of very many suspects, all have a rank and only some are named. An only suspect has no rank.
    let is_weighed = verdicts.rank.or(verdicts.first_rank).is_some()
        || (judgement.changes()).any(|change| names.iter().any(|name| name.is(change)));
    is_weighed && !(verdicts.label().clears() && verdicts.first().label.clears())
}

/// Of some later failures, the first of each cause on which the change is undecided and which no `own` failure has.
pub(super) fn undecided(mut later: Vec<Judged>, own: &[Judged], subject: &Subject) -> Vec<Judged> {
    let (names, places) = (subject.names(), subject.places());
    let mut causes = HashSet::<_>::from_iter(own.iter().map(|it| it.row.cause));
    later.retain(|it| {
        it.judgement.on(&names, &places).label() == Label::Unknown && causes.insert(it.row.cause)
    });
    later
}

/// The incidents that had the change as their culprit at the time asked about, widest first.
///
/// `named_now` are the incidents that name the change today. An incident may have stopped naming it since, so a
/// pinned answer also looks at the failures of each build in which the change was ever `suspected`.
pub(super) async fn caused<'a>(
    db: &mut PgConnection,
    (moment, subject): (&Moment, &Subject),
    named_now: Vec<StoredIncident>,
    failures: impl Iterator<Item = &'a Judged>,
    suspected: &[BuildId],
) -> sqlx::Result<Vec<StoredIncident>> {
    let as_then = |it: StoredIncident| moment.incident(it.id.first_failure(), it);
    let mut caused = Vec::from_iter(named_now.into_iter().filter_map(as_then));
    if moment.is_pinned() {
        let rows = failures.map(|it| &it.row);
        let rows = Vec::from_iter(rows.filter(|row| suspected.contains(&row.build_id)));
        let incidents = moment.incidents(db, &rows).await?;
        caused.extend(incidents.into_iter().map(|it| it.1));
    }
    let mut causes = HashSet::new();
    caused.retain(|it| {
        let culprit = it.detail.culprit.as_ref();
        culprit.is_some_and(|culprit| subject.is_named_by(culprit, &it.repo))
            && it.detail.verdict.label == Label::Real
            && causes.insert(it.cause)
    });
    caused.sort_by_key(|it| (Reverse(it.builders), it.began_at, it.cause));
    Ok(caused)
}
