//! The failed builds that bear on a change, by build and by cause.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use botwatch_verdict::{Judgement, Label};
use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;

use super::{MarkedBuild, Subject};
use crate::store::read::Time;
use crate::store::read::builds::{self, Build};
use crate::store::read::changes::{self, Coverage, Relative};
use crate::store::read::failures::{self, Judged};
use crate::store::read::incidents::{self, Incident};
use crate::store::summaries::Mark;
use crate::web::http::Reply;
use crate::web::links::{Link, Links};
use crate::web::pages::build;
use crate::web::pages::log::Source;
use crate::web::views::{CaseView, FailureView, IncidentView, Standing, Titles};
use crate::web::words;

/// The builds of a change share this many failures among them.
const FAILURES: i64 = 200;
const MAX_CAUSES: usize = 50;

pub struct Evidence {
    /// Each build is to list its failures. A page leaves that out in favour of causes.
    each_build: bool,
    pub pinned_at: Option<Time>,
    pub coverage: Vec<Coverage>,
    /// The keys of people's reports on it.
    pub reports: Vec<i64>,
    pub relatives: Vec<Relative>,
    /// In the order in which they finished.
    builds: Vec<Build>,
    failures: Vec<Judged>,
    /// The incidents that name the change as their culprit.
    caused: Vec<Incident>,
}

/// One cause, on however many builders.
#[derive(Serialize, ToSchema)]
#[schema(as = BlamedCause)]
pub struct Cause {
    pub title: String,
    #[serde(flatten)]
    pub case: CaseView,
    /// The builds that showed it, in the order in which they finished.
    pub builds: Vec<Link>,
    /// When the first of them finished.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub began_at: Option<Time>,
    pub builders: usize,
    /// Buildbot confirmed one of the builds. Otherwise they are known from mail, which anyone can send.
    pub confirmed: bool,
    /// The most failures that it caused in one build.
    pub failures: i64,
    /// Every sighting of it.
    pub history_url: String,
    /// These two are given for the gravest few causes.
    pub failure: Option<FailureView>,
    pub incident: Option<IncidentView>,
}

#[derive(Serialize, ToSchema)]
pub struct FailedBuild {
    builder: String,
    number: i64,
    url: String,
    worker: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    finished_at: Option<Time>,
    /// Buildbot confirmed it. Otherwise it is known from mail.
    confirmed: bool,
    #[serde(flatten)]
    case: CaseView,
    /// Gravest first. Where there are very many, some of `failure_count`.
    failures: Vec<LabelledFailure>,
    failure_count: i64,
}

#[derive(Serialize, ToSchema)]
pub struct LabelledFailure {
    #[serde(flatten)]
    failure: FailureView,
    /// Did this change cause it? The reasons are with its cause.
    label: Mark,
}

/// A failure, as it bears on the change.
#[derive(Clone, Copy)]
struct Charge<'a> {
    build: &'a Build,
    failure: &'a Judged,
    standing: Standing<'a>,
}

impl Evidence {
    pub async fn read(
        db: &mut PgConnection,
        subject: &Subject,
        pinned_at: Option<Time>,
        each_build: bool,
    ) -> Reply<Self> {
        let shas = subject.shas();
        let mut coverage = changes::coverage(db, &shas).await?;
        coverage
            .sort_unstable_by(|a, b| (&a.builder, a.finished_at).cmp(&(&b.builder, b.finished_at)));
        let mentions = changes::mentions(db, &subject.repo, subject.pr, &shas).await?;
        let mut ids = mentions.builds;
        ids.extend(
            coverage
                .iter()
                .filter(|row| row.observed && row.failed == Some(true))
                .filter_map(|row| row.build_id),
        );
        let mut builds = builds::by_ids(db, &ids).await?;
        builds.retain(|build| {
            pinned_at
                .zip(build.finished_at)
                .is_none_or(|(at, finished)| finished <= at)
        });

        // When an incident's culprit came to be known is not kept, so a pinned page does without.
        let caused = match pinned_at {
            Some(_) => Vec::new(),
            None => mentions.incidents,
        };
        let mut caused = incidents::by_ids(db, &caused).await?;
        caused.retain(|incident| {
            incident.repo == subject.repo && incident.detail.verdict.label == Label::Real
        });

        let mut evidence = Self {
            pinned_at,
            each_build,
            coverage,
            reports: mentions.reports,
            relatives: match mentions.has_relatives {
                true => changes::relatives(db, &subject.repo, subject.pr, &shas).await?,
                false => Vec::new(),
            },
            builds,
            failures: Vec::new(),
            caused,
        };
        let each = (FAILURES / evidence.builds.len().max(1) as i64).clamp(4, 100);
        evidence.failures = failures::of_builds(
            db,
            &evidence.build_ids(),
            each,
            if each_build { each } else { 1 },
        )
        .await?;
        Ok(evidence)
    }

    pub fn is_empty(&self) -> bool {
        self.builds.is_empty()
            && self.caused.is_empty()
            && self.reports.is_empty()
            && self.relatives.is_empty()
    }

    pub fn build_ids(&self) -> Vec<i64> {
        self.builds.iter().map(|build| build.id).collect()
    }

    pub fn rewind(&mut self, then: HashMap<i64, Judgement>) {
        build::rewind(&mut self.failures, then);
    }

    fn charges<'a>(
        &'a self,
        build: &'a Build,
        subject: &'a Subject,
    ) -> impl Iterator<Item = Charge<'a>> + Clone {
        self.failures
            .iter()
            .filter(|failure| failure.build_id == build.id)
            .map(|failure| Charge {
                build,
                failure,
                standing: Standing::of(failure.judgement.as_deref(), &subject.names),
            })
    }

    fn standing<'a>(&'a self, build: &'a Build, subject: &'a Subject) -> Standing<'a> {
        Standing::sum_up(self.charges(build, subject).map(|charge| charge.standing))
            .unwrap_or(Standing::overall(None))
    }

    pub fn marked_builds(&self, subject: &Subject, links: &Links) -> Vec<MarkedBuild> {
        let marked = |build: &Build| MarkedBuild {
            build: links.named_build(&build.builder, &build.label),
            label: self.standing(build, subject).current.label.into(),
        };
        let mut builds: Vec<_> = self.builds.iter().map(marked).collect();
        builds.sort_by(|a, b| (a.label, &a.build.text).cmp(&(b.label, &b.build.text)));
        builds
    }

    pub async fn builds(
        &self,
        db: &mut PgConnection,
        subject: &Subject,
        links: &Links,
    ) -> Reply<Vec<FailedBuild>> {
        if !self.each_build {
            return Ok(Vec::new());
        }
        let mut details = failures::details(
            db,
            &self
                .failures
                .iter()
                .map(|failure| failure.id)
                .collect::<Vec<_>>(),
        )
        .await?;
        let counts = failures::counts(db, &self.build_ids()).await?;
        let failed = |build: &Build| {
            let failures = self.charges(build, subject).filter_map(
                |Charge {
                     failure, standing, ..
                 }| {
                    let source = Source::of(failure).map(|source| source.url(build, links));
                    let failure =
                        FailureView::new(details.remove(&failure.id)?, source.as_deref(), links);
                    Some(LabelledFailure {
                        failure,
                        label: standing.current.label.into(),
                    })
                },
            );
            FailedBuild {
                builder: build.builder.clone(),
                number: build.number,
                url: links.build(&build.builder, &build.label).url,
                worker: build.worker.clone(),
                finished_at: build.finished_at,
                confirmed: build.confirmed,
                case: self
                    .standing(build, subject)
                    .view(&build.repo, links)
                    .with_one_link_a_reason(),
                failures: failures.collect(),
                failure_count: counts.get(&build.id).copied().unwrap_or(0),
            }
        };
        Ok(self.builds.iter().map(failed).collect())
    }

    /// The causes, gravest and then widest first. The first `in_full` get their lines and incident.
    pub async fn causes(
        &self,
        db: &mut PgConnection,
        subject: &Subject,
        links: &Links,
        in_full: usize,
    ) -> Reply<Vec<Cause>> {
        let mut by_cause = BTreeMap::<i64, Vec<Charge>>::new();
        for charge in self
            .builds
            .iter()
            .flat_map(|build| self.charges(build, subject))
        {
            by_cause
                .entry(charge.failure.cause)
                .or_default()
                .push(charge);
        }
        let mut causes: Vec<_> = by_cause
            .values()
            .filter_map(|charges| self.cause_of(charges, links))
            .collect();
        // A break can surface only in a later build, as when an incremental build hides it.
        let surfaced_later = self
            .caused
            .iter()
            .filter(|incident| !by_cause.contains_key(&incident.cause));
        causes.extend(surfaced_later.map(|incident| later_cause(incident, links)));
        causes.sort_by_key(|(cause, _)| (cause.case.verdict.label, Reverse(cause.builders)));
        causes.truncate(MAX_CAUSES);

        let shown = in_full.min(causes.len());
        let shown = &mut causes[..shown];
        let mut details = failures::details(
            db,
            &shown
                .iter()
                .map(|(_, lead)| lead.failure)
                .collect::<Vec<_>>(),
        )
        .await?;
        let incidents = shown
            .iter()
            .filter_map(|(_, lead)| lead.incident.filter(|_| self.pinned_at.is_none()));
        let incidents = incidents::by_ids(db, &incidents.collect::<Vec<_>>()).await?;
        for (cause, lead) in shown {
            cause.failure = details
                .remove(&lead.failure)
                .map(|detail| FailureView::new(detail, lead.source.as_deref(), links));
            let incident = incidents
                .iter()
                .find(|incident| Some(incident.id) == lead.incident);
            cause.incident =
                incident.map(|incident| IncidentView::new(incident, 0, &Titles::default(), links));
        }
        Ok(causes.into_iter().map(|(cause, _)| cause).collect())
    }

    fn cause_of(&self, charges: &[Charge], links: &Links) -> Option<(Cause, Lead)> {
        let mut standing = Standing::sum_up(charges.iter().map(|charge| charge.standing))?;
        let Charge { build, failure, .. } = charges
            .iter()
            .find(|charge| std::ptr::eq(charge.standing.current, standing.current))?;
        let caused = self
            .caused
            .iter()
            .find(|incident| incident.cause == failure.cause);
        if let Some(incident) = caused
            .filter(|_| standing.current.label != Label::Real && !standing.current.is_ruling())
        {
            standing = Standing {
                current: &incident.detail.verdict,
                changed_at: None,
                ..standing
            };
        }
        let in_builds = || {
            charges
                .chunk_by(|a, b| a.build.id == b.build.id)
                .map(|same| same[0].build)
        };
        let cause = Cause {
            title: words::title_of_many(&failure.title, failure.of_cause),
            case: standing.view(&build.repo, links),
            builds: in_builds()
                .map(|build| links.named_build(&build.builder, &build.label))
                .collect(),
            confirmed: in_builds().any(|build| build.confirmed),
            began_at: charges[0].build.finished_at,
            builders: in_builds()
                .map(|build| build.builder_id)
                .collect::<BTreeSet<_>>()
                .len(),
            failures: charges.iter().map(|charge| charge.failure.of_cause).max()?,
            history_url: links.history(
                &build.builder,
                &build.label,
                failure.test.as_deref(),
                &failure.title,
            ),
            failure: None,
            incident: None,
        };
        let source = Source::of(failure).map(|source| source.url(build, links));
        Some((
            cause,
            Lead {
                failure: failure.id,
                source,
                incident: caused.map(|incident| incident.id).or(failure.incident_id),
            },
        ))
    }
}

/// Where a cause's details are to be read.
struct Lead {
    failure: i64,
    source: Option<String>,
    incident: Option<i64>,
}

fn later_cause(incident: &Incident, links: &Links) -> (Cause, Lead) {
    let cause = Cause {
        title: words::title_of_many(&incident.title, incident.alike),
        case: Standing::unchanged(&incident.detail.verdict).view(&incident.repo, links),
        builds: vec![links.named_build(&incident.builder, &incident.build)],
        confirmed: incident.confirmed,
        began_at: incident.began_at,
        builders: incident.builders.unsigned_abs() as usize,
        failures: incident.alike,
        history_url: links.history(
            &incident.builder,
            &incident.build,
            incident.test.as_deref(),
            &incident.title,
        ),
        failure: None,
        incident: None,
    };
    (
        cause,
        Lead {
            failure: incident.id,
            source: None,
            incident: Some(incident.id),
        },
    )
}

impl Cause {
    pub fn is(&self, label: Mark) -> bool {
        self.case.verdict.label == label
    }
}
