//! Verdicts, then and now.

use std::sync::LazyLock;

use botwatch_verdict::{
    self as verdict, Case, ChangeId, Confidence, Judgement, Label, Reason, Verdict,
};
use chrono::DateTime;
use serde::Serialize;
use utoipa::ToSchema;

use crate::store::read::Time;
use crate::store::summaries::Mark;
use crate::web::links::{self, Link, Links};

/// An answer to "did this change cause it?".
#[derive(Clone, Serialize, ToSchema)]
#[schema(as = Verdict)]
pub struct VerdictView {
    pub label: Mark,
    /// `low`, `medium` or `high`.
    pub confidence: &'static str,
    /// It is a person's ruling, not the engine's.
    pub ruling: bool,
    /// Those that support the label come first, strongest first.
    pub reasons: Vec<ReasonView>,
}

#[derive(Clone, Serialize, ToSchema)]
#[schema(as = Reason)]
pub struct ReasonView {
    /// The kind of evidence.
    pub kind: String,
    pub supports: Mark,
    pub text: String,
    /// The first of `links`.
    pub url: Option<String>,
    /// Where it can be checked.
    pub links: Vec<Link>,
}

impl ReasonView {
    /// As many links as fit in about a line.
    pub fn first_links(&self) -> &[Link] {
        let mut chars = 0;
        let fits = |link: &&Link| {
            let before = chars;
            chars += link.text.len();
            before < 70
        };
        match self.links.iter().take_while(fits).count() {
            count if count + 1 < self.links.len() => &self.links[..count],
            _ => &self.links,
        }
    }

    pub fn other_links(&self) -> &[Link] {
        &self.links[self.first_links().len()..]
    }
}

impl VerdictView {
    pub fn new(verdict: &Verdict, repo: &str, links: &Links) -> Self {
        let link = |link: &verdict::Link, by_pull: bool| match link {
            verdict::Link::Build {
                builder,
                number,
                pr: Some(pr),
            } if by_pull => Some(Link {
                text: format!("#{pr}"),
                ..links.build(builder, number)
            }),
            verdict::Link::Build {
                builder, number, ..
            } => Some(links.named_build(builder, number)),
            verdict::Link::Change(change) => links.change(repo, change),
            verdict::Link::Url(url) => links::outside(url).map(|url| Link {
                text: url.clone(),
                url,
            }),
        };
        let reason = |reason: &Reason| {
            let by_pull = is_of_one_builder(reason);
            let links: Vec<Link> = reason
                .links
                .iter()
                .filter_map(|each| link(each, by_pull))
                .collect();
            ReasonView {
                kind: reason.kind.clone(),
                supports: reason.supports.into(),
                text: reason.text.clone(),
                url: links.first().map(|link| link.url.clone()),
                links,
            }
        };
        Self {
            label: verdict.label.into(),
            confidence: verdict.confidence.as_str(),
            ruling: verdict.is_ruling(),
            reasons: verdict.reasons.iter().map(reason).collect(),
        }
    }
}

/// Whether it cites several builds of one builder, which their pull requests then tell apart.
fn is_of_one_builder(reason: &Reason) -> bool {
    let mut builders = reason.links.iter().filter_map(|link| match link {
        verdict::Link::Build { builder, pr, .. } => Some((builder, pr)),
        _ => None,
    });
    let first = builders.next();
    builders.clone().next().is_some()
        && builders.all(|(builder, pr)| Some(builder) == first.map(|first| first.0) && pr.is_some())
}

/// How a failure stands, for one change or for all of its build's.
#[derive(Clone, Copy)]
pub struct Standing<'a> {
    pub current: &'a Verdict,
    pub first: &'a Verdict,
    pub changed_at: Option<i64>,
}

impl<'a> Standing<'a> {
    /// Did any of the build's changes cause it?
    pub fn overall(judgement: Option<&'a Judgement>) -> Self {
        static PENDING: LazyLock<Verdict> = LazyLock::new(|| {
            undecided(
                "pending",
                "This failure has just arrived and is not judged yet.",
            )
        });
        judgement.map_or_else(
            || Self::unchanged(&PENDING),
            |judgement| judgement.overall().into(),
        )
    }

    /// Did the change that goes by any of `names` cause it?
    pub fn of(judgement: Option<&'a Judgement>, names: &[ChangeId]) -> Self {
        static UNWEIGHED: LazyLock<Verdict> = LazyLock::new(|| {
            undecided(
                "unweighed",
                "This change is not among those that the failure was weighed against.",
            )
        });
        let Some(judgement) = judgement else {
            return Self::overall(None);
        };
        match names.iter().find_map(|name| judgement.on(name)) {
            Some(case) => case.into(),
            // What clears every change clears this one too.
            None if judgement.overall().current.label.clears() => judgement.overall().into(),
            None => Self::unchanged(&UNWEIGHED),
        }
    }

    pub fn unchanged(verdict: &'a Verdict) -> Self {
        Self {
            current: verdict,
            first: verdict,
            changed_at: None,
        }
    }

    /// Several failures' standings as one, now and at first sight.
    pub fn sum_up(standings: impl Iterator<Item = Self> + Clone) -> Option<Self> {
        let current = Verdict::sum_up(standings.clone().map(|standing| standing.current))?;
        let first = Verdict::sum_up(standings.clone().map(|standing| standing.first))?;
        let changes = standings.filter_map(|standing| standing.changed_at);
        // One failure is enough to make the sum graver; all must be cleared to make it milder.
        let changed_at = if current.label < first.label {
            changes.min()
        } else {
            changes.max()
        };
        Some(Self {
            current,
            first,
            changed_at: changed_at.filter(|_| current.label != first.label),
        })
    }

    pub fn view(self, repo: &str, links: &Links) -> CaseView {
        CaseView {
            verdict: VerdictView::new(self.current, repo, links),
            first_verdict: VerdictView::new(self.first, repo, links),
            changed_at: self
                .changed_at
                .and_then(|time| DateTime::from_timestamp(time, 0)),
        }
    }
}

impl<'a> From<&'a Case> for Standing<'a> {
    fn from(case: &'a Case) -> Self {
        Self {
            current: &case.current,
            first: case.first(),
            changed_at: case.changed_at,
        }
    }
}

fn undecided(kind: &str, text: &str) -> Verdict {
    let reason = Reason {
        kind: kind.to_owned(),
        supports: Label::Unknown,
        text: text.to_owned(),
        links: Vec::new(),
    };
    Verdict {
        label: Label::Unknown,
        confidence: Confidence::Low,
        reasons: vec![reason],
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = Case)]
pub struct CaseView {
    pub verdict: VerdictView,
    /// From the evidence dated no later than the failure.
    pub first_verdict: VerdictView,
    /// When the label became the current one.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub changed_at: Option<Time>,
}

impl CaseView {
    /// For a list of hundreds that cite the same builds.
    pub fn with_one_link_a_reason(mut self) -> Self {
        let reasons = self
            .verdict
            .reasons
            .iter_mut()
            .chain(&mut self.first_verdict.reasons);
        reasons.for_each(|reason| reason.links.truncate(1));
        self
    }

    pub fn changed(&self) -> bool {
        self.verdict.label != self.first_verdict.label
    }
}
