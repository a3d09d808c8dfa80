//! `botwatch parse --json`: one line for each message or log.

use std::io::{self, Write};

use botwatch_parse::{Crash, Failure, Findings, Signature, group_crashes};
use serde_json::{Value, json};

use super::Parsed;

pub fn print(all: &[Parsed], out: &mut impl Write) -> io::Result<()> {
    let failures = all.iter().flat_map(|parsed| &parsed.findings.failures);
    let crashes: Vec<_> = failures
        .filter_map(|failure| failure.crash.as_ref())
        .collect();
    let mut groups = group_crashes(&crashes).into_iter();
    for parsed in all {
        let head = json!({
            "source": parsed.source,
            "subject": parsed.subject,
            "author": parsed.author,
            "pr": parsed.pr.as_ref().map(|pr| json!({"repo": pr.repo, "number": pr.number})),
            "build": build(&parsed.findings),
            "reproducer": parsed.findings.reproducer,
            "truncated": parsed.truncated,
        })
        .to_string();
        // Failures are written one by one, since a log can have a hundred thousand.
        write!(
            out,
            "{},\"failures\":[",
            head.strip_suffix('}').unwrap_or(&head)
        )?;
        for (index, found) in parsed.findings.failures.iter().enumerate() {
            let crash = found
                .crash
                .as_ref()
                .map(|found| crash(found, groups.next()));
            write!(
                out,
                "{}{}",
                if index > 0 { "," } else { "" },
                failure(found, crash)
            )?;
        }
        writeln!(out, "]}}")?;
    }
    out.flush()
}

fn build(findings: &Findings) -> Value {
    match (&findings.notification, &findings.fragment) {
        (Some(notification), _) => json!(notification),
        (None, Some(fragment)) => {
            let mut build = json!(fragment);
            build["builder"] = Value::Null;
            build
        }
        (None, None) => Value::Null,
    }
}

fn failure(failure: &Failure, crash: Option<Value>) -> Value {
    let mut value = json!(failure);
    value["crash"] = json!(crash);
    value
}

fn crash(crash: &Crash, group: Option<Signature>) -> Value {
    json!({
        "kind": crash.kind,
        "signature": crash.signature,
        "group": group,
        "weak": crash.weak,
        "message": crash.message,
        "file": crash.file,
        "tool": crash.tool,
        "pass": crash.pass,
        "frames": crash.frames,
        "runtime_only": crash.runtime_only,
    })
}
