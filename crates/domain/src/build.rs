//! Builds and builders.

use std::fmt;
use std::str::FromStr;

use crate::text::{Misspelt, stored_as_text, words};

words! {
    /// How a build ended.
    pub enum Outcome {
        Passed = "passed",
        Failed = "failed",
        /// It was skipped, retried or cancelled, or ended in an exception. It says nothing about the code.
        Void = "void",
    }
}

words! {
    /// Why a build's outcome is [`Outcome::Void`].
    pub enum NoResult {
        /// Its worker went away, or never came up.
        Lost = "lost",
        /// Its master broke it off to run it again, as at a restart.
        Retried = "retried",
        Cancelled = "cancelled",
        Skipped = "skipped",
        /// Buildbot itself failed in a step.
        Exception = "exception",
        /// It gave up with a warning before it had tested anything.
        Untested = "untested",
        /// It warned, and its logs could not be read to see whether it tested anything.
        Unread = "unread",
        /// It failed only in waiting for the builds that it triggered.
        Triggered = "triggered",
        /// It failed only in ways in which its steps "without change" failed too.
        Base = "base",
    }
}

impl NoResult {
    /// What became of the build, in words that can follow "the build".
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Lost => "lost its worker",
            Self::Retried => "was broken off by its master, to be run again",
            Self::Cancelled => "was cancelled",
            Self::Skipped => "was skipped",
            Self::Exception => "ended in an exception of Buildbot's",
            Self::Untested => "gave up before it tested anything",
            Self::Unread => "warned, and its logs could not be read",
            Self::Triggered => "only waited for other builds, which failed",
            Self::Base => "failed only as it does without the change",
        }
    }
}

words! {
    /// Why a build was started.
    pub enum Purpose {
        /// A commit landed on its branch.
        Landed = "landed",
        /// Someone asked for it, or asked for an earlier build again. It may be of any commit.
        Forced = "forced",
        /// A timer started it, on the newest commit.
        Periodic = "periodic",
        /// It tests a pull request that has not been merged.
        Pull = "pull",
        /// It tests someone's patch on top of a commit.
        Try = "try",
    }
}

impl Purpose {
    /// Whether the build tests code that has not landed, and so says nothing about its branch.
    pub fn is_proposal(self) -> bool {
        matches!(self, Self::Pull | Self::Try)
    }
}

words! {
    /// How far a build must get before it can fail in some way. Later stages are greater.
    #[derive(Default)]
    pub enum Stage {
        /// The machine failed, or it is not known what did.
        #[default]
        Anywhere = "anywhere",
        Configure = "configure",
        Compile = "compile",
        /// A module of tests could not be loaded, which may have kept any other test from running.
        Load = "load",
        Test = "test",
    }
}

impl Stage {
    /// Whether a build that stopped at this stage ran the tests that another build ran, which stopped at `other`.
    ///
    /// Where a test failed beside a module that could not be loaded, its runner goes on after such modules.
    pub fn runs_tests_like(self, other: Self) -> bool {
        self == Self::Test || self == Self::Load && other == Self::Load
    }
}

words! {
    /// How a builder stands. The states that most need a look come first.
    pub enum BuilderState {
        Failing = "failing",
        /// Its workers are gone, so it builds nothing.
        Offline = "offline",
        Passing = "passing",
        /// Its passes are not known, as when only mail tells of it, or its newest builds gave no result.
        Unobserved = "unobserved",
        /// Its master has dropped it, or it has long stopped building while other builders build.
        Retired = "retired",
    }
}

/// A build's number as URLs have it: `764`, or `764~2` for the second build stored with that number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BuildNumber {
    pub number: i64,
    /// It is 1 unless the builder's numbers started again.
    pub edition: i16,
}

impl BuildNumber {
    /// The first build with a number.
    pub fn new(number: i64) -> Self {
        Self { number, edition: 1 }
    }
}

impl fmt::Display for BuildNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.edition {
            1 => write!(f, "{}", self.number),
            edition => write!(f, "{}~{edition}", self.number),
        }
    }
}

impl FromStr for BuildNumber {
    type Err = Misspelt;

    fn from_str(text: &str) -> Result<Self, Misspelt> {
        let (number, edition) = text.split_once('~').unwrap_or((text, "1"));
        match (number.parse(), edition.parse()) {
            (Ok(number), Ok(edition)) => Ok(Self { number, edition }),
            _ => Err(Misspelt::new(text, "a build's number")),
        }
    }
}

stored_as_text!(BuildNumber);

/// A build as people and links name it: `clang-arm/764`. Unlike an id, it is the same after a reparse.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BuildRef {
    /// The builder's name in URLs.
    pub builder: String,
    pub number: BuildNumber,
}

impl BuildRef {
    pub fn new(builder: &str, number: BuildNumber) -> Self {
        let builder = builder.to_owned();
        Self { builder, number }
    }
}

impl fmt::Display for BuildRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.builder, self.number)
    }
}

impl FromStr for BuildRef {
    type Err = Misspelt;

    fn from_str(text: &str) -> Result<Self, Misspelt> {
        // A builder's name may have slashes of its own.
        let (builder, number) = text
            .rsplit_once('/')
            .ok_or_else(|| Misspelt::new(text, "BUILDER/NUMBER"))?;
        Ok(Self::new(builder, number.parse()?))
    }
}

stored_as_text!(BuildRef);

/// Whether a commit to some projects starts a build on a builder that watches others.
///
/// A builder that names no projects watches all, and a commit that names none concerns all.
/// The SQL function of this name says the same.
pub fn starts_build(watched: &[String], changed: &[String]) -> bool {
    watched.is_empty() || changed.is_empty() || changed.iter().any(|name| watched.contains(name))
}

/// Whether a commit can change what a builder finds.
///
/// A build checks out every commit, whichever one started it. So that is any commit but one that
/// changes only `separate` projects, none of which the builder watches.
/// The SQL function of this name says the same.
pub fn bears_on_build(watched: &[String], changed: &[String], separate: &[&str]) -> bool {
    starts_build(watched, changed) || changed.iter().any(|name| !separate.contains(&&**name))
}

/// A branch's name, unless it is the main one. Mail, and many masters, give the main one no name.
/// The SQL function of this name gives an empty text for `None`.
pub fn side_branch(name: Option<&str>) -> Option<&str> {
    name.filter(|name| !matches!(*name, "" | "main" | "master" | "trunk" | "default"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_reads_back_as_it_was_written() {
        for text in ["arm/764", "arm/764~2", "arm~2/1", "linux/arm/7"] {
            assert_eq!(text.parse::<BuildRef>().unwrap().to_string(), text);
        }
        assert_eq!("764~1".parse(), Ok(BuildNumber::new(764)));
        for text in ["764", "arm/", "arm/7~", "arm/~2", "arm/7~2~3"] {
            assert!(text.parse::<BuildRef>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_mistyped_outcome_is_an_error() {
        assert_eq!(
            "pased".parse::<Outcome>().unwrap_err().to_string(),
            r#""pased" is not one of passed, failed and void"#
        );
    }
}
