//! A change, named where another page speaks of it.

use botwatch_verdict::ChangeId;
use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;

use crate::store::read::Time;
use crate::store::read::changes::{self, Commit, Pull};
use crate::web::links::{Link, Links};

#[derive(Clone, Serialize, ToSchema)]
#[schema(as = Change)]
pub struct ChangeView {
    /// The pull request's number or, with none, the start of the SHA.
    pub text: String,
    pub url: String,
    pub title: Option<String>,
    pub author: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub landed_at: Option<Time>,
}

impl ChangeView {
    pub fn new(
        link: Link,
        title: Option<&str>,
        author: Option<&str>,
        landed_at: Option<Time>,
    ) -> Self {
        // A commit's title ends in its pull request's number, and its author in an address.
        let title = title.map(|title| {
            title
                .strip_suffix(&format!(" ({})", link.text))
                .unwrap_or(title)
        });
        let author = author.map(|author| author.split_once(" <").map_or(author, |(name, _)| name));
        Self {
            text: link.text,
            url: link.url,
            title: title.map(str::to_owned),
            author: author.map(str::to_owned),
            landed_at,
        }
    }

    pub fn of_commit(commit: &Commit, links: &Links) -> Self {
        let link = commit.pr.map_or_else(
            || links.commit(&commit.sha),
            |pr| links.pull(&commit.repo, pr),
        );
        Self::new(
            link,
            Some(&commit.title),
            Some(&commit.author),
            commit.landed_at,
        )
    }

    pub fn of_pull(pull: &Pull, links: &Links) -> Self {
        Self::new(
            links.pull(&pull.repo, pull.number),
            pull.title.as_deref(),
            pull.author.as_deref(),
            None,
        )
    }
}

/// The titles and authors of the changes that a page names, read at once.
#[derive(Default)]
pub struct Titles {
    commits: Vec<Commit>,
    pulls: Vec<Pull>,
}

impl Titles {
    pub async fn read(db: &mut PgConnection, named: &[&ChangeId]) -> sqlx::Result<Self> {
        let shas: Vec<&str> = named
            .iter()
            .filter_map(|change| change.sha.as_deref())
            .collect();
        let unlanded = named.iter().filter(|change| change.sha.is_none());
        let numbers: Vec<i32> = unlanded
            .filter_map(|change| change.pr?.try_into().ok())
            .collect();
        Ok(Self {
            commits: changes::commits(db, &shas, None).await?,
            pulls: changes::pulls(db, &numbers).await?,
        })
    }

    pub fn view(&self, repo: &str, change: &ChangeId, links: &Links) -> Option<ChangeView> {
        let commit = change.sha.as_ref().and_then(|sha| {
            self.commits
                .iter()
                .find(|commit| commit.sha.starts_with(sha))
        });
        let is_it =
            |pull: &&Pull| pull.repo == repo && u32::try_from(pull.number).ok() == change.pr;
        match (commit, self.pulls.iter().find(is_it)) {
            (Some(commit), _) => Some(ChangeView::of_commit(commit, links)),
            (None, Some(pull)) => Some(ChangeView::of_pull(pull, links)),
            (None, None) => Some(ChangeView::new(
                links.change(repo, change)?,
                None,
                None,
                None,
            )),
        }
    }
}
