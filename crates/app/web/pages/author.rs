//! One person's latest changes.

use askama::Template;
use axum::extract::Path;
use botwatch_domain::Mark;
use serde::Serialize;
use utoipa::ToSchema;

use super::change::wording;
use crate::report::author::CHANGES;
use crate::report::change::ChangeAnswer;
use crate::web::links::Links;
use crate::web::problem::{ProblemBody, Reply};
use crate::web::views::{ChangeView, VerdictView};
use crate::web::visit::{Head, Page, Visit};
use crate::web::{find, words};

#[derive(Serialize, ToSchema, Template)]
#[template(path = "author.html")]
#[schema(as = Author)]
pub struct AuthorPage {
    name: String,
    feed_url: String,
    /// The latest 15, newest first, and then any older change whose break is open or was seen in the last week.
    changes: Vec<AuthoredChange>,
    more_changes: bool,
}

#[derive(Serialize, ToSchema)]
pub struct AuthoredChange {
    /// The pull request's.
    number: Option<i32>,
    #[serde(flatten)]
    change: ChangeView,
    summary: String,
    /// Absent if no failure is known.
    verdict: Option<VerdictView>,
    from_mail: bool,
    /// How many builders have built it, and how many have or will.
    built_by: usize,
    builders: usize,
    #[serde(skip)]
    tone: Mark,
}

/// A person's latest changes, with their verdicts
#[utoipa::path(get, path = "/authors/{name}", operation_id = "author",
    params(("name" = String, Path, description = "A login, or a commit's author without the address")),
    responses((status = OK, body = AuthorPage), (status = NOT_FOUND, body = ProblemBody)))]
pub async fn show(visit: Visit, Path(name): Path<String>) -> Reply {
    let (db, links) = (&mut *visit.db().await?, &visit.links);
    let (answers, more_changes) = find::author(db, &name, links).await?;
    let page = AuthorPage {
        feed_url: format!("{}/feed.xml", links.author(&name).url),
        changes: links.each(&answers, AuthoredChange::new),
        name,
        more_changes,
    };
    visit.show(db, &page).await
}

impl AuthoredChange {
    fn new(answer: &ChangeAnswer, links: &Links) -> Self {
        let change = &answer.subject.change;
        Self {
            number: answer.subject.pr.map(|number| number.0),
            change: ChangeView::new(change, links),
            summary: wording::summary(answer, links),
            verdict: answer
                .verdict
                .as_ref()
                .map(|it| VerdictView::new(it, &change.repo, links)),
            from_mail: answer.is_from_mail(),
            built_by: answer.have_built().len(),
            builders: answer.builders(),
            tone: answer.mark(),
        }
    }
}

impl Page for AuthorPage {
    fn head(&self) -> Head {
        Head::new(
            &self.name,
            format!(
                "The latest changes by {}, and what builders made of them.",
                self.name
            ),
        )
        .feed(Some(self.feed_url.clone()))
    }
}
