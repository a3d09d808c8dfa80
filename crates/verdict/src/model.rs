//! The numbers that turn evidence into probabilities, and probabilities into labels.
//!
//! Every piece of evidence adds to the logarithm of some odds. Evidence that is there at first sight is a
//! [`Factor`], whose weight `botwatch fit` learns from what later builds showed. The later builds
//! themselves are what that fit is scored against, so their weights cannot be fitted, and are [`stated`].

use std::collections::BTreeMap;
use std::sync::LazyLock;

use botwatch_domain::Confidence;
use serde::{Deserialize, Serialize};

/// A change is blamed by name, or a failure is called a break, only at this probability or above.
pub const BLAME: f64 = 0.8;
/// A change is cleared only if the probability that it caused the failure is at most this.
pub const CLEAR: f64 = 0.1;
/// While a failure is undecided or has no culprit, its least likely suspects are cleared as far as they add up to this.
pub const CLEAR_UNLIKELY: f64 = 0.05;

/// A kind of evidence whose weight is fitted. The weights are in `weights.json`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Factor {
    // These answer "is something broken?". `Fact` says what each means.
    SeveralBuilders,
    FlakeOnSeveralBuilders,
    CameAndWent,
    TouchesFile,
    BuildError,
    StaticError,
    TestTimeout,
    StepTimeout,
    // These answer "which suspect did it?". `lineup` says what each means.
    SuspectChangesFile,
    SuspectInOtherProject,
    SuspectSize,
    SuspectWords,
}

pub type Weights = BTreeMap<Factor, f64>;

static WEIGHTS: LazyLock<Weights> = LazyLock::new(|| {
    serde_json::from_str(include_str!("weights.json")).expect("`botwatch fit` wrote the file")
});

/// The weights that are not fitted. Each is the natural logarithm of the factor by which it changes the odds.
pub mod stated {
    // "Is something broken?"

    /// A break fails this share of the builds that test it.
    pub const BREAK_FAILS_AGAIN: f64 = 0.9;
    /// The failure stopped exactly at a revert or fix of its only suspect.
    pub const STOPPED_AT_REMEDY: f64 = 7.0;
    /// A suspect was reverted or fixed, and no builder is known to have tested that.
    pub const REMEDIED: f64 = 3.5;
    /// The failure stopped with a commit that looks like a repair of a suspect.
    pub const FOLLOWED_UP: f64 = 4.5;
    /// A suspect brings back a change that failed in the same way. It also counts against that suspect.
    pub const RELAND: f64 = 4.0;
    /// A break with the same cause has just begun on older code. It also counts for that break as the culprit.
    pub const FRESH_BREAK: f64 = 4.0;
    /// The crash has none of the tested code on its stack. No lab that the weights were fitted on has such a crash.
    pub const SANITIZER_RUNTIME: f64 = -1.5;
    /// Every suspect changes only documents, or a project that the failing test does not depend on.
    pub const OUT_OF_REACH: f64 = -1.5;
    /// A suspect changes the failing file, in a lab that has yet to show how flaky it is. That must not convict alone.
    pub const TOUCHES_FILE_IN_NEW_LAB: f64 = 1.25;
    /// One experiment failed, and another passed on still older code.
    pub const BISECTED: f64 = 2.0;
    /// The same code was built again without the failure.
    pub const PASSED_ON_SAME_CODE: f64 = -6.0;
    /// The failure stopped, and nothing near it had changed.
    pub const WENT_AWAY: f64 = -3.0;
    /// The failure stopped, with changes that may have been a silent fix.
    pub const MAY_HAVE_GONE_AWAY: f64 = -1.5;

    // "If so, which suspect did it, or did none?" An ordinary commit has 0.

    /// The failure stopped with a revert or fix that names the suspect.
    pub const SUSPECT_STOPPED_AT_REMEDY: f64 = 9.0;
    /// The suspect was reverted or fixed, perhaps for another reason: no builder has tested that yet.
    pub const SUSPECT_REMEDIED: f64 = 4.5;
    pub const SUSPECT_FOLLOWED_UP: f64 = 4.0;
    /// The failure went on after the suspect was reverted.
    pub const SUSPECT_REVERTED_IN_VAIN: f64 = -4.0;
    /// The suspect changes nothing but documents, and the failure is about code.
    pub const SUSPECT_CHANGES_DOCUMENTS: f64 = -7.0;
    /// The suspect changes no source code, though it may change what is built or how.
    pub const SUSPECT_CHANGES_NO_SOURCE: f64 = -3.0;
    /// The share of the blame that is held back where a build may have had code that botwatch never saw.
    pub const UNSEEN_CODE: f64 = 0.15;
    /// The share of breaks that fail only some of the builds that test them.
    pub const INTERMITTENT_BREAK: f64 = 0.05;
    /// The same for code that does not build, which an incremental build can hide.
    pub const INTERMITTENT_BUILD_ERROR: f64 = 0.01;
    /// The error is inside a dependency. It counts for a cause outside the code.
    pub const IN_DEPENDENCY: f64 = 2.5;
    /// A tool or package has a new version, on a worker whose versions had been steady. It counts for a cause
    /// outside the code.
    pub const NEW_VERSION: f64 = 4.5;
    /// The same, where versions often differ: another version had just changed, or the worker is another.
    pub const USUAL_NEW_VERSION: f64 = 2.5;
}

/// The logarithm of some odds, as the sum of a part that is stated and a part that is fitted.
#[derive(Clone, Debug, Default)]
pub struct Score {
    pub stated: f64,
    /// How much there is of each factor.
    pub amounts: Vec<(Factor, f64)>,
}

impl Score {
    pub fn stated(stated: f64) -> Self {
        let amounts = Vec::new();
        Self { stated, amounts }
    }

    pub fn fitted(factor: Factor, amount: f64) -> Self {
        Self {
            stated: 0.0,
            amounts: vec![(factor, amount)],
        }
    }

    pub fn total(&self) -> f64 {
        self.total_with(&WEIGHTS)
    }

    /// A factor that `weights` lacks counts for nothing.
    pub fn total_with(&self, weights: &Weights) -> f64 {
        let weighted = |(factor, amount): &(Factor, f64)| Some(weights.get(factor)? * amount);
        self.stated + self.amounts.iter().filter_map(weighted).sum::<f64>()
    }
}

impl std::iter::Sum for Score {
    fn sum<I: Iterator<Item = Self>>(scores: I) -> Self {
        scores.fold(Self::default(), |mut sum, score| {
            sum.stated += score.stated;
            sum.amounts.extend(score.amounts);
            sum
        })
    }
}

pub fn probability_of(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

/// The probability of each of several alternatives, of which exactly one is true.
pub fn shares(scores: &[f64]) -> Vec<f64> {
    let best = scores.iter().copied().fold(f64::MIN, f64::max);
    let odds = || scores.iter().map(|score| (score - best).exp());
    let all: f64 = odds().sum();
    odds().map(|each| each / all).collect()
}

/// The confidence in a label that is right with this probability.
pub fn confidence(probability: f64) -> Confidence {
    match probability {
        0.97.. => Confidence::High,
        0.9.. => Confidence::Medium,
        _ => Confidence::Low,
    }
}
