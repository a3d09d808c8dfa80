//! The tests that were disabled instead of fixed.

use askama::Template;
use axum::extract::Query;
use botwatch_domain::Attendance;
use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::report::disabled;
use crate::web::links::Link;
use crate::web::params::Numbered;
use crate::web::problem::Reply;
use crate::web::scope::Watched;
use crate::web::views::IncidentView;
use crate::web::visit::{Head, Page, Visit};
use crate::web::words;

#[derive(Serialize, ToSchema, Template)]
#[template(path = "disabled.html")]
pub struct DisabledTests {
    #[serde(skip)]
    notice: Option<Link>,
    /// Newest first.
    tests: Vec<DisabledTest>,
    next_url: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct DisabledTest {
    /// Its name, and its history.
    test: Link,
    how: Attendance,
    /// The first build that did not run it, and when that build started.
    build: Link,
    since: DateTime<Utc>,
    /// How many builders were seen to stop running it, and have not been seen to run it since.
    builders: i64,
    /// The incident that it had failed in, which names the culprit and who disabled the test.
    incident: IncidentView,
}

/// Tests that were disabled while they failed, and have not been seen to run since
#[utoipa::path(get, path = "/disabled", operation_id = "disabled", params(Numbered, Watched), responses((status = OK, body = DisabledTests)))]
pub async fn show(visit: Visit, watched: Watched, Query(place): Query<Numbered>) -> Reply {
    let (db, links) = (&mut *visit.db().await?, &visit.links);
    let scope = watched.scope(db, links).await?;
    let list = disabled::list(db, &scope, place.page()).await?;
    let page = DisabledTests {
        notice: watched.notice(links, "/disabled"),
        tests: links.each(&list.rows, |(it, incident), links| DisabledTest {
            test: Link::new(&it.test, links.test(&it.test)),
            how: it.attendance,
            build: links.named_build(&it.build),
            since: it.at,
            builders: it.builders,
            incident: IncidentView::new(incident, links),
        }),
        next_url: visit.next(place.page(), list.more),
    };
    visit.show(db, &page).await
}

impl Page for DisabledTests {
    fn head(&self) -> Head {
        let description = "Tests that stopped failing because they no longer run.";
        Head::new("Disabled tests", description).section("/incidents")
    }
}
