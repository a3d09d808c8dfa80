//! A failure in a line: once, or as it recurs.

use botwatch_domain::Label;
use botwatch_verdict::rate_interval;
use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::report::failure::ListedFailure;
use crate::report::history::Recurring;
use crate::report::names::FailureRef;
use crate::web::links::{Link, Links};
use crate::web::words;

/// A failure in a build or in a person's report.
#[derive(Clone, Serialize, ToSchema)]
#[schema(as = ListedFailure)]
pub struct ListedFailureView {
    pub title: String,
    pub kind: String,
    pub label: Label,
    pub at: Option<DateTime<Utc>>,
    /// The build or the report.
    pub url: String,
    /// Every failure with its cause.
    pub history_url: String,
    pub incident_url: Option<String>,
    pub builder: Option<Link>,
    pub build: Option<String>,
    /// It is in a build that only mail tells of.
    pub from_mail: bool,
    pub worker: Option<String>,
    /// Who reported it, if a person did.
    pub author: Option<String>,
    /// The pull request on which it was reported.
    pub pr: Option<Link>,
}

impl ListedFailureView {
    pub fn new(row: &ListedFailure, links: &Links) -> Self {
        let build = row.build.as_ref();
        let reference = build.map(|build| FailureRef::new(build, row.test.as_deref(), &row.title));
        let url = match build {
            Some(build) => links.build(build).url,
            None => links.message(row.text_key.unwrap_or_default()),
        };
        Self {
            title: row.title.clone(),
            kind: row.kind.clone(),
            label: row.label,
            at: row.seen_at,
            history_url: reference
                .as_ref()
                .map_or_else(|| url.clone(), |it| links.history(it)),
            incident_url: row.incident_id.and(reference).map(|it| links.incident(&it)),
            url,
            builder: build.map(|build| links.builder(&build.builder)),
            build: build.map(|build| build.number.to_string()),
            from_mail: row.from_mail,
            worker: row.worker.clone(),
            author: row.author.clone(),
            pr: row
                .pr
                .map(|pr| links.pull(row.repo.as_deref().unwrap_or_default(), pr)),
        }
    }

    /// The builder and the build's number, or who reported it.
    pub fn place(&self) -> String {
        match (&self.builder, &self.build) {
            (Some(builder), Some(build)) => format!("{} {build}", builder.text),
            _ => format!("Report by {}", self.author.as_deref().unwrap_or("someone")),
        }
    }
}

/// A cause, over builders' latest builds. A flake's figures leave out any real break with the same cause.
#[derive(Serialize, ToSchema)]
#[schema(as = Cause)]
pub struct CauseView {
    pub latest: ListedFailureView,
    pub first_at: Option<DateTime<Utc>>,
    /// On a builder's page: in how many of its builds.
    pub builds: Option<i32>,
    pub builders: i32,
    /// Builds in which it was judged flaky, in 30 days.
    pub flakes: i32,
    /// Innocent pull requests that the bot blamed for it.
    pub blamed: i32,
    /// Absent where passes are not known.
    pub rate: Option<Rate>,
}

/// How often a flake shows, on the builders that have shown it.
#[derive(Serialize, ToSchema)]
pub struct Rate {
    pub hits: i32,
    /// Builds that got far enough to show it.
    pub runs: i32,
    /// The 95% interval.
    pub low: f64,
    pub high: f64,
}

impl Rate {
    pub fn percent(&self) -> String {
        words::percent(&(f64::from(self.hits) / f64::from(self.runs)))
    }

    pub fn interval(&self) -> String {
        format!(
            "{} to {}",
            words::percent(&self.low),
            words::percent(&self.high)
        )
    }
}

impl CauseView {
    pub fn new(
        Recurring {
            counts: cause,
            latest,
        }: &Recurring,
        links: &Links,
    ) -> Self {
        let interval = rate_interval(
            cause.hits.unsigned_abs().into(),
            cause.runs.unsigned_abs().into(),
        );
        Self {
            latest: ListedFailureView::new(latest, links),
            first_at: cause.first_at,
            builds: cause.builds,
            builders: cause.builders,
            flakes: cause.flakes,
            blamed: cause.blamed,
            rate: interval.map(|(low, high)| Rate {
                hits: cause.hits,
                runs: cause.runs,
                low,
                high,
            }),
        }
    }
}
