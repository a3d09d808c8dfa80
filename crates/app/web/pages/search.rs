//! One box for everything, and "seen before?" for a pasted log.

use std::sync::LazyLock;

use askama::Template;
use axum::Form;
use axum::extract::{FromRequest, Query, Request};
use axum::response::{IntoResponse, Redirect};
use botwatch_parse::{Failure, group_crashes, scan_text};
use percent_encoding::percent_decode_str;
use regex::Regex;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use utoipa::{IntoParams, ToSchema};

use super::ROWS;
use crate::config::PROFILE;
use crate::store::read::{Cursor, builders, changes, failures, search};
use crate::web::http::{Problem, Reply};
use crate::web::links::{self, Link, Links};
use crate::web::views::{ChangeView, FailureView, MessageView, SightingView};
use crate::web::visit::{Head, Page, Visit};
use crate::web::words;

const MAX_QUERY_CHARS: usize = 1000;
const FEW: i64 = 8;
const PASTED_FAILURES: usize = 10;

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
    failures: Vec<SightingView>,
    more_failures: bool,
    /// By an author of that name.
    changes: Vec<ChangeView>,
    reports: Vec<MessageView>,
}

#[derive(Serialize, ToSchema)]
pub struct Recognised {
    failure: FailureView,
    /// Its latest sightings. Empty if it has not been seen before.
    seen: Vec<SightingView>,
}

/// Search
#[utoipa::path(get, path = "/search", operation_id = "search", params(Words), responses((status = OK, body = Results)))]
pub async fn show(visit: Visit, Query(Words { q }): Query<Words>) -> Reply {
    if q.chars().count() > MAX_QUERY_CHARS {
        return Err(Problem::bad_request("A query may have 1,000 characters.")
            .or_see("Paste a log instead", Some(visit.links.to("/search"))));
    }
    let query = q.trim();
    let _turn = visit.searching().await?;
    let (db, links) = (&mut *visit.db().await?, &visit.links);
    let mut results = Results::new(query, links);
    results.target_url = target(db, query, links).await?;
    match &results.target_url {
        Some(url) if !visit.is_api => return Ok(Redirect::to(url).into_response()),
        None if !query.is_empty() => results.find(db).await?,
        _ => {}
    }
    visit.show(db, &results).await
}

/// Has this log's failure been seen before?
///
/// The text is read and not stored.
#[utoipa::path(post, path = "/search", operation_id = "paste",
    request_body(content = Paste, content_type = "application/x-www-form-urlencoded"), responses((status = OK, body = Results)))]
pub async fn paste(visit: Visit, request: Request) -> Reply {
    let _sending = visit.pasting().await?;
    let Form(Paste { text }) = match Form::from_request(request, &()).await {
        Ok(form) => form,
        Err(refusal) => return Ok(refusal.into_response()),
    };
    let _turn = visit.searching().await?;
    let scanning = tokio::task::spawn_blocking(move || scan_text(&text, PROFILE).failures);
    let found = scanning
        .await
        .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
    let db = &mut *visit.db().await?;
    let mut results = Results {
        pasted: true,
        ..Results::new("", &visit.links)
    };
    results.recognise(db, found).await?;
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
        if found.get(1).is_some()
            || sha.len() > 11
            || !changes::commits(db, &[&sha], None).await?.is_empty()
        {
            return Ok(Some(links.commit(&sha).url));
        }
    }
    if let Some(found) = PULL.captures(query) {
        return Ok(Some(
            links
                .pull(
                    found.get(1).map_or(&links.repo, |repo| repo.as_str()),
                    &found[2],
                )
                .url,
        ));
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
            .or_see("All builders", Some(links.to("/builders"))));
    };
    Ok(Some(
        found
            .get(3)
            .map_or_else(
                || links.builder(&slug),
                |build| links.build(&slug, build.as_str()),
            )
            .url,
    ))
}

impl Results {
    fn new(query: &str, links: &Links) -> Self {
        Self {
            links: links.clone(),
            pasted: false,
            query: query.to_owned(),
            target_url: None,
            recognised: Vec::new(),
            builders: Vec::new(),
            failures: Vec::new(),
            more_failures: false,
            changes: Vec::new(),
            reports: Vec::new(),
        }
    }

    async fn find(&mut self, db: &mut PgConnection) -> Reply<()> {
        self.recognise(db, scan_text(&self.query, PROFILE).failures)
            .await?;
        let (query, links) = (self.query.as_str(), &self.links);
        self.builders = builders::named_like(db, query, 50)
            .await?
            .iter()
            .map(|slug| links.builder(slug))
            .collect();

        let mut ids = search::failures(db, query, ROWS as i64 + 1).await?;
        self.more_failures = ids.len() > ROWS;
        ids.truncate(ROWS);
        self.failures = SightingView::list(db, &ids, links).await?;

        let author = query.trim_start_matches('@');
        self.changes = search::commits_by(db, author, FEW)
            .await?
            .iter()
            .map(|commit| ChangeView::of_commit(commit, links))
            .collect();
        for pull in search::pulls_by(db, author, FEW).await? {
            let pull = ChangeView::of_pull(&pull, links);
            if self.changes.iter().all(|change| change.url != pull.url) {
                self.changes.push(pull);
            }
        }
        let reports = search::reports_by(db, author, FEW).await?;
        self.reports = MessageView::list(db, &reports, links).await?;
        Ok(())
    }

    async fn recognise(&mut self, db: &mut PgConnection, found: Vec<Failure>) -> Reply<()> {
        for failure in found.into_iter().take(PASTED_FAILURES) {
            let ids = match known_cause(db, &failure).await? {
                Some(cause) => failures::of_cause(db, cause, Cursor::default(), 5).await?,
                None => Vec::new(),
            };
            let seen = SightingView::list(db, &ids, &self.links).await?;
            self.recognised.push(Recognised {
                failure: FailureView::new(failure, None, &self.links),
                seen,
            });
        }
        Ok(())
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
        let frame = failure
            .crash
            .as_ref()
            .and_then(|crash| crash.frames.first());
        let words = failure
            .test
            .as_ref()
            .map(|test| &test.name)
            .or(frame)
            .unwrap_or(&failure.title);
        self.links.to(format_args!(
            "/search?q={}",
            links::value(&words::brief(words, 200))
        ))
    }
}

/// The cause that a failure would have if it were stored.
async fn known_cause(db: &mut PgConnection, failure: &Failure) -> Reply<Option<i64>> {
    let Some(crash) = failure.crash.as_ref().filter(|crash| !crash.weak) else {
        return Ok(search::cause_of_signature(db, failure.signature.0.cast_signed()).await?);
    };
    let kin = search::kin(db, crash.family.0.cast_signed()).await?;
    let groups = group_crashes(
        &kin.iter()
            .map(|(crash, _)| crash)
            .chain([crash])
            .collect::<Vec<_>>(),
    );
    Ok(kin
        .iter()
        .zip(&groups)
        .find(|&(_, group)| Some(group) == groups.last())
        .map(|((_, cause), _)| *cause))
}

impl Page for Results {
    fn head(&self) -> Head {
        let description = "Find a test, an assertion, a frame, a builder or an author, or paste a log to learn whether it was seen before.";
        let title = if self.query.is_empty() {
            "Search".to_owned()
        } else {
            format!("Search for {}", self.query)
        };
        Head {
            title,
            description: description.to_owned(),
            ..Head::default()
        }
    }
}
