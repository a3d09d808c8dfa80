//! Tells the kinds of list mail apart by how their bodies open.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use crate::letter::Letter;
use crate::text::{self, first_line, regex, trim_lines};
use crate::thread::{GITHUB, HUNK_START};
use crate::{Commit, Content, Thread, commit};

const SUMMARY_MARK: &str = "<!--LLVM PR SUMMARY COMMENT-->";

pub struct Body {
    pub author: Option<String>,
    pub content: Content,
}

pub fn read(letter: &Letter, in_thread: bool) -> Body {
    let text = trim_lines(without_spilled_headers(&letter.body));
    if let Some(commit) = Commit::read(text, letter) {
        return Body {
            author: None,
            content: Content::Commit(commit),
        };
    }
    let (author, content) = match (&letter.login, in_thread) {
        (Some(login), true) => (Some(login.as_str()), comment(without_footer(text))),
        (None, true) => written(text).or_else(|| done(text)).map_or_else(
            || (None, other(text, true)),
            |(login, content)| (Some(login), content),
        ),
        (login, false) => (login.as_deref(), other(text, false)),
    };
    Body {
        author: author.map(str::to_owned),
        content,
    }
}

/// Whether a body was written to its end.
///
/// A whole comment ends in its link. Whole commit mail has a rule above its diff. The archiver ends
/// every message with a blank line.
pub fn looks_whole(body: &str, ends_in_blank_line: bool) -> bool {
    let text = trim_lines(without_spilled_headers(body));
    let (opening, last) = (
        first_line(text).0.trim_end(),
        text.rsplit('\n').next().unwrap_or_default(),
    );
    if opening.strip_suffix(" wrote:").is_some_and(is_login) || opening == HUNK_START {
        body.ends_with('\n') && Thread::from_url(last).is_some()
    } else if opening.starts_with("Author: ") {
        ends_in_blank_line && text.contains(commit::RULE)
    } else {
        ends_in_blank_line && !text.is_empty()
    }
}

/// A non-ASCII name among a pull request's authors makes the mailer spill its last headers into the body.
fn without_spilled_headers(body: &str) -> &str {
    let opening = first_line(body).0;
    if !(opening.contains("=?") || opening.starts_with("Message-ID:")) {
        return body;
    }
    match body.split_once("\n\n") {
        Some((spilled, rest)) if spilled.contains("Message-ID:") => rest,
        _ => body,
    }
}

/// Reads a comment and its author from `alice wrote:`, which is the first line or follows an inline
/// review's hunk.
fn written(text: &str) -> Option<(&str, Content)> {
    fn byline(text: &str) -> Option<(&str, Content)> {
        let (line, rest) = first_line(text);
        let login = line
            .trim_end()
            .strip_suffix(" wrote:")
            .filter(|login| is_login(login))?;
        Some((login, comment(without_footer(rest))))
    }
    if first_line(text).0.trim_end() != HUNK_START {
        return byline(text);
    }
    // A hunk's own lines all have a prefix, so none of them can pass for the byline.
    regex!(r"(?m)^-{16} *\n")
        .find_iter(text)
        .find_map(|hunk_end| byline(&text[hunk_end.end()..]))
}

/// Reads an action on a pull request and who took it, as in `https://github.com/alice created URL`.
fn done(text: &str) -> Option<(&str, Content)> {
    let (line, rest) = first_line(text);
    let (login, deed) = line.strip_prefix(GITHUB)?.split_once(' ')?;
    let content = match deed.split(' ').next()? {
        "created" => {
            let (description, patch) = split_off_patch(rest);
            let description = if description == "None" {
                ""
            } else {
                description
            };
            Content::Opened {
                description: unescaped(description),
                files: files_of(patch),
            }
        }
        "updated" => Content::Pushed {
            files: files_of(rest),
        },
        "approved" | "requested" | "commented:" => comment(without_footer(rest)),
        _ => Content::Event,
    };
    is_login(login).then_some((login, content))
}

pub fn comment(text: &str) -> Content {
    let text = trim_lines(text);
    if text.is_empty() {
        Content::Event
    } else if text.trim_start().starts_with(SUMMARY_MARK) {
        // - (modified) llvm/lib/IR/Value.cpp (+6-1)
        let listed = regex!(r"(?m)^- \([a-z]+\) (.+) \([+0-9-]*\) *$").captures_iter(text);
        Content::Pushed {
            files: text::paths(listed.map(|line| line.extract::<1>().1[0])),
        }
    } else {
        Content::Comment {
            text: unescaped(text),
        }
    }
}

fn other(text: &str, in_thread: bool) -> Content {
    let (words, patch) = split_off_patch(text);
    if in_thread && !patch.is_empty() && !words.contains('\n') {
        Content::Pushed {
            files: files_of(patch),
        }
    } else {
        Content::Text {
            text: unescaped(words),
        }
    }
}

fn is_login(text: &str) -> bool {
    let name = text.strip_suffix("[bot]").unwrap_or(text);
    (1..=39).contains(&name.len())
        && name
            .bytes()
            .all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
}

/// Drops the link that ends a comment, and what Mailman or GitHub adds below it.
fn without_footer(text: &str) -> &str {
    const LONGEST_FOOTER: usize = 600;
    let tail = text.ceil_char_boundary(text.len().saturating_sub(LONGEST_FOOTER));
    let footer = regex!(r"\n_{40,}\n.* mailing list|\n-- ?\nReply to this email directly")
        .find_at(text, tail);
    let text = footer
        .map_or(text, |footer| &text[..footer.start()])
        .trim_end();
    let (above, last) = text.rsplit_once('\n').unwrap_or(("", text));
    if Thread::from_url(last).is_some() {
        above
    } else {
        text
    }
}

/// Splits a text where `git format-patch` output begins.
fn split_off_patch(text: &str) -> (&str, &str) {
    static GIT_DATE: LazyLock<Finder> =
        LazyLock::new(|| Finder::new(" Mon Sep 17 00:00:00 2001\n"));
    const LINE_BYTES: usize = "\n>From ".len() + 64;
    let start = GIT_DATE.find_iter(text.as_bytes()).find_map(|date| {
        let near = text.ceil_char_boundary(date.saturating_sub(LINE_BYTES));
        let start = text[near..date]
            .rfind('\n')
            .map_or(near, |at| near + at + 1);
        text[start..]
            .trim_start_matches('>')
            .starts_with("From ")
            .then_some(start)
    });
    let (words, patch) = text.split_at(start.unwrap_or(text.len()));
    (trim_lines(words), patch)
}

/// The diffstat abbreviates paths, so they come from the `diff --git a/OLD b/NEW` lines.
fn files_of(patch: &str) -> Vec<String> {
    static DIFF: LazyLock<Finder> = LazyLock::new(|| Finder::new("\ndiff --git a/"));
    let lines = DIFF
        .find_iter(patch.as_bytes())
        .map(|at| first_line(&patch[at + 1..]).0);
    text::paths(lines.filter_map(|line| Some(line.rsplit_once(" b/")?.1)))
}

/// Undoes mbox's escape, so that a message reads the same from every kind of file.
fn unescaped(text: &str) -> String {
    static ESCAPE: LazyLock<Finder> = LazyLock::new(|| Finder::new("\n>From "));
    let text = text
        .strip_prefix('>')
        .filter(|rest| rest.starts_with("From "))
        .unwrap_or(text);
    match ESCAPE.find(text.as_bytes()) {
        Some(_) => text.replace("\n>From ", "\nFrom "),
        None => text.to_owned(),
    }
}
