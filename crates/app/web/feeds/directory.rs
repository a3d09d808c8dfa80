//! The list of feeds, as a page and as OPML.

use std::collections::BTreeSet;

use askama::Template;
use axum::extract::Query;
use axum::http::header;
use axum::response::IntoResponse;

use crate::store::read::{builders, site};
use crate::web::http::Reply;
use crate::web::links::{Link, Links};
use crate::web::pages::params::Verdicts;
use crate::web::visit::{Head, Page, Visit};
use crate::web::words;

#[derive(Template)]
#[template(path = "feeds.html")]
struct Directory<'a> {
    links: &'a Links,
    tags: BTreeSet<String>,
}

pub async fn show(visit: Visit) -> Reply {
    let db = &mut *visit.db().await?;
    let tags = builders::list(db, None)
        .await?
        .into_iter()
        .flat_map(|builder| builder.tags)
        .collect();
    visit.page(
        site::provenance(db).await?,
        &Directory {
            links: &visit.links,
            tags,
        },
    )
}

impl Page for Directory<'_> {
    fn head(&self) -> Head {
        let description = "RSS for the whole tree, a tag, a builder, a pull request or a test.";
        Head {
            title: "Feeds".to_owned(),
            description: description.to_owned(),
            ..Head::default()
        }
    }
}

#[derive(Template)]
#[template(path = "feeds.opml", escape = "html")]
struct Opml {
    builders: Vec<Link>,
    query: String,
}

/// Every builder's feed, or with `?tag=` those of a tag, for a reader to import.
pub async fn opml(
    visit: Visit,
    Query(super::Tag { tag }): Query<super::Tag>,
    Query(verdicts): Query<Verdicts>,
) -> Reply {
    let mut rows = builders::list(&mut *visit.db().await?, None).await?;
    rows.retain(|row| tag.as_ref().is_none_or(|tag| row.tags.contains(tag)));
    rows.sort_unstable_by(|a, b| a.slug.cmp(&b.slug));
    let links = visit.links.absolute();
    let query = if verdicts.is_any() {
        String::new()
    } else {
        format!("?verdict={}", verdicts.chosen().join(","))
    };
    let opml = Opml {
        builders: rows.iter().map(|row| links.builder(&row.slug)).collect(),
        query,
    }
    .render()?;
    Ok((
        [(header::CONTENT_TYPE, "text/x-opml; charset=utf-8")],
        words::xml_safe(opml),
    )
        .into_response())
}
