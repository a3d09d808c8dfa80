//! Tells the engine what the parser found.

use botwatch_domain::Stage;
use botwatch_parse::{Failure, Kind, Status, Test, TestName, Trouble};
use botwatch_verdict::{Sign, Symptom, TestPath};

/// Files deeper in a stack than this are on the way to most crashes.
const TOP_FRAMES: usize = 4;

/// Where package managers and systems install other people's code.
const DEPENDENCY_DIRECTORIES: [&str; 6] = [
    "site-packages",
    "dist-packages",
    "node_modules",
    ".cargo/registry/",
    "/pkg/mod/",
    "/usr/include/",
];

pub fn symptom(failure: &Failure) -> Symptom {
    let (crash, test) = (failure.crash.as_ref(), failure.test.as_ref());
    let (stage, sign) = match failure.kind {
        Kind::Test if test.is_some_and(|test| test.status == Status::Timeout) => {
            (Stage::Test, Some(Sign::TestTimeout))
        }
        Kind::Test if test.is_some_and(is_whole_module) => (Stage::Load, Some(Sign::StaticError)),
        Kind::Test => (Stage::Test, is_static(failure).then_some(Sign::StaticError)),
        Kind::Compile | Kind::Link => (Stage::Compile, Some(Sign::BuildError)),
        Kind::Configure => (Stage::Configure, Some(Sign::BuildError)),
        Kind::Crash => (Stage::Compile, None),
        Kind::Timeout => (Stage::Anywhere, Some(Sign::StepTimeout)),
        Kind::Infra => (Stage::Anywhere, Some(Sign::Machine)),
        Kind::Other => (Stage::Anywhere, None),
    };
    let trouble = failure.trouble.map(|trouble| match trouble {
        Trouble::Memory => Sign::OutOfMemory,
        _ => Sign::Machine,
    });
    let crash_files = crash.into_iter().flat_map(|crash| {
        crash
            .file
            .iter()
            .chain(crash.frame_files.iter().take(TOP_FRAMES))
    });
    let own_files = failure
        .file
        .iter()
        .chain(test.and_then(|test| test.file.as_ref()));
    let mut files: Vec<_> = own_files.chain(crash_files).cloned().collect();
    files.dedup();
    let suite = |id: &str| TestName::parse(id).suite.unwrap_or_default().to_owned();
    Symptom {
        stage,
        sign: trouble.or(sign).or(crash
            .filter(|crash| crash.runtime_only)
            .map(|_| Sign::SanitizerRuntime)),
        weak: failure.weak,
        in_dependency: is_in_dependency(failure),
        test: test.map(|test| TestPath {
            suite: suite(&test.id),
            path: parts(test).path.to_owned(),
        }),
        files,
        names: names(failure),
    }
}

/// unittest names a test's module, and the test's id has the file that pytest would name.
fn parts(test: &Test) -> TestName<'_> {
    let is_unittest = botwatch_parse::unittest_id(&test.name).is_some();
    TestName::parse(if is_unittest { &test.id } else { &test.name })
}

/// Whether a test failed before any of its code ran. Such a failure depends on no timing.
fn is_static(failure: &Failure) -> bool {
    const IN_PYTHON: [&str; 4] = [
        "ImportError",
        "ModuleNotFoundError",
        "SyntaxError",
        "IndentationError",
    ];
    // DejaGnu's names for its checks of a compiler's messages and output.
    const IN_DEJAGNU: [&str; 4] = [
        "(test for ",
        " scan-",
        " check-function-bodies",
        "(internal compiler error",
    ];
    let mut signs = IN_PYTHON.iter().chain(&IN_DEJAGNU);
    signs.any(|words| failure.title.contains(words))
}

/// Python's runners report a module that they cannot load as a test that is named after the module.
fn is_whole_module(test: &Test) -> bool {
    test.id.ends_with(".py")
        && (test.file.as_ref() == Some(&test.name) || test.name.contains("_FailedTest"))
}

/// Whether the lines that say what went wrong name a file of a dependency.
fn is_in_dependency(failure: &Failure) -> bool {
    let mut lines = failure.decisive.iter().map(|line| &line.text);
    lines.any(|line| {
        DEPENDENCY_DIRECTORIES
            .iter()
            .any(|name| line.contains(name))
    })
}

/// What a failure names besides files. A test's case comes first.
fn names(failure: &Failure) -> Vec<String> {
    let case = failure.test.as_ref().and_then(|test| parts(test).case);
    let in_crash = failure.crash.iter().flat_map(|crash| {
        crash
            .pass
            .iter()
            .chain(crash.frames.iter().take(TOP_FRAMES))
    });
    // Compilers and linkers quote the symbols that they complain of.
    let is_build_error = matches!(failure.kind, Kind::Compile | Kind::Link);
    let quoted = failure
        .title
        .split(['\'', '`', '‘', '’'])
        .skip(1)
        .step_by(2)
        .filter(|_| is_build_error);
    case.into_iter()
        .chain(in_crash.map(String::as_str))
        .chain(quoted)
        .map(str::to_owned)
        .collect()
}
