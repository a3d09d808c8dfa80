//! A message, whichever way it arrived.

use botwatch_profile::Profile;
use chrono::{DateTime, Utc};

use crate::letter::Letter;
use crate::{Content, Error, MAX_MESSAGE_BYTES, Thread, body, identity};

/// A mail, a comment, an issue or a saved text.
///
/// No string holds a NUL or a CRLF. Names and subjects are single lines of bounded length.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Message {
    /// Equal for the same message twice, on two lists or in two file forms. Stable across releases.
    pub key: u64,
    /// Equal for one comment, or one opening of a pull request, seen by mail and by GitHub's API.
    pub twin: Option<u64>,
    pub via: Via,
    pub date: Option<DateTime<Utc>>,
    /// When this version of the text was written. Only GitHub's API reports it.
    pub edited: Option<DateTime<Utc>>,
    pub subject: String,
    /// The sender's display name, without a list's "via LIST".
    pub sender: Option<String>,
    /// The GitHub login of whoever wrote or did it.
    pub author: Option<String>,
    pub thread: Option<Thread>,
    /// Where to read it on the web. Always http(s).
    pub url: Option<String>,
    pub content: Content,
}

/// How a message arrived, which says how far it can be trusted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Via {
    /// Anyone could have posted it to a list, however it then reached us.
    List,
    /// The operator's Maildir or IMAP folder.
    Mailbox,
    /// A file that the operator supplied.
    File,
    /// GitHub's API, which vouches for the author.
    GitHub,
}

impl Message {
    /// Reads an RFC 822 mail, or a message saved as UTF-8 text.
    ///
    /// `via` becomes [`Via::List`] if the message shows that it passed through a list. `profile`
    /// says which tags in a subject are projects, and which repository is meant if none is named.
    pub fn parse(bytes: &[u8], via: Via, profile: &Profile) -> Result<Self, Error> {
        if bytes.len() > MAX_MESSAGE_BYTES {
            return Err(Error::TooLarge);
        }
        let letter = Letter::read(bytes)?;
        let thread = Thread::of(&letter, profile);
        let body = body::read(&letter, thread.is_some());
        let thread = match body.content {
            Content::Commit(_) => None,
            _ => thread,
        };
        Ok(Self {
            key: identity::key(&letter, &body.content),
            twin: identity::twin(thread.as_ref(), body.author.as_deref(), &body.content),
            via: if letter.from_list { Via::List } else { via },
            date: letter.date,
            edited: None,
            subject: letter.subject,
            sender: letter.sender,
            author: body.author,
            url: match &body.content {
                Content::Commit(commit) => commit.url(),
                _ => thread.as_ref().map(Thread::url),
            },
            thread,
            content: body.content,
        })
    }

    /// The author's own text, which is where a failure may be reported.
    pub fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Comment { text } | Content::Text { text } => Some(text),
            Content::Opened { description, .. } => Some(description),
            Content::Pushed { .. } | Content::Commit(_) | Content::Event => None,
        }
    }
}
