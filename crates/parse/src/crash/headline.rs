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
            rows: at..at + 1,
        }
    }
}

/// Whether the text before a marker makes it a person's mention rather than a program's output.
pub(super) fn is_mention(before: &str) -> bool {
    let is_prose =
        before.split_whitespace().count() > 2 && !contains_any(before, &[":", "/", "\\", "="]);
    before.ends_with(['`', '"', '\'']) || is_prose
}
