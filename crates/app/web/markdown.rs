//! Markdown for people to paste into GitHub, in which a stranger's text stays text.

use std::fmt::Write;

use super::links::{Link, Links};
use super::views::VerdictView;
use super::words;

const MAX_LINKS: usize = 3;

/// A sentence that formats nothing, links nowhere and notifies nobody.
pub fn text(plain: &str) -> String {
    let mut escaped = String::new();
    for c in words::brief(plain, 600).chars() {
        if "\\`*_[]<>|~&$".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
        .replace('@', "@\u{200b}")
        .replace("://", ":\u{200b}//")
        .replace("www.", "www\u{200b}.")
}

pub fn code(plain: &str) -> String {
    let line = words::brief(plain, 300);
    let fence = fence(&line, 1);
    let pad = if fence.len() > 1 { " " } else { "" };
    format!("{fence}{pad}{line}{pad}{fence}")
}

pub fn block<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    let lines = lines
        .map(|line| words::brief(line, 300) + "\n")
        .collect::<String>();
    let fence = fence(&lines, 3);
    format!("{fence}\n{lines}{fence}")
}

pub fn link(links: &Links, link: &Link) -> String {
    link_to(links, &link.text, &link.url)
}

pub fn link_to(links: &Links, caption: &str, url: &str) -> String {
    format!("[{}](<{}>)", text(caption), links.whole(url))
}

/// A sentence in bold with any advice, then some Markdown, then a link to more.
pub fn reply(summary: &str, advice: &str, from_mail: bool, body: &str, more: &str) -> String {
    let source = if from_mail { words::FROM_MAIL } else { "" };
    let head = format!("**{}** {} {source}", text(summary), text(advice));
    format!("{}\n\n{body}\n{more}\n", head.trim_end().replace("  ", " "))
}

/// A list's last item, if it has more than it shows.
pub fn more(all: usize, shown: usize) -> String {
    match all.saturating_sub(shown) {
        0 => String::new(),
        more => format!("- And {more} more.\n"),
    }
}

/// The strongest reasons for a verdict, and the strongest reason against it, as a list.
pub fn evidence(links: &Links, verdict: &VerdictView, reasons: usize, indent: &str) -> String {
    let mut list = String::new();
    let first_contrary = verdict
        .reasons
        .iter()
        .position(|it| it.supports != verdict.label);
    let left_out = first_contrary.filter(|&at| at >= reasons);
    let strongest = verdict.reasons.iter().take(reasons);
    for reason in strongest.chain(left_out.map(|at| &verdict.reasons[at])) {
        let sources = reason.links.iter().take(MAX_LINKS);
        let sources = match links.each(sources, |source, links| link(links, source)) {
            sources if sources.is_empty() => String::new(),
            sources => format!(" ({})", sources.join(", ")),
        };
        let contrary = match reason.supports != verdict.label {
            true => format!("Points to {}: ", reason.supports),
            false => String::new(),
        };
        let sentence = text(&reason.text);
        let _ = writeln!(list, "{indent}- {contrary}{sentence}{sources}");
    }
    list
}

/// More backticks than the text has in a row.
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_mentions_and_addresses_stay_text() {
        assert_eq!(
            text("[a](http://b) @c\n<d>"),
            "\\[a\\](http:\u{200b}//b) @\u{200b}c \\<d\\>"
        );
    }

    #[test]
    fn backticks_cannot_close_their_fence() {
        assert_eq!(code("Assertion `x' failed"), "`` Assertion `x' failed ``");
        assert_eq!(block(["```", "# b"].into_iter()), "````\n```\n# b\n````");
    }
}
