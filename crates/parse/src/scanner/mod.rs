//! Reads a log of any size in one pass and in bounded memory.

mod environment;
mod sieve;

use botwatch_profile::Profile;
use memchr::memchr2_iter;

use crate::{Scanned, scan_passages};
use sieve::{LONGEST_LINE, Recent, Sieve};

/// Reads a log of any size in one pass.
///
/// It keeps the lines around anything that may be a failure, and reads only those closely. Lines
/// end as in Buildbot: at `\n`, `\r\n` or a bare `\r`.
pub struct Scanner {
    profile: &'static Profile,
    sieve: Sieve,
    /// The start of a line whose end has not arrived.
    pending: Vec<u8>,
    /// The last byte was `\r`, so a `\n` now ends no further line.
    after_return: bool,
}

impl Scanner {
    /// Starts a log of a build of the repository that `profile` describes.
    pub fn new(profile: &'static Profile) -> Self {
        Self {
            profile,
            sieve: Sieve::default(),
            pending: Vec::new(),
            after_return: false,
        }
    }

    /// Reads the next bytes. Where they are cut makes no difference to the result.
    pub fn feed(&mut self, bytes: &[u8]) {
        let mut recent = Recent::new();
        let mut start = 0;
        for end in memchr2_iter(b'\n', b'\r', bytes) {
            let line = &bytes[start..end];
            start = end + 1;
            let after_return = std::mem::replace(&mut self.after_return, bytes[end] == b'\r');
            if !self.pending.is_empty() {
                self.hold(line);
                self.read_pending();
            } else if !(after_return && line.is_empty() && bytes[end] == b'\n') {
                self.sieve.read(line, &mut recent);
            }
        }
        self.sieve.carry(recent);
        self.hold(&bytes[start..]);
    }

    /// Ends the log.
    pub fn finish(mut self) -> Scanned {
        if !self.pending.is_empty() {
            self.read_pending();
        }
        let mut scanned = self.sieve.finish();
        scanned.failures = scan_passages(&scanned.passages, self.profile);
        scanned
    }

    fn hold(&mut self, bytes: &[u8]) {
        for piece in bytes.chunks(8 * LONGEST_LINE) {
            self.pending.extend_from_slice(piece);
            if self.pending.len() > 8 * LONGEST_LINE {
                self.pending
                    .drain(LONGEST_LINE..self.pending.len() - LONGEST_LINE);
            }
        }
    }

    fn read_pending(&mut self) {
        let mut recent = Recent::new();
        self.sieve.read(&self.pending, &mut recent);
        self.sieve.carry(recent);
        self.pending.clear();
    }
}
