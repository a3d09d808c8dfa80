//! Goes through someone's own log for everything that went wrong in it.
//!
//! A builder's history needs one cause for each failed job, so the formats pass over whatever follows a cause.
//! To say that nothing in a log is its author's doing, all of it must be accounted for.

mod jobs;
mod later_errors;
mod passed;
mod steps;
mod totals;

use std::collections::HashSet;

use botwatch_profile::Profile;

use crate::draft::{Draft, Strength};
use crate::formats::{self, junit};
use crate::text::{self, Row, transport};
use crate::{
    Failure, Kind, Lines, Passage, Scanned, Signature, Trouble, group_crashes, is_explained,
    scan_failed_passages,
};

/// All that a log shows of its run.
#[derive(Clone, Debug, Default)]
pub struct Audit {
    /// The log's failures. They include each failed job or step that no format reads, each run that did not finish
    /// or that counts more failures than it shows, and each crash whose stack tells it from an earlier crash with
    /// the same message.
    pub failures: Vec<Failure>,
    /// The further errors of each job that has a cause among the failures.
    pub later_errors: Vec<LaterError>,
    /// The log has no failure, and its last lines say that the run passed.
    pub has_passed: bool,
}

/// An error that the signature of its job or test does not cover, such as the second undefined symbol in a link, the
/// second failed check in a test, or the very overload that is undefined.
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
            let tests = Tests::among(drafts);
            let says_passed = !is_known_failed
                && failures.is_empty()
                && passed::is_shown(rows, !scanned.retried.is_empty());
            let is_own = |row: &&Row| !row.piped && !tests.printed(row.number);
            let own = Vec::from_iter(rows.iter().filter(is_own));
            if is_explained(&failures) {
                failures.extend(other_crashes(drafts, &failures));
                list_each_trouble(&mut failures, drafts, &tests);
                let jobs = jobs::unread(rows, drafts, &tests);
                let steps = steps::unread(&own, drafts, &jobs);
                let listed: HashSet<_> = failures.iter().map(|it| it.lines.first).collect();
                let unread = jobs.into_iter().chain(steps);
                failures.extend(unread.filter(|it| !listed.contains(&it.lines.first)));
                failures.extend(totals::unmet(&own, drafts));
            } else if says_passed {
                failures = steps::unread(&own, drafts, &[]);
                failures.extend(totals::unmet(&own, drafts));
            } else if is_known_failed || scanned.is_unread() {
                failures = scan_failed_passages(&scanned.passages, "build", profile);
            }
            Self {
                later_errors: later_errors::find(rows, drafts, profile),
                has_passed: says_passed && failures.is_empty(),
                failures,
            }
        })
    }

    /// Whether the log shows neither a failure nor a run that passed.
    pub fn shows_nothing(&self) -> bool {
        self.failures.is_empty() && !self.has_passed
    }
}

/// Whether a change can cause a failure's trouble with the machine, as by a leak, by a test that fills the disk or by
/// a mistyped host.
pub fn may_be_own_trouble(failure: &Failure) -> bool {
    match failure.trouble {
        Some(Trouble::Memory | Trouble::Network) => true,
        Some(Trouble::Disk) => failure.kind == Kind::Test,
        Some(Trouble::Worker) | None => false,
    }
}

/// Whether an audit needs a line even where it is far from any failure.
pub(crate) fn is_read(text: &str) -> bool {
    totals::is_read(text) || steps::is_read(text)
}

/// Whether a draft can account for a failed job or step. Any other only says that something failed.
fn is_cause(draft: &&Draft) -> bool {
    draft.kind == Kind::Test || (draft.kind != Kind::Other && draft.strength > Strength::Symptom)
}

/// Something that failed at a row, and that no format reads.
fn unread_at(row: &Row, title: &str) -> Failure {
    Failure {
        title: text::clip(title, 240),
        lines: Lines {
            first: row.number,
            last: row.number,
        },
        decisive: vec![row.line()],
        ..Failure::unexplained(title)
    }
}

/// The lines of each failing test's report, in order.
struct Tests(Vec<Lines>);

impl Tests {
    fn among(drafts: &[Draft]) -> Self {
        let tests = drafts.iter().filter(|it| it.kind == Kind::Test);
        Self(tests.map(|it| it.lines).collect())
    }

    fn cover(&self, line: u64) -> bool {
        let earlier = &self.0[..self.0.partition_point(|test| test.first <= line)];
        earlier.last().is_some_and(|test| line <= test.last)
    }

    /// Whether a line stands between the first and the last of a report, which are the runner's own.
    fn printed(&self, line: u64) -> bool {
        let earlier = &self.0[..self.0.partition_point(|test| test.first < line)];
        earlier.last().is_some_and(|test| line < test.last)
    }
}

/// Each kind of trouble has one signature, so a log's failures hold it once. Where a change may have caused it, each
/// job that it struck must be cleared by itself. A test's trouble is cleared with the test.
fn list_each_trouble(failures: &mut Vec<Failure>, drafts: &[Draft], tests: &Tests) {
    let troubles = drafts.iter().filter(|it| it.kind == Kind::Infra);
    let troubles = troubles.map(|it| it.clone().into_failure());
    let mut troubles = Vec::from_iter(troubles.filter(may_be_own_trouble));
    let kinds = HashSet::<_>::from_iter(troubles.iter().map(|it| it.signature));
    failures.retain(|it| !kinds.contains(&it.signature));
    let mut seen = HashSet::new();
    troubles.retain(|it| {
        let words = Vec::from_iter(it.decisive.iter().map(|line| line.text.clone()));
        !it.decisive.iter().any(|line| tests.cover(line.number))
            && seen.insert((words, it.command.clone()))
    });
    failures.extend(troubles);
}

/// The signatures of the errors in some passages that an audit would give as later errors, or as their causes.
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
