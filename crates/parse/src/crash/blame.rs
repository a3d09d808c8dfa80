//! Picks the frames of a trace that are worth blaming.

use super::frame::{FARTHEST, Frame};
use super::noise::{
    RUNTIMES, is_assertion_routine, is_dying, is_library_file, is_scaffolding, is_system,
};
use crate::pattern::{contains_any, ends_with_any, starts_with_any};
use crate::symbol::tail;

/// More frames than this help nobody.
const MOST: usize = 24;
/// The machinery of dying takes no more frames than this.
const DYING_DEPTH: usize = 32;

/// The frames of a trace that point at the fault.
#[derive(Default)]
pub(super) struct Blame {
    pub frames: Vec<Frame>,
    /// The tiny functions above those frames, which only touched what their caller gave them.
    pub accessors: Vec<Frame>,
    /// See [`Clues::inlined`](crate::Clues::inlined).
    pub inlined: usize,
    /// See [`Clues::nameless_top`](crate::Clues::nameless_top).
    pub nameless_top: bool,
    /// Where a trace of nothing but a sanitizer's runtime and libc was.
    pub runtime_frame: Option<Frame>,
    /// The stack runs through `abort`.
    pub aborted: bool,
    /// The trace starts far below its top.
    pub is_bottom: bool,
}

impl Blame {
    /// `asserting` is the function that the crash's message names.
    pub fn of(trace: &[Frame], asserting: Option<&str>) -> Self {
        let top = &trace[..trace.len().min(DYING_DEPTH)];
        let start = top.iter().rposition(is_dying).map_or(0, |last| last + 1);
        let is_abort = |frame: &Frame| frame.name.trim_start_matches("__GI_") == "abort";
        let aborter = top
            .get(start)
            .filter(|_| start > 0 && is_abort(&top[start - 1]));
        // A project's own routine for assertions stands between those frames and the fault.
        let is_routine = |frame: &&Frame| {
            let calls_abort = aborter.is_some_and(|aborter| aborter.name == frame.name);
            is_assertion_routine(&frame.name, calls_abort)
                && asserting != Some(tail(&frame.name, 1))
        };
        let is_passed =
            |frame: &&Frame| is_routine(frame) || frame.name.is_empty() || is_system(frame);
        let passed = Vec::from_iter(top[start..].iter().take_while(is_passed));
        let start = start
            + passed
                .iter()
                .rposition(is_routine)
                .map_or(0, |last| last + 1);
        let first_index = trace.first().and_then(|frame| frame.index);
        let mut blame = Self {
            aborted: top.iter().any(is_abort),
            nameless_top: start == 0 && first_index.is_some_and(|index| index > 0),
            is_bottom: start == 0 && first_index.is_some_and(|index| index > 12),
            ..Self::default()
        };
        let candidates = blame.candidates(trace, start, asserting);

        // A function that asserts is at fault however small it is.
        let is_minor = |(frame, is_inlined): &&(Frame, bool)| {
            in_header(frame)
                && (*is_inlined || has_accessor_name(frame))
                && asserting != Some(tail(&frame.name, 1))
        };
        let minor = candidates.iter().take_while(is_minor).count();
        // A trace that was cut below them has nothing better.
        let minor = if minor == candidates.len() { 0 } else { minor };
        let (accessors, frames) = candidates.split_at(minor);
        let may_be_inlined = |(frame, is_inlined): &&(Frame, bool)| {
            *is_inlined || in_header(frame) || is_getter(frame)
        };
        blame.inlined = frames.iter().take_while(may_be_inlined).count();
        blame.accessors = accessors.iter().map(|(frame, _)| frame.clone()).collect();
        blame.frames = frames.iter().map(|(frame, _)| frame.clone()).collect();

        if blame.frames.is_empty() && !blame.nameless_top {
            let is_runtime = |frame: &&Frame| starts_with_any(&frame.name, RUNTIMES);
            blame.runtime_frame = trace[start..].iter().find(is_runtime).cloned();
        }
        blame
    }

    /// The program's own frames from `start` on, each with whether it was inlined into the next.
    fn candidates(
        &mut self,
        trace: &[Frame],
        start: usize,
        asserting: Option<&str>,
    ) -> Vec<(Frame, bool)> {
        let mut frames: Vec<(Frame, bool)> = Vec::new();
        let stripped = stripped_module(trace);
        let mut is_first = true;
        // Calls that never return end a cold part, so their return address is in the next symbol.
        let mut after_abort =
            start > 0 && !ends_with_any(&trace[start - 1].name, &["Handler", "_rt", "tramp"]);
        for (at, frame) in trace.iter().enumerate().skip(start) {
            if frames.len() == MOST {
                break;
            }
            if is_system(frame) {
                after_abort &= !frame.name.starts_with("std::__throw");
                continue;
            }
            let is_misnamed = (std::mem::take(&mut after_abort) && frame.is_at_edge)
                || (stripped.is_some() && frame.module.as_deref() == stripped)
                || is_windows_export(frame)
                || names_distant_code(frame, trace);
            if frame.name.is_empty() || (is_misnamed && asserting != Some(tail(&frame.name, 1))) {
                self.nameless_top |= frames.is_empty();
                continue;
            }
            // `main` is scaffolding only below something else.
            let is_innermost =
                std::mem::replace(&mut is_first, false) && frame.index == Some(at as u64);
            if is_innermost && frame.name == "main" && !self.nameless_top {
                frames.push((frame.clone(), false));
                break;
            }
            let is_noise =
                is_scaffolding(&frame.name) || frame.file.as_deref().is_some_and(is_library_file);
            let name = if is_noise {
                frame.lambda_owner.as_ref()
            } else {
                Some(&frame.name)
            };
            let Some(name) = name.filter(|name| !name.is_empty() && !is_scaffolding(name)) else {
                continue;
            };
            if frames.last().is_some_and(|(last, _)| last.name == *name) {
                continue;
            }
            let next_address = trace.get(at + 1).and_then(|next| next.address);
            let blamed = Frame {
                name: name.clone(),
                file: frame.file.clone().filter(|_| !is_noise),
                ..frame.clone()
            };
            frames.push((
                blamed,
                frame.address.is_some() && frame.address == next_address,
            ));
        }
        frames
    }
}

fn in_header(frame: &Frame) -> bool {
    let is_header = |file: &str| ends_with_any(file, &[".h", ".hpp", ".h.inc"]);
    frame.file.as_deref().is_some_and(is_header)
}

fn has_accessor_name(frame: &Frame) -> bool {
    const VERBS: &[&str] = &[
        "get", "Get", "is", "Is", "has", "Has", "as", "set", "castAs",
    ];
    const NOUNS: &[&str] = &[
        "size", "empty", "begin", "end", "front", "back", "data", "classof", "kind", "type",
    ];
    let name = tail(&frame.name, 1);
    let is_phrase = |verb: &&str| {
        name.strip_prefix(verb)
            .is_some_and(|rest| !rest.starts_with(char::is_lowercase))
    };
    VERBS.iter().any(is_phrase)
        || NOUNS.contains(&name.rsplit('_').next().unwrap_or(name))
        || (name.starts_with("operator") && name != "operator()")
}

/// A trace without files does not show that `getKind() const` is in a header, but it will be.
fn is_getter(frame: &Frame) -> bool {
    frame.file.is_none()
        && has_accessor_name(frame)
        && ends_with_any(&frame.symbol, &["() const", "(void) const"])
}

/// Without debug information Windows knows only exports, and a C++ program's are a few C functions.
fn is_windows_export(frame: &Frame) -> bool {
    let is_windows = |module: &str| ends_with_any(module, &[".dll", ".exe", ".pyd"]);
    frame.file.is_none()
        && frame.module.as_deref().is_some_and(is_windows)
        && starts_with_any(&frame.symbol, &["PyInit_", "clang_get", "LLVM", "lto_"])
}

/// One function cannot span addresses that lie far apart, so its symbol is merely the nearest.
fn names_distant_code(frame: &Frame, trace: &[Frame]) -> bool {
    let is_far = |other: &Frame| {
        let distance = frame.address.zip(other.address).map(|(a, b)| a.abs_diff(b));
        distance.is_some_and(|distance| distance > FARTHEST)
            && other.symbol == frame.symbol
            && other.module == frame.module
    };
    // A symbolizer names an inlined function in each of its callers, but then shows its file.
    frame.file.is_none() && !frame.symbol.contains(".cold") && trace.iter().any(is_far)
}

/// The module whose names are all merely the nearest exports. It shows in the signal handler's
/// frames, whose true names are known.
fn stripped_module(trace: &[Frame]) -> Option<&str> {
    let is_trampoline = |frame: &Frame| ends_with_any(&frame.name, &["_sigtramp", "__restore_rt"]);
    let handler = &trace[..trace.iter().take(6).position(is_trampoline)?];
    let first = handler.first().filter(|frame| frame.index == Some(0))?;
    let is_true = |frame: &Frame| {
        is_dying(frame)
            || frame.file.is_some()
            || contains_any(&frame.name.to_lowercase(), &["handl", "trace", "signal"])
    };
    let has_name = handler.iter().any(|frame| !frame.symbol.is_empty());
    first
        .module
        .as_deref()
        .filter(|_| has_name && !handler.iter().any(is_true))
}
