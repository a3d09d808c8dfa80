//! File names as builders print them.

use botwatch_profile::Profile;

/// The part after the last slash of either kind.
pub(crate) fn base_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// A file's name up to its first dot.
pub(crate) fn stem(path: &str) -> &str {
    base_name(path).split('.').next().unwrap_or_default()
}

/// The name of the directory that holds a file, which tells `net/util.c` from `gui/util.c`. It is empty
/// if the path shows none, or one that another builder may name differently or leave out.
pub(crate) fn own_directory<'a>(path: &'a str, profile: &Profile) -> &'a str {
    const ROOTS: &[&str] = &["build", "include", "out", "source", "src", "temp", "tmp"];
    let name = path.rsplit(['/', '\\']).nth(1).unwrap_or_default();
    let first_word = name.split(['-', '_']).next().unwrap_or(name);
    // Versions, stages and temporary directories have digits or dots.
    let is_own = (name.chars()).all(|c| c.is_ascii_alphabetic() || "-_".contains(c))
        && !ROOTS.iter().any(|it| first_word.eq_ignore_ascii_case(it))
        && !profile.checkouts().any(|checkout| checkout == name);
    if is_own { name } else { "" }
}

/// Whether a tool made the file's name up, so that the name differs in each run.
pub(crate) fn is_temporary(path: &str) -> bool {
    let mut parts = path.rsplit(['/', '\\']);
    let name = parts.next().unwrap_or(path);
    let (stem, extension) = name.split_once('.').unwrap_or((name, ""));
    // A name that a person chose has no digit, and no capital after its first letter.
    let is_random = stem.len() >= 6
        && (stem.bytes().skip(1)).any(|b| b.is_ascii_digit() || b.is_ascii_uppercase());
    // GCC's files are `cc` and six random characters, and clang's end in six hex digits.
    let is_gccs = stem.len() == 8 && stem.starts_with("cc") && !stem.contains(['_', '-']);
    let is_clangs = (stem.rsplit_once('-'))
        .is_some_and(|(_, end)| end.len() == 6 && end.bytes().all(|b| b.is_ascii_hexdigit()));
    let is_in_temp = matches!(parts.next(), Some("tmp" | "temp" | "Temp" | "TEMP" | "T"));
    let is_assembly = extension == "s" || extension.starts_with("s:");
    match is_in_temp {
        true => is_random || is_gccs || is_clangs || stem == "tmp",
        false if is_assembly => is_gccs || is_clangs,
        false => (is_clangs || is_gccs && is_random) && extension.starts_with(['o', 'l', 'r']),
    }
}

/// The path from the repository's root, or the whole path if the root cannot be found in it.
/// Either way it has forward slashes, and `.` and `..` are resolved.
pub(crate) fn in_repository(path: &str, profile: &Profile) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    let is_checkout = |part: &str| {
        profile
            .repository_name()
            .is_some_and(|name| part.starts_with(name))
    };
    let below_checkout = parts
        .windows(2)
        .rposition(|pair| is_checkout(pair[0]) && profile.is_top_directory(pair[1]))
        .map(|checkout| checkout + 1);
    let above_section = || {
        let is_root = |pair: &[&str]| {
            profile.is_top_directory(pair[0])
                && !profile.is_section(pair[0])
                && profile.is_section(pair[1])
        };
        parts.windows(2).rposition(is_root)
    };
    match below_checkout.or_else(above_section) {
        Some(root) => parts[root..].join("/"),
        None if path.starts_with('/') => format!("/{}", parts.join("/")),
        None => parts.join("/"),
    }
}

#[cfg(test)]
mod tests {
    use botwatch_profile::LLVM;

    use super::*;

    #[test]
    fn paths_start_at_the_repository() {
        for (printed, expected) in [
            (
                "/b/1/llvm-project/llvm/lib/IR/Value.cpp",
                "llvm/lib/IR/Value.cpp",
            ),
            (
                "/w/llvm/llvm/include/llvm/IR/Use.h",
                "llvm/include/llvm/IR/Use.h",
            ),
            (
                r"C:\w\llvm.src\lld\ELF/Arch/X86.cpp",
                "lld/ELF/Arch/X86.cpp",
            ),
            (
                "../../clang/lib/Sema/../AST/Decl.cpp",
                "clang/lib/AST/Decl.cpp",
            ),
            (
                "/usr/include/c++/12/optional",
                "/usr/include/c++/12/optional",
            ),
            ("a.cpp", "a.cpp"),
        ] {
            assert_eq!(in_repository(printed, &LLVM), expected);
        }
    }
}
