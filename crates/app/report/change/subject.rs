//! The change that is asked about, by all of its names.

use botwatch_domain::{ChangeRef, PrNumber};
use botwatch_verdict::Place;
use sqlx::PgConnection;

use crate::report::names::NamedChange;
use crate::store::read::changes::{self, Commit};

pub struct Subject {
    /// It is named as it was asked for: by its pull request, or by its commit alone.
    pub change: NamedChange,
    pub pr: Option<PrNumber>,
    /// What it landed as, oldest first.
    pub commits: Vec<Commit>,
    /// A commit, or a message on the pull request, has been seen.
    pub(super) is_known: bool,
}

impl Subject {
    pub async fn pull(db: &mut PgConnection, repo: &str, number: PrNumber) -> sqlx::Result<Self> {
        let mut commits = changes::commits(db, &[], Some((repo, number))).await?;
        // Mail can add no commit to those that a master reported.
        if commits.iter().any(|commit| commit.confirmed) {
            commits.retain(|commit| commit.confirmed);
        }
        // What landed says more than what was proposed. Of several commits, only the merge has the whole's title.
        let merge = commits.iter().find(|commit| commit.is_merge);
        let mut known = merge.or(commits.first()).map(NamedChange::from);
        if known.is_none() {
            let pulls = changes::pulls(db, &[number]).await?;
            known = pulls
                .iter()
                .find(|pull| pull.repo == repo)
                .map(NamedChange::from);
        }
        let name = ChangeRef::pull(number);
        Ok(Self {
            is_known: known.is_some(),
            change: match known {
                Some(known) => NamedChange { name, ..known },
                None => NamedChange::bare(repo, name),
            },
            pr: Some(number),
            commits,
        })
    }

    /// The commits whose SHAs start with `sha`: none, one, or two of several.
    pub async fn commits(db: &mut PgConnection, sha: &str) -> sqlx::Result<Vec<Self>> {
        let subject = |commit: Commit| Self {
            change: NamedChange {
                name: ChangeRef::commit(commit.sha.clone()),
                ..NamedChange::from(&commit)
            },
            pr: commit.pr,
            commits: vec![commit],
            is_known: true,
        };
        let commits = changes::commits(db, &[sha], None).await?;
        Ok(commits.into_iter().map(subject).collect())
    }

    /// The pull request that a name has, or else its commit.
    pub async fn named(
        db: &mut PgConnection,
        repo: &str,
        name: &ChangeRef,
    ) -> sqlx::Result<Option<Self>> {
        Ok(match (name.pr, &name.sha) {
            (Some(number), _) => Some(Self::pull(db, repo, number).await?),
            (None, Some(sha)) => Self::commits(db, sha).await?.pop(),
            (None, None) => None,
        })
    }

    pub(super) fn shas(&self) -> Vec<&str> {
        self.commits.iter().map(|commit| &*commit.sha).collect()
    }

    pub(super) fn places(&self) -> Vec<Place> {
        let places = self.commits.iter().flat_map(|commit| &commit.places.0);
        places.copied().collect()
    }

    /// Whether `name` means this change on a master whose main repository is `repo`.
    ///
    /// A master can build several repositories, and each repository numbers its own pull requests. So a change
    /// outside the main repository is recognised only by its commit's SHA.
    pub(super) fn is_named_by(&self, name: &ChangeRef, repo: &str) -> bool {
        let is_own_commit = |sha: &str| self.shas().contains(&sha);
        name.sha.as_deref().is_some_and(is_own_commit)
            || repo == self.change.repo && self.names().iter().any(|own| own.is(name))
    }

    /// Whatever a judgement may call it.
    pub(super) fn names(&self) -> Vec<ChangeRef> {
        let landed = |commit: &Commit| ChangeRef::new(self.pr, Some(commit.sha.clone()));
        let landed = self.commits.iter().map(landed);
        landed.chain(self.pr.map(ChangeRef::pull)).collect()
    }
}
