//! Reads the messages that a volume has gained.

use std::io::{self, Read};

use anyhow::{Result, ensure};
use botwatch_mail::{Mbox, Via};
use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::sources::batches::{self, Outbox};
use crate::sources::gzip::Unpacked;

/// A last message that looks half written is taken as it is once it has not grown for this long.
const SETTLED: TimeDelta = TimeDelta::minutes(10);
/// Enough of a message to hold its envelope and date.
const FINGERPRINT_BYTES: usize = 256;

/// How far one volume has been read.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub last: Option<Mark>,
    pub etag: Option<String>,
    /// It came gzipped, so its offsets are not the server's.
    pub packed: bool,
    /// The file's length while its last message is held back, and since when.
    pub held: Option<(u64, DateTime<Utc>)>,
    /// It has been read to its end, so live polling may have it.
    pub caught_up: bool,
    /// It has been read to its end since it last could grow.
    pub closed: bool,
    /// It is recorded as unreadable.
    #[serde(default)]
    pub set_aside: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("it is not a mail archive")]
pub struct NoArchive;

/// The last message stored. Reading resumes at its start, to see that the file is still the same.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub start: u64,
    end: u64,
    fingerprint: u64,
}

pub enum Ending {
    Read {
        packed: bool,
        held: Option<(u64, DateTime<Utc>)>,
    },
    /// The list's owner has generated the archive anew.
    Rebuilt,
}

/// Reads the messages after `before.last` from a body that starts at `offset` in the file.
pub fn read_volume(
    body: impl Read,
    offset: u64,
    before: &Progress,
    closing: bool,
    place: &str,
    outbox: &mut Outbox<Mark>,
) -> Result<Ending> {
    let mut text = Unpacked::new(body, |_| {})?;
    let packed = text.was_packed();
    let start = before.last.map_or(0, |last| last.start);
    io::copy(&mut text.by_ref().take(start - offset), &mut io::sink())?;

    let (mut mbox, mut known, mut held) = (Mbox::starting_at(text, start), before.last, None);
    while let Some(piece) = mbox.next_piece()? {
        let bytes = piece.bytes.unwrap_or_default();
        let fingerprint = |length: u64| {
            xxh3_64(&bytes[..bytes.len().min(FINGERPRINT_BYTES).min(length as usize)])
        };
        let (start, end) = (piece.range.start, piece.range.end);
        let has_grown = match known.take() {
            Some(last) if last.fingerprint != fingerprint(last.end - last.start) => {
                return Ok(Ending::Rebuilt);
            }
            Some(last) if end <= last.end => continue,
            last => last.is_some(),
        };
        if !piece.has_envelope() {
            // Above the first message there may be a title, and a new file may end in half an envelope.
            ensure!(
                !piece.is_last || bytes.starts_with(b"From ") || b"From ".starts_with(bytes),
                NoArchive
            );
            continue;
        }
        if piece.is_last && !closing && !piece.looks_whole() {
            let since = before
                .held
                .filter(|(length, _)| *length == end)
                .map_or_else(Utc::now, |(_, since)| since);
            if Utc::now() - since < SETTLED {
                held = Some((end, since));
                break;
            }
        }

        let mut item = batches::parse_piece(&piece, Via::List, place);
        if let (Ok(message), true) = (&mut item, has_grown) {
            // It had looked whole, and was not: this version replaces that one.
            message.edited = Some(Utc::now());
        }
        outbox.add(
            item,
            Mark {
                start,
                end,
                fingerprint: fingerprint(end - start),
            },
        )?;
    }
    Ok(if known.is_some() {
        Ending::Rebuilt
    } else {
        Ending::Read { packed, held }
    })
}
