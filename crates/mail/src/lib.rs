//! Reads commit-list mail: pull requests, comments and commits.
//!
//! [`Mbox`] splits an mbox file or a pipermail archive. [`Message::parse`] reads one mail or one
//! message saved as text, and [`Message::from_github`] one item of GitHub's API. [`Notes`] says
//! what a commit reverts, relands or fixes. Nothing here touches a clock, a file or the network.
//!
//! ```
//! use botwatch_mail::{Content, Message, Via};
//!
//! let saved = "[lld] Sort sections (PR #7)\n\n[A Name via dev-list]\n\nalice wrote:\n\nIt crashes.";
//! let message = Message::parse(saved.as_bytes(), Via::File)?;
//! assert_eq!(message.author.as_deref(), Some("alice"));
//! assert_eq!(message.thread.map(|thread| thread.number), Some(7));
//! assert_eq!(message.content, Content::Comment { text: "It crashes.".into() });
//! # Ok::<(), botwatch_mail::Error>(())
//! ```

mod body;
mod commit;
mod github;
mod identity;
mod letter;
mod mbox;
mod message;
mod mime;
mod notes;
mod text;
mod thread;

pub use commit::Commit;
pub use github::{GitHubItem, GitHubKind};
pub use letter::is_mail;
pub use mbox::{Mbox, Piece};
pub use message::{Content, Message, Via};
pub use notes::{Notes, Ref};
pub use text::one_line;
pub use thread::{Thread, is_repo};

/// The largest message that is read.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;
/// How deep MIME parts may nest.
pub const MAX_MIME_DEPTH: usize = 20;
/// The largest header block of a mail or a MIME part.
pub const MAX_HEADER_BYTES: usize = 256 << 10;
/// A change's files beyond this many are dropped. GitHub's own lists end here too.
pub const MAX_FILES: usize = 3000;

/// Why some bytes are no message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the message is empty")]
    Empty,
    #[error(
        "this is no text: it is binary, packed by another tool than gzip, or UTF-16 without a byte-order mark"
    )]
    Binary,
    #[error("its lines end in CR alone; save it with LF or CRLF")]
    OnlyCarriageReturns,
    #[error("the message is larger than the limit of {} MiB", MAX_MESSAGE_BYTES >> 20)]
    TooLarge,
    #[error("the message's headers are larger than the limit of {} KiB", MAX_HEADER_BYTES >> 10)]
    HeadersTooLarge,
    #[error("the message's MIME parts nest deeper than the limit of {MAX_MIME_DEPTH}")]
    TooDeep,
    #[error("the message's body is not the base64 that its header declares")]
    BadBase64,
}
