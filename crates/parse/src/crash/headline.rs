//! The part of a crash that every kind of message is read into.

use crate::pattern::contains_any;
use crate::{Clues, CrashKind};

/// What a program said as it died, before any stack trace.
pub(super) struct Headline {
    pub kind: CrashKind,
    pub message: String,
    /// The message without what varies. Crashes of one bug share it on every platform.
    pub gist: String,
    pub file: Option<String>,
    pub tool: Option<String>,
    pub clues: Clues,
    /// A verifier said it, so the fault lies with a pass that ran before.
    pub is_verifier: bool,
    /// It was pieced together from a report whose first line is missing.
    pub is_partial: bool,
    /// The rows that it was read from.
    pub rows: std::ops::Range<usize>,
}

impl Headline {
    pub fn new(kind: CrashKind, message: &str, gist: String, at: usize) -> Self {
        Self {
            kind,
            message: message.trim().to_owned(),
            gist,
            file: None,
            tool: None,
            clues: Clues::default(),
            is_verifier: false,
            is_partial: false,
            rows: at..at + 1,
        }
    }
}

/// Whether the text before a marker makes it a person's mention rather than a program's output.
pub(super) fn is_mention(before: &str) -> bool {
    // A test runner's `name ... ` and its row of dots wait for a result, and get the crash.
    let is_progress = before.trim_end().ends_with("..");
    let is_prose = before.split_whitespace().count() > 2
        && !is_progress
        && !contains_any(before, &[":", "/", "\\", "="]);
    is_quoted(before) || is_prose
}

/// Whether the text before a marker ends in an opening quote.
pub(super) fn is_quoted(before: &str) -> bool {
    before.ends_with(['`', '"', '\'']) && !before.ends_with("```")
}
