//! Loads the changes that some builds built, with their reverts, fixes and relands.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use botwatch_domain::{ChangeRef, MasterId, PrNumber, Relation, Span};
use botwatch_mail::Notes;
use botwatch_verdict::{Change, ChangeIx, Commit, History, Place, Remedy};
use sqlx::PgConnection;

use crate::store::history::{self, MentionRow};
use crate::store::seconds;

/// Where the changes that were loaded are in the engine's history.
#[derive(Default)]
pub struct Changes {
    /// By master and position.
    places: HashMap<(MasterId, i64), Place>,
    by_sha: BTreeMap<String, ChangeIx>,
    /// By repository and number: every commit that a pull request landed as.
    by_pull: HashMap<(String, PrNumber), Vec<ChangeIx>>,
    /// The one of those that the bot's blame means.
    blamed: HashMap<(String, PrNumber), ChangeIx>,
    /// Those that a master reported.
    confirmed: HashSet<ChangeIx>,
}

impl Changes {
    /// Adds to `history` the commits in spans of masters' positions, and some pull requests.
    pub async fn load(
        db: &mut PgConnection,
        history: &mut History,
        repos: &HashMap<MasterId, &str>,
        spans: &[Span<MasterId, i64>],
        blamed: BTreeSet<(&str, PrNumber)>,
    ) -> sqlx::Result<Self> {
        let mut changes = Self::default();
        let mut commits = history::commits(db, spans).await?;
        commits.sort_unstable_by_key(|commit| commit.position);
        let mut branches = HashMap::new();
        for row in commits {
            let change = Change {
                name: ChangeRef::new(row.pr, Some(row.sha)),
                title: row.title,
                landed: seconds(row.landed_at),
                files: row.files,
                ..Change::default()
            };
            let change = changes.add(history, repos[&row.master_id], change);
            let branch = branches.entry((row.master_id, row.branch));
            let branch = *branch.or_insert_with(|| history.branches.push(Vec::new()));
            let projects = row.projects;
            let place = history.land(branch, Commit { change, projects });
            changes.places.insert((row.master_id, row.position), place);
            changes.confirmed.insert(change);
        }

        for row in history::pulls(db, blamed).await? {
            let change = Change {
                name: ChangeRef::new(Some(row.number), row.sha),
                title: row.title.unwrap_or_default(),
                landed: seconds(row.landed_at),
                files: row.files.unwrap_or_default(),
                files_known: seconds(row.files_at),
                ..Change::default()
            };
            let change = changes.add(history, &row.repo, change);
            changes.blamed.insert((row.repo, row.number), change);
        }

        let shas: Vec<_> = changes.by_sha.keys().map(String::as_str).collect();
        let prs: Vec<_> = changes.by_pull.keys().map(|&(_, pr)| pr).collect();
        for mention in history::mentions(db, &shas, &prs).await? {
            match mention.relation {
                Relation::Relands => changes.note_reland(history, mention),
                Relation::Reverts | Relation::Fixes => changes.note_remedy(history, mention),
            }
        }
        Ok(changes)
    }

    pub fn at(&self, master: MasterId, position: i64) -> Option<Place> {
        self.places.get(&(master, position)).copied()
    }

    pub fn of_pull(&self, repo: &str, number: PrNumber) -> Option<ChangeIx> {
        self.blamed.get(&(repo.to_owned(), number)).copied()
    }

    fn add(&mut self, history: &mut History, repo: &str, mut change: Change) -> ChangeIx {
        let ChangeRef { pr, sha } = change.name.clone();
        if let Some(&known) = sha.as_ref().and_then(|sha| self.by_sha.get(sha)) {
            return known;
        }
        change.relands = Notes::of(&change.title).is_reland.then(Vec::new);
        let index = history.changes.push(change);
        self.by_sha.extend(sha.map(|sha| (sha, index)));
        if let Some(pr) = pr {
            let landings = self.by_pull.entry((repo.to_owned(), pr));
            landings.or_default().push(index);
        }
        index
    }

    fn note_reland(&self, history: &mut History, mention: MentionRow) {
        if let Some(&reland) = self.by_sha.get(&mention.sha) {
            let originals = history.changes[reland].relands.get_or_insert_default();
            originals.push(ChangeRef::new(mention.target_pr, mention.target_sha));
        }
    }

    fn note_remedy(&self, history: &mut History, mention: MentionRow) {
        let pull = mention.target_pr.map(|pr| (mention.repo, pr));
        let by_pr = pull.and_then(|pull| self.by_pull.get(&pull));
        let by_sha = mention.target_sha.and_then(|start| {
            let (sha, index) = self.by_sha.range(start.clone()..).next()?;
            sha.starts_with(&start).then_some(index)
        });
        let remedy = Remedy {
            change: ChangeRef::new(mention.pr, Some(mention.sha)),
            is_revert: mention.relation == Relation::Reverts,
            landed_at: seconds(mention.landed_at),
        };
        for &target in by_pr.into_iter().flatten().chain(by_sha) {
            // Where a master reports commits, one that only mail knows of may be forged.
            if mention.confirmed || !self.confirmed.contains(&target) {
                history.changes[target].remedies.push(remedy.clone());
            }
        }
    }
}
