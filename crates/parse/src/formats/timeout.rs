//! Buildbot's worker kills a step that stays silent or runs too long.

use botwatch_profile::Profile;

use super::results;
use crate::draft::Draft;
use crate::format::{Format, Found};
use crate::landmark::{OUTPUT_ABOVE, ends_scope};
use crate::pattern::{capture, named, regex, starts_with_any};
use crate::text::Row;
use crate::{Kind, Status, fingerprint};

pub(super) const FORMAT: Format = Format {
    markers: &["0 seconds ", "d timed out"],
    read,
    landmark: None,
};

fn read(rows: &[Row], at: usize, _: &Profile) -> Option<Found> {
    // command timed out: 1200 seconds without output running [b'ninja'], attempting to kill
    // A step's state and a mail's subject repeat it without the first words.
    let timed_out = regex!(
        r"(?:(?:^|timed out: |fail(?:ed|ure:) )(?<seconds>\d+) seconds (?<how>without output|elapsed)",
        r"(?: running (?<command>\[.*\]|.*)|,|$))",
    );
    let found = timed_out.captures(rows[at].text)?;
    let command = named(&found, "command").map(|list| {
        let words = list
            .split(", attempting")
            .next()
            .unwrap_or(list)
            .trim_matches(['[', ']']);
        let words = words
            .split(", ")
            .map(|word| word.strip_prefix("b'").unwrap_or(word));
        words
            .map(|word| word.trim_matches(['\'', '"', '`']))
            .collect::<Vec<_>>()
            .join(" ")
    });
    let limit = format!("{} seconds {}", &found["seconds"], &found["how"]);
    let summary = match &command {
        Some(command) => format!("Timed out after {limit}: {command}"),
        None => format!("Timed out after {limit}"),
    };
    // The number of jobs is the builder's choice.
    let words = command.iter().flat_map(|command| command.split(' '));
    let identity = words
        .filter(|word| !word.starts_with('-'))
        .map(fingerprint::message)
        .collect();
    let mut draft = Draft::new(Kind::Timeout, &rows[at], identity, &summary);
    draft.command = command;
    if let Some((name, row)) = running_test(rows, at, &found["how"] == "without output") {
        draft.test = Some(results::test(name, Status::Timeout));
        draft = draft.showing([row]);
    }
    Found::one(draft, at + 1)
}

/// The last test that started and did not end. A step that was not silent may only have been slow, and
/// which test it had reached is then chance, so only a runner's own word that a test is stuck counts.
fn running_test<'r, 'a>(
    rows: &'r [Row<'a>],
    at: usize,
    was_silent: bool,
) -> Option<(&'a str, &'r Row<'a>)> {
    let stuck = regex!(
        // regrtest        cargo test        nextest
        r"running(?: \(\d+\))?: (test[\w.]+) \(\d+ (?:min|hour)|^test (\S+) has been running for over|^SLOW \[.*\] .* (\S+)$",
    );
    let started = regex!(
        // googletest and go test        ctest        meson
        r"^(?:\[ RUN      \]|=== (?:RUN|CONT)) +(\S+)$|^Start +\d+: (.+)|^\d+/\d+ (.+?) +RUNNING$",
        // pytest        cargo test        unittest and trial
        r"|^(\S+\.py::[^\s\[]+(?:\[.*\])?)$|^test (\S+) \.\.\.$|^(\w+ \([\w.]+\)|\w+(?:\.\w+){2,}) \.\.\.$",
        // regrtest        DejaGnu        Maven        Gradle
        r"|\[ *\d+/\d+(?:/\d+)?\] (test[_.][\w.]+)$|^Running (?:\S*testsuite/)?(\S+\.exp) \.\.\.$",
        r"|^(?:\[INFO\] )?Running (\w+(?:\.[\w$]+)+)$|^(\S+ > .+) STARTED$",
    );
    let mut later: Vec<&str> = Vec::new();
    for above in (at.saturating_sub(OUTPUT_ABOVE)..at).rev() {
        let row = &rows[above];
        let is_run_over = starts_with_any(
            row.text,
            &["Tests run:", "Tests result", "Result: ", "Total duration"],
        ) || row.text.ends_with(" Summary ===");
        if rows[above + 1].after_gap || ends_scope(row) || is_run_over {
            break;
        }
        let name =
            capture(stuck, row.text).or_else(|| capture(started, row.text).filter(|_| was_silent));
        // A result repeats its test's name as a word of its own.
        let has_ended = |name: &str| {
            let [within, last] = [format!(" {name} "), format!(" {name}")];
            later.iter().any(|text| {
                text.contains(&within) || text.ends_with(&last) || text.starts_with(&within[1..])
            })
        };
        if let Some(name) = name.filter(|name| !has_ended(name)) {
            return Some((name, row));
        }
        later.push(row.text);
    }
    None
}
