//! One incident: what broke, where, and is it fixed already?

use askama::Template;
use axum::extract::{Path, Query};
use botwatch_domain::{BuildNumber, BuildRef, ChangeRef, IncidentState, Label, Mark, Outcome};
use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::report::incident::{self, IncidentAnswer, Milestone, StoredRequest, StoredStreak};
use crate::web::links::{Link, Links};
use crate::web::params::Numbered;
use crate::web::problem::{ProblemBody, Reply};
use crate::web::views::{
    ChangeView, DifferencesView, FailureView, Grid, IncidentView, ListedFailureView, MessageView,
    OutlookView, Stretch, VerdictView,
};
use crate::web::visit::{Head, Page, Visit};
use crate::web::{find, markdown, words};

/// More builders than this are folded away.
const OPEN_STREAKS: usize = 12;

#[derive(Serialize, ToSchema, Template)]
#[template(path = "incident.html")]
#[schema(as = Incident)]
pub struct IncidentPage {
    #[serde(skip)]
    links: Links,
    summary: String,
    /// What the builder's owner can do about a break from outside the code, while it lasts.
    advice: Option<&'static str>,
    /// What will settle it, while it is undecided.
    outlook: Option<OutlookView>,
    incident: IncidentView,
    /// Whether something is really broken, whoever broke it.
    verdict: VerdictView,
    /// The newest commit that an affected builder built without the failure, and the oldest with it.
    last_good: Option<ChangeView>,
    first_bad: Option<ChangeView>,
    /// What changed besides the code between a last good build and a first bad build, if anything is known to have.
    differences: Option<DifferencesView>,
    /// Its first failure, and the build that showed it.
    failure: Option<FailureView>,
    first_build: Link,
    /// Every failure with its cause, in this incident or another.
    history_url: String,
    timeline: Vec<Moment>,
    streaks: Vec<StreakView>,
    /// The distinct ways in which it showed, such as the tests that one crash kills, and then the other incidents of
    /// its fault. Up to 100 of `symptom_count`; the list goes on at `next_url`.
    symptoms: Vec<ListedFailureView>,
    more_symptoms: bool,
    symptom_count: usize,
    next_url: Option<String>,
    /// People's reports of the same crash.
    reports: Vec<MessageView>,
    #[serde(skip)]
    grid: Option<Grid>,
}

#[derive(Serialize, ToSchema)]
pub struct Moment {
    at: DateTime<Utc>,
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

/// An incident, by any of its failures
#[utoipa::path(get, path = "/incidents/{builder}/{build}/{failure}", operation_id = "incident",
    params(("builder" = String, Path), ("build" = String, Path), ("failure" = String, Path, description = "Its name, from an `incident_url`; any other word means the build's gravest failure"), Numbered),
    responses((status = OK, body = IncidentPage), (status = NOT_FOUND, body = ProblemBody)))]
pub async fn show(
    visit: Visit,
    Path((slug, number, failure)): Path<(String, String, String)>,
    Query(place): Query<Numbered>,
) -> Reply {
    let (db, links) = (&mut *visit.db().await?, &visit.links);
    let build = find::build(db, &slug, &number, links).await?;
    let Some(answer) = incident::answer(db, &build, &failure, place.page()).await? else {
        return Ok(visit.redirect_to_build(&build.name));
    };
    let (stored, first) = (&answer.summary.stored, &answer.summary.first_failure);
    let incident = IncidentView::new(&answer.summary, links);
    let streaks = answer.streaks.iter();
    let page = IncidentPage {
        links: links.clone(),
        summary: sum_up(&incident, answer.culprit_also),
        advice: (incident.label == Label::External && incident.state == IncidentState::Open)
            .then_some(words::ADVICE_ON_EXTERNAL),
        outlook: links.each(&answer.outlook, OutlookView::new).pop(),
        verdict: VerdictView::new(&stored.detail.verdict, &stored.repo, links),
        last_good: links.each(&answer.last_good, ChangeView::new).pop(),
        first_bad: links.each(&answer.first_bad, ChangeView::new).pop(),
        differences: links
            .each(&stored.detail.differences, DifferencesView::new)
            .pop(),
        failure: links.each(&answer.failure, FailureView::new).pop(),
        first_build: links.named_build(&first.build),
        history_url: links.history(first),
        timeline: timeline(&answer, &incident, links),
        grid: Grid::new(streaks.flat_map(|streak| stretches(streak, incident.label, links))),
        streaks: links.each(&answer.streaks, StreakView::new),
        more_symptoms: answer.more_symptoms,
        symptoms: links.each(&answer.symptoms, ListedFailureView::new),
        symptom_count: answer.symptom_count,
        next_url: visit.next(place.page(), answer.more_symptoms),
        reports: links.each(&answer.reports, MessageView::new),
        incident,
    };
    visit.show(db, &page).await
}

fn sum_up(incident: &IncidentView, culprit_also: Option<(usize, usize)>) -> String {
    let builders = words::count(incident.builders, "builder");
    let what = match (incident.label, &incident.culprit) {
        (Label::Real, Some(culprit)) => match culprit_also {
            Some((others, in_all)) => {
                let (others, in_all) = (
                    words::count(others, "other failure"),
                    words::count(in_all, "builder"),
                );
                format!(
                    "{} broke {in_all}, with this failure on {} and with {others}.",
                    culprit.text, incident.builders
                )
            }
            None => format!("{} broke {builders}.", culprit.text),
        },
        (Label::Real, None) => format!("A real break on {builders}; no one change is singled out."),
        (Label::External, _) => {
            format!("Something outside the code broke {builders}; no commit is to blame.")
        }
        (Label::Flaky, _) => format!("A flake on {builders}."),
        (Label::Infra, _) => format!("Worker trouble on {builders}."),
        _ => format!("A failure on {builders} that the evidence does not explain."),
    };
    if let Some(disabled) = &incident.disabled {
        let elsewhere = match incident.state {
            IncidentState::Open if !incident.retired => " Some builders still fail.",
            _ => "",
        };
        return format!("{what} The test was {}.{elsewhere}", disabled.text);
    }
    let how = if incident.reverted {
        "reverted"
    } else {
        "fixed"
    };
    let remedied =
        (incident.remedy.as_ref()).map(|remedy| format!("It was {how} by {}", remedy.text));
    match (incident.state, remedied) {
        _ if incident.retired => {
            format!("{what} It is closed, because the builders that still failed are retired.")
        }
        (IncidentState::Open, _) => format!("{what} It is still failing."),
        (IncidentState::CatchingUp, remedied) => {
            let fixed = remedied.as_deref().unwrap_or("It is fixed");
            format!("{what} {fixed}, and slow builders are catching up.")
        }
        (_, Some(remedied)) => format!("{what} {remedied}."),
        (IncidentState::Unobserved, None) => {
            format!("{what} Mail does not show whether it is over.")
        }
        (IncidentState::Over, None) => format!("{what} It is over."),
    }
}

fn timeline(answer: &IncidentAnswer, incident: &IncidentView, links: &Links) -> Vec<Moment> {
    use Milestone::*;
    let moment = |(at, milestone)| {
        let (mark, text) = match milestone {
            CulpritLands(_) => (Mark::Void, "The culprit lands"),
            FirstFailure(_) => (incident.label.into(), "First failure"),
            RemedyLands(_) if incident.reverted => (Mark::Void, "The revert lands"),
            RemedyLands(_) => (Mark::Void, "The fix lands"),
            LatestFailure(_) => (incident.label.into(), "Latest failure"),
            FirstRecovery(_) if incident.disabled.is_some() => {
                (Mark::Void, "First build without the failure")
            }
            LastRecovery(_) if incident.disabled.is_some() => {
                (Mark::Void, "The last builder stops failing")
            }
            FirstRecovery(_) if answer.streaks.len() == 1 => (Mark::Passed, "Recovery"),
            FirstRecovery(_) => (Mark::Passed, "First recovery"),
            LastRecovery(_) => (Mark::Passed, "Last recovery"),
            Asked(request) if request.is_refused => (Mark::Void, "The master refuses to build"),
            Asked(request) if request.is_outstanding || request.result.is_some() => {
                (Mark::Void, "botwatch asks to build")
            }
            Asked(_) => (Mark::Void, "botwatch asks in vain to build"),
            Answered(request, _) => match request.outcome {
                _ if request.shows_cause => (incident.label.into(), "The same failure at"),
                Some(Outcome::Passed) => (Mark::Passed, "A pass at"),
                Some(Outcome::Failed) => (Mark::Void, "Only other failures at"),
                _ => (Mark::Void, "No result at"),
            },
        };
        let commit =
            |request: &StoredRequest| ChangeRef::new(request.pr, Some(request.revision.clone()));
        let text = match milestone {
            Asked(request) => format!("{text} {} on", commit(request)),
            Answered(request, _) => format!("{text} {} in", commit(request)),
            _ => text.to_owned(),
        };
        let link = match milestone {
            CulpritLands(change) | RemedyLands(change) => links.change(&change.repo, &change.name),
            FirstFailure(build) | LatestFailure(build) | FirstRecovery(build)
            | LastRecovery(build) => links.named_build(&build),
            Asked(request) => links.builder(&request.builder),
            Answered(_, build) => links.named_build(build),
        };
        Moment {
            at,
            mark,
            text,
            link,
        }
    };
    answer.timeline().into_iter().map(moment).collect()
}

/// Good until the first failure is known, bad until the recovery or the latest failure, then good.
fn stretches(streak: &StoredStreak, label: Label, links: &Links) -> Vec<(Link, Stretch)> {
    let good = |build: Option<BuildNumber>| Some(format!("Build {} is free of it", build?));
    let builds = words::count(streak.builds, "failed build");
    let bad = Some(format!("{builds} from {}", streak.first_build));
    let (began, ended) = (streak.began_at, streak.ended_at);
    let stretches = [
        (
            Mark::Passed,
            streak.good_before_at,
            began,
            good(streak.good_before),
        ),
        (label.into(), began, ended.or(streak.last_at), bad),
        (Mark::Passed, ended, ended, good(streak.good_after)),
    ];
    let known = stretches.into_iter().filter_map(|(mark, from, to, title)| {
        let (from, to, title) = (from?, to?, title?);
        Some((
            links.builder(&streak.builder),
            Stretch {
                mark,
                from,
                to,
                title,
            },
        ))
    });
    known.collect()
}

impl StreakView {
    fn new(streak: &StoredStreak, links: &Links) -> Self {
        let build = |number| links.build(&BuildRef::new(&streak.builder, number));
        Self {
            builder: links.builder(&streak.builder),
            builds: streak.builds,
            last_good: streak.good_before.map(build),
            first_bad: build(streak.first_build),
            latest_bad: build(streak.last_build),
            recovered: streak.good_after.map(build),
            observed: streak.followed,
        }
    }
}

impl IncidentPage {
    /// The changes that the summary may name.
    fn named(&self) -> Vec<Link> {
        let changes = self.incident.culprit.iter().chain(&self.incident.remedy);
        let disablers = self.incident.disabled.iter().flat_map(|it| &it.by);
        changes
            .chain(disablers)
            .map(|it| Link::new(&it.text, it.url.clone()))
            .collect()
    }

    fn reply(&self) -> String {
        let links = &self.links;
        let mut body = markdown::code(&self.incident.title) + "\n\n";
        body += &markdown::evidence(links, &self.verdict, 3, "");
        if let (Some(good), Some(bad)) = (&self.last_good, &self.first_bad) {
            let (good, bad) = (markdown::text(&good.text), markdown::text(&bad.text));
            body += &format!("- It began after {good}, and no later than {bad}.\n");
        }
        let more = markdown::link_to(links, "The incident in full", &self.incident.url);
        let outlook = self.outlook.as_ref().map(|it| &*it.text);
        let advice = self.advice.or(outlook).unwrap_or_default();
        markdown::reply(&self.summary, advice, self.incident.from_mail, &body, &more)
    }
}

impl Page for IncidentPage {
    fn head(&self) -> Head {
        Head::new(&self.incident.title, &self.summary).section("/incidents")
    }
}
