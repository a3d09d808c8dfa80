//! Finds the text in a MIME message.
//!
//! `mail_parser` reads the headers and decodes. The walk over the parts is ours, so that its depth
//! is bounded, attachments are never decoded, and a plain body is borrowed, not copied.

use std::borrow::Cow;
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use mail_parser::decoders::{base64::base64_decode, html::html_to_text};
use mail_parser::{HeaderName, MessageParser, MimeHeaders};
use memchr::memmem;

use crate::{Error, MAX_HEADER_BYTES, MAX_MIME_DEPTH};

/// `From` stays raw, because pipermail's `user at host (Name)` is no address.
static PARSER: LazyLock<MessageParser> = LazyLock::new(|| {
    MessageParser::new()
        .header_text(HeaderName::Subject)
        .header_text(HeaderName::From)
        .header_text(HeaderName::ContentTransferEncoding)
        .header_date(HeaderName::Date)
        .header_id(HeaderName::MessageId)
        .header_id(HeaderName::InReplyTo)
        .header_content_type(HeaderName::ContentType)
        .default_header_raw()
});

/// A mail, or one of its parts.
pub struct Part<'a> {
    pub headers: mail_parser::Message<'a>,
    body: &'a [u8],
}

impl<'a> Part<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self, Error> {
        let mut end = 0;
        for line in lines(bytes) {
            end += line.len();
            if end > MAX_HEADER_BYTES {
                return Err(Error::HeadersTooLarge);
            }
            if line.trim_ascii_start().is_empty() && line.len() <= 2 {
                break;
            }
        }
        let (head, body) = bytes.split_at(end);
        Ok(Self {
            headers: PARSER.parse_headers(head).unwrap_or_default(),
            body,
        })
    }

    pub fn header(&self, name: HeaderName<'static>) -> Option<&str> {
        self.headers
            .parts
            .first()?
            .headers
            .iter()
            .find(|h| h.name == name)?
            .value
            .as_text()
    }

    /// All the text that a reader would be shown.
    pub fn text(&self) -> Result<Cow<'a, str>, Error> {
        self.text_at(0)
    }

    fn text_at(&self, depth: usize) -> Result<Cow<'a, str>, Error> {
        if depth > MAX_MIME_DEPTH {
            return Err(Error::TooDeep);
        }
        Ok(match (self.media_type(), self.parameter("boundary")) {
            (("multipart", subtype), Some(boundary)) => self
                .text_of_parts(boundary, subtype == "alternative", depth)?
                .into(),
            (("message", "rfc822"), _) => Part::new(&self.decoded()?)?
                .text_at(depth + 1)?
                .into_owned()
                .into(),
            (("text", "html"), _) => text_of_html(&self.characters()?).into(),
            (("text", "plain" | "markdown" | "x-log") | ("multipart", _), _) => {
                self.characters()?
            }
            _ => "".into(),
        })
    }

    fn text_of_parts(
        &self,
        boundary: &str,
        alternatives: bool,
        depth: usize,
    ) -> Result<String, Error> {
        let mut joined = String::new();
        for bytes in split_at_boundary(self.body, &format!("--{boundary}")) {
            let part = Part::new(bytes)?;
            let text = part.text_at(depth + 1)?;
            if text.trim().is_empty() {
                continue;
            }
            if alternatives && part.media_type() == ("text", "plain") {
                return Ok(text.into_owned());
            }
            if joined.is_empty() {
                joined = text.into_owned();
            } else if !alternatives {
                joined.extend(["\n", &text]);
            }
        }
        Ok(joined)
    }

    fn content_type(&self) -> Option<&mail_parser::ContentType<'_>> {
        self.headers.parts.first()?.content_type()
    }

    fn media_type(&self) -> (&str, &str) {
        self.content_type().map_or(("text", "plain"), |t| {
            (t.ctype(), t.subtype().unwrap_or("plain"))
        })
    }

    fn parameter(&self, name: &str) -> Option<&str> {
        self.content_type()?.attribute(name)
    }

    fn decoded(&self) -> Result<Cow<'a, [u8]>, Error> {
        let encoding = self
            .header(HeaderName::ContentTransferEncoding)
            .unwrap_or_default();
        Ok(if encoding.eq_ignore_ascii_case("base64") {
            base64_decode(self.body).ok_or(Error::BadBase64)?.into()
        } else if encoding.eq_ignore_ascii_case("quoted-printable") {
            quoted_printable::decode(self.body, quoted_printable::ParseMode::Robust)
                .map_or(self.body.into(), Cow::from)
        } else {
            self.body.into()
        })
    }

    fn characters(&self) -> Result<Cow<'a, str>, Error> {
        let label = self.parameter("charset").unwrap_or_default();
        let charset = Encoding::for_label_no_replacement(label.as_bytes()).unwrap_or(UTF_8);
        Ok(match self.decoded()? {
            Cow::Borrowed(bytes) => charset.decode(bytes).0,
            Cow::Owned(bytes) => charset.decode(&bytes).0.into_owned().into(),
        })
    }
}

/// Lines with their endings.
pub fn lines(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let end = memchr::memchr(b'\n', bytes).map_or(bytes.len(), |at| at + 1);
        bytes.split_off(..end).filter(|line| !line.is_empty())
    })
}

fn split_at_boundary<'a>(body: &'a [u8], boundary: &str) -> impl Iterator<Item = &'a [u8]> {
    let length = boundary.len();
    // An inner part's boundary may begin with this one.
    let is_whole_line = move |&at: &usize| {
        (at == 0 || body[at - 1] == b'\n')
            && matches!(
                body[at + length..],
                [] | [b'-', b'-', ..] | [b'\n' | b'\r' | b' ' | b'\t', ..]
            )
    };
    let mut marks = memmem::find_iter(body, boundary.as_bytes())
        .into_owned()
        .filter(is_whole_line);
    let mut start = marks.next();
    std::iter::from_fn(move || {
        let from = start?;
        start = marks.next();
        let part = &body[from + length..start.unwrap_or(body.len())];
        let rest_of_line = lines(part).next()?;
        (!rest_of_line.starts_with(b"--")).then(|| &part[rest_of_line.len()..])
    })
}

/// The library breaks lines only at `<br>` and `</p>`, but a log in `<pre>` needs its own.
fn text_of_html(html: &str) -> String {
    let blocks =
        crate::text::regex!(r"(?is)<pre\b.*?(?:</pre>|$)|</(?:div|li|tr|h\d|ul|table|summary)>");
    let marked = blocks.replace_all(html, |block: &regex::Captures| {
        let kept = block[0].replace('\n', "<br>").replace("  ", "&#32;&#32;");
        let before = if block[0].starts_with("</") {
            ""
        } else {
            "<br>"
        };
        format!("{before}{kept}<br>")
    });
    html_to_text(&marked).replace('\u{a0}', " ")
}
