//! Tests of the parser through its public interface.

mod audit;
mod builds;
mod causes;
mod expected;
mod groups;
mod likeliest;
mod profiles;
mod properties;
mod reproducers;
mod roll_call;
mod rules;
mod runners;
mod scanner;
mod signatures;
mod trouble;
mod versions;

use std::fs;
use std::path::{Path, PathBuf};

use botwatch_parse::{Scanned, Scanner};
use botwatch_profile::LLVM;

/// The files in a folder of fixtures with one extension, in order.
fn fixtures(folder: &str, extension: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests")
        .join(folder);
    let mut paths: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    paths.sort();
    assert!(!paths.is_empty());
    paths
}

/// The named texts in a file of `formats/`, each below a line `=== name`.
fn cases(path: &Path) -> Vec<(String, String)> {
    let text = format!("\n{}", fs::read_to_string(path).unwrap());
    let cases = text
        .split("\n=== ")
        .skip(1)
        .map(|case| case.split_once('\n').unwrap());
    cases
        .map(|(name, text)| (name.to_owned(), format!("{text}\n")))
        .collect()
}

/// What a real tool printed, as `tools/record.sh` recorded it.
fn recorded(name: &str) -> String {
    fs::read_to_string(format!(
        "{}/tests/tools/{name}.log",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

fn recorded_logs() -> Vec<(String, String)> {
    let name = |path: &PathBuf| path.file_stem().unwrap().to_str().unwrap().to_owned();
    fixtures("tools", "log")
        .iter()
        .map(|path| (name(path), recorded(&name(path))))
        .collect()
}

/// What real test runners printed, as `runners/record.sh` recorded it.
fn runner_logs() -> Vec<(String, String)> {
    let read = |path: &PathBuf| {
        let name = path.file_stem().unwrap().to_str().unwrap();
        (name.to_owned(), fs::read_to_string(path).unwrap())
    };
    fixtures("runners", "log").iter().map(read).collect()
}

/// Every written case and recorded log.
fn corpus() -> Vec<(String, String)> {
    let written = fixtures("formats", "txt")
        .into_iter()
        .flat_map(|path| cases(&path));
    written
        .chain(recorded_logs())
        .chain(runner_logs())
        .collect()
}

fn scan(log: impl AsRef<[u8]>) -> Scanned {
    let mut scanner = Scanner::new(&LLVM);
    scanner.feed(log.as_ref());
    scanner.finish()
}

/// Lines of a build that is going well.
fn progress(lines: usize) -> String {
    (0..lines)
        .map(|n| format!("[{n}/{lines}] Building CXX object lib/IR/File{n}.cpp.o\n"))
        .collect()
}
