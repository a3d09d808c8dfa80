//! Every sighting of one cause, such as a crash or a flake, or of one test.

use std::fmt::Write;

use askama::Template;
use axum::extract::{Path, Query};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use utoipa::{IntoParams, ToSchema};

use super::params::Paging;
use super::{ROWS, incident};
use crate::store::read::{Cursor, builders, failures, messages};
use crate::store::summaries::Mark;
use crate::web::http::{Problem, ProblemBody, Reply};
use crate::web::links::{self, Link, Links};
use crate::web::views::{
    CauseView, FailureView, Grid, IncidentView, MessageView, SightingView, Stretch,
};
use crate::web::visit::{Head, Page, Visit};
use crate::web::{markdown, words};

/// The grid and the summary cover this many sightings, of which the list shows the first page.
const SIGHTINGS: i64 = 200;
const INCIDENTS: usize = 6;

#[derive(Serialize, ToSchema, Template)]
#[template(path = "history.html")]
pub struct History {
    #[serde(skip)]
    links: Links,
    /// `Test`, `Crash` or `Failure`.
    subject: &'static str,
    title: String,
    url: String,
    summary: String,
    /// The commonest verdict.
    label: Mark,
    /// What it looks like.
    failure: Option<FailureView>,
    /// For a cause: its count and rate over builders' latest builds.
    cause: Option<CauseView>,
    /// For a test: the latest sighting of each way in which it fails.
    ways: Vec<SightingView>,
    incidents: Vec<IncidentView>,
    reports: Vec<MessageView>,
    /// Newest first.
    sightings: Vec<SightingView>,
    older_url: Option<String>,
    #[serde(skip)]
    grid: Option<Grid>,
    #[serde(skip)]
    feed: Option<String>,
}

/// Every sighting of a failure's cause
#[utoipa::path(get, path = "/failures/{builder}/{build}/{failure}", operation_id = "cause",
    params(("builder" = String, Path), ("build" = String, Path), ("failure" = String, Path, description = "Its name, from a `history_url`"), Paging),
    responses((status = OK, body = History), (status = NOT_FOUND, body = ProblemBody)))]
pub async fn cause(
    visit: Visit,
    Path(path): Path<(String, String, String)>,
    Query(Paging { before }): Query<Paging>,
) -> Reply {
    let (db, links) = (&mut *visit.db().await?, &visit.links);
    let (build, Some(named)) = incident::find(db, &path, links).await? else {
        return Ok(visit.redirect_to_build(&path.0, &path.1));
    };
    let url = links.history(
        &build.builder,
        &build.label,
        named.test.as_deref(),
        &named.title,
    );
    let ids = failures::of_cause(db, named.cause, before, SIGHTINGS).await?;
    let mut page = History::read(db, &visit, &ids, before, named.title, url).await?;
    page.failure = FailureView::read(db, named.id, links).await?;
    if page
        .failure
        .as_ref()
        .is_some_and(|failure| failure.crash.is_some())
    {
        page.subject = "Crash";
    }
    if let Some(cause) = builders::cause(db, named.cause).await? {
        page.cause = CauseView::new(
            &cause,
            &failures::sightings(db, &[cause.failure_id]).await?,
            links,
        );
    }
    let reports = messages::reports_of(db, named.cause).await?;
    page.reports = MessageView::list(db, &reports, links).await?;
    page.ways.clear();
    page.feed = named.test.map(|test| links.test_feed(&test));
    visit.show(db, &page).await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Test {
    /// The test's name, without the platform in its suite's name.
    #[param(example = "LLVM :: CodeGen/X86/cmov.ll")]
    pub name: String,
}

impl Test {
    pub fn never_failed(&self, links: &Links) -> Problem {
        let search = links.to(format_args!(
            "/search?q={}",
            links::value(&words::brief(&self.name, 200))
        ));
        Problem::not_found(
            format!("No failure of {} is known", self.name),
            "A test has a page once it has failed.",
        )
        .or_see("Search for it", Some(search))
    }
}

/// Every failure of a test
#[utoipa::path(get, path = "/test", operation_id = "test", params(Test, Paging),
    responses((status = OK, body = History), (status = NOT_FOUND, body = ProblemBody)))]
pub async fn test(
    visit: Visit,
    Query(test): Query<Test>,
    Query(Paging { before }): Query<Paging>,
) -> Reply {
    let (db, links) = (&mut *visit.db().await?, &visit.links);
    let ids = failures::of_test(db, &test.name, before, SIGHTINGS).await?;
    let latest = *ids.first().ok_or_else(|| test.never_failed(links))?;
    let mut page = History::read(
        db,
        &visit,
        &ids,
        before,
        test.name.clone(),
        links.test(&test.name),
    )
    .await?;
    page.subject = "Test";
    page.failure = FailureView::read(db, latest, links).await?;
    page.feed = Some(links.test_feed(&test.name));
    visit.show(db, &page).await
}

impl History {
    async fn read(
        db: &mut PgConnection,
        visit: &Visit,
        ids: &[i64],
        before: Cursor,
        title: String,
        url: String,
    ) -> Reply<Self> {
        let links = &visit.links;
        let rows = failures::sightings(db, ids).await?;
        let mut sightings: Vec<_> = rows
            .iter()
            .map(|row| SightingView::new(row, links))
            .collect();
        let incidents = firsts(&rows, |row| row.incident_id)
            .filter_map(|at| rows[at].incident_id)
            .take(INCIDENTS);
        let incidents = IncidentView::list(db, &incidents.collect::<Vec<_>>(), links).await?;
        let ways = firsts(&rows, |row| row.cause)
            .take(10)
            .map(|at| sightings[at].clone())
            .collect();
        let grid = Grid::new(sightings.iter().filter_map(stretch));
        let (label, summary) = sum_up(
            &sightings,
            ids.len() as i64 == SIGHTINGS || before != Cursor::default(),
        );
        sightings.truncate(ROWS);
        Ok(Self {
            links: links.clone(),
            subject: "Failure",
            title,
            url,
            summary,
            label,
            failure: None,
            cause: None,
            ways,
            incidents,
            reports: Vec::new(),
            sightings,
            older_url: visit.older(before.after(&rows, ROWS, |row| row.at)),
            grid,
            feed: None,
        })
    }

    /// An issue to file about a flake.
    fn draft(&self) -> Option<String> {
        let flakes = self
            .sightings
            .iter()
            .filter(|sighting| sighting.label == Mark::Flaky);
        flakes.clone().next()?;
        let mut draft = format!(
            "### Flaky: {}\n\n{}",
            markdown::code(&self.title),
            markdown::text(&self.summary)
        );
        if let Some(cause) = &self.cause {
            if let Some(rate) = &cause.rate {
                let _ = write!(
                    draft,
                    " It flaked in {} of {} recent runs ({}; 95% interval {}).",
                    rate.hits,
                    rate.runs,
                    rate.percent(),
                    rate.interval()
                );
            }
            if cause.blamed > 0 {
                let _ = write!(
                    draft,
                    " The bot blamed {} for it.",
                    words::count(cause.blamed, "innocent pull request")
                );
            }
        }
        if let Some(failure) = self
            .failure
            .as_ref()
            .filter(|failure| !failure.decisive.is_empty())
        {
            let _ = write!(
                draft,
                "\n\n{}",
                markdown::block(failure.decisive.iter().map(|line| line.text.as_str()))
            );
        }
        draft += "\n\nLatest failures:\n\n";
        for sighting in flakes.take(5) {
            let _ = writeln!(
                draft,
                "- {}",
                markdown::link(
                    &self.links,
                    &Link {
                        text: sighting.place(),
                        url: sighting.url.clone()
                    }
                )
            );
        }
        let page = Link {
            text: "Every sighting".to_owned(),
            url: self.url.clone(),
        };
        Some(format!("{draft}\n{}\n", markdown::link(&self.links, &page)))
    }
}

/// The place of the first row with each key.
fn firsts<T, K: Ord>(rows: &[T], key: impl Fn(&T) -> K) -> impl Iterator<Item = usize> {
    let mut seen = std::collections::BTreeSet::new();
    (0..rows.len()).filter(move |&at| seen.insert(key(&rows[at])))
}

fn stretch(sighting: &SightingView) -> Option<(Link, Stretch)> {
    let title = format!("Build {}: {}", sighting.build.as_ref()?, sighting.label);
    Some((
        sighting.builder.clone()?,
        Stretch {
            mark: sighting.label,
            from: sighting.at?,
            to: sighting.at?,
            title,
        },
    ))
}

fn sum_up(sightings: &[SightingView], is_part: bool) -> (Mark, String) {
    let in_builds: Vec<_> = sightings
        .iter()
        .filter(|sighting| sighting.builder.is_some())
        .collect();
    let builders = firsts(&in_builds, |sighting| {
        sighting
            .builder
            .as_ref()
            .map(|builder| builder.text.clone())
    })
    .count();
    let count = |mark| {
        in_builds
            .iter()
            .filter(|sighting| sighting.label.of_cause() == mark)
            .count()
    };
    let counts: Vec<_> = Mark::ALL
        .into_iter()
        .map(|mark| (mark, count(mark)))
        .filter(|&(_, count)| count > 0)
        .collect();
    let label = counts
        .iter()
        .rev()
        .max_by_key(|(_, count)| count)
        .map_or(Mark::Unknown, |&(mark, _)| mark);
    let verdicts: Vec<_> = counts
        .iter()
        .map(|&(mark, count)| match count {
            _ if count == in_builds.len() => format!("all {mark}"),
            _ => format!("{count} {mark}"),
        })
        .collect();
    let (times, builders) = (
        words::count(in_builds.len(), "time"),
        words::count(builders, "builder"),
    );
    let summary = match in_builds.len() {
        0 => "No builder has shown it.".to_owned(),
        1 if !is_part => format!("Seen once: {label}."),
        _ if is_part => format!(
            "Seen at least {times}, on {builders}: {}.",
            verdicts.join(", ")
        ),
        _ => format!("Seen {times}, on {builders}: {}.", verdicts.join(", ")),
    };
    (label, summary)
}

impl Page for History {
    fn head(&self) -> Head {
        Head {
            title: self.title.clone(),
            description: self.summary.clone(),
            section: "",
            feed: self.feed.clone(),
        }
    }
}
