//! No bytes may panic, and where they are cut must make no difference.

#![no_main]

use botwatch_parse::{Scanned, Scanner, group_crashes, scan_text};
use botwatch_profile::LLVM;

fn scan<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Scanned {
    let mut scanner = Scanner::new(&LLVM);
    chunks.into_iter().for_each(|chunk| scanner.feed(chunk));
    scanner.finish()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let scanned = scan([bytes]);
    assert_eq!(scan(bytes.chunks(61)), scanned);
    assert!(scanned.passages.iter().all(|p| !p.text.contains('\0')));

    let failures = scan_text(&String::from_utf8_lossy(bytes), &LLVM).failures;
    let crashes: Vec<_> = failures.iter().filter_map(|f| f.crash.as_ref()).collect();
    assert_eq!(group_crashes(&crashes).len(), crashes.len());
});
