//! The pull request or issue that a message belongs to.

use botwatch_profile::Profile;

use crate::letter::Letter;
use crate::text::{self, regex};

pub const GITHUB: &str = "https://github.com/";

/// The line with which the mailer opens an inline review, above the hunk that it quotes.
pub const HUNK_START: &str = "================";

/// A pull request or an issue.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Thread {
    /// `owner/name`, in lower case.
    pub repo: String,
    /// Fits an `i32`.
    pub number: u32,
    pub is_pull: bool,
    pub title: Option<String>,
}

impl Thread {
    pub fn url(&self) -> String {
        let kind = if self.is_pull { "pull" } else { "issues" };
        format!("{GITHUB}{}/{kind}/{}", self.repo, self.number)
    }

    pub(crate) fn of(letter: &Letter, profile: &Profile) -> Option<Self> {
        let subject = Subject::read(&letter.subject, profile);
        let body = text::trim_lines(&letter.body);
        let opening = text::first_line(body).0.trim_end();
        let by_id = || {
            [&letter.in_reply_to, &letter.id]
                .into_iter()
                .flatten()
                .find_map(|id| Self::from_id(id))
        };
        let by_link = || {
            // Anyone may end a mail with a link, so a link counts only if the subject has the same
            // number or, when the subject has none, if the body opens as the mailer's bodies do.
            let is_mailers = opening.ends_with(" wrote:")
                || opening == HUNK_START
                || opening.starts_with(GITHUB);
            [opening.rsplit(' ').next(), body.rsplit('\n').next()]
                .into_iter()
                .filter_map(|link| Self::from_url(link?))
                .find(|linked| {
                    subject
                        .as_ref()
                        .map_or(is_mailers, |s| s.number == linked.number)
                })
        };
        let mut thread = by_id().or_else(by_link).or_else(|| {
            let subject = subject.as_ref()?;
            Self::new(
                subject.repo.or(profile.repository)?,
                subject.number,
                subject.is_pull,
            )
        })?;
        thread.title = subject
            .filter(|s| s.number == thread.number)
            .map(|s| s.title.to_owned());
        Some(thread)
    }

    /// Reads `https://github.com/OWNER/NAME/pull/7`, with nothing but a fragment after it.
    pub(crate) fn from_url(url: &str) -> Option<Self> {
        let path = url.trim().strip_prefix(GITHUB)?;
        Self::from_path(path.split('#').next()?, false)
    }

    /// Reads `llvm.org/OWNER/NAME/pull/7@github.com`, and GitHub's own `OWNER/NAME/pull/7/c9@github.com`.
    fn from_id(id: &str) -> Option<Self> {
        let path = id.strip_suffix("@github.com")?;
        let (first, rest) = path.split_once('/')?;
        Self::from_path(if first.contains('.') { rest } else { path }, true)
    }

    fn from_path(path: &str, may_go_on: bool) -> Option<Self> {
        let mut parts = path.split('/');
        let repo = &path[..parts.next()?.len() + 1 + parts.next()?.len()];
        let (kind, number) = (parts.next()?, parts.next()?.parse().ok()?);
        let fits = matches!(kind, "pull" | "issues") && (may_go_on || parts.next().is_none());
        Self::new(repo, number, kind == "pull").filter(|_| fits)
    }

    pub(crate) fn new(repo: &str, number: u32, is_pull: bool) -> Option<Self> {
        (is_repo(repo) && number > 0 && i32::try_from(number).is_ok()).then(|| Self {
            repo: repo.to_ascii_lowercase(),
            number,
            is_pull,
            title: None,
        })
    }
}

/// Whether `text` is a repository's `owner/name`.
pub fn is_repo(text: &str) -> bool {
    regex!(r"^[A-Za-z0-9][A-Za-z0-9_-]{0,38}/\.?[A-Za-z0-9_-][A-Za-z0-9._-]{0,99}$").is_match(text)
}

/// `Re: [dev-commits] [clang] [llvm] TITLE (PR #7)`
struct Subject<'a> {
    repo: Option<&'a str>,
    title: &'a str,
    number: u32,
    is_pull: bool,
}

impl<'a> Subject<'a> {
    fn read(subject: &'a str, profile: &Profile) -> Option<Self> {
        let (rest, number) = subject.strip_suffix(')')?.rsplit_once(" #")?;
        let pull = rest.strip_suffix("(PR");
        let mut title = pull.or_else(|| rest.strip_suffix("(Issue"))?.trim_end();
        let (mut repo, mut last_project) = (None, "");
        while let Some((word, rest)) = title.split_once(' ') {
            let tag = word
                .strip_prefix('[')
                .and_then(|word| word.strip_suffix(']'))
                .unwrap_or_default();
            let is_prefix = ["re:", "fw:", "fwd:"]
                .iter()
                .any(|p| word.eq_ignore_ascii_case(p));
            let on_top = last_project.is_empty() && repo.is_none();
            // The mailer sorts its tags, so a project that is out of order is part of the title.
            if repo.is_none() && tag > last_project && profile.is_project(tag) {
                last_project = tag;
            } else if on_top && is_repo(tag) {
                repo = Some(tag);
            } else if !(on_top && (is_prefix || tag.ends_with("-commits"))) {
                break;
            }
            title = rest;
        }
        Some(Self {
            repo,
            title,
            number: number.parse().ok()?,
            is_pull: pull.is_some(),
        })
    }
}
