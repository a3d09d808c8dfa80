//! People's crash reports, newest first.

use askama::Template;
use axum::extract::Query;
use serde::Serialize;
use utoipa::ToSchema;

use super::params::Paging;
use super::{ROWS, ROWS_READ};
use crate::store::read::messages;
use crate::web::http::Reply;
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
    let keys = messages::reports(db, before, ROWS_READ).await?;
    let mut reports = MessageView::list(db, &keys, &visit.links).await?;
    let older_url =
        visit.older(before.after(&reports, ROWS, |report| report.sent_at.unwrap_or_default()));
    reports.truncate(ROWS);
    visit.show(db, &Reports { reports, older_url }).await
}

impl Page for Reports {
    fn head(&self) -> Head {
        let description = "Crashes that people reported in comments, reviews and issues.";
        Head {
            title: "Reports".to_owned(),
            description: description.to_owned(),
            section: "/reports",
            feed: None,
        }
    }
}
