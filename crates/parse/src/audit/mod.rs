//! Goes through someone's own log for everything that went wrong in it.
//!
//! A builder's history needs one cause for each failed job, so the formats pass over whatever follows a cause.
//! To say that nothing in a log is its author's doing, all of it must be accounted for.

mod jobs;
mod later_errors;
mod passed;

use std::collections::HashSet;

use botwatch_profile::Profile;

use crate::draft::Draft;
use crate::formats::{self, junit};
use crate::text::{self, Row, transport};
use crate::{
    Failure, Kind, Passage, Scanned, Signature, group_crashes, is_explained, scan_failed_passages,
};

/// All that a log shows of its run.
#[derive(Clone, Debug, Default)]
pub struct Audit {
    /// The log's failures. They include each failed job that no format reads, and each crash whose stack
    /// tells it from an earlier crash with the same message.
    pub failures: Vec<Failure>,
    /// The further errors of each job that has a cause among the failures.
    pub later_errors: Vec<LaterError>,
    /// The log has no failure, and its last lines say that the run passed.
    pub has_passed: bool,
}

/// An error in a job that has another for its cause, such as the second undefined symbol in a link.
#[derive(Clone, Debug)]
pub struct LaterError {
    /// The signature of the job's cause, which is among the log's failures.
    pub after: Signature,
    /// The later error, as it would be read if it were the first.
    pub failure: Failure,
}

impl Audit {
    /// Audits what a [`Scanner::thorough`](crate::Scanner::thorough) kept. If the run `is_known_failed`, the
    /// audit has at least one failure.
    pub fn of(scanned: &Scanned, is_known_failed: bool, profile: &Profile) -> Self {
        with_drafts(&scanned.passages, profile, |rows, drafts| {
            let mut failures = scanned.failures.clone();
            let has_passed = !is_known_failed
                && failures.is_empty()
                && passed::is_shown(rows, !scanned.retried.is_empty());
            if is_explained(&failures) {
                failures.extend(other_crashes(drafts, &failures));
                let unread = jobs::unread(rows, drafts).into_iter();
                let listed: HashSet<_> = failures.iter().map(|it| it.lines.first).collect();
                failures.extend(unread.filter(|job| !listed.contains(&job.lines.first)));
            } else if is_known_failed || (scanned.is_unread() && !has_passed) {
                failures = scan_failed_passages(&scanned.passages, "build", profile);
            }
            Self {
                later_errors: later_errors::find(rows, drafts, profile),
                has_passed,
                failures,
            }
        })
    }

    /// Whether the log shows neither a failure nor a run that passed.
    pub fn shows_nothing(&self) -> bool {
        self.failures.is_empty() && !self.has_passed
    }
}

/// The signatures of every error in the jobs of some passages that have several errors.
pub fn build_errors(passages: &[Passage], profile: &Profile) -> HashSet<Signature> {
    with_drafts(passages, profile, |rows, drafts| {
        let later = later_errors::find(rows, drafts, profile).into_iter();
        later
            .flat_map(|error| [error.after, error.failure.signature])
            .collect()
    })
}

/// Gives `read` the rows, and what the formats found in them before repeats and symptoms were dropped.
fn with_drafts<T>(
    passages: &[Passage],
    profile: &Profile,
    read: impl FnOnce(&[Row], &[Draft]) -> T,
) -> T {
    let runs = Vec::from_iter(passages.iter().map(|it| (it.first_line, &*it.text)));
    let reports = junit::Reports::read(&runs, profile);
    let texts = Vec::from_iter(runs.iter().map(|(_, text)| transport::unescaped(text)));
    let mut rows = text::rows(runs.iter().zip(&texts).map(|(run, text)| (run.0, &**text)));
    let mut drafts = formats::read(&mut rows, profile);
    let is_outside_reports = |number| !reports.covers(number);
    drafts.retain(|draft| !draft.passed_on_retry && is_outside_reports(draft.lines.first));
    // A report's last row says that the report is whole.
    rows.retain(|row| is_outside_reports(row.number) || row.text.contains("</testsuite"));
    read(&rows, &drafts)
}

/// Two bugs that fail one assertion have one signature, so a log's failures hold only one of the two.
fn other_crashes(drafts: &[Draft], failures: &[Failure]) -> Vec<Failure> {
    let has_stack = |draft: &&Draft| {
        draft.kind == Kind::Crash && (draft.crash.as_ref()).is_some_and(|it| !it.frames.is_empty())
    };
    let found = Vec::from_iter(drafts.iter().filter(has_stack));
    let listed = Vec::from_iter(failures.iter().filter_map(|it| it.crash.as_ref()));
    let all = (listed.iter().copied()).chain(found.iter().filter_map(|it| it.crash.as_deref()));
    let groups = group_crashes(&Vec::from_iter(all));
    let (of_listed, of_found) = groups.split_at(listed.len());
    let mut seen = HashSet::<_>::from_iter(of_listed);
    let signatures = HashSet::<_>::from_iter(listed.iter().map(|crash| crash.signature));
    let unlisted = found.into_iter().zip(of_found);
    unlisted
        .filter(|(_, group)| seen.insert(group))
        .map(|(draft, _)| draft.clone().into_failure())
        .filter(|failure| signatures.contains(&failure.signature))
        .collect()
}
