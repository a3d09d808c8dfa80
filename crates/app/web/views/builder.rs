//! A builder in a line, with the strip of its latest builds.

use std::collections::BTreeMap;
use std::fmt::Write;

use botwatch_domain::{BuildRef, BuilderState, Mark};
use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::report::builder::{BuilderSummary, STRIP_BUILDS};
use crate::web::links::{Link, Links};

/// The width of a build in a strip, gap included. The style sheet's dashes match it.
const PITCH: usize = 7;

#[derive(Serialize, ToSchema)]
#[schema(as = BuilderSummary)]
pub struct BuilderView {
    pub name: String,
    pub url: String,
    pub tags: Vec<String>,
    /// That of the newest code that it built. `unobserved` where only mail tells of it, or that gave no result.
    pub state: BuilderState,
    /// Since when it is retired, if it is.
    pub retired_at: Option<DateTime<Utc>>,
    /// The branch that the state is of, unless that is the main one.
    pub branch: Option<String>,
    /// Only mail tells of it.
    pub from_mail: bool,
    /// It has lately built pull requests and try jobs alone, so it has no state.
    pub only_proposals: bool,
    /// Who owns its workers.
    pub owners: Vec<String>,
    /// Its latest builds, oldest first.
    #[schema(value_type = Vec<Mark>)]
    pub strip: StripView,
    pub last_at: Option<DateTime<Utc>>,
    /// The first failed build since the last that passed.
    pub red_build: Option<Link>,
    pub red_since: Option<DateTime<Utc>>,
    /// If not, it may have been red for longer than is known.
    pub ever_passed: bool,
    /// Of its latest builds, those that turned it red for a known reason, and those of them that
    /// no change in them caused.
    pub alarms: i32,
    pub false_alarms: i32,
    /// The median time from a commit to the end of its build.
    pub lag_seconds: Option<i64>,
}

impl BuilderView {
    pub fn new(row: BuilderSummary, links: &Links) -> Self {
        let link = links.builder(&row.slug);
        Self {
            red_build: row
                .red_build
                .map(|build| links.build(&BuildRef::new(&row.slug, build))),
            name: link.text,
            url: link.url,
            tags: row.tags,
            state: row.state,
            retired_at: row.retired_at,
            branch: row.branch,
            from_mail: !row.followed,
            only_proposals: row.states.is_empty() && !row.strip.0.is_empty(),
            owners: row.owners,
            strip: StripView(row.strip.0),
            last_at: row.last_at,
            red_since: row.red_since,
            ever_passed: row.ever_passed,
            alarms: row.alarms,
            false_alarms: row.false_alarms,
            lag_seconds: row.lag_seconds.map(i64::from),
        }
    }

    pub fn false_share(&self) -> Option<f64> {
        (self.alarms > 0).then(|| f64::from(self.false_alarms) / f64::from(self.alarms))
    }
}

#[derive(Serialize)]
pub struct StripView(Vec<Mark>);

impl StripView {
    pub const WIDTH: usize = STRIP_BUILDS * PITCH;

    /// One SVG path for each mark, so that a page of hundreds of strips stays small. The newest build is at the right.
    pub fn paths(&self) -> BTreeMap<Mark, String> {
        let mut paths = BTreeMap::<Mark, String>::new();
        let mut x = Self::WIDTH.saturating_sub(self.0.len() * PITCH);
        for run in self.0.chunk_by(|a, b| a == b) {
            let width = run.len() * PITCH;
            let _ = write!(paths.entry(run[0]).or_default(), "M{x} 10h{width}");
            x += width;
        }
        paths
    }

    pub fn width(&self) -> usize {
        Self::WIDTH
    }

    pub fn failed(&self) -> usize {
        self.0.iter().filter(|mark| mark.is_failure()).count()
    }

    pub fn builds(&self) -> usize {
        self.0.len()
    }
}
