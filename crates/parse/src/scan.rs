//! Reads a text that is wholly in memory: a message, or the stored passages of a log.

use botwatch_profile::Profile;

use crate::text::{self, transport};
use crate::{Failure, Findings, Passage, formats, merge, notification, reproducer};

/// Reads a message's body.
///
/// Prose and patches that only mention a failure show none. A failed build's notification always
/// has a failure: one of kind [`Kind::Other`](crate::Kind::Other) if its excerpt shows no cause.
pub fn scan_text(text: &str, profile: &Profile) -> Findings {
    let text = transport::plain_text(text);
    let may_notify = notification::may_be_in(&text);
    if !may_notify && formats::marker_in(text.as_bytes()).is_none() {
        return Findings::default();
    }
    let text = transport::unescaped(&text);
    let rows = text::rows([(1, &*text)]);
    let mut findings = Findings {
        failures: merge::conclude(formats::read(&rows, profile)),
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

/// Reads the passages that a [`Scanner`](crate::Scanner) kept, and finds the same failures as it did.
pub fn scan_passages(passages: &[Passage], profile: &Profile) -> Vec<Failure> {
    let texts: Vec<_> = passages
        .iter()
        .map(|p| transport::unescaped(&p.text))
        .collect();
    let runs = passages
        .iter()
        .zip(&texts)
        .map(|(passage, text)| (passage.first_line, &**text));
    merge::conclude(formats::read(&text::rows(runs), profile))
}
