//! RSS feeds: one item for an incident, which a changed verdict replaces, and another for its recovery.

pub mod directory;
mod item;
pub mod worker;

use std::cmp::Reverse;

use axum::extract::{Path, Query};
use rss::extension::atom::{self, AtomExtension};
use rss::{Channel, Item};
use sqlx::PgConnection;

use self::item::{EventView, item};
use super::find::{self, PullPath};
use super::params::{LabelFilter, Test};
use super::problem::Reply;
use super::scope::Watched;
use super::visit::{Visit, xml};
use super::words;
use crate::report::events::{self, Event};
use crate::report::list::Scope;
use crate::report::site;

pub async fn tree(visit: Visit, watched: Watched, Query(only): Query<LabelFilter>) -> Reply {
    let (db, links) = (&mut *visit.db().await?, &visit.links);
    let scope = watched.scope(db, links).await?;
    let events = events::of_scope(db, &scope, &only.verdict).await?;
    let title = match watched.in_words() {
        words if words.is_empty() => "All builders".to_owned(),
        words => format!("Builders {words}"),
    };
    show(
        db,
        &visit,
        &title,
        &watched.keep(links.to("/")),
        &events,
        &only,
    )
    .await
}

pub async fn builder(
    visit: Visit,
    Path(slug): Path<String>,
    watched: Watched,
    Query(only): Query<LabelFilter>,
) -> Reply {
    let (db, links) = (&mut *visit.db().await?, &visit.links);
    let builder = find::builder(db, &slug, links).await?;
    let scope = Scope {
        builders: Some(vec![builder.id]),
        ..watched.scope(db, links).await?
    };
    let events = events::of_scope(db, &scope, &only.verdict).await?;
    show(db, &visit, &slug, &links.builder(&slug).url, &events, &only).await
}

pub async fn test(
    visit: Visit,
    Query(Test { name }): Query<Test>,
    Query(only): Query<LabelFilter>,
) -> Reply {
    let (db, links) = (&mut *visit.db().await?, &visit.links);
    let events = events::of_test(db, &name, &only.verdict).await?;
    let events = events.ok_or_else(|| find::never_failed(&name, links))?;
    show(db, &visit, &name, &links.test(&name), &events, &only).await
}

pub async fn pull(
    visit: Visit,
    Path(path): Path<PullPath>,
    Query(only): Query<LabelFilter>,
) -> Reply {
    let (db, links) = (&mut *visit.db().await?, &visit.links);
    let subject = find::pull(db, &path, links).await?;
    let answer = find::answer(db, subject, None, false, links).await?;
    let events = events::of_pull(db, &answer, &only.verdict).await?;
    let change = &answer.subject.change;
    let link = links.change(&change.repo, &change.name);
    let title = format!(
        "{} {}",
        link.text,
        change.title.as_deref().unwrap_or_default()
    );
    show(db, &visit, &title, &link.url, &events, &only).await
}

pub async fn author(
    visit: Visit,
    Path(name): Path<String>,
    Query(only): Query<LabelFilter>,
) -> Reply {
    let (db, links) = (&mut *visit.db().await?, &visit.links);
    let (answers, _) = find::author(db, &name, links).await?;
    let events = events::for_author(db, &answers, &only.verdict).await?;
    show(
        db,
        &visit,
        &format!("Changes by {name}"),
        &links.author(&name).url,
        &events,
        &only,
    )
    .await
}

async fn show(
    db: &mut PgConnection,
    visit: &Visit,
    title: &str,
    page: &str,
    events: &[Event],
    only: &LabelFilter,
) -> Reply {
    let links = visit.links.absolute();
    let mut events: Vec<_> = events.iter().map(|it| EventView::new(it, &links)).collect();
    // Events with one id, such as two causes that begin in one build, are one item.
    events.sort_by(|a, b| (&a.id, a.label).cmp(&(&b.id, b.label)));
    let mut groups: Vec<_> = events.chunk_by(|a, b| a.id == b.id).collect();
    groups.sort_by_key(|group| Reverse(group[0].at));

    let only = match only.joined(", ") {
        labels if labels.is_empty() => labels,
        labels => format!(" ({labels})"),
    };
    let items = groups.into_iter().map(item).collect::<Result<_, _>>()?;
    let title = format!("{}{only}", title.trim_end());
    let about = "New failures, recoveries and changed verdicts.";
    channel(db, visit, &title, about, page, items).await
}

/// `items` come newest first.
async fn channel(
    db: &mut PgConnection,
    visit: &Visit,
    title: &str,
    about: &str,
    page: &str,
    items: Vec<Item>,
) -> Reply {
    let is_demo = site::provenance(db).await?.demo;
    let made_up = if is_demo {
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
        title: words::brief(&format!("botwatch: {title}"), 200),
        link: visit.links.whole(page),
        description: format!("{about}{made_up}"),
        language: Some("en".to_owned()),
        last_build_date: items.first().and_then(|item| item.pub_date.clone()),
        ttl: Some("10".to_owned()),
        atom_ext: Some(AtomExtension { links: vec![own] }),
        items,
        ..Channel::default()
    };
    Ok(xml("application/rss+xml", channel.to_string()))
}
