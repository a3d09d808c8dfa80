//! A person's report, or another message that was kept.

use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;

use super::{FailureView, Standing, VerdictView};
use crate::store::read::Time;
use crate::store::read::messages::{self, Message, Reported};
use crate::web::links::{self, Link, Links};

#[derive(Serialize, ToSchema)]
#[schema(as = Message)]
pub struct MessageView {
    /// `report`, `notification`, `unrecognised` or `other`.
    pub role: String,
    pub subject: String,
    pub author: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub sent_at: Option<Time>,
    pub url: String,
    /// Where it was posted.
    pub original_url: Option<String>,
    pub pr: Option<Link>,
    /// For a report on a pull request: what the person's word comes to.
    pub verdict: Option<VerdictView>,
    /// What a report shows.
    pub failures: Vec<FailureView>,
    pub reproducer: Option<ReproducerView>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Reproducer)]
pub struct ReproducerView {
    pub command: Option<String>,
    /// Absent if it is over 8,000 characters.
    pub input: Option<String>,
    /// Downloads the input.
    pub url: Option<String>,
}

impl MessageView {
    /// In the order of `keys`.
    pub async fn list(
        db: &mut PgConnection,
        keys: &[i64],
        links: &Links,
    ) -> sqlx::Result<Vec<Self>> {
        let rows = messages::by_keys(db, keys).await?;
        let failures = messages::failures(db, keys).await?;
        Ok(rows
            .iter()
            .map(|row| Self::new(row, &failures, links))
            .collect())
    }

    pub fn new(row: &Message, failures: &[Reported], links: &Links) -> Self {
        let url = links.message(row.key);
        let repo = row.repo.as_deref().unwrap_or_default();
        let failures = failures.iter().filter(|failure| failure.key == row.key);
        let standing = Standing::sum_up(
            failures
                .clone()
                .map(|failure| Standing::overall(failure.judgement.as_deref())),
        );
        let reproducer = (row.has_input || row.command.is_some()).then(|| ReproducerView {
            command: row.command.clone(),
            input: row.input.clone(),
            url: row.has_input.then(|| format!("{url}/reproducer")),
        });
        Self {
            role: row.role.clone(),
            subject: if row.subject.is_empty() {
                "(no subject)".to_owned()
            } else {
                row.subject.clone()
            },
            author: row.author.clone(),
            sent_at: row.sent_at,
            original_url: row.url.as_deref().and_then(links::outside),
            pr: row.pr.map(|pr| links.pull(repo, pr)),
            verdict: row
                .pr
                .and(standing)
                .map(|standing| VerdictView::new(standing.current, repo, links)),
            failures: failures
                .map(|failure| FailureView::new(failure.detail.0.clone(), Some(&url), links))
                .collect(),
            reproducer,
            url,
        }
    }

    pub fn who(&self) -> &str {
        self.author.as_deref().unwrap_or("Someone")
    }
}
