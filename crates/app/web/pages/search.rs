//! One box for everything, and "seen before?" for a pasted log.

use askama::Template;
use axum::Form;
use axum::extract::{FromRequest, Query, Request};
use axum::response::{IntoResponse, Redirect};
use botwatch_parse::scan_text;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::explain::{ExplainedFailure, ExplainedRun, are_few_enough};
use crate::config::profile;
use crate::report::recognise::{self, Familiarity, Recognised};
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
    /// The commit that its run stands on. By default the newest.
    #[serde(default, deserialize_with = "optional")]
    base: Option<String>,
}

#[derive(Serialize, ToSchema, Template)]
#[template(path = "search.html")]
pub struct Results {
    #[serde(skip)]
    links: Links,
    #[serde(skip)]
    pasted: bool,
    query: String,
    /// The page that the query names outright. A browser is sent there.
    target_url: Option<String>,
    /// The query reads like the start of a SHA, and no known commit has it.
    unknown_sha: Option<String>,
    /// For a pasted log: what `/explain` says of it, if it has failures and not too many.
    run: Option<ExplainedRun>,
    /// The causes that the text itself shows.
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
    let (target_url, unknown_sha) = match target::find(db, query, links).await? {
        Target::Page(url) if !visit.is_api => return Ok(Redirect::to(&url).into_response()),
        Target::Page(url) => (Some(url), None),
        Target::UnknownSha(sha) => (None, Some(sha)),
        Target::None => (None, None),
    };
    let (mut recognised, mut matches) = <(Recognised, Matches)>::default();
    if target_url.is_none() && !query.is_empty() {
        recognised = recognise::pasted(db, scan_text(query, profile()).failures).await?;
        matches = search::matches(db, query).await?;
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
    let words = (text.chars().count() <= MAX_QUERY_CHARS).then(|| text.replace('\0', " "));
    let scanning = tokio::task::spawn_blocking(move || scan_text(&text, profile()));
    let scanned = scanning
        .await
        .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
    let (db, mut run) = (&mut *visit.db().await?, None);
    if !scanned.failures.is_empty() && are_few_enough(&scanned.failures) {
        let (found, base) = (scanned.failures.clone(), base.as_deref().map(str::trim));
        run = Some(ExplainedRun::read(db, found, base, &visit.links).await?);
    }
    let found = scanned.failures;
    // A piece too small to show a failure may still have the words of one.
    let matches = match words.as_deref().map(str::trim) {
        Some(words) if found.is_empty() && !words.is_empty() => search::matches(db, words).await?,
        _ => Matches::default(),
    };
    let recognised = recognise::pasted(db, found).await?;
    let results = Results {
        pasted: true,
        run,
        ..Results::new(&recognised, matches, &visit.links)
    };
    visit.show(db, &results).await
}

impl Results {
    fn new(recognised: &Recognised, matches: Matches, links: &Links) -> Self {
        Self {
            links: links.clone(),
            pasted: false,
            query: String::new(),
            target_url: None,
            unknown_sha: None,
            run: None,
            recognised: links.each(&recognised.causes, |cause, links| PastedView {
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

    fn explanation(&self, failure: &FailureView) -> Option<&ExplainedFailure> {
        let mut all = self.run.iter().flat_map(|run| &run.failures);
        all.find(|it| it.failure.signature == failure.signature)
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
