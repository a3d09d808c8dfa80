//! The files that a reproducer's command reads and writes.

use crate::path;
use crate::pattern::{capture, ends_with_any, regex};

/// What comes before a file that a command writes.
const BEFORE_OUTPUT: [&str; 7] = ["-o", "--output", ">", ">>", "2>", "&>", "tee"];
/// What comes before a file that is neither a command's input nor its output.
const BEFORE_OTHER: [&str; 4] = ["-main-file-name", "-include", "-dumpbase", "-MT"];

/// The name of the source file that a command reads, without its directory.
pub fn input_name(command: &str) -> Option<&str> {
    let is_input = |(before, _): &(&str, &str)| {
        !BEFORE_OUTPUT.contains(before) && !BEFORE_OTHER.contains(before)
    };
    sources(command).find(is_input).map(|(_, name)| name)
}

/// The names of the source files that a command writes, without their directories.
pub(crate) fn output_names(command: &str) -> impl Iterator<Item = &str> {
    let outputs = sources(command).filter(|(before, _)| BEFORE_OUTPUT.contains(before));
    outputs.map(|(_, name)| name)
}

/// Whether a file's name says that it holds a compiler's intermediate code, and not what a person writes.
pub(crate) fn is_intermediate(name: &str) -> bool {
    ends_with_any(name, &[".ll", ".mir", ".mlir"])
}

/// Each source file that a command names, with the option or redirection before it.
fn sources(command: &str) -> impl Iterator<Item = (&str, &str)> {
    // -o out.ll        -o=out.ll        >out.ll        "dir/in.ll"
    let words = regex!(r#"[2&]?>>?|[^\s<>="']+"#).find_iter(command);
    let mut before = "";
    words.filter_map(move |word| {
        let before = std::mem::replace(&mut before, word.as_str());
        let source = regex!(
            r"^(\w[\w.+-]{0,63}\.(?:ll|mir|mlir|c|cc|cpp|cxx|i|ii|m|mm|cu|s|S|f|f90|F90|td))$"
        );
        let is_option = word.as_str().starts_with('-');
        let name = capture(source, path::base_name(word.as_str())).filter(|_| !is_option)?;
        Some((before, name))
    })
}
