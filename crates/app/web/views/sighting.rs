//! A failure in a line: once, or as it recurs.

use botwatch_verdict::rate_interval;
use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;

use crate::store::read::Time;
use crate::store::read::builders::Cause;
use crate::store::read::failures::{self, Sighting};
use crate::store::summaries::Mark;
use crate::web::links::{Link, Links};
use crate::web::words;

/// A failure in a build or in a person's report.
#[derive(Clone, Serialize, ToSchema)]
#[schema(as = Sighting)]
pub struct SightingView {
    pub title: String,
    pub kind: String,
    pub label: Mark,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub at: Option<Time>,
    /// The build or the report.
    pub url: String,
    /// Every sighting of its cause.
    pub history_url: String,
    pub incident_url: Option<String>,
    pub builder: Option<Link>,
    pub build: Option<String>,
    pub worker: Option<String>,
    /// Who reported it, if a person did.
    pub author: Option<String>,
    /// The pull request on which it was reported.
    pub pr: Option<Link>,
}

impl SightingView {
    pub fn new(row: &Sighting, links: &Links) -> Self {
        let (test, title) = (row.test.as_deref(), &row.title);
        let build = row.builder.as_deref().zip(row.build.as_deref());
        let url = match build {
            Some((builder, build)) => links.build(builder, build).url,
            None => links.message(row.text_key.unwrap_or_default()),
        };
        Self {
            title: title.clone(),
            kind: row.kind.clone(),
            label: Mark::failed(row.label.as_deref()),
            at: row.seen_at,
            history_url: build.map_or_else(
                || url.clone(),
                |(builder, build)| links.history(builder, build, test, title),
            ),
            incident_url: row
                .incident_id
                .and(build)
                .map(|(builder, build)| links.incident(builder, build, test, title)),
            url,
            builder: row.builder.as_deref().map(|slug| links.builder(slug)),
            build: row.build.clone(),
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

    /// In the order of `ids`.
    pub async fn list(
        db: &mut PgConnection,
        ids: &[i64],
        links: &Links,
    ) -> sqlx::Result<Vec<Self>> {
        let rows = failures::sightings(db, ids).await?;
        Ok(rows.iter().map(|row| Self::new(row, links)).collect())
    }
}

/// A cause, over builders' latest builds.
#[derive(Serialize, ToSchema)]
#[schema(as = Cause)]
pub struct CauseView {
    pub latest: SightingView,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub first_at: Option<Time>,
    /// On a builder's page: in how many of its builds.
    pub builds: Option<i32>,
    pub builders: i32,
    /// Builds in which it was judged flaky.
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
    /// `None` if its failure is not among `sightings`, as while `reparse` runs.
    pub fn new(cause: &Cause, sightings: &[Sighting], links: &Links) -> Option<Self> {
        let latest = sightings
            .iter()
            .find(|sighting| sighting.id == cause.failure_id)?;
        let interval = rate_interval(
            cause.hits.unsigned_abs().into(),
            cause.runs.unsigned_abs().into(),
        );
        Some(Self {
            latest: SightingView::new(latest, links),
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
        })
    }
}
