//! `meson test`, with `--print-errorlogs` and `--verbose`.

use botwatch_profile::Profile;

use super::results::{self, after_count, after_number};
use crate::Status;
use crate::format::{Format, Found};
use crate::landmark::{Landmark, OUTPUT_ABOVE, end_of_scope};
use crate::rerun;
use crate::text::Row;

pub(super) const FORMAT: Format = Format {
    markers: &["FAIL", "TIMEOUT", "ERROR ", "UNEXPECTEDP"],
    read,
    landmark: Some(landmark),
};

/// The name, meson's word and the rest of `2/7 cart:total   FAIL   0.01s   exit status 1`.
fn result(text: &str) -> Option<(&str, &str, &str)> {
    const WORDS: &[&str] = &[
        "OK",
        "FAIL",
        "TIMEOUT",
        "ERROR",
        "UNEXPECTEDPASS",
        "EXPECTEDFAIL",
        "SKIP",
        "INTERRUPT",
    ];
    let rest = after_count(text)?;
    if let Some(name) = rest.strip_suffix(" RUNNING") {
        return Some((name.trim(), "RUNNING", ""));
    }
    rest.match_indices(' ').find_map(|(at, _)| {
        let (word, after) = rest[at + 1..].split_once(' ')?;
        WORDS.contains(&word).then_some(())?;
        let fraction = after_number(after.trim_start())?.strip_prefix('.')?;
        let how = after_number(fraction)?.trim_start().strip_prefix('s')?;
        Some((rest[..at].trim(), word, how.trim_matches([' ', '(', ')'])))
    })
}

fn status(word: &str) -> Option<Status> {
    match word {
        "FAIL" => Some(Status::Fail),
        "ERROR" => Some(Status::Unresolved),
        "TIMEOUT" => Some(Status::Timeout),
        "UNEXPECTEDPASS" => Some(Status::UnexpectedPass),
        _ => None,
    }
}

fn landmark(text: &str) -> Option<Landmark> {
    // Under `--verbose` the last test's output can stand between its result and the totals.
    let is_totals = text
        .strip_prefix("Ok: ")
        .is_some_and(|count| after_number(count.trim()) == Some(""));
    if is_totals || text == "Summary of Failures:" {
        return Some(Landmark::Passed);
    }
    let (_, word, _) = result(text)?;
    Some(status(word).map_or(Landmark::Passed, |_| Landmark::Verdict))
}

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let (name, word, how) = result(rows[at].text)?;
    let test = results::test(name, status(word)?).run_by(rerun::meson);
    let is_own = |row: &Row| landmark(row.text).is_some();
    let end = end_of_scope(rows, at + 1, is_own);
    // With one job, `--verbose` shows the output as it comes, between RUNNING and the result.
    let running = (at.saturating_sub(OUTPUT_ABOVE)..at)
        .rfind(|&above| is_own(&rows[above]))
        .filter(|&above| result(rows[above].text) == Some((name, "RUNNING", "")));
    let around = running
        .map_or(&[][..], |running| &rows[running + 1..at])
        .iter()
        .chain(&rows[at + 1..end]);
    // meson sets this variable to a random number in the command that it shows.
    let is_command = |row: &Row| row.text.contains("MALLOC_PERTURB_=");
    let (command, output): (Vec<Row>, Vec<Row>) = around.partition(|row| is_command(row));
    let mut draft = results::explained(test, &rows[at], how, &output, profile);
    draft.command = command.first().map(|row| row.text.to_owned());
    draft.exit_code = how
        .strip_prefix("exit status ")
        .and_then(|code| code.parse().ok());
    Found::one(draft, end)
}
