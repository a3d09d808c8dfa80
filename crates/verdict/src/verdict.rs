//! A verdict, and the reasons for it.

use std::cmp::Reverse;

use botwatch_domain::{BuildNumber, ChangeRef, Confidence, Label, PrNumber};
use serde::{Deserialize, Serialize};

/// The kind of the reason that gives a person's ruling.
pub(crate) const RULING: &str = "ruling";

/// An answer to "did this change cause it?".
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    pub label: Label,
    pub confidence: Confidence,
    /// Never empty. Those that support the label come first, strongest first.
    pub reasons: Vec<Reason>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reason {
    /// The kind of evidence, such as `came_and_went`. A person's word is `ruling` or `report`.
    pub kind: String,
    /// The label that it speaks for, which need not be the verdict's.
    pub supports: Label,
    /// A whole sentence, as plain text.
    pub text: String,
    #[serde(rename = "links", default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<Source>,
}

/// Where a reason can be checked. Changes are of the repository that the failure's master builds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Build {
        builder: String,
        number: BuildNumber,
        /// The pull request that the bot blamed for it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pr: Option<PrNumber>,
    },
    Change(ChangeRef),
    /// An http or https address that came with a person's ruling.
    Url(String),
}

impl Verdict {
    /// A verdict that rests on one reason.
    pub(crate) fn because(reason: Reason, confidence: Confidence) -> Self {
        Self {
            label: reason.supports,
            confidence,
            reasons: vec![reason],
        }
    }

    /// Several verdicts sum up to the one of least rank: the most confident of the gravest.
    pub(crate) fn rank(&self) -> impl Ord + use<> {
        (self.label, Reverse(self.confidence))
    }

    /// Whether it is a person's ruling and not the engine's.
    pub fn is_ruling(&self) -> bool {
        self.reasons.iter().any(|reason| reason.kind == RULING)
    }
}

impl Reason {
    pub(crate) fn new(kind: &str, supports: Label, text: impl Into<String>) -> Self {
        Self {
            kind: kind.to_owned(),
            supports,
            text: text.into(),
            sources: Vec::new(),
        }
    }

    pub(crate) fn citing(mut self, sources: impl IntoIterator<Item = Source>) -> Self {
        self.sources.extend(sources);
        self
    }
}

/// `1 build`, `2 builds`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
