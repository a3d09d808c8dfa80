//! Flakes, ranked by the harm that they do.

use askama::Template;
use axum::extract::Query;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::store::read::{builders, failures};
use crate::store::summaries::{WINDOW_BUILDS, WINDOW_DAYS};
use crate::web::http::Reply;
use crate::web::views::CauseView;
use crate::web::visit::{Head, Page, Visit};
use crate::web::words;

const PER_PAGE: i64 = 50;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Place {
    page: Option<u16>,
}

#[derive(Serialize, ToSchema, Template)]
#[template(path = "flakes.html")]
pub struct Flakes {
    /// By innocent pull requests blamed, then by failures.
    flakes: Vec<CauseView>,
    next_url: Option<String>,
}

/// Flakes, ranked by innocent pull requests blamed
#[utoipa::path(get, path = "/flakes", operation_id = "flakes", params(Place), responses((status = OK, body = Flakes)))]
pub async fn show(visit: Visit, Query(place): Query<Place>) -> Reply {
    let db = &mut *visit.db().await?;
    let page = i64::from(place.page.unwrap_or(1).max(1));
    let mut rows = builders::flakes(db, WINDOW_DAYS, (page - 1) * PER_PAGE, PER_PAGE + 1).await?;
    let next_url =
        (rows.len() as i64 > PER_PAGE).then(|| visit.with("page", Some(&(page + 1).to_string())));
    rows.truncate(PER_PAGE as usize);
    let sightings = failures::sightings(
        db,
        &rows.iter().map(|row| row.failure_id).collect::<Vec<_>>(),
    )
    .await?;
    let flakes = rows
        .iter()
        .filter_map(|row| CauseView::new(row, &sightings, &visit.links))
        .collect();
    visit.show(db, &Flakes { flakes, next_url }).await
}

impl Page for Flakes {
    fn head(&self) -> Head {
        let description =
            "Failures that come and go, ranked by the innocent pull requests blamed for them.";
        Head {
            title: "Flakes".to_owned(),
            description: description.to_owned(),
            section: "/flakes",
            feed: None,
        }
    }
}
