//! How near a change comes to a failure, judged by paths alone.

use botwatch_domain::Nearness;
use botwatch_profile::Profile;

use crate::symptom::{Symptom, TestPath};
use crate::words::{file_name, stem, words};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Touch {
    /// It changes only projects that the failing test's project is not built from or with.
    OutOfReach,
    /// It changes only projects other than the failing test's.
    OtherProject,
    /// It is not near, or nothing is known.
    Apart,
    /// It changes this directory, which the test covers or the failing file is in.
    Component(String),
    /// It changes this file: the test, the one that does not compile, or one on the stack.
    File(String),
}

impl Touch {
    pub fn nearness(&self) -> Nearness {
        match self {
            Self::File(_) => Nearness::Touching,
            Self::Component(_) => Nearness::Near,
            Self::Apart => Nearness::Apart,
            Self::OtherProject | Self::OutOfReach => Nearness::Elsewhere,
        }
    }
}

pub fn touch(files: &[String], symptom: &Symptom, profile: &Profile) -> Touch {
    let test = symptom.test.as_ref();
    let named = || symptom.files.iter().chain(test.map(|test| &test.path));
    let is_named = |file: &&String| named().any(|path| same_file(file, path));
    if let Some(file) = files.iter().find(is_named) {
        return Touch::File(file.clone());
    }

    let tested = test.and_then(|test| profile.project_of_suite(&test.suite));
    let in_project = |file: &String| tested.is_none_or(|tested| project(file) == tested);
    let is_out_of_reach =
        |file: &String| tested.is_some_and(|tested| profile.cannot_break(project(file), tested));
    let is_near = |file: &&String| {
        let is_beside =
            |path: &String| path.contains('/') && same_file(directory(file), directory(path));
        symptom.files.iter().any(is_beside)
            || in_project(file)
                && test.is_some_and(|test| {
                    covers(test, file, profile) || is_named_after(test, symptom, file)
                })
    };
    match files.iter().find(is_near) {
        Some(file) => Touch::Component(
            file.rsplit_once('/')
                .map_or(&**file, |(directory, _)| directory)
                .to_owned(),
        ),
        None if files.is_empty() || files.iter().any(in_project) => Touch::Apart,
        None if files.iter().all(is_out_of_reach) => Touch::OutOfReach,
        None => Touch::OtherProject,
    }
}

fn project(path: &str) -> &str {
    path.split_once('/').map_or(path, |(top, _)| top)
}

/// Whether one path is the other with directories in front. Logs show more or fewer than git does.
fn same_file(a: &str, b: &str) -> bool {
    let (long, short) = if a.len() < b.len() { (b, a) } else { (a, b) };
    let front = long.strip_suffix(short).filter(|_| !short.is_empty());
    front.is_some_and(|front| front.is_empty() || front.ends_with('/'))
}

fn directory(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(directory, _)| directory)
}

/// Whether a test, or its case, has a file's name for its own: `test_add` is about `calc/add.py`.
fn is_named_after(test: &TestPath, symptom: &Symptom, file: &str) -> bool {
    let subject = |name: &str| Vec::from_iter(words(name).filter(|word| word != "test"));
    let tested = subject(file_name(stem(file)));
    let last_part = test.path.rsplit(['/', '.']).next();
    let names = [
        Some(file_name(stem(&test.path))),
        last_part.filter(|it| it.starts_with("test")),
    ];
    let mut names = names
        .into_iter()
        .flatten()
        .chain(symptom.names.first().map(String::as_str));
    !tested.is_empty() && names.any(|name| subject(name) == tested)
}

/// Whether a test is about the code in `file`: `CodeGen/X86/a.ll` is about `lib/Target/X86/B.cpp`,
/// and `SemaCXX/a.cpp` about `lib/Sema/B.cpp`.
fn covers(test: &TestPath, file: &str, profile: &Profile) -> bool {
    let specific = |name: &&str| !profile.is_generic_directory(name);
    let subject = directory(&test.path)
        .rsplit('/')
        .filter(|name| *name != ".")
        .find(specific);
    let Some(subject) = subject
        .filter(|name| !name.is_empty())
        .or(profile.directory_of_suite(&test.suite))
    else {
        return false;
    };
    let subject = subject.to_ascii_lowercase();
    let stem = file
        .rsplit_once('.')
        .map_or(file, |(stem, _)| stem)
        .to_ascii_lowercase();
    let (directories, name) = stem.rsplit_once('/').unwrap_or(("", &stem));
    let names_subject = |part: &str| {
        part == subject
            || part.len() >= 4 && subject.contains(part)
            || part.len() == 3 && subject.starts_with(part)
    };
    name == subject
        || directories
            .split('/')
            .skip(1)
            .filter(specific)
            .any(names_subject)
}

#[cfg(test)]
mod tests {
    use botwatch_profile::LLVM;

    use super::*;

    #[test]
    fn a_change_is_as_near_as_its_nearest_file() {
        let file = |path: &str| Touch::File(path.into());
        let component = |path: &str| Touch::Component(path.into());
        for ([suite, path], changed, expected) in [
            (
                ["LLVM", "CodeGen/X86/a.ll"],
                "llvm/test/CodeGen/X86/a.ll",
                file("llvm/test/CodeGen/X86/a.ll"),
            ),
            (
                ["LLVM", "CodeGen/X86/a.ll"],
                "llvm/lib/Target/X86/B.cpp",
                component("llvm/lib/Target/X86"),
            ),
            (
                ["LLVM", "CodeGen/X86/a.ll"],
                "llvm/test/CodeGen/ARM/a.ll",
                Touch::Apart,
            ),
            (
                ["LLVM", "Transforms/GVN/a.ll"],
                "llvm/lib/Transforms/Scalar/GVN.cpp",
                component("llvm/lib/Transforms/Scalar"),
            ),
            (
                ["LLVM", "Transforms/GVN/a.ll"],
                "llvm/lib/Transforms/Scalar/SROA.cpp",
                Touch::Apart,
            ),
            (
                ["Clang", "SemaCXX/a.cpp"],
                "clang/lib/Sema/B.cpp",
                component("clang/lib/Sema"),
            ),
            (
                ["Clang", "CodeGenCXX/a.cpp"],
                "llvm/lib/CodeGen/B.cpp",
                Touch::OtherProject,
            ),
            (
                ["ThreadSanitizer-x86_64", "a.cpp"],
                "compiler-rt/lib/tsan/b.cpp",
                component("compiler-rt/lib/tsan"),
            ),
            (
                ["Mine", "parser/a.test"],
                "src/parser/b.c",
                component("src/parser"),
            ),
            (["Mine", "parser/a.test"], "docs/b.md", Touch::Apart),
            (["", "tests/test_add.py"], "calc/add.py", component("calc")),
            (
                ["", "calc.test.Sums.test_add"],
                "add.py",
                component("add.py"),
            ),
            (["", "tests/test_add.py"], "calc/divide.py", Touch::Apart),
            (
                ["ClangIncludeCleaner", "tool.cpp"],
                "clang-tools-extra/a/B.cpp",
                Touch::Apart,
            ),
            (
                ["Clang", "CIR/a.c"],
                "mlir/lib/IR/B.cpp",
                Touch::OtherProject,
            ),
            (["Sandbox", "a.c"], "lldb/source/B.cpp", Touch::Apart),
            (
                ["libc++", "std/vector/a.pass.cpp"],
                "mlir/lib/Vector/B.cpp",
                Touch::OutOfReach,
            ),
            (["LLVM", "IR/a.ll"], "mlir/lib/IR/B.cpp", Touch::OutOfReach),
            (
                ["Flang", "Lower/a.f90"],
                "mlir/lib/IR/B.cpp",
                Touch::OtherProject,
            ),
        ] {
            let symptom = Symptom {
                test: Some(TestPath {
                    suite: suite.into(),
                    path: path.into(),
                }),
                ..Symptom::default()
            };
            assert_eq!(
                touch(&[changed.into()], &symptom, &LLVM),
                expected,
                "{path} and {changed}"
            );
        }
    }

    #[test]
    fn a_file_name_matches_only_whole() {
        let symptom = Symptom {
            files: vec!["Value.cpp".into()],
            ..Symptom::default()
        };
        let touch = |path: &str| touch(&[path.into()], &symptom, &LLVM);
        assert_eq!(
            touch("llvm/lib/IR/Value.cpp"),
            Touch::File("llvm/lib/IR/Value.cpp".into())
        );
        assert_eq!(touch("llvm/lib/IR/GlobalValue.cpp"), Touch::Apart);
    }
}
