//! One box for everything, and "seen before?" for a pasted log.

use std::collections::HashSet;

use askama::Template;
use axum::Form;
use axum::extract::{FromRequest, Query, Request};
use axum::response::{IntoResponse, Redirect};
use botwatch_parse::{Audit, Scanner, Signature, is_explained, scan_text};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use utoipa::{IntoParams, ToSchema};

use super::explain::{self, ExplainedFailure, ExplainedRun, Footing};
use crate::config::profile;
use crate::report::filing;
use crate::report::recognise::{self, Familiarity, Recognised};
use crate::report::run::Account;
use crate::report::search::{self, Matches};
use crate::web::links::{self, Link, Links};
use crate::web::params::optional;
use crate::web::problem::{Problem, Reply};
use crate::web::target::{self, Target};
use crate::web::views::{ChangeView, FailureView, ListedFailureView, MessageView, RecognitionView};
use crate::web::visit::{Head, Page, Visit};
use crate::web::words;

const MAX_QUERY_CHARS: usize = 1000;

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub struct Words {
    /// Words of a test, an assertion, a frame, a builder, a worker or an author;
    /// or a pull request's number, a SHA or a link.
    q: String,
}

#[derive(Deserialize, ToSchema)]
pub struct Paste {
    /// A log or a crash.
    text: String,
    /// The commit that its run stands on, as `/explain` takes it. By default the newest.
    #[serde(default, deserialize_with = "optional")]
    base: Option<String>,
}

/// The paste box as it was sent, with what is wrong in each field.
#[derive(Default)]
struct PasteForm {
    text: String,
    base: String,
    text_error: Option<String>,
    base_error: Option<String>,
}

#[derive(Serialize, ToSchema, Template)]
#[template(path = "search.html")]
pub struct Results {
    #[serde(skip)]
    links: Links,
    /// What was pasted, if anything was.
    #[serde(skip)]
    form: Option<PasteForm>,
    query: String,
    /// The page that the query names outright. A browser is sent there.
    target_url: Option<String>,
    /// The query reads like the start of a SHA, and no known commit has it.
    unknown_sha: Option<String>,
    /// For a pasted log: what `/explain` says of it.
    run: Option<ExplainedRun>,
    /// The causes that the text itself shows. For a pasted log, they are in the order of `run`.
    recognised: Vec<PastedView>,
    /// How many further causes it shows, which were not looked up.
    not_looked_up: usize,
    builders: Vec<Link>,
    more_builders: bool,
    workers: Vec<Link>,
    more_workers: bool,
    /// The latest failure of each cause with the words, newest first.
    failures: Vec<ListedFailureView>,
    more_failures: bool,
    /// The end of the query that the failures have, if none has all of it.
    shortened: Option<String>,
    /// By an author of that name, or with that title.
    changes: Vec<ChangeView>,
    more_changes: bool,
    reports: Vec<MessageView>,
    more_reports: bool,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Recognised)]
pub struct PastedView {
    #[serde(skip)]
    cause: Signature,
    /// The first with its cause.
    failure: FailureView,
    /// How many of the text's failures have that cause.
    failures: usize,
    #[serde(flatten)]
    recognition: RecognitionView,
}

/// Search
#[utoipa::path(get, path = "/search", operation_id = "search", params(Words), responses((status = OK, body = Results)))]
pub async fn show(visit: Visit, Query(Words { q }): Query<Words>) -> Reply {
    if q.chars().count() > MAX_QUERY_CHARS {
        return Err(Problem::bad_request("A query may have 1,000 characters.")
            .or_see("Paste a log instead", visit.links.to("/search")));
    }
    let query = q.trim();
    let _turn = visit.app.searches.take().await?;
    let (db, links) = (&mut *visit.db().await?, &visit.links);
    let (target_url, unknown_sha) = target::find(db, query, links).await?.into_parts();
    if let Some(url) = target_url.as_ref().filter(|_| !visit.is_api) {
        return Ok(Redirect::to(url).into_response());
    }
    let (mut recognised, mut matches) = <(Recognised, Matches)>::default();
    if target_url.is_none() && !query.is_empty() {
        let mut found = scan_text(query, profile()).failures;
        filing::file(db, &mut found).await?;
        recognised = recognise::pasted(db, found).await?;
        matches = search::matches(db, words_of(query)).await?;
    }
    // A known failure's title can read like a log that shows another.
    if !matches.failures.rows.is_empty() && matches.shortened.is_none() {
        (recognised.causes).retain(|it| it.recognition.familiarity != Familiarity::New);
    }
    let results = Results {
        query: query.to_owned(),
        target_url,
        unknown_sha,
        ..Results::new(&recognised, matches, links)
    };
    visit.show(db, &results).await
}

/// Has this log's failure been seen before?
///
/// The text is read and not stored.
#[utoipa::path(post, path = "/search", operation_id = "paste",
    request_body(content = Paste, content_type = "application/x-www-form-urlencoded"), responses((status = OK, body = Results)))]
pub async fn paste(visit: Visit, request: Request) -> Reply {
    let _sending = visit.app.pastes.take().await?;
    let Form(Paste { text, base }) = match Form::from_request(request, &()).await {
        Ok(form) => form,
        Err(refusal) => return Ok(refusal.into_response()),
    };
    let _turn = visit.app.searches.take().await?;
    let text = text.replace('\0', " ");
    let audit = tokio::task::block_in_place(|| {
        let mut scanner = Scanner::thorough(profile());
        scanner.feed(text.as_bytes());
        explain::audit(&scanner.finish(), false)
    });
    let (db, links) = (&mut *visit.db().await?, &visit.links);
    let footing = Footing::find(db, base.as_deref(), links).await;
    let mut form = PasteForm {
        text,
        base: base.unwrap_or_default(),
        ..PasteForm::default()
    };
    let answered = match (audit, footing) {
        (Ok(audit), Ok(footing)) => Results::of_paste(db, form.text.trim(), audit, &footing, links)
            .await
            .map_err(|problem| (&mut form.text_error, problem)),
        (Err(problem), _) => Err((&mut form.text_error, problem)),
        (_, Err(problem)) => Err((&mut form.base_error, problem)),
    };
    let mut results = match answered {
        Ok(results) => results,
        Err((_, problem)) if visit.is_api || problem.status.is_server_error() => {
            return Err(problem);
        }
        Err((beside_field, Problem { body, .. })) => {
            *beside_field = Some(format!("{}. {}", body.error, body.advice));
            Results::new(&Recognised::default(), Matches::default(), links)
        }
    };
    if let Some(url) = results.target_url.as_ref().filter(|_| !visit.is_api) {
        return Ok(Redirect::to(url).into_response());
    }
    results.form = Some(form);
    visit.show(db, &results).await
}

/// A line of `git log --oneline` whose commit is not known may still have a known title.
fn words_of(query: &str) -> &str {
    target::logged_commit(query).map_or(query, |(_, title)| title)
}

impl Results {
    async fn of_paste(
        db: &mut PgConnection,
        text: &str,
        audit: Audit,
        footing: &Footing,
        links: &Links,
    ) -> Reply<Self> {
        let (mut target, mut matches) = (Target::None, Matches::default());
        // A piece too small to show a failure may still name a page, or have the words of a failure.
        let is_log = is_explained(&audit.failures) || audit.has_passed;
        if !is_log && (1..=MAX_QUERY_CHARS).contains(&text.chars().count()) {
            target = target::find(db, text, links).await?;
            matches = search::matches(db, words_of(text)).await?;
        }
        let run = ExplainedRun::read(db, audit, 0, footing, links).await?;
        let filed = run.failures.iter().map(|it| it.filed.clone());
        let recognised = recognise::pasted(db, filed.collect()).await?;
        let (target_url, unknown_sha) = target.into_parts();
        Ok(Self {
            target_url,
            unknown_sha,
            run: Some(run),
            ..Self::new(&recognised, matches, links)
        })
    }

    fn new(recognised: &Recognised, matches: Matches, links: &Links) -> Self {
        Self {
            links: links.clone(),
            form: None,
            query: String::new(),
            target_url: None,
            unknown_sha: None,
            run: None,
            recognised: links.each(&recognised.causes, |cause, links| PastedView {
                cause: cause.first.detail.cause,
                failure: FailureView::new(&cause.first, links),
                failures: cause.failures,
                recognition: RecognitionView::new(&cause.recognition, links),
            }),
            not_looked_up: recognised.left_out,
            builders: links.each(&matches.builders.rows, |slug, links| links.builder(slug)),
            more_builders: matches.builders.more,
            workers: links.each(&matches.workers.rows, |name, links| links.worker(name)),
            more_workers: matches.workers.more,
            failures: links.each(&matches.failures.rows, ListedFailureView::new),
            more_failures: matches.failures.more,
            shortened: matches.shortened,
            changes: links.each(&matches.changes.rows, ChangeView::new),
            more_changes: matches.changes.more,
            reports: links.each(&matches.reports.rows, MessageView::new),
            more_reports: matches.reports.more,
        }
    }

    fn explanation(&self, pasted: &PastedView) -> Option<&ExplainedFailure> {
        let mut all = self.run.iter().flat_map(|run| &run.failures);
        all.find(|it| it.filed.cause == pasted.cause)
    }

    /// The first failure of each cause that is neither explained nor among those that were looked up.
    fn further_unexplained(&self) -> Vec<&ExplainedFailure> {
        let mut seen = HashSet::<_>::from_iter(self.recognised.iter().map(|it| it.cause));
        let all = self.run.iter().flat_map(|run| &run.failures);
        Vec::from_iter(all.filter(|it| !it.explained && seen.insert(it.filed.cause)))
    }

    /// A run's answer is left out where the text is only words, which found something.
    fn shown_run(&self) -> Option<&ExplainedRun> {
        let is_telling = |run: &&ExplainedRun| run.explained || !run.failures.is_empty();
        (self.run.as_ref()).filter(|run| is_telling(run) || self.is_empty())
    }

    fn on_github(&self, sha: &str) -> Option<String> {
        links::github(&self.links.repo, format_args!("commit/{sha}"))
    }

    fn is_empty(&self) -> bool {
        self.recognised.is_empty()
            && self.builders.is_empty()
            && self.workers.is_empty()
            && self.failures.is_empty()
            && self.changes.is_empty()
            && self.reports.is_empty()
    }

    /// Where to look for a pasted failure that has not been seen in this very form.
    fn similar(&self, failure: &FailureView) -> String {
        let frame = failure.crash.as_ref().and_then(|it| it.frames.first());
        let test = failure.test.as_ref().map(|test| &test.name);
        self.links.search(test.or(frame).unwrap_or(&failure.title))
    }
}

impl Page for Results {
    fn head(&self) -> Head {
        let description = "Find a test, an assertion, a frame, a builder, a worker or an author, \
            or paste a log to learn whether it was seen before.";
        let title = if self.query.is_empty() {
            "Search".to_owned()
        } else {
            format!("Search for {}", self.query)
        };
        Head::new(title, description)
    }
}
