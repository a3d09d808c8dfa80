//! How a source is doing.

use botwatch_domain::{Label, Mark};
use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::report::site::Health;

#[derive(Serialize, ToSchema)]
#[schema(as = Source)]
pub struct SourceView {
    pub name: String,
    pub kind: String,
    pub state: &'static str,
    /// It has answered, and is being read.
    pub well: bool,
    #[serde(skip)]
    pub mark: Mark,
    pub summary: String,
    pub last_success: Option<DateTime<Utc>>,
    /// How far back it has got, while older history is still being read.
    pub backfilled_to: Option<DateTime<Utc>>,
}

impl From<&Health> for SourceView {
    fn from(source: &Health) -> Self {
        Self {
            name: source.name.clone(),
            kind: source.kind.clone(),
            state: source.state.as_str(),
            well: source.is_well(),
            mark: match (source.is_well(), source.is_ill()) {
                (true, _) => Mark::Passed,
                (_, true) => Label::Real.into(),
                _ => Mark::Void,
            },
            summary: source.summary(),
            last_success: source.last_success,
            backfilled_to: source.backfilled_to,
        }
    }
}
