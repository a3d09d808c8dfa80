//! A worker's feed, for its owner: it is gone, it is back, or it alone fails.

use std::cmp::Reverse;

use axum::extract::Path;
use botwatch_domain::Label;
use rss::{Guid, Item};

use super::channel;
use super::item::plain;
use crate::report::{Time, worker};
use crate::web::problem::Reply;
use crate::web::views::LoneCauseView;
use crate::web::visit::Visit;
use crate::web::{find, links};

/// Something that happened to the worker.
struct Happening {
    /// Readers remember these ids, so their form must never change.
    id: String,
    at: Time,
    title: String,
    /// It holds no stranger's text, so it needs no escaping.
    description: String,
    url: String,
}

pub async fn show(visit: Visit, Path(name): Path<String>) -> Reply {
    let (db, links) = (&mut *visit.db().await?, &visit.links.absolute());
    let answer = find::worker(db, &name, links).await?;
    let page = links.worker(&name).url;
    let mut happenings = Vec::new();
    for event in worker::events(db, &name).await? {
        let (word, description) = match event.is_gone {
            true => ("offline", "Its master says that it is not connected."),
            false => ("back", "It has connected to its master again."),
        };
        happenings.push(Happening {
            id: format!("{word}/{}", event.at.timestamp()),
            at: event.at,
            title: format!("Worker {name} is {word}"),
            description: description.to_owned(),
            url: page.clone(),
        });
    }
    for (cause, latest) in &answer.alone.rows {
        let view = LoneCauseView::new(cause, latest, links);
        happenings.push(Happening {
            id: format!("alone/{}/{}", links::segment(&cause.builder), cause.cause),
            at: cause.found_at,
            title: format!("Only {name} fails on {}: {}", cause.builder, latest.title),
            description: format!("It failed {}.", view.counts()),
            url: view.latest.history_url,
        });
    }
    happenings.sort_by_key(|happening| Reverse(happening.at));

    let item = |happening: Happening| Item {
        title: Some(plain(&happening.title)),
        link: Some(happening.url),
        description: Some(happening.description),
        categories: vec![Label::Infra.as_str().into()],
        guid: Some(Guid {
            value: format!("botwatch:worker/{}/{}", links::segment(&name), happening.id),
            permalink: false,
        }),
        pub_date: Some(happening.at.to_rfc2822()),
        ..Item::default()
    };
    let items = happenings.into_iter().map(item).collect();
    let about = "When it goes offline or comes back, and what fails on it alone.";
    channel(db, &visit, &format!("Worker {name}"), about, &page, items).await
}
