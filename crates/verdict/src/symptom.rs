//! What a failure's own text says about its cause.

use botwatch_domain::Stage;
use serde::{Deserialize, Serialize};

use crate::paths::same_file;

/// All that the engine knows of a failure's text. It is stored with the failure.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Symptom {
    pub stage: Stage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sign: Option<Sign>,
    /// The text shows too little to tell this fault from another.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub weak: bool,
    /// The error was raised inside an installed package or a system's header.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub in_dependency: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<TestPath>,
    /// The file that does not compile, or those of an assertion and of the top frames.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// Whatever else it names that a commit might: a test's case, a pass, functions, symbols.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
}

impl Symptom {
    /// Whether the log does not show what failed. Two such failures may have nothing in common.
    pub(crate) fn is_unread(&self) -> bool {
        self.weak && self.stage == Stage::Anywhere && self.sign.is_none()
    }

    /// Whether it names a test or a file, so that a change can be near it or far from it.
    pub(crate) fn has_paths(&self) -> bool {
        self.test.is_some() || !self.files.is_empty()
    }

    /// Its files and its test.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &String> {
        self.files
            .iter()
            .chain(self.test.iter().map(|test| &test.path))
    }

    /// Whether a change to some files can have given its test a name. Where the runner names no file, any file
    /// that holds or lists tests can have.
    pub fn may_be_named_in(&self, changed: &[String]) -> bool {
        let is_lit_file = |test: &TestPath| !test.suite.is_empty() && !test.path.contains("./");
        let has_file = !self.files.is_empty() || self.test.as_ref().is_some_and(is_lit_file);
        changed.iter().any(|file| match has_file {
            true => self.paths().any(|path| same_file(file, path)),
            false => file.to_lowercase().contains("test") || file.ends_with("CMakeLists.txt"),
        })
    }

    pub(crate) fn is_machine_trouble(&self) -> bool {
        matches!(self.sign, Some(Sign::Machine | Sign::OutOfMemory))
    }
}

/// Where a failing test is.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TestPath {
    /// Empty where its runner has no suites.
    pub suite: String,
    pub path: String,
}

/// A kind of failure that suggests a label by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sign {
    /// A full disk, a failed checkout, a lost worker.
    Machine,
    /// Unlike other trouble with a machine, this is often the doing of a commit.
    OutOfMemory,
    /// A compiler, linker or CMake refused the code.
    BuildError,
    /// A test failed on what a compiler said of it, or on a name that cannot be imported or parsed.
    StaticError,
    TestTimeout,
    StepTimeout,
    /// A crash whose trace holds nothing but a sanitizer's runtime and libc.
    SanitizerRuntime,
}
