//! The kinds of thing that a message can say.

use crate::commit::Commit;

/// What a message says. Patches are left out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Content {
    /// A comment, a review, an inline review without its hunk, or an issue's body.
    Comment {
        text: String,
    },
    /// A pull request was opened.
    Opened {
        description: String,
        files: Vec<String>,
    },
    /// A pull request got new commits, or a bot listed its files.
    Pushed {
        files: Vec<String>,
    },
    Commit(Commit),
    /// Any other mail or saved text.
    Text {
        text: String,
    },
    /// A pull request was closed, edited, approved without a word, and so on.
    Event,
}
