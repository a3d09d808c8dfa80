//! Decides what a failing test's output says went wrong.

use botwatch_profile::Profile;

use super::googletest;
use super::tools::{first_complaint, read_output};
use crate::draft::{Draft, Strength};
use crate::pattern::{capture, contains_any, regex, starts_with_any};
use crate::text::{Role, Row};
use crate::{Kind, Status, Test, crash, fingerprint, test_name};

/// The test's failure, or one for each failed case of a googletest shard, and then any trouble with
/// the worker. `head` is the row that announced it.
pub(super) fn explain(
    head: &Row,
    test: Option<Test>,
    output: &[Row],
    profile: &Profile,
) -> Vec<Draft> {
    let test = test.map(|test| with_true_status(test, output));
    let program = test
        .as_ref()
        .and_then(|test| test_name::shard_program(&test.name));
    let cases = program.map_or_else(Vec::new, |_| googletest::failed_cases(output));
    let (Some(test), Some(program), false) = (&test, program, cases.is_empty()) else {
        return explain_one(head, test, output, profile);
    };
    let explain_case = |(case, output): (&str, &[Row])| {
        let name = format!("{program}/{}", case.replacen('.', "/", 1));
        explain_one(
            head,
            Some(Test::new(&name, test.status.clone(), profile)),
            output,
            profile,
        )
    };
    cases.into_iter().flat_map(explain_case).collect()
}

/// lit's banner says FAILED for every status, so this looks for the real one in the output.
fn with_true_status(mut test: Test, output: &[Row]) -> Test {
    let own_rows = || output.iter().filter(|row| !row.piped);
    let says = |starts: &[&str]| own_rows().any(|row| starts_with_any(row.text, starts));
    if test.status != Status::Fail {
        return test;
    }
    if says(&["Timeout: Reached timeout", "Reached timeout of "]) {
        test.status = Status::Timeout;
    } else if says(&[
        "Exception during script execution",
        "Test has no 'RUN:' line",
    ]) {
        test.status = Status::Unresolved;
    } else if exit_code(output) == Some(0) {
        test.status = Status::UnexpectedPass;
    }
    test
}

fn explain_one(head: &Row, test: Option<Test>, output: &[Row], profile: &Profile) -> Vec<Draft> {
    // Earlier RUN lines passed, whatever they printed.
    let last_run = output
        .iter()
        .rposition(|row| !row.piped && row.text.contains("RUN: at line"));
    let (earlier, last) = output.split_at(last_run.unwrap_or(0));
    let mut found = read_output(last, profile);
    if found.is_empty() {
        // An external shell traces its RUN lines to stderr, which lit shows after stdout.
        let stderr = earlier
            .iter()
            .position(|row| row.text == "Command Output (stderr):");
        found = read_output(&earlier[..stderr.unwrap_or(0)], profile);
    }
    crash::join_pieces(&mut found);
    found.extend(googletest::reported_expectation(output));
    let (mut trouble, found): (Vec<_>, Vec<_>) =
        found.into_iter().partition(|d| d.kind == Kind::Infra);
    // A test may provoke such an error, and then fail of something else.
    let is_provoked = || {
        found.iter().any(|draft| draft.strength == Strength::Strong)
            || last.iter().any(|row| row.text.contains("/dev/full"))
    };
    trouble.retain(|draft| {
        draft.trouble.is_some_and(|trouble| !trouble.is_outage()) && !is_provoked()
    });

    let crash = found
        .iter()
        .chain(&trouble)
        .filter_map(|draft| draft.crash.as_ref());
    let crash = crash.min_by_key(|crash| crash.weak).cloned();
    let rank = |draft: &Draft| match (draft.strength, draft.kind) {
        (Strength::Strong, Kind::Crash) => 0,
        (Strength::Weak, Kind::Crash) => 1,
        (Strength::Strong, Kind::Test) => 2,
        (Strength::Strong, _) => 3,
        (_, Kind::Crash) => 4,
        _ => 6,
    };
    let best = found.into_iter().min_by_key(rank);
    let unknown = || unknown_complaint(last).filter(|_| best.as_ref().is_none_or(|d| rank(d) > 5));
    let mut draft = unknown().or(best).unwrap_or_else(|| silent(head, output));
    draft.kind = Kind::Test;
    draft.crash = crash;
    draft.trouble = trouble.first().and_then(|draft| draft.trouble);
    draft.command = command(output, last_run);
    draft.exit_code = exit_code(output);
    if draft.strength <= Strength::Symptom {
        draft.strength = Strength::Weak;
    }
    let timeout = output
        .iter()
        .take(4)
        .filter(|row| row.text.contains("Reached timeout"));
    let draft = match test {
        Some(test) => {
            super::name_method(&mut draft);
            with_test(draft.showing(timeout), test)
        }
        None => draft,
    };
    [draft].into_iter().chain(trouble).collect()
}

/// Names a draft's test. A timeout or an unexpected pass is the fault itself, whatever was printed.
pub(super) fn with_test(mut draft: Draft, test: Test) -> Draft {
    let outcome = match test.status {
        Status::Timeout => Some("timed out"),
        Status::UnexpectedPass => Some("passed unexpectedly"),
        Status::NoExecutable => Some("its program was not built"),
        _ => None,
    };
    if let Some(outcome) = outcome {
        // Which of a shard's cases hung is unknown.
        let is_shard = test_name::shard_program(&test.name).is_some();
        draft.strength = if is_shard {
            Strength::Weak
        } else {
            Strength::Strong
        };
        draft.identity = test.status.to_string();
        draft.summary = outcome.into();
        draft.crash = None;
    } else if draft.summary.is_empty() {
        draft.summary = "failed".into();
    }
    draft.test = Some(test);
    draft
}

fn unknown_complaint(output: &[Row]) -> Option<Draft> {
    // The command stands on the row after lit's `# RUN: at line 2`.
    let skipped = output
        .first()
        .map_or(0, |row| if row.text.starts_with("# RUN") { 2 } else { 0 });
    let row = first_complaint(output.get(skipped..)?)?;
    Some(Draft::new(
        Kind::Test,
        row,
        fingerprint::message(&row.text.replace(".exe", "")),
        row.text,
    ))
}

/// A test whose output names no cause. Its last words may still help a person.
fn silent(head: &Row, output: &[Row]) -> Draft {
    let summary = exit_code(output).map(|code| format!("failed with exit code {code}"));
    let mut draft = Draft::new(
        Kind::Test,
        head,
        String::new(),
        &summary.unwrap_or("failed".into()),
    );
    draft.decisive.clear();
    let is_said = |row: &&Row| {
        row.role == Role::Output
            && (row.piped || row.text.contains(char::is_alphabetic))
            && !starts_with_any(
                row.text,
                &["# ", "Command Output", "Exit Code", "Script", "Timeout"],
            )
            && !contains_any(row.text, &["RUN: at line", "/bin/"])
    };
    let is_block = output
        .iter()
        .any(|row| row.text.starts_with("Exit Code") || row.text == "--");
    // A command stands on the row after lit's `# RUN: at line 2`.
    let said = output
        .windows(2)
        .filter(|pair| !pair[0].text.starts_with("# RUN"))
        .map(|pair| &pair[1]);
    let last_words = said
        .rev()
        .filter(is_said)
        .take(if is_block { 3 } else { 0 });
    draft.with_strength(Strength::Weak).showing(last_words)
}

fn exit_code(output: &[Row]) -> Option<i64> {
    output
        .iter()
        .find_map(|row| row.text.strip_prefix("Exit Code: "))?
        .parse()
        .ok()
}

/// The RUN line that failed, in any of the ways in which lit has traced it.
fn command(output: &[Row], last_run: Option<usize>) -> Option<String> {
    let Some(at) = last_run else {
        let script = output.iter().position(|row| row.text == "Script:")?;
        let lines = output
            .get(script + 2..)?
            .iter()
            .take_while(|row| row.text != "--");
        return lines.last().map(|row| row.text.to_owned());
    };
    let text = output[at].text;
    let inline = text
        .rsplit_once(" # RUN: at line")
        .map(|(command, _)| command)
        .or_else(|| {
            // RUN: at line 2: opt a.ll        : 'RUN: at line 2';   opt a.ll
            capture(regex!(r"RUN: at line \d+(?::|';) +(.+)"), text)
        });
    let below = || Some(output.get(at + 1)?.text.trim_start_matches(['+', '$', ' ']));
    inline.or_else(below).map(str::to_owned)
}
