//! How each runner lists its tests.

use botwatch_domain::Attendance::{self, ExpectedToFail, Ran, Skipped};

pub(super) struct Runner {
    /// A line that has a test's `name`, the `word` for its result, or both. A word alone is about the last name.
    pub results: &'static [&'static str],
    /// The line that ends a run, even a run that lists no test.
    pub totals: &'static str,
}

/// A runner's word for a test that did not fail, in lower case. Any other word says that the test failed.
pub(super) fn meaning(word: &str) -> Option<Attendance> {
    Some(match word {
        "ok" | "pass" | "passed" | "flakypass" | "xpass" => Ran,
        "skip" | "skipped" | "ignored" | "disabled" | "unsupported" | "untested" | "excluded" => {
            Skipped
        }
        "xfail" | "kfail" | "expected failure" | "todo" => ExpectedToFail,
        _ => return None,
    })
}

pub(super) const RUNNERS: [Runner; 10] = [
    // lit
    Runner {
        // UNSUPPORTED: Demo :: a.test (2 of 9)
        results: &[r"^(?<word>[A-Z]+): (?<name>.+ :: .+?) \(\d+ of \d+[^()]*\)$"],
        totals: r"^Testing Time: ",
    },
    // pytest
    Runner {
        results: &[
            // t.py::test_a SKIPPED (later) [ 50%]
            r"^(?<name>\S+\.py::[^\s\[]+(?:\[.*?\])?)(?: <- \S+)? (?<word>PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS)\b",
            // [gw0] [ 50%] PASSED t.py::test_a        XFAIL t.py::test_a - later
            r"^(?:\[gw\d+\] (?:\[.*?\] )?)?(?<word>[A-Z]+) (?<name>\S+\.py::[^\s\[]+(?:\[.*?\])?)(?: |$)",
            // Under `-s`, what the test prints stands between its name and its result.
            r"^(?<name>\S+\.py::[^\s\[]+(?:\[.*?\])?) ",
            r"^(?<word>PASSED|SKIPPED|XFAIL|XPASS)(?: \(.*)?(?: +\[ *\d+%\])?$",
        ],
        totals: r"^=* ?(?:\d+ \w+,? )+in \d+\.\d+s",
    },
    // unittest
    Runner {
        results: &[
            // test_a (t.Cart.test_a) ... skipped 'later'
            r"^(?<name>test\w* \([\w.]+\))(?: \.\.\. (?<word>ok$|skipped|expected failure$))?",
            r"^(?<word>FAIL|ERROR): (?<name>test\w* \([\w.]+\))",
            // A docstring, or what the test prints, stands between its name and its result.
            r"(?:^| \.\.\. )(?<word>ok|skipped|expected failure)(?: ['\x22].*)?$",
        ],
        totals: r"^Ran \d+ tests? in ",
    },
    // googletest
    Runner {
        // [  SKIPPED ] Cart.Total (0 ms)
        results: &[r"^\[ +(?<word>OK|FAILED|SKIPPED|DISABLED) +\] (?<name>[^\s,]+\.[^\s,]+)"],
        totals: r"^\[=+\] \d+ tests? from .* ran\.",
    },
    // ctest
    Runner {
        // 2/7 Test #2: total ......***Not Run (Disabled)   0.00 sec
        results: &[
            r"^(?:\d+/\d+ )?Test +#\d+: (?<name>.+?) \.*(?: +|\*\*\*)(?:Not Run \()?(?<word>Passed|Skipped|Disabled|Failed|Exception|Timeout|Not Run)",
        ],
        totals: r"^\d+% tests passed",
    },
    // cargo test
    Runner {
        results: &[
            // test tests::adds ... ignored, later
            r"^test (?<name>.+?)(?: - should panic| - compile fail| - compile)? \.\.\.(?: (?<word>ok$|FAILED$|ignored))?",
            r"^(?<word>ok)$",
        ],
        totals: r"^test result: \w+\. (?:[1-9]|0 passed; [1-9])",
    },
    // go test
    Runner {
        // --- SKIP: TestTotal (0.00s)
        results: &[r"^--- (?<word>PASS|FAIL|SKIP): (?<name>\S+) \("],
        totals: r"^ok\s+\S+\s+(?:\d+\.\d+s|\(cached\))(?:\s+coverage.*)?$",
    },
    // DejaGnu
    Runner {
        results: &[
            // KFAIL: cart.base/total.c carries (PRMS: cart/12)
            r"^(?<word>[XK]?(?:PASS|FAIL)|UNSUPPORTED|UNTESTED|UNRESOLVED): (?<name>[^\s:]+/[^\s:]+\.\w+\b.*?)(?: \(PRMS.*\)| \(timeout\))?$",
        ],
        totals: r"^=== \S+ Summary ===$",
    },
    // TAP
    Runner {
        results: &[
            // not ok 2 - carries # TODO later
            r"^(?:not )?ok \d+[ -]+(?<name>[^#]+?) # *(?<word>(?i:skip))",
            r"^not ok \d+[ -]+(?<name>[^#]+?) # *(?<word>(?i:todo))",
            r"^(?<word>ok|not ok) \d+[ -]+(?<name>[^#]+?)(?: #.*)?$",
        ],
        // A plan may come first, and no run of TAP is quiet.
        totals: r"^Bail out!",
    },
    // prove, whose tests are whole scripts.
    Runner {
        results: &[
            // t/cart.t .. skipped: later
            r"^(?<name>\S+\.t) \.{2,}(?: (?<word>ok|skipped)\b)?",
            r"^(?<name>\S+\.t) +\((?<word>Wstat): ",
            r"^(?<word>ok)$",
        ],
        totals: r"^Files=\d+, Tests=",
    },
];
