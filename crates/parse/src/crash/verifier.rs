//! The IR and machine verifiers, which give their reasons before an error that names none.

use super::headline::{Headline, is_mention};
use super::{fatal, tool};
use crate::pattern::{capture, contains_any, ends_with_any, regex, starts_with_any};
use crate::text::{Role, Row, following, preceding};
use crate::{CrashKind, fingerprint};

pub(super) fn read(rows: &[Row], at: usize) -> Option<Headline> {
    machine(rows, at).or_else(|| ir(rows, at))
}

/// Whether the text is the error that follows either verifier's complaints.
pub(super) fn is_conclusion(text: &str) -> bool {
    let conclusions = [
        "Broken module found",
        "Broken function found",
        " machine code errors",
    ];
    fatal::reported(text).is_some_and(|(_, message)| contains_any(message, &conclusions))
        || (text.contains("error: ") && text.ends_with("input module is broken!"))
}

/// *** Bad machine code: Using an undefined physical register ***
fn machine(rows: &[Row], at: usize) -> Option<Headline> {
    let (before, complaint) = rows[at].text.split_once("Bad machine code: ")?;
    if is_mention(before) {
        return None;
    }
    let complaint = complaint.trim_end_matches(['*', ' ']);
    let message = format!("Bad machine code: {complaint}");
    let mut headline = Headline::new(
        CrashKind::FatalError,
        &message,
        fingerprint::message(&message),
        at,
    );
    let instruction = following(rows, at)
        .take(5)
        .find(|(_, row)| row.text.contains("instruction:"));
    if let Some((index, row)) = instruction {
        // - instruction: 64B  %3:gpr = nsw ADDWrr %1, %2
        let text = row.text.split_once("instruction:")?.1;
        let text = text
            .split_once(" = ")
            .map_or(text, |(_, operation)| operation);
        let is_opcode = |word: &&str| {
            word.starts_with(char::is_alphabetic) && word.contains(char::is_uppercase)
        };
        headline.clues.detail = text.split_whitespace().find(is_opcode).map(str::to_owned);
        headline.rows.end = index + 1;
    }
    Some(headline)
}

/// A sentence, the instructions that it is about, and `LLVM ERROR: Broken module found`.
fn ir(rows: &[Row], at: usize) -> Option<Headline> {
    let text = rows[at].text;
    let first = if text == "Instruction does not dominate all uses!" {
        Some(at)
    } else if is_conclusion(text) {
        let is_own =
            |row: &Row| row.role != Role::Routine && !row.is_fence() && !is_preamble(row.text);
        let above = preceding(rows, at).take_while(|(_, row)| is_own(row));
        let complaints = above.filter(|(index, _)| is_complaint(rows, *index));
        complaints
            .last()
            .map(|(index, _)| index)
            .filter(|_| !text.contains("machine code"))
    } else {
        return None;
    };
    let Some(first) = first else {
        let message =
            fatal::reported(text).map_or("input module is broken", |(_, message)| message);
        let gist = if text.contains("machine code") {
            "bad machine code"
        } else {
            "broken module"
        };
        let mut headline = Headline::new(CrashKind::FatalError, message, gist.into(), at);
        headline.clues.catch_all = true;
        return Some(headline);
    };
    let complaint = rows[first].text;
    let mut headline = Headline::new(
        CrashKind::FatalError,
        complaint,
        fingerprint::message(complaint),
        first,
    );
    headline.rows.end = at + 1;
    let opcode = regex!(r"^(?:%\S+ = )?(?:(?:must|no)?tail )?([a-z]+) ");
    let instruction = following(rows, first)
        .next()
        .and_then(|(_, row)| capture(opcode, row.text));
    headline.clues.detail = instruction.filter(|word| *word != "in").map(str::to_owned);
    Some(headline)
}

fn is_preamble(text: &str) -> bool {
    starts_with_any(
        text,
        &["# ", "+ ", "$ ", "--", "FAILED: ", "Command Output", "****"],
    ) || text.contains("RUN: at line")
        || tool::command_line(text).is_some()
}

/// A complaint is a sentence that ends in `!` or stands right above IR.
fn is_complaint(rows: &[Row], at: usize) -> bool {
    let is_ir = |row: &Row| {
        row.full.len() > rows[at].full.len() - rows[at].text.len() + row.text.len()
            || starts_with_any(
                row.text,
                &[
                    "%", "!", "ptr ", "label ", "i8* ", "void ", "call ", "store ", "ret ",
                ],
            )
    };
    let text = rows[at].text;
    text.starts_with(char::is_alphabetic)
        && text.contains(' ')
        && !is_ir(&rows[at])
        && !starts_with_any(text, &["in function ", "warning"])
        && !ends_with_any(text, &[":", "{"])
        && (text.ends_with('!')
            || following(rows, at)
                .next()
                .is_some_and(|(_, next)| is_ir(next)))
}
