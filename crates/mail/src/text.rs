//! Makes strangers' strings fit to store.

use std::borrow::Cow;

const MAX_NAME_CHARS: usize = 200;
const MAX_SUBJECT_CHARS: usize = 500;

/// A regex that is compiled on first use.
macro_rules! regex {
    ($pattern:expr) => {{
        static REGEX: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($pattern).expect("a valid pattern"));
        &*REGEX
    }};
}
pub(crate) use regex;

/// Drops NULs and turns CRLF into LF.
pub fn clean(text: Cow<'_, str>) -> Cow<'_, str> {
    if memchr::memchr2(0, b'\r', text.as_bytes()).is_none() {
        return text;
    }
    let mut cleaned = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let words = line.strip_suffix('\n').unwrap_or(line);
        cleaned.extend(words.trim_end_matches(['\r', '\0']).split('\0'));
        cleaned.push_str(&line[words.len()..]);
    }
    cleaned.into()
}

pub fn name(text: &str) -> String {
    squeezed(text, MAX_NAME_CHARS)
}

/// A stranger's string as one line of at most 500 characters, without control characters.
pub fn one_line(text: &str) -> String {
    squeezed(text, MAX_SUBJECT_CHARS)
}

fn squeezed(text: &str, max_chars: usize) -> String {
    text.split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty())
        .flat_map(|word| std::iter::once(' ').chain(word.chars()))
        .skip(1)
        .take(max_chars)
        .collect()
}

/// Drops blank lines on top and all space at the end, but keeps the first line's indent.
pub fn trim_lines(text: &str) -> &str {
    let indent = &text[..text.len() - text.trim_start().len()];
    text[indent.rfind('\n').map_or(0, |at| at + 1)..].trim_end()
}

/// The first line and the rest.
pub fn first_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

/// The distinct paths, in order, up to [`crate::MAX_FILES`].
pub fn paths<'a>(paths: impl Iterator<Item = &'a str>) -> Vec<String> {
    const MAX_PATH_BYTES: usize = 1000;
    let mut seen = std::collections::HashSet::new();
    paths
        .filter(|path| (1..=MAX_PATH_BYTES).contains(&path.len()) && seen.insert(*path))
        .take(crate::MAX_FILES)
        .map(str::to_owned)
        .collect()
}
