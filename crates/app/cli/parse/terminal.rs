//! `botwatch parse` for a person: each cause once, with the lines that show it.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use botwatch_parse::{Failure, Kind, Notification, Reproducer, Retried, Signature, split_title};

use super::Parsed;
use crate::cli::style::{BOLD, DIM, GREEN, RED, YELLOW, safe};

/// Causes shown in full for one input, and tests named for one cause.
const MOST_CAUSES: usize = 20;
const MOST_ALIKE: usize = 5;
/// Longer lines lose their middle.
const WIDTH: usize = 200;

pub fn print(all: &[Parsed], out: &mut impl Write) -> io::Result<()> {
    for parsed in all {
        let findings = &parsed.findings;
        if findings.failures.is_empty()
            && findings.retried.is_empty()
            && findings.notification.is_none()
        {
            continue;
        }
        if all.len() > 1 || parsed.subject.is_some() {
            let subject = parsed.subject.as_deref().unwrap_or_default();
            writeln!(
                out,
                "{BOLD}{}{BOLD:#}  {}",
                safe(&parsed.source),
                safe(subject)
            )?;
        }
        if let Some(notification) = &findings.notification {
            build(notification, out)?;
        }
        for (index, alike) in by_cause(&findings.failures).iter().enumerate() {
            cause(alike, index < MOST_CAUSES, out)?;
        }
        retried(&findings.retried, out)?;
        if let Some(found) = &findings.reproducer {
            reproducer(found, out)?;
        }
        if parsed.truncated {
            writeln!(
                out,
                "The log shows so many failures that the later ones lack detail or are missing.\n"
            )?;
        }
    }
    summary(all, out)
}

fn build(notification: &Notification, out: &mut impl Write) -> io::Result<()> {
    let part = |label: &str, value: Option<String>| value.map(|value| format!("{label}{value}"));
    let parts = [
        part("", Some(notification.builder.clone())),
        part(
            " build ",
            notification.number.map(|number| number.to_string()),
        ),
        part(" on ", notification.worker.clone()),
        part(", step ", notification.step.clone()),
        part(" ", notification.passed.then(|| "passed".into())),
    ];
    writeln!(
        out,
        "{}",
        safe(&parts.into_iter().flatten().collect::<String>())
    )?;
    if let Some(url) = &notification.url {
        writeln!(out, "{DIM}{}{DIM:#}", safe(url))?;
    }
    writeln!(out)
}

fn by_cause(failures: &[Failure]) -> Vec<Vec<&Failure>> {
    let mut causes: Vec<Vec<&Failure>> = Vec::new();
    let mut places: HashMap<Signature, usize> = HashMap::new();
    for failure in failures {
        let place = *places.entry(failure.cause).or_insert(causes.len());
        match causes.get_mut(place) {
            Some(alike) => alike.push(failure),
            None => causes.push(vec![failure]),
        }
    }
    causes
}

fn label(failure: &Failure) -> String {
    failure.test.as_ref().map_or_else(
        || failure.kind.as_str().to_uppercase(),
        |test| safe(test.status.as_str()),
    )
}

fn cause(alike: &[&Failure], in_full: bool, out: &mut impl Write) -> io::Result<()> {
    let failure = alike[0];
    let name = failure.test.as_ref().map(|test| &test.name);
    let heading = shortened(name.unwrap_or(&failure.title));
    let line = failure.lines.first;
    writeln!(
        out,
        "{RED}{}{RED:#} {BOLD}{heading}{BOLD:#}  {DIM}line {line}{DIM:#}",
        label(failure)
    )?;
    if in_full {
        let what = name.and_then(|_| split_title(&failure.title).1.strip_prefix(": "));
        if let Some(what) = what {
            writeln!(out, "  {}", shortened(what))?;
        }
        evidence(failure, out)?;
    }
    for other in alike[1..].iter().take(MOST_ALIKE) {
        let name = other.test.as_ref().map_or(&other.title, |test| &test.name);
        writeln!(out, "  {DIM}same cause:{DIM:#} {}", shortened(name))?;
    }
    if let Some(more @ 1..) = alike.len().checked_sub(1 + MOST_ALIKE) {
        writeln!(out, "  {DIM}and {more} more{DIM:#}")?;
    }
    if in_full { writeln!(out) } else { Ok(()) }
}

fn evidence(failure: &Failure, out: &mut impl Write) -> io::Result<()> {
    let width = failure
        .decisive
        .last()
        .map_or(0, |line| line.number.to_string().len());
    for line in &failure.decisive {
        writeln!(
            out,
            "  {DIM}{:>width$} |{DIM:#} {}",
            line.number,
            shortened(&line.text)
        )?;
    }
    if let Some(crash) = &failure.crash {
        let frames = Some(crash.frames[..crash.frames.len().min(3)].join(" < "));
        for (name, value) in [
            ("tool", &crash.tool),
            ("pass", &crash.pass),
            ("stack", &frames),
        ] {
            if let Some(value) = value.as_deref().filter(|value| !value.is_empty()) {
                writeln!(out, "  {DIM}{name}:{DIM:#} {}", shortened(value))?;
            }
        }
    }
    // A test's command is printed whole, to be run again. A compiler's fills the screen.
    if let Some(command) = failure
        .command
        .as_ref()
        .filter(|_| failure.kind == Kind::Test)
    {
        writeln!(out, "  {DIM}${DIM:#} {}", safe(command))?;
    }
    match failure.test.as_ref().and_then(|test| test.rerun.as_ref()) {
        Some(rerun) => writeln!(out, "  {DIM}run it:{DIM:#} {}", safe(rerun)),
        None => Ok(()),
    }
}

fn retried(all: &[Retried], out: &mut impl Write) -> io::Result<()> {
    for Retried {
        test,
        line,
        failure,
    } in all
    {
        let title = shortened(
            failure
                .as_ref()
                .map_or(&test.name, |failure| &failure.title),
        );
        writeln!(
            out,
            "{YELLOW}PASSED ON RETRY{YELLOW:#} {title}  {DIM}line {line}{DIM:#}"
        )?;
    }
    if all.is_empty() {
        Ok(())
    } else {
        writeln!(out)
    }
}

fn reproducer(reproducer: &Reproducer, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "{BOLD}Reproducer{BOLD:#}")?;
    for line in reproducer.input.iter().flat_map(|input| input.lines()) {
        writeln!(out, "  {}", safe(line))?;
    }
    if let Some(command) = &reproducer.command {
        writeln!(out, "  {DIM}${DIM:#} {}", safe(command))?;
    }
    writeln!(out)
}

fn summary(all: &[Parsed], out: &mut impl Write) -> io::Result<()> {
    let failures = || all.iter().flat_map(|parsed| &parsed.findings.failures);
    let count = |number: usize, noun: &str| {
        format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
    };
    let scope = if all.len() == 1 {
        String::new()
    } else {
        format!(" in {}", count(all.len(), "input"))
    };
    let mut kinds: BTreeMap<Kind, usize> = BTreeMap::new();
    for failure in failures() {
        *kinds.entry(failure.kind).or_default() += 1;
    }
    if kinds.is_empty() {
        return writeln!(out, "{GREEN}No failures found{GREEN:#}{scope}");
    }
    let mut causes: Vec<_> = failures().map(|failure| failure.cause).collect();
    let total = causes.len();
    causes.sort_unstable();
    causes.dedup();
    let kinds: Vec<_> = kinds
        .iter()
        .map(|(kind, number)| format!("{number} {}", kind.as_str()))
        .collect();
    write!(
        out,
        "{RED}{}{RED:#}{scope} ({})",
        count(total, "failure"),
        kinds.join(", ")
    )?;
    if causes.len() < total {
        write!(out, " with {}", count(causes.len(), "cause"))?;
    }
    writeln!(out)
}

/// A long line starts with the tool and ends with the message, and has paths in between.
fn shortened(text: &str) -> String {
    if text.len() <= WIDTH {
        return safe(text);
    }
    let head = &text[..text.floor_char_boundary(WIDTH / 3)];
    let tail = &text[text.ceil_char_boundary(text.len() - WIDTH * 2 / 3)..];
    safe(&format!("{head}…{tail}"))
}
