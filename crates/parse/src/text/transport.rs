//! Undoes what terminals, mail, GitHub and `go test -json` do to text, without moving any line's number.

use std::borrow::Cow;

use memchr::{memchr2, memchr3};

use crate::pattern::{contains_any, regex, starts_with_any};

/// GitHub puts this after `#` and `@`, so that they make no link.
const LINK_GUARD: &str = "<!-- -->";
/// How the events of `go test -json` start.
const GO_EVENTS: &[&str] = &[r#"{"Time":"#, r#"{"ImportPath":"#, r#"{"Action":"#];
const INVISIBLE: [char; 4] = ['\u{a0}', '\u{200b}', '\u{2060}', '\u{feff}'];

/// One line as valid UTF-8, without colour or control characters.
pub(crate) fn plain_line(line: &[u8]) -> Cow<'_, str> {
    // The check alone is several times faster than the lossy conversion.
    let text = str::from_utf8(line).map_or_else(|_| String::from_utf8_lossy(line), Cow::from);
    let text = without_escapes(text);
    go_output(&text).map_or(text, |output| without_escapes(output.into()))
}

fn without_escapes(text: Cow<'_, str>) -> Cow<'_, str> {
    if memchr2(0x1b, 0, text.as_bytes()).is_none() {
        return text;
    }
    anstream::adapter::strip_str(&text).to_string().into()
}

/// What `go test -json` wrapped in an event. An event without output gives an empty line.
fn go_output(line: &str) -> Option<String> {
    #[derive(serde::Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Event {
        #[serde(rename = "Action")]
        _action: serde::de::IgnoredAny,
        #[serde(default)]
        output: String,
    }
    line.trim_ascii_end().ends_with('}').then_some(())?;
    let (prefix, event) = line.split_at(line.find('{')?);
    starts_with_any(event, GO_EVENTS).then_some(())?;
    let event: Event = serde_json::from_str(event).ok()?;
    Some(prefix.to_owned() + &event.output.trim_end().replace(['\n', '\r'], " "))
}

/// A message's text without colour or quoted-printable, and with `\n` for each line end.
pub(crate) fn plain_text(text: &str) -> Cow<'_, str> {
    let mut text = Cow::from(text);
    if memchr3(0x1b, b'\r', 0, text.as_bytes()).is_some() || text.contains("\"Action\":") {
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

/// Drops invisible characters, and colour whose escape byte was lost.
pub(crate) fn legible(text: &str) -> Cow<'_, str> {
    let mut text = Cow::from(text);
    if !text.is_ascii() && text.contains(INVISIBLE) {
        text = text.replace('\u{a0}', " ").replace(INVISIBLE, "").into();
    }
    if !text.contains("[0m") {
        return text;
    }
    // A program that spells out the escape byte is quoting a string, which must stay as it is.
    let colour = regex!(
        r"(?<quoted>\\(?:x1[bB]|033|u001[bB]|e)\[[\d;]*m)",
        r"|(?:\^\[|[\u{fffd}\u{241b}])?\[(?:[01](?:;\d+)*|[39]\d)m",
    );
    colour.replace_all(&text, "$quoted").into_owned().into()
}

/// Undoes HTML's escapes in a message that shows that it came through GitHub or a web page.
/// Anywhere else `&lt;` is what a program printed.
pub(crate) fn unescaped(text: &str) -> Cow<'_, str> {
    if !is_escaped(text) {
        return text.into();
    }
    let decode = |line: &str| {
        let line = line.replace(LINK_GUARD, "");
        // Escaping leaves no bare ampersand, so a line with a bare one was not escaped.
        if regex!(r"&[^#[:alpha:]]").is_match(&line) {
            return line;
        }
        let decoded = html_escape::decode_html_entities(&line);
        decoded.replace(['\n', '\r', '\0'], " ")
    };
    let lines = Vec::from_iter(text.split('\n').map(decode));
    lines.join("\n").into()
}

fn is_escaped(text: &str) -> bool {
    let has_guard = || regex!(r"[#@](?:<!-- -->|&#8203;|&#x200[bB];)\w").is_match(text);
    let is_page = || regex!(r"^\s*<(?:!DOCTYPE html|html|body|p|pre)\b").is_match(text);
    // Escaped operators of C++, in a text where no operator is left bare.
    let is_code = || {
        regex!(r" &amp;&amp; |\w-&gt;\w|\w&amp;[,)]|&gt;::").is_match(text)
            && !regex!(r"&[^#[:alpha:]]|\w<|->").is_match(text)
    };
    contains_any(text, &["&#", "&amp;", "&lt;", "&gt;", "&quot;", LINK_GUARD])
        && (has_guard() || is_page() || is_code())
}

/// Encoders fill a line before they break it with `=`, and write only ASCII and no bare `=` elsewhere.
fn is_quoted_printable(text: &str) -> bool {
    let is_soft_break = |line: &str| (70..=78).contains(&line.len()) && line.ends_with('=');
    text.contains("=\n")
        && text.is_ascii()
        && text.lines().any(is_soft_break)
        && !regex!(r"=(?:[^0-9A-F\n]|.[^0-9A-F])").is_match(text)
}

/// Joined lines are followed by as many blank ones, so that later lines keep their numbers.
fn decode_quoted_printable(text: &str) -> String {
    let lines = Vec::from_iter(text.split_inclusive('\n'));
    let decode = |pieces: &[&str]| {
        let encoded = pieces.concat();
        let bytes = quoted_printable::decode(&encoded, quoted_printable::ParseMode::Robust);
        let line = bytes.map_or(encoded, |bytes| {
            String::from_utf8_lossy(&bytes).into_owned()
        });
        line.replace(['\r', '\n'], "") + &"\n".repeat(pieces.len())
    };
    let joined = lines.split_inclusive(|line| !line.ends_with("=\n"));
    joined.map(decode).collect()
}
