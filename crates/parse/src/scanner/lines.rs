//! Turns bytes that arrive in any pieces into whole lines, without colour and each ending in `\n`.

use memchr::{memchr2, memmem, memrchr2};

use crate::formats::junit::CASE_WITHIN_LINE;

/// A line is cut down to this many bytes from each end before anything looks at it.
const END: usize = 32 << 10;
/// The most bytes to pass to [`Lines::feed`] at once, so that every line that needs cutting spans calls.
pub(super) const SLICE: usize = 2 * END;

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
        let mut start = 0;
        for at in self.case_within_line.find_iter(bytes) {
            append_plain(&bytes[start..=at], text);
            text.push(b'\n');
            start = at + 1;
        }
        append_plain(&bytes[start..], text);
    }
}

const ESCAPE: u8 = 0x1b;

/// Drops colour, which may split a marker, and writes each line end as `\n`.
fn append_plain(bytes: &[u8], text: &mut Vec<u8>) {
    let mut at = memchr2(ESCAPE, b'\r', bytes).unwrap_or(bytes.len());
    text.extend_from_slice(&bytes[..at]);
    // Where there is one escape there are several to a line. Copying a fixed sixteen bytes and then
    // stepping back is much faster than a search and a copy for each.
    let mut length = text.len();
    text.resize(length + bytes.len() - at + 16, 0);
    while at < bytes.len() {
        let rest = &bytes[at..];
        if let Some(sixteen) = rest.first_chunk::<16>() {
            text[length..length + 16].copy_from_slice(sixteen);
            let plain = plain_length(sixteen);
            (at, length) = (at + plain, length + plain);
            if plain == 16 {
                continue;
            }
        }
        let (used, byte) = match &bytes[at..] {
            [b'\r', b'\n', ..] => (2, Some(b'\n')),
            [b'\r', ..] => (1, Some(b'\n')),
            [ESCAPE, b'(', b'B', ..] => (3, None),
            [ESCAPE, b'[', rest @ ..] => {
                let is_parameter = |byte: &&u8| (b'0'..=b'?').contains(byte);
                let parameters = rest.iter().take_while(is_parameter).count();
                let is_ended = rest.get(parameters).is_some_and(u8::is_ascii_alphabetic);
                (2 + parameters + usize::from(is_ended), None)
            }
            other => (1, other.first().copied()),
        };
        at += used;
        if let Some(byte) = byte {
            text[length] = byte;
            length += 1;
        }
    }
    text.truncate(length);
}

/// How many of the bytes come before the first escape or `\r`.
#[inline]
fn plain_length(bytes: &[u8; 16]) -> usize {
    const ONES: u128 = u128::MAX / 0xff;
    let word = u128::from_le_bytes(*bytes);
    // Subtracting one from each byte first borrows at the first byte that is zero.
    let first_equal = |byte: u8| {
        let differences = word ^ (ONES * u128::from(byte));
        differences.wrapping_sub(ONES) & !differences & (ONES << 7)
    };
    (first_equal(ESCAPE) | first_equal(b'\r')).trailing_zeros() as usize / 8
}
