//! Every worker.

use askama::Template;
use axum::extract::Query;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::report::worker::{self, WorkerState, WorkerSummary};
use crate::web::links::Links;
use crate::web::params::optional;
use crate::web::problem::Reply;
use crate::web::views::WorkerView;
use crate::web::visit::{Head, Page, Visit};
use crate::web::words;

const PER_PAGE: usize = 400;

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub struct Filter {
    /// Words that the name or an owner must hold.
    #[serde(deserialize_with = "optional")]
    q: Option<String>,
    page: Option<u16>,
}

#[derive(Serialize, ToSchema, Template)]
#[template(path = "workers.html")]
pub struct Workers {
    #[serde(skip)]
    links: Links,
    #[serde(skip)]
    filter: Filter,
    summary: String,
    /// How many workers there are, whatever the filter.
    total: usize,
    /// Those that are gone or paused come first, and then those with the most trouble of their own.
    workers: Vec<WorkerView>,
    next_url: Option<String>,
}

/// Every worker, with its state and its latest builds
#[utoipa::path(get, path = "/workers", operation_id = "workers", params(Filter),
    responses((status = OK, body = Workers)))]
pub async fn show(visit: Visit, Query(filter): Query<Filter>) -> Reply {
    let db = &mut *visit.db().await?;
    let mut all = worker::list(db).await?;
    let (summary, total) = (sum_up(&all), all.len());
    all.retain(|worker| filter.admits(worker));
    let page = usize::from(filter.page.unwrap_or(1).max(1));
    let next_url = visit.next(page, all.len() > page * PER_PAGE);
    let shown = all.into_iter().skip((page - 1) * PER_PAGE).take(PER_PAGE);
    let page = Workers {
        links: visit.links.clone(),
        filter,
        summary,
        total,
        workers: visit.links.each(shown, WorkerView::new),
        next_url,
    };
    visit.show(db, &page).await
}

fn sum_up(workers: &[WorkerSummary]) -> String {
    let mut states: Vec<WorkerState> = workers.iter().map(|it| it.presence.state).collect();
    states.sort_unstable();
    let count = |alike: &[WorkerState]| format!(", {} {}", alike.len(), alike[0].in_words());
    let counts = String::from_iter(states.chunk_by(|a, b| a == b).map(count));
    format!("{}{counts}.", words::count(workers.len(), "worker"))
}

impl Filter {
    fn admits(&self, worker: &WorkerSummary) -> bool {
        let names = worker.presence.owners.iter().chain([&worker.name]);
        let names = Vec::from_iter(names.map(|name| name.to_lowercase())).join(" ");
        let words = self.q.as_deref().unwrap_or_default().to_lowercase();
        words.split_whitespace().all(|word| names.contains(word))
    }
}

impl Page for Workers {
    fn head(&self) -> Head {
        Head::new("Workers", &self.summary).section("/builders")
    }
}
