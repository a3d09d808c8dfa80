//! Reads commit-list mail: pull requests, comments and commits.
//!
//! [`Mbox`] splits an mbox file or a pipermail archive. [`Message::parse`] reads one mail or one
//! message saved as text, and [`Message::from_github`] one item of GitHub's API. [`Notes`] says
//! what a commit reverts, relands or fixes. Nothing here touches a clock, a file or the network.
//!
//! ```
//! use botwatch_mail::{Content, Message, Via};
//! use botwatch_profile::LLVM;
//!
//! let saved = "[lld] Sort sections (PR #7)\n\n[A Name via dev-list]\n\nalice wrote:\n\nIt crashes.";
//! let message = Message::parse(saved.as_bytes(), Via::File, &LLVM)?;
//! assert_eq!(message.author.as_deref(), Some("alice"));
//! assert_eq!(message.thread.map(|thread| thread.number), Some(7));
//! assert_eq!(message.content, Content::Comment { text: "It crashes.".into() });
//! # Ok::<(), botwatch_mail::Error>(())
//! ```

mod body;
mod commit;
mod content;
mod error;
mod github;
mod identity;
mod letter;
mod limits;
mod mbox;
mod message;
mod mime;
mod notes;
mod text;
mod thread;

pub use commit::Commit;
pub use content::Content;
pub use error::Error;
pub use github::{GitHubItem, GitHubKind};
pub use letter::is_mail;
pub use limits::{MAX_FILES, MAX_HEADER_BYTES, MAX_MESSAGE_BYTES, MAX_MIME_DEPTH};
pub use mbox::{Mbox, Piece};
pub use message::{Message, Via};
pub use notes::{Notes, Ref};
pub use text::one_line;
pub use thread::{Thread, is_repo};
