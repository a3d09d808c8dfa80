//! What the runners share: turning a test's name and output into a draft, and collecting a run's.

use std::collections::HashMap;

use botwatch_profile::Profile;

use super::{python, test_output};
use crate::draft::{Draft, Strength};
use crate::format::Found;
use crate::landmark::{ends_output, ends_scope};
use crate::pattern::regex;
use crate::text::Row;
use crate::{Kind, Status, Test, fingerprint, path};

/// A test whose name is the same on every builder.
pub(super) fn test(name: &str, status: Status) -> Test {
    Test {
        name: name.to_owned(),
        status,
        id: id(name),
        file: None,
        rerun: None,
    }
}

/// A name without what Windows and pipermail change in it.
pub(super) fn id(name: &str) -> String {
    let plain = |c: char| match c {
        '\\' => '/',
        _ if c.is_ascii() => c,
        _ => '?',
    };
    let name = name.replace(" at ", "@");
    if name.is_ascii() && !name.contains('\\') {
        return name;
    }
    name.chars().map(plain).collect()
}

/// Gives a test the file that holds it.
pub(super) fn in_file(test: Test, file: Option<&str>, profile: &Profile) -> Test {
    Test {
        file: file.map(|file| path::in_repository(file, profile)),
        ..test
    }
}

/// A test of which `head` says only that it failed.
pub(super) fn named(test: Test, head: &Row) -> Draft {
    let draft = Draft::new(Kind::Test, head, String::new(), "");
    test_output::with_test(draft.with_strength(Strength::Weak), test)
}

/// A test that failed with this message.
pub(super) fn saying(test: Test, head: &Row, message: &str) -> Draft {
    let draft = Draft::new(Kind::Test, head, identity(message), message);
    test_output::with_test(draft, test)
}

/// A test's message without what differs from run to run.
pub(super) fn identity(message: &str) -> String {
    // Runners differ in how much of an exception's module they print.
    let (class, rest) = message.split_once(": ").unwrap_or((message, ""));
    let is_class = !class.contains([' ', '/', '\\']);
    let message = match class.rsplit_once('.') {
        Some((module, _)) if is_class => &message[module.len() + 1..],
        _ if class == "AssertionError" && rest.starts_with("assert ") => rest,
        _ => message,
    };
    if !message.contains("tmp") && message.matches('-').count() < 4 {
        return fingerprint::message(message);
    }
    // tmpx8_k2j1q        123e4567-e89b-12d3-a456-426614174000
    let random = regex!(r"tmp[\w.]{6,}|[[:xdigit:]]{8}(?:-[[:xdigit:]]{4,12}){4}");
    fingerprint::message(&random.replace_all(message, ""))
}

/// A test that is a program of any kind, explained by what it printed. `how` is the runner's word
/// for its end, such as `exit status 1`, and may be empty.
pub(super) fn explained(
    test: Test,
    head: &Row,
    how: &str,
    output: &[Row],
    profile: &Profile,
) -> Draft {
    if output.iter().all(Row::is_blank) {
        return summarised(named(test, head), how);
    }
    let drafts = test_output::explain(head, Some(test.clone()), output, profile);
    let Some(draft) = drafts.into_iter().next() else {
        return named(test, head);
    };
    let draft = match python::raised(output) {
        Some(raised) if draft.crash.is_none() && !raised.is_unittest => Draft {
            trouble: draft.trouble,
            ..saying(test, head, raised.row.text).showing(raised.rows())
        },
        _ if draft.strength == Strength::Strong || draft.crash.is_some() => draft.showing([head]),
        _ => summarised(named(test, head), how).showing(last_words(output)),
    };
    draft.spanning(output)
}

fn summarised(mut draft: Draft, how: &str) -> Draft {
    if draft.strength == Strength::Weak && !how.is_empty() {
        draft.summary = match how.contains("fail") {
            true => how.to_owned(),
            false => format!("failed: {how}"),
        };
    }
    draft
}

/// The last rows of some output that say anything. They may help a person where no rule does.
pub(super) fn last_words<'r, 'a>(output: &'r [Row<'a>]) -> impl Iterator<Item = &'r Row<'a>> {
    let says_something = |row: &&Row| row.text.contains(|c: char| c.is_ascii_alphanumeric());
    output.iter().rev().filter(says_something).take(4)
}

/// Whether the row was a runner's own before a lab's rule hid it, which alone leaves such a row blank.
pub(super) fn is_hidden(row: &Row) -> bool {
    row.is_blank() && ends_output(row)
}

/// The rows of one run of a runner, as they are met.
pub(super) struct Run {
    /// The indices of the runner's own rows.
    pub own: Vec<usize>,
    /// The first row after the run. Everything before it is the runner's or its tests' output.
    pub end: usize,
    /// Where the output below the last of `own` ends at the latest.
    pub limit: usize,
    /// Its closing line is shown.
    pub is_closed: bool,
}

/// What a row means for the extent of a run.
pub(super) enum Part {
    Start,
    Middle,
    Close,
}

impl Run {
    /// The run that the row at `at` is part of. One without a closing line was killed or cut, so it
    /// ends with the runner's last row and leaves what killed it to other formats.
    pub fn at(rows: &[Row], at: usize, part: impl Fn(&Row) -> Option<Part>) -> Option<Self> {
        let mut run = Self {
            own: Vec::new(),
            end: at,
            limit: rows.len(),
            is_closed: false,
        };
        for (index, row) in (at..).zip(&rows[at..]) {
            let part = part(row).filter(|_| !row.piped);
            if index == at {
                part.as_ref()?;
            } else if ends_scope(row) || matches!(part, Some(Part::Start)) {
                run.limit = index;
                break;
            }
            let Some(part) = part else { continue };
            run.own.push(index);
            run.end = index + 1;
            if matches!(part, Part::Close) {
                (run.is_closed, run.limit) = (true, run.end);
                break;
            }
        }
        Some(run)
    }

    /// Each of the runner's own rows, with the rows between it and the next.
    pub fn sections<'r, 'a>(
        &self,
        rows: &'r [Row<'a>],
    ) -> impl Iterator<Item = (&'r Row<'a>, &'r [Row<'a>])> {
        let ends = self.own.iter().skip(1).copied().chain([self.limit]);
        (self.own.iter().zip(ends)).map(move |(&at, end)| {
            let below = rows[at + 1..end].split(is_hidden).next();
            (&rows[at], below.unwrap_or_default())
        })
    }

    /// The drafts, and the run's rows as used, with any after it that a draft was read from.
    pub fn found(&self, rows: &[Row], drafts: Vec<Draft>) -> Option<Found> {
        let last = drafts.iter().map(|draft| draft.lines.last).max();
        let after = rows[self.end..self.limit].iter();
        let end = self.end + after.take_while(|row| Some(row.number) <= last).count();
        Some(Found { drafts, end })
    }
}

/// The failed tests of one run, each once, in order.
#[derive(Default)]
pub(super) struct Results {
    pub drafts: Vec<Draft>,
    places: HashMap<String, usize>,
}

impl Results {
    /// Adds a failed attempt, or another mention of one. The first that says the most is kept.
    pub fn add(&mut self, draft: Draft) {
        let name = draft.test.as_ref().map(|test| test.name.clone());
        let next = self.drafts.len();
        let place = *self.places.entry(name.unwrap_or_default()).or_insert(next);
        let fullness = |draft: &Draft| (draft.strength == Strength::Strong, draft.crash.is_some());
        match self.drafts.get_mut(place) {
            Some(kept) if fullness(&draft) > fullness(kept) => *kept = draft,
            Some(kept) => kept.passed_on_retry &= draft.passed_on_retry,
            None => self.drafts.push(draft),
        }
    }

    pub fn contains(&self, name: &str) -> bool {
        self.places.contains_key(name)
    }

    /// Whether the test has failed, and the reason is known.
    pub fn is_strong(&self, name: &str) -> bool {
        let place = self.places.get(name);
        place.is_some_and(|&place| self.drafts[place].strength == Strength::Strong)
    }

    /// Notes a pass, which matters only if the test has failed before.
    pub fn passed(&mut self, name: &str) {
        if let Some(&place) = self.places.get(name) {
            self.drafts[place].passed_on_retry = true;
        }
    }

    /// Notes that the runner says a test passed on retry, whether or not it showed the failure.
    pub fn passed_on_retry(&mut self, test: Test, head: &Row) {
        let name = test.name.clone();
        if !self.contains(&name) {
            let mut unshown = named(test, head);
            unshown.decisive.clear();
            self.add(unshown);
        }
        self.passed(&name);
    }
}

/// The text after the digits that it starts with, if it starts with any.
pub(super) fn after_number(text: &str) -> Option<&str> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    (digits > 0).then(|| &text[digits..])
}

/// The text after a count such as `3/12 `.
pub(super) fn after_count(text: &str) -> Option<&str> {
    after_number(after_number(text)?.strip_prefix('/')?)?.strip_prefix(' ')
}
