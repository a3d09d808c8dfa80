//! GitHub's addresses, which lead to the same change here when only the host is replaced.

use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::Redirect;
use botwatch_domain::PrNumber;
use serde::Deserialize;

use super::links;
use super::problem::{Problem, Reply};
use super::visit::Visit;

const PULL_TABS: [&str; 4] = ["files", "changes", "commits", "checks"];

#[derive(Deserialize)]
pub struct TabPath {
    owner: Option<String>,
    name: Option<String>,
    number: PrNumber,
    tab: String,
}

/// `/owner/name/pull/7/files` or `/pr/7/commits/1a2b3c4`.
pub async fn pull_tab(visit: Visit, Path(path): Path<TabPath>) -> Reply<Redirect> {
    let repo = match path.owner.zip(path.name) {
        Some((owner, name)) => Some(format!("{owner}/{name}")).filter(|it| links::is_repo(it)),
        None => Some(visit.links.repo.to_string()),
    };
    let is_tab = PULL_TABS.contains(&path.tab.split('/').next().unwrap_or_default());
    match repo.filter(|_| is_tab) {
        Some(repo) => Ok(Redirect::to(&visit.links.pull(&repo, path.number).url)),
        None => Err(Problem::of(StatusCode::NOT_FOUND, "")),
    }
}

/// `/owner/name/commit/1a2b3c4`. A SHA needs no repository.
pub async fn commit(visit: Visit, Path((_, _, sha)): Path<(String, String, String)>) -> Redirect {
    Redirect::to(&visit.links.commit(&sha).url)
}
