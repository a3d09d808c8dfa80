//! Buildbot's worker kills a step that stays silent or runs too long.

use botwatch_profile::Profile;

use super::{pytest, results, unittest};
use crate::draft::{Draft, Strength};
use crate::format::{Format, Found};
use crate::landmark::{OUTPUT_ABOVE, ends_scope};
use crate::pattern::{capture, named, regex, starts_with_any};
use crate::text::{Row, following};
use crate::{Kind, Status, Test, fingerprint, rerun};

pub(super) const FORMAT: Format = Format {
    markers: &["0 seconds ", "d timed out"],
    read,
    landmark: None,
};

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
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
    let output = last_output(rows, at);
    match running_test(&output, &found["how"] == "without output", profile) {
        Some((test, row)) => {
            let status = Status::Timeout;
            draft.test = Some(Test { status, ..test });
            draft = draft.showing([row]);
        }
        // One command can hang for any number of reasons.
        None => draft.strength = Strength::Weak,
    }
    Found::one(draft, at + 1)
}

/// What the step's last run of tests printed before it was killed, latest first.
fn last_output<'r, 'a>(rows: &'r [Row<'a>], at: usize) -> Vec<&'r Row<'a>> {
    // Buildbot holds a line back until it ends, so an unfinished one stands below Buildbot's own last line.
    let below = following(rows, at).map(|(_, row)| row).take(8);
    let unfinished = below
        .skip_while(|row| !row.text.starts_with("elapsedTime="))
        .nth(1);
    let is_run_over = |row: &Row| {
        let totals = ["Tests run:", "Tests result", "Result: ", "Total duration"];
        starts_with_any(row.text, &totals)
            || row.text.ends_with(" Summary ===")
            || regex!(r"^Ran \d+ tests? in |^=+ \d+ \w+.* in \d.* =+$").is_match(row.text)
    };
    let above = (at.saturating_sub(OUTPUT_ABOVE)..at)
        .rev()
        .take_while(|&above| !rows[above + 1].after_gap)
        .map(|above| &rows[above])
        .take_while(|row| !ends_scope(row) && !is_run_over(row));
    unfinished.into_iter().chain(above).collect()
}

/// The last test that started and did not end. A step that was not silent may only have been slow, and
/// which test it had reached is then chance, so only a runner's own word that a test is stuck counts.
fn running_test<'r, 'a>(
    output: &[&'r Row<'a>],
    was_silent: bool,
    profile: &Profile,
) -> Option<(Test, &'r Row<'a>)> {
    let stuck = regex!(
        // regrtest        cargo test        nextest
        r"running(?: \(\d+\))?: (test[\w.]+) \(\d+ (?:min|hour)|^test (\S+) has been running for over|^SLOW \[.*\] .* (\S+)$",
    );
    // These runners print a name, then whatever the test prints, and then a result without the name.
    let result = regex!(
        r"(?:PASSED|FAILED|SKIPPED|XFAIL|XPASS|RERUN|(?:^| )(?:ok|FAIL|ERROR|\[[A-Z!?]+\]))",
        r"(?: \(.*\))?(?: +\[[ \d/%]+\])?$",
        r"|(?:^|\.\.\. )(?:skipped |ignored|expected failure|unexpected success)",
    );
    let mut has_result = false;
    output.iter().enumerate().find_map(|(at, &row)| {
        has_result |= result.is_match(row.text);
        let started = || {
            let unanswered = || awaiting_result(&output[at..], profile).filter(|_| !has_result);
            announced(row.text).or_else(unanswered)
        };
        let test = (capture(stuck, row.text).map(test)).or_else(|| was_silent.then(started)?)?;
        // Any other result repeats its test's name as a word of its own.
        let word = format!(" {} ", test.name);
        let has_ended = |later: &&Row| format!(" {} ", later.text).contains(&word);
        (!output[..at].iter().any(has_ended)).then_some((test, row))
    })
}

fn test(name: &str) -> Test {
    results::test(name, Status::Timeout)
}

/// The test whose start a runner announces on a line of its own.
fn announced(text: &str) -> Option<Test> {
    let started = regex!(
        // ctest        meson        go test        googletest
        r"^Start +\d+: (?<ctest>.+)|^\d+/\d+ (?<meson>.+?) +RUNNING$|^=== (?:RUN|CONT) +(?<go>\S+)$|^\[ RUN      \] +(\S+)$",
        // regrtest        DejaGnu        Maven        Gradle
        r"|\[ *\d+/\d+(?:/\d+)?\] (?<regrtest>test[_.][\w.]+)$|^Running (?:\S*testsuite/)?(\S+\.exp) \.\.\.$",
        r"|^(?:\[INFO\] )?Running (\w+(?:\.[\w$]+)+)$|^(\S+ > .+) STARTED$",
    );
    let groups = started.captures(text)?;
    let runner = (started.capture_names().flatten()).find(|it| groups.name(it).is_some());
    Some(test(capture(started, text)?).run_by(|test| match runner? {
        "ctest" => rerun::ctest(test),
        "meson" => rerun::meson(test),
        "go" => rerun::go(None, &test.name),
        _ => rerun::regrtest(&test.name, test),
    }))
}

/// The test that the first row names, for a runner that leaves the line open for the result. The rows above it follow.
fn awaiting_result(rows: &[&Row], profile: &Profile) -> Option<Test> {
    let text = rows[0].text;
    if let Some(name) = capture(regex!(r"^(\S+\.py::[^\s\[]+(?:\[.*?\])?)(?: |$)"), text) {
        return Some(pytest::test(name, profile));
    }
    // A test's docstring stands on the next line, and takes the dots with it.
    if let Some(name) = capture(regex!(r"^(test\w* \([\w.]+\))(?: \.\.\.|$)"), text) {
        return Some(unittest::test(name, Status::Timeout));
    }
    if let Some(name) = capture(regex!(r"^test (\S+) \.\.\."), text) {
        return Some(test(name).run_by(rerun::cargo));
    }
    let name = match capture(regex!(r"^(\w+(?:\.\w+){2,}) \.\.\."), text) {
        Some(name) => name.to_owned(),
        None => name_in_tree(capture(regex!(r"^(test\w*) \.\.\."), text)?, rows)?,
    };
    Some(test(&name).run_by(rerun::trial))
}

/// trial's tree has a method under its class, and the class under its module, each indented by two more spaces.
fn name_in_tree(method: &str, rows: &[&Row]) -> Option<String> {
    let is_at = |row: &Row, levels_up: usize| {
        row.indent() + 2 * levels_up == rows[0].indent() && regex!(r"^[\w.]+$").is_match(row.text)
    };
    let class = rows.iter().find(|row| is_at(row, 1))?;
    let mut pairs = rows.windows(2);
    let module = pairs.find(|pair| is_at(pair[0], 1) && is_at(pair[1], 2))?[1];
    Some(format!("{}.{}.{method}", module.text, class.text))
}
