//! Splits an mbox file or a pipermail archive into messages, as a stream.

use std::io::{self, Read};
use std::sync::LazyLock;

use botwatch_profile::Profile;
use memchr::memmem::Finder;
use regex::bytes::Regex;

use crate::body;
use crate::letter::{Letter, header_name, possible_starts};
use crate::mime::lines;
use crate::{Error, MAX_MESSAGE_BYTES, Message, Via};

const READ_BYTES: usize = 256 << 10;
/// Enough to see an envelope line and the name of the header below it.
const LOOKAHEAD: usize = 512;

/// The messages of an mbox file or a pipermail archive.
///
/// Logs and patches have lines that start with `From ` too, and pipermail does not always escape
/// them. So a message begins only at a whole envelope line with a header below it. Memory stays
/// near the size of the largest message, and so below [`MAX_MESSAGE_BYTES`].
pub struct Mbox<R> {
    reader: R,
    buffer: Vec<u8>,
    /// The stream's offset of `buffer[0]`.
    offset: u64,
    /// Where in `buffer` the next piece starts.
    start: usize,
    at_end: bool,
    /// Why the stream ended early. It is told after the whole messages before it.
    error: Option<io::Error>,
    is_pipermail: bool,
}

/// One message's bytes, from its envelope line on.
pub struct Piece<'a> {
    /// Its offsets in the stream.
    pub range: std::ops::Range<u64>,
    /// No envelope follows, so in a file that still grows it may be half written.
    pub is_last: bool,
    /// [`Error::TooLarge`] if it was skipped.
    pub bytes: Result<&'a [u8], Error>,
    is_pipermail: bool,
}

impl Piece<'_> {
    /// False for whatever stands above a stream's first message.
    pub fn has_envelope(&self) -> bool {
        self.bytes.map_or(true, is_envelope)
    }

    /// Whether it ends as a message of its kind does. A file that is being written may end anywhere.
    pub fn looks_whole(&self) -> bool {
        let Some(letter) = self.bytes.ok().and_then(|bytes| Letter::read(bytes).ok()) else {
            return false;
        };
        let ends_in_blank_line = self
            .bytes
            .is_ok_and(|bytes| bytes.ends_with(b"\n\n") || bytes.ends_with(b"\n\r\n"));
        body::looks_whole(&letter.body, ends_in_blank_line)
    }

    pub fn parse(&self, via: Via, profile: &Profile) -> Result<Message, Error> {
        Message::parse(
            self.bytes?,
            if self.is_pipermail { Via::List } else { via },
            profile,
        )
    }
}

impl Mbox<()> {
    /// Where the first message begins, if a file that opens with `head` is an mbox.
    /// Blank lines and a short title may stand above it.
    pub fn first_envelope(head: &[u8]) -> Option<usize> {
        possible_starts(head).find(|&start| is_envelope(&head[start..]))
    }
}

impl<R: Read> Mbox<R> {
    pub fn new(reader: R) -> Self {
        Self::starting_at(reader, 0)
    }

    /// For a stream that begins at `offset` in its file.
    pub fn starting_at(reader: R, offset: u64) -> Self {
        Self {
            reader,
            buffer: Vec::new(),
            offset,
            start: 0,
            at_end: false,
            error: None,
            is_pipermail: false,
        }
    }

    /// The next message, or `None` at the end.
    pub fn next_piece(&mut self) -> io::Result<Option<Piece<'_>>> {
        static FROM: LazyLock<Finder> = LazyLock::new(|| Finder::new("\nFrom "));
        let first = self.offset + self.start as u64;
        let mut searched = self.start;
        let end = loop {
            let sure = self
                .buffer
                .len()
                .saturating_sub(if self.at_end { 0 } else { LOOKAHEAD });
            let envelope = FROM
                .find_iter(&self.buffer[searched..])
                .map(|at| searched + at + 1)
                .take_while(|&at| at <= sure)
                .find(|&at| is_envelope(&self.buffer[at..]));
            match envelope {
                Some(at) => break at,
                None if self.at_end => {
                    break self.error.take().map_or(Ok(self.buffer.len()), Err)?;
                }
                None => searched = searched.max(sure),
            }
            if self.offset + searched as u64 - first > MAX_MESSAGE_BYTES as u64 {
                self.start = searched;
            }
            searched -= self.start;
            self.refill();
        };
        let bytes = &self.buffer[std::mem::replace(&mut self.start, end)..end];
        let range = first..self.offset + end as u64;
        // One pipermail envelope marks the whole file: a stranger's message can forge the later ones.
        self.is_pipermail |= lines(bytes).next().is_some_and(|line| {
            line.starts_with(b"From ") && line.split(|&byte| byte == b' ').nth(2) == Some(b"at")
        });
        Ok((!range.is_empty()).then_some(Piece {
            is_last: end == self.buffer.len(),
            bytes: if range.end - range.start > MAX_MESSAGE_BYTES as u64 {
                Err(Error::TooLarge)
            } else {
                Ok(bytes)
            },
            range,
            is_pipermail: self.is_pipermail,
        }))
    }

    /// Drops what lies before `start` and reads more.
    fn refill(&mut self) {
        self.buffer.drain(..self.start);
        self.offset += self.start as u64;
        self.start = 0;
        self.buffer.reserve(READ_BYTES);
        let read = (&mut self.reader)
            .take(READ_BYTES as u64)
            .read_to_end(&mut self.buffer);
        self.at_end = !matches!(read, Ok(1..));
        self.error = read.err();
    }
}

fn is_envelope(bytes: &[u8]) -> bool {
    // From dev-list at example.org  Sun Nov  8 23:30:00 2026
    static ENVELOPE: LazyLock<Regex> = LazyLock::new(|| {
        let date = r"\w{3} \w{3} +\d\d? \d\d:\d\d(?::\d\d)?(?: [\w+-]{3,5})? \d{4}(?: [+-]\d{4})?";
        // Old archives copied the message's own date: Mon, 2 Nov 2026 10:01:00 -0500 (EST)
        let copied = r"(?:\w{3},? +)?\d\d? \w{3} \d{2,4} +\d\d?:\d\d(?::\d\d)?(?: +[\w+-]{1,8})?(?: \([^)]*\))?";
        Regex::new(&format!(
            r"(?-u)^From (?:(?:\S+(?: at \S+)?)? +(?:{date}|{copied}))?\s*$"
        ))
        .expect("a valid pattern")
    });
    let mut lines = lines(&bytes[..bytes.len().min(LOOKAHEAD - 1)]);
    lines.next().is_some_and(|line| {
        // `git format-patch` always writes this date.
        ENVELOPE.is_match(line) && !line.trim_ascii_end().ends_with(b"Mon Sep 17 00:00:00 2001")
    }) && lines.next().and_then(header_name).is_some()
}
