//! A verdict, and the reasons for it.

use std::cmp::Reverse;

use botwatch_domain::{BuildNumber, BuildRef, ChangeRef, Confidence, Label, PrNumber, Probability};
use serde::{Deserialize, Serialize};

/// The probability of something that there is no evidence for or against.
pub(crate) const EVEN: f64 = 0.5;

/// The kind of the reason that gives a person's ruling.
pub(crate) const RULING: &str = "ruling";
/// The kind of the reason why a report does not count against its pull request.
pub(crate) const HISTORY: &str = "history";
pub(crate) const FAILING_BEFORE: &str = "failing_before";
pub(crate) const SEVERAL_SUSPECTS: &str = "several_suspects";
pub(crate) const UNLIKELY_SUSPECT: &str = "unlikely_suspect";
pub(crate) const UNDECIDED: &str = "undecided";
pub(crate) const UNSEEN_CODE: &str = "unseen_code";
pub(crate) const VAIN_REVERT: &str = "revert_did_not_help";

/// An answer to "did this change cause it?".
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Verdict {
    pub label: Label,
    pub confidence: Confidence,
    /// That this change caused the failure. A failure that this release has not judged yet has none.
    #[serde(default)]
    pub probability: Option<Probability>,
    /// That something is really broken, whoever or whatever broke it.
    #[serde(default)]
    pub broken: Option<Probability>,
    /// For `Unknown`: the label that the evidence leans to, if it leans.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leans: Option<Label>,
    /// Never empty. Those that support the label come first, strongest first.
    pub reasons: Vec<Reason>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
    /// The files of a change.
    Files(ChangeRef),
    /// A person's report, by its key.
    Report(i64),
    /// An http or https address that came with a person's ruling.
    Url(String),
    /// The page that says how this lab's failures and verdicts turned out.
    Accuracy,
}

impl Verdict {
    /// A verdict that rests on one reason.
    pub(crate) fn because(reason: Reason, confidence: Confidence) -> Self {
        Self {
            label: reason.supports,
            confidence,
            probability: None,
            broken: None,
            leans: None,
            reasons: vec![reason],
        }
    }

    /// Gives it the probabilities that its change caused the failure, and that anything is broken.
    pub(crate) fn with_odds(self, caused: f64, broken: f64) -> Self {
        Self {
            probability: Some(caused.into()),
            broken: Some(broken.into()),
            ..self
        }
    }

    /// Several verdicts sum up to the one for which this is least: of the gravest, the likeliest to be the change's doing.
    pub fn gravity(&self) -> impl Ord + use<> {
        (
            self.label,
            Reverse(self.probability),
            Reverse(self.confidence),
            self.leans.unwrap_or(Label::Unknown),
        )
    }

    /// Whether it is of a report that is only history, and says nothing of the change as it is.
    pub fn is_history(&self) -> bool {
        self.reasons.iter().any(|reason| reason.kind == HISTORY)
    }

    /// Whether it clears a change only because other suspects of an undecided failure are far likelier.
    pub fn is_unlikely_suspect(&self) -> bool {
        self.reasons
            .first()
            .is_some_and(|it| it.kind == UNLIKELY_SUSPECT)
    }

    /// The build of older code that is cited as having failed in the same way.
    pub fn earlier_failed_build(&self) -> Option<BuildRef> {
        let reason = self.reasons.iter().find(|it| it.kind == FAILING_BEFORE)?;
        reason.sources.iter().find_map(|source| match source {
            Source::Build {
                builder, number, ..
            } => Some(BuildRef::new(builder, *number)),
            _ => None,
        })
    }

    /// Whether it is unknown only because nothing singles out the culprit of a real break.
    pub fn lacks_only_a_culprit(&self) -> bool {
        self.reasons
            .iter()
            .any(|reason| reason.kind == SEVERAL_SUSPECTS)
    }

    /// Whether it is unknown, and the changes that it is about are suspects.
    pub fn has_suspects(&self) -> bool {
        self.lacks_only_a_culprit() || self.reasons.iter().any(|reason| reason.kind == UNDECIDED)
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
