//! What an allocator or a hardened C library says when it finds memory damaged, before it aborts.

use super::headline::{Headline, is_mention};
use crate::pattern::{capture, contains_any, named, regex};
use crate::text::Row;
use crate::{CrashKind, fingerprint};

/// The damage was done earlier and elsewhere, so the complaint alone makes the signature: one bug
/// is noticed in another function in every test.
pub(super) fn read(rows: &[Row], at: usize) -> Option<Headline> {
    let text = rows[at].text;
    if let Some((before, message)) = text.split_once("Fatal glibc error: ") {
        return (!is_mention(before)).then(|| fatal_in_glibc(message, at));
    }
    if let Some(start) = text.find("Scudo ERROR: ") {
        let message = &text[start..];
        return (!is_mention(&text[..start]))
            .then(|| complaint(CrashKind::FatalError, message, at));
    }
    let words = [
        "(): ",
        "corrupt",
        "munmap_chunk",
        " detected ***",
        "malloc: ",
    ];
    (contains_any(text, &words) && !text.contains("Assertion")).then_some(())?;
    let complaints = regex!(
        // free(): invalid pointer        *** Error in `opt': malloc(): memory corruption: 0x10 ***
        r"(?:^|\.\. ?|\*\*\* Error in \S+: |glibc detected \*\*\* \S+: )",
        r"((?:free|malloc|calloc|realloc|munmap_chunk|mremap_chunk|malloc_consolidate|_?int_\w+|tcache_\w+)\(\): ",
        r"(?:invalid|corrupt|double free|unaligned|unsorted|memory corr|smallbin|largebin|mismatching|too many).*",
        // double free or corruption (out)        corrupted size vs. prev_size
        r"|double free or corruption.*|corrupted (?:size vs|double-linked list).*)",
        // *** stack smashing detected ***: terminated
        r"|^\*\*\* ((?:stack smashing|buffer overflow) detected) \*\*\*",
        // macOS: opt(51,0x1e8) malloc: *** error for object 0x60: pointer being freed was not allocated
        r"|^\S+\(\d+,0x[[:xdigit:]]+\) (malloc: (?:\*\*\* error for|Heap corr|Incorrect checksum|Double free|Corruption).*)",
    );
    let message = capture(complaints, text)?.trim_end_matches(['*', ' ']);
    Some(complaint(CrashKind::Signal, message, at))
}

fn complaint(kind: CrashKind, message: &str, at: usize) -> Headline {
    Headline::new(kind, message, fingerprint::message(message), at)
}

fn fatal_in_glibc(message: &str, at: usize) -> Headline {
    let assertion = regex!(
        // malloc.c:2599 (sysmalloc): assertion failed: old_size == 0
        r"^(?:(?<file>\S+):\d+ \((?<function>\w+)\): assertion failed",
        // malloc assertion failure in sysmalloc: old_size == 0
        r"|malloc assertion failure in (?<older>\w+)): ?(?<condition>.*)",
    );
    let Some(found) = assertion.captures(message) else {
        return complaint(CrashKind::FatalError, message, at);
    };
    let function = named(&found, "function").or(named(&found, "older"));
    let message = format!("{}: {}", function.unwrap_or_default(), &found["condition"]);
    let mut headline = complaint(CrashKind::Assertion, &message, at);
    headline.file = Some(named(&found, "file").unwrap_or("malloc.c").to_owned());
    headline
}
