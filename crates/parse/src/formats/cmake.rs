//! CMake's errors, and the build tools' complaints about what it generated.

use botwatch_profile::Profile;

use super::infra;
use crate::draft::{Draft, Strength};
use crate::format::{Format, Found};
use crate::landmark::ends_output;
use crate::pattern::{capture, regex, starts_with_any};
use crate::text::{Role, Row, following};
use crate::{Kind, fingerprint, path};

pub(super) const FORMAT: Format = Format {
    markers: &["ror:", "e Error", "No rule to", "errors occurred"],
    read,
    landmark: None,
};

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let row = &rows[at];
    if row.text.starts_with("CMake Error") {
        return error(rows, at, profile);
    }
    let is_echo = starts_with_any(
        row.text,
        &["-- Configuring incomplete", "ninja: error: rebuilding"],
    );
    if is_echo {
        let draft = Draft::new(Kind::Configure, row, String::new(), "CMake failed");
        return Found::one(draft.with_strength(Strength::Symptom), at + 1);
    }
    let complaint = regex!(r"^(?:ninja|configure): error: (.+)|^g?make\S*: \*\*\* (No rule to .+)");
    let message = capture(complaint, row.text)?;
    // Which target needs a missing file depends on the builder's configuration.
    let identity = fingerprint::message(message.split(", ").next()?);
    Found::one(Draft::new(Kind::Configure, row, identity, message), at + 1)
}

fn error(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let row = &rows[at];
    let is_message = |row: &Row| {
        row.role != Role::Routine
            && !ends_output(row)
            && !row.is_fence()
            && !starts_with_any(
                row.text,
                &["Call Stack", "CMake Error", "CMake Warning", "-- "],
            )
    };
    let inline = row.text.strip_prefix("CMake Error: ");
    let below = following(rows, at).take(if inline.is_some() { 0 } else { 4 });
    let message: Vec<_> = below.take_while(|(_, row)| is_message(row)).collect();
    if message
        .iter()
        .any(|(index, _)| (infra::FORMAT.read)(rows, *index, profile).is_some())
    {
        return None;
    }
    let words: Vec<_> = inline
        .into_iter()
        .chain(message.iter().map(|(_, row)| row.text))
        .collect();
    let text = words.join(" ");
    // CMake wraps its message where the paths in it dictate, so only the first words are certain.
    let opening = text
        .split_whitespace()
        .take(10)
        .collect::<Vec<_>>()
        .join(" ");

    // CMake Error at cmake/modules/AddLLVM.cmake:93 (list):
    let file = capture(
        regex!(r"^CMake Error (?:at|in) (.+?)(?::\d+.*|:)$"),
        row.text,
    );
    let name = file.map(path::base_name).unwrap_or_default();
    let identity = format!("{name} {}", fingerprint::message(&opening));
    let mut draft = Draft::new(Kind::Configure, row, identity, &format!("CMake: {text}"));
    draft.file = file.map(|file| path::in_repository(file, profile));
    let end = message.last().map_or(at, |(index, _)| *index) + 1;
    Found::one(draft.showing(message.iter().map(|(_, row)| *row)), end)
}
