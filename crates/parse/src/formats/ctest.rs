//! CMake's ctest, with `--output-on-failure`, `--verbose` and `--repeat`.

use std::collections::HashMap;

use botwatch_profile::Profile;

use super::results::{self, Part, Results, Run, after_count, after_number};
use crate::Status;
use crate::format::{Format, Found};
use crate::landmark::Landmark;
use crate::rerun;
use crate::text::Row;

pub(super) const FORMAT: Format = Format {
    markers: &[
        "Test project",
        "***F",
        "***E",
        "***T",
        "***N",
        "  Test #",
        "  Test  ",
        "% tests p",
        "FAIL",
    ],
    read,
    landmark: Some(landmark),
};

const LIST: &str = "The following tests FAILED:";

/// A line of ctest's own.
enum Line<'a> {
    Project,
    /// `Start 2: cart.total`
    Start(&'a str),
    /// `2/7 Test #2: cart.total ......***Failed    0.00 sec`
    Result {
        number: &'a str,
        name: &'a str,
        how: &'a str,
        /// Only a test's first attempt has a count before it.
        is_repeat: bool,
    },
    /// `50% tests passed, 1 tests failed out of 2`
    Totals,
}

fn line(text: &str) -> Option<Line<'_>> {
    if let Some(rest) = text.strip_prefix("Start ") {
        let number = rest.trim_start().split_once(": ")?.0;
        return (after_number(number) == Some("")).then_some(Line::Start(number));
    }
    if text.starts_with("Test project ") {
        return Some(Line::Project);
    }
    let Some(timed) = text.strip_suffix(" sec") else {
        return after_number(text)?
            .starts_with("% tests passed")
            .then_some(Line::Totals);
    };
    let counted = after_count(timed);
    let rest = counted.unwrap_or(timed);
    let rest = (rest.strip_prefix("Test ")).or_else(|| rest.strip_prefix("MemCheck "))?;
    let (number, rest) = rest.trim_start().strip_prefix('#')?.split_once(": ")?;
    let (name, rest) = rest.split_once(" ..")?;
    let how = rest.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    Some(Line::Result {
        number,
        name,
        how: how.trim_matches(['.', '*', ' ']),
        is_repeat: counted.is_none(),
    })
}

/// The status for ctest's word, or `None` if that fails nothing.
fn status(how: &str) -> Option<Status> {
    match how {
        "Passed" | "Skipped" | "Not Run (Disabled)" | "Disabled" => None,
        "Timeout" => Some(Status::Timeout),
        "Not Run" => Some(Status::Unresolved),
        _ => Some(Status::Fail),
    }
}

/// The name and ctest's word in `2 - cart.total (Failed)`, which labels may follow.
fn entry(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = after_number(text)?.strip_prefix(" - ")?.rsplit_once(" (")?;
    Some((name, rest.split_once(')')?.0))
}

fn landmark(text: &str) -> Option<Landmark> {
    if text == LIST {
        return Some(Landmark::List(|line| line.contains(" - ")));
    }
    Some(match line(text)? {
        Line::Start(_) => Landmark::Routine,
        Line::Result { how, .. } if status(how).is_some() => Landmark::Verdict,
        Line::Result {
            is_repeat: false, ..
        } => Landmark::Passed,
        Line::Result { .. } | Line::Project | Line::Totals => Landmark::Note,
    })
}

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    if rows[at].text == LIST {
        let listed = |row: &Row| {
            let (name, how) = entry(row.text)?;
            Some(results::explained(
                results::test(name, status(how)?).run_by(rerun::ctest),
                row,
                how,
                &[],
                profile,
            ))
        };
        let drafts: Vec<_> = rows[at + 1..].iter().map_while(listed).collect();
        let end = at + 1 + drafts.len();
        return Some(Found { drafts, end });
    }
    let run = Run::at(rows, at, |row| {
        Some(match line(row.text)? {
            Line::Project => Part::Start,
            Line::Totals => Part::Close,
            _ => Part::Middle,
        })
    })?;
    let mut results = Results::default();
    // Under `--verbose`, output comes before the result, and each line has its test's number.
    let mut numbered: HashMap<&str, Vec<Row>> = HashMap::new();
    let mut is_verbose = false;
    for (head, below) in run.sections(rows) {
        match line(head.text) {
            Some(Line::Start(number)) => drop(numbered.remove(number)),
            Some(Line::Result {
                number, name, how, ..
            }) => {
                let above = numbered.remove(number).unwrap_or_default();
                match status(how) {
                    Some(status) => {
                        let output = if is_verbose { &above } else { below };
                        let how = how.replace("***Exception:", "").replace("Exception: ", "");
                        let how = if how == "Failed" { "" } else { &how };
                        results.add(results::explained(
                            results::test(name, status).run_by(rerun::ctest),
                            head,
                            how,
                            output,
                            profile,
                        ));
                    }
                    None if how == "Passed" => results.passed(name),
                    None => {}
                }
            }
            _ => {}
        }
        for (number, row) in below.iter().filter_map(without_number) {
            let preamble = [
                "Test command:",
                "Working Directory:",
                "Test timeout computed",
            ];
            if preamble.iter().any(|start| row.text.starts_with(start)) {
                is_verbose = true;
            } else {
                numbered.entry(number).or_default().push(row);
            }
        }
    }
    run.found(rows, results.drafts)
}

/// Splits `2: text`. The number may have been taken for a prefix of the log's already.
fn without_number<'a>(row: &Row<'a>) -> Option<(&'a str, Row<'a>)> {
    let label = row.label.trim().strip_suffix(':');
    if let Some(number) = label.filter(|label| after_number(label) == Some("")) {
        return Some((number, *row));
    }
    let rest = after_number(row.text)?;
    let full = rest.strip_prefix(": ")?;
    let number = &row.text[..row.text.len() - rest.len()];
    let text = full.trim_start();
    Some((number, Row { full, text, ..*row }))
}
