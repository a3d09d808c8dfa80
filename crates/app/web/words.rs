//! Numbers and times as people read them.

use std::fmt::Display;

pub use botwatch_parse::split_title;

use super::links::Link;
use crate::report::Time;
use crate::report::names::Title;

/// `1 build`, `1,204 builds`.
pub fn count(number: impl Display, noun: &str) -> String {
    let number = grouped(number);
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

pub fn grouped(number: impl Display) -> String {
    let mut digits = number.to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

pub fn percent(share: &f64) -> String {
    match share * 100.0 {
        value if value > 0.0 && value < 9.95 => format!("{value:.1}%"),
        value => format!("{value:.0}%"),
    }
}

pub fn span(seconds: &i64) -> String {
    match *seconds {
        seconds @ ..60 => format!("{} s", seconds.max(0)),
        seconds @ ..5400 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", (seconds + 1800) / 3600),
        seconds => format!("{} days", (seconds + 43_200) / 86_400),
    }
}

pub fn moment(time: &Time) -> impl Display + use<> {
    time.format("%-d %b %Y, %H:%M")
}

/// RFC 3339.
pub fn stamp(time: &Time) -> String {
    time.to_rfc3339_opts(chrono::SecondsFormat::AutoSi, true)
}

/// The text on one line, cut to `chars` characters.
pub fn brief(text: &str, chars: usize) -> String {
    let mut line: String = text
        .chars()
        .take(chars)
        .map(|c| if c.is_control() { ' ' } else { c })
        .collect();
    if text.chars().nth(chars).is_some() {
        line.push('…');
    }
    line
}

/// `12 tests: timed out` where several tests fail of one cause, and else the failure's own title.
pub fn title(title: &Title) -> String {
    let own = match title.shared() {
        Some(how) => count(title.alike, "test") + how,
        None => title.text.clone(),
    };
    match title.followers {
        0 => own,
        more => format!("{} failures at once, such as {own}", grouped(more + 1)),
    }
}

/// `a`, `a and b`, `a, b, c and 2 more`.
pub fn few(names: &[String]) -> String {
    match names {
        [] | [_] => names.concat(),
        [_, _, _, _, _, ..] => format!("{} and {} more", names[..3].join(", "), names.len() - 3),
        [others @ .., last] => format!("{} and {last}", others.join(", ")),
    }
}

/// A sentence in pieces, of which those that read as one of `links` have its address.
pub fn linked<'a>(sentence: &'a str, links: &'a [Link]) -> Vec<(&'a str, Option<&'a str>)> {
    let pieces = sentence.split_inclusive(' ').flat_map(|word| {
        let (name, rest) = word.split_at(word.trim_end_matches([' ', ',', '.', ':']).len());
        let link = links.iter().find(|link| link.text == name);
        [(name, link.map(|link| &*link.url)), (rest, None)]
    });
    pieces.collect()
}

pub fn who(author: Option<&str>) -> &str {
    author.unwrap_or("Someone")
}

/// What is said wherever a break is put down to something outside the code.
pub const ADVICE_ON_EXTERNAL: &str = "The builder's owner should compare the last good build with the first bad build. \
    Look for a new version of a dependency or a tool, or a change to the worker. Reverting a commit will not help.";

/// What is said wherever an answer rests on mail alone.
pub const FROM_MAIL: &str =
    "This rests on mail alone, which anyone can send. Buildbot has not confirmed it.";
