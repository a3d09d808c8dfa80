//! Turns bytes that arrive in any pieces into whole lines, without colour and each ending in `\n`.

use memchr::{memchr2, memchr2_iter, memchr3, memmem, memrchr2};

use crate::formats::junit::CASE_WITHIN_LINE;

/// A line is cut down to this many bytes from each end before anything looks at it.
const END: usize = 32 << 10;
/// The most bytes to pass to [`Lines::feed`] at once, so that every line that needs cutting spans calls.
pub(super) const SLICE: usize = 2 * END;

const ESCAPE: u8 = 0x1b;

pub(super) struct Lines {
    /// The start of a line whose end has not arrived.
    pending: Vec<u8>,
    /// The last byte was `\r`, so a `\n` now ends no further line.
    after_return: bool,
    case_within_line: memmem::Finder<'static>,
}

impl Lines {
    pub fn new() -> Self {
        Self {
            pending: Vec::new(),
            after_return: false,
            case_within_line: memmem::Finder::new(CASE_WITHIN_LINE),
        }
    }

    /// Appends to `text` the lines that these bytes complete.
    pub fn feed(&mut self, mut bytes: &[u8], text: &mut Vec<u8>) {
        let after_return = std::mem::replace(&mut self.after_return, bytes.ends_with(b"\r"));
        if after_return {
            bytes = bytes.strip_prefix(b"\n").unwrap_or(bytes);
        }
        if let Some(last) = memrchr2(b'\n', b'\r', bytes) {
            let first = memchr2(b'\n', b'\r', bytes).unwrap_or(last);
            self.pending.extend_from_slice(&bytes[..first]);
            self.cut_pending(text);
            self.append(&self.pending, text);
            self.append(&bytes[first..=last], text);
            self.pending.clear();
            bytes = &bytes[last + 1..];
        }
        self.pending.extend_from_slice(bytes);
        if self.pending.len() > 4 * END {
            self.cut_pending(text);
        }
    }

    /// Appends a last line that has no end.
    pub fn finish(&mut self, text: &mut Vec<u8>) {
        if !self.pending.is_empty() {
            self.feed(b"\n", text);
        }
    }

    /// Bounds the pending line. A JUnit report can be one huge line, and loses no case by this.
    fn cut_pending(&mut self, text: &mut Vec<u8>) {
        if self.pending.len() <= 2 * END {
            return;
        }
        if let Some(at) = memmem::rfind(&self.pending, CASE_WITHIN_LINE.as_bytes()) {
            self.append(&self.pending[..=at], text);
            text.push(b'\n');
            self.pending.drain(..=at);
        }
        if self.pending.len() > 2 * END {
            self.pending.drain(END..self.pending.len() - END);
        }
    }

    fn append(&self, bytes: &[u8], text: &mut Vec<u8>) {
        if memchr3(ESCAPE, b'\r', b'<', bytes).is_none() {
            return append_exactly(bytes, text);
        }
        let is_plain = memchr2(ESCAPE, b'\r', bytes).is_none();
        let append = if is_plain {
            append_exactly
        } else {
            append_plain
        };
        let mut start = 0;
        for at in self.case_within_line.find_iter(bytes) {
            append(&bytes[start..=at], text);
            text.push(b'\n');
            start = at + 1;
        }
        append(&bytes[start..], text);
    }
}

/// Drops colour, which may split a marker, and writes each line end as `\n`.
fn append_plain(bytes: &[u8], text: &mut Vec<u8>) {
    let mut start = 0;
    for at in memchr2_iter(ESCAPE, b'\r', bytes) {
        // Escapes come several to a line, and a copy of fixed length is faster than an exact one.
        let length = text.len() + at - start;
        match bytes[start..].first_chunk::<64>() {
            Some(more) if at - start <= 64 => text.extend_from_slice(more),
            _ => text.extend_from_slice(&bytes[start..at]),
        }
        text.truncate(length);
        start = at
            + match &bytes[at..] {
                [ESCAPE, b'[', b'0'..=b'9', b'm', ..] => 4,
                [ESCAPE, b'[', b'0'..=b'9', b'0'..=b'9', b'm', ..] => 5,
                [ESCAPE, b'[', rest @ ..] => {
                    let is_parameter = |byte: &&u8| (b'0'..=b'?').contains(byte);
                    let parameters = rest.iter().take_while(is_parameter).count();
                    2 + parameters
                        + usize::from(rest.get(parameters).is_some_and(u8::is_ascii_alphabetic))
                }
                [ESCAPE, b'(', b'B', ..] => 3,
                // Rarer escapes are dropped from the lines that are kept.
                [ESCAPE, ..] => 0,
                [b'\r', b'\n', ..] => 1,
                _ => {
                    text.push(b'\n');
                    1
                }
            };
    }
    append_exactly(&bytes[start..], text);
}

/// glibc copies larger blocks with an instruction that is several times slower on AMD's processors.
const PIECE: usize = 2048;

fn append_exactly(bytes: &[u8], text: &mut Vec<u8>) {
    bytes
        .chunks(PIECE)
        .for_each(|piece| text.extend_from_slice(piece));
}

/// Drops all but the last `length` bytes.
pub(super) fn keep_last(text: &mut Vec<u8>, length: usize) {
    let (start, end) = (text.len().saturating_sub(length), text.len());
    for from in (start..end).step_by(PIECE) {
        text.copy_within(from..end.min(from + PIECE), from - start);
    }
    text.truncate(end - start);
}
