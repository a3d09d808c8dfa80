//! rustc's errors, in its long and short forms.

use botwatch_profile::Profile;

use crate::draft::{Draft, Strength};
use crate::format::{Format, Found};
use crate::landmark::ends_output;
use crate::pattern::starts_with_any;
use crate::text::{Row, following};
use crate::{Kind, fingerprint, path};

pub(super) const FORMAT: Format = Format {
    markers: &["ror:", "ror[E"],
    read,
    landmark: None,
};

/// The file and message of `error[E0308]: text` above `--> a.rs:1:2`, or of `a.rs:1:2: error: text`.
fn error<'a>(rows: &[Row<'a>], at: usize) -> Option<(&'a str, &'a str)> {
    let text = rows[at].text;
    let (place, text) = match text.find(": error").filter(|_| !text.starts_with("error")) {
        Some(end) => (&text[..end], &text[end + 2..]),
        None => (
            following(rows, at).next()?.1.text.strip_prefix("--> ")?,
            text,
        ),
    };
    let (label, message) = text.split_once(": ")?;
    (label == "error" || label.starts_with("error[E")).then_some(())?;
    Some((&place[..place.find(".rs:")? + 3], message))
}

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let row = &rows[at];
    if starts_with_any(
        row.text,
        &["error: could not compile `", "error: Could not compile `"],
    ) {
        let name = row.text.split('`').nth(1)?;
        let draft = Draft::new(
            Kind::Compile,
            row,
            name.to_owned(),
            &format!("Building {name} failed"),
        );
        return Found::one(draft.with_strength(Strength::Symptom), at + 1);
    }
    let (file, message) = error(rows, at)?;
    let name = path::base_name(file);
    // The short form appends the label that the long form puts under the source.
    let gist = message.split(": ").next().unwrap_or(message);
    let identity = format!("{name} {}", fingerprint::message(gist));
    let is_quote = |row: &&Row| row.text.starts_with("--> ") || row.text.contains('|');
    let quote = rows[at + 1..].iter().take(4).take_while(is_quote);
    let draft = Draft::new(Kind::Compile, row, identity, &format!("{name}: {message}"))
        .in_file(Some(file), profile)
        .showing(quote.filter(|row| row.text != "|"));

    // As with C++, later errors in one file mostly follow from the first.
    let mut end = at + 1;
    for (next, row) in following(rows, at).take_while(|(_, row)| !ends_output(row)) {
        match error(rows, next) {
            Some((later, _)) if later == file => end = next + 1,
            None if !row.text.starts_with("error") => {}
            _ => break,
        }
    }
    Found::one(draft.covering(&rows[end - 1]), end)
}
