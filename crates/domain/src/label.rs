//! The words in which conclusions are given.

use std::fmt;
use std::str::FromStr;

use crate::build::Outcome;
use crate::text::{Misspelt, described_as_words, find_word, stored_as_text, words};

words! {
    /// The answer to "did this change cause it?".
    ///
    /// The gravest label comes first, and the sum of several is their least. The SQL function
    /// `label_rank` gives the same order.
    pub enum Label {
        /// This change broke it.
        Real = "real",
        /// The evidence does not decide.
        Unknown = "unknown",
        /// It is really broken, by another change.
        Preexisting = "preexisting",
        /// It is really broken, by no commit: a dependency, a toolchain or a worker's set-up changed.
        External = "external",
        /// It comes and goes whatever the change.
        Flaky = "flaky",
        /// The worker or its network failed.
        Infra = "infra",
    }
}

impl Label {
    /// Whether the label says that the change is innocent.
    pub fn clears(self) -> bool {
        self > Self::Unknown
    }

    /// Whether the label says that something is really broken, whoever or whatever broke it.
    pub fn is_break(self) -> bool {
        matches!(self, Self::Real | Self::Preexisting | Self::External)
    }

    /// Whether the label says that nothing is broken, and the failure came by chance.
    pub fn is_noise(self) -> bool {
        matches!(self, Self::Flaky | Self::Infra)
    }

    /// The label of the failure itself: what is preexisting to one change is a real break.
    pub fn of_cause(self) -> Self {
        match self {
            Self::Preexisting => Self::Real,
            label => label,
        }
    }
}

words! {
    /// How far the evidence for a label leads.
    pub enum Confidence {
        Low = "low",
        Medium = "medium",
        High = "high",
    }
}

words! {
    /// How an incident stands.
    pub enum IncidentState {
        /// Some builder still fails, and not merely because it is behind.
        Open = "open",
        /// It is fixed, but some builders have not yet built the fix.
        CatchingUp = "catching_up",
        /// Every builder has recovered or, where passes are not known, a revert or fix has landed.
        Over = "over",
        /// It is known from mail alone, which shows no recovery yet.
        Unobserved = "unobserved",
    }
}

/// How a build ended and, if it failed, the sum of its verdicts. Pages show it as a colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    Failed(Label),
    Passed,
    Void,
}

impl Mark {
    pub const ALL: [Self; 8] = {
        let [a, b, c, d, e, f] = Label::ALL;
        use Mark::{Failed, Passed, Void};
        [
            Failed(a),
            Failed(b),
            Failed(c),
            Failed(d),
            Failed(e),
            Failed(f),
            Passed,
            Void,
        ]
    };

    /// A failed build that is not judged yet counts as unknown.
    pub fn of(outcome: Outcome, label: Option<Label>) -> Self {
        match outcome {
            Outcome::Passed => Self::Passed,
            Outcome::Failed => Self::Failed(label.unwrap_or(Label::Unknown)),
            Outcome::Void => Self::Void,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Failed(label) => label.as_str(),
            Self::Passed => Outcome::Passed.as_str(),
            Self::Void => Outcome::Void.as_str(),
        }
    }

    pub fn label(self) -> Option<Label> {
        match self {
            Self::Failed(label) => Some(label),
            Self::Passed | Self::Void => None,
        }
    }

    pub fn is_failure(self) -> bool {
        self.label().is_some()
    }

    pub fn is_false_alarm(self) -> bool {
        self.label().is_some_and(Label::clears)
    }

    /// What stands for it in a [`Strip`].
    fn letter(self) -> char {
        match self {
            Self::Failed(Label::Real) => 'r',
            Self::Failed(Label::Unknown) => 'u',
            Self::Failed(Label::Preexisting) => 'p',
            Self::Failed(Label::External) => 'e',
            Self::Failed(Label::Flaky) => 'f',
            Self::Failed(Label::Infra) => 'i',
            Self::Passed => '.',
            Self::Void => '-',
        }
    }
}

impl From<Label> for Mark {
    fn from(label: Label) -> Self {
        Self::Failed(label)
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Mark {
    type Err = Misspelt;

    fn from_str(text: &str) -> Result<Self, Misspelt> {
        find_word(&Self::ALL, Self::as_str, text)
    }
}

stored_as_text!(Mark);
described_as_words!(Mark);

/// The marks of a builder's latest builds, oldest first. It is written with a letter for each: `..rp.`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Strip(pub Vec<Mark>);

impl fmt::Display for Strip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(|mark| mark.letter()).collect::<String>())
    }
}

impl FromStr for Strip {
    type Err = Misspelt;

    fn from_str(text: &str) -> Result<Self, Misspelt> {
        let mark = |letter| Mark::ALL.into_iter().find(|mark| mark.letter() == letter);
        let marks = text.chars().map(mark).collect::<Option<_>>();
        marks
            .map(Self)
            .ok_or_else(|| Misspelt::new(text, "a strip of builds"))
    }
}

stored_as_text!(Strip);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_mark_has_a_letter_of_its_own() {
        let strip = Strip(Mark::ALL.into());
        assert_eq!(strip.to_string(), "rupefi.-");
        assert_eq!("rupefi.-".parse(), Ok(strip));
    }
}
