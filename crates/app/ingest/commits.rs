//! Stores pull requests and commits.

use std::collections::BTreeMap;

use botwatch_domain::{BuildId, PrNumber, Relation};
use botwatch_mail::{Content, Message, Notes, Ref};
use sqlx::PgConnection;

use super::batch::plausible;
use crate::store::changes::{self, NewMention, NewPull, StoredCommit};
use crate::store::{forgeries, stale};

/// What a batch says of each pull request, merged as the store merges it with what it has.
#[derive(Default)]
pub struct Pulls(BTreeMap<(u32, String), NewPull>);

impl Pulls {
    fn entry(&mut self, repo: &str, number: u32) -> &mut NewPull {
        let blank = || NewPull {
            repo: repo.to_owned(),
            number: PrNumber::from(number),
            ..NewPull::default()
        };
        self.0
            .entry((number, repo.to_owned()))
            .or_insert_with(blank)
    }

    /// Takes the message's title and files.
    pub fn learn(&mut self, message: &mut Message) {
        let Some(thread) = message.thread.as_mut().filter(|thread| thread.is_pull) else {
            return;
        };
        let (pull, date) = (self.entry(&thread.repo, thread.number), message.date);
        if thread.title.is_some() && (date, &thread.title) > (pull.title_at, &pull.title) {
            (pull.title_at, pull.title) = (date, thread.title.take());
        }
        if let Content::Opened { .. } = message.content {
            (pull.author, pull.opened_at) = (message.author.clone(), date);
        }
        if let Content::Pushed { .. } = message.content {
            pull.pushed_at = pull.pushed_at.max(date);
        }
        if let Content::Opened { files, .. } | Content::Pushed { files } = &mut message.content
            && !files.is_empty()
            && (date, Some(&*files)) > (pull.files_at, pull.files.as_ref())
        {
            (pull.files_at, pull.files) = (date, Some(std::mem::take(files)));
        }
    }

    pub async fn save(self, db: &mut PgConnection) -> sqlx::Result<()> {
        let pulls: Vec<_> = self.0.into_values().collect();
        if pulls.is_empty() {
            return Ok(());
        }
        changes::save_pulls(db, &pulls).await?;
        let news = pulls
            .iter()
            .filter(|it| it.files.is_some() || it.pushed_at.or(it.opened_at).is_some());
        stale::blamed_on(db, &Vec::from_iter(news.map(|pull| pull.number)), &[]).await
    }
}

pub fn row(commit: botwatch_mail::Commit, default_repo: &str, confirmed: bool) -> StoredCommit {
    StoredCommit {
        sha: commit.sha,
        repo: commit.repo.unwrap_or_else(|| default_repo.to_owned()),
        pr: None,
        author: commit.author,
        landed_at: plausible(commit.landed_at),
        title: String::new(),
        message: commit.message,
        files: commit.files,
        confirmed,
    }
}

/// Stores commits, and returns the builds that are now better known: those that first had a backport or a
/// change that is now reverted or fixed, and those whose blame a master's commit can now check.
pub async fn save(
    db: &mut PgConnection,
    mut commits: Vec<StoredCommit>,
) -> sqlx::Result<Vec<BuildId>> {
    if commits.is_empty() {
        return Ok(Vec::new());
    }
    commits.sort_by(|a, b| (&a.sha, a.landed_at).cmp(&(&b.sha, b.landed_at)));
    commits.dedup_by(|a, b| a.sha == b.sha);
    let notes = read_messages(&mut commits);
    let mut changed = changes::save_commits(db, &commits).await?;
    changed.sort_unstable();
    let commits = commits
        .iter()
        .zip(notes)
        .filter(|(commit, _)| changed.binary_search(&commit.sha).is_ok());
    save_notes(db, commits.collect()).await
}

/// Reads stored commits' messages again.
pub async fn reread(db: &mut PgConnection, mut commits: Vec<StoredCommit>) -> sqlx::Result<()> {
    let notes = read_messages(&mut commits);
    changes::retitle(db, &commits).await?;
    save_notes(db, commits.iter().zip(notes).collect())
        .await
        .map(drop)
}

fn read_messages(commits: &mut [StoredCommit]) -> Vec<Notes> {
    let read = |commit: &mut StoredCommit| {
        let notes = Notes::of(&commit.message);
        (commit.pr, commit.title) = (notes.pr.map(PrNumber::from), notes.title.clone());
        notes
    };
    commits.iter_mut().map(read).collect()
}

async fn save_notes(
    db: &mut PgConnection,
    commits: Vec<(&StoredCommit, Notes)>,
) -> sqlx::Result<Vec<BuildId>> {
    let shas: Vec<_> = commits
        .iter()
        .map(|(commit, _)| commit.sha.clone())
        .collect();
    let prs: Vec<_> = commits.iter().filter_map(|(commit, _)| commit.pr).collect();
    let confirmed = commits.iter().filter(|(commit, _)| commit.confirmed);
    let confirmed = Vec::from_iter(confirmed.filter_map(|(commit, _)| commit.pr));
    let (mut pulls, mut mentions) = (Pulls::default(), Vec::new());
    for (commit, notes) in commits {
        if let Some(pr) = notes.pr {
            // Undated, so that any title from the pull request itself outranks it.
            pulls.entry(&commit.repo, pr).title = Some(notes.title);
        }
        for (relation, targets) in [
            (Relation::Reverts, notes.reverts),
            (Relation::Relands, notes.relands),
            (Relation::Fixes, notes.fixes),
            (Relation::Cites, notes.cites),
        ] {
            mentions.extend(targets.into_iter().map(|target| {
                let (target_pr, target_sha) = match target {
                    Ref::Pr(pr) => (Some(pr.into()), None),
                    Ref::Sha(sha) => (None, Some(sha)),
                };
                NewMention {
                    sha: &commit.sha,
                    relation,
                    target_pr,
                    target_sha,
                }
            }));
        }
    }
    pulls.save(db).await?;
    let mut moved = disown_backports(db, &prs).await?;
    moved.extend(forgeries::blaming(db, &confirmed).await?);
    changes::save_mentions(db, &shas, &mentions).await?;
    let mentioning: Vec<_> = mentions
        .iter()
        .map(|mention| mention.sha.to_owned())
        .collect();
    stale::blamed_on(db, &prs, &mentioning).await?;
    moved.extend(stale::builds_of_mentioned(db, &mentioning).await?);
    Ok(moved)
}

/// Returns the builds that first had the commits that turn out to be backports.
async fn disown_backports(db: &mut PgConnection, prs: &[PrNumber]) -> sqlx::Result<Vec<BuildId>> {
    let mut builds = Vec::new();
    for commit in changes::disown_backports(db, prs).await? {
        builds.extend(stale::builds_of_span(db, commit).await?);
    }
    Ok(builds)
}
