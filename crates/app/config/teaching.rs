//! What a config file teaches the parser: a `[profile]` of the repository, and each `[[rule]]` for the lab's logs.

use std::collections::BTreeMap;
use std::ops::Range;

use botwatch_profile::{GENERIC, LLVM, Meaning, Profile, Rule};
use serde::{Deserialize, Serialize};
use toml::Spanned;

/// The part of a config file that decides how logs are read. The file's other keys are passed over.
#[derive(Default, Serialize, Deserialize)]
pub struct Teaching {
    #[serde(skip_serializing_if = "Option::is_none")]
    profile: Option<Layout>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    rule: Vec<WrittenRule>,
}

/// Each list replaces the list of the same name in the built-in profile.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Layout {
    name: Option<BuiltIn>,
    checkouts: Option<Vec<String>>,
    projects: Option<Vec<String>>,
    shared_projects: Option<Vec<String>>,
    sections: Option<Vec<String>>,
    generic_directories: Option<Vec<String>>,
    /// The project of each suite, by the first words of the suite's name.
    suites: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum BuiltIn {
    Llvm,
    Generic,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenRule {
    kind: Meaning,
    pattern: Spanned<String>,
    command: Option<Spanned<String>>,
}

/// What is wrong with a teaching, and where in its text.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Mistake {
    pub span: Option<Range<usize>>,
    pub message: String,
}

impl From<toml::de::Error> for Mistake {
    fn from(error: toml::de::Error) -> Self {
        Self {
            span: error.span(),
            message: error.message().to_owned(),
        }
    }
}

impl WrittenRule {
    fn compile(&self) -> Result<Rule, Mistake> {
        let command = self.command.as_ref();
        let text = command.map(|it| it.get_ref().as_str());
        Rule::new(self.pattern.get_ref(), self.kind, text).map_err(|error| {
            let in_command =
                command.filter(|_| matches!(error, botwatch_profile::BadRule::Command));
            Mistake {
                span: Some(in_command.unwrap_or(&self.pattern).span()),
                message: error.to_string(),
            }
        })
    }
}

impl Teaching {
    /// Checks what a config file teaches, and gives that as TOML that no comment or other setting changes.
    pub fn extract(file: &str) -> Result<String, Mistake> {
        let teaching: Self = toml::from_str(file)?;
        teaching.rules()?;
        Ok(toml::to_string(&teaching).expect("it was read from TOML"))
    }

    fn rules(&self) -> Result<Vec<Rule>, Mistake> {
        self.rule.iter().map(WrittenRule::compile).collect()
    }

    /// The profile of a lab that builds `repo`. It is never freed, because pages and scanners may still hold it.
    pub fn into_profile(self, repo: Option<&str>) -> Result<&'static Profile, Mistake> {
        let rules = self.rules()?.leak();
        let layout = self.profile.unwrap_or_default();
        let by_repo = if is_llvms(repo) {
            BuiltIn::Llvm
        } else {
            BuiltIn::Generic
        };
        let base = match layout.name.unwrap_or(by_repo) {
            BuiltIn::Llvm => LLVM,
            BuiltIn::Generic => GENERIC,
        };
        let leak = |text: String| &*text.leak();
        let list = |given: Option<Vec<String>>, built_in| {
            given.map_or(built_in, |names| {
                &*Vec::from_iter(names.into_iter().map(leak)).leak()
            })
        };
        // The first match wins, so a name must come before any shorter name that it starts with.
        let suites = layout.suites.map(|suites| {
            let pairs = suites.into_iter();
            let mut pairs =
                Vec::from_iter(pairs.map(|(suite, it)| (leak(suite.to_lowercase()), leak(it))));
            pairs.sort_unstable_by(|a, b| b.cmp(a));
            &*pairs.leak()
        });
        Ok(Box::leak(Box::new(Profile {
            repository: match repo {
                Some(repo) if !is_llvms(Some(repo)) => {
                    botwatch_mail::is_repo(repo).then(|| leak(repo.to_owned()))
                }
                _ => LLVM.repository,
            },
            other_checkouts: list(layout.checkouts, base.other_checkouts),
            projects: list(layout.projects, base.projects),
            shared_projects: list(layout.shared_projects, base.shared_projects),
            sections: list(layout.sections, base.sections),
            generic_directories: list(layout.generic_directories, base.generic_directories),
            projects_by_suite_prefix: suites.unwrap_or(base.projects_by_suite_prefix),
            rules,
            ..base
        })))
    }
}

/// Whether the repository is LLVM's, a fork or a mirror of it. Where no repository is known, LLVM's is the default.
pub(super) fn is_llvms(repo: Option<&str>) -> bool {
    repo.is_none_or(|repo| repo.rsplit(['/', ':']).next() == LLVM.repository_name())
}
