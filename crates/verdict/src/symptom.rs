//! What a failure's own text says about its cause.

use botwatch_domain::Stage;
use serde::{Deserialize, Serialize};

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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<TestPath>,
    /// The file that does not compile, or those of an assertion and of the top frames.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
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
    /// A full disk, a killed compiler, a failed checkout, a lost worker.
    Machine,
    /// A compiler, linker or CMake refused the code.
    BuildError,
    TestTimeout,
    StepTimeout,
    /// A crash whose trace holds nothing but a sanitizer's runtime and libc.
    SanitizerRuntime,
}
