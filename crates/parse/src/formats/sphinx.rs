//! Sphinx, whose warnings fail the documentation's build.

use botwatch_profile::Profile;

use crate::draft::{Draft, Strength};
use crate::format::{Format, Found};
use crate::pattern::{contains_any, named, regex};
use crate::text::{Role, Row, following, preceding};
use crate::{Kind, fingerprint, path};

pub(super) const FORMAT: Format = Format {
    markers: &["ror:", "ROR:", "as error"],
    read,
    landmark: None,
};

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let text = rows[at].text;
    if text.ends_with("treated as error:") || ["Extension error:", "Sphinx error:"].contains(&text)
    {
        let (next, row) = following(rows, at).next()?;
        let unplaced = || Draft::stating(Kind::Compile, row, row.text);
        return Found::one(
            message(row, profile)
                .unwrap_or_else(unplaced)
                .showing([&rows[at]]),
            next + 1,
        );
    }
    if text.starts_with("build finished with problems") {
        let warnings = preceding(rows, at).filter_map(|(_, row)| warning(row, profile));
        return Found::one(warnings.last()?, at + 1);
    }
    text.contains(": ERROR: ").then_some(())?;
    // Without `-W` Sphinx goes on after an error, and succeeds. ninja shows the output of a job that
    // succeeded right below its progress line.
    let went_on = |(_, row): (usize, &Row)| {
        row.role == Role::Routine || row.text.starts_with("build succeeded")
    };
    if preceding(rows, at)
        .chain(following(rows, at).take(40))
        .any(went_on)
    {
        return None;
    }
    Found::one(
        message(&rows[at], profile)?.with_strength(Strength::Aside),
        at + 1,
    )
}

/// Since version 8 Sphinx fails without saying which warning did it.
pub(super) fn first_warning(output: &[Row], profile: &Profile) -> Option<Draft> {
    let errors = output.iter().filter(|row| row.text.contains(": ERROR: "));
    errors.chain(output).find_map(|row| warning(row, profile))
}

fn warning(row: &Row, profile: &Profile) -> Option<Draft> {
    contains_any(row.text, &[": WARNING: ", ": ERROR: ", ": CRITICAL: "])
        .then(|| message(row, profile))?
}

fn message(row: &Row, profile: &Profile) -> Option<Draft> {
    // docs/A.rst:19:Title underline too short.        docs/A.md:: WARNING: undefined label
    let placed = regex!(
        r"(?<file>\S+\.(?:rst|md|txt|td|py|inc)):(?:\d*:)? ?",
        r"(?:(?:WARNING|ERROR|CRITICAL): )?(?<text>.+)",
    );
    let found = placed.captures(row.text)?;
    let (file, text) = (named(&found, "file")?, named(&found, "text")?);
    let name = path::base_name(file);
    // Only newer versions end with the warning's category.
    let identity = format!("{name} {}", fingerprint::message(text.split(" [").next()?));
    let mut draft = Draft::new(Kind::Compile, row, identity, &format!("{name}: {text}"));
    draft.file = Some(path::in_repository(file, profile));
    Some(draft)
}
