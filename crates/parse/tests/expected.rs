//! Compares what is found in each fixture with its `.expected` file. `BLESS=1` rewrites those.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use botwatch_parse::{Findings, scan_text};
use botwatch_profile::LLVM;

use crate::{cases, fixtures, recorded_logs, runner_logs};

#[test]
fn written_cases_give_what_is_expected() {
    for path in fixtures("formats", "txt") {
        compare(&path.with_extension("expected"), cases(&path));
    }
}

#[test]
fn real_tools_give_what_is_expected() {
    compare(
        &fixtures("tools", "sh")[0].with_file_name("logs.expected"),
        recorded_logs(),
    );
}

#[test]
fn real_runners_give_what_is_expected() {
    compare(
        &fixtures("runners", "sh")[0].with_file_name("logs.expected"),
        runner_logs(),
    );
}

fn compare(expected: &Path, cases: Vec<(String, String)>) {
    let describe = |(name, text): &(String, String)| {
        format!("=== {name}\n{}", describe(&scan_text(text, &LLVM)))
    };
    let found: String = cases.iter().map(describe).collect();
    if env::var_os("BLESS").is_some() {
        fs::write(expected, &found).unwrap();
    }
    let expected = fs::read_to_string(expected).unwrap();
    for (found, expected) in found.split("=== ").zip(expected.split("=== ")) {
        assert_eq!(found, expected);
    }
    assert_eq!(found.len(), expected.len());
}

/// Signatures are included: a change to one needs a new `RULES_VERSION`.
fn describe(findings: &Findings) -> String {
    let mut text = String::new();
    let mut line = |parts: &[(&str, Option<String>)]| {
        let shown = parts
            .iter()
            .filter_map(|(label, value)| Some(format!("{label}{}", value.as_ref()?)));
        let shown: Vec<_> = shown.filter(|part| !part.is_empty()).collect();
        writeln!(text, "{}", shown.join(" | ")).unwrap();
    };
    let flag = |is_set: bool| is_set.then(String::new);
    if let Some(said) = &findings.notification {
        line(&[
            ("", Some(format!("{:?} {}", said.form, said.builder))),
            ("quoted", flag(said.quoted)),
            ("passed", flag(said.passed)),
            ("on ", said.worker.clone()),
            ("step ", said.step.clone()),
            (
                "",
                said.master
                    .as_ref()
                    .map(|url| format!("{url} {:?} {:?}", said.builder_id, said.number)),
            ),
            ("at ", said.revision.clone()),
            ("", Some(said.projects.join(","))),
        ]);
    }
    if let Some(fragment) = &findings.fragment {
        line(&[("", Some(format!("{fragment:?}")))]);
    }
    for failure in &findings.failures {
        let decisive: Vec<_> = failure.decisive.iter().map(|line| line.number).collect();
        line(&[
            (
                "",
                Some(format!("{} {}", failure.signature, failure.kind.as_str())),
            ),
            (
                "",
                failure.test.as_ref().map(|test| test.status.to_string()),
            ),
            ("weak", flag(failure.weak)),
            ("", Some(failure.title.clone())),
            ("file ", failure.file.clone()),
            ("in ", failure.test.as_ref().and_then(|t| t.file.clone())),
            (
                "",
                Some(format!(
                    "lines {}-{} {decisive:?}",
                    failure.lines.first, failure.lines.last
                )),
            ),
            ("exit ", failure.exit_code.map(|code| code.to_string())),
            ("$ ", failure.command.clone()),
            (
                "again: ",
                failure.test.as_ref().and_then(|t| t.rerun.clone()),
            ),
        ]);
        if let Some(crash) = &failure.crash {
            line(&[
                ("  ", Some(crash.kind.as_str().to_owned())),
                ("runtime only", flag(crash.runtime_only)),
                ("file ", crash.file.clone()),
                ("tool ", crash.tool.clone()),
                ("pass ", crash.pass.clone()),
                (
                    "",
                    Some(crash.frames[..crash.frames.len().min(3)].join(" < ")),
                ),
            ]);
        }
    }
    for retried in &findings.retried {
        let attempt = retried.failure.as_ref();
        line(&[
            ("passed on retry: ", Some(retried.test.name.clone())),
            ("", attempt.map(|f| format!("{} {}", f.signature, f.title))),
        ]);
    }
    if let Some(reproducer) = &findings.reproducer {
        let input = reproducer.input.as_ref().map(|input| format!("{input:?}"));
        line(&[
            ("reproducer", flag(true)),
            ("$ ", reproducer.command.clone()),
            ("", input),
        ]);
    }
    text
}
