//! CMake's errors, and the build tools' complaints about what it generated.

use botwatch_profile::Profile;

use super::infra;
use crate::draft::{Draft, Strength};
use crate::format::{Format, Found};
use crate::landmark::ends_output;
use crate::particular::{is_particular, names};
use crate::pattern::{capture, contains_any, regex, starts_with_any};
use crate::text::{Role, Row, following, preceding};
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
    let complaint = regex!(r"^ninja: error: (.+)|^g?make\S*: \*\*\* (No rule to .+)");
    let message = capture(complaint, row.text)?;
    // Which target needs a missing file depends on the builder's configuration.
    let identity = fingerprint::message(message.split(", ").next()?);
    let draft = Draft::new(Kind::Configure, row, identity, message);
    Found::one(draft.identified_by(message), at + 1)
}

fn error(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let row = &rows[at];
    let is_message = |row: &Row| {
        row.role != Role::Routine
            && !ends_output(row)
            && !row.is_fence()
            && !starts_with_any(
                row.text,
                &[
                    "Call Stack",
                    "CMake Error",
                    "CMake Warning",
                    "CMake Generate",
                    "-- ",
                ],
            )
    };
    let inline = row.text.strip_prefix("CMake Error: ");
    let length = match inline {
        Some(text) if text.ends_with("NOTFOUND.") => 2,
        Some(_) => 0,
        None => 4,
    };
    let below = following(rows, at).take(length);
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
    // A stock sentence leaves the subject to its later words, or to the check that failed just before.
    let is_failed_check = |row: &&Row| {
        row.text.starts_with("-- ") && contains_any(row.text, &["not found", "No package"])
    };
    // A command starts its messages with its own name, which says nothing of the fault.
    let command = capture(regex!(r"\((\w+)\):$"), row.text).unwrap_or_default();
    let [said, said_first] = [&text, &opening].map(|it| it.strip_prefix(command).unwrap_or(it));
    let above = preceding(rows, at).next().map(|(_, row)| row);
    let check = above
        .filter(is_failed_check)
        .filter(|_| !is_particular(said));
    let subject = names(check.map_or(said, |row| row.text)).next();
    let (identity, summary) = match subject.filter(|_| !is_particular(said_first)) {
        Some(subject) if check.is_some() => {
            (format!("{opening} {subject}"), format!("{text}: {subject}"))
        }
        Some(subject) => (format!("{opening} {subject}"), text.clone()),
        None => (opening.clone(), text.clone()),
    };
    let identity = format!("{name} {}", fingerprint::message(&identity));
    let mut draft =
        Draft::new(Kind::Configure, row, identity, &format!("CMake: {summary}")).showing(check);
    // One command's later errors follow from its first, which CMake may have printed without a place.
    let is_later = inline.is_none()
        && (preceding(rows, at).any(|(_, earlier)| earlier.text == row.text)
            || subject.is_none() && above.is_some_and(|it| it.text.starts_with("CMake Error: ")));
    // FetchContent says this after the error of the build that it ran.
    if is_later || text.contains(" step for ") && text.contains(" failed: ") {
        draft.strength = Strength::Symptom;
    } else if subject.is_none() {
        draft.strength = Strength::Weak;
    }
    draft.file = file.map(|file| path::in_repository(file, profile));
    let end = message.last().map_or(at, |(index, _)| *index) + 1;
    Found::one(draft.showing(message.iter().map(|(_, row)| *row)), end)
}
