//! Crashes without words of their own: a bare trace, or a shell's or driver's remark.

use super::noise::Blame;
use super::trace::Trace;
use super::{Headline, frame, is_mention, tool};
use crate::CrashKind;
use crate::pattern::{capture, contains_any, regex, starts_with_any};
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
        || remark(text).is_some()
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

/// What a shell, lit, a compiler's driver, a debugger or Windows says about a death.
pub(super) struct Remark {
    pub signal: String,
    pub tool: Option<String>,
}

pub(super) fn remark(text: &str) -> Option<Remark> {
    let plain = |signal: &str| {
        Some(Remark {
            signal: signal.to_owned(),
            tool: None,
        })
    };
    if let Some(code) = text.strip_prefix("Exception Code: ") {
        return plain(&format!("Exception {}", code.split(' ').next()?));
    }
    if let Some((_, status)) = text.split_once("error: command failed with exit status: ") {
        return match status {
            "-4" => plain("Illegal instruction"),
            "-6" => plain("Aborted"),
            "-7" => plain("Bus error"),
            "-8" => plain("Floating point exception"),
            "-11" => plain("Segmentation fault"),
            "0xc0000005" | "0xc000001d" | "0xc00000fd" | "0xc0000374" | "0xc0000409"
            | "0x80000003" => plain(&format!("Exception 0x{}", status[2..].to_uppercase())),
            _ => None,
        };
    }
    let words = [
        "egmentation f",
        "Abort",
        "abort",
        "core dumped",
        "llegal ",
        "Bus error",
        "signal",
        "frontend command",
    ];
    contains_any(text, &words).then_some(())?;
    let said = regex!(
        // a.script: line 7: 1180 Aborted  llc a.ll        clang: error: unable to execute command: Aborted
        r"(?:^|line \d+: +\d+ |execute command: |[eE]rror: |^\[\d+\] +\d+ |^zsh: )",
        r"([Ss]egmentation fault|Aborted|Abort trap|abort |Illegal instruction|Bus error",
        r"|Floating point exception|Trace/\w+ trap)(?:: \d+)?(?: *\(core dumped\)|$|  | \S*/)",
        // gdb and Compiler Explorer
        r"|(?:received signal|terminated with signal:?|stop reason = signal) (SIG(?:SEGV|ABRT|ILL|BUS|FPE|TRAP))",
        // The driver of clang or flang
        r"|rror ?: \w+ (frontend command failed) (?:due to signal|with exit code (?:13[2-69]|-\d\d+))",
    );
    let signal = capture(said, text)?;
    let rest = text.split_once(signal)?.1.trim_start_matches([' ', '|']);
    let command = rest
        .trim_start_matches("(core dumped)")
        .trim_start_matches([' ', '|']);
    let thread = || capture(regex!(r#"^Thread \S+ "([^"]+)""#), text).map(tool::tool_name);
    Some(Remark {
        signal: if signal.starts_with("frontend") {
            String::new()
        } else {
            signal.trim().to_owned()
        },
        tool: tool::command_line(command)
            .and_then(tool::of_command)
            .or_else(thread),
    })
}

/// Words a bare crash once its trace is known.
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
