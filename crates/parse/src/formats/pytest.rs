//! pytest, with xdist and rerunfailures.
//!
//! A result line has a test's full name, and a block under `FAILURES` has its last part and the
//! reason. Either can be switched off, so a whole run is read at once and the two are paired.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet, VecDeque};

use botwatch_profile::Profile;

use super::python;
use super::results::{self, Part, Results, Run, after_number};
use crate::draft::{Draft, Strength};
use crate::format::{Format, Found};
use crate::landmark::Landmark;
use crate::pattern::{contains_any, ends_with_any, regex, starts_with_any};
use crate::rerun;
use crate::text::Row;
use crate::{Status, Test, path};

pub(super) const FORMAT: Format = Format {
    markers: &[
        "session starts",
        "FAIL",
        "ERROR ",
        " ERROR",
        "RERUN",
        "PASSES =",
        " summary ",
        "___ ",
        "passed in",
        "passed, ",
        "failed in",
        "failed, ",
        "rror in",
        "rrors in",
        "Fatal Python",
    ],
    read,
    landmark: Some(landmark),
};

/// A line of pytest's own.
enum Line<'a> {
    Start,
    /// `=== FAILURES ===`, or another heading, below which blocks show no failures.
    Section {
        has_failures: bool,
    },
    /// `____ TestCart.test_total ____`
    Block(&'a str),
    /// A name, with the message that the short summary gives.
    Failed(Phase, Cow<'a, str>, &'a str),
    /// The interpreter died while it ran this test.
    Died(&'a str),
    Rerun(&'a str),
    Passed(&'a str),
    /// `=== 1 failed, 2 passed in 0.1s ===`
    Totals,
}

/// A test can fail once in each phase, and each failure has its own result line and block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Phase {
    /// The test itself, for which pytest's word is `FAILED`.
    Call,
    /// Its collection, setup or teardown, for which the word is `ERROR`.
    Around,
}

fn line(text: &str) -> Option<Line<'_>> {
    match text.as_bytes().first()? {
        b'=' => heading(text.strip_suffix('=')?.trim_matches(['=', ' '])),
        b'_' if text.ends_with('_') => {
            let title = text
                .trim_matches('_')
                .strip_prefix(' ')?
                .strip_suffix(' ')?;
            (!title.starts_with("_ _")).then_some(Line::Block(title))
        }
        b'0'..=b'9' if is_totals(text) => Some(Line::Totals),
        b'S' if text.starts_with("SUBFAILED") => subtest(&text["SUBFAILED".len()..]),
        _ => result(text),
    }
}

fn heading(title: &str) -> Option<Line<'_>> {
    let section = |has_failures| Some(Line::Section { has_failures });
    match title {
        "test session starts" => Some(Line::Start),
        "FAILURES" | "ERRORS" => section(true),
        "PASSES" | "XPASSES" | "XFAILURES" | "RERUNS" | "warnings summary" => section(false),
        _ if title.ends_with("test summary info") => section(false),
        _ => is_totals(title).then_some(Line::Totals),
    }
}

/// `1 failed, 2 passed in 0.12s`, `1 error in 65.00s (0:01:05)` or `2 passed in 0.1 seconds`.
fn is_totals(text: &str) -> bool {
    let counts = [
        " passed",
        " failed",
        " error",
        " skipped",
        " xfailed",
        " deselected",
    ];
    after_number(text).is_some_and(|rest| starts_with_any(rest, &counts))
        && text.ends_with(['s', ')'])
        && (text.rsplit_once(" in ")).is_some_and(|(_, time)| after_number(time).is_some())
}

/// `FAILED a.py::test_b - why`, `a.py::test_b FAILED [ 50%]` or `[gw0] [ 50%] FAILED a.py::test_b`.
fn result(text: &str) -> Option<Line<'_>> {
    let text = match text.strip_prefix("[gw") {
        Some(rest) => rest.split_once("%] ").or_else(|| rest.split_once("] "))?.1,
        None => text,
    };
    // Every name has a file's extension.
    memchr::memchr(b'.', text.as_bytes())?;
    let (first, rest) = text.split_at(text.bytes().position(|byte| byte == b' ')?);
    let rest = &rest[1..];
    let (word, name, message) = if is_name(first) {
        let (name, rest) = split_name(text);
        let rest = rest.trim_start();
        if rest.starts_with("Fatal Python error") {
            return Some(Line::Died(name));
        }
        // An inherited test is followed by `<- base.py`.
        let rest = rest
            .strip_prefix("<- ")
            .map_or(Some(rest), |rest| Some(rest.split_once(' ')?.1))?;
        (rest.split(' ').next()?, name, "")
    } else if first.bytes().all(|byte| byte.is_ascii_uppercase()) {
        let (name, message) = name_and_message(rest)?;
        (first, name, message)
    } else {
        return None;
    };
    match word {
        "FAILED" => Some(Line::Failed(Phase::Call, name.into(), message)),
        "ERROR" => Some(Line::Failed(Phase::Around, name.into(), message)),
        "RERUN" => Some(Line::Rerun(name)),
        "PASSED" | "SKIPPED" | "XFAIL" | "XPASS" => Some(Line::Passed(name)),
        _ => None,
    }
}

/// `[tea] (cups=2) a.py::test_b - why`. A subtest is named as in its block's heading, with its label last.
fn subtest(text: &str) -> Option<Line<'_>> {
    let (label, rest) = text.split_at(text[..text.find(".py::")?].rfind(' ')?);
    let (name, message) = name_and_message(&rest[1..])?;
    let name = format!("{name} {}", label.trim());
    Some(Line::Failed(
        Phase::Call,
        name.trim_end().to_owned().into(),
        message,
    ))
}

/// Splits `a.py::test_b - why`, in which the message is optional.
fn name_and_message(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = split_name(text);
    if rest.is_empty() || rest.starts_with(" - ") {
        let message = rest.strip_prefix(" - ").unwrap_or_default();
        return (is_name(name) || name.ends_with(".py")).then_some((name, message));
    }
    // A method that a program made can have spaces in its name.
    text.split_once(" - ").filter(|_| is_name(name))
}

/// Whether a word starts with a file's name and `::`.
fn is_name(word: &str) -> bool {
    let colon = word.bytes().position(|byte| byte == b':');
    colon.is_some_and(|at| word[at..].starts_with("::") && word[..at].contains('.'))
}

/// Splits off a name, whose parameters in brackets may hold anything.
fn split_name(text: &str) -> (&str, &str) {
    let space = text.find(' ').unwrap_or(text.len());
    if !text[..space].contains('[') {
        return text.split_at(space);
    }
    let ends = [
        "] - ", "] FAILED", "] ERROR", "] PASSED", "] RERUN", "] SKIP", "] X", "] <- ", "] Fatal",
    ];
    let closing = text
        .match_indices(']')
        .find(|(at, _)| starts_with_any(&text[*at..], &ends));
    text.split_at(closing.map_or(text.len(), |(at, _)| at + 1))
}

fn landmark(text: &str) -> Option<Landmark> {
    Some(match line(text)? {
        Line::Block(title) => is_test_title(title).then_some(Landmark::Report(matters))?,
        Line::Section { has_failures: true } => Landmark::Report(matters),
        Line::Died(_) => Landmark::Failure,
        Line::Passed(_) => Landmark::Passed,
        _ => Landmark::Note,
    })
}

/// Whether a line heads a block, or shows where or why a test failed. A long name leaves a heading only
/// one underscore at each end, and a long test puts the reason far below it.
fn matters(line: &str) -> bool {
    contains_any(line, &["E   ", ">   ", "- Captured ", "File \""])
        || line.trim_end().ends_with(" _")
}

/// Other tools underline headings in this way too.
fn is_test_title(title: &str) -> bool {
    contains_any(title, &["test", "Test"]) || title.starts_with("ERROR ")
}

/// The block of one failure.
struct Block<'r, 'a> {
    head: &'r Row<'a>,
    rows: &'r [Row<'a>],
}

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    landmark(rows[at].text)?;
    let run = Run::at(rows, at, |row| {
        Some(match line(row.text)? {
            Line::Start => Part::Start,
            Line::Totals => Part::Close,
            _ => Part::Middle,
        })
    })?;
    let mut results = Results::default();
    let mut blocks: HashMap<(Phase, String), VecDeque<Block>> = HashMap::new();
    let (mut failed, mut reruns, mut passed) = (Vec::new(), Vec::new(), HashSet::new());
    // An excerpt may start below the heading.
    let mut in_failures = None;
    for (head, rows) in run.sections(rows) {
        match line(head.text) {
            Some(Line::Section { has_failures }) => in_failures = Some(has_failures),
            Some(Line::Block(title)) if in_failures.unwrap_or(reason(rows).is_some()) => {
                let phase = match title.starts_with("ERROR ") {
                    true => Phase::Around,
                    false => Phase::Call,
                };
                let blocks = blocks
                    .entry((phase, key_of_title(title, rows)))
                    .or_default();
                blocks.push_back(Block { head, rows });
            }
            Some(Line::Failed(phase, name, message)) => failed.push((phase, name, message, head)),
            Some(Line::Rerun(name)) => reruns.push((name, head)),
            Some(Line::Passed(name)) if !reruns.is_empty() => drop(passed.insert(name)),
            Some(Line::Died(name)) => {
                let output: Vec<_> = [head].into_iter().chain(rows).copied().collect();
                results.add(results::explained(
                    test(name, profile),
                    head,
                    "",
                    &output,
                    profile,
                ));
            }
            _ => {}
        }
    }

    // A test's own failure outranks that of its teardown, whichever is printed first.
    failed.sort_by_key(|(phase, ..)| *phase);
    let mut paired = HashSet::new();
    for &(phase, ref name, message, head) in &failed {
        let name = &**name;
        let is_first = paired.insert((phase, name));
        let block = is_first.then(|| blocks.get_mut(&(phase, key_of_name(name)))?.pop_front());
        let is_outranked = phase == Phase::Around && paired.contains(&(Phase::Call, name));
        // The short summary repeats what `--verbose` said, and adds a message.
        if is_outranked || (!is_first && (message.is_empty() || results.is_strong(name))) {
            continue;
        }
        results.add(match block.flatten() {
            Some(block) => explain(test(name, profile), block.head, block.rows, message),
            None => explain(test(name, profile), head, &[], message),
        });
    }
    // What is left has no result line.
    blocks.retain(|_, left| !left.is_empty());
    let named = paired.iter().filter(|_| !blocks.is_empty());
    let named: HashSet<_> = named
        .map(|(phase, name)| (*phase, key_of_name(name)))
        .collect();
    let has_block = |phase, key: &str| blocks.contains_key(&(phase, key.to_owned()));
    let is_outranked = |phase, key: &str| {
        phase == Phase::Around
            && (has_block(Phase::Call, key) || named.contains(&(Phase::Call, key.to_owned())))
    };
    let unnamed =
        (blocks.iter()).filter(|(it, _)| !named.contains(*it) && !is_outranked(it.0, &it.1));
    let mut unnamed: Vec<_> = unnamed
        .flat_map(|((_, key), all)| all.iter().map(move |block| (key, block)))
        .collect();
    unnamed.sort_by_key(|(_, block)| block.head.number);
    for (key, block) in unnamed {
        let test = test(&name_of_key(key, block.rows), profile);
        results.add(explain(test, block.head, block.rows, ""));
    }
    for (name, head) in reruns {
        let key = key_of_name(name);
        let failed = results.contains(name)
            || has_block(Phase::Call, &key)
            || has_block(Phase::Around, &key);
        if !failed && (run.is_closed || passed.contains(name)) {
            results.passed_on_retry(test(name, profile), head);
        }
    }
    results.drafts.sort_by_cached_key(|draft| draft.lines.first);
    run.found(rows, results.drafts)
}

/// The test with a name such as `tests/test_cart.py::TestCart::test_total[tea]`.
pub(super) fn test(name: &str, profile: &Profile) -> Test {
    let file = name
        .split_once("::")
        .map(|(file, _)| file)
        .or(name.ends_with(".py").then_some(name));
    results::in_file(results::test(name, Status::Fail), file, profile).run_by(rerun::pytest)
}

/// How a block's heading names this test.
fn key_of_name(name: &str) -> String {
    let case = name.split_once("::").map_or(name, |(_, case)| case);
    case.replace("::", ".")
}

fn key_of_title(title: &str, rows: &[Row]) -> String {
    let phases = [
        "ERROR at setup of ",
        "ERROR at teardown of ",
        "ERROR collecting ",
        "[doctest] ",
    ];
    let key = phases.iter().find_map(|phase| title.strip_prefix(phase));
    // worker 'gw0' crashed while running 'a.py::test_b'
    let crashed = rows
        .iter()
        .take(2)
        .find_map(|row| row.text.split_once("crashed while running '"));
    match crashed {
        Some((_, name)) => key_of_name(name.trim_end_matches('\'')),
        None => key.unwrap_or(title).replace("::", "."),
    }
}

/// The full name, as far as a block shows it.
fn name_of_key(key: &str, rows: &[Row]) -> String {
    let files = || rows.iter().filter_map(place);
    let file = files()
        .find(|file| path::base_name(file).contains("test") && !file.ends_with("conftest.py"));
    // Only the dots between identifiers stand for `::`. Parameters and labels may hold others.
    let dotted = regex!(r"^(?:[^\s.\[(]+\.)*[^\s\d]").find(key);
    let (case, rest) = key.split_at(dotted.map_or(0, |it| it.end()));
    match file.filter(|_| !key.ends_with(".py")) {
        Some(file) => format!("{file}::{}{rest}", case.replace('.', "::")),
        None => key.to_owned(),
    }
}

/// The file in `tests/test_cart.py:9: AssertionError`.
fn place<'a>(row: &Row<'a>) -> Option<&'a str> {
    let (stem, rest) = row.text.split_once(".py:")?;
    (!stem.contains(' ') && after_number(rest)?.starts_with(':'))
        .then(|| &row.text[..stem.len() + 3])
}

/// The message of the exception that failed a test, and the rows that show it.
pub(super) fn reason<'r, 'a>(block: &'r [Row<'a>]) -> Option<(&'a str, Vec<&'r Row<'a>>)> {
    let captured = block
        .iter()
        .position(|row| row.text.contains("- Captured "));
    let block = &block[..captured.unwrap_or(block.len())];
    let error = |row: &Row<'a>| {
        row.text
            .strip_prefix("E ")
            .or((row.text == "E").then_some(""))
    };
    // Of chained exceptions the last is the one that pytest reports.
    let Some(last) = block.iter().rposition(|row| error(row).is_some()) else {
        let raised = python::raised(block)?;
        return Some((raised.row.text, raised.rows().collect()));
    };
    let first = (block[..last].iter().rposition(|row| error(row).is_none())).map_or(0, |at| at + 1);
    let texts = || block[first..=last].iter().filter_map(error).map(str::trim);
    let is_message = |text: &&str| text.starts_with("assert ") || python::is_exception(text);
    let message = texts().find(is_message).or_else(|| texts().next())?;
    let source = block[..first]
        .iter()
        .rfind(|row| row.text.contains(char::is_alphanumeric));
    let location = block[last..].iter().find(|row| place(row).is_some());
    let errors = block[first..=last].iter().take(5);
    Some((
        message,
        source.into_iter().chain(errors).chain(location).collect(),
    ))
}

/// `summary` is the message on the test's result line, which pytest cuts to the terminal's width.
pub(super) fn explain(mut test: Test, head: &Row, block: &[Row], summary: &str) -> Draft {
    let said = |start: &str| block.iter().take(2).find(|row| row.text.starts_with(start));
    let remark = said("[XPASS(strict)]").or_else(|| said("worker '"));
    let (message, shown) = reason(block)
        .or_else(|| Some((remark?.text, vec![remark?])))
        .unwrap_or_else(|| (summary, results::last_words(block).collect()));
    if message.starts_with("[XPASS(strict)]") {
        test.status = Status::UnexpectedPass;
    } else if message.starts_with("Failed: Timeout") {
        test.status = Status::Timeout;
    }
    let is_cut = message == summary && ends_with_any(message, &["..."]);
    let draft = match message {
        "" => results::named(test, head),
        _ if message.starts_with("worker '") => {
            results::saying(test, head, "its worker crashed").with_strength(Strength::Weak)
        }
        _ if is_cut && test.status == Status::Fail => Draft {
            summary: message.to_owned(),
            ..results::named(test, head)
        },
        _ => results::saying(test, head, message),
    };
    draft.showing(shown).spanning(block)
}
