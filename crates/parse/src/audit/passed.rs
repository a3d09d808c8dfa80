//! Recognises the last words of a run that passed.

use crate::Passage;
use crate::likeliest::ends_in_failure;
use crate::pattern::regex;
use crate::text::{Row, is_routine};

/// A runner's totals are among this many of the last rows. CI services add lines of their own after them.
const LAST_ROWS: usize = 40;

/// Whether the last rows give a runner's or a build tool's word that it succeeded, and count no failure.
pub(super) fn is_shown(rows: &[Row], has_retries: bool) -> bool {
    let success = regex!(
        // Passed: 12 (100.00%)        # of expected passes 3        # PASS:  2        Ok: 4
        r"^(?:Passed(?: With Retry)? *:|# of expected passes|# PASS:|Ok:)\s+[1-9]",
        // == 3 passed, 1 skipped in 0.04s ==        2 tests run: 2 passed        Tests: 1 passed, 1 total        1 passing (1ms)
        r"|\b[1-9]\d* passed\b.*(?: in \d|\d total$)|tests? run: [1-9]\d* passed|^[1-9]\d* passing \(",
        // OK (skipped=1)        PASSED (successes=1)        [  PASSED  ] 3 tests.        ok   example.org/a 0.003s
        r"|^OK(?: \(.*\))?$|^PASSED \(|^\[  PASSED  \] [1-9]|^ok\s+\S+\s+(?:\d+\.\d+s|\(cached\))",
        // 100% tests passed        test result: ok.        Result: SUCCESS        Completed: All 3 tests were successful.
        r"|^100% tests passed|^test result: ok\.|^Result: (?:PASS|(?:FAILURE then )?SUCCESS)$|tests were successful\.$",
        // ninja: no work to do.        [INFO] BUILD SUCCESS        program finished with exit code 0
        r"|^ninja: no work to do|\bBUILD SUCCESS|^Build succeeded|Build completed successfully|exit code 0\.?$",
        // </testsuites>
        r"|</testsuites?>$",
    );
    // Failed: 2        # of unexpected failures 1        3 failed, 2 passed        <testsuite failures="1">
    let failure = regex!(
        r"^(?:# )?(?i:fail|failed|error|timeout|timed out|unresolved|unexpected(?:ly)? pass(?:ed)?|xpass) *:\s+[1-9]",
        r"|^# of (?:unexpected|unresolved)|\b[1-9]\d* (?:tests? )?(?:failed|failing)\b",
        r#"|<testsuite[^>]* (?:failures|errors)="[1-9]|^Result: FAIL(?:URE)?$|^test result: FAILED"#,
    );
    let own = rows.iter().rev().filter(|it| !it.is_blank() && !it.piped);
    let mut last = Vec::from_iter(own.take(LAST_ROWS).map(|row| row.text));
    last.reverse();
    let word = last.iter().rposition(|text| success.is_match(text));
    // Work that started after that word must have ended too.
    let is_final = |at: usize| {
        let after = &last[at + 1..];
        let progress = after.iter().rfind(|text| is_routine(text.as_bytes()));
        let text = after.join("\n");
        progress.is_none_or(|text| !text.starts_with('[') || is_last_job(text))
            && !ends_in_failure(&[Passage {
                first_line: 1,
                text,
            }])
    };
    // The attempts that were retried have failed above the runner's word.
    let counted = &last[word.filter(|_| has_retries).unwrap_or(0)..];
    (word.is_some_and(is_final) || last.last().is_some_and(|text| is_last_job(text)))
        && !counted.iter().any(|text| failure.is_match(text))
}

/// ninja and make end a build that passed with nothing but their progress.
fn is_last_job(text: &str) -> bool {
    // [12/12] Linking CXX executable bin/opt        [100%] Built target opt
    let count = regex!(r"^\[(\d+)/(\d+)\] ").captures(text);
    count.is_some_and(|count| count[1] == count[2]) || text.starts_with("[100%] Built target ")
}
