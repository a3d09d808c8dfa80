//! All that is concluded about one failure, and how several failures sum up.

use std::sync::Arc;

use botwatch_domain::{ChangeRef, Confidence, Label};
use serde::{Deserialize, Serialize};

use crate::code::Place;
use crate::time::Time;
use crate::verdict::{Reason, Verdict};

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

    fn undecided(kind: &str, text: &str) -> Self {
        let reason = Reason::new(kind, Label::Unknown, text);
        Self::unchanged(Verdict::because(reason, Confidence::Low))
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

    /// A copy that leaves out the changes.
    fn alone(&self) -> Self {
        Self {
            changes: Vec::new(),
            runs: Vec::new(),
            current: Arc::clone(&self.current),
            first: self.first.clone(),
            ..*self
        }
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
    pub(crate) ranking: Vec<ChangeRef>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) first_ranking: Vec<ChangeRef>,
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
        Self::for_any_change(Verdicts::undecided("pending", text))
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
            Some(verdicts) => Verdicts {
                rank: rank(&self.ranking, names, &verdicts.current),
                first_rank: rank(&self.first_ranking, names, verdicts.first()),
                ..verdicts.alone()
            },
            // What clears every change clears this one too.
            None if self.overall().label().clears() => self.overall(),
            None => Verdicts::undecided(
                "unweighed",
                "This change is not among those that the failure was weighed against.",
            ),
        }
    }

    /// Did any of the build's changes cause the failure?
    pub fn overall(&self) -> Verdicts {
        let gravest = self
            .by_change
            .iter()
            .min_by_key(|each| each.current.gravity());
        gravest.expect("a judgement is never empty").alone()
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

    /// The gravest label at first sight.
    pub fn first_label(&self) -> Label {
        let labels = self.by_change.iter().map(|each| each.first().label);
        labels.min().expect("a judgement is never empty")
    }

    /// When the gravest of the labels that have changed did so.
    pub fn changed_at(&self) -> Option<Time> {
        self.by_change.iter().find_map(|each| each.changed_at)
    }
}

/// Those that are too far down to be listed share the place after the last.
fn rank(ranking: &[ChangeRef], names: &[ChangeRef], verdict: &Verdict) -> Option<usize> {
    let place = ranking
        .iter()
        .position(|it| names.iter().any(|name| it.is(name)));
    (!ranking.is_empty() && !verdict.label.clears()).then(|| place.unwrap_or(ranking.len()) + 1)
}
