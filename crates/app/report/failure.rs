//! Failures, their judgements, and the texts that they were found in.

use botwatch_domain::{BuildId, BuildRef, FailureId, MessageKey};
use botwatch_parse::Failure;
use botwatch_verdict::Judgement;
use sqlx::PgConnection;

use super::moment::Moment;
use super::names::FailureRef;
use crate::store::read::builds::StoredBuild;
pub use crate::store::read::failures::ListedFailure;
use crate::store::read::failures::{self, BuildFailure, FailureName};

/// The text that a failure's line numbers point into.
#[derive(Clone, PartialEq)]
pub enum TextRef {
    /// One of a build's logs, by its place among them.
    Log(BuildRef, i32),
    Message(MessageKey),
}

/// What the parser found of a failure, and where.
pub struct FoundFailure {
    pub detail: Failure,
    pub found_in: Option<TextRef>,
}

impl FoundFailure {
    pub(super) fn new(detail: Failure, found_in: Option<TextRef>) -> Self {
        Self { detail, found_in }
    }

    pub(super) async fn read(db: &mut PgConnection, id: FailureId) -> sqlx::Result<Option<Self>> {
        let detail = failures::details(db, &[id]).await?.remove(&id);
        Ok(detail.map(|detail| Self::new(detail, None)))
    }
}

/// A failure of a build, with its judgement at the time asked about.
pub(super) struct Judged {
    pub row: BuildFailure,
    pub judgement: Judgement,
}

impl Judged {
    /// Up to `limit` failures of each build, of which up to `per_cause` share a cause.
    pub async fn read(
        db: &mut PgConnection,
        builds: &[BuildId],
        (limit, per_cause): (i64, i64),
        moment: &Moment,
    ) -> sqlx::Result<Vec<Self>> {
        let rows = failures::of_builds(db, builds, limit, per_cause).await?;
        Ok(Self::all(rows, moment))
    }

    pub fn all(rows: Vec<BuildFailure>, moment: &Moment) -> Vec<Self> {
        let judged = |mut row: BuildFailure| Self {
            judgement: moment.judgement(&mut row),
            row,
        };
        rows.into_iter().map(judged).collect()
    }

    pub fn reference(&self, build: &BuildRef) -> FailureRef {
        FailureRef::new(build, self.row.test.as_deref(), &self.row.title)
    }

    pub fn text(&self, build: &BuildRef) -> Option<TextRef> {
        let log = self
            .row
            .log_ordinal
            .map(|nth| TextRef::Log(build.clone(), nth));
        log.or(self.row.text_key.map(TextRef::Message))
    }
}

/// The failure of a build that has a name. If a reparse has renamed it, the build's gravest stands in.
pub(super) async fn named(
    db: &mut PgConnection,
    build: &StoredBuild,
    name: &str,
) -> sqlx::Result<Option<FailureName>> {
    let is_named = |failure: &FailureName| {
        FailureRef::new(&build.name, failure.test.as_deref(), &failure.title).name == name
    };
    let mut all = failures::names(db, build.id, false).await?;
    if !all.iter().any(is_named) {
        all = failures::names(db, build.id, true).await?;
    }
    if all.is_empty() || build.refuted {
        return Ok(None);
    }
    let place = all.iter().position(is_named);
    Ok(Some(all.swap_remove(place.unwrap_or(0))))
}
