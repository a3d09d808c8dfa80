//! Buildbot prints each command's environment into its log, and that may hold secrets.

use memchr::memmem;

use crate::formats;
use crate::landmark::is_step_boundary;
use crate::text::is_routine;

/// Stands in for a line of the environment, so that later lines keep their numbers.
pub(super) const HIDDEN: &[u8] = b"\0";

const HEADING: &[u8] = b" environment:\n";

/// Follows a log's lines and hides those that belong to a dump of the environment.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Environment {
    /// The log may be a tail that begins inside a dump.
    #[default]
    Start,
    Inside,
    Outside,
}

impl Environment {
    /// Replaces each such line from `from` on with [`HIDDEN`].
    pub fn hide(&mut self, text: &mut Vec<u8>, from: usize) {
        if *self == Self::Outside && memmem::find(&text[from..], HEADING).is_none() {
            return;
        }
        for line in text.split_off(from).split_inclusive(|byte| *byte == b'\n') {
            if self.hides(line) {
                text.extend_from_slice(HIDDEN);
                text.push(b'\n');
            } else {
                text.extend_from_slice(line);
            }
        }
    }

    fn hides(&mut self, line: &[u8]) -> bool {
        if line == HEADING {
            *self = Self::Inside;
            return true;
        }
        let hidden = match self {
            Self::Outside => return false,
            Self::Start => is_variable(line),
            // A value can span lines, so only Buildbot's next header or a build's own output ends it.
            Self::Inside => {
                !line.starts_with(b" using PTY:") && (is_variable(line) || !is_output(line))
            }
        };
        if !hidden {
            *self = Self::Outside;
        }
        hidden
    }
}

/// `  NAME=value`
fn is_variable(line: &[u8]) -> bool {
    let name = line
        .strip_prefix(b"  ")
        .and_then(|rest| rest.split(|b| *b == b' ').next());
    name.is_some_and(|name| name.contains(&b'='))
}

fn is_output(line: &[u8]) -> bool {
    let line = String::from_utf8_lossy(line);
    let text = crate::text::prefix::strip(&line).text.trim();
    is_routine(text.as_bytes()) || is_step_boundary(text) || formats::is_scope_landmark(text)
}
