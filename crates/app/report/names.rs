//! How answers name failures and changes.

use botwatch_domain::{BuildRef, ChangeRef};
use botwatch_parse::{TestName, split_title};
use sqlx::PgConnection;

use crate::store::Time;
use crate::store::read::changes::{self, Commit, Pull};

const MAX_NAME_CHARS: usize = 72;

/// A failure, by names that survive a reparse, as ids and signatures may not.
#[derive(Clone)]
pub struct FailureRef {
    pub build: BuildRef,
    /// What tells it from the others of its build: `llvm-codegen-x86-cmov-ll`.
    pub name: String,
}

impl FailureRef {
    pub fn new(build: &BuildRef, test: Option<&str>, title: &str) -> Self {
        let words = test
            .unwrap_or(title)
            .split(|c: char| !c.is_ascii_alphanumeric());
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        let name = words.join("-").to_ascii_lowercase();
        // Tests differ at the end of their names.
        let start = test.map_or(0, |_| name.len().saturating_sub(MAX_NAME_CHARS));
        let name = name[start..name.len().min(start + MAX_NAME_CHARS)].trim_matches('-');
        Self {
            build: build.clone(),
            name: if name.is_empty() { "failure" } else { name }.to_owned(),
        }
    }
}

/// A failure's title, and how many failures of its build share its cause.
#[derive(Clone)]
pub struct Title {
    pub text: String,
    pub alike: i64,
    /// How many other causes started and stopped with it.
    pub followers: i32,
}

impl Title {
    pub(super) fn new(text: &str, alike: i64) -> Self {
        let text = text.to_owned();
        Self {
            text,
            alike,
            followers: 0,
        }
    }

    pub(super) fn leading(self, followers: i32) -> Self {
        Self { followers, ..self }
    }

    /// Where several tests fail of one cause: how they fail, without any one's name.
    pub fn shared(&self) -> Option<&str> {
        let (what, how) = split_title(&self.text);
        let is_test = TestName::of_lit(what).is_some();
        (self.alike > 1 && is_test && !how.is_empty()).then_some(how)
    }
}

/// A change, with as much as is known to say which it is.
#[derive(Clone)]
pub struct NamedChange {
    pub repo: String,
    pub name: ChangeRef,
    pub title: Option<String>,
    pub author: Option<String>,
    pub landed_at: Option<Time>,
}

impl NamedChange {
    pub(super) fn bare(repo: &str, name: ChangeRef) -> Self {
        Self {
            repo: repo.to_owned(),
            name,
            title: None,
            author: None,
            landed_at: None,
        }
    }
}

impl From<&Commit> for NamedChange {
    fn from(commit: &Commit) -> Self {
        Self {
            title: Some(commit.title.clone()),
            author: Some(commit.author.clone()),
            landed_at: commit.landed_at,
            ..Self::bare(
                &commit.repo,
                ChangeRef::new(commit.pr, Some(commit.sha.clone())),
            )
        }
    }
}

impl From<&Pull> for NamedChange {
    fn from(pull: &Pull) -> Self {
        Self {
            title: pull.title.clone(),
            author: pull.author.clone(),
            ..Self::bare(&pull.repo, ChangeRef::pull(pull.number))
        }
    }
}

/// The titles and authors of the changes that an answer names, read at once.
#[derive(Default)]
pub(super) struct ChangeNames {
    commits: Vec<Commit>,
    pulls: Vec<Pull>,
}

impl ChangeNames {
    pub async fn read(db: &mut PgConnection, named: &[&ChangeRef]) -> sqlx::Result<Self> {
        let shas: Vec<_> = named
            .iter()
            .filter_map(|name| name.sha.as_deref())
            .collect();
        let unlanded = named.iter().filter(|name| name.sha.is_none());
        let numbers: Vec<_> = unlanded.filter_map(|name| name.pr).collect();
        Ok(Self {
            commits: changes::commits(db, &shas, None).await?,
            pulls: changes::pulls(db, &numbers).await?,
        })
    }

    pub fn of(&self, repo: &str, name: &ChangeRef) -> NamedChange {
        let sha = name.sha.as_deref();
        let is_commit = |commit: &&Commit| sha.is_some_and(|sha| commit.sha.starts_with(sha));
        let is_pull = |pull: &&Pull| pull.repo == repo && Some(pull.number) == name.pr;
        let commit = self.commits.iter().find(is_commit).map(NamedChange::from);
        commit
            .or_else(|| self.pulls.iter().find(is_pull).map(NamedChange::from))
            .unwrap_or_else(|| NamedChange::bare(repo, name.clone()))
    }
}
