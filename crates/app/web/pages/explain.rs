//! Someone's own log: which of its failures are not theirs?

use std::collections::HashSet;
use std::fmt::Write;

use axum::Json;
use axum::extract::{Query, Request};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use botwatch_domain::{CauseId, ChangeRef, IncidentState, Label};
use botwatch_parse::{Failure, Scanned, Scanner, is_explained, likeliest};
use futures::StreamExt;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use utoipa::{IntoParams, ToSchema};

use crate::config::profile;
use crate::report::failure::FoundFailure;
use crate::report::run::{self, Base, Explanation};
use crate::web::links::{Link, Links};
use crate::web::params::optional;
use crate::web::problem::{Problem, ProblemBody, Reply};
use crate::web::views::{CauseView, FailureView, IncidentView, VerdictView};
use crate::web::visit::Visit;
use crate::web::{markdown, words};

const MAX_LOG_BYTES: usize = 64 << 20;
/// A run with more causes than this is its author's to look at, whatever else is broken.
const MAX_CAUSES: usize = 2000;
const IN_MARKDOWN: usize = 30;

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub struct Run {
    /// The commit that the run stands on, by at least 7 digits. By default the newest.
    #[serde(deserialize_with = "optional")]
    base: Option<String>,
    /// The run is known to have failed. If no format explains that, its likeliest lines are a failure.
    #[param(required = false)]
    failed: bool,
}

#[derive(Serialize, ToSchema)]
pub struct ExplainedRun {
    pub summary: String,
    /// Every failure is explained.
    pub explained: bool,
    /// The commit that the run was taken to stand on.
    pub base: Option<Link>,
    /// The new ones first, and those with one explanation together.
    pub failures: Vec<ExplainedFailure>,
    /// The same, for a comment.
    markdown: String,
}

#[derive(Serialize, ToSchema)]
pub struct ExplainedFailure {
    #[serde(flatten)]
    pub failure: FailureView,
    /// It is broken at the base, flaky, or the machine's doing.
    pub explained: bool,
    /// Which of those, or that it is new, in a sentence.
    pub summary: String,
    pub verdict: VerdictView,
    /// Where to read more.
    pub url: Option<String>,
    /// For one that is broken at the base. Its `remedy` is the fix to rebase onto.
    incident: Option<IncidentView>,
    /// For a flake: its count and rate.
    flake: Option<CauseView>,
}

/// Which of a run's failures are not its author's?
///
/// The body is a log or JUnit XML of up to 64 MiB. Nothing is stored.
#[utoipa::path(post, path = "/explain", operation_id = "explain", params(Run), request_body(content = String, content_type = "text/plain"),
    responses((status = OK, body = ExplainedRun), (status = NOT_FOUND, body = ProblemBody)))]
pub async fn show(visit: Visit, Query(run): Query<Run>, request: Request) -> Reply {
    let _sending = visit.app.pastes.take().await?;
    let mut scanned = scan(request).await?;
    if (run.failed || scanned.is_unread()) && !is_explained(&scanned.failures) {
        scanned.failures = vec![likeliest(&scanned.passages, "build", profile())];
    }
    if scanned.truncated || !are_few_enough(&scanned.failures) {
        return Err(too_large(
            "It has more failures than can be explained: at most 2,000 causes, in 4 MiB of their lines.",
        ));
    }
    let _turn = visit.app.pins.take().await?;
    let (db, links) = (&mut *visit.db().await?, &visit.links);
    Ok(
        Json(ExplainedRun::read(db, scanned.failures, run.base.as_deref(), links).await?)
            .into_response(),
    )
}

pub fn are_few_enough(failures: &[Failure]) -> bool {
    HashSet::<_>::from_iter(failures.iter().map(|it| it.cause)).len() <= MAX_CAUSES
}

async fn scan(request: Request) -> Reply<Scanned> {
    let (mut body, mut scanner, mut read) = (
        request.into_body().into_data_stream(),
        Scanner::new(profile()),
        0,
    );
    while let Some(chunk) = body.next().await {
        let chunk = chunk.map_err(|_| Problem::bad_request("The log was cut short."))?;
        read += chunk.len();
        if read > MAX_LOG_BYTES {
            return Err(too_large(
                "A log may have 64 MiB. `botwatch explain` sends only what shows failures.",
            ));
        }
        scanner.feed(&chunk);
    }
    Ok(tokio::task::block_in_place(|| scanner.finish()))
}

fn too_large(advice: &str) -> Problem {
    Problem::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        "The log is too large",
        advice,
    )
}

async fn find_base(db: &mut PgConnection, sha: Option<&str>, links: &Links) -> Reply<Option<Base>> {
    let sha = sha.map(str::to_ascii_lowercase);
    if sha
        .as_ref()
        .is_some_and(|sha| sha.len() < 7 || !sha.bytes().all(|byte| byte.is_ascii_hexdigit()))
    {
        return Err(Problem::bad_request(
            "`base` is a commit's SHA, by at least 7 digits.",
        ));
    }
    let mut found = run::bases(db, &links.repo, sha.as_deref()).await?;
    match (sha, found.len()) {
        (None, _) | (_, 1) => Ok(found.pop()),
        (Some(sha), 0) => Err(Problem::not_found(
            format!("The base {sha:.10} is not known"),
            "Give the commit of the project's own history that your work stands on.",
        )),
        _ => Err(Problem::not_found(
            "Several commits start that way",
            "Give more digits of the base.",
        )),
    }
}

impl ExplainedRun {
    pub async fn read(
        db: &mut PgConnection,
        mut found: Vec<Failure>,
        base: Option<&str>,
        links: &Links,
    ) -> Reply<Self> {
        let base = find_base(db, base, links).await?;
        let explanations = run::explain(db, &mut found, base.as_ref()).await?;
        let repo = base.as_ref().map_or(&*links.repo, |base| &base.repo);
        let mut failures = links.each(found, |detail, links| {
            let explanation = &explanations[&CauseId::of_hash(detail.cause.0)];
            ExplainedFailure::new(
                FoundFailure {
                    detail,
                    found_in: None,
                },
                explanation,
                repo,
                links,
            )
        });
        failures.sort_by(|a, b| (a.explained, &a.url).cmp(&(b.explained, &b.url)));
        let new = failures.iter().filter(|failure| !failure.explained).count();
        let all = words::count(failures.len(), "failure");
        let summary = match (new, failures.len()) {
            (_, 0) => "No failure was recognised in the log.".to_owned(),
            (0, 1) => "The failure is explained.".to_owned(),
            (0, _) => format!("All {all} are explained."),
            (1, 1) => "The failure is new.".to_owned(),
            (1, _) => format!("1 of {all} is new."),
            _ => format!("{new} of {all} are new."),
        };
        let base = base
            .as_ref()
            .map(|base| links.change(&base.repo, &ChangeRef::commit(base.sha.clone())));
        Ok(Self {
            markdown: in_markdown(&summary, base.as_ref(), &failures, links),
            explained: new == 0,
            summary,
            base,
            failures,
        })
    }
}

impl ExplainedFailure {
    fn new(found: FoundFailure, explanation: &Explanation, repo: &str, links: &Links) -> Self {
        let incident = links.each(&explanation.incident, IncidentView::new).pop();
        let flake = links.each(&explanation.flake, CauseView::new).pop();
        let verdict = VerdictView::new(&explanation.verdict, repo, links);
        let summary = match (
            verdict.label,
            flake.as_ref().and_then(|it| it.rate.as_ref()),
        ) {
            (Label::Preexisting, _) => broken_at_base(incident.as_ref()),
            (Label::External, _) => broken_from_outside(incident.as_ref()),
            (Label::Flaky, Some(rate)) => format!(
                "Flaky: it showed in {} of {} recent runs ({}).",
                rate.hits,
                rate.runs,
                rate.percent()
            ),
            (Label::Flaky, None) => format!("Flaky. {}", verdict.reasons[0].text),
            (Label::Infra, _) => format!("The machine. {}", verdict.reasons[0].text),
            (Label::Real | Label::Unknown, _) => {
                "New: nothing that the builders showed explains it.".to_owned()
            }
        };
        let url = incident
            .as_ref()
            .map(|it| &it.url)
            .or(flake.as_ref().map(|it| &it.latest.history_url));
        Self {
            failure: FailureView::new(&found, links),
            explained: verdict.label.clears(),
            url: url.cloned(),
            summary,
            verdict,
            incident,
            flake,
        }
    }
}

fn broken_from_outside(incident: Option<&IncidentView>) -> String {
    let next = match incident.map(|it| it.state) {
        Some(IncidentState::Over | IncidentState::CatchingUp) => {
            "The builders have recovered since, so rebase and update your dependencies."
        }
        _ => "No fix is known yet.",
    };
    format!(
        "Broken at your base, by something outside the code such as a dependency or a tool. {next}"
    )
}

fn broken_at_base(incident: Option<&IncidentView>) -> String {
    let Some(incident) = incident else {
        return "Broken at your base.".to_owned();
    };
    let by = incident
        .culprit
        .as_ref()
        .map(|it| format!(", by {}", it.text));
    let next = match (incident.state, &incident.remedy) {
        (IncidentState::Open, _) | (IncidentState::Unobserved, None) => {
            "No fix is known yet.".to_owned()
        }
        _ if incident.disabled.is_some() => {
            "The test has been disabled since, not fixed.".to_owned()
        }
        (_, Some(fix)) => format!("Rebase onto {} or later, which fixes it.", fix.text),
        (_, None) => "It has been fixed since, so rebase.".to_owned(),
    };
    let source = if incident.from_mail {
        format!(" {}", words::FROM_MAIL)
    } else {
        String::new()
    };
    format!(
        "Broken at your base{}. {next}{source}",
        by.unwrap_or_default()
    )
}

fn in_markdown(
    summary: &str,
    base: Option<&Link>,
    failures: &[ExplainedFailure],
    links: &Links,
) -> String {
    let mut list = String::new();
    let groups = Vec::from_iter(failures.chunk_by(|a, b| a.url.is_some() && a.url == b.url));
    for group in groups.iter().take(IN_MARKDOWN) {
        let failure = &group[0];
        let alike = (group.len() > 1).then(|| format!(" and {} more", group.len() - 1));
        let more = failure
            .url
            .iter()
            .map(|url| format!(" ({})", markdown::link_to(links, "evidence", url)));
        let _ = writeln!(
            list,
            "- {}{}. {}{}",
            markdown::code(&failure.failure.title),
            alike.unwrap_or_default(),
            markdown::text(&failure.summary),
            String::from_iter(more)
        );
    }
    list += &markdown::more(groups.len(), IN_MARKDOWN);
    let base = base.map(|base| format!("The base is {}.", markdown::link(links, base)));
    markdown::reply(summary, "", false, &list, &base.unwrap_or_default())
}
