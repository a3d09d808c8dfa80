//! The Test Anything Protocol, bare or under Perl's `prove`.
//!
//! `prove` reports whole scripts, in any mode, so under it a failure is a script. Otherwise it is
//! one `not ok` line.

use std::collections::HashMap;

use botwatch_profile::Profile;

use super::results::{self, Part, Run, after_number};
use crate::draft::Draft;
use crate::format::{Format, Found};
use crate::landmark::{Landmark, start_of_output};
use crate::pattern::{capture, contains_any, regex, starts_with_any};
use crate::rerun;
use crate::text::Row;
use crate::{Kind, Status};

pub(super) const FORMAT: Format = Format {
    markers: &["not ok", "Failed test", "Dubious, ", "(Wstat", "Bail out!"],
    read,
    landmark: Some(landmark),
};

/// A line of TAP's or prove's own.
enum Line<'a> {
    /// `1..3`
    Plan,
    Ok,
    /// What follows `not ok`.
    NotOk(&'a str),
    /// `#   Failed test 'adds prices'`
    Diagnostic,
    /// `Dubious, test returned 2`, below what the script printed.
    Dubious,
    /// `t/cart.t (Wstat: 512 Tests: 3 Failed: 2)`
    Script(&'a str),
    /// `Result: FAIL`
    Totals,
}

fn line(text: &str) -> Option<Line<'_>> {
    let is_numbered = |rest: &str| {
        after_number(rest).is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\t', ':']))
    };
    if let Some(rest) = text.strip_prefix("not ok ") {
        let lower = rest.to_ascii_lowercase();
        let is_excused = contains_any(&lower, &["# todo", "#todo", "# skip"]);
        let line = if is_excused {
            Line::Ok
        } else {
            Line::NotOk(rest)
        };
        (is_numbered(rest) || rest.starts_with("- ")).then_some(line)
    } else if let Some(rest) = text.strip_prefix("ok ") {
        is_numbered(rest).then_some(Line::Ok)
    } else if let Some(rest) = text.strip_prefix("1..") {
        is_numbered(rest).then_some(Line::Plan)
    } else if let Some(rest) = text.strip_prefix('#') {
        rest.trim_start()
            .starts_with("Failed test")
            .then_some(Line::Diagnostic)
    } else if text.starts_with("Dubious, test returned") {
        Some(Line::Dubious)
    } else if text == "Result: FAIL" || text == "Result: PASS" {
        Some(Line::Totals)
    } else {
        let (script, _) = text.strip_suffix(')')?.split_once(" (Wstat: ")?;
        Some(Line::Script(script.trim_end()))
    }
}

fn landmark(text: &str) -> Option<Landmark> {
    Some(match line(text)? {
        Line::Plan | Line::Totals => Landmark::Routine,
        Line::Ok => Landmark::Passed,
        Line::NotOk(_) | Line::Dubious => Landmark::Verdict,
        Line::Diagnostic | Line::Script(_) => Landmark::Failure,
    })
}

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    if let Some(reason) = rows[at].text.strip_prefix("Bail out!") {
        let summary = format!("Tests stopped: {}", reason.trim());
        return Found::one(
            Draft::new(Kind::Test, &rows[at], results::identity(reason), &summary),
            at + 1,
        );
    }
    if matches!(line(rows[at].text)?, Line::Ok | Line::Plan | Line::Totals) {
        return None;
    }
    let run = Run::at(rows, at, |row| {
        Some(match line(row.text)? {
            Line::Totals => Part::Close,
            _ => Part::Middle,
        })
    })?;
    let scripts = scripts(rows, &run, profile);
    if !scripts.is_empty() {
        return run.found(rows, scripts);
    }
    let mut drafts = Vec::new();
    let mut last_indent = 0;
    for &own in &run.own {
        let head = &rows[own];
        if let Some(Line::NotOk(rest)) = line(head.text) {
            // A test fails because its subtests did, which are indented above it.
            let indent = head.full.len() - head.text.len();
            if indent >= std::mem::replace(&mut last_indent, indent) {
                drafts.push(case(rest, head, &rows[own + 1..run.limit], profile));
            }
        }
    }
    run.found(rows, drafts)
}

/// One `not ok` line, with the comments or the block of YAML below it.
fn case(rest: &str, head: &Row, below: &[Row], profile: &Profile) -> Draft {
    let description = after_number(rest)
        .unwrap_or(rest)
        .trim_start_matches([' ', '\t', '-', ':']);
    let description = description.split(" # ").next().unwrap_or(description);
    let name = match description {
        "" => format!("test {}", rest.trim()),
        _ => description.to_owned(),
    };
    let is_yaml = below.first().is_some_and(|row| row.text == "---");
    let is_note = |row: &&Row| match is_yaml {
        true => row.text != "..." && !matches!(line(row.text), Some(Line::Ok | Line::NotOk(_))),
        false => row.text.starts_with('#') && !row.text.contains("Looks like"),
    };
    let notes = &below[..below.iter().take(40).take_while(is_note).count()];
    // #   at t/cart.t line 3.        location: '/a/cart.js:5:3'        # (in test file a.bats, line 3)
    let place = regex!(
        r"\bat (\S+) line \d+|^(?:location|file): '?([^\s:']+)|in test file (\S+),|^at: .*\((\S+?):\d+"
    );
    let file = notes.iter().find_map(|row| capture(place, row.text));
    let test = results::in_file(results::test(&name, Status::Fail), file, profile);
    let key = notes
        .iter()
        .position(|row| starts_with_any(row.text, &["error:", "message:"]));
    let said = match key.filter(|_| is_yaml) {
        Some(key) if notes[key].text.ends_with(['|', '-', '>']) => &notes[key + 1..],
        Some(key) => &notes[key..=key],
        None => &notes[usize::from(is_yaml)..],
    };
    let is_message = |text: &&str| {
        !text.is_empty()
            && !starts_with_any(text, &["Failed test", "at ", "(in test file", "duration"])
    };
    let message = said
        .iter()
        .map(|row| row.text.trim_start_matches(['#', ' ']))
        .find(is_message);
    let draft = match message {
        Some(message) => results::saying(test, head, message),
        None => results::named(test, head),
    };
    draft
        .showing(said.iter().filter(|row| !row.is_blank()).take(4))
        .spanning(notes)
}

/// The scripts in prove's summary, each with the first complaint that names it.
fn scripts(rows: &[Row], run: &Run, profile: &Profile) -> Vec<Draft> {
    let from = run
        .own
        .first()
        .map_or(0, |first| start_of_output(rows, *first));
    let mut complaints = HashMap::new();
    for at in from..run.end {
        // #   at t/cart.t line 3.        no database at t/cart.t line 3.
        let place = rows[at]
            .text
            .rsplit_once(" line ")
            .and_then(|(before, _)| before.rsplit_once("at "));
        let is_below_name =
            place.is_some_and(|(before, _)| before.trim_matches(['#', ' ']).is_empty());
        let first = at - usize::from(is_below_name && at > 0);
        if let Some((_, script)) = place.filter(|_| !rows[first].text.contains("(TODO)")) {
            complaints.entry(script).or_insert(first);
        }
    }
    let explain = |(head, below): (&Row, &[Row])| {
        let Line::Script(script) = line(head.text)? else {
            return None;
        };
        let reasons = ["Failed test", "Non-zero", "Parse errors"];
        let reason = below
            .iter()
            .take(4)
            .rfind(|row| starts_with_any(row.text, &reasons));
        // The summary also lists a script in which a test marked TODO passed.
        if reason.is_none() && head.text.contains("(Wstat: 0 ") && head.text.ends_with("Failed: 0)")
        {
            return None;
        }
        let test = results::in_file(results::test(script, Status::Fail), Some(script), profile);
        let test = test.run_by(rerun::prove);
        Some(match complaints.get(script) {
            Some(&at) => {
                let notes = rows[at + 1..]
                    .iter()
                    .take(3)
                    .take_while(|row| row.text.starts_with("#  "));
                let message = rows[at].text.trim_start_matches(['#', ' ']);
                results::saying(test, head, message).showing(notes.chain([&rows[at]]))
            }
            None => results::named(test, head).showing(reason),
        })
    };
    run.sections(rows).filter_map(explain).collect()
}
