//! Someone's own log: which of its failures are not theirs?

mod base;
mod body;
mod wording;

use std::collections::HashSet;

use axum::Json;
use axum::extract::{Query, Request};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use botwatch_domain::ChangeRef;
use botwatch_parse::{Audit, Failure, Scanned};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use utoipa::{IntoParams, ToSchema};

pub use self::base::Footing;
use crate::config::profile;
use crate::report::failure::FoundFailure;
use crate::report::run::{self, Account, Explanation};
use crate::web::links::{Link, Links};
use crate::web::params::optional;
use crate::web::problem::{Problem, ProblemBody, Reply};
use crate::web::views::{CauseView, FailureView, IncidentView, VerdictView};
use crate::web::visit::Visit;

/// A run with more causes than this is its author's to look at, whatever else is broken.
const MAX_CAUSES: usize = 2000;

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub struct Run {
    /// The commit that the run stands on: at least 7 digits of its SHA, or a link to it, to its pull request or to
    /// a build of it. By default the newest.
    #[serde(deserialize_with = "optional")]
    base: Option<String>,
    /// The run is known to have failed. If no format explains that, its likeliest lines are a failure.
    #[param(required = false)]
    failed: bool,
    /// The sender kept back the logs that show a run that passed, so the body need not show anything.
    #[param(required = false)]
    passed: bool,
    /// How many logs the sender kept back because they show neither a failure nor a run that passed.
    #[param(required = false)]
    unread: usize,
}

#[derive(Serialize, ToSchema)]
pub struct ExplainedRun {
    pub summary: String,
    /// Everything is accounted for: each failure is explained, or the run passed.
    pub explained: bool,
    /// The commit that the run was taken to stand on.
    pub base: Option<Link>,
    /// The new failures come first and the explained ones last. Failures with one explanation are together.
    pub failures: Vec<ExplainedFailure>,
    /// The same, for a comment.
    markdown: String,
}

#[derive(Serialize, ToSchema)]
pub struct ExplainedFailure {
    #[serde(flatten)]
    pub failure: FailureView,
    /// The failure as it was filed, for looking up its cause.
    #[serde(skip)]
    pub filed: Failure,
    /// It is broken at the base, flaky, or the machine's doing.
    pub explained: bool,
    pub account: Account,
    /// What is known of it, in a sentence or two.
    pub summary: String,
    pub verdict: VerdictView,
    /// Where to read more.
    pub url: Option<String>,
    /// For a failure that is broken at the base. Its `remedy` is the fix to rebase onto.
    incident: Option<IncidentView>,
    /// For a flake: its count and rate.
    flake: Option<CauseView>,
}

/// Which of a run's failures are not its author's?
///
/// The body is a log or JUnit XML of up to 64 MiB, and may be sent with `Content-Encoding: gzip`. Nothing is stored.
#[utoipa::path(post, path = "/explain", operation_id = "explain", params(Run), request_body(content = String, content_type = "text/plain"),
    responses((status = OK, body = ExplainedRun), (status = NOT_FOUND, body = ProblemBody)))]
pub async fn show(visit: Visit, Query(run): Query<Run>, request: Request) -> Reply {
    let _sending = visit.app.pastes.take().await?;
    let scanner = body::scan(request).await?;
    let mut audit = tokio::task::block_in_place(|| audit(&scanner.finish(), run.failed))?;
    audit.has_passed |= run.passed;
    let _turn = visit.app.pins.take().await?;
    let (db, links) = (&mut *visit.db().await?, &visit.links);
    let footing = Footing::find(db, run.base.as_deref(), links).await?;
    let answer = ExplainedRun::read(db, audit, run.unread, &footing, links).await?;
    Ok(Json(answer).into_response())
}

/// Refuses a log of which not everything can be accounted for.
pub fn audit(scanned: &Scanned, is_known_failed: bool) -> Reply<Audit> {
    let audit = Audit::of(scanned, is_known_failed, profile());
    let later = audit.later_errors.iter().map(|error| &error.failure);
    let causes = HashSet::<_>::from_iter(audit.failures.iter().chain(later).map(|it| it.cause));
    if scanned.truncated || causes.len() > MAX_CAUSES {
        return Err(too_large(
            "It has more failures than can be explained: at most 2,000 causes, in 4 MiB of their lines.",
        ));
    }
    Ok(audit)
}

fn too_large(advice: &str) -> Problem {
    Problem::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        "The log is too large",
        advice,
    )
}

impl ExplainedRun {
    /// `unread` counts the run's other logs, in which nothing was recognised.
    pub async fn read(
        db: &mut PgConnection,
        audit: Audit,
        unread: usize,
        footing: &Footing,
        links: &Links,
    ) -> Reply<Self> {
        let shows_nothing = audit.shows_nothing();
        let found = run::explain(db, audit, footing.base.as_ref()).await?;
        let mut failures = links.each(found, |(failure, explanation), links| {
            ExplainedFailure::new(failure, &explanation, footing, links)
        });
        failures.sort_by(|a, b| (a.account, &a.url).cmp(&(b.account, &b.url)));
        let summary = wording::of_run(&failures, shows_nothing, unread, footing);
        let base = (footing.base.as_ref())
            .map(|base| links.change(&base.repo, &ChangeRef::commit(base.sha.clone())));
        Ok(Self {
            markdown: wording::in_markdown(&summary, base.as_ref(), &failures, links),
            explained: !shows_nothing && unread == 0 && failures.iter().all(|it| it.explained),
            summary,
            base,
            failures,
        })
    }
}

impl ExplainedFailure {
    fn new(filed: Failure, explanation: &Explanation, footing: &Footing, links: &Links) -> Self {
        let repo = (footing.base.as_ref()).map_or(&*links.repo, |base| &base.repo);
        let (summary, url) = wording::of_failure(&filed, explanation, footing, links);
        let found = FoundFailure {
            detail: filed,
            found_in: None,
        };
        Self {
            failure: FailureView::new(&found, links),
            filed: found.detail,
            explained: explanation.account == Account::Explained,
            account: explanation.account,
            summary,
            url,
            verdict: VerdictView::new(&explanation.verdict, repo, links),
            incident: links.each(&explanation.incident, IncidentView::new).pop(),
            flake: links.each(&explanation.flake, CauseView::new).pop(),
        }
    }
}
