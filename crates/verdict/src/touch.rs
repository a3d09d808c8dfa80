//! How near a change comes to a failure, judged by paths alone.

use std::sync::Arc;

use botwatch_profile::Profile;

use crate::paths::{directory, is_test, same_file};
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
    Component(Arc<str>),
    /// It changes this file: the test, the one that does not compile, or one on the stack.
    File(Arc<str>),
}

impl Touch {
    pub fn is_near(&self) -> bool {
        *self > Self::Apart
    }
}

/// A file of a change, in the forms in which it is compared with many failures.
pub struct ChangedFile {
    path: Arc<str>,
    /// Its name without the extension, in lower case.
    name: String,
    subject: Vec<String>,
    /// Its directories below the project that say what it is about, in lower case.
    directories: Vec<String>,
}

impl ChangedFile {
    pub fn new(path: &str, profile: &Profile) -> Self {
        let lower = path
            .rsplit_once('.')
            .map_or(path, |it| it.0)
            .to_ascii_lowercase();
        let directories = directory(&lower).split('/').skip(1);
        let specific = directories.filter(|name| !is_generic(name, profile));
        Self {
            path: path.into(),
            name: file_name(&lower).to_owned(),
            subject: subject(file_name(stem(path))),
            directories: specific.map(str::to_owned).collect(),
        }
    }
}

/// A failure, in the forms in which it is compared with many files.
pub struct Failing {
    symptom: Arc<Symptom>,
    profile: &'static Profile,
    /// Its test's project.
    project: Option<&'static str>,
    /// The directory that says what its test is about, in lower case.
    component: Option<String>,
    /// What the names of its test and case are about.
    subjects: Vec<Vec<String>>,
}

impl Failing {
    pub fn new(symptom: &Arc<Symptom>, profile: &'static Profile) -> Self {
        let test = symptom.test.as_ref();
        let component = |test: &TestPath| {
            let mut directories = directory(&test.path).rsplit('/');
            let own = directories.find(|name| *name != "." && !is_generic(name, profile));
            let own = own.filter(|name| !name.is_empty());
            Some(
                own.or(profile.directory_of_suite(&test.suite))?
                    .to_ascii_lowercase(),
            )
        };
        let subjects = |test: &TestPath| {
            let last_part = test.path.rsplit(['/', '.']).next();
            let names = [
                Some(file_name(stem(&test.path))),
                last_part.filter(|it| it.starts_with("test")),
                symptom.names.first().map(String::as_str),
            ];
            let subjects = names.into_iter().flatten().map(subject);
            subjects.filter(|it| !it.is_empty()).collect()
        };
        Self {
            symptom: Arc::clone(symptom),
            profile,
            project: test.and_then(|test| profile.project_of_suite(&test.suite)),
            component: test.and_then(component),
            subjects: test.map(subjects).unwrap_or_default(),
        }
    }

    pub fn touch(&self, files: &[ChangedFile]) -> Touch {
        let is_named =
            |file: &&ChangedFile| self.symptom.paths().any(|it| same_file(&file.path, it));
        if let Some(file) = files.iter().find(is_named) {
            return Touch::File(file.path.clone());
        }
        let in_project =
            |file: &ChangedFile| self.project.is_none_or(|it| project(&file.path) == it);
        let is_out_of_reach = |file: &ChangedFile| {
            (self.project).is_some_and(|it| self.profile.cannot_break(project(&file.path), it))
        };
        let is_near = |file: &&ChangedFile| {
            self.is_beside(file)
                || in_project(file) && (self.covers(file) || self.is_named_after(file))
        };
        match files.iter().find(is_near) {
            Some(ChangedFile { path, .. }) => {
                Touch::Component(path.rsplit_once('/').map_or(&**path, |it| it.0).into())
            }
            None if files.is_empty() || files.iter().any(in_project) => Touch::Apart,
            None if files.iter().all(is_out_of_reach) => Touch::OutOfReach,
            None => Touch::OtherProject,
        }
    }

    /// Tests that share a directory have nothing else in common.
    fn is_beside(&self, file: &ChangedFile) -> bool {
        let mut own = self.symptom.files.iter().filter(|_| !is_test(&file.path));
        own.any(|path| same_file(directory(&file.path), directory(path)))
    }

    /// Whether the test, or its case, has a file's name for its own: `test_add` is about `calc/add.py`.
    fn is_named_after(&self, file: &ChangedFile) -> bool {
        self.subjects.contains(&file.subject)
    }

    /// Whether the test is about the code in `file`: `CodeGen/X86/a.ll` is about `lib/Target/X86/B.cpp`,
    /// and `SemaCXX/a.cpp` about `lib/Sema/B.cpp`.
    fn covers(&self, file: &ChangedFile) -> bool {
        let Some(component) = &self.component else {
            return false;
        };
        let names_it = |part: &String| {
            part == component
                || part.len() >= 4
                    && component
                        .as_bytes()
                        .windows(part.len())
                        .any(|it| it == part.as_bytes())
                || part.len() == 3 && component.starts_with(part)
        };
        file.name == *component || file.directories.iter().any(names_it)
    }
}

fn subject(name: &str) -> Vec<String> {
    words(name).filter(|word| word != "test").collect()
}

fn project(path: &str) -> &str {
    path.split_once('/').map_or(path, |(top, _)| top)
}

/// Whether a directory of this name holds unrelated things.
fn is_generic(name: &str, profile: &Profile) -> bool {
    is_test(name) || profile.is_generic_directory(name)
}

#[cfg(test)]
mod tests {
    use botwatch_profile::LLVM;

    use super::*;

    fn touch(changed: &str, symptom: &Symptom) -> Touch {
        Failing::new(&Arc::new(symptom.clone()), &LLVM).touch(&[ChangedFile::new(changed, &LLVM)])
    }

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
            assert_eq!(touch(changed, &symptom), expected, "{path} and {changed}");
        }
    }

    #[test]
    fn two_directories_of_tests_are_not_close() {
        let path = "tests/test_add.py";
        let symptom = Symptom {
            test: Some(TestPath {
                suite: String::new(),
                path: path.into(),
            }),
            files: vec![path.into()],
            ..Symptom::default()
        };
        for changed in ["tests/test_divide.py", "plugins/tests/test_load.py"] {
            assert_eq!(touch(changed, &symptom), Touch::Apart, "{changed}");
        }
    }

    #[test]
    fn a_file_name_matches_only_whole() {
        let symptom = Symptom {
            files: vec!["Value.cpp".into()],
            ..Symptom::default()
        };
        let touch = |path: &str| touch(path, &symptom);
        assert_eq!(
            touch("llvm/lib/IR/Value.cpp"),
            Touch::File("llvm/lib/IR/Value.cpp".into())
        );
        assert_eq!(touch("llvm/lib/IR/GlobalValue.cpp"), Touch::Apart);
    }
}
