//! Matching text: regular expressions that are compiled on first use, and searches for literals.

use std::sync::OnceLock;

use regex::{Captures, Regex};

/// A `&'static Regex` from one or more literal pieces. Its classes are ASCII only.
macro_rules! regex {
    ($($piece:literal),+ $(,)?) => {{
        static REGEX: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| $crate::pattern::compile(concat!($($piece),+)));
        &*REGEX
    }};
}
pub(crate) use regex;

/// Unicode's classes take longer to compile than a large log takes to scan, and tools print ASCII.
pub(crate) fn compile(pattern: &str) -> Regex {
    let ascii = pattern
        .replace(r"\w", "[[:word:]]")
        .replace(r"\d", "[0-9]")
        .replace(r"\s", "[[:space:]]")
        .replace(r"\S", "[^[:space:]]")
        .replace(r"\b", r"(?-u:\b)");
    Regex::new(&ascii).expect("patterns are literals that the tests exercise")
}

/// A pattern in a table. It is compiled only when some line has its cue.
pub(crate) struct Pattern {
    cue: Cue,
    source: &'static str,
    regex: OnceLock<Regex>,
}

/// Text that the first line of every match has. Looking at a line's ends is the cheapest.
enum Cue {
    Start(&'static str),
    Anywhere(&'static str),
    End(&'static str),
}

impl Pattern {
    pub const fn starting(cue: &'static str, source: &'static str) -> Self {
        Self::new(Cue::Start(cue), source)
    }

    pub const fn containing(cue: &'static str, source: &'static str) -> Self {
        Self::new(Cue::Anywhere(cue), source)
    }

    pub const fn ending(cue: &'static str, source: &'static str) -> Self {
        Self::new(Cue::End(cue), source)
    }

    const fn new(cue: Cue, source: &'static str) -> Self {
        let regex = OnceLock::new();
        Self { cue, source, regex }
    }

    pub fn regex(&self) -> &Regex {
        self.regex.get_or_init(|| compile(self.source))
    }

    #[inline]
    pub fn is_cued_by(&self, line: &str) -> bool {
        match self.cue {
            Cue::Start(cue) => line.starts_with(cue),
            Cue::Anywhere(cue) => line.contains(cue),
            Cue::End(cue) => line.ends_with(cue),
        }
    }
}

/// The first group that took part in the first match.
pub(crate) fn capture<'a>(regex: &Regex, text: &'a str) -> Option<&'a str> {
    let groups = regex.captures(text)?;
    groups
        .iter()
        .skip(1)
        .flatten()
        .next()
        .map(|group| group.as_str())
}

/// A named group's text, if it took part.
pub(crate) fn named<'a>(groups: &Captures<'a>, name: &str) -> Option<&'a str> {
    groups.name(name).map(|group| group.as_str())
}

/// Whether the text holds any of the needles.
pub(crate) fn contains_any(text: &str, needles: &[&str]) -> bool {
    needles.iter().any(|needle| text.contains(needle))
}

/// Whether the text starts with any of the prefixes.
#[inline]
pub(crate) fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix))
}

/// Whether the text ends with any of the suffixes.
pub(crate) fn ends_with_any(text: &str, suffixes: &[&str]) -> bool {
    suffixes.iter().any(|suffix| text.ends_with(suffix))
}
