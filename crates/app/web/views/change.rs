//! A change, named where another page speaks of it.

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::report::names::NamedChange;
use crate::web::links::Links;

#[derive(Clone, Serialize, ToSchema)]
#[schema(as = Change)]
pub struct ChangeView {
    /// The pull request's number or, with none, the start of the SHA.
    pub text: String,
    pub url: String,
    pub title: Option<String>,
    pub author: Option<String>,
    pub landed_at: Option<DateTime<Utc>>,
}

impl ChangeView {
    pub fn new(change: &NamedChange, links: &Links) -> Self {
        let link = links.change(&change.repo, &change.name);
        Self {
            text: link.text,
            url: link.url,
            title: change.title.clone(),
            author: change.author.clone(),
            landed_at: change.landed_at,
        }
    }
}
