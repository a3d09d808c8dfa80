//! The input and the command in a person's report of a crash.

use crate::crash::{command_line, tool_of_command};
use crate::pattern::{contains_any, ends_with_any, regex, starts_with_any};
use crate::text::Row;
use crate::{Failure, Kind, Reproducer, path};

pub(crate) fn read(rows: &[Row], failures: &[Failure]) -> Option<Reproducer> {
    let crash = failures
        .iter()
        .find(|failure| failure.kind == Kind::Crash)?;
    let rows = without_patches(rows);
    let start = rows.partition_point(|row| row.number < crash.lines.first);
    let end = rows.partition_point(|row| row.number <= crash.lines.last);
    let (before, after) = (&rows[..start], &rows[end..]);

    // The input may also stand between the crash's message and its stack.
    let between = &rows[start..end];

    let command = command(crash, before.iter().rev().chain(after).chain(between));
    let finders = [ir, catted, fenced, included];
    let input = finders
        .iter()
        .find_map(|find| [before, after, between].into_iter().find_map(find))
        .map(text_of);
    (command.is_some() || input.is_some()).then_some(Reproducer { command, input })
}

/// A patch in a report is a suggested fix, however much it looks like a program.
fn without_patches<'a>(rows: &[Row<'a>]) -> Vec<Row<'a>> {
    let (mut kept, mut rest) = (Vec::new(), rows);
    let mut in_block = false;
    while let [row, after @ ..] = rest {
        // A fence that names a language opens a block, even if the last one was never closed.
        let label = row.text.trim_start_matches(['`', '~']).trim();
        let opens = row.is_fence() && !(in_block && label.is_empty());
        let inside = || after.iter().take_while(|row| !row.is_fence());
        let is_labelled = || starts_with_any(label, &["diff", "patch", "suggestion"]);
        let length = if opens && (is_labelled() || inside().any(is_changed_code)) {
            in_block = false;
            inside().count() + 1
        } else if starts_with_any(row.text, &["diff --git ", "@@ -"]) {
            after.iter().take_while(|row| is_in_diff(row)).count()
        } else {
            in_block = opens || (in_block && !row.is_fence());
            kept.push(*row);
            0
        };
        rest = after.get(length..).unwrap_or_default();
    }
    kept
}

fn is_changed_code(row: &Row) -> bool {
    // +  if (!V) return nullptr;
    row.full.starts_with(['+', '-']) && regex!(r"^[+-](?:\s|[A-Za-z#}]).*[;{}]$").is_match(row.full)
}

fn is_in_diff(row: &Row) -> bool {
    let starts = [
        "+",
        "-",
        " ",
        "\t",
        "@@ ",
        "diff ",
        "index ",
        "new file ",
        "\\ ",
    ];
    !row.is_fence() && (row.is_blank() || starts_with_any(row.full, &starts))
}

/// The command that crashes. A report also shows those that made its input, or that work.
fn command<'r, 'a: 'r>(crash: &Failure, rows: impl Iterator<Item = &'r Row<'a>>) -> Option<String> {
    let typed: Vec<_> = rows.flat_map(|row| commands_in(row.text)).collect();
    let tool = crash.crash.as_ref().and_then(|crash| crash.tool.as_deref());
    let runs = |command: &str, tool: &str| {
        let mut programs = command.split(" | ").filter_map(tool_of_command);
        programs.any(|program| program == tool || (tool == "clang" && program.starts_with(tool)))
    };
    let running = |tool: &str| typed.iter().copied().find(|command| runs(command, tool));
    tool.and_then(running)
        // The driver runs the linker and other tools with arguments that nobody can repeat.
        .or_else(|| running("clang").filter(|_| tool.is_some_and(|tool| tool.contains("ld"))))
        .or(crash.command.as_deref())
        .or(typed.first().copied())
        .map(without_directory)
}

/// The commands that a row consists of, or that it has between backticks.
fn commands_in(text: &str) -> impl Iterator<Item = &str> {
    let has_spans = text.matches('`').count() >= 2;
    let spans = text
        .split('`')
        .skip(1)
        .step_by(2)
        .filter(move |_| has_spans);
    let whole = Some(text).filter(|_| !has_spans && !text.contains("Program arguments:"));
    (whole.into_iter().chain(spans))
        .flat_map(|line| line.split(" && "))
        .filter_map(command_line)
        .map(|command| command.split(" # ").next().unwrap_or(command).trim_end())
        .filter(|command| !ends_with_any(command, &[" --version", " -version"]))
        .filter(|command| {
            command
                .split_once(' ')
                .is_some_and(|(_, rest)| rest != "-v")
        })
}

/// What follows a shell's prompt.
fn after_prompt(text: &str) -> Option<&str> {
    // $ cat        [13] % cat        dev@host:~/work$ cat        [dev@host work]# cat        (env) ❯ cat
    let prompt = regex!(
        r"^(?:\(\S+\) )?(?:(?:\[[^\]]*\] ?|[\w.-]*[@:~]\S* ?(?:\S+ )?)[$%#>❯]|[\w.-]*[$%❯])(?: +|$)"
    );
    Some(&text[prompt.find(text)?.end()..])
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
    let is_cat = |row: &Row| {
        row.text.contains("cat ")
            && after_prompt(row.text)
                .unwrap_or(row.text)
                .starts_with("cat ")
    };
    let first = rows.iter().position(is_cat)? + 1;
    // cat > a.c <<'EOF'
    let delimiter = rows[first - 1].text.split_once("<<").and_then(|(_, rest)| {
        Some(
            rest.split_whitespace()
                .next()?
                .trim_matches(['\'', '"', '-']),
        )
    });
    let is_over = |row: &Row| {
        row.is_fence()
            || Some(row.text) == delimiter
            || after_prompt(row.text).is_some()
            || (command_line(row.text).is_some() && !row.text.contains("RUN:"))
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
    let mut blocks = fences.windows(2).map(|pair| &rows[pair[0] + 1..pair[1]]);
    let is_output =
        |row: &Row| contains_any(row.text, &["Stack dump", "PLEASE submit", "Assertion `"]);
    blocks.find(|block| block.iter().any(is_code) && !block.iter().any(is_output))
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
