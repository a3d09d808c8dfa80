//! Crashes that print no message, and show only as a trace or as a shell's or driver's remark.

use super::headline::{Headline, is_mention};
use super::noise::Blame;
use super::trace::Trace;
use super::{frame, remark};
use crate::CrashKind;
use crate::pattern::{contains_any, starts_with_any};
use crate::text::{Row, following, preceding};

pub(super) fn read(rows: &[Row], at: usize) -> Option<Headline> {
    let text = rows[at].text;
    let has_banner = text
        .split_once("PLEASE submit a bug")
        .is_some_and(|(before, _)| !is_mention(before));
    let is_trace = || {
        let is_frame = |at: usize| frame::parse(rows[at].text, at).is_some();
        is_frame(at) && following(rows, at).take(3).any(|(next, _)| is_frame(next))
    };
    let starts = has_banner
        || starts_with_any(text, &["Stack dump:", "Stack dump without"])
        || (is_entry(text)
            && contains_any(
                text,
                &["Running pass '", "Running pass \"", "Program arguments: "],
            ))
        || remark::read(text).is_some()
        || is_trace();
    starts.then_some(())?;

    let at = preceding(rows, at)
        .take_while(|(_, row)| is_entry(row.text))
        .last()
        .map_or(at, |(first, _)| first);

    // glibc's allocator says what it found before it aborts.
    let corruption = [
        "free(): ",
        "malloc(): ",
        "double free",
        "corrupted ",
        "*** stack smashing",
        "munmap_chunk",
    ];
    let above = preceding(rows, at)
        .next()
        .filter(|(_, row)| starts_with_any(row.text, &corruption));
    let mut headline = Headline::new(
        CrashKind::Signal,
        above.map_or("", |(_, row)| row.text),
        String::new(),
        at,
    );
    headline.rows = above.map_or(at, |(index, _)| index)..at;
    headline.clues.catch_all = true;
    Some(headline)
}

/// `1.  <eof> parser at end of file`
fn is_entry(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0'..=b'9', b'.', b' ' | b'\t', ..])
}

/// Gives a message to a crash that printed none, once its trace is known.
pub(super) fn refine(headline: &mut Headline, trace: &Trace, blame: &Blame) {
    if let Some(frame) = blame.runtime_frame.as_ref().map(|frame| &frame.name) {
        headline.kind = CrashKind::Sanitizer;
        headline.message = format!(
            "Crash inside {}'s own runtime, in {frame}",
            sanitizer_of(frame)
        );
        headline.clues.detail = Some(frame.clone());
    } else if headline.message.is_empty() {
        headline.message = trace.signal.clone().unwrap_or_else(|| "Crash".into());
    }
}

fn sanitizer_of(frame: &str) -> &'static str {
    match frame.split("::").next() {
        Some("__asan") => "AddressSanitizer",
        Some("__hwasan") => "HWAddressSanitizer",
        Some("__lsan") => "LeakSanitizer",
        Some("__msan") => "MemorySanitizer",
        Some("__tsan") => "ThreadSanitizer",
        _ => "a sanitizer",
    }
}
