//! Commit mail.

use chrono::{DateTime, Utc};

use crate::letter::Letter;
use crate::text;
use crate::thread::is_repo;

/// Stands between the lists of files and the diff.
pub const RULE: &str =
    "################################################################################";
const MAX_COMMIT_MESSAGE_BYTES: usize = 64 << 10;

/// A commit that landed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Commit {
    /// `owner/name` on GitHub, in lower case.
    pub repo: Option<String>,
    /// In lower case.
    pub sha: String,
    /// Commit mail names none: it is `None`, or [`Commit::SIDE_BRANCH`] on a branch list.
    pub branch: Option<String>,
    /// A name, with no address.
    pub author: String,
    pub landed_at: Option<DateTime<Utc>>,
    pub message: String,
    pub files: Vec<String>,
}

impl Commit {
    /// Stands for a branch of which mail says only that it is not the main one. Git allows no such name.
    pub const SIDE_BRANCH: &str = "another branch";

    /// A commit as any source describes it, with its strings made fit to store.
    /// `author` may be `Name <address>`.
    pub fn new<'a>(
        sha: &str,
        author: &str,
        message: &str,
        files: impl Iterator<Item = &'a str>,
    ) -> Self {
        let message = &message[..message.floor_char_boundary(MAX_COMMIT_MESSAGE_BYTES)];
        let name = author
            .split(['<', '@'])
            .find(|part| !part.trim().is_empty());
        Self {
            repo: None,
            sha: text::name(sha).to_ascii_lowercase(),
            branch: None,
            author: text::name(name.unwrap_or_default()),
            landed_at: None,
            message: text::clean(message.trim().into()).into_owned(),
            files: text::paths(files.filter(|path| !path.contains('\0'))),
        }
    }

    /// The `owner/name` in a GitHub URL, such as a commit's page or a clone address.
    pub fn repo_of(url: &str) -> Option<String> {
        let mut parts = url
            .split_once("github.com")?
            .1
            .strip_prefix(['/', ':'])?
            .split('/');
        let repo = format!(
            "{}/{}",
            parts.next()?,
            parts.next()?.trim_end_matches(".git")
        );
        is_repo(&repo).then(|| repo.to_ascii_lowercase())
    }

    pub fn url(&self) -> Option<String> {
        Some(format!(
            "https://github.com/{}/commit/{}",
            self.repo.as_ref()?,
            self.sha
        ))
    }

    pub(crate) fn read(body: &str, letter: &Letter) -> Option<Self> {
        if !body.starts_with("Author: ") {
            return None;
        }
        let (fields, rest) = body.split_once("\nLOG:")?;
        let field = |name| {
            fields
                .lines()
                .find_map(|line| line.strip_prefix(name))
                .map(str::trim)
        };
        let sha = field("New Revision:").filter(|sha| {
            matches!(sha.len(), 40 | 64) && sha.bytes().all(|b| b.is_ascii_hexdigit())
        })?;

        let diff = memchr::memmem::find(rest.as_bytes(), RULE.as_bytes());
        let rest = &rest[..diff.unwrap_or(rest.len())];
        let (message, lists) = rest.rsplit_once("\nAdded:").unwrap_or((rest, ""));
        let files = lists
            .lines()
            .filter(|line| line.starts_with([' ', '\t']))
            .map(str::trim);
        let date = field("Date:").and_then(|date| DateTime::parse_from_rfc3339(date).ok());
        Some(Self {
            repo: field("URL:").and_then(Self::repo_of),
            branch: letter
                .subject
                .contains("-branch-commits]")
                .then(|| Self::SIDE_BRANCH.to_owned()),
            landed_at: date.map(|date| date.to_utc()).or(letter.date),
            ..Self::new(sha, field("Author:")?, message, files)
        })
    }
}
