//! The failures that bear on a change, by cause.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use botwatch_domain::{BuildRef, BuilderId, FailureId};
use botwatch_verdict::Verdicts;
use sqlx::PgConnection;

use super::inherited;
use crate::report::failure::{FoundFailure, Judged, TextRef};
use crate::report::incident::IncidentSummary;
use crate::report::moment::Moment;
use crate::report::names::{FailureRef, Title};
use crate::store::Time;
use crate::store::read::builds::StoredBuild;
use crate::store::read::failures;
use crate::store::read::incidents::StoredIncident;

/// How many causes are given with their failure.
pub const IN_FULL: usize = 4;

/// A failure, and whether the change caused it.
pub(super) struct BlamedFailure<'a> {
    pub build: &'a StoredBuild,
    pub failure: &'a Judged,
    pub verdicts: Verdicts,
}

/// One cause, on however many builders.
pub struct BlamedCause {
    pub title: Title,
    /// Did the change cause it?
    pub verdicts: Verdicts,
    /// The failure that those verdicts are of, the commit that its build built, and how that was configured.
    pub reference: FailureRef,
    pub revision: Option<String>,
    pub configure: Option<String>,
    /// The builds that showed it, in the order in which they finished.
    pub builds: Vec<BuildRef>,
    pub began_at: Option<Time>,
    pub builders: usize,
    /// Those builders, and the others of its incident.
    pub(super) affected: BTreeSet<BuilderId>,
    /// Unless it is the main one.
    pub branch: Option<String>,
    /// Buildbot confirmed one of the builds.
    pub confirmed: bool,
    /// The most failures that it caused in one build.
    pub failures: i64,
    /// Given for the first [`IN_FULL`] causes.
    pub failure: Option<FoundFailure>,
    pub incident: Option<IncidentSummary>,
    /// Where to read that failure.
    key: (FailureId, Option<TextRef>),
}

/// The causes of `failures` and of the incidents that the change `caused`, gravest and then widest first.
pub(super) async fn causes(
    db: &mut PgConnection,
    moment: &Moment,
    failures: &[BlamedFailure<'_>],
    caused: &[StoredIncident],
    at: Option<Time>,
) -> sqlx::Result<Vec<BlamedCause>> {
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    for each in failures {
        let row = &each.failure.row;
        by_cause
            .entry(row.lead_cause.unwrap_or(row.cause))
            .or_default()
            .push(each);
    }
    let telling = Vec::from_iter(by_cause.values().map(|all| &gravest(all).failure.row));
    let mut incidents = BTreeMap::from_iter(moment.incidents(db, &telling).await?);
    let is_inherited = |it: &&BlamedFailure| {
        it.build.purpose.is_proposal() && it.verdicts.current.earlier_failed_build().is_some()
    };
    let of_base = by_cause
        .values()
        .map(|all| gravest(all))
        .filter(is_inherited);
    for BlamedFailure {
        failure, verdicts, ..
    } in of_base.take(IN_FULL)
    {
        let incident = inherited::incident(db, failure.row.cause, &verdicts.current, at).await?;
        incidents.extend(incident.map(|it| (failure.row.id, it)));
    }
    let in_its_builds = by_cause.iter().map(|(&cause, failures)| {
        let caused = caused.iter().find(|it| it.cause == cause);
        let incident = incidents.remove(&gravest(failures).failure.row.id);
        BlamedCause::of_failures(failures, caused).in_incident(caused.cloned().or(incident))
    });
    let surfaced_later = caused.iter().filter(|it| !by_cause.contains_key(&it.cause));
    let surfaced_later =
        surfaced_later.map(|it| BlamedCause::of_incident(it).in_incident(Some(it.clone())));
    let mut causes = Vec::from_iter(in_its_builds.chain(surfaced_later));
    causes.sort_by_key(|cause| (cause.verdicts.label(), Reverse(cause.affected.len())));

    let shown = Vec::from_iter(causes.iter().take(IN_FULL).map(|cause| cause.key.0));
    let mut details = failures::details(db, &shown).await?;
    for cause in causes.iter_mut().take(IN_FULL) {
        let (failure, text) = cause.key.clone();
        cause.failure = details
            .remove(&failure)
            .map(|detail| FoundFailure::new(detail, text));
    }
    Ok(causes)
}

fn summed(failures: &[&BlamedFailure]) -> Verdicts {
    Verdicts::sum_up(failures.iter().map(|each| &each.verdicts)).expect("a cause has a failure")
}

/// The failure whose verdict stands for all.
fn gravest<'a>(failures: &[&'a BlamedFailure<'a>]) -> &'a BlamedFailure<'a> {
    let gravest = failures
        .iter()
        .min_by_key(|each| each.verdicts.current.gravity());
    gravest.expect("a cause has a failure")
}

impl BlamedCause {
    fn of_failures(failures: &[&BlamedFailure], caused: Option<&StoredIncident>) -> Self {
        let BlamedFailure { build, failure, .. } = gravest(failures);
        let by_build = failures.chunk_by(|a, b| a.build.id == b.build.id);
        let builds: Vec<_> = by_build.map(|same| same[0].build).collect();
        let affected = BTreeSet::from_iter(builds.iter().map(|build| build.builder_id));
        Self {
            title: Title::new(&failure.row.title, failure.row.of_cause)
                .leading(failure.row.followers.unwrap_or(0)),
            verdicts: match caused {
                Some(incident) => incident.detail.on_culprit(Some(summed(failures))),
                None => summed(failures),
            },
            reference: failure.reference(&build.name),
            revision: build.revision.clone(),
            configure: build.configure.clone(),
            builds: builds.iter().map(|build| build.name.clone()).collect(),
            began_at: builds[0].finished_at,
            builders: affected.len(),
            affected,
            branch: build.branch.clone(),
            confirmed: builds.iter().any(|build| build.confirmed),
            failures: failures
                .iter()
                .map(|each| each.failure.row.of_cause)
                .max()
                .unwrap_or(1),
            failure: None,
            incident: None,
            key: (failure.row.id, failure.text(&build.name)),
        }
    }

    fn of_incident(incident: &StoredIncident) -> Self {
        Self {
            title: Title::new(&incident.title, incident.alike).leading(incident.followers),
            verdicts: incident.detail.on_culprit(None),
            reference: FailureRef::new(&incident.build, incident.test.as_deref(), &incident.title),
            revision: incident
                .detail
                .first_bad
                .clone()
                .and_then(|change| change.sha),
            configure: None,
            builds: vec![incident.build.clone()],
            began_at: incident.began_at,
            builders: incident.builder_ids.len(),
            affected: BTreeSet::new(),
            branch: incident.detail.branch.clone(),
            confirmed: incident.confirmed,
            failures: incident.alike,
            failure: None,
            incident: None,
            key: (incident.id.first_failure(), None),
        }
    }

    fn in_incident(mut self, incident: Option<StoredIncident>) -> Self {
        self.affected
            .extend(incident.iter().flat_map(|it| &it.builder_ids));
        self.incident = incident.map(IncidentSummary::brief);
        self
    }
}
