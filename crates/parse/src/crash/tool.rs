//! Which program crashed.

use super::frame::Frame;
use super::noise;
use crate::path;
use crate::pattern::{contains_any, ends_with_any, starts_with_any};
use crate::text::{Row, preceding};

const TOOLS: &[&str] = &[
    "opt",
    "llc",
    "lli",
    "clang",
    "clangd",
    "flang",
    "lld",
    "ld.lld",
    "ld64.lld",
    "wasm-ld",
    "lldb",
    "dsymutil",
    "bugpoint",
    "bbc",
    "tco",
    "yaml2obj",
    "obj2yaml",
    "c-index-test",
    "rustc",
    "swiftc",
];
const FAMILIES: &[&str] = &["llvm-", "clang-", "lld-", "lldb-", "mlir-"];

/// A program's name without its path, version or `.exe`. Every clang driver is `clang`.
pub(crate) fn tool_name(program: &str) -> String {
    let name = path::base_name(program.trim_matches(['"', '\'', '`', ' ']));
    let lower = name.to_ascii_lowercase();
    let name = if lower.ends_with(".exe") {
        &lower[..lower.len() - 4]
    } else {
        name
    };
    let is_version =
        |text: &str| text.starts_with(char::is_numeric) && !text.contains(char::is_alphabetic);
    let name = name
        .rsplit_once('-')
        .filter(|(_, end)| is_version(end))
        .map_or(name, |(name, _)| name);
    let drivers = [
        "clang",
        "clang++",
        "clang-cl",
        "clang-cpp",
        "clang-dxc",
        "clang.real",
    ];
    if ends_with_any(name, &drivers) {
        "clang".into()
    } else if ends_with_any(name, &["flang", "flang-new"]) {
        "flang".into()
    } else {
        name.into()
    }
}

/// Whether a word names one of LLVM's programs.
pub(super) fn is_known(word: &str) -> bool {
    let name = tool_name(word);
    let is_program =
        !name.contains(['.', ':', ',']) && name != "llvm-project" && name != "llvm-lit";
    TOOLS.contains(&name.as_str())
        || (is_program
            && (starts_with_any(&name, FAMILIES) || ends_with_any(&name, &["-opt", "-translate"])))
}

/// The command in a row that shows one of LLVM's programs being run, without prompt or comment mark.
pub(crate) fn command_line(text: &str) -> Option<&str> {
    let prompts = [
        "# executed command: ",
        "RUN: ",
        "$ ",
        "% ",
        "> ",
        "# ",
        "❯ ",
    ];
    let after_prompt = prompts
        .iter()
        .filter_map(|prompt| Some(text.split_once(prompt)?.1));
    // d:\work>clang-cl.exe a.c
    let after_drive = text
        .split_once('>')
        .filter(|(drive, _)| drive.contains(":\\"))
        .map(|(_, rest)| rest);
    let uncommented = text
        .trim_start_matches([';', '+', '$', ' '])
        .trim_start_matches("// ");
    let mut candidates = [uncommented]
        .into_iter()
        .chain(after_prompt)
        .chain(after_drive);
    candidates.find_map(|command| {
        let command = command
            .trim_start_matches("not ")
            .trim_start_matches("--crash ")
            .trim();
        let (program, arguments) = command.split_once(' ')?;
        // A sentence can start with a tool's name too, but goes on with no option or file.
        let first = arguments.split_whitespace().next()?;
        // People keep builds of clang under names such as `clangtk`.
        let is_clang = program.starts_with("clang") && !program.contains(['.', ':', ',', '/']);
        (first.contains(['-', '.', '/', '<', '%', '\\']) && (is_known(program) || is_clang))
            .then_some(command)
    })
}

/// The program that a command line runs.
pub(crate) fn of_command(command: &str) -> Option<String> {
    // The BSDs install clang as `cc`.
    if command.split(' ').nth(1) == Some("-cc1") {
        return Some("clang".into());
    }
    let on_drive = command.trim_start_matches(['"', '\'']).get(1..3) == Some(":\\");
    let program = match command
        .to_ascii_lowercase()
        .find(".exe")
        .filter(|_| on_drive)
    {
        Some(end) => &command[..end + ".exe".len()],
        None if command.starts_with('"') => command[1..].split('"').next()?,
        None => command.split_whitespace().next()?,
    };
    Some(tool_name(program)).filter(|name| !name.is_empty())
}

/// The program of the nearest command above a row. A shell traces a pipeline's FileCheck last.
pub(super) fn of_command_before(rows: &[Row], at: usize) -> Option<String> {
    let command = |row: &Row| command_line(row.text.split(" | ").next()?).and_then(of_command);
    preceding(rows, at).find_map(|(_, row)| command(row))
}

/// The first module in a trace that is a program rather than a library.
pub(super) fn of_frames(frames: &[Frame]) -> Option<String> {
    let is_program = |module: &&str| {
        let name = path::base_name(module).to_ascii_lowercase();
        !noise::is_system_module(module)
            && !contains_any(&name, &[".so", ".dylib", ".dll", "<", "?", "+0x"])
    };
    frames
        .iter()
        .filter_map(|frame| frame.module.as_deref())
        .find(is_program)
        .map(tool_name)
}

/// The program whose `main` a trace ends in. A sanitizer's report often names it nowhere else.
pub(super) fn of_entry_point(frames: &[Frame]) -> Option<String> {
    let of_frame = |frame: &Frame| match frame.name.as_str() {
        "cc1_main" | "clang_main" | "ExecuteCC1Tool" => Some("clang".to_owned()),
        "fc1_main" => Some("flang".to_owned()),
        "optMain" => Some("opt".to_owned()),
        // llvm/tools/llc/llc.cpp
        "main" | "compileModule" => {
            let directory = frame.file.as_deref()?.rsplit(['/', '\\']).nth(1)?;
            is_known(directory).then(|| tool_name(directory))
        }
        _ => None,
    };
    frames.iter().find_map(of_frame)
}
