//! Every failure of one cause, such as a crash or a flake, or of one test.

use std::collections::BTreeSet;
use std::fmt::Write;

use askama::Template;
use axum::extract::{Path, Query};
use botwatch_domain::Label;
use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;

use crate::report::failure::ListedFailure;
use crate::report::history::{self, HistoryAnswer, WINDOW_DAYS};
use crate::report::list::ROWS;
use crate::web::links::{Link, Links};
use crate::web::params::{Paging, Test};
use crate::web::problem::{ProblemBody, Reply};
use crate::web::views::{
    CauseView, FailureView, Grid, IncidentView, ListedFailureView, MessageView, Stretch,
};
use crate::web::visit::{Head, Page, Visit};
use crate::web::{find, markdown, words};

/// How many failures an issue's draft lists.
const IN_DRAFT: usize = 5;

#[derive(Serialize, ToSchema, Template)]
#[template(path = "history.html")]
pub struct History {
    /// `Test`, `Crash` or `Failure`.
    subject: &'static str,
    title: String,
    url: String,
    summary: String,
    /// The commonest verdict.
    label: Label,
    /// What it looks like.
    failure: Option<FailureView>,
    /// The count and rate, over builders' latest builds, of the cause or of the test's commonest flake.
    cause: Option<CauseView>,
    /// For a test: when it first failed in any way.
    first_at: Option<DateTime<Utc>>,
    /// For a flake: an issue to file about it, in Markdown.
    draft: Option<String>,
    /// For a test: the latest failure of each way in which it fails.
    ways: Vec<ListedFailureView>,
    incidents: Vec<IncidentView>,
    reports: Vec<MessageView>,
    /// Newest first.
    #[serde(rename = "sightings")]
    failures: Vec<ListedFailureView>,
    older_url: Option<String>,
    #[serde(skip)]
    grid: Option<Grid>,
    #[serde(skip)]
    feed: Option<String>,
}

/// Every failure with the same cause as this one
#[utoipa::path(get, path = "/failures/{builder}/{build}/{failure}", operation_id = "cause",
    params(("builder" = String, Path), ("build" = String, Path), ("failure" = String, Path, description = "Its name, from a `history_url`"), Paging),
    responses((status = OK, body = History), (status = NOT_FOUND, body = ProblemBody)))]
pub async fn cause(
    visit: Visit,
    Path((slug, number, failure)): Path<(String, String, String)>,
    Query(Paging { before }): Query<Paging>,
) -> Reply {
    let (db, links) = (&mut *visit.db().await?, &visit.links);
    let build = find::build(db, &slug, &number, links).await?;
    match history::of_cause(db, &build, &failure, before).await? {
        Some(answer) => show(db, &answer, &visit).await,
        None => Ok(visit.redirect_to_build(&build.name)),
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
    let db = &mut *visit.db().await?;
    let answer = history::of_test(db, &test.name, before).await?;
    let answer = answer.ok_or_else(|| find::never_failed(&test.name, &visit.links))?;
    show(db, &answer, &visit).await
}

async fn show(db: &mut PgConnection, answer: &HistoryAnswer, visit: &Visit) -> Reply {
    let counted = counted_flakes(db, answer, &visit.links).await?;
    visit.show(db, &History::new(answer, &counted, visit)).await
}

/// The latest of the failures that a flake's figures count. Those leave out old builds, and builds of unmerged code.
async fn counted_flakes<'a>(
    db: &mut PgConnection,
    answer: &'a HistoryAnswer,
    links: &Links,
) -> Reply<Vec<&'a ListedFailure>> {
    let count = answer.cause.as_ref().map_or(0, |it| it.counts.flakes);
    let mut counted = Vec::new();
    for flake in answer.flakes() {
        if counted.len() < IN_DRAFT.min(count as usize)
            && let Some(name) = &flake.build
        {
            let build = find::build(db, &name.builder, &name.number.to_string(), links).await?;
            counted.extend((!build.purpose.is_proposal()).then_some(flake));
        }
    }
    Ok(counted)
}

impl History {
    fn new(answer: &HistoryAnswer, counted: &[&ListedFailure], visit: &Visit) -> Self {
        let links = &visit.links;
        let is_crash = answer
            .failure
            .as_ref()
            .is_some_and(|it| it.detail.crash.is_some());
        let (subject, url) = match &answer.asked_by {
            Some(failure) if is_crash => ("Crash", links.history(failure)),
            Some(failure) => ("Failure", links.history(failure)),
            None => ("Test", links.test(&answer.title)),
        };
        let mut failures = links.each(&answer.failures, ListedFailureView::new);
        let grid = Grid::new(failures.iter().filter_map(stretch));
        failures.truncate(ROWS);
        Self {
            draft: draft(answer, counted, &url, links),
            first_at: answer.first_at,
            subject,
            title: answer.title.clone(),
            url,
            summary: sum_up(answer),
            label: answer.label(),
            failure: links.each(&answer.failure, FailureView::new).pop(),
            cause: links.each(&answer.cause, CauseView::new).pop(),
            ways: links.each(answer.ways(), ListedFailureView::new),
            incidents: links.each(&answer.incidents, IncidentView::new),
            reports: links.each(&answer.reports, MessageView::new),
            failures,
            older_url: visit.older(answer.older),
            grid,
            feed: answer.test.as_ref().map(|test| links.test_feed(test)),
        }
    }
}

/// An issue to file about a flake. It counts nothing but the flake, though the test may also have broken for real.
fn draft(
    answer: &HistoryAnswer,
    counted: &[&ListedFailure],
    url: &str,
    links: &Links,
) -> Option<String> {
    let (failure, cause) = (&answer.flake.as_ref()?.detail, answer.cause.as_ref()?);
    let (cause, flakes) = (
        CauseView::new(cause, links),
        Vec::from_iter(answer.flakes()),
    );
    let mut draft = format!(
        "### Flaky: {}\n\nIt has failed {} on {} in {WINDOW_DAYS} days.",
        markdown::code(&failure.title),
        words::count(cause.flakes, "build"),
        words::count(cause.builders, "builder"),
    );
    if let Some(at) = cause.first_at {
        let _ = write!(draft, " It first flaked on {}.", at.format("%-d %b %Y"));
    }
    if let Some(rate) = &cause.rate {
        let (hits, runs, percent, interval) =
            (rate.hits, rate.runs, rate.percent(), rate.interval());
        let _ = write!(
            draft,
            " It flaked in {hits} of {runs} recent runs ({percent}; 95% interval {interval})."
        );
    }
    let workers = BTreeSet::from_iter(flakes.iter().map(|it| it.worker.as_deref()));
    if let [Some(worker)] = Vec::from_iter(workers)[..] {
        let when = if answer.is_partial {
            "Lately it has"
        } else {
            "It has"
        };
        let _ = write!(
            draft,
            " {when} flaked only on the worker {}.",
            markdown::code(worker)
        );
    }
    if cause.blamed > 0 {
        let blamed = words::count(cause.blamed, "innocent pull request");
        let _ = write!(draft, " The bot blamed {blamed} for it.");
    }
    if !failure.decisive.is_empty() {
        let lines = failure.decisive.iter().map(|line| line.text.as_str());
        let _ = write!(draft, "\n\n{}", markdown::block(lines));
    }
    let rerun = failure.test.as_ref().and_then(|test| test.rerun.as_ref());
    if let Some(command) = failure.command.as_ref().or(rerun) {
        let _ = write!(
            draft,
            "\n\nThe command:\n\n{}",
            markdown::block(command.lines())
        );
    }
    draft += "\n\nLatest failures:\n\n";
    for flake in links.each(counted.iter().copied(), ListedFailureView::new) {
        let _ = writeln!(
            draft,
            "- {}",
            markdown::link_to(links, &flake.place(), &flake.url)
        );
    }
    let more = markdown::link_to(links, "Every failure", url);
    Some(format!("{draft}\n{more}\n"))
}

fn stretch(failure: &ListedFailureView) -> Option<(Link, Stretch)> {
    let stretch = Stretch {
        mark: failure.label.into(),
        from: failure.at?,
        to: failure.at?,
        title: format!("Build {}: {}", failure.build.as_ref()?, failure.label),
    };
    Some((failure.builder.clone()?, stretch))
}

fn sum_up(answer: &HistoryAnswer) -> String {
    let labels = answer.labels();
    let told = labels.iter().map(|(label, count)| match labels.len() {
        1 => format!("all {label}"),
        _ => format!("{count} {label}"),
    });
    let told = Vec::from_iter(told).join(", ");
    let builders = words::count(answer.builders(), "builder");
    let least = if answer.is_partial { "at least " } else { "" };
    match labels.values().sum::<usize>() {
        0 => "No builder has shown it.".to_owned(),
        1 if !answer.is_partial => format!("Seen once: {}.", answer.label()),
        times => {
            let times = words::count(times, "time");
            format!("Seen {least}{times}, on {builders}: {told}.")
        }
    }
}

impl Page for History {
    fn head(&self) -> Head {
        Head::new(&self.title, &self.summary).feed(self.feed.clone())
    }
}
