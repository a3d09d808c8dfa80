//! Every incident, newest first.

use askama::Template;
use axum::extract::Query;
use serde::Serialize;
use utoipa::ToSchema;

use super::params::{Paging, Verdicts};
use super::{ROWS, ROWS_READ};
use crate::store::read::incidents;
use crate::web::http::Reply;
use crate::web::links::Links;
use crate::web::views::IncidentView;
use crate::web::visit::{Head, Page, Visit};
use crate::web::words;

const TABS: [(&str, &str); 5] = [
    ("", "All"),
    ("real", "Real"),
    ("unknown", "Unknown"),
    ("flaky", "Flaky"),
    ("infra", "Infra"),
];

#[derive(Serialize, ToSchema, Template)]
#[template(path = "incidents.html")]
pub struct Incidents {
    #[serde(skip)]
    links: Links,
    #[serde(skip)]
    verdict: String,
    /// By their last failure, newest first.
    incidents: Vec<IncidentView>,
    older_url: Option<String>,
}

/// Every incident
#[utoipa::path(get, path = "/incidents", operation_id = "incidents", params(Verdicts, Paging), responses((status = OK, body = Incidents)))]
pub async fn show(
    visit: Visit,
    Query(verdicts): Query<Verdicts>,
    Query(Paging { before }): Query<Paging>,
) -> Reply {
    let db = &mut *visit.db().await?;
    let ids = incidents::list(db, &verdicts.of_incidents(), before, ROWS_READ).await?;
    let mut rows = incidents::by_ids(db, &ids).await?;
    let older_url = visit.older(before.after(&rows, ROWS, |row| row.last_at));
    rows.truncate(ROWS);
    let incidents = IncidentView::of_rows(db, &rows, &visit.links).await?;
    visit
        .show(
            db,
            &Incidents {
                links: visit.links.clone(),
                verdict: verdicts.chosen().join(","),
                incidents,
                older_url,
            },
        )
        .await
}

impl Incidents {
    fn filtered(&self, path: &str, verdict: &str) -> String {
        match verdict {
            "" => self.links.to(path),
            _ => self.links.to(format_args!("{path}?verdict={verdict}")),
        }
    }
}

impl Page for Incidents {
    fn head(&self) -> Head {
        Head {
            title: "Incidents".to_owned(),
            description: "Failures grouped by cause, from the first to the recovery.".to_owned(),
            section: "/incidents",
            feed: (!self.verdict.is_empty()).then(|| self.filtered("/feed.xml", &self.verdict)),
        }
    }
}
