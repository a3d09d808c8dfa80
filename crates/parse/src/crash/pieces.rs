//! People show one crash in pieces: its message here, its stack there, and both again from a debugger.

use super::identity;
use crate::draft::{Draft, Strength};
use crate::pattern::{contains_any, starts_with_any};
use crate::symbol::same_function;
use crate::text::clip;
use crate::{Crash, CrashKind, Kind, fingerprint};

/// Pieces of one crash are no more lines apart than this.
const FARTHEST: u64 = 1000;
/// A piece is compared with this many of the failures before it, so that the work stays linear.
const NEIGHBOURS: usize = 4;

/// Makes one draft of the pieces of each crash.
pub(crate) fn join_pieces(drafts: &mut Vec<Draft>) {
    if drafts.iter().filter_map(crash_of).nth(1).is_none() {
        return;
    }
    let mut whole: Vec<Draft> = Vec::with_capacity(drafts.len());
    for draft in drafts.drain(..) {
        let mut earlier = whole.iter_mut().rev().take(NEIGHBOURS);
        match earlier.find(|earlier| are_one(earlier, &draft)) {
            Some(earlier) => absorb(earlier, draft),
            None => whole.push(draft),
        }
    }
    *drafts = whole;
}

fn crash_of(draft: &Draft) -> Option<&Crash> {
    draft.crash.as_deref().filter(|_| draft.kind == Kind::Crash)
}

/// It shows where a program died, but not why.
fn is_wordless(crash: &Crash) -> bool {
    let is_conclusion = || {
        contains_any(
            &crash.message,
            &["Broken module", "Broken function", " machine code errors"],
        )
    };
    crash.clues.catch_all
        && (crash.kind == CrashKind::Signal
            || (crash.kind == CrashKind::FatalError && is_conclusion()))
}

/// A verifier goes on after such a complaint, and may print pages before the next.
fn is_complaint(crash: &Crash) -> bool {
    starts_with_any(
        &crash.message,
        &["Bad machine code", "Instruction does not dominate"],
    )
}

fn are_one(earlier: &Draft, later: &Draft) -> bool {
    let Some((a, b)) = crash_of(earlier).zip(crash_of(later)) else {
        return false;
    };
    let differ = |a: &Option<String>, b: &Option<String>| a.is_some() && b.is_some() && a != b;
    if later.lines.first.saturating_sub(earlier.lines.last) > FARTHEST || differ(&a.pass, &b.pass) {
        return false;
    }
    if is_complaint(a) && is_complaint(b) && a.frames.is_empty() && earlier.command.is_none() {
        return true;
    }
    if differ(&a.clues.detail, &b.clues.detail) {
        return false;
    }
    if !a.frames.is_empty() && !b.frames.is_empty() {
        // Other output may have interrupted the stack, which then goes on without its top.
        let is_rest =
            is_wordless(b) && b.clues.nameless_top && later.command.is_none() && b.pass.is_none();
        return is_rest || is_seen_twice(a, b) || is_seen_twice(b, a);
    }
    // Two commands are two runs, and only equal signatures make those one failure.
    if differ(&earlier.command, &later.command) {
        return false;
    }
    match (is_wordless(a), is_wordless(b)) {
        (false, false) => is_repeated(a, b),
        (true, true) => !differ(&a.tool, &b.tool),
        (true, false) => is_stack_of(a, b),
        (false, true) => is_stack_of(b, a),
    }
}

/// Whether `stack` is another view of the death in `message`, as from a debugger. That may show
/// inlined functions that the first view lacks.
fn is_seen_twice(message: &Crash, stack: &Crash) -> bool {
    let mut top = stack.frames.iter().take(stack.clues.inlined + 1);
    !is_wordless(message)
        && is_wordless(stack)
        && top.any(|frame| same_function(frame, &message.frames[0]))
}

/// A title or a sentence repeats the message, perhaps cut short or without its place.
fn is_repeated(a: &Crash, b: &Crash) -> bool {
    let [text_a, text_b] = [a, b].map(|crash| fingerprint::literal(&crash.message));
    let is_cut = |crash: &Crash, text: &str, other: &str| {
        crash.frames.is_empty() && crash.pass.is_none() && text.len() > 8 && other.starts_with(text)
    };
    let has_one_place = a.file.is_none() || b.file.is_none() || a.file == b.file;
    a.kind == b.kind
        && has_one_place
        && (a.family == b.family || is_cut(a, &text_a, &text_b) || is_cut(b, &text_b, &text_a))
}

/// A program that has said why it stops then aborts. A bad access is another death.
fn is_stack_of(stack: &Crash, message: &Crash) -> bool {
    let is_bad_access = contains_any(&stack.message, &["egmentation", "SIGSEGV", "0xC0000005"]);
    let has_one_tool = stack.tool.is_none() || message.tool.is_none() || stack.tool == message.tool;
    has_one_tool && (!is_bad_access || stack.frames.is_empty())
}

/// Keeps the fuller piece, and takes from the other what that lacks.
fn absorb(kept: &mut Draft, mut other: Draft) {
    let fullness = |draft: &Draft, rival: &Draft| {
        let (crash, rival) = crash_of(draft).zip(crash_of(rival))?;
        let has_top = draft.strength > Strength::Symptom;
        let says_more = crash.message.starts_with(&rival.message);
        Some((
            !is_wordless(crash),
            has_top,
            crash.file.is_some(),
            says_more,
        ))
    };
    if fullness(&other, kept) > fullness(kept, &other) {
        std::mem::swap(kept, &mut other);
    }
    let (Some(crash), Some(piece)) = (kept.crash.as_deref_mut(), other.crash) else {
        return;
    };
    crash.tool = crash.tool.take().or(piece.tool);
    if crash.pass.is_none() {
        crash.pass = piece.pass;
        crash.clues.found_later |= piece.clues.found_later;
    }
    crash.clues.detail = crash.clues.detail.take().or(piece.clues.detail);
    kept.command = kept.command.take().or(other.command);
    // The bottom of a stack says nothing about where the program died.
    if crash.frames.is_empty() && !piece.frames.is_empty() && other.strength > Strength::Symptom {
        (crash.frames, crash.frame_files) = (piece.frames, piece.frame_files);
        crash.clues.inlined = piece.clues.inlined;
        crash.clues.nameless_top = piece.clues.nameless_top;
        kept.decisive.extend(other.decisive);
        kept.decisive.sort_by_key(|line| line.number);
    }
    kept.lines.first = kept.lines.first.min(other.lines.first);
    kept.lines.last = kept.lines.last.max(other.lines.last);

    identity::sign(crash);
    kept.identity = crash.signature.to_string();
    kept.summary = clip(&identity::title(crash), 240);
    if kept.strength > Strength::Symptom && !crash.weak {
        kept.strength = Strength::Strong;
    }
}
