//! The input and the command in a person's report of a crash.

use crate::crash::command_line;
use crate::pattern::{ends_with_any, starts_with_any};
use crate::text::Row;
use crate::{Failure, Kind, Reproducer, path};

pub(crate) fn read(rows: &[Row], failures: &[Failure]) -> Option<Reproducer> {
    let crash = failures
        .iter()
        .find(|failure| failure.kind == Kind::Crash)?;
    let start = rows.partition_point(|row| row.number < crash.lines.first);
    let end = rows.partition_point(|row| row.number <= crash.lines.last);
    let (before, after) = (&rows[..start], &rows[end..]);

    let typed = before.iter().rev().chain(after).find_map(|row| {
        let in_prose = || {
            row.text
                .split('`')
                .skip(1)
                .step_by(2)
                .find_map(command_line)
        };
        command_line(row.text).or_else(in_prose)
    });
    let command = typed.or(crash.command.as_deref()).map(without_directory);
    let finders = [ir, catted, fenced, included];
    let input = finders
        .iter()
        .find_map(|find| find(before).or_else(|| find(after)))
        .map(text_of);
    (command.is_some() || input.is_some()).then_some(Reproducer { command, input })
}

/// Where the reporter keeps the tool is no help to a reader.
fn without_directory(command: &str) -> String {
    match command
        .split_once(' ')
        .filter(|_| !command.starts_with(['"', '\'']))
    {
        Some((program, arguments)) => format!("{} {arguments}", path::base_name(program)),
        None => command.to_owned(),
    }
}

fn text_of(rows: &[Row]) -> String {
    let lines: Vec<_> = rows.iter().map(|row| row.full).collect();
    lines.join("\n").trim_matches('\n').to_owned()
}

/// From the first line of an IR or MLIR module to its last.
fn ir<'r, 'a>(rows: &'r [Row<'a>]) -> Option<&'r [Row<'a>]> {
    let is_top_level = |row: &Row| {
        let starts = [
            "target datalayout",
            "target triple",
            "source_filename",
            "attributes #",
            "func.func ",
            "module {",
        ];
        starts_with_any(row.text, &starts)
            || (starts_with_any(row.text, &["define ", "declare "]) && row.text.contains('@'))
            || (row.text.starts_with(['@', '%', '!', '$', '#'])
                && row.text.contains(" = ")
                && row.full == row.text)
    };
    let opens = |row: &Row| is_top_level(row) && ends_with_any(row.text, &["{"]);
    let first = rows.iter().position(is_top_level)?;
    let (mut last, mut depth, mut has_function) = (first, 0usize, false);
    for (at, row) in rows.iter().enumerate().skip(first) {
        let is_filler = row.is_blank() || starts_with_any(row.text, &[";", "//"]);
        if row.is_fence() || (depth == 0 && !is_filler && !is_top_level(row)) {
            break;
        }
        has_function |= opens(row);
        depth =
            (depth + row.text.matches('{').count()).saturating_sub(row.text.matches('}').count());
        if !is_filler {
            last = at;
        }
    }
    has_function.then(|| &rows[first..=last])
}

/// What `$ cat a.c` printed.
fn catted<'r, 'a>(rows: &'r [Row<'a>]) -> Option<&'r [Row<'a>]> {
    let first = rows
        .iter()
        .position(|row| starts_with_any(row.text, &["$ cat ", "% cat ", "cat "]))?
        + 1;
    let is_over = |row: &Row| {
        row.is_fence()
            || starts_with_any(row.text, &["$ ", "% "])
            || command_line(row.text).is_some()
    };
    let length = rows[first..]
        .iter()
        .position(is_over)
        .unwrap_or(rows.len() - first);
    (length > 0).then(|| &rows[first..first + length])
}

/// The first fenced block that reads like a program.
fn fenced<'r, 'a>(rows: &'r [Row<'a>]) -> Option<&'r [Row<'a>]> {
    let fences: Vec<_> = (0..rows.len()).filter(|&at| rows[at].is_fence()).collect();
    let is_code = |row: &Row| {
        ends_with_any(row.text, &[";", "{", "}"])
            || row.text.eq_ignore_ascii_case("end")
            || row.text.starts_with("end ")
    };
    let mut blocks = fences
        .windows(2)
        .map(|pair| (rows[pair[0]].text, &rows[pair[0] + 1..pair[1]]));
    let is_patch = |fence: &str| ends_with_any(fence, &["diff", "suggestion"]);
    blocks
        .find(|(fence, block)| !is_patch(fence) && block.iter().any(is_code))
        .map(|(_, block)| block)
}

/// Unfenced C or C++, from its first `#include` to its last statement.
fn included<'r, 'a>(rows: &'r [Row<'a>]) -> Option<&'r [Row<'a>]> {
    let first = rows
        .iter()
        .position(|row| row.text.starts_with("#include"))?;
    let last = rows
        .iter()
        .rposition(|row| ends_with_any(row.text, &[";", "}"]))?;
    rows.get(first..=last).filter(|rows| !rows.is_empty())
}
