//! Flakes, ranked by the harm that they do.

use askama::Template;
use axum::extract::Query;
use serde::Serialize;
use utoipa::ToSchema;

use crate::report::history::{self, FLAKES_A_PAGE, WINDOW_BUILDS, WINDOW_DAYS};
use crate::web::links::Link;
use crate::web::params::Numbered;
use crate::web::problem::Reply;
use crate::web::scope::Watched;
use crate::web::views::CauseView;
use crate::web::visit::{Head, Page, Visit};
use crate::web::words;

#[derive(Serialize, ToSchema, Template)]
#[template(path = "flakes.html")]
pub struct Flakes {
    #[serde(skip)]
    notice: Option<Link>,
    /// By the builds that they failed in 30 days, and then by innocent pull requests blamed.
    flakes: Vec<CauseView>,
    /// On the first page: the tests that most often failed and then passed within a build.
    retried: Vec<RetriedTest>,
    next_url: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct RetriedTest {
    test: String,
    builds: i64,
    latest: Link,
}

/// Flakes, ranked by the builds that they failed
#[utoipa::path(get, path = "/flakes", operation_id = "flakes", params(Numbered, Watched), responses((status = OK, body = Flakes)))]
pub async fn show(visit: Visit, watched: Watched, Query(place): Query<Numbered>) -> Reply {
    let db = &mut *visit.db().await?;
    let page = place.page();
    let scope = watched.scope(db, &visit.links).await?;
    let (flakes, has_more) = history::flakes(db, &scope, page as _).await?;
    let flakes = visit.links.each(&flakes, CauseView::new);
    let next_url = visit.next(page, has_more);
    let retried = if page == 1 {
        history::retried(db, &scope).await?
    } else {
        Vec::new()
    };
    let retried = visit.links.each(retried, |it, links| RetriedTest {
        latest: links.named_build(&it.latest),
        test: it.test,
        builds: it.builds,
    });
    visit
        .show(
            db,
            &Flakes {
                notice: watched.notice(&visit.links, "/flakes"),
                flakes,
                retried,
                next_url,
            },
        )
        .await
}

impl Page for Flakes {
    fn head(&self) -> Head {
        let description = "Failures that come and go, ranked by the builds that they failed.";
        Head::new("Flakes", description).section("/flakes")
    }
}
