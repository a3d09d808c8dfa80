//! What a path says about its file.

use crate::words::{file_name, stem};

const DOCUMENT_DIRECTORIES: [&str; 4] = ["doc", "docs", "documentation", "www"];
const DOCUMENT_NAMES: [&str; 10] = [
    "authors",
    "changelog",
    "codeowners",
    "contributing",
    "copying",
    "licence",
    "license",
    "news",
    "notice",
    "readme",
];

pub fn directory(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(directory, _)| directory)
}

/// Whether one path is the other with directories in front. Logs show more or fewer than git does.
pub fn same_file(a: &str, b: &str) -> bool {
    let (long, short) = if a.len() < b.len() { (b, a) } else { (a, b) };
    let front = long.strip_suffix(short).filter(|_| !short.is_empty());
    front.is_some_and(|front| front.is_empty() || front.ends_with('/'))
}

fn extension(path: &str) -> &str {
    &path[stem(path).len()..]
}

fn is_one_of(word: &str, words: &[&str]) -> bool {
    words.iter().any(|it| word.eq_ignore_ascii_case(it))
}

/// Whether the file is a test, or is kept with the tests.
pub fn is_test(path: &str) -> bool {
    let names = ["test", "tests", "testsuite", "unittests"];
    path.split('/').any(|part| names.contains(&part))
}

/// Whether the file is written for people. An extension alone does not tell: GCC's `.md` files describe
/// machines, and a web application's `.html` files are its code.
pub fn is_document(path: &str) -> bool {
    let is_among_documents = || {
        let mut parts = directory(path).split('/');
        parts.any(|part| is_one_of(part, &DOCUMENT_DIRECTORIES) || part.starts_with('.'))
    };
    let has_a_documents_name = || {
        let first_word = file_name(path).split(['.', '-']).next();
        first_word.is_some_and(|word| is_one_of(word, &DOCUMENT_NAMES))
    };
    match &*extension(path).to_ascii_lowercase() {
        _ if is_test(path) => false,
        ".rst" | ".adoc" => true,
        ".md" => !path.contains('/') || is_among_documents() || has_a_documents_name(),
        ".html" | ".png" | ".svg" => is_among_documents(),
        "" | ".txt" => has_a_documents_name(),
        _ => false,
    }
}

/// Whether the file holds the settings of a CI service or of a developer's tool.
pub fn is_setting(path: &str) -> bool {
    !is_test(path) && (path.starts_with('.') || is_one_of(extension(path), &[".yaml", ".yml"]))
}

/// Whether the file says which versions of packages or tools a build gets.
pub fn pins_versions(path: &str) -> bool {
    const NAMES: [&str; 12] = [
        ".nvmrc",
        ".python-version",
        ".tool-versions",
        "cargo.toml",
        "go.mod",
        "package.json",
        "pipfile",
        "pyproject.toml",
        "setup.cfg",
        "setup.py",
        "tox.ini",
        "vcpkg.json",
    ];
    const WORDS: [&str; 7] = [
        "-lock.",
        ".lock",
        "conanfile",
        "containerfile",
        "dockerfile",
        "requirements",
        "rust-toolchain",
    ];
    let path = path.to_ascii_lowercase();
    let is_list = is_one_of(extension(&path), &[".txt", ".yaml", ".yml"]);
    !is_document(&path)
        && (NAMES.contains(&file_name(&path))
            || WORDS.iter().any(|word| path.contains(word))
            || is_list
                && ["constraints", "environment"]
                    .iter()
                    .any(|word| path.contains(word)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_is_known_by_its_name_or_place_as_well_as_its_extension() {
        for path in [
            "LICENSE",
            "LICENSE-MIT",
            "NOTES.md",
            "lib/README.txt",
            "docs/a.md",
            "a/b.rst",
        ] {
            assert!(is_document(path), "{path}");
        }
        for path in [
            "gcc/config/arm/arm.md",
            "app/templates/page.html",
            "CMakeLists.txt",
            "requirements.txt",
            "docs/conf.py",
            "src/license.c",
            "tests/inputs/a.rst",
        ] {
            assert!(!is_document(path), "{path}");
        }
    }
}
