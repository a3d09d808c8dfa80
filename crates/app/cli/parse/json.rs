//! `botwatch parse --json`: one line for each message or log.

use std::io::{self, Write};

use botwatch_parse::{Crash, Failure, Findings, Retried, Signature, group_crashes};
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
            "retried": Vec::from_iter(parsed.findings.retried.iter().map(retried)),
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
            if index > 0 {
                out.write_all(b",")?;
            }
            match found.crash {
                Some(_) => write!(out, "{}", failure(found, groups.next()))?,
                None => serde_json::to_writer(&mut *out, found)?,
            }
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

fn retried(retried: &Retried) -> Value {
    json!({
        "test": retried.test,
        "line": retried.line,
        "failure": retried.failure.as_ref().map(|attempt| failure(attempt, None)),
    })
}

fn failure(failure: &Failure, group: Option<Signature>) -> Value {
    let mut value = json!(failure);
    value["crash"] = json!(failure.crash.as_ref().map(|found| crash(found, group)));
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
