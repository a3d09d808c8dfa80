//! All that is concluded about one failure, and how several failures sum up.

use std::sync::Arc;

use botwatch_domain::{ChangeRef, Confidence, Label, Probability};
use serde::{Deserialize, Serialize};

use crate::code::Place;
use crate::time::Time;
use crate::verdict::{EVEN, Reason, Verdict};

/// A judgement keeps the order of this many suspects.
pub(crate) const RANKED_SUSPECTS: usize = 20;

/// The verdict at first sight, and the verdict now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdicts {
    /// Within a [`Judgement`], the changes that they hold for. Empty where they hold for any change,
    /// as when the builder was failing this way already.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) changes: Vec<ChangeRef>,
    /// Where those are too many to name, `changes` has the likeliest and these runs of commits have all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) runs: Vec<(Place, Place)>,
    pub current: Arc<Verdict>,
    /// Absent where it equals `current`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    first: Option<Arc<Verdict>>,
    /// When the label became the current one, if it was another at first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed_at: Option<Time>,
    /// For one of a build's several suspects, now and at first: 1 if it is the likeliest, and so on.
    /// A change that is cleared has none.
    #[serde(skip)]
    pub rank: Option<usize>,
    #[serde(skip)]
    pub first_rank: Option<usize>,
}

impl Verdicts {
    pub(crate) fn new(
        first: impl Into<Arc<Verdict>>,
        current: impl Into<Arc<Verdict>>,
        changed_at: Option<Time>,
    ) -> Self {
        let (first, current) = (first.into(), current.into());
        Self {
            changes: Vec::new(),
            runs: Vec::new(),
            changed_at: changed_at.filter(|_| first.label != current.label),
            first: (first != current).then_some(first),
            current,
            rank: None,
            first_rank: None,
        }
    }

    pub(crate) fn unchanged(verdict: Verdict) -> Self {
        let verdict = Arc::new(verdict);
        Self::new(Arc::clone(&verdict), verdict, None)
    }

    /// The verdict from the evidence dated no later than the failure.
    pub fn first(&self) -> &Arc<Verdict> {
        self.first.as_ref().unwrap_or(&self.current)
    }

    /// The verdict that was the current one at a time, as far as the first and the current one tell.
    pub fn at(&self, time: Option<Time>) -> &Arc<Verdict> {
        match time.zip(self.changed_at) {
            Some((time, changed)) if time < changed => self.first(),
            _ => &self.current,
        }
    }

    /// The current label.
    pub fn label(&self) -> Label {
        self.current.label
    }

    /// The verdicts on several failures as one. `None` if there are none.
    pub fn sum_up<'a>(all: impl IntoIterator<Item = &'a Self, IntoIter: Clone>) -> Option<Self> {
        let all = all.into_iter();
        let gravest = |verdict: fn(&Self) -> &Arc<Verdict>| {
            let verdicts = all.clone().map(verdict);
            verdicts.min_by_key(|verdict| verdict.gravity()).cloned()
        };
        let (first, current) = (gravest(Self::first)?, gravest(|each| &each.current)?);
        let best = |verdict: &Verdict, of: fn(&Self) -> (Label, Option<usize>)| {
            let alike = all.clone().map(of).filter(|it| it.0 == verdict.label);
            alike.filter_map(|it| it.1).min()
        };
        let rank = best(&current, |each| (each.label(), each.rank));
        let first_rank = best(&first, |each| (each.first().label, each.first_rank));
        let changes = all.filter_map(|each| each.changed_at);
        // One failure is enough to make the sum graver, but all must be cleared to make it milder.
        let changed_at = if current.label < first.label {
            changes.min()
        } else {
            changes.max()
        };
        Some(Self {
            rank,
            first_rank,
            ..Self::new(first, current, changed_at)
        })
    }
}

/// The verdicts on one failure, for each change that could be blamed for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Judgement {
    /// Never empty. The gravest come first.
    #[serde(rename = "cases")]
    pub(crate) by_change: Vec<Verdicts>,
    /// Where the build had several suspects: the likeliest of them in order, now and at first sight.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) ranking: Vec<RankedChange>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) first_ranking: Vec<RankedChange>,
}

/// One of a build's several suspects, with the probability that it caused the failure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RankedChange {
    #[serde(flatten)]
    pub change: ChangeRef,
    #[serde(default)]
    pub probability: Option<Probability>,
}

impl Judgement {
    pub(crate) fn for_any_change(verdicts: Verdicts) -> Self {
        Self {
            by_change: vec![verdicts],
            ranking: Vec::new(),
            first_ranking: Vec::new(),
        }
    }

    /// What stands for the judgement of a failure that the engine has not seen yet.
    pub fn pending() -> Self {
        let text = "This failure is not judged yet.";
        Self::for_any_change(Verdicts::unchanged(undecided("pending", text)))
    }

    /// Did the change that goes by any of `names`, and that masters saw at `places`, cause the failure?
    pub fn on(&self, names: &[ChangeRef], places: &[Place]) -> Verdicts {
        let covering = |name: &ChangeRef| {
            self.by_change.iter().find(|verdicts| {
                verdicts.changes.is_empty() || verdicts.changes.iter().any(|other| other.is(name))
            })
        };
        let holding = |place: &Place| {
            let holds = |&(first, last): &(Place, Place)| (first..=last).contains(place);
            self.by_change.iter().find(|it| it.runs.iter().any(holds))
        };
        let named = names.iter().find_map(covering);
        match named.or_else(|| places.iter().find_map(holding)) {
            Some(verdicts) => {
                let (current, rank) = as_ranked(&verdicts.current, &self.ranking, names);
                let (first, first_rank) = as_ranked(verdicts.first(), &self.first_ranking, names);
                Verdicts {
                    rank,
                    first_rank,
                    ..Verdicts::new(first, current, verdicts.changed_at)
                }
            }
            // What clears every change clears this one too.
            None if self.overall().label().clears() => self.overall(),
            None => {
                let text = "This change is not among those that the failure was weighed against.";
                Verdicts::unchanged(undecided("unweighed", text).with_odds(EVEN, EVEN))
            }
        }
    }

    /// Did any of the build's changes cause the failure?
    pub fn overall(&self) -> Verdicts {
        Verdicts::sum_up(&self.by_change).expect("a judgement is never empty")
    }

    /// The changes that it names.
    pub fn changes(&self) -> impl Iterator<Item = &ChangeRef> {
        self.by_change.iter().flat_map(|each| &each.changes)
    }

    /// Those of them that are not cleared.
    pub fn blamed(&self) -> impl Iterator<Item = &ChangeRef> {
        self.by_change
            .iter()
            .filter(|each| !each.label().clears())
            .flat_map(|each| &each.changes)
    }

    /// The gravest verdict at first sight.
    pub fn first(&self) -> &Verdict {
        let verdicts = self.by_change.iter().map(|each| each.first());
        verdicts
            .min_by_key(|it| it.gravity())
            .expect("a judgement is never empty")
    }

    /// The change that was blamed by name at first sight.
    pub(crate) fn first_culprit(&self) -> Option<&ChangeRef> {
        let blamed = self
            .by_change
            .iter()
            .find(|it| it.first().label == Label::Real);
        blamed?.changes.first()
    }

    /// When the gravest of the labels that have changed did so.
    pub fn changed_at(&self) -> Option<Time> {
        self.by_change.iter().find_map(|each| each.changed_at)
    }
}

fn undecided(kind: &str, text: &str) -> Verdict {
    Verdict::because(Reason::new(kind, Label::Unknown, text), Confidence::Low)
}

/// Gives the verdict that several suspects share the probability of one of them, and gives that suspect's rank.
///
/// The suspects that are too far down to be listed share the place after the last, and its probability.
fn as_ranked(
    shared: &Arc<Verdict>,
    ranking: &[RankedChange],
    names: &[ChangeRef],
) -> (Arc<Verdict>, Option<usize>) {
    if ranking.is_empty() {
        return (Arc::clone(shared), None);
    }
    let is_own = |it: &&RankedChange| names.iter().any(|name| it.change.is(name));
    let place = ranking.iter().position(|it| is_own(&it));
    // A pull request may have brought several of the suspects.
    let own = ranking.iter().filter(is_own);
    let listed = own.chain(ranking.get(RANKED_SUSPECTS - 1).filter(|_| place.is_none()));
    let sum: Option<f64> = listed.map(|it| it.probability.map(f64::from)).sum();
    let verdict = Verdict {
        probability: sum.map(Probability::from),
        ..Verdict::clone(shared)
    };
    let rank = (!verdict.label.clears()).then(|| place.unwrap_or(ranking.len()) + 1);
    (Arc::new(verdict), rank)
}
