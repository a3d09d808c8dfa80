//! Recognises harmless markers by the bytes around them, without reading their lines.
//!
//! A flag or a name that happens to hold a marker can be on every line of a log. Reading each of
//! those lines closely would take longer than all the rest of the scan.

use crate::markers::Hit;

/// How many bytes on each side of a marker are its surroundings.
const AROUND: usize = 8;
/// How often the same surroundings must prove harmless before they are trusted to be.
const PROOF: u8 = 12;
const SLOTS: usize = 1 << 11;

/// Whether the marker is part of a longer name or a path, as in `test_terminate`, `TestConnection`
/// or `Error::success`.
pub(super) fn is_in_name(text: &[u8], hit: Hit) -> bool {
    let (marker, after) = (&text[hit.start..hit.end], &text[hit.end..]);
    if matches!((marker, after), ([.., b':'], [b':', ..])) {
        return true;
    }
    let letters = after
        .iter()
        .take_while(|byte| byte.is_ascii_alphabetic())
        .count();
    if matches!(after[letters..], [b'_', ..] | [b':', b':', ..])
        && marker[1..].iter().all(u8::is_ascii_alphabetic)
    {
        return true;
    }
    if !marker.iter().all(u8::is_ascii_alphabetic) {
        return false;
    }
    // A marker may leave out the first letter of its word, whose case varies.
    let start = &text[hit.start.saturating_sub(3)..=hit.start];
    let is_joined = |pair: &[u8]| {
        matches!(pair, [b':', b':'])
            || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
    };
    let is_attached = matches!(
        start,
        [.., b'_' | b'/', _] | [.., b'_' | b'/', b'A'..=b'z', _]
    );
    is_attached || (start.windows(2).any(is_joined) && !start.contains(&b'\n'))
}

/// A hash of a marker and its surroundings, in which all digits are alike.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Surroundings(u64);

impl Surroundings {
    pub fn of(text: &[u8], hit: Hit) -> Self {
        let in_line = |byte: &&u8| **byte != b'\n';
        let before = text[..hit.start].iter().rev().take(AROUND);
        let after = text[hit.end..].iter().take(AROUND);
        let mix = |hash: u64, byte: &u8| {
            let byte = if byte.is_ascii_hexdigit() { 0 } else { *byte };
            hash.rotate_left(7) ^ u64::from(byte)
        };
        let before = before.take_while(in_line).fold(hit.marker as u64, mix);
        let after = after.take_while(in_line).fold(0, mix);
        const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
        Self((before.wrapping_mul(ODD) ^ after).wrapping_mul(ODD))
    }

    fn slot(self) -> usize {
        (self.0 >> 48) as usize % SLOTS
    }
}

pub(super) struct Noise(Vec<(Surroundings, u8)>);

impl Noise {
    pub fn new() -> Self {
        Self(vec![Default::default(); SLOTS])
    }

    pub fn includes(&self, surroundings: Surroundings) -> bool {
        self.0[surroundings.slot()] == (surroundings, PROOF)
    }

    /// Notes that no format accepted a line with these surroundings.
    pub fn add(&mut self, surroundings: Surroundings) {
        let (known, count) = &mut self.0[surroundings.slot()];
        *count = if *known == surroundings {
            PROOF.min(*count + 1)
        } else {
            1
        };
        *known = surroundings;
    }
}
