//! How near a change comes to a failure, judged by paths alone.

use crate::Symptom;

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

/// Directories that hold unrelated things in every project, so that sharing one means nothing.
const GENERIC: [&str; 14] = [
    "api",
    "dialect",
    "functionalities",
    "include",
    "inputs",
    "lib",
    "shell",
    "source",
    "src",
    "test",
    "testcases",
    "tools",
    "transforms",
    "unittests",
];

pub fn touch(files: &[String], symptom: &Symptom) -> Touch {
    let test = symptom.test.as_ref();
    let named = || symptom.files.iter().chain(test.map(|(_, path)| path));
    if let Some(file) = files
        .iter()
        .find(|file| named().any(|path| same_file(file, path)))
    {
        return Touch::File(file.clone());
    }

    let project = test.and_then(|(suite, _)| project_of(suite));
    let in_project =
        |file: &str| project.is_none_or(|project| file.split('/').next() == Some(project));
    let is_near = |file: &&String| {
        symptom
            .files
            .iter()
            .any(|path| path.contains('/') && same_file(directory(file), directory(path)))
            || in_project(file) && test.is_some_and(|(suite, path)| covers(suite, path, file))
    };
    match files.iter().find(is_near) {
        Some(file) => Touch::Component(directory(file).to_owned()),
        None if files.is_empty() || files.iter().any(|file| in_project(file)) => Touch::Apart,
        None if files.iter().all(|file| is_out_of_reach(file, project)) => Touch::OutOfReach,
        None => Touch::OtherProject,
    }
}

/// Most of LLVM's projects can break any other, if only as the compiler or runtime of a
/// bootstrap build. These cannot, except for those beside them.
fn is_out_of_reach(file: &str, tested: Option<&str>) -> bool {
    const LEAVES: [(&str, &[&str]); 7] = [
        ("bolt", &[]),
        ("clang-tools-extra", &[]),
        ("flang", &["offload", "openmp"]),
        ("lldb", &[]),
        ("mlir", &["flang", "offload", "openmp"]),
        ("offload", &[]),
        ("openmp", &["flang", "offload"]),
    ];
    let changed = file.split('/').next();
    LEAVES.iter().any(|(leaf, users)| {
        changed == Some(leaf) && tested.is_some_and(|tested| !users.contains(&tested))
    })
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

/// Whether a test is about the code in `file`: `CodeGen/X86/a.ll` is about `lib/Target/X86/B.cpp`,
/// and `SemaCXX/a.cpp` about `lib/Sema/B.cpp`.
fn covers(suite: &str, test: &str, file: &str) -> bool {
    let specific = |name: &&str| !GENERIC.iter().any(|word| name.eq_ignore_ascii_case(word));
    let subject = directory(test)
        .rsplit('/')
        .filter(|name| *name != ".")
        .find(specific);
    let Some(subject) = subject
        .filter(|name| !name.is_empty())
        .or(sanitizer_directory(suite))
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

/// The top directory of the project that an LLVM test suite belongs to.
fn project_of(suite: &str) -> Option<&'static str> {
    const PROJECTS: [(&str, &str); 15] = [
        ("clang tools", "clang-tools-extra"),
        ("clangd", "clang-tools-extra"),
        ("clang", "clang"),
        ("flang", "flang"),
        ("lldb", "lldb"),
        ("lld", "lld"),
        ("llvm-libc++abi", "libcxxabi"),
        ("llvm-libc++", "libcxx"),
        ("llvm-libunwind", "libunwind"),
        ("llvm", "llvm"),
        ("mlir", "mlir"),
        ("libomptarget", "offload"),
        ("libomp", "openmp"),
        ("bolt", "bolt"),
        ("polly", "polly"),
    ];
    let suite = suite.to_ascii_lowercase();
    let known = PROJECTS.iter().find(|(start, _)| suite.starts_with(start));
    known
        .map(|(_, project)| *project)
        .or(suite.contains("san").then_some("compiler-rt"))
}

fn sanitizer_directory(suite: &str) -> Option<&'static str> {
    const SANITIZERS: [(&str, &str); 6] = [
        ("AddressSanitizer", "asan"),
        ("HWAddressSanitizer", "hwasan"),
        ("LeakSanitizer", "lsan"),
        ("MemorySanitizer", "msan"),
        ("ThreadSanitizer", "tsan"),
        ("UBSan", "ubsan"),
    ];
    SANITIZERS
        .iter()
        .find(|(start, _)| suite.starts_with(start))
        .map(|(_, directory)| *directory)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_as_near_as_its_nearest_file() {
        let file = |path: &str| Touch::File(path.into());
        let component = |path: &str| Touch::Component(path.into());
        for (test, changed, expected) in [
            (
                "LLVM :: CodeGen/X86/a.ll",
                "llvm/test/CodeGen/X86/a.ll",
                file("llvm/test/CodeGen/X86/a.ll"),
            ),
            (
                "LLVM :: CodeGen/X86/a.ll",
                "llvm/lib/Target/X86/B.cpp",
                component("llvm/lib/Target/X86"),
            ),
            (
                "LLVM :: CodeGen/X86/a.ll",
                "llvm/test/CodeGen/ARM/a.ll",
                Touch::Apart,
            ),
            (
                "LLVM :: Transforms/GVN/a.ll",
                "llvm/lib/Transforms/Scalar/GVN.cpp",
                component("llvm/lib/Transforms/Scalar"),
            ),
            (
                "LLVM :: Transforms/GVN/a.ll",
                "llvm/lib/Transforms/Scalar/SROA.cpp",
                Touch::Apart,
            ),
            (
                "Clang :: SemaCXX/a.cpp",
                "clang/lib/Sema/B.cpp",
                component("clang/lib/Sema"),
            ),
            (
                "Clang :: CodeGenCXX/a.cpp",
                "llvm/lib/CodeGen/B.cpp",
                Touch::OtherProject,
            ),
            (
                "ThreadSanitizer-x86_64 :: a.cpp",
                "compiler-rt/lib/tsan/b.cpp",
                component("compiler-rt/lib/tsan"),
            ),
            (
                "Mine :: parser/a.test",
                "src/parser/b.c",
                component("src/parser"),
            ),
            ("Mine :: parser/a.test", "docs/b.md", Touch::Apart),
            ("LLVM :: IR/a.ll", "mlir/lib/IR/B.cpp", Touch::OutOfReach),
            (
                "Flang :: Lower/a.f90",
                "mlir/lib/IR/B.cpp",
                Touch::OtherProject,
            ),
        ] {
            let (suite, path) = test.split_once(" :: ").unwrap();
            let symptom = Symptom {
                test: Some((suite.into(), path.into())),
                ..Symptom::default()
            };
            assert_eq!(
                touch(&[changed.into()], &symptom),
                expected,
                "{test} and {changed}"
            );
        }
    }

    #[test]
    fn a_file_name_matches_only_whole() {
        let symptom = Symptom {
            files: vec!["Value.cpp".into()],
            ..Symptom::default()
        };
        let touch = |path: &str| touch(&[path.into()], &symptom);
        assert_eq!(
            touch("llvm/lib/IR/Value.cpp"),
            Touch::File("llvm/lib/IR/Value.cpp".into())
        );
        assert_eq!(touch("llvm/lib/IR/GlobalValue.cpp"), Touch::Apart);
    }
}
