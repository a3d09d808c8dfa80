//! The `tag` and `branch` parameters, by which people watch their own builders and their own branch.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use sqlx::PgConnection;
use utoipa::IntoParams;

use super::links::{self, Link, Links};
use super::problem::{Problem, Reply};
use super::visit::App;
use crate::report::builder;
use crate::report::list::Scope;

#[derive(Clone, Default, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Watched {
    /// Only the builders that have any of these tags. Join several by commas, or repeat the parameter.
    #[param(value_type = Option<String>)]
    pub tag: Vec<String>,
    /// Only these branches, given in the same way.
    #[param(value_type = Option<String>)]
    pub branch: Vec<String>,
}

impl FromRequestParts<Arc<App>> for Watched {
    type Rejection = std::convert::Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &Arc<App>) -> Result<Self, Self::Rejection> {
        let values = |name: &str| {
            let pairs =
                url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
            let lists = Vec::from_iter(pairs.filter(|(key, _)| key == name).map(|(_, list)| list));
            let values = lists.iter().flat_map(|list| list.split(',')).map(str::trim);
            values
                .filter(|it| !it.is_empty())
                .map(str::to_owned)
                .collect()
        };
        Ok(Self {
            tag: values("tag"),
            branch: values("branch"),
        })
    }
}

impl Watched {
    /// A tag or branch that nothing has is refused, or a slip of the hand would read as "nothing is broken".
    pub async fn scope(&self, db: &mut PgConnection, links: &Links) -> Reply<Scope> {
        let unknown = builder::unknown_among(db, &self.tag, &self.branch).await?;
        let Some((kind, name)) = unknown else {
            return Ok(Scope::new(db, &self.tag, &self.branch).await?);
        };
        let problem = Problem::not_found(
            format!("No builder has the {kind} {name}"),
            "Tags and branches come from Buildbot.",
        );
        Err(problem.or_see("All builders", links.whole(&links.to("/builders"))))
    }

    /// The same branches, whatever the tags, for an address that names its builder.
    pub fn branches_only(self) -> Self {
        Self {
            tag: Vec::new(),
            ..self
        }
    }

    /// "tagged arm or x86, on main", or nothing.
    pub fn in_words(&self) -> String {
        let part = |word, values: &[String]| {
            (!values.is_empty()).then(|| format!("{word} {}", values.join(" or ")))
        };
        Vec::from_iter(
            part("tagged", &self.tag)
                .into_iter()
                .chain(part("on", &self.branch)),
        )
        .join(", ")
    }

    /// Another address, which may have a query, for the same builders and branches.
    pub fn keep(&self, mut url: String) -> String {
        for (name, values) in [("tag", &self.tag), ("branch", &self.branch)] {
            if !values.is_empty() {
                let joint = if url.contains('?') { '&' } else { '?' };
                url += &format!("{joint}{name}={}", links::value(&values.join(",")));
            }
        }
        url
    }

    /// What a page at `path` says while it is filtered, and where it shows everything.
    pub fn notice(&self, links: &Links, path: &str) -> Option<Link> {
        Some(self.in_words())
            .filter(|it| !it.is_empty())
            .map(|words| Link::new(words, links.to(path)))
    }
}
