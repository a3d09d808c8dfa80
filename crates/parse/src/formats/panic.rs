//! Panics of Go and Rust programs, and the crash that any language's runtime reports.

use botwatch_profile::Profile;

use crate::draft::{Draft, Strength};
use crate::format::{Format, Found};
use crate::landmark::ends_output;
use crate::pattern::starts_with_any;
use crate::text::{Row, clip, following};
use crate::{Clues, Crash, CrashKind, Kind, Signature, fingerprint, path};

pub(super) const FORMAT: Format = Format {
    markers: &["panic: ", "ror:", " panicked", "overflowed its"],
    read,
    landmark: None,
};

pub(super) struct Frame<'r, 'a> {
    pub name: &'a str,
    pub file: Option<&'a str>,
    /// It belongs to the language or to a dependency, and so is not worth blaming.
    pub is_library: bool,
    pub row: &'r Row<'a>,
}

/// What a runtime said as it ended a program.
pub(super) struct Death<'r, 'a> {
    pub kind: CrashKind,
    pub message: &'r str,
    /// The file that the message itself names.
    pub file: Option<&'a str>,
    /// Innermost first.
    pub frames: Vec<Frame<'r, 'a>>,
}

impl Death<'_, '_> {
    /// A runtime's messages are catch-alls, so the signature adds the place: the file that the
    /// message names, or else the first frame worth blaming.
    pub fn draft(mut self, head: &Row, profile: &Profile) -> Draft {
        if self.frames.iter().any(|frame| !frame.is_library) {
            self.frames.retain(|frame| !frame.is_library);
        }
        let top = self.frames.first();
        let place = match self.file {
            Some(file) => Some(path::base_name(file).to_owned()),
            None => top.map(|top| match top.name {
                "" | "<module>" => path::base_name(top.file.unwrap_or_default()).to_owned(),
                name => name.to_owned(),
            }),
        };
        let gist = match self.kind {
            // The number is all that tells one Windows exception from another.
            CrashKind::Signal => fingerprint::literal(self.message),
            _ => fingerprint::message(self.message),
        };
        let named_file = self.file.map_or("", path::base_name);
        let family = Signature::of(&[self.kind.as_str(), &gist, named_file]);
        let narrowed =
            |place: &String| Signature::of(&[&family.to_string(), &fingerprint::literal(place)]);
        let in_repository = |file| path::in_repository(file, profile);
        let mut frame_files: Vec<_> = (self.frames.iter().filter_map(|frame| frame.file))
            .map(in_repository)
            .collect();
        frame_files.dedup();
        let names = self.frames.iter().map(|frame| frame.name.to_owned());
        let crash = Crash {
            kind: self.kind,
            signature: place.as_ref().map_or(family, narrowed),
            family,
            weak: place.is_none(),
            message: clip(self.message, 1000),
            file: self.file.map(in_repository),
            tool: None,
            pass: None,
            frames: names.filter(|name| !name.is_empty()).collect(),
            frame_files,
            runtime_only: false,
            clues: Clues {
                catch_all: true,
                ..Clues::default()
            },
        };
        let (summary, strength) = match place {
            Some(place) => (
                format!("{} in {place}", clip(self.message, 180)),
                Strength::Strong,
            ),
            None => (self.message.to_owned(), Strength::Weak),
        };
        let mut draft = Draft::new(Kind::Crash, head, crash.signature.to_string(), &summary);
        draft.crash = Some(Box::new(crash));
        draft
            .with_strength(strength)
            .showing(top.map(|top| top.row))
    }
}

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    if let Some(panic) = RustPanic::at(rows, at) {
        let death = Death {
            kind: CrashKind::FatalError,
            message: panic.message,
            file: panic.file,
            frames: rust_frames(&rows[at..panic.end]),
        };
        let draft = death.draft(&rows[at], profile).showing(panic.rows);
        return Found::one(draft.spanning(&rows[at..panic.end]), panic.end);
    }
    go(rows, at, profile)
}

fn go(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let text = rows[at].text;
    let message = (text.strip_prefix("panic: ")).or_else(|| text.strip_prefix("fatal error: "))?;
    // goroutine 18 [running]:
    let is_heading = |row: &Row| row.text.starts_with("goroutine ") && row.text.ends_with("]:");
    let below = following(rows, at).take(30);
    let (heading, _) = below
        .take_while(|(_, row)| !ends_output(row))
        .find(|(_, row)| is_heading(row))?;
    // Each frame is a call and its place, which starts with `/`, a drive or a module's name.
    let pairs = rows[heading + 1..].chunks_exact(2);
    let frames = pairs.map_while(|pair| {
        let file = pair[1].text.rsplit_once(':')?.0;
        (file.ends_with(".go") || file.ends_with(".s")).then_some(())?;
        let call = pair[0]
            .text
            .rsplit_once('(')
            .map_or(pair[0].text, |(call, _)| call);
        let runtime = [
            "runtime.",
            "runtime/",
            "testing.",
            "reflect.",
            "sync.",
            "internal/",
            "created by",
        ];
        Some(Frame {
            name: path::base_name(call),
            file: Some(file),
            is_library: call == "panic" || starts_with_any(call, &runtime),
            row: &pair[0],
        })
    });
    let frames: Vec<_> = frames.collect();
    let end = heading + 1 + 2 * frames.len();
    let death = Death {
        kind: CrashKind::FatalError,
        message: message.split(" [recovered").next().unwrap_or(message),
        file: None,
        frames,
    };
    Found::one(
        death.draft(&rows[at], profile).spanning(&rows[at..end]),
        end,
    )
}

/// `thread 'main' panicked at src/a.rs:1:2:` and the message below it.
pub(super) struct RustPanic<'r, 'a> {
    pub thread: &'a str,
    pub file: Option<&'a str>,
    pub message: &'a str,
    /// The heading and the first rows of the message.
    pub rows: &'r [Row<'a>],
    /// The first row after any backtrace.
    end: usize,
}

impl<'r, 'a> RustPanic<'r, 'a> {
    pub fn at(rows: &'r [Row<'a>], at: usize) -> Option<Self> {
        let (before, rest) = rows[at].text.split_once("thread '")?;
        (before.is_empty() || before.ends_with("... ")).then_some(())?;
        let (thread, rest) = rest.split_once("' ")?;
        let is_over = |row: &Row| {
            row.is_blank()
                || ends_output(row)
                || starts_with_any(row.text, &["note: ", "stack backtrace", "```"])
        };
        let length = rows[at + 1..]
            .iter()
            .take(4)
            .take_while(|row| !is_over(row))
            .count();
        let below = rows[at + 1..at + 1 + length].first().map(|row| row.text);
        let (message, place) = match rest.split_once("panicked at ") {
            // Before Rust 1.73: panicked at 'the message', src/a.rs:1:2
            Some((_, rest)) if rest.starts_with('\'') => {
                let last = rows[at..=at + length]
                    .iter()
                    .find_map(|row| row.text.rsplit_once("', "));
                let message = rest[1..]
                    .rsplit_once("', ")
                    .map_or(&rest[1..], |(message, _)| message);
                (message, last.map(|(_, place)| place))
            }
            Some((_, place)) => (below.unwrap_or("panicked"), Some(place)),
            None => (
                rest.ends_with("has overflowed its stack")
                    .then_some("stack overflow")?,
                None,
            ),
        };
        let is_trace = |row: &Row| {
            rust_function(row).is_some() || starts_with_any(row.text, &["at ", "stack backtrace"])
        };
        let trace = following(rows, at + length).take_while(|(_, row)| is_trace(row));
        Some(Self {
            thread,
            file: place.and_then(|place| Some(&place[..place.find(".rs:")? + 3])),
            message,
            rows: &rows[at..=at + length],
            end: trace.last().map_or(at + length, |(last, _)| last) + 1,
        })
    }
}

/// `4: cart::total`, or in a full backtrace `4: 0x55d0 - cart::total::h0123456789abcdef`.
fn rust_function<'a>(row: &Row<'a>) -> Option<&'a str> {
    let (number, name) = row.text.split_once(": ")?;
    number.parse::<u32>().ok()?;
    let name = name.split_once(" - ").map_or(name, |(_, name)| name);
    let unhashed = name.rsplit_once("::h").filter(|(_, hash)| hash.len() == 16);
    Some(unhashed.map_or(name, |(name, _)| name))
}

fn rust_frames<'r, 'a>(rows: &'r [Row<'a>]) -> Vec<Frame<'r, 'a>> {
    let runtime = ["std::", "core::", "alloc::", "test::", "__", "rust_", "<"];
    let frame = |(at, row): (usize, &'r Row<'a>)| {
        let name = rust_function(row)?;
        let place = rows
            .get(at + 1)
            .and_then(|below| below.text.strip_prefix("at "));
        Some(Frame {
            name,
            file: place.and_then(|place| Some(&place[..place.find(".rs:")? + 3])),
            is_library: starts_with_any(name, &runtime) || !name.contains("::"),
            row,
        })
    };
    rows.iter().enumerate().filter_map(frame).collect()
}
