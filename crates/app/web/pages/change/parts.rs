//! The parts of a change's page.

use botwatch_domain::{Label, Mark, Outcome, Relation};
use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::wording;
use crate::report::change::{BlamedBuild, BlamedCause, ChangeAnswer, Related, Version};
use crate::web::links::{Link, Links};
use crate::web::views::{ChangeView, FailureView, IncidentView, VerdictsView};
use crate::web::words;

#[derive(Serialize, ToSchema)]
pub struct Landing {
    pub sha: String,
    pub link: Link,
    pub landed_at: Option<DateTime<Utc>>,
    /// Unless it is the main one.
    pub branch: Option<String>,
    /// Buildbot confirmed it. Otherwise it is known from mail.
    pub confirmed: bool,
}

/// One cause, on however many builders.
#[derive(Serialize, ToSchema)]
#[schema(as = BlamedCause)]
pub struct BlamedCauseView {
    pub title: String,
    #[serde(flatten)]
    pub verdicts: VerdictsView,
    /// The builds that showed it, in the order in which they finished.
    pub builds: Vec<Link>,
    /// When the first of them finished.
    began_at: Option<DateTime<Utc>>,
    builders: usize,
    /// Unless it is the main one.
    pub branch: Option<String>,
    /// Buildbot confirmed one of the builds. Otherwise they are known from mail, which anyone can send.
    pub confirmed: bool,
    /// The most failures that it caused in one build.
    failures: i64,
    /// Every failure with this cause.
    pub history_url: String,
    /// The commit at which it failed, and the command that configured that build, for whoever wants to repeat that.
    pub revision: Option<String>,
    pub configure: Option<String>,
    /// Given for the gravest few causes.
    pub failure: Option<FailureView>,
    pub incident: Option<IncidentView>,
}

impl BlamedCauseView {
    pub fn is_from_mail(&self) -> bool {
        !self.confirmed
    }

    pub fn new(cause: &BlamedCause, repo: &str, links: &Links) -> Self {
        Self {
            title: words::title(&cause.title),
            verdicts: VerdictsView::new(&cause.verdicts, repo, links),
            builds: links.each(&cause.builds, |build, links| links.named_build(build)),
            began_at: cause.began_at,
            builders: cause.builders,
            branch: cause.branch.clone(),
            confirmed: cause.confirmed,
            failures: cause.failures,
            history_url: links.history(&cause.reference),
            revision: cause.revision.clone(),
            configure: cause.configure.clone(),
            failure: links.each(&cause.failure, FailureView::new).pop(),
            incident: links.each(&cause.incident, IncidentView::new).pop(),
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct FailedBuild {
    builder: String,
    number: i64,
    url: String,
    worker: Option<String>,
    finished_at: Option<DateTime<Utc>>,
    /// Buildbot confirmed it. Otherwise it is known from mail.
    confirmed: bool,
    #[serde(flatten)]
    verdicts: VerdictsView,
    /// Gravest first. Where there are very many, some of `failure_count`.
    failures: Vec<LabelledFailure>,
    failure_count: i64,
}

#[derive(Serialize, ToSchema)]
pub struct LabelledFailure {
    #[serde(flatten)]
    failure: FailureView,
    /// Did this change cause it? The reasons are with its cause.
    label: Label,
}

impl FailedBuild {
    pub fn new(blamed: &BlamedBuild, links: &Links) -> Self {
        let build = &blamed.build;
        Self {
            builder: build.name.builder.clone(),
            number: build.name.number.number,
            url: links.build(&build.name).url,
            worker: build.worker.clone(),
            finished_at: build.finished_at,
            confirmed: build.confirmed,
            verdicts: VerdictsView::new(&blamed.verdicts, &build.repo, links)
                .with_one_link_a_reason(),
            failures: links.each(&blamed.failures, |(failure, label), links| {
                LabelledFailure {
                    failure: FailureView::new(failure, links),
                    label: *label,
                }
            }),
            failure_count: blamed.failure_count,
        }
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = Related)]
pub struct RelatedView {
    /// `Reverted by`, `Relanded as`, `Fixed by`, `Backported as`, `Reverts`, `Relands`, `Fixes` or `Backport of`.
    pub relation: &'static str,
    pub change: ChangeView,
    /// For a reland, a backport or a backport's original: what its own page says.
    pub state: Option<RelatedState>,
}

#[derive(Serialize, ToSchema)]
pub struct RelatedState {
    pub result: Mark,
    pub summary: String,
    pub advice: String,
    /// The branch that it landed on, unless that is the main one.
    pub branch: Option<String>,
}

/// A version of a pull request before its merge.
#[derive(Serialize, ToSchema)]
#[schema(as = Version)]
pub struct VersionView {
    pub sha: Option<String>,
    /// When it was pushed or, if that is not known, first built.
    pub since: Option<DateTime<Utc>>,
    /// Newest first, with every rebuild.
    pub builds: Vec<VersionBuildView>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = VersionBuild)]
pub struct VersionBuildView {
    pub build: Link,
    /// `passed`, `failed` or `void`.
    pub outcome: &'static str,
}

impl VersionView {
    pub fn new(version: &Version, links: &Links) -> Self {
        Self {
            sha: version.sha.clone(),
            since: version.since,
            builds: links.each(&version.builds, |build, links| VersionBuildView {
                build: links.named_build(&build.name),
                outcome: build.outcome.as_str(),
            }),
        }
    }

    pub fn failed(&self) -> usize {
        let outcomes = self.builds.iter().map(|build| build.outcome);
        outcomes
            .filter(|&it| it == Outcome::Failed.as_str())
            .count()
    }
}

impl RelatedView {
    pub fn new(related: &Related, links: &Links) -> Self {
        let (inbound, outbound) = match related.relation {
            Relation::Reverts => ("Reverted by", "Reverts"),
            Relation::Relands => ("Relanded as", "Relands"),
            Relation::Fixes => ("Fixed by", "Fixes"),
            Relation::Backports => ("Backported as", "Backport of"),
            Relation::Cites => ("Cited by", "Cites"),
        };
        Self {
            relation: if related.inbound { inbound } else { outbound },
            change: ChangeView::new(&related.change, links),
            state: related.answer.as_ref().map(|answer| RelatedState {
                result: answer.mark(),
                summary: wording::summary(answer, links),
                advice: wording::advice(answer, links),
                branch: answer
                    .subject
                    .commits
                    .first()
                    .and_then(|it| it.branch.clone()),
            }),
        }
    }
}

/// What each builder made of the change.
#[derive(Serialize, ToSchema)]
#[schema(as = Coverage)]
pub struct CoverageView {
    pub failed: Vec<MarkedBuild>,
    pub passed: Vec<Link>,
    pub not_yet_built: Vec<Link>,
    /// Builders whose known history begins after the change.
    pub not_observed: usize,
    /// Builders whose builds with the change have all stopped before their tests.
    pub not_tested: Vec<Link>,
}

#[derive(Serialize, ToSchema)]
pub struct MarkedBuild {
    pub build: Link,
    /// Did this change cause it?
    pub label: Label,
}

impl CoverageView {
    pub fn new(answer: &ChangeAnswer, links: &Links) -> Self {
        let mut failed = links.each(&answer.builds, |blamed, links| MarkedBuild {
            build: links.named_build(&blamed.build.name),
            label: blamed.verdicts.label(),
        });
        failed.sort_by(|a, b| (a.label, &a.build.text).cmp(&(b.label, &b.build.text)));
        let coverage = &answer.coverage;
        Self {
            failed,
            passed: links.each(&coverage.passed, |build, links| links.named_build(build)),
            not_yet_built: links.each(&coverage.not_yet_built, |slug, links| links.builder(slug)),
            not_observed: coverage.not_observed,
            not_tested: links.each(&coverage.not_tested, |slug, links| links.builder(slug)),
        }
    }

    /// Whether passes would have been seen.
    pub fn are_observed(&self) -> bool {
        !self.passed.is_empty() || !self.not_yet_built.is_empty()
    }
}
