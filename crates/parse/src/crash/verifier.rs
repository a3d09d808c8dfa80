//! The IR and machine verifiers, which give their reasons before an error that names none.

use super::headline::{Headline, is_mention};
use super::{fatal, pass, tool};
use crate::pattern::{capture, contains_any, ends_with_any, regex, starts_with_any};
use crate::text::{Role, Row, following, preceding};
use crate::{CrashKind, fingerprint};

pub(super) fn read(rows: &[Row], at: usize) -> Option<Headline> {
    let mut headline = machine(rows, at).or_else(|| ir(rows, at))?;
    headline.is_verifier = true;
    Some(headline)
}

/// The pass that did the damage, where a verifier that ran after it found that. `running` and
/// `command` are what the stack dump gives.
pub(super) fn suspect(
    rows: &[Row],
    headline: &Headline,
    running: Option<&str>,
    command: Option<&str>,
) -> Option<String> {
    (headline.is_verifier && running.is_none_or(pass::is_verifier)).then_some(())?;
    // LLVM ERROR: Broken function found after pass "LICMPass", compilation aborted!
    let conclusion = rows[headline.rows.end - 1].text.split_once(" after pass ");
    let named = conclusion.and_then(|(_, rest)| rest.split(',').next());
    let typed = || {
        let mut above = preceding(rows, headline.rows.start);
        above.find_map(|(_, row)| row.text.split('`').find_map(tool::command_line))
    };
    named
        .map(|name| name.trim_matches('"').to_owned())
        .or_else(|| pass::under_test(command.or_else(typed)?))
}

/// Every bug that `assert(!verifyFunction(F))` catches has that message, so the complaint above it
/// has to tell them apart.
pub(super) fn refine_assertion(rows: &[Row], headline: &mut Headline) {
    if contains_any(&headline.message, &["verif", "Verif"])
        && let Some(first) = first_complaint(rows, headline.rows.start, Certainty::Shown)
    {
        headline.clues.detail = Some(fingerprint::message(rows[first].text));
        headline.rows.start = first;
    }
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
    let first = if text.trim_end_matches('!') == "Instruction does not dominate all uses" {
        // Whatever stops the program in other words is the crash, and this is its reason.
        let is_stop = |row: &Row| contains_any(row.text, &["Assertion", "UNREACHABLE executed"]);
        let mut below = following(rows, at)
            .take(10)
            .take_while(|(_, row)| !is_conclusion(row.text));
        if below.any(|(_, row)| is_stop(row)) {
            return None;
        }
        first_complaint(rows, at, Certainty::Shown).or(Some(at))
    } else if is_conclusion(text) {
        first_complaint(rows, at, Certainty::Implied).filter(|_| !text.contains("machine code"))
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

#[derive(Clone, Copy, PartialEq)]
enum Certainty {
    /// A complaint must look like one: it ends in `!` or stands right above IR.
    Shown,
    /// The verifier's conclusion follows, so a sentence right above that is a complaint too.
    Implied,
}

/// The first of the complaints that stand right above a row, each with the IR that it is about.
fn first_complaint(rows: &[Row], at: usize, certainty: Certainty) -> Option<usize> {
    let mut first = None;
    // Whether the row below the current one vouches for it.
    let mut is_vouched = certainty == Certainty::Implied;
    for (index, row) in preceding(rows, at) {
        let text = row.text;
        if row.role == Role::Routine || row.is_fence() || is_preamble(text) {
            break;
        }
        if is_ir(row, &rows[at]) {
            is_vouched = true;
            continue;
        }
        if text.starts_with("in function ") {
            continue;
        }
        let is_sentence = text.starts_with(|c: char| c.is_alphabetic() || "'`!".contains(c))
            && text.contains(' ')
            && !contains_any(text, &["warning", "rror: "])
            && !ends_with_any(text, &[":", "{"]);
        if is_sentence && (is_vouched || text.ends_with('!')) {
            first = Some(index);
        } else if first.is_some() {
            break;
        }
        is_vouched = false;
    }
    first
}

/// The verifier indents instructions, but not other values, and mail may lose the indent.
fn is_ir(row: &Row, margin: &Row) -> bool {
    let indent = |row: &Row| row.full.len() - row.full.trim_start().len();
    let value = regex!(
        // %x = add        !4 = !{}        <2 x i8> %v        i32 0        ptr @f        store i8 0, ptr %p
        r"^(?:[%@<\[{}]|!\d|!DI|#dbg|; |i\d+\b|(?:ptr|label|void|float|double|define|declare) ",
        r"|(?:call|tail|musttail|invoke|store|ret|br|switch) (?:.*[%@]|void|i\d)|unreachable$)",
    );
    indent(row) > indent(margin) || value.is_match(row.text)
}
