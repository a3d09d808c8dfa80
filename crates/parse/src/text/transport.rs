//! Undoes what terminals, mail and GitHub do to text, without moving any line's number.

use std::borrow::Cow;

use memchr::{memchr2, memchr3};

use crate::pattern::{contains_any, regex};

/// One line as valid UTF-8, without colour or control characters.
pub(crate) fn plain_line(line: &[u8]) -> Cow<'_, str> {
    // The check alone is several times faster than the lossy conversion.
    let text = str::from_utf8(line).map_or_else(|_| String::from_utf8_lossy(line), Cow::from);
    if memchr2(0x1b, 0, line).is_none() {
        return text;
    }
    anstream::adapter::strip_str(&text).to_string().into()
}

/// A message's text without colour or quoted-printable, and with `\n` for each line end.
pub(crate) fn plain_text(text: &str) -> Cow<'_, str> {
    let mut text = Cow::from(text);
    if memchr3(0x1b, b'\r', 0, text.as_bytes()).is_some() {
        let unix = text.replace("\r\n", "\n");
        let lines: Vec<_> = unix
            .split(['\n', '\r'])
            .map(|l| plain_line(l.as_bytes()))
            .collect();
        text = lines.join("\n").into();
    }
    if !is_quoted_printable(&text) {
        return text;
    }
    let decoded = decode_quoted_printable(&text);
    let lines: Vec<_> = decoded
        .split('\n')
        .map(|line| plain_line(line.as_bytes()))
        .collect();
    lines.join("\n").into()
}

/// Undoes HTML's escapes, GitHub's guards against links, and colour whose escape byte was lost.
pub(crate) fn unescaped(text: &str) -> Cow<'_, str> {
    if text.is_ascii() && !contains_any(text, &["&#", "t;", "p;", "<!-- -->", "[0m"]) {
        return text.into();
    }
    let escapes = regex!(
        r"&(?:amp|lt|gt|quot|apos|nbsp|#\d+|#x[[:xdigit:]]+);|<!-- -->",
        r"|[\u{a0}\u{200b}\u{2060}\u{feff}]|(?:\^\[|[\u{fffd}\u{241b}])?\[(?:[01](?:;\d+)*|[39]\d)m",
    );
    escapes.replace_all(text, |found: &regex::Captures| match &found[0] {
        "&amp;" => "&",
        "&lt;" | "&#60;" => "<",
        "&gt;" | "&#62;" => ">",
        "&quot;" | "&#34;" => "\"",
        "&apos;" | "&#39;" | "&#039;" | "&#x27;" => "'",
        "&#96;" | "&#x60;" => "`",
        "&#35;" => "#",
        "&#43;" => "+",
        "&#64;" => "@",
        "&nbsp;" | "&#160;" | "\u{a0}" => " ",
        _ => "",
    })
}

/// Encoders fill a line before they break it with `=`, and never leave a bare `=` elsewhere.
fn is_quoted_printable(text: &str) -> bool {
    let is_soft_break = |line: &str| (70..=78).contains(&line.len()) && line.ends_with('=');
    text.contains("=\n")
        && text.lines().any(is_soft_break)
        && !regex!(r"=(?:[^0-9A-F\n]|.[^0-9A-F])").is_match(text)
}

/// Joined lines are followed by as many blank ones, so that later lines keep their numbers.
fn decode_quoted_printable(text: &str) -> String {
    let mut bytes = Vec::with_capacity(text.len());
    let mut joined = 0;
    for line in text.lines() {
        let mut pieces = line.split('=');
        bytes.extend(pieces.next().unwrap_or_default().bytes());
        for piece in pieces {
            let code = piece
                .get(..2)
                .and_then(|hex| u8::from_str_radix(hex, 16).ok());
            bytes.extend(code.filter(|code| !b"\0\r\n".contains(code)));
            bytes.extend(piece.bytes().skip(if code.is_some() { 2 } else { 0 }));
        }
        joined += 1;
        if !line.ends_with('=') {
            bytes.resize(bytes.len() + std::mem::take(&mut joined), b'\n');
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
