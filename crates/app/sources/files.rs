//! Files and folders: mbox, pipermail archives, `.eml`, Maildir and saved text, gzipped or not.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use botwatch_mail::{MAX_MESSAGE_BYTES, Mbox, Via};
use encoding_rs_io::DecodeReaderBytesBuilder;
use walkdir::{DirEntry, WalkDir};

use super::batches::{self, Item};
use super::gzip::Unpacked;

/// What a file is, is decided on this much of it.
const HEAD_BYTES: usize = 1 << 20;

/// A file to read, or `-` for standard input.
pub struct Input {
    pub path: PathBuf,
    /// In bytes; 0 for a pipe.
    pub size: u64,
}

/// An open file, as UTF-8.
pub enum Contents<'a> {
    Mailbox(Mbox<Box<dyn Read + 'a>>),
    Message(Vec<u8>),
    /// A text of over 1 MiB that is no mail.
    Log(Box<dyn Read + 'a>),
}

/// The files at or below `paths`, and an error for each path that cannot be listed.
pub fn list(paths: &[PathBuf]) -> (Vec<Input>, Vec<anyhow::Error>) {
    let (mut inputs, mut errors) = (Vec::new(), Vec::new());
    for path in paths {
        if path == Path::new("-") {
            inputs.push(Input {
                path: path.clone(),
                size: 0,
            });
            continue;
        }
        let by_name = |a: &DirEntry, b: &DirEntry| a.path().as_os_str().cmp(b.path().as_os_str());
        let walk = WalkDir::new(path).follow_links(true).sort_by(by_name);
        let mut in_maildir = Vec::new();
        for entry in walk
            .into_iter()
            .filter_entry(|entry| may_hold_mail(entry, &mut in_maildir))
        {
            match entry.and_then(|entry| Ok((entry.metadata()?, entry))) {
                // A pipe is read if it is named, but one that lies in a folder would never end.
                Ok((metadata, entry))
                    if metadata.is_file() || entry.depth() == 0 && !metadata.is_dir() =>
                {
                    inputs.push(Input {
                        path: entry.into_path(),
                        size: metadata.len(),
                    });
                }
                Ok(_) => {}
                // A link back to a folder above holds nothing new.
                Err(error) if error.loop_ancestor().is_some() => {}
                Err(error) => {
                    let name = printable(error.path().unwrap_or(path));
                    errors.push(
                        error
                            .into_io_error()
                            .map_or(anyhow!("unknown error"), Into::into)
                            .context(format!("cannot read {name}")),
                    );
                }
            }
        }
    }
    (inputs, errors)
}

/// Leaves out hidden files, and a Maildir's indexes and unfinished deliveries.
/// `in_maildir` says, for each folder above the entry, whether it is a Maildir.
fn may_hold_mail(entry: &DirEntry, in_maildir: &mut Vec<bool>) -> bool {
    let is_dir = entry.file_type().is_dir();
    let is_maildir = is_dir && is_maildir(entry.path());
    in_maildir.truncate(entry.depth());
    let name = entry.file_name().as_encoded_bytes();
    let wanted = match in_maildir.last() {
        None => true,
        Some(true) => is_maildir || is_dir && matches!(name, b"cur" | b"new"),
        Some(false) => is_maildir || !name.starts_with(b"."),
    };
    in_maildir.push(is_maildir);
    wanted
}

pub(super) fn is_maildir(path: &Path) -> bool {
    path.join("cur").is_dir() && path.join("new").is_dir()
}

/// A file's name may hold anything, a terminal's escapes included.
pub(super) fn printable(path: &Path) -> String {
    path.to_string_lossy().replace(char::is_control, "\u{fffd}")
}

impl Input {
    /// The path, safe to print.
    pub fn name(&self) -> String {
        printable(&self.path)
    }

    /// `progress` hears of each read from the file, in bytes.
    pub fn open<'a>(&self, progress: impl Fn(u64) + 'a) -> Result<Contents<'a>> {
        let open = || {
            let file: Box<dyn Read> = match self.path.to_str() {
                Some("-") => Box::new(io::stdin()),
                _ => Box::new(File::open(&self.path)?),
            };
            Contents::of(Unpacked::new(file, progress)?, self.size)
        };
        open().with_context(|| format!("cannot read {}", self.name()))
    }
}

impl<'a> Contents<'a> {
    /// For a caller that wants to see the bytes go by.
    pub fn from_reader(source: impl Read + 'a) -> io::Result<Self> {
        Self::of(Unpacked::new(source, |_| {})?, 0)
    }

    fn of(bytes: impl Read + 'a, size: u64) -> io::Result<Self> {
        let mut text = as_utf8(bytes);
        let mut head = Vec::with_capacity(size.min(HEAD_BYTES as u64) as usize + 1);
        let read = text.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut head);
        if let Some(start) = Mbox::first_envelope(&head) {
            head.drain(..start);
            // A mailbox that is cut short still gives the messages before the cut.
            let rest: Box<dyn Read> = match read {
                Ok(_) => Box::new(text),
                Err(error) => Box::new(Failing(error)),
            };
            return Ok(Self::Mailbox(Mbox::new(Box::new(
                Cursor::new(head).chain(rest),
            ))));
        }
        if read? < HEAD_BYTES {
            Ok(Self::Message(head))
        } else if botwatch_mail::is_mail(&head) {
            read_message(text, head).map(Self::Message)
        } else {
            Ok(Self::Log(Box::new(Cursor::new(head).chain(text))))
        }
    }

    /// Hands over each message in turn. `name` is the file's, for errors.
    pub fn for_each(self, name: &str, mut take: impl FnMut(Item) -> Result<()>) -> Result<()> {
        let failed = || format!("cannot read all of {name}");
        let bytes = match self {
            Self::Mailbox(mut mailbox) => {
                while let Some(piece) = mailbox.next_piece().with_context(failed)? {
                    take(batches::parse_piece(&piece, Via::File, name))?;
                }
                return Ok(());
            }
            Self::Message(bytes) => bytes,
            Self::Log(reader) => read_message(reader, Vec::new()).with_context(failed)?,
        };
        take(batches::parse(&bytes, Via::File, || name.to_owned()))
    }
}

/// Obeys a byte-order mark. Without one the bytes pass as they are, because a mail declares its own charset.
pub(super) fn as_utf8(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes)
}

/// Reads on from `bytes`, just far enough to show that a message is too large.
pub(super) fn read_message(reader: impl Read, mut bytes: Vec<u8>) -> io::Result<Vec<u8>> {
    reader
        .take((MAX_MESSAGE_BYTES + 1 - bytes.len()) as u64)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

struct Failing(io::Error);

impl Read for Failing {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::other(self.0.to_string()))
    }
}
