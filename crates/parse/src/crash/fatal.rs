//! Deliberate stops: `llvm_unreachable`, `report_fatal_error` and uncaught exceptions.

use super::headline::{Headline, is_mention};
use super::tool;
use crate::pattern::{capture, contains_any, named, regex, starts_with_any};
use crate::text::{Role, Row, following, preceding, unwrapped};
use crate::{CrashKind, fingerprint};

pub(super) fn read(rows: &[Row], at: usize) -> Option<Headline> {
    unreachable(rows, at)
        .or_else(|| fatal_error(rows, at))
        .or_else(|| unhandled_error(rows, at))
        .or_else(|| exception(rows, at))
}

/// The message stands on the row before `UNREACHABLE executed at a.cpp:7!`.
fn unreachable(rows: &[Row], at: usize) -> Option<Headline> {
    let (before, after) = rows[at].text.split_once("UNREACHABLE executed")?;
    let wrapped = following(rows, at)
        .next()
        .filter(|(_, next)| !after.contains('!') && next.text.ends_with('!'));
    let last = wrapped.map_or(at, |(index, _)| index);
    let text = unwrapped(&rows[at..=last]);
    let file = capture(regex!(r"UNREACHABLE executed at ?(.+?):\d+"), &text);
    if before.ends_with(['`', '"']) || (file.is_none() && is_mention(before)) {
        return None;
    }
    // Output:
    let is_label = |text: &str| text.ends_with(':') && text.split(' ').count() <= 3;
    let is_message = |row: &Row| {
        matches!(row.role, Role::Output | Role::Echo)
            && !row.is_fence()
            && !starts_with_any(
                row.text,
                &["# ", "--", "***", "...", "Command Output", "FAILED: "],
            )
            && !row.text.contains("RUN: at line")
            && !is_label(row.text)
            && tool::command_line(row.text).is_none()
    };
    let above = preceding(rows, at)
        .next()
        .filter(|(_, row)| before.is_empty() && is_message(row));
    let message = above.map_or(before, |(_, row)| row.text);
    let mut headline = Headline::new(
        CrashKind::Unreachable,
        message,
        fingerprint::message(message),
        at,
    );
    headline.rows = above.map_or(at, |(index, _)| index)..last + 1;
    headline.file = file.map(str::to_owned);
    headline.clues.catch_all = message.is_empty();
    Some(headline)
}

/// The message of `LLVM ERROR: `, as any tool words it, and what stands before that.
pub(super) fn reported(text: &str) -> Option<(&str, &str)> {
    const LEADS: &[&str] = &[
        "LLVM ERROR:",
        "LLVM FATAL ERROR:",
        "error in backend:",
        "fatal internal error:",
    ];
    let (before, message) = LEADS.iter().find_map(|lead| text.split_once(lead))?;
    (!is_mention(before)).then(|| (before, message.trim().trim_end_matches(';')))
}

fn fatal_error(rows: &[Row], at: usize) -> Option<Headline> {
    let (before, message) = reported(rows[at].text)?;
    // Flang names what it cannot lower, and then gives up without a reason.
    let reason = preceding(rows, at).next().filter(|_| message == "aborting");
    if let Some((first, reason)) = reason
        .and_then(|(first, row)| Some((first, &row.text[row.text.find("not yet implemented")?..])))
    {
        let mut headline = Headline::new(CrashKind::FatalError, reason, gist(reason), at);
        headline.rows.start = first;
        return Some(headline);
    }
    // Mail wrapped the message if it stops short, or fills its row and the banner comes one late.
    let below: Vec<_> = following(rows, at).take(2).collect();
    let is_wrapped = match below[..] {
        [(_, next), ..] if message.is_empty() || message.ends_with([':', '=']) => !next.is_fence(),
        [(_, next), ..] if message.ends_with("select: intrinsic") => next.text.starts_with('%'),
        [(_, next), (_, after)] => {
            let first_word = next.text.split(' ').next().unwrap_or_default();
            let is_full = (70..=120).contains(&(rows[at].full.len() + first_word.len()))
                && rows[at].full.len() <= 100;
            is_full
                && (starts_with_any(after.text, &["PLEASE submit", "Stack dump"])
                    || after.text.contains("frontend command"))
                && !starts_with_any(next.full, &[" ", "In function", "PLEASE", "clang", "flang"])
        }
        _ => false,
    };
    let last = below
        .first()
        .filter(|_| is_wrapped)
        .map_or(at, |(index, _)| *index);
    let text = unwrapped(&rows[at..=last]);
    let (_, mut message) = reported(&text)?;

    // Flang ends with the place: `text at a.cpp(7)`.
    let placed = rows[at]
        .text
        .contains("internal error")
        .then(|| regex!(r"^(?<text>.*) at (?<file>\S+)\(\d+\)$"));
    let placed = placed.and_then(|placed| placed.captures(message));
    message = placed
        .as_ref()
        .and_then(|found| named(found, "text"))
        .unwrap_or(message);

    let mut headline = Headline::new(CrashKind::FatalError, message, gist(message), at);
    headline.rows = at..last + 1;
    headline.file = placed
        .and_then(|found| named(&found, "file"))
        .map(str::to_owned);
    headline.tool = before
        .split(':')
        .next()
        .filter(|name| tool::is_known(name))
        .map(tool::tool_name);
    let catch_alls = [
        "out of memory",
        "Do not know how to",
        "aborting",
        "Failed to infer result type",
    ];
    headline.clues.catch_all = message.is_empty() || contains_any(message, &catch_alls);
    Some(headline)
}

/// Leaves out value numbers, operands and the function being compiled.
fn gist(message: &str) -> String {
    // Cannot select: t41: v4i32 = X86ISD::FOO t37        unable to legalize instruction: %1:_(s8) = G_ADD %0
    let node = regex!(
        r"^([Cc]annot select|unable to \w+ instruction): (?:intrinsic (%?\S+)",
        r"|(?:[^=]*= )?(?:(?:nsw|nuw|exact|disjoint|nnan|ninf|nsz|arcp|contract|afn|reassoc) )*([\w:]+))",
    );
    if let Some(found) = node.captures(message) {
        let name = found
            .get(2)
            .or(found.get(3))
            .map_or("", |name| name.as_str());
        return fingerprint::literal(&format!("{} {name}", &found[1]));
    }
    let subject = regex!(
        r#"\(in function: [^)]*\)|[Ff]unction:? (?:'[^']*'|"[^"]*")|in function \S+|[%@][\w.$]+"#
    );
    fingerprint::message(&subject.replace_all(&message.replace(" at ", "@"), ""))
}

/// An `llvm::Error` or `Expected` that nobody looked at.
fn unhandled_error(rows: &[Row], at: usize) -> Option<Headline> {
    let text = rows[at].text;
    let leads = [
        "Program aborted due to an unhandled Error",
        "Expected<T> must be checked before",
    ];
    starts_with_any(text, &leads).then_some(())?;
    let is_content = |row: &Row| !row.text.starts_with("PLEASE") && !row.is_fence();
    let below = following(rows, at)
        .take(2)
        .take_while(|(_, row)| is_content(row));
    let content = below
        .filter(|(_, row)| !row.text.ends_with("contained error:"))
        .take(1)
        .last();
    let last = content.map_or(at, |(index, _)| index);
    let message = unwrapped(&rows[at..=last]);
    let mut headline = Headline::new(CrashKind::FatalError, &message, gist(&message), at);
    headline.rows.end = last + 1;
    headline.clues.catch_all = true;
    Some(headline)
}

fn exception(rows: &[Row], at: usize) -> Option<Headline> {
    let text = rows[at].text;
    let terminated = regex!(
        r"terminate called after throwing an instance of .(\S+).$",
        r"|^libc\+\+abi\S*: (?:terminating (?:due to|with) uncaught exception of type )?(.+)",
        r"|^(terminate called .+|pure virtual method called)",
    );
    contains_any(text, &["terminat", "ure virtual"]).then_some(())?;
    let thrown = capture(terminated, text)?;
    let what = following(rows, at)
        .next()
        .and_then(|(index, row)| Some((index, row.text.strip_prefix("what():")?)));
    let message = what.map_or(thrown.to_owned(), |(_, what)| {
        format!("{thrown}: {}", what.trim())
    });
    let is_virtual = message.contains("ure virtual");
    let gist = if is_virtual {
        "pure virtual".into()
    } else {
        fingerprint::message(&message)
    };
    let mut headline = Headline::new(CrashKind::FatalError, &message, gist, at);
    headline.rows.end = what.map_or(at, |(index, _)| index) + 1;
    // What the standard library throws says little about who called it.
    headline.clues.catch_all =
        is_virtual || thrown.starts_with("std::") || thrown.starts_with("terminat");
    Some(headline)
}
