//! Searches for many short strings at once, at a speed that does not depend on how many there are.
//!
//! Vector searches such as Teddy slow down with each pattern, and stop at 128. This one hashes the
//! four bytes at every second position and looks them up in a table. Each marker is entered twice,
//! one byte apart, so it is met whether it starts at an odd position or an even one.
//! Which of its bytes are entered changes only the speed, so it can be tuned to the text.

use std::ops::ControlFlow;

/// A table that is quick to fill, for texts that are quick to search.
const SMALL: usize = 1 << 15;
/// A table in which few rounds of the search meet a hash by chance.
pub(crate) const LARGE: usize = 1 << 18;
/// How many bytes one round of the search covers.
const ROUND: usize = 16;
/// The hash ignores half of the last byte, so that a marker of four bytes needs few slots.
const HASHED: u32 = u32::MAX >> 4;

/// A set of markers, each of at least four bytes.
pub(crate) struct Markers<const SLOTS: usize = SMALL> {
    texts: Vec<&'static str>,
    /// For each hash, the bucket that holds its entries, or 0.
    table: Box<[u8; SLOTS]>,
    buckets: Vec<Vec<Entry>>,
}

/// Says that four bytes stand at `offset` in a marker. One of them may lie outside it.
#[derive(Clone, Copy, PartialEq)]
struct Entry {
    four: u32,
    /// The bits of `four` that the marker decides.
    known: u32,
    marker: usize,
    offset: isize,
}

impl Entry {
    fn new(marker: usize, text: &str, offset: isize) -> Self {
        let (four, known) = match usize::try_from(offset) {
            Ok(at) if at + 4 <= text.len() => (four_at(text.as_bytes(), at), u32::MAX),
            Ok(at) => (four_at(text.as_bytes(), at), u32::MAX >> 8),
            Err(_) => (four_at(text.as_bytes(), 0) << 8, u32::MAX << 8),
        };
        Self {
            four,
            known,
            marker,
            offset,
        }
    }

    /// Its hashes, for every value of a byte outside the marker.
    fn slots<const SLOTS: usize>(self) -> impl Iterator<Item = usize> {
        let open = !self.known & HASHED;
        let shift = open.trailing_zeros() % 32;
        (0..=open >> shift).map(move |value| hash::<SLOTS>(self.four | value << shift))
    }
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
        Self::entering(texts, |_| 0)
    }

    /// The same set, which stops as seldom as it can in text like the sample.
    pub fn tuned_to(&self, sample: &[u8]) -> Markers<LARGE> {
        let mut counts = vec![0_u8; LARGE];
        for at in 0..sample.len() {
            let count = &mut counts[hash::<LARGE>(four_at(sample, at))];
            *count = count.saturating_add(1);
        }
        let frequency = |entry: Entry| {
            entry
                .slots::<LARGE>()
                .map(|slot| usize::from(counts[slot]))
                .sum()
        };
        Markers::entering(self.texts.clone(), frequency)
    }
}

impl<const SLOTS: usize> Markers<SLOTS> {
    /// `frequency` says how often an entry is expected to stop the search.
    fn entering(texts: Vec<&'static str>, frequency: impl Fn(Entry) -> usize) -> Self {
        let table = vec![0; SLOTS].try_into();
        let mut table: Box<[u8; _]> = table.expect("the lengths are equal");
        let mut buckets = Vec::from_iter((0..=u8::MAX).map(|_| Vec::new()));
        for (marker, text) in texts.iter().enumerate() {
            for entry in rarest_pair(marker, text, &frequency) {
                for slot in entry.slots::<SLOTS>() {
                    if table[slot] == 0 {
                        table[slot] = (marker % 255) as u8 + 1;
                    }
                    let bucket = &mut buckets[usize::from(table[slot])];
                    if bucket.last() != Some(&entry) {
                        bucket.push(entry);
                    }
                }
            }
        }
        Self {
            texts,
            table,
            buckets,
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
        for start in (0..text.len()).step_by(64 * ROUND) {
            for round in set_bits(self.suspect_rounds(&text[start..])) {
                let at = start + round * ROUND;
                let buckets = self.buckets_of(&round_at(text, at));
                let suspects = (buckets.iter().rev())
                    .fold(0, |bits, bucket| bits << 1 | u64::from(*bucket != 0));
                for step in set_bits(suspects) {
                    self.verify(text, at + 2 * step, buckets[step], &mut visit)?;
                }
            }
        }
        ControlFlow::Continue(())
    }

    /// One bit for each of the first 64 rounds that meets an entry's hash. Nothing here branches on
    /// the text, since a wrong guess by the processor costs as much as several rounds.
    #[inline(never)]
    fn suspect_rounds(&self, text: &[u8]) -> u64 {
        let is_suspect = |round: &[u8; ROUND + 2]| {
            u64::from(
                self.buckets_of(round)
                    .iter()
                    .fold(0, |any, bucket| any | bucket)
                    != 0,
            )
        };
        match text.first_chunk::<{ 64 * ROUND + 2 }>() {
            Some(whole) => (0..64).fold(0, |bits, round| {
                let bytes = whole[round * ROUND..].first_chunk();
                bits | bytes.map_or(0, is_suspect) << round
            }),
            None => (0..text.len().div_ceil(ROUND).min(64)).fold(0, |bits, round| {
                bits | is_suspect(&round_at(text, round * ROUND)) << round
            }),
        }
    }

    #[inline(always)]
    fn buckets_of(&self, round: &[u8; ROUND + 2]) -> [u8; ROUND / 2] {
        std::array::from_fn(|step| self.table[hash::<SLOTS>(four_at(round, 2 * step))])
    }

    fn verify(
        &self,
        text: &[u8],
        at: usize,
        bucket: u8,
        visit: &mut impl FnMut(Hit) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let four = four_at(text, at.min(text.len()));
        for entry in &self.buckets[usize::from(bucket)] {
            if four & entry.known != entry.four {
                continue;
            }
            let (marker, wanted) = (entry.marker, self.texts[entry.marker].as_bytes());
            if let Some(start) = at.checked_add_signed(-entry.offset)
                && let Some(found) = text.get(start..start + wanted.len())
                && found.iter().zip(wanted).all(|(a, b)| a == b)
            {
                let end = start + wanted.len();
                visit(Hit { marker, start, end })?;
            }
        }
        ControlFlow::Continue(())
    }
}

/// The positions of a number's set bits, lowest first.
pub(crate) fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(lowest)
    })
}

/// The bytes that the round at a position looks at, with zeros past the end.
#[inline(always)]
fn round_at(text: &[u8], at: usize) -> [u8; ROUND + 2] {
    text[at..].first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; _];
        padded[..text.len() - at].copy_from_slice(&text[at..]);
        padded
    })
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
fn hash<const SLOTS: usize>(four: u32) -> usize {
    // The factor's low zeros push out the bits that are not hashed, at no further cost.
    const FACTOR: u32 = 0x9e37_79b1 << HASHED.leading_zeros();
    (four.wrapping_mul(FACTOR) >> (32 - SLOTS.ilog2())) as usize
}

/// The two neighbouring entries of a marker that are least frequent. Among equals, those with
/// punctuation, capitals or the gap between two words are taken to be rarer.
fn rarest_pair(marker: usize, text: &str, frequency: impl Fn(Entry) -> usize) -> [Entry; 2] {
    let pair = |offset| [offset, offset + 1].map(|offset| Entry::new(marker, text, offset));
    let cost = |[first, second]: &[Entry; 2]| {
        let [_, shared @ ..] = first.four.to_le_bytes();
        let letters = shared
            .iter()
            .filter(|byte| byte.is_ascii_lowercase())
            .count();
        let is_run = shared[0] == shared[1] || shared[1] == shared[2];
        // Every further slot is one more that other text can meet by chance.
        let open = (!(first.known & second.known) & HASHED).count_ones() as usize;
        (
            frequency(*first) + frequency(*second) + open,
            is_run,
            letters,
        )
    };
    let pairs = (-1..text.len().cast_signed() - 3).map(pair);
    pairs.min_by_key(cost).unwrap_or_else(|| pair(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_occurrence_is_found_once_wherever_it_stands() {
        let texts = vec!["abab", "ab:c", "bab:c", "c c c:ab"];
        let markers = Markers::new(texts.clone());
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let pieces = ["ab", ":c", " c", "b", "é", "\n", ":"];
            let text: String = (0..rng.usize(..1500))
                .map(|_| pieces[rng.usize(..7)])
                .collect();
            let text = text.as_bytes();
            let mut found = Vec::new();
            let tuned = markers.tuned_to(&text[..rng.usize(..=text.len())]);
            tuned.for_each(text, |hit| found.push((hit.start, hit.marker)));
            found.sort_unstable();
            let expected: Vec<_> = (0..text.len())
                .flat_map(|start| (0..texts.len()).map(move |marker| (start, marker)))
                .filter(|&(start, marker)| text[start..].starts_with(texts[marker].as_bytes()))
                .collect();
            assert_eq!(found, expected);
        }
    }
}
