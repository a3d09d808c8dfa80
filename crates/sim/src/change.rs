use std::sync::Arc;

use crate::symptom::project_of;
use crate::{MAIN, REPO, Symptom};

/// A pull request, with what it will do to the lab once it lands.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// Its pull request's number, which also names it in the truth.
    pub number: u32,
    pub title: String,
    pub description: String,
    pub author: String,
    pub files: Vec<String>,
    pub branch: String,
    /// Pushed to the branch with no pull request, so that its number shows nowhere.
    pub pushed_directly: bool,
    pub(crate) breaks: Option<Break>,
    /// The change whose break it ends.
    pub(crate) mends: Option<u32>,
    /// The change whose break it makes incremental builders see.
    pub(crate) exposes: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Break {
    pub symptom: Arc<Symptom>,
    /// A builder's name or a tag.
    pub scope: Option<String>,
    pub hidden: bool,
}

impl Change {
    /// A harmless change to one file.
    pub fn new(number: u32, file: &str) -> Self {
        Self {
            number,
            title: format!("Change {number} to {}", crate::symptom::file_name(file)),
            description: String::new(),
            author: format!("dev{}", number % 1000),
            files: vec![file.into()],
            branch: MAIN.into(),
            pushed_directly: false,
            breaks: None,
            mends: None,
            exposes: None,
        }
    }

    /// Undoes `original`, whether or not that broke anything.
    pub fn revert(number: u32, original: &Self) -> Self {
        let description = match original.pr() {
            Some(pr) if number.is_multiple_of(2) => format!("Reverts {REPO}#{pr}"),
            _ => format!("This reverts commit {}.", original.sha()),
        };
        let title = format!("Revert \"{}\"", original.subject());
        Self {
            title,
            description,
            ..Self::following(number, original)
        }
        .mends(original)
    }

    /// Lands `original` again, with its break mended.
    pub fn reland(number: u32, original: &Self) -> Self {
        let verb = if number.is_multiple_of(2) {
            "Reland"
        } else {
            "Reapply"
        };
        Self {
            title: format!("{verb} \"{}\"", original.subject()),
            ..Self::following(number, original)
        }
    }

    /// Lands `original` again, break and all.
    pub fn reland_unmended(number: u32, original: &Self) -> Self {
        Self {
            breaks: original.breaks.clone(),
            ..Self::reland(number, original)
        }
    }

    /// Mends `original`'s break, and says so.
    pub fn fix(number: u32, original: &Self) -> Self {
        let name = original
            .pr()
            .map_or_else(|| original.sha()[..12].into(), |pr| format!("#{pr}"));
        let title = format!("Fix the buildbots after {name}");
        Self {
            title,
            ..Self::following(number, original)
        }
        .mends(original)
    }

    /// Cherry-picks `original` onto `branch`, where it breaks nothing unless it is told to.
    /// Its subject still ends in the original's `(#N)`, and its own number shows nowhere.
    pub fn backport(number: u32, original: &Self, branch: &str) -> Self {
        Self {
            title: original.subject(),
            description: format!("(cherry picked from commit {})", original.sha()),
            pushed_directly: true,
            ..Self::following(number, original).onto(branch)
        }
    }

    /// Aims it at another branch, which has none of the main one's breaks. Its reverts and fixes follow it.
    pub fn onto(self, branch: &str) -> Self {
        Self {
            branch: branch.into(),
            ..self
        }
    }

    fn following(number: u32, original: &Self) -> Self {
        Self {
            author: original.author.clone(),
            files: original.files.clone(),
            branch: original.branch.clone(),
            ..Self::new(number, "")
        }
    }

    /// Makes every builder of the symptom's project show it, until another change mends it.
    pub fn breaks(self, symptom: Symptom) -> Self {
        Self {
            breaks: Some(Break {
                symptom: Arc::new(symptom),
                scope: None,
                hidden: false,
            }),
            ..self
        }
    }

    /// Limits its break to the builder of this name, or the builders with this tag.
    pub fn only_on(mut self, scope: &str) -> Self {
        self.breaks
            .iter_mut()
            .for_each(|broken| broken.scope = Some(scope.into()));
        self
    }

    /// Hides its break from incremental builders until another change [exposes](Self::exposes) it.
    pub fn hidden(mut self) -> Self {
        self.breaks
            .iter_mut()
            .for_each(|broken| broken.hidden = true);
        self
    }

    pub fn exposes(self, original: &Self) -> Self {
        Self {
            exposes: Some(original.number),
            ..self
        }
    }

    /// Ends `original`'s break without a word about it.
    pub fn mends(self, original: &Self) -> Self {
        Self {
            mends: Some(original.number),
            ..self
        }
    }

    pub fn pr(&self) -> Option<u32> {
        (!self.pushed_directly).then_some(self.number)
    }

    /// The hash that it has once it lands.
    pub fn sha(&self) -> String {
        self.sha_of_version(0)
    }

    /// Version 0 is the one that lands.
    pub(crate) fn sha_of_version(&self, version: u32) -> String {
        let mut rng = fastrand::Rng::with_seed(u64::from(version) << 32 | u64::from(self.number));
        (0..40).map(|_| rng.digit(16)).collect()
    }

    /// The first line of its commit message.
    pub fn subject(&self) -> String {
        self.pr().map_or_else(
            || self.title.clone(),
            |pr| format!("{} (#{pr})", self.title),
        )
    }

    /// Its whole commit message.
    pub fn message(&self) -> String {
        format!("{}\n\n{}", self.subject(), self.description)
            .trim_end()
            .into()
    }

    /// The top-level directories that it touches, sorted.
    pub fn projects(&self) -> Vec<&str> {
        let mut projects: Vec<_> = self.files.iter().map(|file| project_of(file)).collect();
        projects.sort_unstable();
        projects.dedup();
        projects
    }
}
