//! The headers and plain body of a mail or a saved text, before anything is made of them.

use std::borrow::Cow;

use chrono::{DateTime, Datelike, Utc};
use encoding_rs::UTF_8;
use mail_parser::HeaderName;

use crate::Error;
use crate::mime::{Part, lines};
use crate::text::{self, regex};

/// How many lines of a title or note may stand above a saved message.
const MAX_TITLE_LINES: usize = 3;

#[derive(Default)]
pub struct Letter<'a> {
    pub id: Option<String>,
    pub in_reply_to: Option<String>,
    pub date: Option<DateTime<Utc>>,
    pub subject: String,
    pub sender: Option<String>,
    /// The author's login, where it stands outside the body.
    pub login: Option<String>,
    pub from_list: bool,
    pub body: Cow<'a, str>,
}

impl<'a> Letter<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self, Error> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let content = bytes.trim_ascii();
        if content.is_empty() {
            return Err(Error::Empty);
        }
        if memchr::memchr(b'\n', content).is_none()
            && content.contains(&b'\r')
            && !is_binary(content)
        {
            return Err(Error::OnlyCarriageReturns);
        }
        match find_headers(bytes) {
            Some(start) => Self::from_mail(&Part::new(&bytes[start..])?),
            None if is_binary(bytes) => Err(Error::Binary),
            None => Ok(Self::from_saved(&text::clean(UTF_8.decode(bytes).0))),
        }
    }

    fn from_mail(mail: &Part<'a>) -> Result<Self, Error> {
        let has = |name| mail.header(name).is_some();
        let date = mail.headers.date().filter(|date| date.is_valid());
        let mut letter = Self {
            id: mail.header(HeaderName::MessageId).map(str::to_owned),
            in_reply_to: mail.header(HeaderName::InReplyTo).map(str::to_owned),
            date: date
                .and_then(|date| DateTime::from_timestamp(date.to_timestamp(), 0))
                .filter(|date| date.year() > 1970),
            subject: text::one_line(mail.header(HeaderName::Subject).unwrap_or_default()),
            login: mail
                .header(HeaderName::Other("X-GitHub-Sender".into()))
                .map(text::name),
            from_list: has(HeaderName::ListId) || has(HeaderName::ListPost),
            body: text::clean(mail.text()?),
            ..Self::default()
        };
        if let Some(from) = mail.header(HeaderName::From) {
            letter.read_from_header(from);
        }
        Ok(letter)
    }

    /// Reads `Name <address>`, `address (Name)`, pipermail's `user at host (Name)` or an address.
    fn read_from_header(&mut self, from: &str) {
        let commented = from
            .strip_suffix(')')
            .and_then(|from| from.split_once(" ("));
        let name = match (from.rsplit_once('<'), commented) {
            (_, Some((address, name))) if !address.contains(['<', '"']) => {
                self.from_list |= address.contains(" at ");
                name
            }
            (Some((name, _)), _) if !name.trim().is_empty() => name,
            // An address is never shown whole.
            _ => from
                .split('@')
                .next()
                .unwrap_or(from)
                .trim_start_matches('<'),
        };
        self.set_sender(name.trim().trim_matches('"'));
    }

    fn set_sender(&mut self, name: &str) {
        let name = format!(" {}", text::name(name));
        let listed = name
            .rsplit_once(" via ")
            .filter(|(_, list)| !list.contains(' '));
        self.from_list |= listed.is_some();
        let name = listed.map_or(&*name, |(name, _)| name).trim();
        self.sender = (!name.is_empty()).then(|| name.to_owned());
    }

    /// Reads a subject, a `[Sender]` line and a body; or else takes all of it as the body.
    fn from_saved(saved: &str) -> Self {
        let mut letter = Self::default();
        let mut rest = text::trim_lines(saved);
        let mut body = rest;
        let mut subject = text::first_line(rest).0;
        for _ in 0..=MAX_TITLE_LINES {
            let (line, after) = text::first_line(rest);
            rest = text::trim_lines(after);
            let (next, after) = text::first_line(rest);
            // [A Name via dev-list]
            if let Some(sender) =
                regex!(r"^\[(\pL[^\[\]/:=]{0,100}| ?via \S+)\]\s*$").captures(next)
                && text::first_line(after).0.trim().is_empty()
            {
                letter.set_sender(&sender[1]);
                if !letter.from_list && !sender[1].contains(' ') {
                    letter.login = letter.sender.clone();
                }
                (subject, body) = (line, after);
                break;
            }
        }
        letter.subject = text::one_line(subject.strip_prefix("Subject:").unwrap_or(subject));
        letter.body = body.to_owned().into();
        letter
    }
}

/// Whether a file that opens with `head` is a mail, and not just a text.
pub fn is_mail(head: &[u8]) -> bool {
    find_headers(head).is_some()
}

/// Where a mail's headers begin: on top, or below an envelope line or a short title.
fn find_headers(bytes: &[u8]) -> Option<usize> {
    let mut on_top = true;
    possible_starts(bytes).find(|&start| {
        let next_is_on_top = bytes[start..].starts_with(b"From ");
        opens_with_headers(
            &bytes[start..],
            std::mem::replace(&mut on_top, next_is_on_top),
        )
    })
}

/// The offsets at which a file's real content may begin, given that a title may stand above it.
pub fn possible_starts(bytes: &[u8]) -> impl Iterator<Item = usize> {
    let placed = lines(bytes).scan(0, |end, line| {
        Some((std::mem::replace(end, *end + line.len()), line.trim_ascii()))
    });
    // What follows "[Sender]" or "X wrote:" is that person's paste.
    let is_byline =
        |line: &[u8]| line.ends_with(b"wrote:") || line.starts_with(b"[") && line.ends_with(b"]");
    placed
        .filter(|(_, line)| !line.is_empty())
        .take(MAX_TITLE_LINES + 1)
        .take_while(move |(_, line)| !is_byline(line))
        .map(|(start, _)| start)
}

/// A log's `FAILED: x` looks like a header too, so some that only mail has must be there.
fn opens_with_headers(bytes: &[u8], on_top: bool) -> bool {
    const TELLING: [&str; 7] = [
        "from",
        "subject",
        "date",
        "message-id",
        "received",
        "mime-version",
        "content-type",
    ];
    let mut telling = 0;
    for (index, line) in lines(bytes).enumerate() {
        match header_name(line) {
            Some(name) => {
                telling += usize::from(
                    TELLING
                        .iter()
                        .any(|t| name.eq_ignore_ascii_case(t.as_bytes())),
                );
            }
            None if index > 0 && matches!(line[0], b' ' | b'\t') => {}
            None => break,
        }
        if telling >= if on_top { 2 } else { 3 } {
            return true;
        }
    }
    false
}

pub fn header_name(line: &[u8]) -> Option<&[u8]> {
    let end = line
        .iter()
        .position(|&byte| byte == b':' || !byte.is_ascii_graphic())?;
    (end > 0 && line[end] == b':').then(|| &line[..end])
}

/// A log may hold a stray NUL; a program or an image is full of such bytes.
fn is_binary(bytes: &[u8]) -> bool {
    let sample = &bytes[..bytes.len().min(4096)];
    let odd = sample
        .iter()
        .filter(|byte| matches!(byte, 0..=6 | 14..=26 | 28..=31))
        .count();
    odd > 8 && odd * 20 > sample.len()
}
