//! Finds out whether the tests that failed in one build still run in a later build.

mod runners;

use std::collections::HashMap;
use std::sync::LazyLock;

use botwatch_domain::Attendance;
use botwatch_profile::Profile;
use regex::Regex;

use self::runners::{RUNNERS, meaning};
use crate::pattern::{compile, named, regex};
use crate::scanner::EachLine;
use crate::{Passage, Status, Test, test_name};

/// The patterns of [`RUNNERS`]. Most lines of a log match none, which `any` tells in one search.
struct Patterns {
    any: Regex,
    results: Vec<Vec<Regex>>,
    totals: Vec<Regex>,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let all = (RUNNERS.iter()).flat_map(|it| it.results.iter().chain([&it.totals]));
    let any = Vec::from_iter(all.copied()).join("|");
    let results = RUNNERS.iter().map(|it| it.results.iter().copied());
    Patterns {
        any: compile(&any.replace("?<name>", "?:").replace("?<word>", "?:")),
        results: results.map(|all| all.map(compile).collect()).collect(),
        totals: RUNNERS.iter().map(|it| compile(it.totals)).collect(),
    }
});

/// Reads a log of any size, and looks for some tests in it.
pub struct RollCall {
    lines: EachLine,
    roll: Roll,
}

struct Roll {
    profile: &'static Profile,
    /// By [`Roll::key`].
    wanted: HashMap<String, Mentions>,
    listings: [Listing; RUNNERS.len()],
}

/// What a log says of a test that is looked for.
#[derive(Clone, Copy, Default)]
struct Mentions {
    /// The runners that name it.
    named_by: [bool; RUNNERS.len()],
    result: Option<Attendance>,
}

/// What a log shows of one runner's runs.
#[derive(Default)]
struct Listing {
    /// The test whose result is yet to come.
    awaited: Option<String>,
    has_pass: bool,
    has_pass_since_totals: bool,
    has_quiet_run: bool,
}

impl RollCall {
    /// Starts a log in which `tests` are looked for.
    pub fn new<'a>(tests: impl IntoIterator<Item = &'a Test>, profile: &'static Profile) -> Self {
        let mut roll = Roll {
            profile,
            wanted: HashMap::new(),
            listings: Default::default(),
        };
        for test in tests {
            roll.wanted
                .insert(roll.key(&test.name), Mentions::default());
        }
        let lines = EachLine::new();
        Self { lines, roll }
    }

    /// Reads the next bytes. Where they are cut makes no difference to the result.
    pub fn feed(&mut self, bytes: &[u8]) {
        self.lines.feed(bytes, |line| self.roll.read(line));
    }

    /// Ends the log, and gives a function that says what became of each test.
    ///
    /// `failed_log` is what was kept of the log in which the tests failed. A test is gone only if the runner that
    /// named it there lists its passes here, so a name that is merely spelt in another way never counts as gone.
    /// Nor is any test gone unless the run `is_whole`: a step that failed may have stopped early.
    pub fn finish(
        mut self,
        failed_log: &[Passage],
        is_whole: bool,
    ) -> impl Fn(&Test) -> Attendance + use<> {
        self.feed(b"\n");
        let blank = |key: &String| (key.clone(), Mentions::default());
        let mut before = Self::new([], self.roll.profile);
        before.roll.wanted = self.roll.wanted.keys().map(blank).collect();
        for passage in failed_log {
            before.feed(passage.text.as_bytes());
        }
        let (before, roll) = (before.roll, self.roll);
        move |test| {
            let key = roll.key(&test.name);
            let Some((now, then)) = roll.wanted.get(&key).zip(before.wanted.get(&key)) else {
                return Attendance::NotShown;
            };
            let lists_it = |(listing, had_it): (&Listing, bool)| {
                had_it && listing.has_pass && !listing.has_quiet_run
            };
            let would_be_listed = roll.listings.iter().zip(then.named_by).any(lists_it);
            match now.result {
                // A test that failed by passing unexpectedly is mended once it fails as expected again.
                Some(Attendance::ExpectedToFail) if test.status == Status::UnexpectedPass => {
                    Attendance::Ran
                }
                Some(result) => result,
                None if is_whole && would_be_listed && !now.named_by.contains(&true) => {
                    Attendance::Gone
                }
                None => Attendance::NotShown,
            }
        }
    }
}

impl Roll {
    /// A name without what an edit or another number of shards changes in it.
    fn key(&self, name: &str) -> String {
        let id = test_name::id(name, self.profile);
        regex!(r"\bline \d+").replace_all(&id, "line").into_owned()
    }

    fn read(&mut self, line: &str) {
        if !PATTERNS.any.is_match(line) {
            return;
        }
        for runner in 0..RUNNERS.len() {
            let mut results = PATTERNS.results[runner].iter();
            if PATTERNS.totals[runner].is_match(line) {
                let listing = &mut self.listings[runner];
                listing.has_quiet_run |= !std::mem::take(&mut listing.has_pass_since_totals);
            } else if let Some(groups) = results.find_map(|it| it.captures(line)) {
                self.note(runner, named(&groups, "name"), named(&groups, "word"));
            }
        }
    }

    fn note(&mut self, runner: usize, name: Option<&str>, word: Option<&str>) {
        let key = name.map(|name| self.key(name));
        let listing = &mut self.listings[runner];
        let awaited = listing.awaited.take();
        let Some(key) = key.or(awaited) else { return };
        let result = word.and_then(|word| meaning(&word.to_ascii_lowercase()));
        // lit and pytest can list their unexpected passes while they list no ordinary pass.
        if result == Some(Attendance::Ran) && word != Some("XPASS") {
            (listing.has_pass, listing.has_pass_since_totals) = (true, true);
        }
        if let Some(mentions) = self.wanted.get_mut(&key) {
            mentions.named_by[runner] = true;
            // Several packages or configurations may have a test of one name, and one pass among them is enough.
            if mentions.result != Some(Attendance::Ran) {
                mentions.result = result.or(mentions.result);
            }
        }
        listing.awaited = word.is_none().then_some(key);
    }
}
