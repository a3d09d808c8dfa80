//! Holds a log to what its runners say of their own runs: that each ran to its end, and how many tests failed.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::RegexSet;

use super::unread_at;
use crate::draft::Draft;
use crate::pattern::regex;
use crate::text::Row;
use crate::{Failure, Kind};

/// The patterns of a runner's own lines. An empty one matches nothing.
struct Runner {
    start: &'static str,
    /// The line that ends a run. It may be the totals.
    end: &'static str,
    totals: &'static str,
    /// The failures may be named only below the totals.
    lists_below: bool,
    /// It passes on what another runner prints, and retries, so that the other's totals say nothing of the run.
    wraps: bool,
}

const RUNNER: Runner = Runner {
    start: "",
    end: "",
    totals: "",
    lists_below: false,
    wraps: false,
};

const RUNNERS: &[Runner] = &[
    // lit
    Runner {
        start: r"^-- Testing: \d+ (?:of \d+ )?tests",
        end: r"^Testing Time: |^Total Discovered Tests: ",
        totals: r"^(?:Failed|Unresolved|Timed Out|Unexpectedly Passed) *: +\d+(?: \([\d.]+%\))?$",
        ..RUNNER
    },
    // pytest
    Runner {
        start: r"^=+ test session starts =+$",
        end: r"^=* ?(?:\d+ [a-z ]+(?:, \d+ [a-z ]+)*|no tests ran) in [\d.]+ ?s",
        totals: r"^=* ?\d+ [a-z ]+(?:, \d+ [a-z ]+)* in [\d.]+ ?s",
        ..RUNNER
    },
    // unittest and trial
    Runner {
        totals: r"^FAILED \([a-z ]+=\d+",
        ..RUNNER
    },
    // googletest
    Runner {
        start: r"^\[=+\] Running \d+ tests? from",
        end: r"^\[=+\] \d+ tests? from .* ran\.",
        totals: r"^\d+ FAILED TESTS?$",
        ..RUNNER
    },
    // cargo test
    Runner {
        start: r"^running \d+ tests?$",
        end: r"^test result: ",
        totals: r"^test result: FAILED",
        ..RUNNER
    },
    // nextest
    Runner {
        start: r"^Starting \d+ tests? across ",
        end: r"^Summary \[ *[\d.]+s\] ",
        totals: r"^Summary \[ *[\d.]+s\] ",
        lists_below: true,
        wraps: true,
    },
    // CPython's regrtest
    Runner {
        end: r"^Total duration: \d",
        wraps: true,
        ..RUNNER
    },
    // CTest
    Runner {
        start: r"^Test project \S",
        end: r"^\d+% tests passed|^No tests were found",
        totals: r"^\d+% tests passed, \d+ tests? failed",
        lists_below: true,
        ..RUNNER
    },
    // Meson and Automake
    Runner {
        totals: r"^(?:Fail|Timeout|Unexpected Pass|# FAIL|# XPASS|# ERROR): +\d+$",
        ..RUNNER
    },
    // DejaGnu
    Runner {
        totals: r"^# of unexpected failures\s+\d+$",
        ..RUNNER
    },
    // Jest
    Runner {
        totals: r"^Tests: +\d+ failed, ",
        ..RUNNER
    },
    // Mocha
    Runner {
        totals: r"^\d+ failing$",
        lists_below: true,
        ..RUNNER
    },
    // Maven and Gradle
    Runner {
        totals: r"^(?:\[ERROR\] )?Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+$|^\d+ tests completed, \d+ failed",
        ..RUNNER
    },
];

/// What runners and build tools say when they stop with work left.
const STOPPED: &str = concat!(
    r"^!+ (?:stopping after \d+ failures|KeyboardInterrupt|xdist\.\S+ stopping after|_pytest\.outcomes\.Exit)",
    r"|warning: reached (?:maximum number of test failures|timeout), skipping remaining",
    r"|interrupted by user(?:\.|, skipping remaining tests)$",
    r"|^warning: \d+/\d+ tests? (?:was|were) not run",
);

/// Each runner's start, end and totals in turn, and then [`STOPPED`].
static LINES: LazyLock<RegexSet> = LazyLock::new(|| {
    let all = RUNNERS.iter().flat_map(|it| [it.start, it.end, it.totals]);
    let all = all.map(|it| if it.is_empty() { r"[^\s\S]" } else { it });
    RegexSet::new(all.chain([STOPPED])).expect("valid patterns")
});

pub(super) fn is_read(text: &str) -> bool {
    LINES.is_match(text)
}

/// How many failures a line of totals counts.
fn counted(totals: &str) -> usize {
    let count = regex!(
        // 3 failed        1 error        2 FAILED TESTS        5 tests failed        1 timed out
        r"(?:^|[ =])(\d+) (?:tests? )?(?i:failed|failing|errors?|timed out)\b",
        // failures=1        Errors: 2
        r"|(?:\(|, )(?i:failures|errors)(?:=|: )(\d+)",
        // Unresolved : 1 (7.14%)        # of unexpected failures 2
        r"|^[#A-Za-z ]+[:\s]\s*(\d+)(?: \(.*\))?$",
    );
    let counts = count.captures_iter(totals);
    let counts = counts.filter_map(|it| it.iter().skip(1).flatten().next()?.as_str().parse().ok());
    counts.fold(0, usize::saturating_add)
}

/// Some runners give each kind of failure a line of its own.
fn is_one_table(above: &Row, below: &Row) -> bool {
    let labels = [above, below].map(|row| row.text.split_once(':').map(|(label, _)| label));
    below.number <= above.number + 5 && labels[0] != labels[1]
}

/// How many failures of tests some drafts show. A test is often named several times, as in a closing list, but it
/// may also fail several times, each with a report of its own.
fn shown(tests: &[&Draft]) -> usize {
    let names = tests.iter().map(|it| {
        let test = it.test.as_ref().map(|test| (&test.name, &test.id));
        (test, it.in_teardown)
    });
    let reports = tests.iter().filter(|it| it.lines.first < it.lines.last);
    HashSet::<_>::from_iter(names).len().max(reports.count())
}

/// A failure for each runner whose run did not finish, or that counts more failures than the log shows.
/// `rows` are those that no failing test printed.
pub(super) fn unmet(rows: &[&Row], drafts: &[Draft]) -> Vec<Failure> {
    let said = rows.iter().filter(|row| is_read(row.text));
    let said = Vec::from_iter(said.map(|row| (*row, LINES.matches(row.text))));
    let matching = |pattern: usize| {
        let found = said.iter().filter(move |(_, it)| it.matched(pattern));
        found.map(|(row, _)| *row)
    };
    let mut tests = Vec::from_iter(drafts.iter().filter(|it| it.kind == Kind::Test));
    tests.sort_by_key(|it| it.lines.first);
    let before = |line: u64| tests.partition_point(|it| it.lines.first < line);
    // A failure of the whole step already says that it was cut short, and is judged by itself.
    let is_of_step = |it: &&Draft| matches!(it.kind, Kind::Timeout | Kind::Infra);
    let cut_at = drafts.iter().filter(is_of_step).map(|it| it.lines.first);
    let cut_at = cut_at.max().filter(|&line| before(line) == tests.len());

    let (mut unmet, shown_in_all) = (Vec::new(), shown(&tests));
    let mut unfinished = matching(3 * RUNNERS.len()).next();
    let runners = || RUNNERS.iter().enumerate();
    let is_wrapped = runners().any(|(nth, it)| it.wraps && matching(3 * nth + 1).next().is_some());
    for (nth, runner) in runners().filter(|(_, it)| it.wraps || !is_wrapped) {
        let [start, end, totals] = [0, 1, 2].map(|it| 3 * nth + it);
        // Runs may go side by side, so an end closes whichever run is open.
        let mut open = Vec::new();
        for (row, found) in &said {
            if found.matched(start) {
                open.push(*row);
            } else if found.matched(end) {
                open.pop();
            }
        }
        let is_open = |start: &&Row| cut_at.is_none_or(|line| line < start.number);
        unfinished = unfinished.or(open.into_iter().find(is_open));

        let mut from = 0;
        for lines in Vec::from_iter(matching(totals)).chunk_by(|a, b| is_one_table(a, b)) {
            let to = before(lines[0].number);
            let count = lines.iter().map(|row| counted(row.text));
            let count = count.fold(0, usize::saturating_add);
            let shown = match runner.lists_below {
                true => shown_in_all,
                false => shown(&tests[from..to]),
            };
            if count > shown {
                let title = format!("The runner counts {count} failed, and the log shows {shown}");
                unmet.push(unread_at(lines[0], &title));
                break;
            }
            from = to;
        }
    }
    let title = "The run did not finish, so some tests may not have run";
    unmet.extend(unfinished.map(|row| unread_at(row, title)));
    unmet
}
