//! Finds what failed outside any runner or build tool: a step of a CI job, a command of a script, or a gate.

use super::{is_cause, unread_at};
use crate::Failure;
use crate::draft::Draft;
use crate::pattern::regex;
use crate::text::Row;

/// A CI service's word that a step failed.
fn is_failed_status(text: &str) -> bool {
    let status = regex!(
        // Buildbot, GitHub Actions, GitLab and Jenkins
        r"(?:^program finished with|Process completed with|Job failed:|script returned) exit code -?[1-9]",
        // Azure Pipelines, CircleCI and Buildkite
        r"|exited with code '-?[1-9]|^Exited with code (?:exit status )?[1-9]|The command exited with status -?[1-9]",
    );
    status.is_match(text)
}

/// The shell's word that it could not run a command, or that the command was killed.
fn is_shells_complaint(text: &str) -> bool {
    // ci.sh: line 4: ./a.sh: No such file or directory        sh: 1: lint: not found        ci.sh: line 9: 42 Killed ./a
    let complaint = regex!(
        r"^\S+: (?:line )?\d+: (?:\S+: (?:(?:command )?not found|No such file or directory|Permission denied)$|syntax error)",
        r"|^(?:\S+: line \d+: +\d+ )?(?:Killed|Terminated)(?:$|: \d|  )",
    );
    complaint.is_match(text)
}

/// A threshold of coverage fails a run whatever its tests did.
fn is_failed_gate(text: &str) -> bool {
    regex!(r"^FAIL Required test coverage|^(?:ERROR: )?Coverage failure: |coverage threshold for .* not met").is_match(text)
}

pub(super) fn is_read(text: &str) -> bool {
    is_failed_status(text) || is_failed_gate(text)
}

/// One failure for each such thing that no draft accounts for. `rows` are those that no failing test printed.
pub(super) fn unread(rows: &[&Row], drafts: &[Draft], jobs: &[Failure]) -> Vec<Failure> {
    let lines = drafts.iter().filter(is_cause).map(|it| it.lines);
    let mut failed = Vec::from_iter(lines.chain(jobs.iter().map(|it| it.lines)));
    failed.sort_by_key(|lines| lines.first);
    let (mut failed, mut unread) = (failed.into_iter().peekable(), Vec::new());
    // Whether the last command of the step has shown a failure, and whether any has.
    let (mut has_command_failed, mut has_step_failed) = (false, false);
    let (mut is_status_saved, mut read_to, mut complaint) = (false, 0, None);
    for &row in rows.iter().filter(|row| !row.is_blank()) {
        // Scripts often survive what the shell complains of, so only a step's last words count.
        let last_words = complaint.take();
        while let Some(lines) = failed.next_if(|lines| lines.first <= row.number) {
            (has_command_failed, has_step_failed) = (true, true);
            read_to = read_to.max(lines.last);
        }
        if is_failed_status(row.text) {
            let is_passed_on = has_command_failed || (has_step_failed && is_status_saved);
            unread.extend(last_words.or((!is_passed_on).then_some(row)));
            (has_command_failed, has_step_failed, is_status_saved) = (false, false, false);
        } else if is_failed_gate(row.text) {
            unread.push(row);
        } else if row.number <= read_to {
            continue;
        } else if is_shells_complaint(row.text) {
            complaint = Some(row);
        } else if regex!(r"^\++ (?:exit |\w+=)[1-9]\d{0,2}$").is_match(row.text) {
            // A script that cleans up after a failure keeps its status for the end.
            is_status_saved = true;
        } else if regex!(r"^\++ \S|^##\[group\]Run ").is_match(row.text) {
            has_command_failed = false;
        }
    }
    unread.extend(complaint);
    Vec::from_iter(unread.into_iter().map(|row| unread_at(row, row.text)))
}
