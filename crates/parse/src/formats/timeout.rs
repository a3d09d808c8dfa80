//! Buildbot's worker kills a step that stays silent or runs too long.

use botwatch_profile::Profile;

use crate::draft::Draft;
use crate::format::{Format, Found};
use crate::pattern::{named, regex};
use crate::text::Row;
use crate::{Kind, fingerprint};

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
    Found::one(draft, at + 1)
}
