//! A failure while it is being read, before its signature is fixed.

use botwatch_profile::Profile;

use crate::particular::is_particular;
use crate::text::{Row, clip};
use crate::{
    Crash, Failure, Kind, Line, Lines, Signature, Test, Trouble, fingerprint, path, title,
};

/// How much a draft says about its fault.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Strength {
    /// A complaint that its tool may have survived. It yields to any other failure.
    Aside,
    /// Only that something failed, as in ninja's `FAILED:`. It yields to the real cause.
    Symptom,
    /// Too little to tell this fault from another.
    Weak,
    Strong,
}

#[derive(Clone, Debug)]
pub(crate) struct Draft {
    pub kind: Kind,
    pub strength: Strength,
    /// What tells this fault from others of its kind, or from others in its test.
    pub identity: String,
    /// What else tells a build error from its likes: its file's directory, or the line of source. Inside
    /// a test it does not count, because the test places the fault.
    pub place: String,
    /// What went wrong, without the test's name.
    pub summary: String,
    pub test: Option<Test>,
    /// A test's source file, which finds the test again when its name is cut off.
    pub test_file: Option<String>,
    pub file: Option<String>,
    pub crash: Option<Box<Crash>>,
    pub trouble: Option<Trouble>,
    pub lines: Lines,
    pub decisive: Vec<Line>,
    pub command: Option<String>,
    pub exit_code: Option<i64>,
    /// The test passed on a later attempt, so this is no failure of the step.
    pub passed_on_retry: bool,
    /// It struck while the test was being cleaned up after, so it yields to a failure of the test itself.
    pub in_teardown: bool,
}

impl Draft {
    /// A strong draft that `row` alone decides.
    pub fn new(kind: Kind, row: &Row, identity: String, summary: &str) -> Self {
        Self {
            kind,
            strength: Strength::Strong,
            identity,
            place: String::new(),
            summary: clip(summary, 240),
            test: None,
            test_file: None,
            file: None,
            crash: None,
            trouble: None,
            lines: Lines {
                first: row.number,
                last: row.number,
            },
            decisive: vec![row.line()],
            command: None,
            exit_code: None,
            passed_on_retry: false,
            in_teardown: false,
        }
    }

    /// A draft that a tool's message alone identifies. It is weak unless the message names something.
    pub fn stating(kind: Kind, row: &Row, message: &str) -> Self {
        Self::new(kind, row, fingerprint::message(message), message).identified_by(message)
    }

    /// Makes the draft weak unless this part of its identity names something.
    pub fn identified_by(self, message: &str) -> Self {
        match is_particular(message) {
            true => self,
            false => self.with_strength(Strength::Weak),
        }
    }

    /// Names the file at fault.
    pub fn in_file(mut self, file: Option<&str>, profile: &Profile) -> Self {
        self.file = file.map(|file| path::in_repository(file, profile));
        self.place += (self.file.as_deref()).map_or("", |file| path::own_directory(file, profile));
        self
    }

    pub fn with_strength(mut self, strength: Strength) -> Self {
        self.strength = strength;
        self
    }

    /// Adds decisive rows.
    pub fn showing<'r, 'a: 'r>(mut self, rows: impl IntoIterator<Item = &'r Row<'a>>) -> Self {
        for row in rows {
            self = self.covering(row);
            if let Err(at) = self
                .decisive
                .binary_search_by_key(&row.number, |line| line.number)
            {
                self.decisive.insert(at, row.line());
            }
        }
        self
    }

    /// Widens the range of lines to take in `row`.
    pub fn covering(mut self, row: &Row) -> Self {
        self.lines.first = self.lines.first.min(row.number);
        self.lines.last = self.lines.last.max(row.number);
        self
    }

    /// Widens it to take in every row of a block.
    pub fn spanning(self, block: &[Row]) -> Self {
        let last = block.iter().rfind(|row| !row.is_blank());
        block
            .first()
            .into_iter()
            .chain(last)
            .fold(self, Self::covering)
    }

    pub fn into_failure(self) -> Failure {
        let signature = match (&self.test, &self.crash) {
            (None, Some(crash)) if self.kind == Kind::Crash => crash.signature,
            (None, _) if self.kind != Kind::Test && !self.place.is_empty() => {
                Signature::of(&[self.kind.as_str(), &self.place, &self.identity])
            }
            (test, _) => {
                let id = test
                    .as_ref()
                    .map(|test| &test.id)
                    .or(self.test_file.as_ref());
                Signature::of(&[self.kind.as_str(), id.map_or("", |id| id), &self.identity])
            }
        };
        let cause = self
            .crash
            .as_ref()
            .filter(|crash| !crash.weak && self.kind != Kind::Infra);
        Failure {
            kind: self.kind,
            signature,
            cause: cause.map_or(signature, |crash| crash.signature),
            weak: self.strength < Strength::Strong,
            title: match &self.test {
                Some(test) => title::of_test(&test.name, &self.summary),
                None => self.summary,
            },
            test: self.test.map(|test| Test {
                file: test.file.or(self.test_file),
                ..test
            }),
            other_names: Vec::new(),
            file: self.file,
            crash: self.crash.map(|crash| *crash),
            trouble: self.trouble,
            lines: self.lines,
            decisive: self.decisive,
            command: self.command.map(|command| clip(&command, 4000)),
            exit_code: self.exit_code,
        }
    }
}
