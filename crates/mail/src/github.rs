//! Messages from GitHub's API.

use chrono::{DateTime, Utc};

use crate::{Content, Message, Thread, Via, body, identity, text};

/// Each kind has ids of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GitHubKind {
    /// The opening post of an issue or a pull request.
    Issue,
    IssueComment,
    ReviewComment,
}

/// A comment or an issue, as the API describes it.
#[derive(Debug, Clone, Copy)]
pub struct GitHubItem<'a> {
    pub kind: GitHubKind,
    pub id: u64,
    /// `owner/name`
    pub repo: &'a str,
    pub number: u32,
    pub is_pull: bool,
    /// Comments come without one.
    pub title: Option<&'a str>,
    /// `None` for a deleted account.
    pub user: Option<&'a str>,
    pub body: &'a str,
    pub html_url: &'a str,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
}

impl Message {
    pub fn from_github(item: GitHubItem) -> Self {
        let title = item.title.map(text::one_line);
        let thread = Thread::new(item.repo, item.number, item.is_pull).map(|thread| Thread {
            title: title.clone(),
            ..thread
        });
        let author = item.user.map(text::name);
        let text = text::clean(item.body.into());
        let content = match item.kind {
            GitHubKind::Issue if item.is_pull => Content::Opened {
                description: text::trim_lines(&text).to_owned(),
                files: Vec::new(),
            },
            _ => body::comment(&text),
        };
        let kind: &[u8] = match item.kind {
            GitHubKind::Issue => b"issue",
            GitHubKind::IssueComment => b"issue comment",
            GitHubKind::ReviewComment => b"review comment",
        };
        let url = text::one_line(item.html_url);
        Self {
            key: identity::hash(&[
                kind,
                item.repo.to_ascii_lowercase().as_bytes(),
                &item.id.to_le_bytes(),
            ]),
            twin: identity::twin(thread.as_ref(), author.as_deref(), &content),
            via: Via::GitHub,
            date: Some(item.created_at),
            edited: Some(item.updated_at),
            subject: title
                .unwrap_or_else(|| format!("Comment on {}#{}", text::name(item.repo), item.number)),
            sender: None,
            author,
            thread,
            url: (url.starts_with("https://") || url.starts_with("http://")).then_some(url),
            content,
        }
    }
}
