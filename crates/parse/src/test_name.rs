//! Splits a test's name into its parts, and removes what differs from one builder to the next.
//!
//! Only this module knows how runners put names together.

use botwatch_profile::Profile;

use crate::pattern::starts_with_any;

/// What lit prints between a suite and a path.
const SEPARATOR: &str = " :: ";

const ARCHITECTURES: &[&str] = &[
    "aarch64",
    "amdgcn",
    "amdgpu",
    "arm",
    "hexagon",
    "i386",
    "i686",
    "loongarch",
    "mips",
    "nvptx",
    "powerpc",
    "ppc",
    "riscv",
    "s390",
    "sparc",
    "spirv",
    "wasm32",
    "x86",
];
const SYSTEMS: &[&str] = &[
    "aix", "android", "darwin", "freebsd", "fuchsia", "gnu", "ios", "iossim", "linux", "msvc",
    "netbsd", "osx", "pc", "sunos", "unknown", "windows",
];

/// The parts of a test's name.
///
/// | Name | `suite` | `path` | `case` |
/// |---|---|---|---|
/// | `LLVM :: IR/a.ll` | `LLVM` | `IR/a.ll` | |
/// | `LLVM-Unit :: IR/./IRTests/Use/Sort` | `LLVM-Unit` | `IR/./IRTests` | `Use/Sort` |
/// | `LLVM-Unit :: IR/./IRTests/12/48`, a shard | `LLVM-Unit` | `IR/./IRTests` | |
/// | `test_step (TestStep.Case)` | | `TestStep.Case` | `test_step` |
/// | `//llvm/unittests:ir_tests` | | `//llvm/unittests:ir_tests` | |
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TestName<'a> {
    /// The suite, if the runner names one.
    pub suite: Option<&'a str>,
    /// The file, program, class or target that holds the test.
    pub path: &'a str,
    /// The one case within `path` that is meant, if the name shows one.
    pub case: Option<&'a str>,
    /// Everything after the suite as it was printed, with any platform, case or shard number. It is
    /// the whole name if there is no suite.
    pub after_suite: &'a str,
}

impl<'a> TestName<'a> {
    /// Splits any runner's name. A name in no known form is all `path`.
    pub fn parse(name: &'a str) -> Self {
        Self::of_lit(name)
            .or_else(|| Self::of_pytest(name))
            .or_else(|| Self::of_unittest(name))
            .unwrap_or(Self {
                suite: None,
                path: name,
                case: None,
                after_suite: name,
            })
    }

    /// Splits a name in lit's form, `Suite :: path`. Any other name gives `None`.
    pub fn of_lit(name: &'a str) -> Option<Self> {
        let (suite, after_suite) = name.split_once(SEPARATOR)?;
        if ends_before_lit_path(name) {
            return None;
        }
        let (path, case) = split_off_case(without_target(after_suite));
        Some(Self {
            suite: Some(suite),
            path,
            case,
            after_suite,
        })
    }

    /// Splits a name of pytest's, `tests/test_a.py::Case::test_b`.
    fn of_pytest(name: &'a str) -> Option<Self> {
        let (path, case) = name.split_once("::")?;
        path.ends_with(".py").then_some(Self {
            suite: None,
            path,
            case: Some(case),
            after_suite: name,
        })
    }

    /// Splits a name of Python's unittest, `test_step (TestStep.Case)`.
    fn of_unittest(name: &'a str) -> Option<Self> {
        let (method, class) = name.strip_suffix(')')?.split_once(" (")?;
        method.starts_with("test").then_some(Self {
            suite: None,
            path: class,
            case: Some(method),
            after_suite: name,
        })
    }
}

/// Drops the target that some suites put before the path: `nvptx64-nvidia-cuda :: a.c`.
pub(crate) fn without_target(after_suite: &str) -> &str {
    match after_suite.split_once(SEPARATOR) {
        Some((target, path)) if is_target(target) => path,
        _ => after_suite,
    }
}

fn is_target(word: &str) -> bool {
    !word.contains(['/', '.', ' ']) && word.split('-').any(is_platform)
}

/// lit names a googletest case `dir/./Program/Suite/Case`, with `.` before the program.
fn split_off_case(path: &str) -> (&str, Option<&str>) {
    let after_dot = path
        .strip_prefix("./")
        .or_else(|| Some(path.split_once("/./")?.1));
    let Some(from_program) = after_dot else {
        return (path, None);
    };
    if let Some(program) = shard_program(path) {
        return (program, None);
    }
    match from_program.split_once('/') {
        Some((_, case)) => (&path[..path.len() - case.len() - 1], Some(case)),
        None => (path, None),
    }
}

/// Whether a line holds one of lit's names.
pub(crate) fn has_lit_name(line: &str) -> bool {
    line.contains(SEPARATOR)
}

/// Where the path starts in a line that ends with one of lit's names and perhaps a remark.
pub(crate) fn start_of_lit_path(line: &str) -> Option<usize> {
    let start = line.rfind(SEPARATOR)? + SEPARATOR.len();
    (!ends_before_lit_path(line)).then_some(start)
}

/// Whether mail has wrapped a line between a suite, or the target after it, and the path.
pub(crate) fn ends_before_lit_path(line: &str) -> bool {
    let last = line.rsplit(' ').next().unwrap_or(line);
    let is_triple = || !last.contains('.') && last.matches('-').count() >= 2 && is_target(last);
    line.ends_with(SEPARATOR.trim_end())
        || (line[..line.len() - last.len()].ends_with(SEPARATOR) && is_triple())
}

/// For a googletest shard, `Suite :: dir/./Tests/12/48`, the name of its program.
pub(crate) fn shard_program(name: &str) -> Option<&str> {
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
    let mut parts = name.rsplitn(3, '/');
    let (count, index) = (parts.next()?, parts.next()?);
    parts
        .next()
        .filter(|_| is_number(count) && is_number(index))
}

/// The id of a test that Python's unittest names. Any other runner's name gives `None`.
///
/// The id is the name that pytest gives the same test, so that a test has one history whichever runner
/// a builder uses. Python 3.11 and later repeat the method inside the brackets.
///
/// ```
/// # use botwatch_parse::unittest_id;
/// let id = Some("tests/test_cart.py::Cart::test_sum");
/// assert_eq!(unittest_id("test_sum (tests.test_cart.Cart)").as_deref(), id);
/// assert_eq!(unittest_id("test_sum (tests.test_cart.Cart.test_sum)").as_deref(), id);
/// ```
pub fn unittest_id(name: &str) -> Option<String> {
    let (method, owner) = name.strip_suffix(')')?.split_once(" (")?;
    let is_dotted = |text: &str| {
        text.chars()
            .all(|c| c.is_alphanumeric() || "._".contains(c))
    };
    let is_method = starts_with_any(method, &["test", "setUp", "tearDown"]);
    let is_stand_in = owner.starts_with("unittest.loader._FailedTest");
    ((is_method || is_stand_in) && is_dotted(method) && is_dotted(owner)).then_some(())?;

    let file = |module: &str| format!("{}.py", module.replace('.', "/"));
    // A module that cannot be imported is reported as a method of a stand-in class.
    if is_stand_in {
        return Some(file(method));
    }
    if matches!(method, "setUpModule" | "tearDownModule") {
        return Some(format!("{}::{method}", file(owner)));
    }
    let without_method = owner
        .strip_suffix(method)
        .and_then(|it| it.strip_suffix('.'));
    let class = without_method
        .filter(|it| it.contains('.'))
        .unwrap_or(owner);
    let (module, class) = class.rsplit_once('.')?;
    Some(format!("{}::{class}::{method}", file(module)))
}

/// The name without what differs between builders, such as a platform or a shard's number.
pub(crate) fn id(name: &str, profile: &Profile) -> String {
    let name = name.replace(" at ", "@").replace('\\', "/");
    let name = shard_program(&name).unwrap_or(&name);
    let Some(TestName {
        suite: Some(suite),
        after_suite,
        ..
    }) = TestName::of_lit(name)
    else {
        return profile.without_variant(name).to_owned();
    };
    let path = without_target(after_suite);
    let library = profile.library_of_suite(suite);
    let suite = library.map_or_else(|| without_platform(suite), str::to_owned);
    if !profile.is_unit_suite(&suite) {
        return format!("{suite}{SEPARATOR}{path}");
    }
    let parts: Vec<_> = path
        .split('/')
        .filter(|part| *part != ".")
        .map(|part| without_platform(part.trim_end_matches(".exe")))
        .collect();
    format!("{suite}{SEPARATOR}{}", parts.join("/"))
}

fn without_platform(name: &str) -> String {
    let words = name
        .split('-')
        .enumerate()
        .filter(|(at, word)| *at == 0 || !is_platform(word));
    words.map(|(_, word)| word).collect::<Vec<_>>().join("-")
}

fn is_platform(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    starts_with_any(&word, ARCHITECTURES) || SYSTEMS.contains(&word.as_str())
}

#[cfg(test)]
mod tests {
    use botwatch_profile::LLVM;

    use super::*;

    #[test]
    fn a_name_has_a_suite_a_path_and_a_case() {
        for (name, suite, path, case) in [
            (
                "Clang Tools :: a/b.cpp",
                Some("Clang Tools"),
                "a/b.cpp",
                None,
            ),
            (
                "omp :: nvptx64-nvidia-cuda :: a/b.c",
                Some("omp"),
                "a/b.c",
                None,
            ),
            (
                "Unit :: IR/./Tests/Use/Sort/0",
                Some("Unit"),
                "IR/./Tests",
                Some("Use/Sort/0"),
            ),
            (
                "Unit :: ./Tests.exe/Use/Sort",
                Some("Unit"),
                "./Tests.exe",
                Some("Use/Sort"),
            ),
            ("Unit :: IR/./Tests/12/48", Some("Unit"), "IR/./Tests", None),
            (
                "test_step (TestStep.Case)",
                None,
                "TestStep.Case",
                Some("test_step"),
            ),
            ("a/b.py::C::test_d", None, "a/b.py", Some("C::test_d")),
            ("//a/b:tests", None, "//a/b:tests", None),
            ("", None, "", None),
        ] {
            let parts = TestName::parse(name);
            assert_eq!((parts.suite, parts.path, parts.case), (suite, path, case));
            let start = suite
                .map(|suite| format!("{suite} :: "))
                .unwrap_or_default();
            assert_eq!(start + parts.after_suite, name);
        }
    }

    #[test]
    fn an_id_is_the_same_on_every_builder() {
        for (name, expected) in [
            (
                "AddressSanitizer-x86_64-linux :: a.cpp",
                "AddressSanitizer :: a.cpp",
            ),
            (
                "SanitizerCommon-tsan-arm64-Darwin :: a.c",
                "SanitizerCommon-tsan :: a.c",
            ),
            (
                "libomptarget :: nvptx64-nvidia-cuda :: a/b.c",
                "libomptarget :: a/b.c",
            ),
            (
                "llvm-libc++-static.cfg.in :: std/a.pass.cpp",
                "libc++ :: std/a.pass.cpp",
            ),
            (
                "LLVM-Unit :: IR/./IRTests.exe/12/48",
                "LLVM-Unit :: IR/IRTests",
            ),
            (
                "LLVM-Unit :: IR/./IRTests/Suite/Case/0",
                "LLVM-Unit :: IR/IRTests/Suite/Case/0",
            ),
            (
                "LLVM :: CodeGen/X86/add-x86-linux.ll",
                "LLVM :: CodeGen/X86/add-x86-linux.ll",
            ),
            ("libc.test.src.a_test.__unit__", "libc.test.src.a_test"),
        ] {
            assert_eq!(id(name, &LLVM), expected);
        }
    }
}
