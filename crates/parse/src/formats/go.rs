//! `go test`, plain or verbose, and the packages that it could not build.

use std::collections::HashSet;

use botwatch_profile::Profile;

use super::results::{self, Part, Run, after_number};
use super::tools::read_output;
use crate::draft::{Draft, Strength};
use crate::format::{Format, Found};
use crate::landmark::{Landmark, OUTPUT_ABOVE, ends_scope};
use crate::pattern::starts_with_any;
use crate::rerun;
use crate::text::Row;
use crate::{Kind, Status, Test, fingerprint, path};

pub(super) const FORMAT: Format = Format {
    markers: &["FAIL", "panic: ", "est]", "ndefined"],
    read,
    landmark: Some(landmark),
};

/// A line of go's own.
enum Line<'a> {
    /// `=== RUN   TestTotal`: under `-v`, the test whose output follows.
    Speaker(&'a str),
    /// `--- PASS: TestTotal (0.00s)`, or the same for a package.
    Passed,
    /// `--- FAIL: TestTotal (0.00s)`
    Failed(&'a str),
    /// `panic: test timed out after 10m0s`
    TimedOut,
    /// `FAIL example.org/cart 0.01s`, and whether it was built.
    Package(&'a str, bool),
    /// `FAIL`
    End,
}

fn line(text: &str) -> Option<Line<'_>> {
    if let Some(rest) = text.strip_prefix("=== ") {
        let (word, name) = rest.split_once(' ')?;
        ["RUN", "CONT", "NAME", "PAUSE"]
            .contains(&word)
            .then(|| Line::Speaker(name.trim()))
    } else if let Some(rest) = text.strip_prefix("--- ") {
        match rest.split_once(": ")? {
            ("PASS" | "SKIP", _) => Some(Line::Passed),
            ("FAIL", name) => Some(Line::Failed(name.split(' ').next()?)),
            _ => None,
        }
    } else if let Some(rest) = text.strip_prefix("FAIL") {
        if rest.is_empty() {
            return Some(Line::End);
        }
        let (package, how) = package(rest)?;
        Some(Line::Package(package, !how.ends_with(" failed]")))
    } else if let Some(rest) = text.strip_prefix("ok") {
        package(rest).map(|_| Line::Passed)
    } else {
        text.starts_with("panic: test timed out")
            .then_some(Line::TimedOut)
    }
}

/// Splits the rest of a package's result, ` example.org/cart 0.01s`.
fn package(rest: &str) -> Option<(&str, &str)> {
    let (package, how) = rest
        .strip_prefix([' ', '\t'])?
        .trim_start()
        .split_once([' ', '\t'])?;
    let how = how.trim_start();
    let is_time = after_number(how)
        .and_then(|rest| after_number(rest.strip_prefix('.')?))
        .is_some_and(|rest| rest.starts_with('s'));
    (is_time || starts_with_any(how, &["(cached)", "[build failed]", "[setup failed]"]))
        .then_some((package, how))
}

fn landmark(text: &str) -> Option<Landmark> {
    Some(match line(text)? {
        Line::Speaker(_) => Landmark::Routine,
        Line::Passed => Landmark::Passed,
        Line::Failed(_) | Line::Package(_, false) | Line::TimedOut => Landmark::Verdict,
        // A package can fail without a test, as by a panic, which is then a failure of its own.
        Line::Package(_, true) => Landmark::Note,
        Line::End => return None,
    })
}

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    match line(rows[at].text) {
        Some(Line::Failed(_) | Line::TimedOut) => tests(rows, at, profile),
        Some(Line::Package(package, false)) => {
            Found::one(unbuilt(package, rows, at, profile), at + 1)
        }
        Some(_) => None,
        None if rows[at].text.starts_with("# ") => {
            Found::one(compile_error(rows, at + 1, profile)?, at + 2)
        }
        None => Found::one(compile_error(rows, at, profile)?, at + 1),
    }
}

/// The failed tests of one package.
fn tests(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let run = Run::at(rows, at, |row| {
        Some(match line(row.text)? {
            Line::Package(..) => Part::Close,
            _ => Part::Middle,
        })
    })?;
    let package = match line(rows[run.end - 1].text) {
        Some(Line::Package(package, true)) => Some(package),
        _ => None,
    };
    let test = |name: &str, status| Test {
        // Many packages have a test of one name.
        id: results::id(&package.map_or(name.to_owned(), |package| format!("{package}.{name}"))),
        rerun: name
            .starts_with(char::is_uppercase)
            .then(|| rerun::go(package, name))
            .flatten(),
        ..results::test(name, status)
    };
    let mut drafts = Vec::new();
    let mut parents = HashSet::new();
    for (&at, (head, below)) in run.own.iter().zip(run.sections(rows)) {
        match line(head.text) {
            Some(Line::Failed(name)) => {
                parents.extend(name.match_indices('/').map(|(slash, _)| &name[..slash]));
                let mut output = output_above(name, rows, at);
                output.extend(below);
                drafts.push(explain(test(name, Status::Fail), head, &output, profile));
            }
            Some(Line::TimedOut) => {
                let name = running(below).or(package).unwrap_or("go test");
                drafts.push(results::named(test(name, Status::Timeout), head).spanning(below));
            }
            Some(Line::Package(package, false)) => drafts.push(unbuilt(package, rows, at, profile)),
            _ => {}
        }
    }
    // A test fails with its subtests.
    let is_parent = |draft: &Draft| {
        draft
            .test
            .as_ref()
            .is_some_and(|test| parents.contains(&*test.name))
    };
    drafts.retain(|draft| draft.crash.is_some() || !is_parent(draft));
    run.found(rows, drafts)
}

/// Under `-v` a test's output comes as it is printed, among that of the tests that run beside it.
fn output_above<'a>(name: &str, rows: &[Row<'a>], at: usize) -> Vec<Row<'a>> {
    let (mut output, mut section) = (Vec::new(), Vec::new());
    let mut is_adjacent = true;
    for above in (at.saturating_sub(OUTPUT_ABOVE)..at).rev() {
        let row = &rows[above];
        if rows[above + 1].after_gap || ends_scope(row) {
            break;
        }
        let Some(line) = line(row.text) else {
            section.push(*row);
            continue;
        };
        if matches!(line, Line::Speaker(speaker) if speaker == name) {
            output.append(&mut section);
        }
        section.clear();
        is_adjacent = false;
    }
    // The test printed so much that its start is out of reach.
    if is_adjacent && section.len() == OUTPUT_ABOVE {
        output = section;
    }
    output.reverse();
    output
}

/// The file and the message in `cart_test.go:4: total = 4, want 3`.
fn logged<'a>(row: &Row<'a>) -> Option<(&'a str, &'a str)> {
    let (stem, rest) = row.text.split_once(".go:")?;
    let message = after_number(rest)?.strip_prefix(':')?;
    (!stem.contains(' ')).then(|| (&row.text[..stem.len() + 3], message.trim()))
}

fn explain(test: Test, head: &Row, output: &[Row], profile: &Profile) -> Draft {
    let files = output
        .iter()
        .filter_map(|row| Some(&row.text[..row.text.find("_test.go:")? + 8]));
    let file = files
        .filter_map(|text| text.split_whitespace().last())
        .next_back();
    let test = results::in_file(test, file, profile);
    let dies = |row: &Row| starts_with_any(row.text, &["panic: ", "fatal error: "]);
    if let Some(panic) = output.iter().position(dies)
        && read_output(&output[panic..], profile)
            .iter()
            .any(|draft| draft.crash.is_some())
    {
        return results::explained(test, head, "", &output[panic..], profile);
    }
    // testify puts a table below the place. Otherwise `t.Log` and `t.Error` look alike, and a test
    // logs before it fails.
    let testify = output.iter().position(|row| row.text.starts_with("Error:"));
    let at = testify.or_else(|| output.iter().rposition(|row| logged(row).is_some()));
    let Some(at) = at else {
        return results::named(test, head).showing(results::last_words(output));
    };
    let said = || output[at..].iter().filter(|row| !row.is_blank());
    let mut texts = said().map(|row| logged(row).map_or(row.text, |(_, message)| message));
    let message = texts.find(|text| !text.is_empty()).unwrap_or("failed");
    let message = message.trim_start_matches("Error:").trim();
    results::saying(test, head, message)
        .showing(said().take(5))
        .spanning(output)
}

/// The test that was running when time ran out: listed since Go 1.20, and else only on a stack.
fn running<'a>(dump: &[Row<'a>]) -> Option<&'a str> {
    if dump.first()?.text == "running tests:" {
        return dump.get(1)?.text.split(' ').next();
    }
    // example.org/cart.TestSlow(0x0?)
    dump.iter().find_map(|row| {
        let call = &row.text[row.text.find(".Test")? + 1..];
        call.split(['(', '.'])
            .next()
            .filter(|name| *name != "TestMain")
    })
}

/// A package's first compile error, which stands below `# example.org/cart`.
fn compile_error(rows: &[Row], at: usize, profile: &Profile) -> Option<Draft> {
    let row = rows.get(at)?;
    rows[..at]
        .last()
        .filter(|above| above.text.starts_with("# "))?;
    let (file, message) = logged(row)?;
    let message = after_number(message)
        .and_then(|rest| rest.strip_prefix(": "))
        .unwrap_or(message);
    let name = path::base_name(file);
    let identity = format!("{name} {}", fingerprint::message(message));
    let draft = Draft::new(Kind::Compile, row, identity, &format!("{name}: {message}"));
    Some(draft.in_file(Some(file), profile))
}

fn unbuilt(package: &str, rows: &[Row], at: usize, profile: &Profile) -> Draft {
    let is_heading = |row: &Row| {
        row.text
            .strip_prefix("# ")
            .and_then(|rest| rest.split(' ').next())
            == Some(package)
    };
    let heading = (at.saturating_sub(OUTPUT_ABOVE)..at).rfind(|&above| is_heading(&rows[above]));
    heading
        .and_then(|heading| compile_error(rows, heading + 1, profile))
        .unwrap_or_else(|| {
            let summary = format!("Building {package} failed");
            Draft::new(Kind::Compile, &rows[at], package.to_owned(), &summary)
                .with_strength(Strength::Symptom)
        })
}
