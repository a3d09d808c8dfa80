//! Every incident, newest first.

use askama::Template;
use axum::extract::Query;
use serde::Serialize;
use utoipa::ToSchema;

use crate::report::incident;
use crate::web::links::Links;
use crate::web::params::{LabelFilter, Paging};
use crate::web::problem::Reply;
use crate::web::scope::Watched;
use crate::web::views::IncidentView;
use crate::web::visit::{Head, Page, Visit};
use crate::web::words;

const TABS: [(&str, &str); 6] = [
    ("", "All"),
    ("real", "Real"),
    ("external", "External"),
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
    #[serde(skip)]
    watched: Watched,
    /// By their first failure, newest first. Those of one fault are together.
    incidents: Vec<IncidentView>,
    older_url: Option<String>,
}

/// Every incident
#[utoipa::path(get, path = "/incidents", operation_id = "incidents", params(LabelFilter, Watched, Paging), responses((status = OK, body = Incidents)))]
pub async fn show(
    visit: Visit,
    watched: Watched,
    Query(only): Query<LabelFilter>,
    Query(Paging { before }): Query<Paging>,
) -> Reply {
    let db = &mut *visit.db().await?;
    let scope = watched.scope(db, &visit.links).await?;
    let list = incident::list(db, &scope, &only.verdict, before, visit.is_api).await?;
    let page = Incidents {
        links: visit.links.clone(),
        verdict: only.joined(","),
        watched,
        incidents: visit.links.each(&list.rows, IncidentView::new),
        older_url: visit.older(list.older),
    };
    visit.show(db, &page).await
}

impl Incidents {
    fn filtered(&self, path: &str, verdict: &str) -> String {
        self.watched.keep(match verdict {
            "" => self.links.to(path),
            _ => self.links.to(format_args!("{path}?verdict={verdict}")),
        })
    }
}

impl Page for Incidents {
    fn head(&self) -> Head {
        let description = "Failures grouped by cause, from the first to the recovery.";
        let feed = (!self.verdict.is_empty() || !self.watched.in_words().is_empty())
            .then(|| self.filtered("/feed.xml", &self.verdict));
        Head::new("Incidents", description)
            .section("/incidents")
            .feed(feed)
    }
}
