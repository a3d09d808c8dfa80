//! Verdicts, then and now.

use botwatch_domain::{BuildRef, Confidence, Label, MessageKey, Probability};
use botwatch_verdict::{Reason, Source, Verdict, Verdicts};
use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::web::links::{self, Link, Links};

/// An answer to "did this change cause it?".
#[derive(Clone, Serialize, ToSchema)]
#[schema(as = Verdict)]
pub struct VerdictView {
    pub label: Label,
    pub confidence: Confidence,
    /// From 0 to 1: that this change caused the failure. A failure that is not judged yet has none.
    #[schema(value_type = Option<f64>)]
    pub probability: Option<Probability>,
    /// From 0 to 1: that something is really broken, whoever or whatever broke it.
    #[schema(value_type = Option<f64>)]
    pub probability_broken: Option<Probability>,
    /// For `unknown`: the label that the evidence leans to, if it leans.
    pub leans: Option<Label>,
    /// Where a build had several suspects: 1 for the likeliest. A change that is cleared has none.
    pub rank: Option<usize>,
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
    pub supports: Label,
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
        let link = |source: &Source, by_pull: bool| match source {
            Source::Build {
                builder,
                number,
                pr,
            } => {
                let build = links.named_build(&BuildRef::new(builder, *number));
                Some(match pr.filter(|_| by_pull) {
                    Some(pr) => Link::new(format_args!("#{pr}"), build.url),
                    None => build,
                })
            }
            Source::Change(change) => Some(links.change(repo, change)),
            Source::Files(change) => {
                let Link { text, url } = links.change(repo, change);
                Some(Link::new(format_args!("files of {text}"), url + "#files"))
            }
            Source::Report(key) => Some(Link::new("the report", links.message(MessageKey(*key)))),
            Source::Accuracy => Some(Link::new("this lab’s record", links.to("/accuracy"))),
            Source::Url(url) => links::outside(url).map(|url| Link::new(url.clone(), url)),
        };
        let reason = |reason: &Reason| {
            let by_pull = is_of_one_builder(reason);
            let links: Vec<Link> = reason
                .sources
                .iter()
                .filter_map(|each| link(each, by_pull))
                .collect();
            ReasonView {
                kind: reason.kind.clone(),
                supports: reason.supports,
                text: reason.text.clone(),
                url: links.first().map(|link| link.url.clone()),
                links,
            }
        };
        Self {
            label: verdict.label,
            confidence: verdict.confidence,
            probability: verdict.probability,
            probability_broken: verdict.broken,
            leans: verdict.leans,
            rank: None,
            ruling: verdict.is_ruling(),
            reasons: verdict.reasons.iter().map(reason).collect(),
        }
    }
}

impl VerdictView {
    /// Its two probabilities in words. `subject` is what may have caused the failure.
    pub fn chances(&self, subject: &str) -> String {
        match self.probability_broken.zip(self.probability) {
            Some((broken, _)) if self.label.is_noise() => {
                format!("{broken} likely to be a real break")
            }
            Some((broken, caused)) => {
                format!(
                    "{broken} likely to be a real break, and {caused} likely to be caused by {subject}"
                )
            }
            None => format!("{} confidence", self.confidence),
        }
    }
}

/// Whether it cites several builds of one builder, which their pull requests then tell apart.
fn is_of_one_builder(reason: &Reason) -> bool {
    let mut builders = reason.sources.iter().filter_map(|source| match source {
        Source::Build { builder, pr, .. } => Some((builder, pr)),
        _ => None,
    });
    let first = builders.next();
    builders.clone().next().is_some()
        && builders.all(|(builder, pr)| Some(builder) == first.map(|first| first.0) && pr.is_some())
}

#[derive(Serialize, ToSchema)]
#[schema(as = Verdicts)]
pub struct VerdictsView {
    pub verdict: VerdictView,
    /// From the evidence dated no later than the failure.
    pub first_verdict: VerdictView,
    /// When the label became the current one.
    pub changed_at: Option<DateTime<Utc>>,
}

impl VerdictsView {
    pub fn new(verdicts: &Verdicts, repo: &str, links: &Links) -> Self {
        Self {
            verdict: VerdictView {
                rank: verdicts.rank,
                ..VerdictView::new(&verdicts.current, repo, links)
            },
            first_verdict: VerdictView {
                rank: verdicts.first_rank,
                ..VerdictView::new(verdicts.first(), repo, links)
            },
            changed_at: verdicts.changed_at.and_then(DateTime::from_timestamp_secs),
        }
    }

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
