//! Reads a text that is wholly in memory: a message, or the stored passages of a log.

use std::collections::HashSet;

use botwatch_profile::Profile;

use crate::draft::Draft;
use crate::formats::{self, junit};
use crate::likeliest::{is_explained, likeliest};
use crate::text::{self, Row, transport};
use crate::{
    Failure, Findings, Outcome, Passage, Retried, Scanner, merge, notification, reproducer,
};

/// A longer text is read as a log is, which bounds the time and memory that it takes.
pub const LONGEST_TEXT: usize = 1 << 20;
/// A notification says what it is within this many bytes.
const HEAD: usize = 16 << 10;

/// Reads a message's body.
///
/// Prose and patches that only mention a failure show none. A failed build's notification always
/// has a failure: one of kind [`Kind::Other`](crate::Kind::Other) if its excerpt shows no cause.
pub fn scan_text(text: &str, profile: &'static Profile) -> Findings {
    if text.len() > LONGEST_TEXT {
        return scan_long_text(text, profile);
    }
    let text = transport::plain_text(text);
    let may_notify = notification::may_be_in(&text);
    if !may_notify && profile.rules.is_empty() && !formats::ALL.markers.is_in(text.as_bytes()) {
        return Findings::default();
    }
    let text = junit::with_a_line_for_each_case(&text);
    let reports = junit::Reports::read(&[(1, &text)], profile);
    let text = transport::unescaped(&text);
    let text = transport::legible(&text);
    let mut rows = text::rows([(1, &*text)]);
    text::hide_quote_marks(&mut rows);
    let Outcome { failures, retried } = read(&mut rows, reports, profile);
    let mut findings = Findings {
        failures,
        retried,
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

fn scan_long_text(text: &str, profile: &'static Profile) -> Findings {
    let mut scanner = Scanner::new(profile);
    scanner.feed(text.as_bytes());
    let scanned = scanner.finish();
    let head = scan_text(&text[..text.floor_char_boundary(HEAD)], profile);
    Findings {
        failures: Some(scanned.failures)
            .filter(|all| !all.is_empty())
            .unwrap_or(head.failures),
        retried: scanned.retried,
        reproducer: None,
        ..head
    }
}

/// Reads the passages that a [`Scanner`](crate::Scanner) kept, and finds the same failures as it did.
pub fn scan_passages(passages: &[Passage], profile: &Profile) -> Vec<Failure> {
    read_passages(passages, profile).failures
}

/// Like [`scan_passages`], with the tests that passed on retry.
pub fn read_passages(passages: &[Passage], profile: &Profile) -> Outcome {
    let runs: Vec<_> = passages.iter().map(|p| (p.first_line, &*p.text)).collect();
    let reports = junit::Reports::read(&runs, profile);
    let texts: Vec<_> = runs
        .iter()
        .map(|(first, text)| (*first, transport::legible(text)))
        .collect();
    let mut rows = text::rows(texts.iter().map(|(first, text)| (*first, &**text)));
    read(&mut rows, reports, profile)
}

/// Like [`scan_passages`], for the log of a step that is known to have failed. If no format explains
/// it, the one failure is the [`likeliest`], so the result is never empty.
pub fn scan_failed_passages(
    passages: &[Passage],
    step_name: &str,
    profile: &Profile,
) -> Vec<Failure> {
    let failures = scan_passages(passages, profile);
    if is_explained(&failures) {
        failures
    } else {
        vec![likeliest(passages, step_name, profile)]
    }
}

fn read(rows: &mut Vec<Row>, reports: junit::Reports, profile: &Profile) -> Outcome {
    // A report also holds what passing tests printed.
    rows.retain(|row| !reports.covers(row.number));
    let mut drafts = formats::read(rows, profile);
    drafts.extend(reports.drafts);
    let retries = drafts.extract_if(.., |draft| draft.passed_on_retry);
    let mut retried: Vec<_> = retries.filter_map(retried).collect();
    let mut seen = HashSet::new();
    retried.retain(|Retried { test, .. }| seen.insert((test.name.clone(), test.id.clone())));
    Outcome {
        failures: merge::conclude(drafts, profile),
        retried,
    }
}

fn retried(draft: Draft) -> Option<Retried> {
    let failure = draft.into_failure();
    Some(Retried {
        test: failure.test.clone()?,
        line: failure.lines.first,
        failure: Some(failure).filter(|failure| !failure.decisive.is_empty()),
    })
}
