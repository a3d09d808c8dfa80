//! What a handler gets, and how its view becomes a page or JSON.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use askama::Template;
use axum::Json;
use axum::extract::{FromRequestParts, OriginalUri};
use axum::http::request::Parts;
use axum::http::{Uri, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use botwatch_domain::BuildRef;
use serde::Serialize;
use sqlx::pool::PoolConnection;
use sqlx::{PgConnection, PgPool, Postgres};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::home_repo::HomeRepo;
use super::links::{self, API, Links, Site};
use super::problem::{Problem, Reply};
use super::traffic::Traffic;
use super::words;
use crate::report::list::Cursor;
use crate::report::site::{self, Provenance};
use crate::report::{self, Time};

// Costly work gets a few of the connections, and the rest are for pages. Judging a wide incident
// for a pinned link also takes tens of megabytes.
const SEARCHES_AT_ONCE: usize = 3;
const PINS_AT_ONCE: usize = 1;
const PASTES_AT_ONCE: usize = 4;
const WAIT_FOR_TURN: Duration = Duration::from_secs(5);

pub struct App {
    pub pool: PgPool,
    pub links: Links,
    /// `None` if the operator named the repository.
    home_repo: Option<HomeRepo>,
    pub traffic: Traffic,
    pub searches: Turns,
    /// For judging as of a pinned time.
    pub pins: Turns,
    /// For sending a pasted text, which bounds the memory that those take.
    pub pastes: Turns,
}

impl App {
    pub fn new(pool: &PgPool, site: &Site) -> Self {
        Self {
            pool: report::reader(pool),
            links: Links::new(site),
            home_repo: site.repo.is_none().then(HomeRepo::default),
            traffic: Traffic::default(),
            searches: Turns::new(SEARCHES_AT_ONCE),
            pins: Turns::new(PINS_AT_ONCE),
            pastes: Turns::new(PASTES_AT_ONCE),
        }
    }

    pub async fn close(&self) {
        let _ = tokio::time::timeout(Duration::from_secs(1), self.pool.close()).await;
    }
}

/// One request. It holds no connection, so a slow client costs the database nothing.
pub struct Visit {
    pub app: Arc<App>,
    /// Absolute for the API, and from the site's root for a page.
    pub links: Links,
    pub is_api: bool,
    uri: Uri,
}

impl FromRequestParts<Arc<App>> for Visit {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Infallible> {
        let OriginalUri(uri) = OriginalUri::from_request_parts(parts, app).await?;
        let mut visit = Self::new(Arc::clone(app), uri);
        if let Some(home) = &app.home_repo
            && let Some(repo) = home.get(&app.pool).await
        {
            visit.links.repo = repo;
        }
        Ok(visit)
    }
}

impl Visit {
    pub fn new(app: Arc<App>, uri: Uri) -> Self {
        let is_api = uri.path().starts_with(API);
        let links = if is_api {
            app.links.absolute()
        } else {
            app.links.clone()
        };
        Self {
            app,
            links,
            is_api,
            uri,
        }
    }

    pub async fn db(&self) -> Reply<PoolConnection<Postgres>> {
        Ok(self.app.pool.acquire().await?)
    }

    /// The absolute address that was asked for.
    pub fn address(&self) -> String {
        self.links
            .absolute()
            .to(self.uri.path_and_query().map_or("/", |path| path.as_str()))
    }

    /// Leads to a build, for an address within it that no longer names anything.
    pub fn redirect_to_build(&self, build: &BuildRef) -> Response {
        let api = if self.is_api { API } else { "" };
        let url = self.links.to(api.to_owned() + &links::build_path(build));
        Redirect::temporary(&url).into_response()
    }

    /// This address with one query parameter set or, given `None`, taken out. It starts a list anew.
    pub fn with(&self, name: &str, value: Option<&str>) -> String {
        let pairs = url::form_urlencoded::parse(self.uri.query().unwrap_or_default().as_bytes());
        let kept = pairs.filter(|(key, value)| {
            key != name && key != "before" && key != "page" && !value.is_empty()
        });
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        query
            .extend_pairs(kept)
            .extend_pairs(value.map(|value| (name, value)));
        match query.finish() {
            query if query.is_empty() => self.links.to(self.uri.path()),
            query => self.links.to(format_args!("{}?{query}", self.uri.path())),
        }
    }

    /// The address of the next page of a list, if it has one.
    pub fn older(&self, cursor: Option<Cursor>) -> Option<String> {
        cursor.map(|cursor| self.with("before", Some(&cursor.to_string())))
    }

    /// The address of the page after `page` of a list that has numbered pages, if there is one.
    pub fn next(&self, page: usize, has_more: bool) -> Option<String> {
        has_more.then(|| self.with("page", Some(&(page + 1).to_string())))
    }

    pub async fn show(&self, db: &mut PgConnection, view: &(impl Page + Serialize)) -> Reply {
        self.show_with(site::provenance(db).await?, view)
    }

    pub fn show_with(&self, provenance: Provenance, view: &(impl Page + Serialize)) -> Reply {
        if self.is_api {
            return Ok(Json(view).into_response());
        }
        self.page(provenance, view)
    }

    pub fn page(&self, provenance: Provenance, view: &impl Page) -> Reply {
        let layout = Layout {
            head: view.head(),
            content: view.render()?,
            links: &self.links,
            address: self.address(),
            demo: provenance.demo,
            stale_since: provenance.stale_since(),
        };
        Ok(Html(layout.render()?).into_response())
    }
}

/// Lets only a few requests at a time do some costly work.
pub struct Turns(Arc<Semaphore>);

impl Turns {
    fn new(at_once: usize) -> Self {
        Self(Arc::new(Semaphore::new(at_once)))
    }

    /// Take any turn before the connection, so that those who wait hold none.
    pub async fn take(&self) -> Reply<OwnedSemaphorePermit> {
        let waited = tokio::time::timeout(WAIT_FOR_TURN, Arc::clone(&self.0).acquire_owned()).await;
        waited.ok().and_then(Result::ok).ok_or_else(Problem::busy)
    }
}

/// A response of some kind of XML, without the characters that XML cannot hold.
pub fn xml(kind: &str, mut text: String) -> Response {
    text.retain(|c| !matches!(c, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}'));
    (
        [(header::CONTENT_TYPE, format!("{kind}; charset=utf-8"))],
        text,
    )
        .into_response()
}

/// A template for what goes inside the layout.
pub trait Page: Template {
    fn head(&self) -> Head;
}

pub struct Head {
    pub title: String,
    /// What a link to the page unfolds to in a chat or a review.
    pub description: String,
    /// The path of its entry in the navigation.
    pub section: &'static str,
    /// Its own feed.
    pub feed: Option<String>,
}

impl Head {
    pub fn new(title: impl Into<String>, description: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            description: description.into(),
            section: "",
            feed: None,
        }
    }

    pub fn section(self, section: &'static str) -> Self {
        Self { section, ..self }
    }

    pub fn feed(self, feed: Option<String>) -> Self {
        Self { feed, ..self }
    }
}

#[derive(Template)]
#[template(path = "layout.html")]
struct Layout<'a> {
    head: Head,
    content: String,
    links: &'a Links,
    address: String,
    demo: bool,
    stale_since: Option<Time>,
}

impl Layout<'_> {
    const SECTIONS: [(&'static str, &'static str); 5] = [
        ("/", "Now"),
        ("/builders", "Builders"),
        ("/incidents", "Incidents"),
        ("/flakes", "Flakes"),
        ("/reports", "Reports"),
    ];
}
