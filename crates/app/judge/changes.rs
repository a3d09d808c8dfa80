//! Loads the changes that some builds built, with their reverts, fixes and relands.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use botwatch_verdict::{Change, ChangeId, Commit, Remedy};
use sqlx::PgConnection;

use super::load::seconds;
use crate::store::history;

#[derive(Default)]
pub struct Changes {
    pub all: Vec<Change>,
    pub branches: Vec<Vec<Commit>>,
    /// By master and position.
    places: HashMap<(i32, i64), (usize, usize)>,
    by_sha: BTreeMap<String, usize>,
    /// By repository and number: every commit that a pull request landed as, and the one that
    /// the bot's blame means.
    by_pull: HashMap<(String, i32), Vec<usize>>,
    blamed: HashMap<(String, i32), usize>,
    /// For each change, whether a master reported it.
    confirmed: Vec<bool>,
}

impl Changes {
    /// Loads the commits in spans of masters' positions, and some pull requests.
    pub async fn load(
        db: &mut PgConnection,
        builders: &[history::Builder],
        spans: Vec<(i32, i64, i64)>,
        blamed: BTreeSet<(&str, i32)>,
    ) -> sqlx::Result<Self> {
        let mut changes = Self::default();
        let repos: HashMap<_, _> = builders
            .iter()
            .map(|builder| (builder.master_id, &builder.repo))
            .collect();
        let (masters, first, last): (Vec<_>, Vec<_>, Vec<_>) = spans.into_iter().collect();
        let mut commits = history::commits(db, &masters, &first, &last).await?;
        commits.sort_unstable_by_key(|commit| commit.position);
        let mut branches = HashMap::new();
        for row in commits {
            let id = ChangeId {
                pr: row.pr.map(|pr| pr as u32),
                sha: Some(row.sha),
            };
            let change = Change {
                id,
                title: row.title,
                landed: seconds(row.landed_at),
                files: row.files,
                ..Change::default()
            };
            let change = changes.add(repos[&row.master_id], change, true);
            let branch = *branches
                .entry((row.master_id, row.branch))
                .or_insert_with(|| {
                    changes.branches.push(Vec::new());
                    changes.branches.len() - 1
                });
            changes.places.insert(
                (row.master_id, row.position),
                (branch, changes.branches[branch].len()),
            );
            changes.branches[branch].push(Commit {
                change,
                projects: row.projects,
            });
        }

        let (repos, numbers): (Vec<_>, Vec<_>) = blamed.into_iter().unzip();
        for row in history::pulls(db, &repos, &numbers).await? {
            let change = Change {
                id: ChangeId {
                    pr: Some(row.number as u32),
                    sha: row.sha,
                },
                title: row.title.unwrap_or_default(),
                landed: seconds(row.landed_at),
                files: row.files.unwrap_or_default(),
                files_known: seconds(row.files_at),
                ..Change::default()
            };
            let change = changes.add(&row.repo, change, false);
            changes.blamed.insert((row.repo, row.number), change);
        }

        let shas: Vec<_> = changes.by_sha.keys().map(String::as_str).collect();
        let prs: Vec<_> = changes.by_pull.keys().map(|&(_, pr)| pr).collect();
        for mention in history::mentions(db, &shas, &prs).await? {
            changes.note(mention);
        }
        Ok(changes)
    }

    /// The branch and the index in it of a master's position.
    pub fn at(&self, master: i32, position: i64) -> Option<(usize, usize)> {
        self.places.get(&(master, position)).copied()
    }

    pub fn of_pull(&self, repo: &str, number: i32) -> Option<usize> {
        self.blamed.get(&(repo.to_owned(), number)).copied()
    }

    fn add(&mut self, repo: &str, change: Change, confirmed: bool) -> usize {
        if let Some(&known) = change.id.sha.as_ref().and_then(|sha| self.by_sha.get(sha)) {
            return known;
        }
        let index = self.all.len();
        self.by_sha
            .extend(change.id.sha.clone().map(|sha| (sha, index)));
        if let Some(pr) = change.id.pr {
            self.by_pull
                .entry((repo.to_owned(), pr as i32))
                .or_default()
                .push(index);
        }
        self.all.push(change);
        self.confirmed.push(confirmed);
        index
    }

    fn note(&mut self, mention: history::Mention) {
        if mention.relation == "relands" {
            let original = ChangeId {
                pr: mention.target_pr.map(|pr| pr as u32),
                sha: mention.target_sha,
            };
            if let Some(&reland) = self.by_sha.get(&mention.sha) {
                self.all[reland].relands.push(original);
            }
            return;
        }
        let by_pr = mention
            .target_pr
            .and_then(|pr| self.by_pull.get(&(mention.repo, pr)))
            .into_iter()
            .flatten();
        let by_sha = mention.target_sha.as_ref().and_then(|start| {
            let next = self.by_sha.range(start.clone()..).next();
            next.filter(|(sha, _)| sha.starts_with(start))
                .map(|(_, index)| index)
        });
        let remedy = Remedy {
            change: ChangeId {
                pr: mention.pr.map(|pr| pr as u32),
                sha: Some(mention.sha),
            },
            is_revert: mention.relation == "reverts",
            landed_at: seconds(mention.landed_at),
        };
        // Where a master reports commits, one that only mail knows of may be forged.
        for &target in by_pr
            .chain(by_sha)
            .filter(|&&target| mention.confirmed || !self.confirmed[target])
        {
            self.all[target].remedies.push(remedy.clone());
        }
    }
}
