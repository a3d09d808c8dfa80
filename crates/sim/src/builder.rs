use crate::{MAIN, strings};

/// A builder and its workers.
#[derive(Clone, Debug, PartialEq)]
pub struct Builder {
    /// Its number on the master. The lab assigns it.
    pub id: u32,
    pub name: String,
    /// `windows`, `macos` and `gcc` shape its logs, and `sanitizer` gives it one annotated step.
    pub tags: Vec<String>,
    /// The top-level directories whose commits it builds. Empty means all.
    pub projects: Vec<String>,
    pub branch: String,
    /// Whether a commit that lands starts a build.
    pub follows_commits: bool,
    pub workers: Vec<String>,
    /// Who looks after its workers.
    pub owner: Option<String>,
    /// Those of its workers that are gone when the history ends.
    pub gone_workers: Vec<String>,
    /// How long a whole build takes, give or take a third.
    pub minutes: u32,
    /// Whether one build takes all the commits that are waiting.
    pub batches: bool,
    /// Whether it keeps its build directory, and so can miss a break.
    pub incremental: bool,
}

impl Builder {
    /// A clean, batching builder of everything, with one worker, `NAME-1`, that takes 20 minutes.
    pub fn new(name: &str) -> Self {
        Self {
            id: 0,
            name: name.into(),
            tags: Vec::new(),
            projects: Vec::new(),
            branch: MAIN.into(),
            follows_commits: true,
            workers: Vec::new(),
            owner: None,
            gone_workers: Vec::new(),
            minutes: 20,
            batches: true,
            incremental: false,
        }
        .workers(1)
    }

    pub fn tags(self, tags: &[&str]) -> Self {
        Self {
            tags: strings(tags),
            ..self
        }
    }

    pub fn projects(self, projects: &[&str]) -> Self {
        Self {
            projects: strings(projects),
            ..self
        }
    }

    pub fn branch(self, branch: &str) -> Self {
        Self {
            branch: branch.into(),
            ..self
        }
    }

    /// Leaves it only the builds that a timer, a person or a pull request asks for.
    pub fn only_when_asked(self) -> Self {
        Self {
            follows_commits: false,
            ..self
        }
    }

    pub fn owner(self, name: &str) -> Self {
        Self {
            owner: Some(name.into()),
            ..self
        }
    }

    /// Gives it the workers `NAME-1` to `NAME-count`.
    pub fn workers(self, count: u32) -> Self {
        Self {
            workers: (1..=count).map(|n| format!("{}-{n}", self.name)).collect(),
            ..self
        }
    }

    pub fn minutes(self, minutes: u32) -> Self {
        Self { minutes, ..self }
    }

    pub fn incremental(self) -> Self {
        Self {
            incremental: true,
            ..self
        }
    }

    /// Whether `scope` is its name or one of its tags.
    pub(crate) fn is(&self, scope: &str) -> bool {
        self.name == scope || self.tags.iter().any(|tag| tag == scope)
    }

    pub(crate) fn builds(&self, project: &str) -> bool {
        self.projects.is_empty() || self.projects.iter().any(|own| own == project)
    }
}
