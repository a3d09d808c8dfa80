//! The input and the command in a person's report of a crash.

use crate::command_files::{input_name, is_intermediate, output_names};
use crate::crash::{command_line, tool_of_command};
use crate::pattern::{capture, contains_any, ends_with_any, regex, starts_with_any};
use crate::text::Row;
use crate::{Failure, Kind, Reproducer, path};

pub(crate) fn read(rows: &[Row], failures: &[Failure]) -> Option<Reproducer> {
    let crash = failures
        .iter()
        .find(|failure| failure.kind == Kind::Crash)?;
    let rows = without_patches(rows);
    let [before, after, between] = around(&rows, crash);
    let command = command(crash, before.iter().rev().chain(after).chain(between));
    let input = input(&rows, crash, command.as_deref().unwrap_or_default());
    (command.is_some() || input.is_some()).then_some(Reproducer { command, input })
}

/// The rows before a crash, after it, and between its message and its stack. The input may stand in any of them.
fn around<'r, 'a>(rows: &'r [Row<'a>], crash: &Failure) -> [&'r [Row<'a>]; 3] {
    let start = rows.partition_point(|row| row.number < crash.lines.first);
    let end = rows.partition_point(|row| row.number <= crash.lines.last);
    [&rows[..start], &rows[end..], &rows[start..end]]
}

/// The text of what the command reads.
fn input(rows: &[Row], crash: &Failure, command: &str) -> Option<String> {
    let rows = without_outputs(rows, command);
    let (parts, name) = (around(&rows, crash), input_name(command));
    let find = |finder: Finder| parts.into_iter().find_map(finder);
    let by_name = |name| parts.into_iter().find_map(|rows| catted_file(rows, name));
    let is_ir = |found: &&[Row]| ir(found).is_some();
    let found = name
        .and_then(|name| by_name(name).or_else(|| labelled(&rows, name)))
        .or_else(|| match name.map(is_intermediate) {
            // A report that shows both a program and its IR has made the IR from the program.
            Some(false) => [catted, fenced, included]
                .into_iter()
                .filter_map(|it| find(it))
                .find(|it| !is_ir(it)),
            _ => [ir, catted, fenced, included]
                .into_iter()
                .find_map(|it| find(it)),
        });
    found.map(text_of)
}

type Finder = for<'r, 'a> fn(&'r [Row<'a>]) -> Option<&'r [Row<'a>]>;

/// Leaves out the files that the command writes, the IR that it prints, and any block that is introduced as an
/// output or as a fix.
fn without_outputs<'a>(rows: &[Row<'a>], command: &str) -> Vec<Row<'a>> {
    let (mut kept, mut rest) = (Vec::new(), rows);
    while let [row, after @ ..] = rest {
        let typed = after_prompt(row.text).and_then(command_line);
        let is_output_shown = || {
            let shown = catted_name(row);
            shown != input_name(command) && output_names(command).any(|name| shown == Some(name))
        };
        let introduction = || {
            rows[..rows.len() - rest.len()]
                .iter()
                .rfind(|row| !row.is_blank())
        };
        let length = if is_output_shown() {
            catted(rest).map_or(0, <[Row]>::len)
        } else if row.is_fence()
            && introduction().is_some_and(|it| introduces_other(it.text, command))
        {
            after.iter().take_while(|row| !row.is_fence()).count() + 1
        } else if typed.and_then(input_name).is_some() || row.text.contains("*** IR Dump ") {
            kept.push(*row);
            printed_ir(after)
        } else {
            kept.push(*row);
            0
        };
        rest = after.get(length..).unwrap_or_default();
    }
    kept
}

/// Whether a sentence says that the block below it is a fix or an output.
fn introduces_other(sentence: &str, command: &str) -> bool {
    let names_output = output_names(command).any(|name| is_label(sentence, name));
    let names_input = input_name(command).is_some_and(|name| is_label(sentence, name));
    // This fixes it for me:        A possible fix would be:        The output is:        opt turns it into:
    let other = regex!(
        r"(?i)\b(?:this|that|following) (?:\w+ )?fixes\b|\b(?:fix|workaround)(?: \w+){0,3}:$|\bI(?: would|.d)? suggest\b",
        r"|\b(?:output|result)(?: \w+){0,2}:$|\b(?:produces|generates|emits|into)(?: this)?:$",
    );
    let input = regex!(r"(?i)repro|input|reduced|test ?case|break|\bafter\b");
    !names_input && (names_output || (other.is_match(sentence) && !input.is_match(sentence)))
}

/// Whether a sentence names a file, and is not a command that does.
fn is_label(sentence: &str, name: &str) -> bool {
    let mut words = sentence.split(|c: char| !c.is_alphanumeric() && !"._+-".contains(c));
    words.any(|word| word.trim_end_matches('.') == name) && commands_in(sentence).next().is_none()
}

/// The fenced block below the sentence that names a file.
fn labelled<'r, 'a>(rows: &'r [Row<'a>], name: &str) -> Option<&'r [Row<'a>]> {
    let fences = Vec::from_iter((0..rows.len()).filter(|&at| rows[at].is_fence()));
    fences.chunks_exact(2).find_map(|pair| {
        let label = rows[..pair[0]].iter().rfind(|row| !row.is_blank())?;
        let block = fenced(&rows[pair[0]..=pair[1]]);
        block.filter(|it| is_label(label.text, name) && ir(it).is_some() == is_intermediate(name))
    })
}

/// How many rows at the start are IR that a command printed.
fn printed_ir(rows: &[Row]) -> usize {
    let is_filler = |row: &&Row| row.is_blank() || row.text.starts_with(';');
    let start = rows.iter().take_while(is_filler).count();
    let starts_module = rows.get(start).is_some_and(is_top_level);
    (starts_module.then(|| ir(rows)).flatten()).map_or(0, |module| start + module.len())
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

/// Whether a row starts a declaration of IR or MLIR.
fn is_top_level(row: &Row) -> bool {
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
}

/// From the first line of an IR or MLIR module to its last.
fn ir<'r, 'a>(rows: &'r [Row<'a>]) -> Option<&'r [Row<'a>]> {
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

/// The name of the file that a row shows or writes with `cat`, without its directory.
fn catted_name<'a>(row: &Row<'a>) -> Option<&'a str> {
    row.text.contains("cat ").then_some(())?;
    let typed = after_prompt(row.text).unwrap_or(row.text);
    // cat a.c        cat > a.c <<'EOF'        cat <<EOF >a.c
    let cat = regex!(r"^cat +(?:<<\S+ *)?(?:> *)?([^\s<]*)");
    capture(cat, typed).map(path::base_name)
}

/// What `cat` printed of the file with a name.
fn catted_file<'r, 'a>(rows: &'r [Row<'a>], name: &str) -> Option<&'r [Row<'a>]> {
    let at = rows.iter().position(|row| catted_name(row) == Some(name))?;
    let shown = catted(&rows[at..])?;
    // Prose may follow the file directly, and a module's end is known.
    ir(shown).filter(|_| is_intermediate(name)).or(Some(shown))
}

/// What `$ cat a.c` printed.
fn catted<'r, 'a>(rows: &'r [Row<'a>]) -> Option<&'r [Row<'a>]> {
    let first = rows.iter().position(|row| catted_name(row).is_some())? + 1;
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
    let blocks = fences.windows(2).map(|pair| &rows[pair[0] + 1..pair[1]]);
    let is_output =
        |row: &Row| contains_any(row.text, &["Stack dump", "PLEASE submit", "Assertion `"]);
    let is_program = |block: &&[Row]| block.iter().any(is_code) && !block.iter().any(is_output);
    // IR has a finder of its own, so a block of IR is taken only if no other block is a program.
    blocks
        .filter(is_program)
        .min_by_key(|block| ir(block).is_some())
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
