//! A failed job of ninja, which holds a compiler's, linker's or test's output.

use botwatch_profile::Profile;

use super::tools::{first_complaint, read_output};
use super::{sphinx, test_output};
use crate::draft::{Draft, Strength};
use crate::format::{Format, Found};
use crate::landmark::{Landmark, end_of_output};
use crate::pattern::{contains_any, ends_with_any, starts_with_any};
use crate::rerun;
use crate::text::{Role, Row, following};
use crate::{Kind, Status, Test, fingerprint, path};

pub(super) const FORMAT: Format = Format {
    markers: &["FAIL"],
    read,
    landmark: Some(landmark),
};

fn landmark(text: &str) -> Option<Landmark> {
    if text.starts_with("FAILED: ") {
        Some(Landmark::Failure)
    } else {
        text.starts_with("ninja: build stopped")
            .then_some(Landmark::Divider)
    }
}

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let row = &rows[at];
    // Mail wraps the line before a long target.
    let wrapped = || {
        Some(
            following(rows, at)
                .next()
                .filter(|_| row.text == "FAILED:")?
                .1
                .text,
        )
    };
    let targets = row.text.strip_prefix("FAILED: ").or_else(wrapped)?;
    // Since version 1.13 ninja writes `FAILED: [code=1] a.o`.
    let coded = targets
        .strip_prefix("[code=")
        .and_then(|rest| rest.split_once("] "));
    let (code, targets) = coded.unwrap_or(("", targets));
    let target = targets.split(' ').next().unwrap_or(targets);

    let end = end_of_output(rows, at + 1, |row| row.role == Role::Routine);
    let job = &rows[at + 1..end];
    let command = job.first().filter(|row| is_command(row.text));
    let output = &job[usize::from(command.is_some())..];
    let mut drafts = match test_of_target(target, profile) {
        Some(name) => test_output::explain(
            row,
            Some(
                Test::new(name, Status::Fail, profile)
                    .run_by(|_| rerun::command("ninja {}", &[name])),
            ),
            output,
            profile,
        ),
        None => explain(row, target, output, code, profile),
    };
    for draft in &mut drafts {
        draft.lines.first = row.number;
        draft.command = command.map(|row| row.text.to_owned());
        draft.exit_code = code.parse().ok();
    }
    Some(Found {
        drafts: drafts
            .into_iter()
            .map(|draft| draft.spanning(job))
            .collect(),
        end,
    })
}

/// The command follows `FAILED:`, unless whoever pasted it left that out.
fn is_command(text: &str) -> bool {
    starts_with_any(text, &[": && ", "cd ", "cmd.exe "])
        || (contains_any(text, &[" -o ", " -c ", " /Fo", " && ", " -D", " -I"])
            && !contains_any(text, &["error: ", "Program arguments:"]))
}

/// The name of the test that a target runs, in a project whose tests are build targets.
fn test_of_target<'a>(target: &'a str, profile: &Profile) -> Option<&'a str> {
    let name = path::base_name(target);
    (profile.is_test_target(name) && !ends_with_any(name, &[".o", ".a"])).then_some(name)
}

/// One job has one cause: the worker's trouble, else a crash, else the first error.
fn explain(head: &Row, target: &str, output: &[Row], code: &str, profile: &Profile) -> Vec<Draft> {
    let mut found = read_output(output, profile);
    // In a job that failed, Sphinx's complaint is no aside, unless a stronger one was found first.
    found.retain(|draft| draft.strength > Strength::Aside);
    found.extend(sphinx::first_warning(output, profile));
    if code == "137" || output.iter().any(|row| row.text == "Killed") {
        found.push(super::infra::out_of_memory(head));
    }
    if found.iter().any(|draft| draft.test.is_some()) {
        return found;
    }
    let rank = |draft: &Draft| match (draft.kind, draft.strength) {
        (Kind::Infra, _) => 0,
        (Kind::Crash, Strength::Strong | Strength::Weak) => 1,
        (_, Strength::Strong | Strength::Weak) => 2,
        (Kind::Crash, _) => 3,
        _ => 4,
    };
    let best = found.into_iter().min_by_key(rank);
    let unknown = first_complaint(output).filter(|_| best.as_ref().is_none_or(|d| rank(d) > 3));
    let mut draft = best.unwrap_or_else(|| by_target(head, target, profile));
    if let Some(row) = unknown.filter(|row| !row.text.contains("command failed")) {
        let identity = format!("{} {}", draft.identity, fingerprint::message(row.text));
        draft = Draft::new(draft.kind, row, identity, row.text).identified_by(row.text);
        if draft.kind == Kind::Other {
            draft.strength = Strength::Weak;
        }
    }
    vec![draft]
}

/// Guesses the kind of failure from the target's name, for a job whose output shows no cause.
pub(super) fn by_target(row: &Row, target: &str, profile: &Profile) -> Draft {
    let name = path::base_name(target).trim_end_matches(':');
    let is_program = target.replace('\\', "/").rsplit('/').nth(1) == Some("bin");
    let kind = if ends_with_any(name, &[".o", ".obj", ".inc", ".pch", ".bc", ".mod", ".cpp"])
        || name.starts_with("docs-")
    {
        Kind::Compile
    } else if is_program
        || profile.is_build_target(name)
        || name.contains(".so.")
        || ends_with_any(
            name,
            &[".so", ".a", ".dll", ".lib", ".dylib", ".exe", "Tests"],
        )
    {
        Kind::Link
    } else if name == "build.ninja" || name.ends_with("-configure") {
        Kind::Configure
    } else {
        Kind::Other
    };
    let draft = Draft::new(
        kind,
        row,
        fingerprint::literal(path::stem(name)),
        &format!("Building {name} failed"),
    );
    draft.with_strength(Strength::Symptom)
}
