//! Reads a log of any size in one pass and in bounded memory.

mod each_line;
mod environment;
mod kept;
mod lines;
mod noise;
mod sieve;

use std::ops::Range;

use botwatch_profile::{Meaning, Profile, Rule};

use crate::formats::{ALL, rule_for};
use crate::markers::{LARGE, Markers};
use crate::scan::read_passages;
use crate::text::transport::plain_line;
use crate::text::{is_routine, prefix};
use crate::{Scanned, audit, likeliest};
pub(crate) use each_line::EachLine;
use environment::Environment;
use kept::Kept;
use lines::{Lines, SLICE};
use sieve::{REACH, Sieve};

/// A log of up to this size is kept whole.
const SMALL_LOG: usize = 32 << 10;
/// Lines kept from the end of a log that a format explains.
const TAIL: usize = 40;
/// The search is tuned again after this many bytes, since a build's lines differ from its tests'.
const TUNING_INTERVAL: usize = 4 << 20;
const SAMPLE: usize = 16 << 10;
/// This is more errors than any stored log has of one job.
const THOROUGH_REPEATS: u8 = 250;
/// No line that starts or ends a run is longer, even with its colours.
const LONGEST_AUDITED: usize = 512;

/// Reads a log of any size in one pass.
///
/// It keeps the lines around anything that may be a failure, and reads only those closely. Lines
/// end as in Buildbot: at `\n`, `\r\n` or a bare `\r`.
pub struct Scanner {
    profile: &'static Profile,
    lines: Lines,
    environment: Environment,
    sieve: Sieve,
    /// The markers, tuned to the latest part of a large log.
    tuned: Option<Markers<LARGE>>,
    /// How many bytes have been read since then.
    since_tuning: usize,
    /// The lines that an audit reads are kept too.
    is_thorough: bool,
    /// The latest lines: all of a small log, and more than [`REACH`] bytes of a large one.
    recent: Vec<u8>,
}

impl Scanner {
    /// Starts a log of a build of the repository that `profile` describes.
    pub fn new(profile: &'static Profile) -> Self {
        Self {
            profile,
            lines: Lines::new(),
            environment: Environment::default(),
            sieve: Sieve::new(profile),
            tuned: None,
            since_tuning: 0,
            is_thorough: false,
            recent: Vec::with_capacity(4 * REACH),
        }
    }

    /// Starts a log that is to be [audited](crate::Audit). It keeps far more of the errors of each job,
    /// and the lines that start and end each run and step.
    pub fn thorough(profile: &'static Profile) -> Self {
        let mut scanner = Self::new(profile);
        scanner.sieve.most_repeats = THOROUGH_REPEATS;
        scanner.is_thorough = true;
        scanner
    }

    /// Reads the next bytes. Where they are cut makes no difference to the result.
    pub fn feed(&mut self, bytes: &[u8]) {
        for slice in bytes.chunks(SLICE) {
            self.read(|lines, recent| lines.feed(slice, recent));
        }
    }

    /// Ends the log.
    pub fn finish(mut self) -> Scanned {
        self.read(Lines::finish);
        let truncated = self.sieve.is_truncated();
        let Sieve { mut kept, line, .. } = self.sieve;
        let mut tail = Kept::default();
        let is_small = self.recent.len() <= SMALL_LOG;
        if is_small {
            tail.push_last(&self.recent, line, usize::MAX, REACH);
            kept = std::mem::take(&mut tail);
        }
        kept.push_last(&self.recent, line, TAIL, REACH);
        let mut outcome = read_passages(&kept.passages, self.profile);
        // No marker says where the cause is, and steps usually stop soon after it.
        if !is_small && !likeliest::is_explained(&outcome.failures) {
            tail.push_last(&self.recent, line, usize::MAX, REACH);
            kept.join(tail);
            outcome = read_passages(&kept.passages, self.profile);
        }
        Scanned {
            failures: outcome.failures,
            retried: outcome.retried,
            passages: kept.passages,
            lines: line - 1,
            truncated,
        }
    }

    /// Reads the lines that `append` adds to the recent ones.
    fn read(&mut self, append: impl FnOnce(&mut Lines, &mut Vec<u8>)) {
        if self.recent.len() > 5 * REACH / 2 {
            lines::keep_last(&mut self.recent, REACH + 1);
        }
        let from = self.recent.len();
        append(&mut self.lines, &mut self.recent);
        if self.recent.len() > from {
            self.environment.hide(&mut self.recent, from);
            self.tune(self.recent.len() - from);
            let mut passed = from;
            for start in taught_lines(&self.recent, from, self.profile) {
                self.sift(passed, start);
                self.sieve.keep_next(&self.recent, start);
                passed = start;
            }
            self.sift(passed, self.recent.len());
        }
    }

    fn sift(&mut self, mut from: usize, to: usize) {
        if self.is_thorough {
            for line in audited_lines(&self.recent[..to], from) {
                self.sift_for_markers(from, line.end + 1);
                from = line.end + 1;
                self.sieve.keep_last(&self.recent[line]);
            }
        }
        self.sift_for_markers(from, to);
    }

    fn sift_for_markers(&mut self, from: usize, to: usize) {
        match &self.tuned {
            Some(tuned) => self.sieve.read(&self.recent[..to], from, tuned),
            None => self.sieve.read(&self.recent[..to], from, &ALL.markers),
        }
    }

    fn tune(&mut self, added: usize) {
        self.since_tuning += added;
        let is_first = self.tuned.is_none() && self.since_tuning >= TUNING_INTERVAL / 4;
        if is_first || self.since_tuning >= TUNING_INTERVAL {
            let sample = &self.recent[self.recent.len().saturating_sub(SAMPLE)..];
            self.tuned = Some(ALL.markers.tuned_to(sample));
            self.since_tuning = 0;
        }
    }
}

/// Where each line starts, from `from` on, that a lab's rule takes for a failure. A rule has no marker, so
/// every line is tried.
fn taught_lines(text: &[u8], from: usize, profile: &Profile) -> Vec<usize> {
    let finds_failures = |rule: &Rule| rule.meaning() != Meaning::Ignore;
    if !profile.rules.iter().any(finds_failures) {
        return Vec::new();
    }
    let mut next = from;
    let taught = kept::lines(&text[from..]).filter_map(|line| {
        let start = next;
        next += line.len() + 1;
        let line = kept::shortened(line);
        let line = plain_line(&line);
        let line = prefix::strip(&line);
        let (rule, _) = rule_for(line.marked, line.text, profile)?;
        finds_failures(rule).then_some(start)
    });
    taught.collect()
}

/// The lines, from `from` on, that an audit needs wherever they are.
fn audited_lines(text: &[u8], from: usize) -> Vec<Range<usize>> {
    let mut next = from;
    let audited = kept::lines(&text[from..]).filter_map(|line| {
        let range = next..next + line.len();
        next = range.end + 1;
        let is_read = || audit::is_read(prefix::strip(&plain_line(line)).text.trim());
        (line.len() <= LONGEST_AUDITED && !is_routine(line) && is_read()).then_some(range)
    });
    audited.collect()
}

/// For [`std::io::copy`]. It never fails.
impl std::io::Write for Scanner {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.feed(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
