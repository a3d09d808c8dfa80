//! People's crash reports, newest first.

use askama::Template;
use axum::extract::Query;
use serde::Serialize;
use utoipa::ToSchema;

use crate::report::message;
use crate::web::params::Paging;
use crate::web::problem::Reply;
use crate::web::views::MessageView;
use crate::web::visit::{Head, Page, Visit};
use crate::web::words;

#[derive(Serialize, ToSchema, Template)]
#[template(path = "reports.html")]
pub struct Reports {
    /// Newest first. Undated ones come last.
    reports: Vec<MessageView>,
    older_url: Option<String>,
}

/// People's crash reports
#[utoipa::path(get, path = "/reports", operation_id = "reports", params(Paging), responses((status = OK, body = Reports)))]
pub async fn show(visit: Visit, Query(Paging { before }): Query<Paging>) -> Reply {
    let db = &mut *visit.db().await?;
    let list = message::reports(db, before).await?;
    let reports = visit.links.each(&list.rows, MessageView::new);
    let older_url = visit.older(list.older);
    visit.show(db, &Reports { reports, older_url }).await
}

impl Page for Reports {
    fn head(&self) -> Head {
        let description = "Crashes that people reported in comments, reviews and issues.";
        Head::new("Reports", description).section("/reports")
    }
}
