//! Changes: commits and pull requests.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::id::PrNumber;
use crate::text::words;

words! {
    /// What a commit's message says that it does to an earlier change.
    pub enum Relation {
        Reverts = "reverts",
        Relands = "relands",
        Fixes = "fixes",
        /// It is a cherry-pick of the change onto a side branch.
        Backports = "backports",
        /// It names the change, and does not say why.
        Cites = "cites",
    }
}

/// A commit, a pull request, or a pull request and the commit that it landed as.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ChangeRef {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pr: Option<PrNumber>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sha: Option<String>,
}

impl ChangeRef {
    pub fn new(pr: Option<PrNumber>, sha: Option<String>) -> Self {
        Self { pr, sha }
    }

    /// `None` if neither is known.
    pub fn known(pr: Option<PrNumber>, sha: Option<String>) -> Option<Self> {
        (pr.is_some() || sha.is_some()).then_some(Self { pr, sha })
    }

    pub fn pull(number: PrNumber) -> Self {
        Self::new(Some(number), None)
    }

    pub fn commit(sha: String) -> Self {
        Self::new(None, Some(sha))
    }

    /// Whether both name one change. Where both have a commit, that decides, though it be abbreviated.
    pub fn is(&self, other: &Self) -> bool {
        match (&self.sha, &other.sha) {
            (Some(a), Some(b)) => a.starts_with(b) || b.starts_with(a),
            _ => self.pr.is_some() && self.pr == other.pr,
        }
    }
}

impl fmt::Display for ChangeRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.pr, &self.sha) {
            (Some(pr), _) => write!(f, "#{pr}"),
            (None, Some(sha)) => write!(f, "{sha:.10}"),
            (None, None) => f.write_str("an unknown change"),
        }
    }
}
