//! Finds the failed jobs of ninja and make that no failure in the log accounts for.
//!
//! A job that only passes on the failure of its tests, or of a build inside it, is accounted for by that
//! failure. Each failure accounts for one job, so a second job that fails in silence is found.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use super::{Tests, is_cause};
use crate::draft::Draft;
use crate::pattern::{capture, contains_any, ends_with_any, named, regex};
use crate::text::{Boundary, Role, Row, clip};
use crate::{Failure, Kind, Lines, path};

/// How many rows of an unread job's output are shown.
const SHOWN: usize = 4;

struct Job<'a> {
    /// The index of the row that says that it failed.
    at: usize,
    target: &'a str,
    /// For a job of make: how many makes it runs inside. ninja does not say.
    depth: Option<usize>,
}

impl<'a> Job<'a> {
    fn of(at: usize, row: &Row<'a>) -> Option<Self> {
        if row.piped || row.role != Role::Output {
            return None;
        }
        // FAILED: [code=1] lib/a.o lib/a.d
        if let Some(target) = capture(regex!(r"^FAILED: (?:\[code=\d+\] )?(\S+)"), row.text) {
            let depth = None;
            return Some(Self { at, target, depth });
        }
        // make[2]: *** [dir/build.make:76: dir/a.cpp.o] Error 1        make: *** No rule to make target 'a'.  Stop.
        // Makefile:12: *** missing separator.  Stop.
        let stop = regex!(
            r"^(?:\S*make(?:\.exe)?(?:\[(?<depth>\d{1,3})\])?|\S+:\d+): \*\*\* (?:\[(?:\S+:\d+: )?(?<target>[^\]]+)\])?"
        );
        let found = stop.captures(row.text)?;
        let is_remark = contains_any(row.text, &["Waiting for", "Deleting ", "(ignored)"]);
        (!is_remark).then(|| Self {
            at,
            target: named(&found, "target").unwrap_or_default(),
            depth: named(&found, "depth").map_or(Some(0), |depth| depth.parse().ok()),
        })
    }

    fn compiles(&self) -> bool {
        ends_with_any(self.target, &[".o", ".obj", ".lo"])
    }

    fn runs_tests(&self) -> bool {
        let mut words = path::base_name(self.target).split(|c: char| !c.is_ascii_alphabetic());
        !self.compiles() && words.any(|word| ["check", "test", "tests", "TESTS"].contains(&word))
    }

    /// ninja prints a job's command and output below its failure, and make prints the output above.
    fn into_failure(self, rows: &[Row]) -> Failure {
        let is_output = |row: &&Row| row.boundary == Boundary::None && row.role != Role::Routine;
        let below = rows[self.at + 1..].iter().take_while(is_output);
        let below = below.take(if self.depth.is_none() { SHOWN } else { 0 });
        let row = &rows[self.at];
        let decisive = Vec::from_iter([row].into_iter().chain(below).map(Row::line));
        Failure {
            title: clip(row.text, 240),
            lines: Lines {
                first: row.number,
                last: decisive.last().map_or(row.number, |line| line.number),
            },
            decisive,
            ..Failure::unexplained(self.target)
        }
    }
}

/// What may still account for a job.
#[derive(Default)]
struct Causes {
    /// The kind of each failure that has not accounted for a job yet, by its first line.
    unused: BTreeMap<u64, Kind>,
    /// For each depth, how many failed jobs of make the make above has not passed on yet.
    failed_makes: HashMap<usize, usize>,
}

impl Causes {
    /// Uses up the failures that start in some lines, and says whether there were any.
    fn use_all(&mut self, lines: Range<u64>) -> bool {
        self.unused.extract_if(lines, |_, _| true).count() > 0
    }

    /// The same for a job that runs tests. Trouble with the machine does not account for it, because a test that
    /// is not named may have caused the trouble.
    fn use_for_tests(&mut self, lines: Range<u64>) -> bool {
        let used = self.unused.extract_if(lines, |_, _| true);
        used.filter(|(_, kind)| *kind != Kind::Infra).count() > 0
    }

    /// Uses up the first failure outside any test that starts in some lines, and says whether there was one.
    fn use_one(&mut self, lines: Range<u64>) -> bool {
        let mut fitting = self.unused.extract_if(lines, |_, kind| *kind != Kind::Test);
        fitting.next().is_some()
    }

    /// Notes a failed job of make, and says whether it only passes on a failure of the make inside it.
    fn is_passed_on(&mut self, depth: usize) -> bool {
        *self.failed_makes.entry(depth).or_default() += 1;
        let inner = self.failed_makes.get_mut(&(depth + 1));
        inner.filter(|it| **it > 0).map(|it| *it -= 1).is_some()
    }
}

/// One failure of kind [`Kind::Other`] for each such job.
pub(super) fn unread(rows: &[Row], drafts: &[Draft], tests: &Tests) -> Vec<Failure> {
    let jobs = rows
        .iter()
        .enumerate()
        .filter_map(|(at, row)| Job::of(at, row));
    let jobs = Vec::from_iter(jobs.filter(|job| !tests.printed(rows[job.at].number)));
    let lines = Vec::from_iter(jobs.iter().map(|job| rows[job.at].number));
    let is_stop = |row: &&Row| row.text.starts_with("ninja: build stopped");
    let has_inner_ninja = rows.iter().filter(is_stop).count() > 1;

    let (mut causes, mut seen, mut unread) = (Causes::default(), HashSet::new(), Vec::new());
    let found = drafts.iter().filter(is_cause);
    causes
        .unused
        .extend(found.map(|it| (it.lines.first, it.kind)));
    for (nth, job) in jobs.into_iter().enumerate() {
        let line = lines[nth];
        let previous = nth.checked_sub(1).map_or(0, |before| lines[before]);
        let next = lines.get(nth + 1).copied().unwrap_or(u64::MAX);
        let command = rows.get(job.at + 1).map_or("", |row| row.text);
        let is_accounted_for = match job.depth {
            None if causes.use_all(line..line + 1) => true,
            // Tests print above the job's failure if the job has the terminal, and otherwise below.
            None => {
                (job.runs_tests()
                    && (causes.use_for_tests(0..line) || causes.use_for_tests(line..next)))
                    || (has_inner_ninja && contains_any(command, &[" --build ", "ninja "]))
            }
            Some(depth) if causes.is_passed_on(depth) => true,
            Some(_) if job.runs_tests() => causes.use_for_tests(0..line + 1),
            // Compilers run side by side, so another job may fail between an error and its own job's failure.
            Some(_) if job.compiles() => causes.use_one(0..line + 1),
            Some(_) => causes.use_one(previous + 1..line + 1),
        };
        if !is_accounted_for && seen.insert(job.target) {
            unread.push(job.into_failure(rows));
        }
    }
    unread
}
