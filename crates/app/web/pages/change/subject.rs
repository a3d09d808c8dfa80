//! The change that a page is about, by all of its names.

use botwatch_verdict::ChangeId;
use sqlx::PgConnection;

use crate::store::read::changes::{self, Commit, Pull};
use crate::web::http::{Problem, Reply};
use crate::web::links::{self, Link, Links};
use crate::web::views::ChangeView;

pub struct Subject {
    pub repo: String,
    pub pr: Option<i32>,
    pub commits: Vec<Commit>,
    /// It was asked for by its SHA.
    pub by_commit: bool,
    pull: Option<Pull>,
    /// What a judgement may call it.
    pub names: Vec<ChangeId>,
}

impl Subject {
    pub async fn pull(db: &mut PgConnection, repo: String, number: i32) -> Reply<Self> {
        let commits = changes::commits(db, &[], Some((&repo, number))).await?;
        let unlanded = commits.is_empty().then_some(number);
        let pull = changes::pulls(db, unlanded.as_slice())
            .await?
            .into_iter()
            .find(|pull| pull.repo == repo);
        Ok(Self::new(repo, Some(number), commits, pull, false))
    }

    pub async fn commit(db: &mut PgConnection, sha: &str, links: &Links) -> Reply<Self> {
        if sha.len() < 7 || !sha.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(Problem::not_found(
                "That is not a commit",
                "Give at least 7 digits of its SHA.",
            ));
        }
        let commits = changes::commits(db, &[sha], None).await?;
        match &commits[..] {
            [commit] => Ok(Self::new(
                commit.repo.clone(),
                commit.pr,
                commits,
                None,
                true,
            )),
            [] => {
                let advice = "No mail or Buildbot has told of it. It may be too new, or older than the history that was read.";
                Err(
                    Problem::not_found(format!("Commit {sha:.10} is not known"), advice).or_see(
                        "Look on GitHub",
                        links::github(&links.repo, format_args!("commit/{sha}")),
                    ),
                )
            }
            _ => Err(Problem::not_found(
                "Several commits start that way",
                "Give more digits of the SHA.",
            )),
        }
    }

    fn new(
        repo: String,
        pr: Option<i32>,
        commits: Vec<Commit>,
        pull: Option<Pull>,
        by_commit: bool,
    ) -> Self {
        let shas = commits
            .iter()
            .map(|commit| Some(commit.sha.clone()))
            .chain(pr.map(|_| None));
        let names = shas
            .map(|sha| ChangeId {
                pr: pr.map(i32::unsigned_abs),
                sha,
            })
            .collect();
        Self {
            repo,
            pr,
            commits,
            by_commit,
            pull,
            names,
        }
    }

    pub fn is_known(&self) -> bool {
        self.pull.is_some() || !self.commits.is_empty()
    }

    pub fn shas(&self) -> Vec<&str> {
        self.commits
            .iter()
            .map(|commit| commit.sha.as_str())
            .collect()
    }

    pub fn link(&self, links: &Links) -> Link {
        match self.pr.filter(|_| !self.by_commit) {
            Some(pr) => links.pull(&self.repo, pr),
            None => links.commit(&self.commits[0].sha),
        }
    }

    pub fn github_url(&self) -> Option<String> {
        match self.pr.filter(|_| !self.by_commit) {
            Some(pr) => links::github(&self.repo, format_args!("pull/{pr}")),
            None => links::github(&self.repo, format_args!("commit/{}", self.commits[0].sha)),
        }
    }

    /// What landed says more than what was proposed.
    pub fn view(&self, links: &Links) -> ChangeView {
        match (self.commits.first(), &self.pull) {
            (Some(commit), _) => ChangeView::of_commit(commit, links),
            (None, Some(pull)) => ChangeView::of_pull(pull, links),
            (None, None) => ChangeView::new(self.link(links), None, None, None),
        }
    }
}
