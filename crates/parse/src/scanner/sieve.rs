//! Chooses the lines of a log that are worth keeping.

use std::borrow::Cow;
use std::collections::VecDeque;

use super::environment::Environment;
use crate::formats;
use crate::landmark::Landmark;
use crate::test_name::has_lit_name;
use crate::text::transport::plain_line;
use crate::text::{LOOK_BACK, is_routine};
use crate::{Passage, Scanned};

/// A longer line keeps only its two ends, which hold the tool and the message.
pub(super) const LONGEST_LINE: usize = 8 << 10;
/// A log of up to this size is kept whole.
const SMALL_LOG: usize = 32 << 10;
/// Lines kept after a marker: enough for a stack trace.
const LOOK_AHEAD: usize = 64;
/// Lines kept from the end of a log.
const TAIL: usize = 40;
/// How often one marker is kept within one test or build job.
const REPEATS: u8 = 12;
/// After this many lines without a marker, repeats are counted afresh.
const CALM: u64 = 500;
/// Past this many kept bytes, a marker is kept once in each test or job, with the next line.
const AMPLE: usize = 4 << 20;
/// Past this many, only the lines that name failed tests and jobs are kept.
const SCARCE: usize = 6 << 20;
/// Past this many, only the tail is kept.
const FULL: usize = 16 << 20;

/// The latest numbered lines of one feed that were not kept. Borrowing them saves a copy of the log.
pub(super) type Recent<'a> = VecDeque<(u64, &'a [u8])>;

#[derive(Default)]
pub(super) struct Sieve {
    lines: u64,
    environment: Environment,
    kept: Kept,
    /// Every line, until the log outgrows [`SMALL_LOG`].
    whole: Kept,
    /// What [`Recent`] held at the end of earlier feeds.
    carried: VecDeque<(u64, Vec<u8>)>,
    /// How many more lines the last marker keeps.
    ahead: usize,
    /// The lines are a summary's list of failed tests, however long.
    in_summary: bool,
    /// For each marker, its hits since the last test or job began.
    hits: Vec<u8>,
    last_hit: u64,
}

impl Sieve {
    #[inline]
    pub fn read<'a>(&mut self, line: &'a [u8], recent: &mut Recent<'a>) {
        self.lines += 1;
        if self.environment.hides(line) {
            return;
        }
        if self.whole.bytes <= SMALL_LOG {
            self.whole.push(self.lines, line);
        }
        let wanted = if is_routine(line) {
            // The build has moved on, so a line or two is context enough.
            self.ahead = self.ahead.saturating_sub(LOOK_AHEAD / 3);
            self.ahead > 0
        } else {
            self.wants(line, recent)
        };
        if wanted && self.kept.bytes < FULL {
            self.kept.push(self.lines, line);
            return;
        }

        if recent.len() == TAIL {
            recent.pop_front();
        }
        recent.push_back((self.lines, line));
    }

    fn wants(&mut self, line: &[u8], recent: &mut Recent) -> bool {
        let short = shortened(line);
        let uncoloured = memchr::memchr(0x1b, &short).map(|_| plain_line(&short));
        let line = uncoloured.as_ref().map_or(&*short, |text| text.as_bytes());

        self.in_summary = self.in_summary && has_lit_name(line);
        if self.is_fresh_marker(line) {
            self.ahead = match self.kept.bytes {
                ..AMPLE => {
                    self.keep_back(LOOK_BACK, recent);
                    LOOK_AHEAD
                }
                AMPLE..SCARCE => 1,
                SCARCE.. => 0,
            };
            return true;
        }
        let wanted = self.in_summary || self.ahead > 0;
        self.ahead = self.ahead.saturating_sub(1);
        wanted
    }

    fn is_fresh_marker(&mut self, line: &[u8]) -> bool {
        let Some(marker) = formats::marker_in(line) else {
            return false;
        };
        let landmark = Landmark::of(line);
        if landmark == Landmark::Routine {
            return false;
        }
        self.in_summary |= landmark == Landmark::Summary;
        if landmark >= Landmark::Boundary || self.lines - self.last_hit > CALM {
            self.hits.clear();
        }
        self.last_hit = self.lines;
        if self.hits.len() <= marker {
            self.hits.resize(marker + 1, 0);
        }
        self.hits[marker] = self.hits[marker].saturating_add(1);
        match self.kept.bytes {
            ..AMPLE => self.hits[marker] <= REPEATS,
            AMPLE..SCARCE => self.hits[marker] == 1,
            SCARCE.. => landmark >= Landmark::Failure,
        }
    }

    /// Keeps those of the `count` lines before the current one that are not kept yet.
    fn keep_back(&mut self, count: usize, recent: &mut Recent) {
        let first = self
            .lines
            .saturating_sub(count as u64)
            .max(self.kept.next_line);
        let carried = self
            .carried
            .iter()
            .map(|(number, line)| (*number, &line[..]));
        for (number, line) in carried.chain(recent.drain(..)) {
            if number >= first {
                self.kept.push(number, line);
            }
        }
        self.carried.clear();
    }

    /// Copies the recent lines, because the buffer that they borrow from is about to go away.
    pub fn carry(&mut self, recent: Recent) {
        let owned = recent
            .into_iter()
            .map(|(number, line)| (number, shortened(line).into_owned()));
        self.carried.extend(owned);
        self.carried
            .drain(..self.carried.len().saturating_sub(TAIL));
    }

    pub fn finish(mut self) -> Scanned {
        self.keep_back(TAIL - 1, &mut Recent::new());
        let truncated = self.kept.bytes >= SCARCE;
        let kept = if self.whole.bytes <= SMALL_LOG {
            self.whole
        } else {
            self.kept
        };
        Scanned {
            failures: Vec::new(),
            passages: kept.passages,
            lines: self.lines,
            truncated,
        }
    }
}

#[derive(Default)]
struct Kept {
    passages: Vec<Passage>,
    bytes: usize,
    /// The line that would extend the last passage.
    next_line: u64,
}

impl Kept {
    fn push(&mut self, number: u64, line: &[u8]) {
        if number != self.next_line {
            self.passages.push(Passage {
                first_line: number,
                text: String::new(),
            });
        }
        let short = shortened(line);
        let text = plain_line(&short);
        if let Some(passage) = self.passages.last_mut() {
            passage.text.push_str(&text);
            passage.text.push('\n');
        }
        self.bytes += text.len() + 1;
        self.next_line = number + 1;
    }
}

fn shortened(line: &[u8]) -> Cow<'_, [u8]> {
    if line.len() <= LONGEST_LINE {
        return line.into();
    }
    let end = LONGEST_LINE / 2 - 4;
    [&line[..end], b" [...] ", &line[line.len() - end..]]
        .concat()
        .into()
}
