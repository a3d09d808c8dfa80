//! The ways in which a build goes wrong. Tests have lit's names, and files the repository's.

use botwatch_parse::TestName;

use crate::strings;

#[derive(Clone, Debug, PartialEq)]
pub enum Symptom {
    /// FileCheck does not find `expected`.
    Mismatch {
        test: String,
        expected: String,
    },
    /// The test prints `message` and exits with an error.
    Exit {
        test: String,
        message: String,
    },
    Timeout {
        test: String,
    },
    /// A googletest case such as `ValueTest.Uses`, in a program such as `IR/./IRTests`.
    UnitTest {
        program: String,
        case: String,
    },
    /// Every one of `tests` dies the same way.
    Crash {
        tests: Vec<String>,
        crash: Crash,
    },
    /// `file` uses a name that is not declared.
    Compile {
        file: String,
        name: String,
    },
    Link {
        file: String,
        symbol: String,
    },
    /// A `CMakeLists.txt` names a target that does not exist.
    Configure {
        file: String,
        target: String,
    },
    /// The test step prints nothing until Buildbot kills it.
    Hang,
    DiskFull,
    OutOfMemory,
    Checkout,
    LostWorker,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Crash {
    pub kind: CrashKind,
    pub tool: String,
    pub pass: String,
    /// The file of the innermost frame.
    pub file: String,
    /// Qualified function names, innermost first.
    pub frames: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CrashKind {
    Assertion(String),
    Unreachable(String),
    Segfault,
    UseAfterFree,
}

/// How far a build gets. It shows the symptoms of its first failing stage, and no later ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Connect,
    Checkout,
    Configure,
    Build,
    Test,
}

/// Each lit suite's directory.
const SUITES: [(&str, &str); 9] = [
    ("LLVM", "llvm/test"),
    ("Clang", "clang/test"),
    ("Clang Tools", "clang-tools-extra/test"),
    ("lld", "lld/test"),
    ("MLIR", "mlir/test"),
    ("Flang", "flang/test"),
    ("lldb-shell", "lldb/test/Shell"),
    ("AddressSanitizer-x86_64-linux", "compiler-rt/test/asan"),
    ("ThreadSanitizer-x86_64", "compiler-rt/test/tsan"),
];

impl Symptom {
    pub fn mismatch(test: &str) -> Self {
        Self::Mismatch {
            test: test.into(),
            expected: "ret i32 %sum".into(),
        }
    }

    pub fn exit(test: &str, message: &str) -> Self {
        Self::Exit {
            test: test.into(),
            message: message.into(),
        }
    }

    pub fn timeout(test: &str) -> Self {
        Self::Timeout { test: test.into() }
    }

    pub fn compile(file: &str) -> Self {
        Self::Compile {
            file: file.into(),
            name: "getWidth".into(),
        }
    }

    /// `opt` fails the assertion `condition` in `file`, in each of `tests`.
    pub fn assertion(tests: &[&str], file: &str, condition: &str) -> Self {
        let class = file_stem(file);
        let crash = Crash {
            kind: CrashKind::Assertion(condition.into()),
            tool: "opt".into(),
            pass: class.to_lowercase(),
            file: file.into(),
            frames: vec![
                format!("llvm::{class}::visit"),
                format!("llvm::{class}::runImpl"),
            ],
        };
        Self::Crash {
            tests: strings(tests),
            crash,
        }
    }

    /// The lit tests that fail.
    pub fn tests(&self) -> &[String] {
        match self {
            Self::Mismatch { test, .. } | Self::Exit { test, .. } | Self::Timeout { test } => {
                std::slice::from_ref(test)
            }
            Self::Crash { tests, .. } => tests,
            _ => &[],
        }
    }

    /// The project that a builder must build to show it.
    pub(crate) fn project(&self) -> Option<&str> {
        match self {
            Self::Compile { file, .. } | Self::Link { file, .. } | Self::Configure { file, .. } => {
                Some(project_of(file))
            }
            Self::UnitTest { .. } => Some("llvm"),
            _ => self
                .tests()
                .first()
                .map(|test| project_of(split_test(test).0)),
        }
    }

    pub(crate) fn stage(&self) -> Stage {
        match self {
            Self::LostWorker => Stage::Connect,
            Self::Checkout => Stage::Checkout,
            Self::Configure { .. } => Stage::Configure,
            Self::Compile { .. } | Self::Link { .. } | Self::DiskFull | Self::OutOfMemory => {
                Stage::Build
            }
            _ => Stage::Test,
        }
    }
}

/// A test's file in the repository.
pub(crate) fn test_file(test: &str) -> String {
    let (dir, path) = split_test(test);
    format!("{dir}/{path}")
}

fn split_test(test: &str) -> (&'static str, &str) {
    let name = TestName::parse(test);
    let (suite, path) = (name.suite.unwrap_or("LLVM"), name.after_suite);
    (
        SUITES
            .iter()
            .find(|(name, _)| *name == suite)
            .unwrap_or(&SUITES[0])
            .1,
        path,
    )
}

pub(crate) fn project_of(file: &str) -> &str {
    file.split_once('/')
        .map_or("llvm-project", |(project, _)| project)
}

pub(crate) fn file_name(file: &str) -> &str {
    file.rsplit_once('/').map_or(file, |(_, name)| name)
}

pub(crate) fn file_stem(file: &str) -> &str {
    let name = file_name(file);
    name.split_once('.').map_or(name, |(stem, _)| stem)
}
