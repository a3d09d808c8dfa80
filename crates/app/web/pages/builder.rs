//! One builder: is it this bot, or everyone's?

use askama::Template;
use axum::extract::{Path, Query};
use botwatch_verdict::ChangeId;
use chrono::{DateTime, TimeDelta};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use utoipa::{IntoParams, ToSchema};

use super::params::{Day, Paging, Verdicts, optional};
use super::{ROWS, ROWS_READ};
use crate::store::read::builders::{self, BEHIND_LIMIT};
use crate::store::read::builds::{self, Listed};
use crate::store::read::failures;
use crate::store::read::{Cursor, Time, incidents};
use crate::store::summaries::{Mark, Overview};
use crate::web::http::{Problem, ProblemBody, Reply};
use crate::web::links::{self, Link, Links};
use crate::web::views::{BuilderView, CauseView, IncidentView, Titles};
use crate::web::visit::{Head, Page, Visit};
use crate::web::words;

const CAUSES: i64 = 5;
const FLAKES: i64 = 3;
const KINDS: [&str; 8] = [
    "test",
    "compile",
    "link",
    "configure",
    "crash",
    "timeout",
    "infra",
    "other",
];

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub struct Filter {
    /// A kind of failure, such as `test` or `compile`.
    #[serde(deserialize_with = "optional")]
    kind: Option<String>,
    #[serde(deserialize_with = "optional")]
    worker: Option<String>,
    #[serde(deserialize_with = "optional")]
    #[param(value_type = Option<String>, format = Date)]
    from: Option<Day>,
    #[serde(deserialize_with = "optional")]
    #[param(value_type = Option<String>, format = Date)]
    to: Option<Day>,
    /// `all` lists passed builds too.
    #[serde(deserialize_with = "optional")]
    show: Option<String>,
}

#[derive(Serialize, ToSchema, Template)]
#[template(path = "builder.html")]
pub struct Builder {
    #[serde(skip)]
    links: Links,
    #[serde(skip)]
    filter: Filter,
    #[serde(skip)]
    verdict: String,
    /// The list is filtered or paged, so it is what the reader came for.
    #[serde(skip)]
    browsing: bool,
    summary: String,
    builder: BuilderView,
    buildbot_url: Option<String>,
    /// Commits that it has yet to build, among the next 500.
    behind: Option<i64>,
    /// While it is failing: what its latest build failed of.
    incident: Option<IncidentView>,
    overview: Overview,
    /// The latest causes in the overview's builds.
    causes: Vec<CauseView>,
    /// Its flakes, by innocent pull requests blamed.
    flakes: Vec<CauseView>,
    /// Those that the filter admits, newest first.
    builds: Vec<BuildRow>,
    /// The list goes on here, even if this page is short: one request looks at 1,000 builds.
    older_url: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct BuildRow {
    number: i64,
    link: Link,
    result: Mark,
    /// Buildbot confirmed it. Otherwise it is known from mail.
    confirmed: bool,
    worker: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    finished_at: Option<Time>,
    /// The newest change that it built.
    change: Option<Link>,
    /// Of its failures that the filter admits: the title of the gravest, and how many there are.
    failure: Option<String>,
    failures: i64,
}

pub async fn find(db: &mut PgConnection, slug: &str, links: &Links) -> Reply<builders::Builder> {
    builders::list(db, Some(slug)).await?.pop().ok_or_else(|| {
        let advice = "A builder appears once mail or Buildbot tells of one of its builds.";
        Problem::not_found(format!("No builder is called {slug}"), advice)
            .or_see(
                "Search for it",
                Some(links.to(format_args!(
                    "/search?q={}",
                    links::value(&words::brief(slug, 100))
                ))),
            )
            .or_see("All builders", Some(links.to("/builders")))
    })
}

/// A builder: its state, its causes of failure and its builds
#[utoipa::path(get, path = "/builders/{builder}", operation_id = "builder",
    params(("builder" = String, Path), Verdicts, Filter, Paging),
    responses((status = OK, body = Builder), (status = NOT_FOUND, body = ProblemBody)))]
pub async fn show(
    visit: Visit,
    Path(slug): Path<String>,
    Query(verdicts): Query<Verdicts>,
    Query(filter): Query<Filter>,
    Query(Paging { before }): Query<Paging>,
) -> Reply {
    if filter
        .kind
        .as_deref()
        .is_some_and(|kind| !KINDS.contains(&kind))
    {
        return Err(Problem::bad_request(format!(
            "`kind` is one of {}.",
            KINDS.join(", ")
        )));
    }
    let (db, links) = (&mut *visit.db().await?, &visit.links);
    let row = find(db, &slug, links).await?;
    let details = builders::details(db, row.id).await?;
    let causes = builders::causes(db, row.id, CAUSES, FLAKES).await?;
    let (listed, older) = list(db, row.id, &filter, &verdicts, before).await?;

    let mut ids: Vec<i64> = causes.iter().map(|(_, cause)| cause.failure_id).collect();
    ids.sort_unstable();
    ids.dedup();
    let sightings = failures::sightings(db, &ids).await?;
    let incident = incidents::by_ids(db, details.incident.as_slice()).await?;
    let causes = |worst: bool| {
        let wanted = causes.iter().filter(|(is_worst, _)| *is_worst == worst);
        wanted
            .filter_map(|(_, cause)| CauseView::new(cause, &sightings, links))
            .collect()
    };

    let mut page = Builder {
        links: links.clone(),
        browsing: before != Cursor::default() || !verdicts.is_any() || filter.is_set(),
        verdict: verdicts.chosen().join(","),
        filter,
        summary: String::new(),
        builder: BuilderView::new(row, links),
        buildbot_url: links::buildbot(&details.master, details.upstream_id, None),
        behind: details.behind,
        incident: incident
            .first()
            .map(|row| IncidentView::new(row, 0, &Titles::default(), links)),
        overview: details
            .overview
            .map(|overview| overview.0)
            .unwrap_or_default(),
        causes: causes(false),
        flakes: causes(true),
        builds: listed
            .into_iter()
            .map(|build| BuildRow::new(&slug, build, &details.repo, links))
            .collect(),
        older_url: visit.older(older),
    };
    page.summary = page.sum_up();
    visit.show(db, &page).await
}

async fn list(
    db: &mut PgConnection,
    builder: i32,
    filter: &Filter,
    verdicts: &Verdicts,
    before: Cursor,
) -> Reply<(Vec<Listed>, Option<Cursor>)> {
    let wanted = builds::Filter {
        failed_only: filter.show.is_none() || filter.kind.is_some() || !verdicts.is_any(),
        labels: verdicts.chosen(),
        kind: filter.kind.as_deref(),
        worker: filter.worker.as_deref(),
        since: filter.from.map_or(DateTime::UNIX_EPOCH, Day::start),
    };
    let from = filter
        .to
        .map(|day| Cursor::at(day.end()))
        .filter(|to| to.bound() < before.bound())
        .unwrap_or(before);
    let mut listed = builds::list(db, builder, &wanted, from, ROWS_READ).await?;
    let older = match from.after(&listed, ROWS, |build| build.sort_at) {
        None => builds::end_of_scan(db, builder, &wanted, from).await?,
        older => older,
    };
    listed.truncate(ROWS);
    Ok((listed, older))
}

impl Filter {
    fn is_set(&self) -> bool {
        self.kind.is_some()
            || self.worker.is_some()
            || self.from.is_some()
            || self.to.is_some()
            || self.show.is_some()
    }
}

impl BuildRow {
    fn new(slug: &str, build: Listed, repo: &str, links: &Links) -> Self {
        let change = ChangeId {
            pr: build.pr.map(i32::unsigned_abs),
            sha: build.revision,
        };
        Self {
            number: build.number,
            link: links.build(slug, &build.label),
            result: Mark::of(&build.outcome, build.verdict.as_deref()),
            confirmed: build.confirmed,
            worker: build.worker,
            finished_at: build.finished_at,
            change: links.change(repo, &change),
            failure: build.title,
            failures: build.failures,
        }
    }
}

/// One period of the chart.
struct Column {
    title: String,
    /// Each verdict's top and height, as percentages of the chart's.
    bars: Vec<(Mark, u32, u32)>,
}

impl Builder {
    fn tone(&self) -> Mark {
        match self.builder.state.as_str() {
            "passing" => Mark::Passed,
            "failing" => self
                .incident
                .as_ref()
                .map_or(Mark::Unknown, |incident| incident.label),
            _ => Mark::Unknown,
        }
    }

    fn sum_up(&self) -> String {
        let sentence = match (self.builder.state.as_str(), &self.incident) {
            ("passing", _) => "Passing.",
            ("failing", Some(incident)) if incident.builders > 1 => {
                let others = words::count(incident.builders - 1, "other builder");
                return format!("Failing, and not only here: the same failure has hit {others}.");
            }
            ("failing", Some(incident)) if incident.label == Mark::Infra => {
                "Failing only here, because of a worker."
            }
            ("failing", Some(incident)) if incident.label == Mark::Flaky => {
                "Failing only here, on a flake."
            }
            ("failing", Some(_)) => "Failing only here.",
            ("failing", None) => "Failing.",
            _ if self.overview.builds == 0 => "No build of it is known yet.",
            _ => "Known from mail alone, which shows no passes.",
        };
        sentence.to_owned()
    }

    fn behind_in_words(&self) -> Option<String> {
        Some(match self.behind? {
            0 => "Up to date".to_owned(),
            BEHIND_LIMIT.. => format!("{BEHIND_LIMIT}+ commits"),
            commits => words::count(commits, "commit"),
        })
    }

    /// The most failed builds in one period.
    fn peak(&self) -> u32 {
        let periods = self.overview.chart.iter().flat_map(|chart| &chart.periods);
        periods
            .map(|counts| counts.iter().copied().map(u32::from).sum())
            .max()
            .unwrap_or(0)
    }

    fn period_start(&self, nth: usize) -> String {
        let Some(chart) = &self.overview.chart else {
            return String::new();
        };
        let start = chart.start + TimeDelta::seconds(chart.period_seconds * nth as i64);
        start
            .format(if chart.period_seconds < 86_400 {
                "%-d %b %H:%M"
            } else {
                "%-d %b"
            })
            .to_string()
    }

    fn columns(&self) -> Vec<Column> {
        let peak = self.peak().max(1);
        let column = |(nth, counts): (usize, &[u16; 5])| {
            let (mut title, mut bars, mut below) = (self.period_start(nth), Vec::new(), 0);
            for (mark, &count) in Mark::ALL
                .into_iter()
                .zip(counts)
                .filter(|(_, count)| **count > 0)
            {
                let (bottom, top) = (100 * below / peak, 100 * (below + u32::from(count)) / peak);
                bars.push((mark, 100 - top, top - bottom));
                below += u32::from(count);
                title += &format!(", {count} {mark}");
            }
            Column { title, bars }
        };
        self.overview
            .chart
            .iter()
            .flat_map(|chart| &chart.periods)
            .enumerate()
            .map(column)
            .collect()
    }

    fn worker_url(&self, worker: &str) -> String {
        format!("{}?worker={}", self.builder.url, links::value(worker))
    }
}

impl Page for Builder {
    fn head(&self) -> Head {
        let feed = Some(format!("{}/feed.xml", self.builder.url));
        Head {
            title: self.builder.name.clone(),
            description: self.summary.clone(),
            section: "/builders",
            feed,
        }
    }
}
