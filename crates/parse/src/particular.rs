//! Tells a message that names what is at fault from one that many faults share.
//!
//! "A required package was not found" is said of every missing package, so one such failure must not
//! excuse another. No list could hold every such sentence, so a message has to show that it is
//! particular: it must hold a word that is a name and not English.

use crate::path;

/// Words that are written like names, and that tools use whatever has gone wrong.
const STOCK: &[&str] = &[
    "and",
    "build",
    "c",
    "c++",
    "cmake",
    "cmakelists.txt",
    "config.log",
    "configure",
    "err",
    "error",
    "errors",
    "fail",
    "failed",
    "failure",
    "fatal",
    "found",
    "i",
    "install",
    "make",
    "makefile",
    "meson.build",
    "must",
    "no",
    "not",
    "notfound",
    "or",
    "path",
    "readme",
    "required",
    "stop",
    "warning",
];

const QUOTES: [char; 5] = ['\'', '"', '`', '‘', '’'];

/// Whether the message names something, such as a file, a symbol or a library.
pub(crate) fn is_particular(message: &str) -> bool {
    names(message).next().is_some()
}

/// The words of a message that are names, without their directories.
pub(crate) fn names(message: &str) -> impl Iterator<Item = &str> {
    // Quotes around several words hold a sentence.
    let is_quoted = |word: &str| word.matches(QUOTES).count() >= 2;
    let mut starts_sentence = true;
    let mut words = message.split_whitespace().peekable();
    let words = std::iter::from_fn(move || Some((words.next()?, words.peek().copied())));
    words.filter_map(move |(printed, next)| {
        let is_first = starts_sentence;
        starts_sentence =
            printed.ends_with(['.', ':', '!']) || !printed.contains(char::is_alphanumeric);
        let word = path::base_name(printed).trim_start_matches(|c: char| !c.is_alphanumeric());
        let word = word.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '+');
        let is_marked = is_quoted(printed)
            || printed.starts_with(['(', '/']) && printed.ends_with([')', ':'])
            || printed.starts_with("-l")
            || (printed.starts_with('(') && next == Some(">="))
            || (word.starts_with("lib") && word.len() > 4 && !word.starts_with("librar"))
            || word.contains(|c: char| c.is_ascii_digit() || "_.+".contains(c))
            || (word.chars().skip(usize::from(is_first))).any(char::is_uppercase);
        let is_name = is_marked
            && word.starts_with(char::is_alphabetic)
            && !STOCK.iter().any(|stock| word.eq_ignore_ascii_case(stock));
        is_name.then_some(word)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_makes_a_message_particular() {
        for (message, name) in [
            ("A required package was not found", None),
            ("They are set to NOTFOUND. Please set them", None),
            ("C compiler cannot create executables", None),
            ("\"Some of the 3 plugins are missing\"", None),
            ("Could NOT find Tea", Some("Tea")),
            ("libtea is required", Some("libtea")),
            ("cannot find -ltea", Some("ltea")),
            ("-- Package 'tea' is too old", Some("tea")),
            ("Requirements (tea >= 2) were not met", Some("tea")),
            ("cannot open /usr/include/tea.h", Some("tea.h")),
        ] {
            assert_eq!(names(message).next(), name, "{message}");
        }
    }
}
