//! Tells a tool's own words from text that only mentions a failure.

use crate::pattern::{contains_any, ends_with_any, regex, starts_with_any};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    /// Whatever a tool said.
    Output,
    /// FileCheck's echo of its input, which may be a report that the test provokes on purpose.
    Echo,
    /// A patch, a comment, a CHECK line, a traced command or a compiler's quote of the source.
    Source,
    /// A progress line or a passing test.
    Routine,
}

/// Progress and passing results, which make up nearly all of a log.
#[inline]
pub(crate) fn is_routine(line: &[u8]) -> bool {
    match line {
        [b'P', b'A', b'S', b'S', b':', b' ', ..] | [b'X', b'F', b'A', b'I', b'L', b':', ..] => true,
        [b'U' | b'F' | b'S' | b'E', ..] => [
            &b"UNSUPPORTED: "[..],
            b"FLAKYPASS: ",
            b"SKIPPED: ",
            b"EXCLUDED: ",
        ]
        .iter()
        .any(|code| line.starts_with(code)),
        [b'[', rest @ ..] => is_count(rest),
        // 61.204 [102/16/4259]
        [b'0'..=b'9', ..] => {
            let time = line
                .iter()
                .take_while(|b| matches!(b, b'0'..=b'9' | b'.'))
                .count();
            line[time..].strip_prefix(b" [").is_some_and(is_count)
        }
        _ => false,
    }
}

/// `3/9]`, `102/16/4259]` or ` 45%]`.
#[inline]
fn is_count(text: &[u8]) -> bool {
    let mut is_fraction = false;
    for byte in text {
        match byte {
            b'0'..=b'9' | b' ' | b',' => {}
            b'/' | b'%' => is_fraction = true,
            _ => return is_fraction && *byte == b']',
        }
    }
    false
}

/// Gives each line of a text its role, in order.
#[derive(Default)]
pub(super) struct Roles {
    /// How many more lines the current hunk of a patch can have.
    hunk: usize,
    /// FileCheck follows each note with a line of its input.
    after_note: bool,
    /// The lines stand between the `<<<<<<` and `>>>>>>` of FileCheck's dump.
    in_dump: bool,
}

impl Roles {
    /// The line's role, and the line without FileCheck's numbering.
    pub fn next<'a>(&mut self, line: &'a str, after_gap: bool) -> (Role, &'a str) {
        if after_gap {
            *self = Self::default();
        }
        let text = line.trim_start();
        if self.is_patch(line) {
            return (Role::Source, line);
        }
        if text.is_empty() {
            return (Role::Output, line);
        }
        let after_note = std::mem::replace(&mut self.after_note, is_filecheck_note(text));
        self.in_dump = text == "<<<<<<" || (self.in_dump && text != ">>>>>>");
        if let Some(input) = dumped_input(line, self.in_dump) {
            return (Role::Echo, input);
        }
        let role = match text {
            _ if after_note => Role::Echo,
            _ if is_routine(text.as_bytes()) => Role::Routine,
            _ if is_source(text) => Role::Source,
            _ => Role::Output,
        };
        (role, line)
    }

    fn is_patch(&mut self, line: &str) -> bool {
        // @@ -8,3 +8,6 @@
        if line.starts_with("@@ -")
            && let Some(sizes) = regex!(r"^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@").captures(line)
        {
            let size = |n| {
                sizes
                    .get(n)
                    .and_then(|size| size.as_str().parse().ok())
                    .unwrap_or(1)
            };
            self.hunk = usize::saturating_add(size(1), size(2));
            return true;
        }
        let used = match line.as_bytes() {
            _ if self.hunk == 0 => return false,
            b"----------------" => None,
            [b'+' | b'-', ..] => Some(1),
            [] | [b' ' | b'\t', ..] => Some(2),
            // LLVM's commit mailer breaks a line before every "diff".
            _ => starts_with_any(line, &["diff ", "\\ No newline"]).then_some(0),
        };
        self.hunk = used.map_or(0, |used| self.hunk.saturating_sub(used));
        used.is_some()
    }
}

/// Whether a line shows someone's source or input, as far as that line alone can tell.
pub(super) fn is_quotation(line: &str) -> bool {
    is_source(line.trim_start()) || dumped_input(line, false).is_some()
}

fn is_filecheck_note(text: &str) -> bool {
    let places = [
        "scanning from here",
        "match here",
        "match is here",
        "found here",
        "ended here",
    ];
    // <stdin>:3:9: note: with "@LINE-2" equal to "18"
    let is_substitution = || text.contains(": note: with ") && text.contains(" equal to ");
    (text.ends_with(" here") && ends_with_any(text, &places))
        || (text.ends_with('"')
            && (is_substitution()
                || contains_any(text, &[": note: captured var ", ": note: uses undefined "])))
}

/// The text of `      12: text`, a line of FileCheck's input dump. Mail may have lost the indent.
fn dumped_input(line: &str, in_dump: bool) -> Option<&str> {
    let numbered = line
        .strip_prefix(if in_dump { "" } else { "      " })?
        .trim_start();
    let rest = numbered.trim_start_matches(|c: char| c.is_ascii_digit());
    rest.strip_prefix(": ")
        .filter(|_| rest.len() < numbered.len())
}

fn is_source(text: &str) -> bool {
    match text.as_bytes() {
        [b'+' | b';', ..] | [b'/', b'/' | b'*', ..] => !text.contains("FAILED in"),
        [b'-', b'-' | b' ', ..] => false,
        [b'-', ..] => true,
        // # CHECK-NEXT: text    ! ERROR: text    CHECK: text
        [b'#' | b'!' | b'@', b' ', b'A'..=b'Z', ..] | [b'C', b'H', b'E', b'C', b'K', ..] => {
            regex!(r"^(?:. [A-Z][\w-]*|CHECK[\w-]*):").is_match(text)
        }
        //   412 |   auto X = V->get();
        [b'0'..=b'9', ..] => text
            .trim_start_matches(|c: char| c.is_ascii_digit())
            .starts_with(" |"),
        _ => starts_with_any(text, &["# executed command:", "RUN: ", "$ \""]),
    }
}
