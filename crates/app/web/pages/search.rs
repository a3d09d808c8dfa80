//! One box for everything, and "seen before?" for a pasted log.

use std::sync::LazyLock;

use askama::Template;
use axum::Form;
use axum::extract::{FromRequest, Query, Request};
use axum::response::{IntoResponse, Redirect};
use botwatch_domain::BuildRef;
use botwatch_parse::{Failure, scan_text};
use percent_encoding::percent_decode_str;
use regex::Regex;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use utoipa::{IntoParams, ToSchema};

use crate::config::PROFILE;
use crate::report::change::Subject;
use crate::report::search::{self, Matches};
use crate::web::links::{Link, Links};
use crate::web::problem::{Problem, Reply};
use crate::web::views::{ChangeView, FailureView, ListedFailureView, MessageView};
use crate::web::visit::{Head, Page, Visit};
use crate::web::words;

const MAX_QUERY_CHARS: usize = 1000;

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub struct Words {
    /// Words of a test, an assertion, a frame, a builder or an author; or a pull request's number, a SHA or a link.
    q: String,
}

#[derive(Deserialize, ToSchema)]
pub struct Paste {
    /// A log or a crash.
    text: String,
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
    /// The failures that the text itself shows.
    recognised: Vec<Recognised>,
    builders: Vec<Link>,
    /// The latest failure of each cause with the words, newest first.
    failures: Vec<ListedFailureView>,
    more_failures: bool,
    /// By an author of that name.
    changes: Vec<ChangeView>,
    reports: Vec<MessageView>,
}

#[derive(Serialize, ToSchema)]
pub struct Recognised {
    failure: FailureView,
    /// The latest times that it was seen. Empty if it has not been seen before.
    seen: Vec<ListedFailureView>,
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
    let target_url = target(db, query, links).await?;
    let (found, matches) = match &target_url {
        Some(url) if !visit.is_api => return Ok(Redirect::to(url).into_response()),
        None if !query.is_empty() => (
            scan_text(query, PROFILE).failures,
            search::matches(db, query).await?,
        ),
        _ => Default::default(),
    };
    let results = Results {
        query: query.to_owned(),
        target_url,
        ..Results::new(db, found, matches, links).await?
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
    let Form(Paste { text }) = match Form::from_request(request, &()).await {
        Ok(form) => form,
        Err(refusal) => return Ok(refusal.into_response()),
    };
    let _turn = visit.app.searches.take().await?;
    let scanning = tokio::task::spawn_blocking(move || scan_text(&text, PROFILE).failures);
    let found = scanning
        .await
        .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
    let db = &mut *visit.db().await?;
    let results = Results {
        pasted: true,
        ..Results::new(db, found, Matches::default(), &visit.links).await?
    };
    visit.show(db, &results).await
}

// #141979    llvm/llvm-project#141979    https://github.com/llvm/llvm-project/pull/141979/files
static PULL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i-u)^(?:(?:pr ?)?#?|(?:(?:https?://)?(?:www\.)?github\.com/)?([\w.-]+/[\w.-]+)(?:#|/pull/))(\d{1,9})(?:[/?#][!-~]*)?$";
    Regex::new(pattern).expect("a valid pattern")
});
// 1a2b3c4    https://github.com/llvm/llvm-project/commit/1a2b3c4
static COMMIT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)^((?:https?://)?(?:www\.)?github\.com/[\w.-]+/[\w.-]+/commit/)?([0-9a-f]{7,40})(?:[/?#][!-~]*)?$").expect("a valid pattern")
});
// https://lab.llvm.org/buildbot/#/builders/139/builds/764/steps/2/logs/stdio
static BUILDBOT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(https?://[^#]*?)/?#/?builders/([^/?]+)(?:/builds/([0-9]+))?")
        .expect("a valid pattern")
});

/// The page that a query names outright.
async fn target(db: &mut PgConnection, query: &str, links: &Links) -> Reply<Option<String>> {
    if let Some(found) = COMMIT.captures(query) {
        let sha = found[2].to_ascii_lowercase();
        // Seven digits may as well be a pull request's number, or a word.
        if found.get(1).is_some() || sha.len() > 11 || !Subject::commits(db, &sha).await?.is_empty()
        {
            return Ok(Some(links.commit(&sha).url));
        }
    }
    if let Some(found) = PULL.captures(query) {
        let repo = found.get(1).map_or(&*links.repo, |repo| repo.as_str());
        return Ok(Some(links.pull(repo, &found[2]).url));
    }
    let Some(found) = BUILDBOT.captures(query) else {
        return Ok(None);
    };
    let builder = percent_decode_str(&found[2])
        .decode_utf8_lossy()
        .replace('\0', "");
    let Some(slug) = search::builder_at(db, &found[1], &builder).await? else {
        let advice = "Nothing has been read from that master, or of that builder.";
        return Err(Problem::not_found("That builder is not known", advice)
            .or_see("All builders", links.to("/builders")));
    };
    Ok(Some(
        match found.get(3).and_then(|number| number.as_str().parse().ok()) {
            Some(number) => links.build(&BuildRef::new(&slug, number)).url,
            None => links.builder(&slug).url,
        },
    ))
}

impl Results {
    /// `found` has the failures that the text itself shows.
    async fn new(
        db: &mut PgConnection,
        found: Vec<Failure>,
        matches: Matches,
        links: &Links,
    ) -> Reply<Self> {
        let recognised = search::recognise(db, found).await?;
        Ok(Self {
            links: links.clone(),
            pasted: false,
            query: String::new(),
            target_url: None,
            recognised: links.each(&recognised, |(failure, seen), links| Recognised {
                failure: FailureView::new(failure, links),
                seen: links.each(seen, ListedFailureView::new),
            }),
            builders: links.each(&matches.builders, |slug, links| links.builder(slug)),
            failures: links.each(&matches.failures, ListedFailureView::new),
            more_failures: matches.more_failures,
            changes: links.each(&matches.changes, ChangeView::new),
            reports: links.each(&matches.reports, MessageView::new),
        })
    }

    fn is_empty(&self) -> bool {
        self.recognised.is_empty()
            && self.builders.is_empty()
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
        let description = "Find a test, an assertion, a frame, a builder or an author, or paste a log to learn whether it was seen before.";
        let title = if self.query.is_empty() {
            "Search".to_owned()
        } else {
            format!("Search for {}", self.query)
        };
        Head::new(title, description)
    }
}
