//! What the parser found of one failure.

use botwatch_parse::Kind;
use serde::Serialize;
use utoipa::ToSchema;

use super::log::{is_frame, shorten};
use crate::report::failure::FoundFailure;
use crate::web::links::Links;

#[derive(Clone, Serialize, ToSchema)]
#[schema(as = Failure)]
pub struct FailureView {
    /// `test`, `compile`, `link`, `configure`, `crash`, `timeout`, `infra` or `other`.
    #[schema(value_type = String)]
    pub kind: Kind,
    pub signature: String,
    pub title: String,
    pub test: Option<TestView>,
    /// The source file of a compile error.
    pub file: Option<String>,
    pub crash: Option<CrashView>,
    /// The few lines that say what went wrong.
    pub decisive: Vec<DecisiveLine>,
    /// The command that failed. One that was too long to keep ends in `…`.
    pub command: Option<String>,
    pub exit_code: Option<i64>,
}

#[derive(Clone, Serialize, ToSchema)]
#[schema(as = Test)]
pub struct TestView {
    pub name: String,
    /// Its names on the other platforms on which it failed in this way, in the same build.
    pub other_names: Vec<String>,
    /// Its runner's word for how it failed: `FAIL`, `TIMEOUT`, ...
    pub status: String,
    /// The shell command that runs just this test, if its runner has one.
    pub rerun: Option<String>,
    pub url: String,
}

#[derive(Clone, Serialize, ToSchema)]
#[schema(as = Crash)]
pub struct CrashView {
    /// `assertion`, `unreachable`, `fatal_error`, `signal` or `sanitizer`.
    pub kind: &'static str,
    pub signature: String,
    pub message: String,
    pub file: Option<String>,
    pub tool: Option<String>,
    pub pass: Option<String>,
    /// Innermost first, without the noise.
    pub frames: Vec<String>,
    /// The trace holds nothing but a sanitizer's runtime and libc.
    pub runtime_only: bool,
}

#[derive(Clone, Serialize, ToSchema)]
pub struct DecisiveLine {
    pub number: u64,
    pub text: String,
    /// The line in its log or message.
    pub url: Option<String>,
}

impl DecisiveLine {
    pub fn short(&self) -> String {
        shorten(&self.text)
    }
}

impl FailureView {
    pub fn new(found: &FoundFailure, links: &Links) -> Self {
        let failure = found.detail.clone();
        let text = found.found_in.as_ref().map(|text| links.text(text));
        let decisive = failure.decisive.into_iter().map(|line| DecisiveLine {
            url: text
                .as_ref()
                .map(|text| format!("{text}?line={0}#L{0}", line.number)),
            number: line.number,
            text: line.text,
        });
        Self {
            kind: failure.kind,
            signature: failure.signature.to_string(),
            title: failure.title,
            test: failure.test.map(|test| TestView {
                url: links.test(&test.id),
                name: test.name,
                other_names: failure.other_names,
                status: test.status.into(),
                rerun: test.rerun,
            }),
            file: failure.file,
            crash: failure.crash.map(|crash| CrashView {
                kind: crash.kind.as_str(),
                signature: crash.signature.to_string(),
                message: crash.message,
                file: crash.file,
                tool: crash.tool,
                pass: crash.pass,
                frames: crash.frames,
                runtime_only: crash.runtime_only,
            }),
            decisive: decisive.collect(),
            command: failure.command,
            exit_code: failure.exit_code,
        }
    }

    /// The decisive lines. Beside the stack they leave out its frames, unless they are all frames.
    pub fn lines(&self, with_stack: bool) -> Vec<&DecisiveLine> {
        let has_stack = with_stack
            && self
                .crash
                .as_ref()
                .is_some_and(|crash| !crash.frames.is_empty());
        let hide_frames = has_stack && !self.decisive.iter().all(|line| is_frame(&line.text));
        self.decisive
            .iter()
            .filter(|line| !(hide_frames && is_frame(&line.text)))
            .collect()
    }

    /// Why other failures count as the same as this one.
    pub fn grouping(&self) -> &'static str {
        match (&self.crash, self.kind) {
            (Some(_), _) => {
                "They have the same kind of crash, message and file, and their passes and stack frames agree \
                 wherever both show them. Line numbers, addresses and the tool are left out."
            }
            (None, Kind::Test) => {
                "The same test fails in the same way, even if it was renamed. The builder's platform, paths and line numbers are left out."
            }
            (None, Kind::Other) => {
                "Their logs match no known format, and the likeliest line of each is the same. They may be different faults."
            }
            (None, _) => {
                "They give the same error, once directories, line numbers and addresses are left out."
            }
        }
    }
}
