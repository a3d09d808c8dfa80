//! RSS feeds: one item for an incident, another for its recovery or a changed verdict.

pub mod directory;
mod events;

use std::cmp::Reverse;

use askama::Template;
use axum::extract::{Path, Query};
use axum::http::header;
use axum::response::IntoResponse;
use rss::extension::atom::{self, AtomExtension};
use rss::{Channel, Guid, Item};
use serde::Deserialize;
use sqlx::PgConnection;

use self::events::Event;
use super::http::{Problem, Reply};
use super::links::Links;
use super::pages::builder;
use super::pages::change::{Change, PullPath};
use super::pages::history::Test;
use super::pages::params::{Verdicts, optional};
use super::visit::Visit;
use super::words;
use crate::store::read::{Cursor, builders, failures, news};
use crate::store::settings::{self, Setting};

/// A feed tells of this many incidents, so that a backfill, which adds older ones, cannot flood a reader.
const INCIDENTS: i64 = 20;
/// Many builders have more to tell between two visits of a reader.
const INCIDENTS_OF_MANY: i64 = 40;
/// An item that tells of more incidents than this only counts the rest.
const IN_ITEM: usize = 5;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Tag {
    #[serde(deserialize_with = "optional")]
    tag: Option<String>,
}

struct Feed {
    title: String,
    page: String,
    events: Vec<Event>,
}

pub async fn tree(
    visit: Visit,
    Query(Tag { tag }): Query<Tag>,
    Query(verdicts): Query<Verdicts>,
) -> Reply {
    let (db, links) = (&mut *visit.db().await?, &visit.links.absolute());
    let Some(tag) = tag else {
        let ids = news::of_tree(db, &verdicts.of_incidents(), INCIDENTS_OF_MANY).await?;
        let events = events::of_incidents(db, &ids, &[], &verdicts, links).await?;
        return Feed {
            title: "All builders".to_owned(),
            page: links.to("/"),
            events,
        }
        .show(db, &visit, &verdicts)
        .await;
    };
    let builders = builders::tagged(db, &tag).await?;
    if builders.is_empty() {
        let problem = Problem::not_found(
            format!("No builder has the tag {tag}"),
            "Tags come from Buildbot.",
        );
        return Err(problem.or_see("All feeds", Some(links.to("/feeds"))));
    }
    let events = of_builders(db, &builders, &verdicts, links).await?;
    Feed {
        title: format!("Builders tagged {tag}"),
        page: links.tag(&tag),
        events,
    }
    .show(db, &visit, &verdicts)
    .await
}

pub async fn builder(
    visit: Visit,
    Path(slug): Path<String>,
    Query(verdicts): Query<Verdicts>,
) -> Reply {
    let (db, links) = (&mut *visit.db().await?, &visit.links.absolute());
    let builder = builder::find(db, &slug, &visit.links).await?;
    let events = of_builders(db, &[builder.id], &verdicts, links).await?;
    Feed {
        page: links.builder(&slug).url,
        title: slug,
        events,
    }
    .show(db, &visit, &verdicts)
    .await
}

async fn of_builders(
    db: &mut PgConnection,
    builders: &[i32],
    verdicts: &Verdicts,
    links: &Links,
) -> Reply<Vec<Event>> {
    let limit = if builders.len() > 1 {
        INCIDENTS_OF_MANY
    } else {
        INCIDENTS
    };
    let ids = news::of_builders(db, builders, &verdicts.of_incidents(), limit).await?;
    events::of_incidents(db, &ids, builders, verdicts, links).await
}

pub async fn test(
    visit: Visit,
    Query(test): Query<Test>,
    Query(verdicts): Query<Verdicts>,
) -> Reply {
    let (db, links) = (&mut *visit.db().await?, &visit.links.absolute());
    if failures::of_test(db, &test.name, Cursor::default(), 1)
        .await?
        .is_empty()
    {
        return Err(test.never_failed(&visit.links));
    }
    let ids = news::of_test(db, &test.name, &verdicts.of_incidents(), INCIDENTS).await?;
    let events = events::of_incidents(db, &ids, &[], &verdicts, links).await?;
    Feed {
        page: links.test(&test.name),
        title: test.name,
        events,
    }
    .show(db, &visit, &verdicts)
    .await
}

pub async fn pull(
    visit: Visit,
    Path(path): Path<PullPath>,
    Query(verdicts): Query<Verdicts>,
) -> Reply {
    let (db, links) = (&mut *visit.db().await?, &visit.links.absolute());
    let subject = path.find(db, links).await?;
    let change = Change::read(db, &subject, links).await?;
    let title = format!(
        "{} {}",
        change.link.text,
        change.title.as_deref().unwrap_or_default()
    );
    Feed {
        title,
        page: change.link.url.clone(),
        events: events::of_change(change, &verdicts),
    }
    .show(db, &visit, &verdicts)
    .await
}

impl Feed {
    async fn show(mut self, db: &mut PgConnection, visit: &Visit, verdicts: &Verdicts) -> Reply {
        // Events with one id, such as two causes that begin in one build, are one item.
        self.events
            .sort_by(|a, b| (&a.id, a.label).cmp(&(&b.id, b.label)));
        let mut groups: Vec<&[Event]> = self.events.chunk_by(|a, b| a.id == b.id).collect();
        groups.sort_by_key(|group| Reverse(group[0].at));

        let only = if verdicts.is_any() {
            String::new()
        } else {
            format!(" ({})", verdicts.chosen().join(", "))
        };
        let made_up = if settings::get(db, Setting::Demo).await?.is_some() {
            " All of this data is made up."
        } else {
            ""
        };
        let own = atom::Link {
            href: visit.address(),
            rel: "self".to_owned(),
            mime_type: Some("application/rss+xml".to_owned()),
            ..atom::Link::default()
        };
        let channel = Channel {
            title: words::brief(&format!("botwatch: {}{only}", self.title.trim_end()), 200),
            link: self.page,
            description: format!("New failures, recoveries and changed verdicts.{made_up}"),
            language: Some("en".to_owned()),
            last_build_date: groups
                .first()
                .and_then(|group| group[0].at)
                .map(|time| time.to_rfc2822()),
            ttl: Some("10".to_owned()),
            atom_ext: Some(AtomExtension { links: vec![own] }),
            items: groups.into_iter().map(item).collect::<Reply<_>>()?,
            ..Channel::default()
        };
        Ok((
            [(header::CONTENT_TYPE, "application/rss+xml; charset=utf-8")],
            words::xml_safe(channel.to_string()),
        )
            .into_response())
    }
}

#[derive(Template)]
#[template(path = "feed_item.html")]
struct Description<'a> {
    events: &'a [Event],
    others: usize,
}

fn item(events: &[Event]) -> Reply<Item> {
    let first = &events[0];
    let more = if events.len() > 1 {
        format!(" (and {} more)", events.len() - 1)
    } else {
        String::new()
    };
    let description = Description {
        events: &events[..events.len().min(IN_ITEM)],
        others: events.len().saturating_sub(IN_ITEM),
    };
    // Some readers take a title for HTML and some for text. Without angle brackets it is text to both.
    let title = words::brief(&format!("{}: {}", first.headline, first.title), 240)
        .replace('<', "‹")
        .replace('>', "›");
    Ok(Item {
        title: Some(title + &more),
        link: Some(first.url.clone()),
        description: Some(description.render()?),
        categories: vec![first.label.as_str().into()],
        guid: Some(Guid {
            value: format!("botwatch:{}", first.id),
            permalink: false,
        }),
        pub_date: first.at.map(|time| time.to_rfc2822()),
        ..Item::default()
    })
}
