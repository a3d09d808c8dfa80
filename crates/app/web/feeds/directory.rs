//! The list of feeds, as a page and as OPML.

use std::collections::BTreeSet;

use askama::Template;
use axum::extract::Query;

use crate::report::{builder, site};
use crate::web::links::{Link, Links};
use crate::web::params::LabelFilter;
use crate::web::problem::Reply;
use crate::web::scope::Watched;
use crate::web::visit::{Head, Page, Visit, xml};

#[derive(Template)]
#[template(path = "feeds.html")]
struct Directory<'a> {
    links: &'a Links,
    tags: BTreeSet<String>,
}

pub async fn show(visit: Visit) -> Reply {
    let db = &mut *visit.db().await?;
    let builders = builder::list(db, None).await?.into_iter();
    let page = Directory {
        links: &visit.links,
        tags: builders.flat_map(|builder| builder.tags).collect(),
    };
    visit.page(site::provenance(db).await?, &page)
}

impl Page for Directory<'_> {
    fn head(&self) -> Head {
        let description = "RSS for the whole tree, a tag, a builder, a pull request or a test.";
        Head::new("Feeds", description)
    }
}

#[derive(Template)]
#[template(path = "feeds.opml", escape = "html")]
struct Opml {
    builders: Vec<Link>,
    query: String,
}

/// Every builder's feed, or those of some tags and branches, for a reader to import.
pub async fn opml(visit: Visit, watched: Watched, Query(only): Query<LabelFilter>) -> Reply {
    let db = &mut *visit.db().await?;
    let scope = watched.scope(db, &visit.links).await?;
    let mut rows = builder::within(builder::list(db, None).await?, &scope);
    rows.sort_unstable_by(|a, b| a.slug.cmp(&b.slug));
    let links = visit.links.absolute();
    let opml = Opml {
        builders: rows.iter().map(|row| links.builder(&row.slug)).collect(),
        query: watched.branches_only().keep(match only.joined(",") {
            labels if labels.is_empty() => labels,
            labels => format!("?verdict={labels}"),
        }),
    };
    Ok(xml("text/x-opml", opml.render()?))
}
