//! What the engine concludes.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Time;

/// The answer to "did this change cause it?".
///
/// Labels are ordered as verdicts sum up: the least of several is their sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Label {
    /// This change broke it.
    Real,
    /// The evidence does not decide.
    Unknown,
    /// Really broken, by another change.
    Preexisting,
    /// Comes and goes whatever the change.
    Flaky,
    /// The worker or its network failed.
    Infra,
}

impl Label {
    pub const ALL: [Self; 5] = [
        Self::Real,
        Self::Unknown,
        Self::Preexisting,
        Self::Flaky,
        Self::Infra,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Real => "real",
            Self::Unknown => "unknown",
            Self::Preexisting => "preexisting",
            Self::Flaky => "flaky",
            Self::Infra => "infra",
        }
    }

    /// Whether the label says that the change is innocent.
    pub fn clears(self) -> bool {
        self > Self::Unknown
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Label {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let known = |label: &Self| label.as_str().eq_ignore_ascii_case(text);
        Self::ALL.into_iter().find(known).ok_or_else(|| {
            format!("{text:?} is not one of real, preexisting, flaky, infra and unknown")
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Confidence {
    Low,
    Medium,
    High,
}

impl Confidence {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
        }
    }
}

/// A commit, a pull request, or a pull request and the commit that it landed as.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ChangeId {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pr: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sha: Option<String>,
}

impl ChangeId {
    /// Whether both name one change: by commit where both have one, which may be abbreviated.
    pub fn is(&self, other: &Self) -> bool {
        match (&self.sha, &other.sha) {
            (Some(a), Some(b)) => a.starts_with(b) || b.starts_with(a),
            _ => self.pr.is_some() && self.pr == other.pr,
        }
    }
}

impl fmt::Display for ChangeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.pr, &self.sha) {
            (Some(pr), _) => write!(f, "#{pr}"),
            (None, Some(sha)) => write!(f, "{sha:.10}"),
            (None, None) => f.write_str("an unknown change"),
        }
    }
}

/// Where a reason can be checked. Changes are of the repository that the failure's master builds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Link {
    /// `builder` and `number` are as in the build's URL. `pr` is the one that the bot blamed.
    Build {
        builder: String,
        number: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pr: Option<u32>,
    },
    Change(ChangeId),
    /// An http or https address that came with a person's ruling.
    Url(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reason {
    /// The kind of evidence, such as `came_and_went`. A person's word is `ruling` or `report`.
    pub kind: String,
    /// The label that it speaks for, which need not be the verdict's.
    pub supports: Label,
    /// A whole sentence, as plain text.
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<Link>,
}

impl Reason {
    pub(crate) fn plain(kind: &str, supports: Label, text: impl Into<String>) -> Self {
        Self {
            kind: kind.to_owned(),
            supports,
            text: text.into(),
            links: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    pub label: Label,
    pub confidence: Confidence,
    /// Never empty. Those that support the label come first, strongest first.
    pub reasons: Vec<Reason>,
}

impl Verdict {
    /// The verdict that stands for several: the most confident of those with the least label.
    pub fn sum_up<'a>(verdicts: impl IntoIterator<Item = &'a Self>) -> Option<&'a Self> {
        verdicts.into_iter().min_by_key(|verdict| verdict.rank())
    }

    fn rank(&self) -> impl Ord {
        (self.label, std::cmp::Reverse(self.confidence))
    }

    /// Whether it is a person's ruling and not the engine's.
    pub fn is_ruling(&self) -> bool {
        self.reasons.iter().any(|reason| reason.kind == "ruling")
    }
}

/// The verdict on some changes, then and now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Case {
    /// Empty where it holds for any change, as when the builder was failing this way already.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<ChangeId>,
    pub current: Verdict,
    /// Absent where it equals `current`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) first: Option<Verdict>,
    /// When the label became the current one, if it was another at first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed_at: Option<Time>,
}

impl Case {
    pub(crate) fn new(
        changes: Vec<ChangeId>,
        first: Verdict,
        current: Verdict,
        changed_at: Option<Time>,
    ) -> Self {
        let first = (first != current).then_some(first);
        Self {
            changes,
            current,
            first,
            changed_at,
        }
    }

    /// The verdict from the evidence dated no later than the failure.
    pub fn first(&self) -> &Verdict {
        self.first.as_ref().unwrap_or(&self.current)
    }
}

/// Everything concluded about one failure. It has at least one case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Judgement {
    pub cases: Vec<Case>,
}

impl Judgement {
    /// The case of one change. `None` if it is not among those that the failure could be put on.
    pub fn on(&self, change: &ChangeId) -> Option<&Case> {
        let covers = |case: &&Case| {
            case.changes.is_empty() || case.changes.iter().any(|other| other.is(change))
        };
        self.cases.iter().find(covers)
    }

    /// The case that sums up the others: did any of the build's changes cause the failure?
    pub fn overall(&self) -> &Case {
        let least = self.cases.iter().min_by_key(|case| case.current.rank());
        least.expect("a judgement has a case")
    }

    /// What `overall` was at first sight.
    pub fn first_label(&self) -> Label {
        let labels = self.cases.iter().map(|case| case.first().label);
        labels.min().unwrap_or(Label::Unknown)
    }
}

/// How an incident stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// Some builder still fails, and not merely because it is behind.
    Open,
    /// Fixed, but some builders have not yet built the fix.
    CatchingUp,
    /// Every builder has recovered or, where passes are not known, a revert or fix has landed.
    Over,
    /// Known from mail alone, which shows no recovery yet.
    Unobserved,
}

impl State {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::CatchingUp => "catching_up",
            Self::Over => "over",
            Self::Unobserved => "unobserved",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suspect {
    pub change: ChangeId,
    /// What singles it out, as a sentence.
    pub why: Option<String>,
}

/// The change that ended an incident.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remedy {
    pub change: ChangeId,
    pub is_revert: bool,
    pub landed_at: Option<Time>,
}

/// One cause, from its first failure to recovery.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Incident {
    /// Whether something is really broken, whoever broke it. Never `Preexisting`.
    pub verdict: Verdict,
    pub state: State,
    pub ended_at: Option<Time>,
    /// Named only where the evidence singles one change out.
    pub culprit: Option<ChangeId>,
    /// The likeliest of the changes that every affected builder's range holds, likeliest first.
    pub suspects: Vec<Suspect>,
    /// How many changes those ranges hold in common.
    pub suspect_count: usize,
    /// The newest commit that an affected builder built without the failure, and the oldest with.
    pub last_good: Option<ChangeId>,
    pub first_bad: Option<ChangeId>,
    pub remedy: Option<Remedy>,
}

/// The 95% Wilson interval for the rate of something that happened in `hits` of `runs`.
pub fn rate_interval(hits: u64, runs: u64) -> Option<(f64, f64)> {
    const Z: f64 = 1.96;
    if runs == 0 || hits > runs {
        return None;
    }
    let (hits, runs) = (hits as f64, runs as f64);
    let centre = hits + Z * Z / 2.0;
    let spread = Z * (hits * (runs - hits) / runs + Z * Z / 4.0).sqrt();
    let bound = |value: f64| (value / (runs + Z * Z)).clamp(0.0, 1.0);
    Some((bound(centre - spread), bound(centre + spread)))
}
