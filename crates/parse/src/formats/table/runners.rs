//! The patterns of Maven's Surefire, Gradle, Ant, JUnit's console, Jest, Mocha, WebKit and OpenZFS.

use super::Role::{Close, Entry, Failure, FailureUnless, Failures, Flakes, NestedFailure, Note};
use super::Runner;
use crate::pattern::{Pattern, capture, contains_any, regex};
use crate::rerun::{self, command};

/// Every leading line holds one of these.
pub(super) const MARKERS: &[&str] = &[
    "FAIL",
    "<<< ERROR",
    "Failed tests:",
    "Tests in error:",
    "] Failures:",
    "] Errors:",
    "Flakes:",
    "Testsuite: ",
    "Testcase: ",
    "Failures (",
    " failing",
    "Regressions: ",
    "flakiness: ",
    "are unexpected:",
];

pub(super) static RUNNERS: [&Runner; 8] = [
    &SUREFIRE,
    &GRADLE,
    &ANT,
    &JUNIT_CONSOLE,
    &JEST,
    &MOCHA,
    &WEBKIT,
    &OPENZFS,
];

/// Patterns hold what they have compiled, so only a `static` can lend out a list of them.
macro_rules! lines {
    ($($role:expr => $pattern:expr),* $(,)?) => {{
        const COUNT: usize = <[&str]>::len(&[$(stringify!($role)),*]);
        static LINES: [(super::Role, Pattern); COUNT] = [$(($role, $pattern)),*];
        &LINES
    }};
}

/// The name of a Java method, without the parameters of one of its runs.
fn method(test: &str) -> Option<&str> {
    capture(regex!(r"^(\w+)(?:$|[(\[{])"), test)
}

fn is_in_javas_list(line: &str) -> bool {
    contains_any(line, &["Test", "test"])
}

static SUREFIRE: Runner = Runner {
    leading: lines![
        // [ERROR] Tests run: 3, Failures: 1, Time elapsed: 0.1 s <<< FAILURE! - in shop.CartTest
        Note => Pattern::starting("[ERROR] Tests run:", r"<<< [A-Z]+! -+ in (?<suite>.+)"),
        // [ERROR] total(shop.CartTest)  Time elapsed: 0 s  <<< FAILURE!
        Failure => Pattern::ending(
            "!",
            r"^(?:\[ERROR\] )?(?<test>[^.\[(]+(?:\[.*\])?)\((?<suite>[\w.$]+)\) +Time elapsed: .*<<< ",
        ),
        // [ERROR] shop.CartTest.total -- Time elapsed: 0 s <<< FAILURE!        [ERROR] total  Time elapsed: …
        Failure => Pattern::ending(
            "!",
            r"^(?:\[ERROR\] )?(?:(?<suite>[\w.$]+)\.)?(?<test>[^:]+?(?:\[.*\])?)(?: --)? +Time elapsed: .*<<< ",
        ),
        Failures(is_in_javas_list) => Pattern::ending(
            ":",
            r"^(?:Failed tests|Tests in error|\[ERROR\] (?:Failures|Errors)):$",
        ),
        Flakes(is_in_javas_list) => Pattern::ending("Flakes:", r"^\[WARNING\] Flakes:$"),
        // The oldest versions put the first entry beside the heading.
        Entry => Pattern::starting(
            "Failed tests: ",
            r"^Failed tests: +(?<test>\w+)\((?<suite>[\w.$]+)\)(?:: (?<reason>.+))?",
        ),
    ],
    following: lines![
        Close => Pattern::containing("Tests run:", r"Tests run: [\d, :A-Za-z]+\d$"),
        // total(shop.CartTest): expected:<3> but was:<4>
        Entry => Pattern::containing(
            "(",
            r"^(?<test>\w+(?:\[.*?\])?)(?: on instance \S+?)?\((?<suite>[\w.$]*(?:Test|IT|Spec)[\w$]*)\)(?:: (?<reason>.+))?$",
        ),
        // [ERROR]   CartTest.total:6 expected:<3> but was:<4>
        Entry => Pattern::containing(
            ".",
            r"^(?:\[ERROR\] +)?(?<suite>\w*(?:Test|IT|Spec)[\w$]*)(?:>[\w$]+)?\.(?<test>\w+)(?::\d+\S*)? (?:» )?(?<reason>.+)",
        ),
        // [WARNING] shop.RaceTest.race(shop.RaceTest)
        Entry => Pattern::starting(
            "[WARNING] ",
            r"^\[WARNING\] (?<suite>[\w.$]+)\.(?<test>\w+(?:\[.*\])?)(?:\([\w.$]+\))?$",
        ),
    ],
    separator: ".",
    rerun: |class, test| {
        command(
            "mvn test -Dtest={}",
            &[&format!("{class}#{}", method(test)?)],
        )
    },
};

static GRADLE: Runner = Runner {
    // shop.CartTest > total FAILED
    leading: lines![
        Failure => Pattern::ending(" FAILED", r"^(?<suite>[^>]+?) > (?<test>.+) FAILED$"),
    ],
    following: lines![Close => Pattern::containing(" completed, ", r"^\d+ tests? completed, ")],
    separator: " > ",
    rerun: |class, test| {
        let name = format!("{class}.{}", method(test).filter(|_| !class.contains(' '))?);
        command("./gradlew test --tests {}", &[&name])
    },
};

static ANT: Runner = Runner {
    leading: lines![
        Failures(|line| contains_any(line, &["FAILED", "Caused an ERROR"])) =>
            Pattern::starting("Testsuite: ", r"^Testsuite: (?<suite>[\w.$]+)$"),
        // The plain formatter names each test on a line above its result.
        Note => Pattern::starting("Testcase: ", r"^Testcase: (?<test>.+) took [\d.,]+ sec$"),
        // Testcase: total(shop.CartTest): FAILED
        Failure => Pattern::starting(
            "Testcase: ",
            r"^Testcase: (?<test>.+)\((?<suite>[\w.$]+)\):\s+(?:FAILED|Caused an ERROR)$",
        ),
    ],
    following: lines![
        Failure => Pattern::starting("FAILED", "^FAILED$"),
        Failure => Pattern::starting("Caused an ERROR", "^Caused an ERROR$"),
    ],
    separator: ".",
    // A build file has no standard way to choose a test.
    rerun: |_, _| None,
};

static JUNIT_CONSOLE: Runner = Runner {
    leading: lines![
        Failures(|line| line.contains("Source [className")) =>
            Pattern::starting("Failures (", r"^Failures \(\d+\):$"),
    ],
    following: lines![
        Failure => Pattern::containing(
            "Source [className",
            r"^\w+Source \[className = '(?<suite>[^']+)'(?:, methodName = '(?<test>[^']+)')?",
        ),
        Close => Pattern::starting("Test run finished", "^Test run finished after "),
    ],
    separator: ".",
    rerun: |_, _| None,
};

static JEST: Runner = Runner {
    // A path may hold spaces, and a first word without a slash is a project's name.
    // FAIL ./cart.test.js (9.3 s)        FAIL browser src/cart.test.ts
    leading: lines![
        Failures(|line| line.contains("● ")) => Pattern::starting(
            "FAIL ",
            r"^FAIL +(?:(?:@\S+|[^\s/]+) +)?(?:\./)?(?<file>[^>]+?\.[cm]?[jt]sx?)(?: \(.*\))?$",
        ),
    ],
    following: lines![
        // Jest heads what a file's tests logged as it would head a test of this name.
        FailureUnless(|line| line.starts_with("console.")) =>
            Pattern::starting("● Console", "^● (?<test>Console)$"),
        Note => Pattern::starting("● ", r"^● +(?:(?:Deprecation|Validation) Warning:?|process\.exit .*|Cannot log .*)$"),
        Failure => Pattern::starting("● ", r"^● (?:Test suite failed to run|(?<test>.+))$"),
        Close => Pattern::starting("Test Suites: ", "^Test Suites: "),
    ],
    separator: " › ",
    rerun: |file, test| match test {
        "" => command("npx jest --runTestsByPath {}", &[file]),
        // Jest joins the parts of a name with spaces, but a part can hold the separator itself.
        _ => command(
            "npx jest --runTestsByPath {} -t {}",
            &[file, &rerun::exactly(test).replace(" › ", " (› )?")],
        ),
    },
};

static MOCHA: Runner = Runner {
    leading: lines![
        Failures(|line| regex!(r"(?:^| )\d+\) ").is_match(line)) =>
            Pattern::ending(" failing", r"^\d+ failing$"),
    ],
    following: lines![
        NestedFailure => Pattern::containing(") ", r"^\d+\) (?<test>.+)"),
    ],
    separator: " ",
    rerun: |_, test| {
        (!test.contains("\" hook")).then_some(())?;
        command("npx mocha --grep {}", &[&rerun::exactly(test)])
    },
};

static WEBKIT: Runner = Runner {
    leading: lines![
        // Regressions: Unexpected text-only failures (1)
        Failures(|line| line.contains(" [ ")) =>
            Pattern::starting("Regressions: ", r"^Regressions: Unexpected (?:(?<how>.*crash|.+)e?s|.+) \(\d+\)$"),
        Flakes(|line| line.contains(" [ ")) =>
            Pattern::starting("Unexpected flakiness: ", r"^Unexpected flakiness: .+ \(\d+\)$"),
    ],
    following: lines![
        // fast/table/border.html [ Failure ]
        Entry => Pattern::ending(" ]", r"^(?<test>\S+|\S+/.+\.\S+) \[ (?:(?<timeout>Timeout)|[A-Za-z])[A-Za-z ]* \]$"),
        // The tests below this heading passed, and fail nothing.
        Close => Pattern::starting("Expected to ", r"^Expected to \w+, but passed"),
    ],
    separator: "",
    rerun: |_, test| command("Tools/Scripts/run-webkit-tests {}", &[test]),
};

static OPENZFS: Runner = Runner {
    leading: lines![
        Failures(|line| line.contains(" (expected ")) => Pattern::starting(
            "Tests with results",
            "^Tests with results other than PASS that are unexpected:$",
        ),
    ],
    following: lines![
        // KILLED rsend/resume (expected PASS)
        Entry => Pattern::ending(")", r"^(?:FAIL|(?<timeout>KILLED)|(?<how>SKIP)) (?<test>\S+) \(expected \w+\)$"),
    ],
    separator: "",
    rerun: |_, test| {
        let script = format!("tests/functional/{}.ksh", test.trim_end_matches(".ksh"));
        command("scripts/zfs-tests.sh -t {}", &[&script])
    },
};
