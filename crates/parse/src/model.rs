//! What the parser reports.

use serde::{Deserialize, Serialize};

use crate::{Signature, Test, Trouble};

/// Everything that a message shows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Findings {
    /// The first Buildbot notification in the text, quoted or not.
    pub notification: Option<Notification>,
    /// What a pasted piece of a notification says, when the builder's name is cut off.
    pub fragment: Option<Fragment>,
    /// Each distinct failure, in order of appearance.
    pub failures: Vec<Failure>,
    /// The tests that passed on a later attempt.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retried: Vec<Retried>,
    /// How to repeat a crash, where a person's report says so.
    pub reproducer: Option<Reproducer>,
}

/// Everything that a log shows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scanned {
    /// Each distinct failure, in order of appearance.
    pub failures: Vec<Failure>,
    /// The tests that passed on a later attempt.
    #[serde(default)]
    pub retried: Vec<Retried>,
    /// The parts of the log worth keeping. They give the same failures as the whole.
    pub passages: Vec<Passage>,
    /// The number of lines in the log.
    pub lines: u64,
    /// The log shows so many failures that later ones lack detail or are missing.
    pub truncated: bool,
}

impl Scanned {
    /// Whether its last lines say that it failed, and no format shows how.
    pub fn is_unread(&self) -> bool {
        self.failures.is_empty() && crate::likeliest::ends_in_failure(&self.passages)
    }
}

/// What the stored passages of a log show.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    /// Each distinct failure, in order of appearance.
    pub failures: Vec<Failure>,
    /// The tests that passed on a later attempt.
    pub retried: Vec<Retried>,
}

/// A test that failed and then passed within one run. It proves a flake, and fails nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retried {
    /// The test, with the status of the attempt that failed.
    pub test: Test,
    /// The line that shows the failed attempt or the retry.
    pub line: u64,
    /// The failed attempt, if the log shows it. Its signature is the one that the test has when it
    /// fails in that way for good.
    pub failure: Option<Failure>,
}

/// Consecutive lines of a log: valid UTF-8, without NUL or colour, each ending in a newline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Passage {
    /// The number of the first line in the log, from 1.
    pub first_line: u64,
    /// The lines.
    pub text: String,
}

/// One thing that went wrong.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    /// What sort of thing failed.
    pub kind: Kind,
    /// Equal whenever this fault happens again, on any builder.
    pub signature: Signature,
    /// What tests that die of one crash share: the crash's signature unless that is weak, else `signature`.
    pub cause: Signature,
    /// The text shows too little to tell this fault from another.
    pub weak: bool,
    /// One line for a person.
    pub title: String,
    /// The failing test, if its name is shown.
    pub test: Option<Test>,
    /// Further tests of the same text or build that have this signature: the test on other platforms.
    /// Only the first failure with a signature lists them.
    #[serde(default)]
    pub other_names: Vec<String>,
    /// The source file of a compile error, relative to the repository where the path shows that.
    pub file: Option<String>,
    /// The crash behind the failure.
    pub crash: Option<Crash>,
    /// What went wrong with the worker: set for kind `infra`, and for a test that failed of it.
    #[serde(default)]
    pub trouble: Option<Trouble>,
    /// Where the failure is in the text.
    pub lines: Lines,
    /// The few lines that say what went wrong.
    pub decisive: Vec<Line>,
    /// The command that failed.
    pub command: Option<String>,
    /// Its exit code; negative for a signal in lit's own shell.
    pub exit_code: Option<i64>,
}

impl Failure {
    /// A failed step whose log shows no cause, or has expired.
    pub fn unexplained(step_name: &str) -> Self {
        let signature = Signature::of(&["other", step_name]);
        Self {
            kind: Kind::Other,
            signature,
            cause: signature,
            weak: true,
            title: format!("Step \"{step_name}\" failed; the cause is not shown"),
            test: None,
            other_names: Vec::new(),
            file: None,
            crash: None,
            trouble: None,
            lines: Lines { first: 1, last: 1 },
            decisive: Vec::new(),
            command: None,
            exit_code: None,
        }
    }
}

/// What sort of thing failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A test, with or without a crash inside it.
    Test,
    /// A compiler, TableGen or Sphinx rejected a source file.
    Compile,
    /// A linker.
    Link,
    /// CMake, Bazel's analysis, or a target that the build tool does not know.
    Configure,
    /// A crash outside any test.
    Crash,
    /// A whole step ran out of time.
    Timeout,
    /// The worker or its network.
    Infra,
    /// A failed step that no format explains. Its likeliest lines may still show the cause.
    Other,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 8] = {
        use Kind::*;
        [Test, Compile, Link, Configure, Crash, Timeout, Infra, Other]
    };

    /// The name used in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Test => "test",
            Self::Compile => "compile",
            Self::Link => "link",
            Self::Configure => "configure",
            Self::Crash => "crash",
            Self::Timeout => "timeout",
            Self::Infra => "infra",
            Self::Other => "other",
        }
    }
}

/// A range of lines, numbered from 1, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lines {
    /// The first line.
    pub first: u64,
    /// The last line.
    pub last: u64,
}

/// One line of the text, without quoting or colour.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    /// From 1.
    pub number: u64,
    /// What it says.
    pub text: String,
}

/// A program that died.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Crash {
    /// How it died.
    pub kind: CrashKind,
    /// Equal for reports that show the same message, file and distinguishing detail.
    pub signature: Signature,
    /// Only crashes of one family can share a group.
    pub family: Signature,
    /// The message is a catch-all and no frame narrows it down.
    pub weak: bool,
    /// What it said.
    pub message: String,
    /// The file that the message names, relative to the repository where the path shows that.
    pub file: Option<String>,
    /// The program, without path, version or `.exe`.
    pub tool: Option<String>,
    /// The innermost running pass, without its options.
    pub pass: Option<String>,
    /// Demangled function names, innermost first, without the noise.
    pub frames: Vec<String>,
    /// The source files of those frames, where shown.
    pub frame_files: Vec<String>,
    /// The trace holds nothing but a sanitizer's runtime and libc, which points away from the change.
    pub runtime_only: bool,
    /// What else grouping looks at.
    pub clues: Clues,
}

/// What tells crashes of one family apart, beside their passes and frames.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Clues {
    /// The template types in a catch-all assertion, or the opcode that a verifier rejects.
    pub detail: Option<String>,
    /// The function that an assertion names.
    pub function: Option<String>,
    /// The message alone does not identify the bug.
    pub catch_all: bool,
    /// How many of the first frames are inlined or in headers, so that other builds may lack them.
    pub inlined: usize,
    /// The innermost of the program's frames has no name, so the first named one may be a caller.
    pub nameless_top: bool,
    /// A verifier found the damage after the crash's pass had ended.
    #[serde(default)]
    pub found_later: bool,
}

/// How a program died.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CrashKind {
    /// `assert`, or a check like it.
    Assertion,
    /// `llvm_unreachable`.
    Unreachable,
    /// `LLVM ERROR`, a verifier, or another deliberate stop.
    FatalError,
    /// A signal or a Windows exception with no message.
    Signal,
    /// A sanitizer's report.
    Sanitizer,
}

impl CrashKind {
    /// The name used in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Assertion => "assertion",
            Self::Unreachable => "unreachable",
            Self::FatalError => "fatal_error",
            Self::Signal => "signal",
            Self::Sanitizer => "sanitizer",
        }
    }
}

/// Buildbot's word that a build finished.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notification {
    /// Which template it follows.
    pub form: Form,
    /// It stands behind `>` marks, so someone is citing it.
    pub quoted: bool,
    /// The builder's name.
    pub builder: String,
    /// The worker's name.
    pub worker: Option<String>,
    /// The build's number on its builder.
    pub number: Option<u64>,
    /// The failed step's name.
    pub step: Option<String>,
    /// The build's page.
    pub url: Option<String>,
    /// The master's base URL, without a trailing slash or `#`.
    pub master: Option<String>,
    /// The builder's id on that master.
    pub builder_id: Option<u64>,
    /// The commit that was built.
    pub revision: Option<String>,
    /// The top-level directories that the change touched.
    pub projects: Vec<String>,
    /// The build succeeded, which only stock mail reports.
    pub passed: bool,
}

/// A piece of a notification, too short to name a build.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fragment {
    /// The worker's name.
    pub worker: Option<String>,
    /// The build's number on its builder.
    pub number: Option<u64>,
    /// The failed step's name.
    pub step: Option<String>,
    /// The build's page.
    pub url: Option<String>,
}

/// The templates of notifications.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    /// `llvm-ci`'s comment on a pull request.
    PrComment,
    /// LLVM's mail to the authors of a build's commits.
    BlameMail,
    /// Buildbot's own mail, plain or HTML.
    StockMail,
}

/// How to repeat a crash.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reproducer {
    /// The command line.
    pub command: Option<String>,
    /// The IR or source that it reads.
    pub input: Option<String>,
}
