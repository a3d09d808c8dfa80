//! One build: the lines that decide, then the log.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use askama::Template;
use axum::extract::{Path, Query};
use botwatch_verdict::{ChangeId, Judgement};
use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;

use super::log::{self, Source};
use super::params::Pin;
use crate::judge;
use crate::store::read::builds::{self, Build as Row};
use crate::store::read::failures::{self, Judged};
use crate::store::read::{Time, messages};
use crate::store::summaries::Mark;
use crate::web::http::{Problem, ProblemBody, Reply};
use crate::web::links::{self, Link, Links};
use crate::web::views::{
    CaseView, ChangeView, FailureView, LogView, MessageView, Standing, Titles, VerdictView,
};
use crate::web::visit::{Head, Page, Visit};
use crate::web::{markdown, words};

pub const FAILURES: i64 = 100;
/// How many causes the page shows in full.
const IN_FULL: usize = 5;
const CHANGES: usize = 30;

#[derive(Serialize, ToSchema, Template)]
#[template(path = "build.html")]
pub struct Build {
    #[serde(skip)]
    links: Links,
    builder: Link,
    number: i64,
    link: Link,
    summary: String,
    result: Mark,
    /// Buildbot confirmed it. Otherwise it is known from mail, which anyone can send.
    confirmed: bool,
    /// Mail told of it, and Buildbot's history has no room for it.
    refuted: bool,
    worker: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    started_at: Option<Time>,
    #[schema(value_type = Option<String>, format = DateTime)]
    finished_at: Option<Time>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pinned_at: Option<Time>,
    revision: Option<String>,
    buildbot_url: Option<String>,
    github_url: Option<String>,
    previous: Option<Link>,
    next: Option<Link>,
    /// The changes that it was the first on its builder to hold, newest first.
    changes: Vec<BuiltChange>,
    more_changes: bool,
    /// Did any of its changes cause a failure?
    verdict: Option<VerdictView>,
    first_verdict: Option<VerdictView>,
    /// Up to 100 of `failure_count`, gravest first.
    failures: Vec<JudgedFailure>,
    failure_count: i64,
    logs: Vec<Link>,
    /// Failed steps whose logs had expired before they were read.
    expired_steps: Vec<String>,
    notifications: Vec<MessageView>,
    /// How many of the failures the page shows in full: the first of each of the gravest causes.
    #[serde(skip)]
    in_full: usize,
    /// The page of the log that holds the first failure.
    #[serde(skip)]
    log: Option<LogView>,
}

#[derive(Serialize, ToSchema)]
pub struct BuiltChange {
    change: ChangeView,
    /// Did it cause any of the build's failures?
    label: Option<Mark>,
}

#[derive(Serialize, ToSchema)]
pub struct JudgedFailure {
    #[serde(flatten)]
    pub failure: FailureView,
    #[serde(flatten)]
    pub case: CaseView,
    pub history_url: String,
    pub incident_url: Option<String>,
    /// How many of the build's failures share its cause.
    pub of_cause: i64,
}

impl JudgedFailure {
    pub fn new(
        build: &Row,
        row: &Judged,
        detail: botwatch_parse::Failure,
        standing: Standing,
        links: &Links,
    ) -> Self {
        let source = Source::of(row).map(|source| source.url(build, links));
        let test = row.test.as_deref();
        Self {
            failure: FailureView::new(detail, source.as_deref(), links),
            case: standing.view(&build.repo, links),
            history_url: links.history(&build.builder, &build.label, test, &row.title),
            incident_url: row
                .incident_id
                .map(|_| links.incident(&build.builder, &build.label, test, &row.title)),
            of_cause: row.of_cause,
        }
    }
}

pub async fn find(db: &mut PgConnection, slug: &str, label: &str, links: &Links) -> Reply<Row> {
    if let Some(build) = builds::find(db, slug, label).await? {
        return Ok(build);
    }
    let builder = super::builder::find(db, slug, links).await?;
    let details = crate::store::read::builders::details(db, builder.id).await?;
    let advice = "It may still be running, or be older than the history that was read. Mail tells only of builds that turned a builder red.";
    let upstream = label
        .parse()
        .ok()
        .and_then(|number| links::buildbot(&details.master, details.upstream_id, Some(number)));
    Err(
        Problem::not_found(format!("Build {label} of {slug} is not known"), advice)
            .or_see("Its builder", Some(links.builder(slug).url))
            .or_see("Look on Buildbot", upstream),
    )
}

/// The judgements of some builds at a pinned time. Call it with no connection in hand.
pub async fn judged_at(
    visit: &Visit,
    builds: &[i64],
    time: Time,
) -> Reply<HashMap<i64, Judgement>> {
    let _turn = visit.pinning().await?;
    Ok(judge::as_of(&visit.app.pool, builds, time).await?)
}

/// Replaces the stored judgements with those of a pinned time.
pub fn rewind(failures: &mut [Judged], mut then: HashMap<i64, Judgement>) {
    for failure in failures {
        failure.judgement = then.remove(&failure.id).map(sqlx::types::Json);
    }
}

/// A build, with its failures and their verdicts
#[utoipa::path(get, path = "/builders/{builder}/builds/{build}", operation_id = "build",
    params(("builder" = String, Path), ("build" = String, Path, description = "Its number"), Pin),
    responses((status = OK, body = Build), (status = NOT_FOUND, body = ProblemBody)))]
pub async fn show(
    visit: Visit,
    Path((slug, label)): Path<(String, String)>,
    Query(pin): Query<Pin>,
) -> Reply {
    if let Some(redirect) = pin.redirect(&visit) {
        return Ok(redirect);
    }
    let mut db = visit.db().await?;
    let row = find(&mut db, &slug, &label, &visit.links).await?;
    let mut judged = match row.refuted {
        true => Vec::new(),
        false => failures::of_builds(&mut db, &[row.id], FAILURES, FAILURES).await?,
    };
    if let Some(time) = pin.time() {
        if row.finished_at.is_some_and(|finished| finished > time) {
            let advice = format!(
                "The link is pinned to {} UTC, and the build finished later.",
                words::moment(&time)
            );
            return Err(Problem::not_found("This build was not known yet", advice)
                .or_see("The build as it is now", Some(visit.with("at", None))));
        }
        drop(db);
        rewind(&mut judged, judged_at(&visit, &[row.id], time).await?);
        db = visit.db().await?;
    }
    let mut page = Build::read(&mut db, &row, &judged, &visit.links).await?;
    page.pinned_at = pin.time();
    if let Some(source) = judged
        .first()
        .and_then(Source::of)
        .filter(|_| !visit.is_api)
    {
        page.add_log(&mut db, &row, &judged, source).await?;
    }
    visit.show(&mut db, &page).await
}

impl Build {
    async fn read(
        db: &mut PgConnection,
        row: &Row,
        judged: &[Judged],
        links: &Links,
    ) -> Reply<Self> {
        let around = builds::surroundings(db, row.id, CHANGES as i64 + 1).await?;
        let mut details = failures::details(
            db,
            &judged.iter().map(|failure| failure.id).collect::<Vec<_>>(),
        )
        .await?;
        let logs = builds::log_names(db, row.id).await?;
        let notifications = messages::about(db, row.id).await?;
        let overall = judged
            .iter()
            .map(|failure| Standing::overall(failure.judgement.as_deref()));
        let case =
            Standing::sum_up(overall.clone()).map(|standing| standing.view(&row.repo, links));
        let failures = judged
            .iter()
            .zip(overall)
            .filter_map(|(failure, standing)| {
                Some(JudgedFailure::new(
                    row,
                    failure,
                    details.remove(&failure.id)?,
                    standing,
                    links,
                ))
            });
        let result = case
            .as_ref()
            .map_or(Mark::of(&row.outcome, None), |case| case.verdict.label);
        let (verdict, first_verdict) = case.map(|case| (case.verdict, case.first_verdict)).unzip();
        let failure_count = match judged.len() as i64 {
            FAILURES => failures::counts(db, &[row.id]).await?.into_values().sum(),
            all => all,
        };
        Ok(Self {
            links: links.clone(),
            builder: links.builder(&row.builder),
            number: row.number,
            link: links.build(&row.builder, &row.label),
            summary: sum_up(row, result).to_owned(),
            result,
            confirmed: row.confirmed,
            refuted: row.refuted,
            worker: row.worker.clone(),
            started_at: row.started_at,
            finished_at: row.finished_at,
            pinned_at: None,
            revision: row.revision.clone(),
            buildbot_url: links::buildbot(&row.master, row.upstream_id, Some(row.number)),
            github_url: row.revision.as_ref().and_then(|sha| {
                links::github(&row.repo, format_args!("commit/{}", links::segment(sha)))
            }),
            previous: around
                .previous
                .map(|label| links.build(&row.builder, &label)),
            next: around.next.map(|label| links.build(&row.builder, &label)),
            more_changes: around.commits.len() > CHANGES,
            changes: changes(db, row, around.commits, judged, links).await?,
            verdict,
            first_verdict,
            failures: failures.collect(),
            failure_count,
            in_full: judged
                .iter()
                .map(|failure| failure.cause)
                .collect::<HashSet<_>>()
                .len()
                .min(IN_FULL),
            logs: logs
                .iter()
                .filter_map(|name| log::link(row, name, links))
                .collect(),
            expired_steps: logs
                .into_iter()
                .filter(|log| log.name.is_none())
                .map(|log| log.step_name)
                .collect(),
            notifications: MessageView::list(db, &notifications, links).await?,
            log: None,
        })
    }

    /// Puts the first failure's log on the page, and points the decisive lines that it shows at it.
    async fn add_log(
        &mut self,
        db: &mut PgConnection,
        row: &Row,
        judged: &[Judged],
        source: Source,
    ) -> Reply<()> {
        let in_source = self
            .failures
            .iter_mut()
            .zip(judged)
            .filter(|(_, failure)| Source::of(failure) == Some(source));
        let lines: Vec<_> = in_source
            .flat_map(|(view, _)| &mut view.failure.decisive)
            .collect();
        let numbers: Vec<u64> = lines.iter().map(|line| line.number).collect();
        self.log = source
            .read(
                db,
                row,
                numbers.first().copied().unwrap_or(1),
                &numbers,
                &self.links,
            )
            .await?;
        for line in lines
            .into_iter()
            .filter(|line| self.log.as_ref().is_some_and(|log| log.shows(line.number)))
        {
            line.url = Some(format!("#L{}", line.number));
        }
        Ok(())
    }

    fn not_in_full(&self) -> i64 {
        self.failure_count - self.in_full as i64
    }

    fn took(&self) -> Option<i64> {
        Some((self.finished_at? - self.started_at?).num_seconds())
    }

    fn reply(&self) -> String {
        let mut reply = format!("**{}**\n\n", markdown::text(&self.summary));
        for failure in self.failures.iter().take(self.in_full.min(3)) {
            let _ = writeln!(
                reply,
                "- {}: {}",
                markdown::code(&failure.failure.title),
                failure.case.verdict.label
            );
            reply += &markdown::evidence(&self.links, &failure.case.verdict, 2, "  ");
        }
        let pin = self
            .pinned_at
            .map(|time| format!("?at={}", words::stamp(&time)))
            .unwrap_or_default();
        let page = Link {
            text: self.head().title,
            url: format!("{}{pin}", self.link.url),
        };
        format!("{reply}\n{}\n", markdown::link(&self.links, &page))
    }
}

fn sum_up(row: &Row, result: Mark) -> &'static str {
    match result {
        _ if row.refuted => {
            "Mail told of this build, but Buildbot has no such build. It counts for nothing."
        }
        Mark::Passed => "Passed.",
        Mark::Void => {
            "No result: the build was skipped, retried or cancelled, so it says nothing about the code."
        }
        Mark::Real => "Failed because of a change in this build.",
        Mark::Unknown => "Failed, and the evidence does not decide why.",
        Mark::Preexisting => "Failed because of an earlier change.",
        Mark::Flaky => "Failed on a flake, not because of a change.",
        Mark::Infra => "Failed because of the worker or its network, not because of a change.",
    }
}

/// The build's commits or, where those are not known, the one change that it is said to be of.
async fn changes(
    db: &mut PgConnection,
    row: &Row,
    commits: Vec<String>,
    judged: &[Judged],
    links: &Links,
) -> Reply<Vec<BuiltChange>> {
    let mut ids: Vec<_> = commits
        .into_iter()
        .take(CHANGES)
        .map(|sha| ChangeId {
            pr: None,
            sha: Some(sha),
        })
        .collect();
    if ids.is_empty() && !row.refuted && (row.pr.is_some() || !row.confirmed) {
        ids.push(ChangeId {
            pr: row.pr.map(i32::unsigned_abs),
            sha: row.revision.clone(),
        });
    }
    let titles = Titles::read(db, &ids.iter().collect::<Vec<_>>()).await?;
    let built = |id: &ChangeId| {
        let standings = judged
            .iter()
            .map(|failure| Standing::of(failure.judgement.as_deref(), std::slice::from_ref(id)));
        let label = Standing::sum_up(standings).map(|standing| standing.current.label.into());
        Some(BuiltChange {
            change: titles.view(&row.repo, id, links)?,
            label,
        })
    };
    Ok(ids.iter().filter_map(built).collect())
}

impl Page for Build {
    fn head(&self) -> Head {
        let first = self
            .failures
            .first()
            .map_or("", |failure| &failure.failure.title);
        Head {
            title: format!("{} build {}", self.builder.text, self.link.text),
            description: format!("{} {first}", self.summary),
            section: "/builders",
            feed: Some(format!("{}/feed.xml", self.builder.url)),
        }
    }
}
