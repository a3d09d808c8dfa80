//! One incident: what broke, where, and is it fixed already?

use std::fmt::Write;

use askama::Template;
use axum::extract::Path;
use botwatch_verdict::{ChangeId, State};
use chrono::DateTime;
use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;

use super::build;
use crate::store::read::builds::Build;
use crate::store::read::failures::{self, Named};
use crate::store::read::incidents::{self, Streak};
use crate::store::read::{Time, messages};
use crate::store::summaries::Mark;
use crate::web::http::{ProblemBody, Reply};
use crate::web::links::{self, Link, Links};
use crate::web::views::{
    ChangeView, FailureView, Grid, IncidentView, MessageView, SightingView, Stretch, Titles,
    VerdictView,
};
use crate::web::visit::{Head, Page, Visit};
use crate::web::{markdown, words};

const SUSPECTS: usize = 10;
const SYMPTOMS: i64 = 30;
/// More builders than this are folded away.
const OPEN_STREAKS: usize = 12;

#[derive(Serialize, ToSchema, Template)]
#[template(path = "incident.html")]
pub struct Incident {
    #[serde(skip)]
    links: Links,
    summary: String,
    incident: IncidentView,
    /// Whether something is really broken, whoever broke it.
    verdict: VerdictView,
    /// The newest commit that an affected builder built without the failure, and the oldest with it.
    last_good: Option<ChangeView>,
    first_bad: Option<ChangeView>,
    /// Its first failure, and the build that showed it.
    failure: Option<FailureView>,
    first_build: Link,
    /// Every sighting of its cause, in this incident or another.
    history_url: String,
    timeline: Vec<Moment>,
    streaks: Vec<StreakView>,
    /// The distinct ways in which it showed, such as the tests that one crash kills.
    symptoms: Vec<SightingView>,
    /// People's reports of the same crash.
    reports: Vec<MessageView>,
    #[serde(skip)]
    grid: Option<Grid>,
}

#[derive(Serialize, ToSchema)]
pub struct Moment {
    #[schema(value_type = String, format = DateTime)]
    at: Time,
    mark: Mark,
    text: String,
    link: Link,
}

/// The incident on one builder.
#[derive(Serialize, ToSchema)]
#[schema(as = Streak)]
pub struct StreakView {
    builder: Link,
    builds: i32,
    last_good: Option<Link>,
    first_bad: Link,
    latest_bad: Link,
    recovered: Option<Link>,
    /// A recovery would be seen.
    observed: bool,
}

/// The failure that an address names. If a reparse has renamed it, the build's gravest stands in.
pub async fn find(
    db: &mut PgConnection,
    (slug, label, name): &(String, String, String),
    links: &Links,
) -> Reply<(Build, Option<Named>)> {
    let build = build::find(db, slug, label, links).await?;
    let mut named = if build.refuted {
        Vec::new()
    } else {
        failures::names(db, build.id).await?
    };
    let place = named
        .iter()
        .position(|failure| links::failure_name(failure.test.as_deref(), &failure.title) == *name);
    Ok((
        build,
        (!named.is_empty()).then(|| named.swap_remove(place.unwrap_or(0))),
    ))
}

/// An incident, by any of its failures
#[utoipa::path(get, path = "/incidents/{builder}/{build}/{failure}", operation_id = "incident",
    params(("builder" = String, Path), ("build" = String, Path), ("failure" = String, Path, description = "Its name, from an `incident_url`; any other word means the build's gravest failure")),
    responses((status = OK, body = Incident), (status = NOT_FOUND, body = ProblemBody)))]
pub async fn show(visit: Visit, Path(path): Path<(String, String, String)>) -> Reply {
    let (db, links) = (&mut *visit.db().await?, &visit.links);
    let (build, failure) = find(db, &path, links).await?;
    let id = failure.and_then(|failure| failure.incident_id);
    let Some(row) = incidents::by_ids(db, id.as_slice()).await?.pop() else {
        return Ok(visit.redirect_to_build(&build.builder, &build.label));
    };

    let detail = &row.detail;
    let named: Vec<_> = IncidentView::named(&row, SUSPECTS)
        .chain(&detail.last_good)
        .chain(&detail.first_bad)
        .collect();
    let titles = Titles::read(db, &named).await?;
    let change = |change: &Option<ChangeId>| titles.view(&row.repo, change.as_ref()?, links);
    let incident = IncidentView::new(&row, SUSPECTS, &titles, links);
    let streaks = incidents::streaks(db, row.id).await?;
    let symptoms = incidents::symptoms(db, row.id, row.cause, SYMPTOMS).await?;
    let reports = messages::reports_of(db, row.cause).await?;
    let page = Incident {
        links: links.clone(),
        summary: sum_up(&incident),
        verdict: VerdictView::new(&detail.verdict, &row.repo, links),
        last_good: change(&detail.last_good),
        first_bad: change(&detail.first_bad),
        failure: FailureView::read(db, row.id, links).await?,
        first_build: links.named_build(&row.builder, &row.build),
        history_url: links.history(&row.builder, &row.build, row.test.as_deref(), &row.title),
        timeline: timeline(
            &incident,
            detail.remedy.as_ref().and_then(|remedy| remedy.landed_at),
            &streaks,
            links,
        ),
        grid: Grid::new(
            streaks
                .iter()
                .flat_map(|streak| stretches(streak, incident.label, links)),
        ),
        streaks: streaks
            .iter()
            .map(|streak| StreakView::new(streak, links))
            .collect(),
        symptoms: SightingView::list(db, &symptoms, links).await?,
        reports: MessageView::list(db, &reports, links).await?,
        incident,
    };
    visit.show(db, &page).await
}

fn sum_up(incident: &IncidentView) -> String {
    let builders = words::count(incident.builders, "builder");
    let what = match (incident.label, &incident.culprit) {
        (Mark::Real, Some(culprit)) => format!("{} broke {builders}.", culprit.text),
        (Mark::Real, None) => format!("A real break on {builders}; no one change is singled out."),
        (Mark::Flaky, _) => format!("A flake on {builders}."),
        (Mark::Infra, _) => format!("Worker trouble on {builders}."),
        _ => format!("A failure on {builders} that the evidence does not explain."),
    };
    let now = match &incident.remedy {
        _ if incident.is(State::Open) => "It is still failing.".to_owned(),
        Some(remedy) => {
            let slow = if incident.is(State::CatchingUp) {
                ", and slow builders are catching up"
            } else {
                ""
            };
            format!(
                "It was {} by {}{slow}.",
                if incident.reverted {
                    "reverted"
                } else {
                    "fixed"
                },
                remedy.text
            )
        }
        None if incident.is(State::Unobserved) => {
            "Mail does not show whether it is over.".to_owned()
        }
        None if incident.is(State::CatchingUp) => {
            "It is fixed, and slow builders are catching up.".to_owned()
        }
        None => "It is over.".to_owned(),
    };
    format!("{what} {now}")
}

fn timeline(
    incident: &IncidentView,
    remedied_at: Option<i64>,
    streaks: &[Streak],
    links: &Links,
) -> Vec<Moment> {
    let mut moments = Vec::new();
    let mut add = |at: Option<Time>, mark, text: &str, link: Link| {
        moments.extend(at.map(|at| Moment {
            at,
            mark,
            text: text.to_owned(),
            link,
        }))
    };
    let link = |change: &ChangeView| Link {
        text: change.text.clone(),
        url: change.url.clone(),
    };
    if let Some(culprit) = &incident.culprit {
        add(
            culprit.landed_at,
            Mark::Void,
            "The culprit lands",
            link(culprit),
        );
    }
    if let Some(first) = streaks.first() {
        add(
            first.began_at,
            incident.label,
            "First failure",
            links.named_build(&first.builder, &first.first_build),
        );
    }
    if let Some(remedy) = &incident.remedy {
        let text = if incident.reverted {
            "The revert lands"
        } else {
            "The fix lands"
        };
        add(
            remedied_at.and_then(|time| DateTime::from_timestamp(time, 0)),
            Mark::Void,
            text,
            link(remedy),
        );
    }
    if let Some(last) = streaks
        .iter()
        .max_by_key(|streak| streak.last_at)
        .filter(|_| incident.builds > 1)
    {
        add(
            last.last_at,
            incident.label,
            "Latest failure",
            links.named_build(&last.builder, &last.last_build),
        );
    }
    let recoveries = || {
        streaks.iter().filter_map(|streak| {
            Some((
                streak.ended_at,
                links.named_build(&streak.builder, streak.good_after.as_ref()?),
            ))
        })
    };
    if let Some((at, build)) = recoveries().min_by_key(|(at, _)| *at) {
        add(
            at,
            Mark::Passed,
            if streaks.len() > 1 {
                "First recovery"
            } else {
                "Recovery"
            },
            build,
        );
    }
    if let Some((at, build)) = recoveries()
        .max_by_key(|(at, _)| *at)
        .filter(|_| streaks.len() > 1 && incident.is(State::Over))
    {
        add(at, Mark::Passed, "Last recovery", build);
    }
    moments.sort_by_key(|moment| moment.at);
    moments
}

/// Good until the first failure is known, bad until the recovery or the latest failure, then good.
fn stretches(
    streak: &Streak,
    mark: Mark,
    links: &Links,
) -> impl Iterator<Item = (Link, Stretch)> + use<> {
    let stretch = |mark, from: Option<Time>, to: Option<Time>, title| {
        Some((
            links.builder(&streak.builder),
            Stretch {
                mark,
                from: from?,
                to: to?,
                title,
            },
        ))
    };
    let good = |build: &Option<String>| {
        format!(
            "Build {} is free of it",
            build.as_deref().unwrap_or_default()
        )
    };
    let bad = format!(
        "{} from {}",
        words::count(streak.builds, "failed build"),
        streak.first_build
    );
    [
        stretch(
            Mark::Passed,
            streak.good_before_at,
            streak.began_at,
            good(&streak.good_before),
        ),
        stretch(
            mark,
            streak.began_at,
            streak.ended_at.or(streak.last_at),
            bad,
        ),
        stretch(
            Mark::Passed,
            streak.ended_at,
            streak.ended_at,
            good(&streak.good_after),
        ),
    ]
    .into_iter()
    .flatten()
}

impl StreakView {
    fn new(streak: &Streak, links: &Links) -> Self {
        let build = |label: &str| links.build(&streak.builder, label);
        Self {
            builder: links.builder(&streak.builder),
            builds: streak.builds,
            last_good: streak.good_before.as_deref().map(build),
            first_bad: build(&streak.first_build),
            latest_bad: build(&streak.last_build),
            recovered: streak.good_after.as_deref().map(build),
            observed: streak.followed,
        }
    }
}

impl Incident {
    fn reply(&self) -> String {
        let links = &self.links;
        let mut reply = format!(
            "**{}**\n\n{}\n\n",
            markdown::text(&self.summary),
            markdown::code(&self.incident.title)
        );
        reply += &markdown::evidence(links, &self.verdict, 3, "");
        if let (Some(good), Some(bad)) = (&self.last_good, &self.first_bad) {
            let _ = writeln!(
                reply,
                "- Last good: {}. First bad: {}.",
                markdown::text(&good.text),
                markdown::text(&bad.text)
            );
        }
        let page = Link {
            text: "The incident in full".to_owned(),
            url: self.incident.url.clone(),
        };
        format!("{reply}\n{}\n", markdown::link(links, &page))
    }
}

impl Page for Incident {
    fn head(&self) -> Head {
        Head {
            title: self.incident.title.clone(),
            description: self.summary.clone(),
            section: "/incidents",
            feed: None,
        }
    }
}
