//! A known error may be followed by its author's own, in the same compile, link or test.

use std::collections::{HashMap, HashSet};

use botwatch_domain::{BuildId, BuildRef, CauseId};
use botwatch_parse::{Failure, LaterError, Signature, build_errors};
use sqlx::PgConnection;

use super::{Account, Explanation, LATEST, cause_of, cited_build};
use crate::config::profile;
use crate::report::build;
use crate::report::failure::TextRef;
use crate::report::list::Cursor;
use crate::store::read::{bases, builds, failures};

/// The later errors that follow an explained error, and that the builders' logs of that error do not show.
/// What follows an error that is not explained tells its author nothing more.
pub(super) async fn unshown(
    db: &mut PgConnection,
    mut later: Vec<LaterError>,
    found: &[Failure],
    explanations: &HashMap<CauseId, Explanation>,
) -> sqlx::Result<Vec<Failure>> {
    let (mut unshown, mut on_builders) = (Vec::new(), BuildersErrors::default());
    let mut listed: HashSet<_> = found.iter().map(|it| it.signature).collect();
    for first in found {
        let explanation = &explanations[&cause_of(first)];
        let mut errors = Vec::from_iter(later.extract_if(.., |it| it.after == first.signature));
        if errors.is_empty() || explanation.account != Account::Explained {
            continue;
        }
        // Compilers differ in what they go on to report, so any of several builders' logs may show an error.
        let ids = failures::of_cause(db, cause_of(first), Cursor::default(), LATEST).await?;
        let latest = failures::by_ids(db, &ids).await?.into_iter();
        let cited = cited_build(&explanation.verdict).into_iter();
        for build in cited.chain(latest.filter_map(|it| it.build)) {
            if !errors.is_empty()
                && let Some(shown) = on_builders.beside(db, &build, cause_of(first)).await?
            {
                errors.retain(|error| !shown.contains(&error.failure.signature));
            }
        }
        let errors = errors.into_iter().map(|error| error.failure);
        unshown.extend(errors.filter(|error| listed.insert(error.cause)));
    }
    Ok(unshown)
}

/// The errors in the builders' logs that have been read, because many causes may share one log.
#[derive(Default)]
struct BuildersErrors(HashMap<(BuildId, Option<i32>), HashSet<Signature>>);

impl BuildersErrors {
    /// The errors in the text in which a build showed a cause.
    async fn beside(
        &mut self,
        db: &mut PgConnection,
        name: &BuildRef,
        cause: CauseId,
    ) -> sqlx::Result<Option<&HashSet<Signature>>> {
        let Some(build) = builds::find(db, name).await? else {
            return Ok(None);
        };
        let Some(failure) = bases::failure_in(db, build.id, cause).await? else {
            return Ok(None);
        };
        let key = (build.id, failure.log_ordinal);
        let log = (failure.log_ordinal).map(|nth| TextRef::Log(name.clone(), nth));
        if !self.0.contains_key(&key)
            && let Some(place) = log.or(failure.text_key.map(TextRef::Message))
            && let Some(text) = build::text(db, &build, &place).await?
        {
            let passages = text.passages.unwrap_or_default();
            let errors = tokio::task::block_in_place(|| build_errors(&passages, profile()));
            self.0.insert(key, errors);
        }
        Ok(self.0.get(&key))
    }
}
