//! Gives every line of a log to a reader that needs them all, and not only the lines around failures.

use super::environment::Environment;
use super::lines::{Lines, SLICE};
use crate::text::prefix;

/// No result and no list of packages is longer than this, so the rest of a line is not read.
const LONGEST_LINE: usize = 16 << 10;

/// The lines have no colour, timestamp or outer spaces, and none is of a command's environment.
pub(crate) struct EachLine {
    lines: Lines,
    environment: Environment,
    text: Vec<u8>,
}

impl EachLine {
    pub fn new() -> Self {
        Self {
            lines: Lines::new(),
            environment: Environment::default(),
            text: Vec::new(),
        }
    }

    /// Reads the lines that these bytes complete.
    pub fn feed(&mut self, bytes: &[u8], mut read: impl FnMut(&str)) {
        for slice in bytes.chunks(SLICE) {
            self.text.clear();
            self.lines.feed(slice, &mut self.text);
            self.environment.hide(&mut self.text, 0);
            for line in String::from_utf8_lossy(&self.text).lines() {
                let line = &line[..line.floor_char_boundary(LONGEST_LINE)];
                if !line.contains('\0') {
                    read(prefix::strip(line).text.trim());
                }
            }
        }
    }
}
