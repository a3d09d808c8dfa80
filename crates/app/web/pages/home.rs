//! What is broken now.

use askama::Template;
use axum::extract::Query;
use botwatch_domain::Label;
use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::report::tree::{self, Section, TreeAnswer};
use crate::web::links::Links;
use crate::web::params::Numbered;
use crate::web::problem::Reply;
use crate::web::scope::Watched;
use crate::web::views::{IncidentView, MessageView, SourceView};
use crate::web::visit::{Head, Page, Visit};
use crate::web::words;

#[derive(Serialize, ToSchema, Template)]
#[template(path = "home.html")]
pub struct Tree {
    #[serde(skip)]
    links: Links,
    #[serde(skip)]
    answer: TreeAnswer,
    #[serde(skip)]
    watched: Watched,
    summary: String,
    /// When the newest build finished.
    newest_at: Option<DateTime<Utc>>,
    /// That is over a day ago.
    stale: bool,
    sources: Vec<SourceView>,
    passing: i64,
    failing: i64,
    offline: i64,
    /// Builders known from mail alone, or whose newest builds gave no result.
    unobserved_builders: i64,
    /// Real, external or undecided incidents that are not over, one for each fault. Those that began in the last week
    /// come first, then those that are fixed, and last the standing ones, each newest first.
    broken: Vec<IncidentView>,
    /// Where `broken` goes on.
    next_url: Option<String>,
    /// Flakes and worker trouble that hold a builder red.
    noise: Vec<IncidentView>,
    /// The latest of those two sorts that are known from mail alone, which never shows a recovery.
    unobserved: Vec<IncidentView>,
    unobserved_noise: Vec<IncidentView>,
    fixed: Vec<IncidentView>,
    /// The latest breaks that ended because their tests were disabled.
    disabled: Vec<IncidentView>,
    reports: Vec<MessageView>,
}

/// What is broken now
#[utoipa::path(get, path = "/tree", operation_id = "tree", params(Watched, Numbered), responses((status = OK, body = Tree)))]
pub async fn show(visit: Visit, watched: Watched, Query(place): Query<Numbered>) -> Reply {
    let (db, links) = (&mut *visit.db().await?, &visit.links);
    let scope = watched.scope(db, links).await?;
    let answer = tree::answer(db, &scope, place.page()).await?;
    let section = |section| links.each(answer.section(section), IncidentView::new);
    let page = Tree {
        links: links.clone(),
        summary: sum_up(&answer),
        newest_at: answer.provenance.newest,
        stale: answer.provenance.stale_since().is_some(),
        sources: answer.sources.iter().map(SourceView::from).collect(),
        passing: answer.census.passing,
        failing: answer.census.failing,
        offline: answer.census.offline,
        unobserved_builders: answer.census.unobserved,
        broken: section(Section::Broken),
        next_url: visit.next(place.page(), answer.more_broken),
        noise: section(Section::Noise),
        unobserved: section(Section::MailedBroken),
        unobserved_noise: section(Section::MailedNoise),
        fixed: section(Section::Fixed),
        disabled: section(Section::Disabled),
        reports: links.each(&answer.reports, MessageView::new),
        answer,
        watched,
    };
    visit.show_with(page.answer.provenance, &page)
}

fn sum_up(tree: &TreeAnswer) -> String {
    let real = tree.open(Label::Real) + tree.open(Label::External);
    let undecided = tree.open(Label::Unknown);
    let are = |count| if count == 1 { "is" } else { "are" };
    let open = |count, noun| format!("{} {} open", words::count(count, noun), are(count));
    match (real, undecided) {
        _ if tree.is_empty() => "Nothing has been read yet.".to_owned(),
        (0, 0) if !tree.is_observed() => {
            "Only mail has been read, so what is broken now is not known.".to_owned()
        }
        (0, 0) if !tree.is_current() => {
            "Nothing was broken when builds were last read, but that may be out of date.".to_owned()
        }
        (0, 0) if tree.section(Section::Broken).next().is_some() => {
            let mut broken = tree.section(Section::Broken);
            let how = match broken.any(|it| it.stored.detail.disabled.is_some()) {
                true => "fixed, or its test is disabled",
                false => "fixed",
            };
            format!("Every known break is {how}. Some builders are still catching up.")
        }
        (0, 0) => "Nothing is known to be broken.".to_owned(),
        (0, _) => format!("{}, and not yet explained.", open(undecided, "failure")),
        (_, 0) => format!("{}.", open(real, "real break")),
        _ => {
            let (real, are) = (open(real, "real break"), are(undecided));
            format!("{real}, and {undecided} more {are} undecided.")
        }
    }
}

impl Tree {
    /// Another page, for the same builders and branches.
    fn to(&self, path: &str) -> String {
        self.watched.keep(self.links.to(path))
    }
}

impl Page for Tree {
    fn head(&self) -> Head {
        let feed = (!self.watched.in_words().is_empty()).then(|| self.to("/feed.xml"));
        Head::new("What is broken now", &self.summary)
            .section("/")
            .feed(feed)
    }
}
