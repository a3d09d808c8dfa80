//! Crashes that print no message, and show only as a trace or as a shell's or driver's remark.

use super::blame::Blame;
use super::headline::{Headline, is_mention};
use super::trace::Trace;
use super::{frame, remark, sanitizer};
use crate::CrashKind;
use crate::pattern::{contains_any, starts_with_any};
use crate::text::{Row, following, preceding};

pub(super) fn read(rows: &[Row], at: usize) -> Option<Headline> {
    let text = rows[at].text;
    let has_banner = text
        .split_once("PLEASE submit a bug")
        .is_some_and(|(before, _)| !is_mention(before));
    let is_trace = || {
        // The next frame is further down if mail wrapped this one.
        frame::read(rows, at).is_some_and(|(_, end)| {
            let mut below = following(rows, end - 1).take(3);
            below.any(|(next, row)| frame::parse(row.text, next).is_some())
        })
    };
    // People label their code blocks with the same words.
    let is_label = || {
        following(rows, at)
            .next()
            .is_some_and(|(_, row)| row.is_fence())
    };
    let starts = has_banner
        || (starts_with_any(text, &["Stack dump:", "Stack dump without"]) && !is_label())
        || (is_entry(text)
            && contains_any(
                text,
                &["Running pass '", "Running pass \"", "Program arguments: "],
            ))
        || remark::read(text).is_some()
        || is_trace();
    if let Some(headline) = sanitizer::headless(rows, at) {
        return Some(headline);
    }
    starts.then_some(())?;

    let at = preceding(rows, at)
        .take_while(|(_, row)| is_entry(row.text))
        .last()
        .map_or(at, |(first, _)| first);

    let mut headline = Headline::new(CrashKind::Signal, "", String::new(), at);
    headline.rows = at..at;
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
        // Compiler Explorer says SIGSEGV for an abort too, so the stack has the last word.
        let said = trace.signal.as_deref();
        let is_wrong = |signal: &str| contains_any(signal, &["SIGSEGV", "egmentation"]);
        headline.message = match said {
            _ if blame.aborted && said.is_none_or(is_wrong) => "Aborted",
            said => said.unwrap_or("Crash"),
        }
        .into();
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
