//! A change can cause trouble that looks like the machine's, so only the builders can clear a run of that.

use botwatch_domain::CauseId;
use botwatch_parse::{Failure, may_be_own_trouble};
use sqlx::PgConnection;

use super::{LATEST, cause_of};
use crate::report::list::Cursor;
use crate::store::read::failures;

/// Whether the builders lately had each trouble of a cause that a change could have brought about.
pub(super) async fn is_confirmed(
    db: &mut PgConnection,
    cause: CauseId,
    found: &[Failure],
) -> sqlx::Result<bool> {
    let is_doubtful = |it: &&Failure| cause_of(it) == cause && may_be_own_trouble(it);
    let doubtful = Vec::from_iter(found.iter().filter(is_doubtful));
    if doubtful.is_empty() {
        return Ok(true);
    }
    let ids = failures::of_cause(db, cause, Cursor::default(), LATEST).await?;
    let latest = failures::by_ids(db, &ids).await?.into_iter();
    let ids = Vec::from_iter(latest.filter(|it| it.build.is_some()).map(|it| it.id));
    let built = failures::details(db, &ids).await?;
    Ok(doubtful.into_iter().all(|own| {
        let own = struck(own);
        own.is_some() && built.values().any(|it| struck(it) == own)
    }))
}

/// What some trouble struck, because all trouble of one kind is one cause: a test, the address in a network's error,
/// or a job's command. Directories differ from one machine to the next.
fn struck(failure: &Failure) -> Option<Vec<&str>> {
    if let Some(test) = &failure.test {
        return Some(vec![&test.id]);
    }
    if failure.trouble.is_some_and(|it| it.is_outage()) {
        let words = failure.decisive.iter().flat_map(|it| it.text.split(' '));
        return Some(Vec::from_iter(
            words.filter(|it| it.parse::<u64>().is_err()),
        ));
    }
    let words = failure.command.as_ref()?.split(' ');
    Some(Vec::from_iter(
        words.filter_map(|it| it.rsplit(['/', '\\']).next()),
    ))
}
