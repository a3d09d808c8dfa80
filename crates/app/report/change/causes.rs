//! The failures that bear on a change, by cause.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use botwatch_domain::{BuildRef, FailureId, IncidentId};
use botwatch_verdict::Verdicts;
use sqlx::PgConnection;

use crate::report::failure::{FoundFailure, Judged, TextRef};
use crate::report::incident::IncidentSummary;
use crate::report::names::{FailureRef, Title};
use crate::store::Time;
use crate::store::read::builds::StoredBuild;
use crate::store::read::failures;
use crate::store::read::incidents::{self, StoredIncident};

/// How many causes are given with their failure and incident.
pub const IN_FULL: usize = 4;
const MAX_CAUSES: usize = 50;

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
    /// The failure that those verdicts are of.
    pub reference: FailureRef,
    /// The builds that showed it, in the order in which they finished.
    pub builds: Vec<BuildRef>,
    pub began_at: Option<Time>,
    pub builders: usize,
    /// Unless it is the main one.
    pub branch: Option<String>,
    /// Buildbot confirmed one of the builds.
    pub confirmed: bool,
    /// The most failures that it caused in one build.
    pub failures: i64,
    /// These two are given for the first [`IN_FULL`] causes.
    pub failure: Option<FoundFailure>,
    pub incident: Option<IncidentSummary>,
    /// Where to read those two.
    keys: (FailureId, Option<TextRef>, Option<IncidentId>),
}

/// The causes of `failures` and of the incidents that the change `caused`, gravest and then widest first.
pub(super) async fn causes(
    db: &mut PgConnection,
    failures: &[BlamedFailure<'_>],
    caused: &[StoredIncident],
    with_incidents: bool,
) -> sqlx::Result<Vec<BlamedCause>> {
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    for each in failures {
        by_cause
            .entry(
                each.failure
                    .row
                    .lead_cause
                    .unwrap_or(each.failure.row.cause),
            )
            .or_default()
            .push(each);
    }
    let in_its_builds = by_cause.iter().filter_map(|(&cause, failures)| {
        BlamedCause::of_failures(failures, caused.iter().find(|it| it.cause == cause))
    });
    let surfaced_later = caused.iter().filter(|it| !by_cause.contains_key(&it.cause));
    let mut causes =
        Vec::from_iter(in_its_builds.chain(surfaced_later.map(BlamedCause::of_incident)));
    causes.sort_by_key(|cause| (cause.verdicts.label(), Reverse(cause.builders)));
    causes.truncate(MAX_CAUSES);

    let keys = || causes.iter().take(IN_FULL).map(|cause| &cause.keys);
    let mut details = failures::details(db, &Vec::from_iter(keys().map(|keys| keys.0))).await?;
    let wanted = Vec::from_iter(keys().filter_map(|keys| keys.2.filter(|_| with_incidents)));
    let mut incidents = incidents::by_ids(db, &wanted).await?.into_iter().peekable();
    for cause in causes.iter_mut().take(IN_FULL) {
        let (failure, text, incident) = cause.keys.clone();
        cause.failure = details
            .remove(&failure)
            .map(|detail| FoundFailure::new(detail, text));
        cause.incident = incidents
            .next_if(|row| Some(row.id) == incident)
            .map(IncidentSummary::brief);
    }
    Ok(causes)
}

impl BlamedCause {
    pub(super) fn incident_id(&self) -> Option<IncidentId> {
        self.keys.2
    }

    fn of_failures(failures: &[&BlamedFailure], caused: Option<&StoredIncident>) -> Option<Self> {
        let verdicts = Verdicts::sum_up(failures.iter().map(|each| &each.verdicts))?;
        let BlamedFailure { build, failure, .. } = failures
            .iter()
            .find(|each| each.verdicts.current == verdicts.current)?;
        let by_build = failures.chunk_by(|a, b| a.build.id == b.build.id);
        let builds: Vec<_> = by_build.map(|same| same[0].build).collect();
        let incident = caused
            .map(|incident| incident.id)
            .or(failure.row.incident_id);
        Some(Self {
            title: Title::new(&failure.row.title, failure.row.of_cause)
                .leading(failure.row.followers.unwrap_or(0)),
            verdicts: match caused {
                Some(incident) => incident.detail.on_culprit(Some(verdicts)),
                None => verdicts,
            },
            reference: failure.reference(&build.name),
            builds: builds.iter().map(|build| build.name.clone()).collect(),
            began_at: builds[0].finished_at,
            builders: BTreeSet::from_iter(builds.iter().map(|build| &build.name.builder)).len(),
            branch: build.branch.clone(),
            confirmed: builds.iter().any(|build| build.confirmed),
            failures: failures
                .iter()
                .map(|each| each.failure.row.of_cause)
                .max()?,
            failure: None,
            incident: None,
            keys: (failure.row.id, failure.text(&build.name), incident),
        })
    }

    fn of_incident(incident: &StoredIncident) -> Self {
        Self {
            title: Title::new(&incident.title, incident.alike).leading(incident.followers),
            verdicts: incident.detail.on_culprit(None),
            reference: FailureRef::new(&incident.build, incident.test.as_deref(), &incident.title),
            builds: vec![incident.build.clone()],
            began_at: incident.began_at,
            builders: incident.builders.unsigned_abs() as usize,
            branch: incident.detail.branch.clone(),
            confirmed: incident.confirmed,
            failures: incident.alike,
            failure: None,
            incident: None,
            keys: (incident.id.first_failure(), None, Some(incident.id)),
        }
    }
}
