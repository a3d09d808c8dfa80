//! Buildbot prints each command's environment into its log, and that may hold secrets.

use crate::landmark::Landmark;

/// Follows a log's lines and says which belong to a dump of the environment.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Environment {
    /// The log may be a tail that begins inside a dump.
    #[default]
    Start,
    Inside,
    Outside,
}

impl Environment {
    #[inline]
    pub fn hides(&mut self, line: &[u8]) -> bool {
        if line == b" environment:" {
            *self = Self::Inside;
            return true;
        }
        let hidden = match self {
            Self::Outside => return false,
            Self::Start => is_variable(line),
            // A value can span lines, so only Buildbot's next header or a build's own output ends it.
            Self::Inside => {
                let is_output = || Landmark::of(line) != Landmark::None;
                !line.starts_with(b" using PTY:") && (is_variable(line) || !is_output())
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
