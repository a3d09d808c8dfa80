//! A person's report, or another message that was kept.

use botwatch_domain::Role;
use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::failure::FailureView;
use super::verdict::VerdictView;
use crate::report::message::Message;
use crate::web::links::{self, Link, Links};
use crate::web::words;

#[derive(Serialize, ToSchema)]
#[schema(as = Message)]
pub struct MessageView {
    pub role: Role,
    pub subject: String,
    pub author: Option<String>,
    pub sent_at: Option<DateTime<Utc>>,
    pub url: String,
    /// Where it was posted.
    pub original_url: Option<String>,
    pub pr: Option<Link>,
    /// For a report on a pull request: what the person's word comes to.
    pub verdict: Option<VerdictView>,
    /// Why it does not count against that pull request, if it does not.
    pub history: Option<String>,
    /// What a report shows.
    pub failures: Vec<FailureView>,
    /// How many further failures it shows.
    pub more_failures: usize,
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
    pub fn new(message: &Message, links: &Links) -> Self {
        let row = &message.stored;
        let url = links.message(row.key);
        let repo = row.repo.as_deref().unwrap_or_default();
        let verdicts = message.verdicts.as_ref();
        let reproducer = (row.has_input || row.command.is_some()).then(|| ReproducerView {
            command: row.command.clone(),
            input: row.input.clone(),
            url: row.has_input.then(|| format!("{url}/reproducer")),
        });
        Self {
            role: row.role,
            subject: if row.subject.is_empty() {
                "(no subject)".to_owned()
            } else {
                row.subject.clone()
            },
            author: row.author.clone(),
            sent_at: row.sent_at,
            original_url: row.url.as_deref().and_then(links::outside),
            pr: row.pr.map(|pr| links.pull(repo, pr)),
            verdict: verdicts.map(|it| VerdictView::new(&it.current, repo, links)),
            history: verdicts
                .filter(|it| it.current.is_history())
                .map(|it| it.current.reasons[0].text.clone()),
            failures: links.each(&message.failures, FailureView::new),
            more_failures: message.more_failures,
            reproducer,
            url,
        }
    }

    pub fn who(&self) -> &str {
        words::who(self.author.as_deref())
    }

    pub fn is_report(&self) -> bool {
        self.role == Role::Report
    }
}
