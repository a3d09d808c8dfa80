//! Reads a log of any size in one pass and in bounded memory.

mod environment;
mod kept;
mod lines;
mod noise;
mod sieve;

use botwatch_profile::Profile;

use crate::{Scanned, likeliest, read_passages};
use environment::Environment;
use kept::Kept;
use lines::{Lines, SLICE};
use sieve::{REACH, Sieve};

/// A log of up to this size is kept whole.
const SMALL_LOG: usize = 32 << 10;
/// Lines kept from the end of a log that a format explains.
const TAIL: usize = 40;

/// Reads a log of any size in one pass.
///
/// It keeps the lines around anything that may be a failure, and reads only those closely. Lines
/// end as in Buildbot: at `\n`, `\r\n` or a bare `\r`.
pub struct Scanner {
    profile: &'static Profile,
    lines: Lines,
    environment: Environment,
    sieve: Sieve,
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
            recent: Vec::new(),
        }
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
        if self.recent.len() > 4 * REACH {
            self.recent.drain(..self.recent.len() - REACH - 1);
        }
        let from = self.recent.len();
        append(&mut self.lines, &mut self.recent);
        if self.recent.len() > from {
            self.environment.hide(&mut self.recent, from);
            self.sieve.read(&self.recent, from);
        }
    }
}
