//! The comment of LLVM's premerge checks, which has a `<details>` block for each failed test.

use botwatch_profile::Profile;

use super::test_output;
use crate::format::{Format, Found};
use crate::text::{Row, following};
use crate::{Status, Test};

pub(super) const FORMAT: Format = Format {
    markers: &["<summary>"],
    read,
    landmark: None,
};

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let (_, summary) = rows[at].text.split_once("<summary>")?;
    let summary = summary.strip_suffix("</summary>")?;
    let summary = summary.trim_end_matches("(Likely Already Failing)").trim();
    // A build error's summary is a target, whose first dot comes after its directories.
    let (suite, path) = summary.split_once('.')?;
    let is_test = !suite.contains('/')
        && suite.split(' ').count() <= 3
        && path.contains('/')
        && !path.split('/').next()?.contains([' ', '.']);
    let (fence, _) = following(rows, at)
        .next()
        .filter(|(_, row)| is_test && row.is_fence())?;
    let is_over = |row: &Row| (row.is_fence() && !row.piped) || row.after_gap;
    let length = rows[fence + 1..].iter().position(is_over);
    let output = &rows[fence + 1..length.map_or(rows.len(), |length| fence + 1 + length)];
    if output
        .first()
        .is_some_and(|row| row.text.starts_with("FAILED: "))
    {
        return None;
    }

    let test = Test::new(&lit_name(suite, path, output), Status::Fail, profile);
    let end = fence + 1 + output.len();
    let drafts = test_output::explain(&rows[at], Some(test), output, profile);
    let drafts = drafts
        .into_iter()
        .map(|draft| draft.spanning(&rows[at..end]));
    Some(Found {
        drafts: drafts.collect(),
        end,
    })
}

/// Undoes lit's JUnit names, in which a suite's dots are `-` and a directory's are `_`.
pub(super) fn lit_name(suite: &str, path: &str, output: &[Row]) -> String {
    // A test at the top of its suite has the suite's name for a directory.
    let top = path
        .strip_prefix(suite)
        .and_then(|rest| rest.strip_prefix('/'));
    let path = top.filter(|name| !name.contains('/')).unwrap_or(path);
    let parts: Vec<_> = path
        .split('/')
        .map(|part| if part == "_" { "." } else { part })
        .collect();
    let path = parts.join("/").replace("_exe/", ".exe/");
    // Only the test's commands show which `_` was a dot.
    let flattened = |text: &str| text.replace('\\', "/").replace('.', "_");
    let wanted = flattened(&path);
    let printed = output.iter().take(40).find_map(|row| {
        let start = flattened(row.text).find(&wanted)?;
        Some(row.text[start..start + wanted.len()].replace('\\', "/"))
    });
    format!(
        "{} :: {}",
        suite.replace("-cfg-in", ".cfg.in"),
        printed.unwrap_or(path)
    )
}
