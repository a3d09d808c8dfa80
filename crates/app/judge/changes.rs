//! Loads the changes that some builds built, with their reverts, fixes and relands.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use botwatch_domain::{ChangeRef, MasterId, PrNumber, Purpose, Relation, Span, side_branch};
use botwatch_mail::Notes;
use botwatch_verdict::{Change, ChangeIx, Commit, History, Place, Remedy};
use sqlx::PgConnection;

use crate::store::history::{self, BuildRow, BuilderRow, MentionRow};
use crate::store::seconds;

/// Where the changes that were loaded are in the engine's history.
#[derive(Default)]
pub struct Changes {
    by_sha: BTreeMap<String, ChangeIx>,
    /// By repository and number: every commit that a pull request landed as.
    by_pull: HashMap<(String, PrNumber), Vec<ChangeIx>>,
    /// The one of those that the bot's blame means.
    blamed: HashMap<(String, PrNumber), ChangeIx>,
    /// The versions of pull requests that were built before a merge.
    versions: HashMap<(PrNumber, Option<String>), ChangeIx>,
    /// Those that a master reported.
    confirmed: HashSet<ChangeIx>,
}

impl Changes {
    /// Adds to `history` the commits in spans of masters' positions, and the pull requests of some builds.
    pub async fn load(
        db: &mut PgConnection,
        history: &mut History,
        builders: &[(Vec<BuildRow>, BuilderRow)],
        spans: &[Span<MasterId, i64>],
    ) -> sqlx::Result<Self> {
        let builds = builders
            .iter()
            .flat_map(|(builds, builder)| builds.iter().map(move |build| (builder, build)));
        let (proposed, blamed): (Vec<_>, Vec<_>) = builds
            .filter(|(_, build)| build.pr.is_some())
            .partition(|(_, build)| build.purpose == Purpose::Pull);
        let mut changes = Self::default();
        changes.load_commits(db, history, spans).await?;
        let blamed = blamed
            .iter()
            .filter_map(|(builder, build)| Some((&*builder.repo, build.pr?)));
        changes.load_pulls(db, history, blamed.collect()).await?;
        let proposed = proposed
            .iter()
            .filter_map(|(_, build)| Some((build.pr?, build.version.clone())));
        changes
            .load_versions(db, history, proposed.collect())
            .await?;

        let shas: Vec<_> = changes.by_sha.keys().map(String::as_str).collect();
        let prs: Vec<_> = changes.by_pull.keys().map(|&(_, pr)| pr).collect();
        for mention in history::mentions(db, &shas, &prs).await? {
            match mention.relation {
                Relation::Relands | Relation::Backports | Relation::Cites => {
                    changes.note_naming(history, mention)
                }
                Relation::Reverts | Relation::Fixes => changes.note_remedy(history, mention),
            }
        }
        Ok(changes)
    }

    /// The version that a pull request's build built, or the change that the bot blamed for any other.
    pub fn blamed_for(&self, builder: &BuilderRow, build: &BuildRow) -> Option<ChangeIx> {
        match build.purpose {
            Purpose::Pull => self
                .versions
                .get(&(build.pr?, build.version.clone()))
                .copied(),
            _ => self.blamed.get(&(builder.repo.clone(), build.pr?)).copied(),
        }
    }

    async fn load_commits(
        &mut self,
        db: &mut PgConnection,
        history: &mut History,
        spans: &[Span<MasterId, i64>],
    ) -> sqlx::Result<()> {
        let mut rows = history::commits(db, spans).await?;
        rows.sort_unstable_by_key(|row| row.position);
        for row in rows {
            let place = Place {
                master: row.master_id,
                position: row.position,
            };
            let change = Change {
                name: ChangeRef::new(row.pr, Some(row.sha)),
                title: row.title,
                author: row.author,
                landed: seconds(row.landed_at),
                place: Some(place),
                files: row.files,
                recent_edits: row.recent_edits,
                ..Change::default()
            };
            let change = self.add(history, &row.repo, change);
            history.commits.insert(
                place,
                Commit {
                    change,
                    branch: row.branch_id,
                    projects: row.projects,
                },
            );
            self.confirmed.insert(change);
        }
        Ok(())
    }

    async fn load_pulls(
        &mut self,
        db: &mut PgConnection,
        history: &mut History,
        wanted: BTreeSet<(&str, PrNumber)>,
    ) -> sqlx::Result<()> {
        for row in history::pulls(db, wanted).await? {
            let change = Change {
                name: ChangeRef::new(Some(row.number), row.sha),
                title: row.title.unwrap_or_default(),
                author: row.author.unwrap_or_default(),
                landed: seconds(row.landed_at),
                files: row.files.unwrap_or_default(),
                files_known: seconds(row.files_at),
                ..Change::default()
            };
            let change = self.add(history, &row.repo, change);
            self.blamed.insert((row.repo, row.number), change);
            self.confirmed.extend(row.confirmed.then_some(change));
        }
        Ok(())
    }

    async fn load_versions(
        &mut self,
        db: &mut PgConnection,
        history: &mut History,
        wanted: BTreeSet<(PrNumber, Option<String>)>,
    ) -> sqlx::Result<()> {
        let prs = Vec::from_iter(wanted.iter().map(|&(pr, _)| pr));
        for version in wanted {
            let name = ChangeRef::pull(version.0);
            self.versions.insert(
                version,
                history.changes.push(Change {
                    name,
                    ..Change::default()
                }),
            );
        }
        for (pr, sha, files) in history::versions(db, &prs).await? {
            if let Some(&version) = self.versions.get(&(pr, Some(sha))) {
                history.changes[version].files = files;
            }
        }
        Ok(())
    }

    fn add(&mut self, history: &mut History, repo: &str, mut change: Change) -> ChangeIx {
        let ChangeRef { pr, sha } = change.name.clone();
        if let Some(&known) = sha.as_ref().and_then(|sha| self.by_sha.get(sha)) {
            return known;
        }
        let notes = Notes::of(&change.title);
        change.relands = notes.is_reland.then(Vec::new);
        // One that names what it repairs is a remedy of that change, and of no other.
        change.is_repair = notes.is_repair && notes.fixes.is_empty();
        let index = history.changes.push(change);
        self.by_sha.extend(sha.map(|sha| (sha, index)));
        if let Some(pr) = pr {
            let landings = self.by_pull.entry((repo.to_owned(), pr));
            landings.or_default().push(index);
        }
        index
    }

    fn note_naming(&self, history: &mut History, mention: MentionRow) {
        if let Some(&index) = self.by_sha.get(&mention.sha) {
            let change = &mut history.changes[index];
            let named = match mention.relation {
                Relation::Relands => change.relands.get_or_insert_default(),
                _ => &mut change.cites,
            };
            named.push(ChangeRef::new(mention.target_pr, mention.target_sha));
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
            branch: side_branch(mention.branch.as_deref()).map(Into::into),
            place: mention
                .master_id
                .zip(mention.position)
                .map(|(master, position)| Place { master, position }),
        };
        for &target in by_pr.into_iter().flatten().chain(by_sha) {
            // Where a master reports commits, one that only mail knows of may be forged.
            if mention.confirmed || !self.confirmed.contains(&target) {
                history.changes[target].remedies.push(remedy.clone());
            }
        }
    }
}
