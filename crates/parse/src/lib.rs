//! Finds failing tests, build errors and crashes in LLVM build logs and mail, and gives each a
//! [`Signature`] that stays the same whenever that fault happens again.
//!
//! - [`Scanner`] reads a log of any size as it arrives. It also picks the [`Passage`]s worth
//!   storing, from which [`scan_passages`] gives the same failures later.
//! - [`scan_text`] reads a message: a Buildbot [`Notification`], or a person's report with its
//!   [`Reproducer`].
//! - [`merge`] joins the logs of one build, and [`group_crashes`] the reports of one bug.
//!
//! Nothing here touches a clock, a file or the network, and no input is an error.
//!
//! ```
//! use botwatch_parse::{Kind, Scanner, scan_text};
//!
//! let mut scanner = Scanner::new();
//! scanner.feed(b"[1/2] Building CXX object Use.cpp.o\nFAILED: Use.cpp.o\n");
//! scanner.feed(b"/b/llvm/lib/IR/Use.cpp:9:3: error: use of undeclared identifier 'Next'\n");
//! let from_log = &scanner.finish().failures[0];
//! assert_eq!(from_log.kind, Kind::Compile);
//! assert_eq!(from_log.file.as_deref(), Some("llvm/lib/IR/Use.cpp"));
//!
//! // The same fault from another compiler, quoted in a mail.
//! let mail = r"> C:\w\llvm\lib\IR\Use.cpp(11): error C2065: 'Next': undeclared identifier";
//! assert_eq!(scan_text(mail).failures[0].signature, from_log.signature);
//! ```

#![warn(missing_docs)]

mod crash;
mod draft;
mod fingerprint;
mod formats;
mod merge;
mod model;
mod notification;
mod path;
mod pattern;
mod reproducer;
mod scanner;
mod signature;
mod symbol;
mod test_name;
mod text;

pub use crash::group_crashes;
pub use merge::merge;
pub use model::*;
pub use notification::looks_like_notification;
pub use scanner::Scanner;
pub use signature::Signature;

use text::transport;

/// Changes whenever the same text could give other failures or signatures.
pub const RULES_VERSION: u32 = 1;

/// Reads a message's body.
///
/// Prose and patches that only mention a failure show none. A failed build's notification always
/// has a failure: one of kind [`Kind::Other`] if its excerpt shows no cause.
pub fn scan_text(text: &str) -> Findings {
    let text = transport::plain_text(text);
    let may_notify = notification::may_be_in(&text);
    if !may_notify && formats::marker_in(text.as_bytes()).is_none() {
        return Findings::default();
    }
    let text = transport::unescaped(&text);
    let rows = text::rows([(1, &*text)]);
    let mut findings = Findings {
        failures: merge::conclude(formats::read(&rows)),
        ..Findings::default()
    };
    if may_notify {
        notification::read(&rows, &mut findings);
    }
    if findings
        .notification
        .as_ref()
        .is_none_or(|notification| notification.quoted)
    {
        findings.reproducer = reproducer::read(&rows, &findings.failures);
    }
    findings
}

/// Reads what [`Scanner`] kept of a log, and gives the failures that it gave.
pub fn scan_passages(passages: &[Passage]) -> Vec<Failure> {
    let texts: Vec<_> = passages
        .iter()
        .map(|p| transport::unescaped(&p.text))
        .collect();
    let runs = passages
        .iter()
        .zip(&texts)
        .map(|(passage, text)| (passage.first_line, &**text));
    merge::conclude(formats::read(&text::rows(runs)))
}
