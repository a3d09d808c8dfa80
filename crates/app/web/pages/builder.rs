//! One builder: is it this bot, or everyone's?

use std::str::FromStr;

use askama::Template;
use axum::extract::{Path, Query};
use botwatch_domain::{BuildRef, BuilderState, ChangeRef, Label, Mark, NoResult, Purpose};
use botwatch_parse::Kind;
use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::report::builder::{self, BEHIND_LIMIT, CHARTED, ListedBuild, Overview, SCANNED_BUILDS};
use crate::report::builder_faults::{OpenFaults, OpenPage};
use crate::report::list::Cursor;
use crate::report::worker::WorkerState;
use crate::web::links::{self, Link, Links};
use crate::web::params::{Day, LabelFilter, Numbered, Paging, optional};
use crate::web::problem::{Problem, ProblemBody, Reply};
use crate::web::scope::Watched;
use crate::web::views::{BuilderView, CauseView, IncidentView, WorkerView};
use crate::web::visit::{Head, Page, Visit};
use crate::web::{find, words};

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
    /// `failed`, or `all` to list passed builds too.
    #[serde(deserialize_with = "optional")]
    #[param(value_type = Option<String>)]
    show: Option<Shown>,
}

#[derive(Clone, Copy, PartialEq)]
enum Shown {
    Failed,
    All,
}

impl FromStr for Shown {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "failed" => Ok(Self::Failed),
            "all" => Ok(Self::All),
            _ => Err("write `failed` or `all`"),
        }
    }
}

#[derive(Serialize, ToSchema, Template)]
#[template(path = "builder.html")]
#[schema(as = Builder)]
pub struct BuilderPage {
    #[serde(skip)]
    tone: Mark,
    #[serde(skip)]
    links: Links,
    #[serde(skip)]
    filter: Filter,
    #[serde(skip)]
    watched: Watched,
    #[serde(skip)]
    verdict: String,
    /// Its master no longer has it in its configuration.
    #[serde(skip)]
    is_dropped: bool,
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
    /// While it is failing: every cause that it has not recovered from. The last week's breaks come first, and then
    /// the rest, each newest first. Those of one fault are together.
    open: Vec<OpenCause>,
    /// `open` goes on, at `next_url`.
    more_open: bool,
    next_url: Option<String>,
    /// How many faults those causes are of, on all pages, and how many of them began in the last week.
    open_faults: usize,
    new_faults: usize,
    /// How many of `open` the page shows before it folds the rest.
    #[serde(skip)]
    unfolded: usize,
    /// While it is failing: the latest breaks that it has recovered from in the last week, one for each fault.
    fixed: Vec<IncidentView>,
    overview: Overview,
    /// The latest causes in the overview's builds.
    causes: Vec<CauseView>,
    /// Its flakes, by the builds that they failed.
    flakes: Vec<CauseView>,
    /// Those that are configured for it, and any others that ran its latest builds.
    workers: Vec<WorkerView>,
    /// Those that the filter admits, newest first.
    builds: Vec<BuildLine>,
    /// The list goes on here, even if this page is short: one request looks at 200 builds.
    older_url: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct OpenCause {
    incident: IncidentView,
    /// The first build with it on this builder.
    since_build: Link,
    since: Option<DateTime<Utc>>,
    /// How many other builders are failing of it now.
    elsewhere: i64,
}

#[derive(Serialize, ToSchema)]
pub struct BuildLine {
    number: i64,
    link: Link,
    result: Mark,
    /// Where the result is `void`: why, if that is known.
    no_result: Option<NoResult>,
    /// Buildbot confirmed it. Otherwise it is known from mail.
    confirmed: bool,
    purpose: Purpose,
    /// Unless it is the main one.
    branch: Option<String>,
    worker: Option<String>,
    finished_at: Option<DateTime<Utc>>,
    /// The newest change that it built.
    change: Option<Link>,
    /// The change that caused `failure`, if that is known.
    culprit: Option<Link>,
    /// Of its failures that the filter admits: the title of the gravest that is new or else of the gravest,
    /// whether that one is new, and how many there are.
    failure: Option<String>,
    is_new: bool,
    failures: i64,
}

/// A builder: its state, its causes of failure and its builds
#[utoipa::path(get, path = "/builders/{builder}", operation_id = "builder",
    params(("builder" = String, Path), LabelFilter, Filter, Paging, Numbered,
        ("branch" = Option<String>, Query, description = "Its state and its builds on this branch")),
    responses((status = OK, body = BuilderPage), (status = NOT_FOUND, body = ProblemBody)))]
pub async fn show(
    visit: Visit,
    Path(slug): Path<String>,
    watched: Watched,
    Query(only): Query<LabelFilter>,
    Query(filter): Query<Filter>,
    Query(Paging { before }): Query<Paging>,
    Query(place): Query<Numbered>,
) -> Reply {
    let (kind, kinds) = (filter.kind.as_deref(), Kind::ALL.map(Kind::as_str));
    if kind.is_some_and(|kind| !kinds.contains(&kind)) {
        let advice = format!("`kind` is one of {}.", kinds.join(", "));
        return Err(Problem::bad_request(advice));
    }
    let (db, links) = (&mut *visit.db().await?, &visit.links);
    let summary = find::builder(db, &slug, links).await?;
    let watched = watched.branches_only();
    let scope = watched.scope(db, links).await?;
    let summary = builder::on_branches(summary, &scope).ok_or_else(|| {
        let title = format!("{slug} has no recent build {}", watched.in_words());
        Problem::not_found(title, "Its page names the branches that it builds.")
            .or_see("The builder", links.builder(&slug).url)
    })?;
    let wanted = builder::Filter {
        failed_only: !filter.shows_all() || kind.is_some() || !only.verdict.is_any(),
        labels: only.verdict.chosen(),
        kind,
        worker: filter.worker.as_deref(),
        branches: scope.branches.as_deref(),
        since: filter.from.map(Day::start),
        until: filter.to.map(Day::end),
    };
    let until = filter.to.map(|day| Cursor::at(day.end()));
    let start = until
        .filter(|until| until.bound() < before.bound())
        .unwrap_or(before);

    let open_page = OpenPage {
        page: place.page(),
        each_incident: visit.is_api,
    };
    let answer = builder::answer(db, summary, &wanted, start, &open_page).await?;
    let (tone, details) = (answer.mark(), answer.details);
    let line = |build, links: &Links| BuildLine::new(&slug, build, &details.repo, links);
    let mut page = BuilderPage {
        tone,
        links: links.clone(),
        browsing: before != Cursor::default() || !only.verdict.is_any() || filter.is_set(),
        verdict: only.joined(","),
        filter,
        watched,
        is_dropped: details.is_dropped,
        summary: String::new(),
        builder: BuilderView::new(answer.summary, links),
        buildbot_url: links::buildbot(&details.master, details.upstream_id, None),
        behind: details.behind,
        incident: links.each(&answer.incident, IncidentView::new).pop(),
        open: links.each(&answer.open.listed.rows, |(streak, incident), links| {
            OpenCause {
                incident: IncidentView::new(incident, links),
                since_build: links.build(&BuildRef::new(&slug, streak.first_build)),
                since: streak.began_at,
                elsewhere: streak.elsewhere,
            }
        }),
        more_open: answer.open.listed.more,
        next_url: visit.next(place.page(), answer.open.listed.more),
        open_faults: answer.open.count,
        new_faults: answer.open.new,
        unfolded: answer.open.unfolded,
        fixed: links.each(&answer.fixed, IncidentView::new),
        causes: links.each(&answer.causes, CauseView::new),
        flakes: links.each(&answer.flakes, CauseView::new),
        workers: links.each(answer.workers, WorkerView::new),
        builds: links.each(answer.builds.rows, line),
        older_url: visit.older(answer.builds.older),
        overview: details.overview.unwrap_or_default().0,
    };
    page.summary = page.sum_up(&answer.open);
    if page.tone == Mark::Passed && !page.red_elsewhere().is_empty() {
        page.tone = Label::Unknown.into();
    }
    visit.show(db, &page).await
}

impl Filter {
    fn shows_all(&self) -> bool {
        self.show == Some(Shown::All)
    }

    fn is_set(&self) -> bool {
        self.kind.is_some()
            || self.worker.is_some()
            || self.from.is_some()
            || self.to.is_some()
            || self.show.is_some()
    }
}

impl BuildLine {
    fn new(slug: &str, build: ListedBuild, repo: &str, links: &Links) -> Self {
        let change = ChangeRef::known(build.pr, build.revision);
        Self {
            number: build.number.number,
            link: links.build(&BuildRef::new(slug, build.number)),
            result: Mark::of(build.outcome, build.label),
            no_result: build.no_result,
            confirmed: build.confirmed,
            purpose: build.purpose,
            branch: build.branch,
            worker: build.worker,
            finished_at: build.finished_at,
            change: change.map(|change| links.change(repo, &change)),
            culprit: ChangeRef::known(build.culprit_pr, build.culprit_sha)
                .map(|change| links.change(repo, &change)),
            failure: build.title,
            is_new: build.is_new,
            failures: build.failures,
        }
    }
}

/// One period of the chart.
struct Column {
    title: String,
    /// Each verdict's top and height, as percentages of the chart's.
    bars: Vec<(Label, u32, u32)>,
}

impl BuilderPage {
    fn sum_up(&self, open: &OpenFaults) -> String {
        let sentence = match (self.builder.state, &open.elsewhere[..]) {
            (BuilderState::Passing, _) if !self.red_elsewhere().is_empty() => {
                let own = self.builder.branch.as_deref().unwrap_or("main");
                let red = words::few(&self.red_elsewhere());
                return format!("Passing on {own}, but failing on {red}.");
            }
            (BuilderState::Passing, _) => "Passing.",
            (BuilderState::Retired, _) if self.is_dropped => "Retired: its master has dropped it.",
            (BuilderState::Retired, _) => "Retired: it has stopped building, while others build.",
            (BuilderState::Failing, []) => "Failing.",
            (BuilderState::Failing, &[elsewhere]) => match open.gravest {
                _ if elsewhere > 0 => {
                    let others = words::count(elsewhere, "other builder");
                    return format!(
                        "Failing, and not only here: the same failure holds {others} red."
                    );
                }
                Some(Label::Infra) => "Failing only here, because of a worker.",
                Some(Label::External) => {
                    "Failing only here, because something outside the code changed."
                }
                Some(Label::Flaky) => "Failing only here, on a flake.",
                _ => "Failing only here.",
            },
            (BuilderState::Failing, all) => {
                let causes = words::count(all.len(), "cause");
                return match all.iter().filter(|&&others| others > 0).count() {
                    0 => format!("Failing only here, of {causes}."),
                    shared => {
                        format!("Failing of {causes}, {shared} of them on other builders too.")
                    }
                };
            }
            (BuilderState::Offline, _) if !self.builder.owners.is_empty() => {
                return format!(
                    "Offline: its workers are gone. Ask {}.",
                    self.builder.owners.join(" or ")
                );
            }
            (BuilderState::Offline, _) => "Offline: its workers are gone.",
            _ if self.overview.builds == 0 => "No build of it is known yet.",
            _ if self.builder.from_mail => "Known from mail alone, which shows no passes.",
            _ if self.builder.only_proposals => {
                "It builds only changes that have not landed, so it has no state."
            }
            _ => {
                let why = self
                    .overview
                    .no_result
                    .map_or("gave no result", NoResult::in_words);
                return format!("Not known to pass: its newest build {why}.");
            }
        };
        sentence.to_owned()
    }

    /// The other branches on which it is failing, unless the reader has asked for a branch.
    fn red_elsewhere(&self) -> Vec<String> {
        let others = self.overview.other_branches.iter();
        let others = others.filter(|_| self.watched.branch.is_empty());
        let red = others.filter(|(_, state)| *state == BuilderState::Failing);
        red.map(|(name, _)| words::brief(name, 60)).collect()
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
        let column = |(nth, counts): (usize, &Vec<u16>)| {
            let (mut title, mut bars, mut below) = (self.period_start(nth), Vec::new(), 0);
            for (label, &count) in CHARTED.into_iter().zip(counts).filter(|it| *it.1 > 0) {
                let (bottom, top) = (100 * below / peak, 100 * (below + u32::from(count)) / peak);
                bars.push((label, 100 - top, top - bottom));
                below += u32::from(count);
                title += &format!(", {count} {label}");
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
        self.own_url(&format!("?worker={}", links::value(worker)))
    }

    fn branch_url(&self, branch: &str) -> String {
        format!("{}?branch={}", self.builder.url, links::value(branch))
    }

    /// An address below the builder's, for the same branches.
    fn own_url(&self, rest: &str) -> String {
        self.watched.keep(format!("{}{rest}", self.builder.url))
    }
}

impl Page for BuilderPage {
    fn head(&self) -> Head {
        let feed = Some(self.own_url("/feed.xml"));
        Head::new(&self.builder.name, &self.summary)
            .section("/builders")
            .feed(feed)
    }
}
