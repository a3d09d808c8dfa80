//! What is broken now.

use askama::Template;
use botwatch_verdict::State;
use serde::Serialize;
use utoipa::ToSchema;

use super::status::SourceView;
use crate::store::read::{Cursor, Time, builders, incidents, messages, site};
use crate::store::summaries::Mark;
use crate::web::http::Reply;
use crate::web::links::Links;
use crate::web::views::{IncidentView, MessageView};
use crate::web::visit::{Head, Page, Visit};
use crate::web::words;

const BROKEN: i64 = 20;
const OTHERS: i64 = 6;
const REPORTS: i64 = 4;

#[derive(Serialize, ToSchema, Template)]
#[template(path = "home.html")]
pub struct Tree {
    #[serde(skip)]
    links: Links,
    summary: String,
    /// When the newest build finished.
    #[schema(value_type = Option<String>, format = DateTime)]
    newest_at: Option<Time>,
    /// That is over a day ago.
    stale: bool,
    sources: Vec<SourceView>,
    passing: i64,
    failing: i64,
    /// Builders known from mail alone.
    unobserved_builders: i64,
    /// Real or undecided incidents that are not over, widest first and then oldest first.
    broken: Vec<IncidentView>,
    /// Flakes and worker trouble that hold a builder red.
    noise: Vec<IncidentView>,
    /// The latest of those two sorts that are known from mail alone, which never shows a recovery.
    unobserved: Vec<IncidentView>,
    unobserved_noise: Vec<IncidentView>,
    fixed: Vec<IncidentView>,
    reports: Vec<MessageView>,
}

/// What is broken now
#[utoipa::path(get, path = "/tree", operation_id = "tree", responses((status = OK, body = Tree)))]
pub async fn show(visit: Visit) -> Reply {
    let (db, links) = (&mut *visit.db().await?, &visit.links);
    let provenance = site::provenance(db).await?;
    let listed = incidents::tree(db, BROKEN, OTHERS, provenance.newest).await?;
    let mut all = IncidentView::list(
        db,
        &listed.iter().map(|row| row.id).collect::<Vec<_>>(),
        links,
    )
    .await?;
    let mut take = |part: &str| {
        let view = |row: &incidents::Listed| {
            let view = all.swap_remove(all.iter().position(|incident| incident.id == row.id)?);
            Some(IncidentView {
                others: row.others,
                ..view
            })
        };
        listed
            .iter()
            .filter(|row| row.part == part)
            .filter_map(view)
            .collect()
    };
    let census = builders::census(db).await?;
    let reports = messages::reports(db, Cursor::default(), REPORTS).await?;
    let mut tree = Tree {
        links: links.clone(),
        summary: String::new(),
        newest_at: provenance.newest,
        stale: provenance.stale_since().is_some(),
        sources: SourceView::list(db).await?,
        passing: census.passing,
        failing: census.failing,
        unobserved_builders: census.unobserved,
        broken: take("broken"),
        noise: take("noise"),
        unobserved: take("mailed"),
        unobserved_noise: take("mailed_noise"),
        fixed: take("fixed"),
        reports: MessageView::list(db, &reports, links).await?,
    };
    tree.summary = tree.sum_up();
    visit.show_with(provenance, &tree)
}

impl Tree {
    fn open(&self, label: Mark) -> usize {
        self.broken
            .iter()
            .filter(|incident| incident.label == label && incident.is(State::Open))
            .count()
    }

    fn is_empty(&self) -> bool {
        self.passing + self.failing + self.unobserved_builders == 0 && self.reports.is_empty()
    }

    /// Passes are known, so that silence means something.
    fn is_observed(&self) -> bool {
        self.passing + self.failing > 0
    }

    fn is_current(&self) -> bool {
        !self.stale && self.sources.iter().all(|source| source.well)
    }

    fn tone(&self) -> Mark {
        match (self.open(Mark::Real), self.open(Mark::Unknown)) {
            (1.., _) => Mark::Real,
            (0, 0) if self.is_observed() && self.is_current() => Mark::Passed,
            _ => Mark::Unknown,
        }
    }

    fn is_cut(&self) -> bool {
        self.broken.len() as i64 == BROKEN
    }

    fn sum_up(&self) -> String {
        let (real, undecided) = (self.open(Mark::Real), self.open(Mark::Unknown));
        let least = if self.is_cut() { "At least " } else { "" };
        let are = |count| if count == 1 { "is" } else { "are" };
        match (real, undecided) {
            _ if self.is_empty() => "Nothing has been read yet.".to_owned(),
            (0, 0) if !self.is_observed() => {
                "Only mail has been read, so what is broken now is not known.".to_owned()
            }
            (0, 0) if !self.is_current() => {
                "Nothing was broken when builds were last read, but that may be out of date."
                    .to_owned()
            }
            (0, 0) if !self.broken.is_empty() => {
                "Every known break is fixed. Some builders are still catching up.".to_owned()
            }
            (0, 0) => "Nothing is known to be broken.".to_owned(),
            (0, _) => format!(
                "{least}{} {} open, and not yet explained.",
                words::count(undecided, "failure"),
                are(undecided)
            ),
            (_, 0) => format!(
                "{least}{} {} open.",
                words::count(real, "real break"),
                are(real)
            ),
            _ => format!(
                "{least}{} {} open, and {undecided} more {} undecided.",
                words::count(real, "real break"),
                are(real),
                are(undecided)
            ),
        }
    }
}

impl Page for Tree {
    fn head(&self) -> Head {
        Head {
            title: "What is broken now".to_owned(),
            description: self.summary.clone(),
            section: "/",
            feed: None,
        }
    }
}
