//! Searches for many short strings at once, at a speed that does not depend on how many there are.
//!
//! Vector searches such as Teddy slow down with each pattern, and stop at 128. This one hashes the
//! four bytes at every second position and looks them up in a table. Each marker is entered twice,
//! one byte apart, so it is met whether it starts at an odd position or an even one.

use std::ops::ControlFlow;

const TABLE_BITS: u32 = 15;
/// How many bytes one round of the search covers.
const ROUND: usize = 16;

/// A set of markers, each of at least four bytes.
pub(crate) struct Markers {
    texts: Vec<&'static str>,
    /// For each hash, its first entry in `entries`, or 0.
    table: Box<[u16; 1 << TABLE_BITS]>,
    entries: Vec<Entry>,
}

/// Says that four bytes with some hash stand at `offset` in a marker.
#[derive(Clone, Copy, Default)]
struct Entry {
    marker: usize,
    offset: usize,
    /// Another entry with the same hash, or 0.
    next: u16,
}

/// One occurrence of a marker.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Hit {
    /// The marker's place in the list that the set was made from.
    pub marker: usize,
    pub start: usize,
    pub end: usize,
}

impl Markers {
    pub fn new(texts: Vec<&'static str>) -> Self {
        let mut table = Box::new([0; 1 << TABLE_BITS]);
        let mut entries = vec![Entry::default()];
        for (marker, text) in texts.iter().enumerate() {
            let mut enter = |offset, four| {
                let next = std::mem::replace(&mut table[hash(four)], entries.len() as u16);
                entries.push(Entry {
                    marker,
                    offset,
                    next,
                });
            };
            let bytes = text.as_bytes();
            let start = rarest_five(bytes);
            enter(start, four_at(bytes, start));
            // Any byte may follow a marker of only four, and the hash sees half of that byte.
            let followers = if bytes.len() == 4 { 0..16 } else { 0..1 };
            for follower in followers {
                enter(start + 1, four_at(bytes, start + 1) | follower << 24);
            }
        }
        Self {
            texts,
            table,
            entries,
        }
    }

    pub fn len(&self) -> usize {
        self.texts.len()
    }

    /// Whether the text holds any marker.
    pub fn is_in(&self, text: &[u8]) -> bool {
        self.search(text, |_| ControlFlow::Break(())).is_break()
    }

    /// Visits every hit. Hits that overlap come in no particular order.
    pub fn for_each(&self, text: &[u8], mut visit: impl FnMut(Hit)) {
        let _ = self.search(text, |hit| {
            visit(hit);
            ControlFlow::Continue(())
        });
    }

    fn search(
        &self,
        text: &[u8],
        mut visit: impl FnMut(Hit) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let mut at = 0;
        while let Some(round) = text[at..].first_chunk::<{ ROUND + 2 }>() {
            // One branch for the whole round lets the processor overlap the look-ups.
            let look_up = |step: usize| self.table[hash(four_at(round, 2 * step))];
            if (0..ROUND / 2).fold(0, |any, step| any | look_up(step)) != 0 {
                self.verify(text, at..at + ROUND, &mut visit)?;
            }
            at += ROUND;
        }
        self.verify(text, at..text.len(), &mut visit)
    }

    #[inline(never)]
    fn verify(
        &self,
        text: &[u8],
        positions: std::ops::Range<usize>,
        visit: &mut impl FnMut(Hit) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        for at in positions.step_by(2) {
            let mut next = self.table[hash(four_at(text, at))];
            while next != 0 {
                let entry = self.entries[usize::from(next)];
                let (marker, wanted) = (entry.marker, self.texts[entry.marker].as_bytes());
                if let Some(start) = at.checked_sub(entry.offset)
                    && text[start..].starts_with(wanted)
                {
                    let end = start + wanted.len();
                    visit(Hit { marker, start, end })?;
                }
                next = entry.next;
            }
        }
        ControlFlow::Continue(())
    }
}

/// The four bytes at a position, with zeros past the end.
#[inline(always)]
fn four_at(text: &[u8], at: usize) -> u32 {
    match text[at..].first_chunk() {
        Some(four) => u32::from_le_bytes(*four),
        None => (text[at..].iter().rev()).fold(0, |four, byte| four << 8 | u32::from(*byte)),
    }
}

#[inline(always)]
fn hash(four: u32) -> usize {
    // The shift drops half of the last byte, so that a marker of four bytes needs few entries.
    (four.wrapping_mul(0x9e37_79b1 << 4) >> (32 - TABLE_BITS)) as usize
}

/// The start of the five bytes that ordinary text is least likely to hold.
fn rarest_five(marker: &[u8]) -> usize {
    let rarity = |four: &[u8]| -> usize {
        let of_byte = |(at, byte): (usize, &u8)| match byte {
            _ if four[..at].contains(byte) => 0,
            b' ' | b'e' | b't' | b's' => 1,
            b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' | b'=' | b'.' | b'/' => 2,
            _ => 3,
        };
        four.iter().enumerate().map(of_byte).sum()
    };
    let windows = marker.windows(5).enumerate();
    let rarest = windows.max_by_key(|(_, five)| rarity(&five[..4]).min(rarity(&five[1..])));
    rarest.map_or(0, |(start, _)| start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_occurrence_is_found_once_wherever_it_stands() {
        let texts = vec!["abab", "ab:c", "bab:c", "c c c:ab"];
        let markers = Markers::new(texts.clone());
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let pieces = ["ab", ":c", " c", "b", "é", "\n", ":"];
            let text: String = (0..rng.usize(..40))
                .map(|_| pieces[rng.usize(..7)])
                .collect();
            let text = text.as_bytes();
            let mut found = Vec::new();
            markers.for_each(text, |hit| found.push((hit.start, hit.marker)));
            found.sort_unstable();
            let expected: Vec<_> = (0..text.len())
                .flat_map(|start| (0..texts.len()).map(move |marker| (start, marker)))
                .filter(|&(start, marker)| text[start..].starts_with(texts[marker].as_bytes()))
                .collect();
            assert_eq!(found, expected);
        }
    }
}
