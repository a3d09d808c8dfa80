//! The signature and the title of a crash, which follow from its other fields.

use crate::{Crash, CrashKind, Signature, path, symbol};

/// Sets the signature, and whether it is weak.
pub(super) fn sign(crash: &mut Crash) {
    let clues = &crash.clues;
    // Where the message is a catch-all, the first thing shown that narrows it down.
    let frame = crash.frames.get(clues.inlined).or(crash.frames.first());
    let frame = frame.map(|frame| symbol::tail(frame, 2));
    let narrowing = clues
        .detail
        .as_deref()
        .or(frame.filter(|_| clues.catch_all));
    let pass = crash.pass.as_deref();
    let last_resort = pass.filter(|_| clues.catch_all);

    let family = crash.family.to_string();
    let mut parts = vec![family.as_str()];
    parts.extend(narrowing.or(last_resort));
    parts.extend(pass.filter(|_| clues.found_later));
    crash.signature = match parts.len() {
        1 => crash.family,
        _ => Signature::of(&parts),
    };
    crash.weak = clues.catch_all && narrowing.is_none();
}

pub(super) fn title(crash: &Crash) -> String {
    let file = crash.file.as_deref().map(path::base_name);
    let frame = crash
        .frames
        .first()
        .map(|frame| frame.strip_prefix("llvm::").unwrap_or(frame));
    let place = match crash.pass.as_deref() {
        Some(pass) if crash.clues.found_later => Some(format!(" after {pass}")),
        pass if crash.clues.catch_all => frame.or(pass).or(file).map(|it| format!(" in {it}")),
        _ => file.map(|file| format!(" in {file}")),
    };
    let (place, message) = (place.unwrap_or_default(), &crash.message);
    match crash.kind {
        CrashKind::Assertion => format!("Assertion failed{place}: {message}"),
        CrashKind::Unreachable if message.is_empty() => format!("UNREACHABLE{place}"),
        CrashKind::Unreachable => format!("UNREACHABLE{place}: {message}"),
        CrashKind::FatalError => format!("Fatal error{place}: {message}"),
        CrashKind::Signal | CrashKind::Sanitizer => format!("{message}{place}"),
    }
}
