//! Stores the verdicts and incidents that changed.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::mem::take;
use std::sync::Arc;

use botwatch_domain::{BuildId, FailureId, IncidentId, Label};
use botwatch_verdict::{Judged, JudgedFailures, Judgement};
use sqlx::PgConnection;

use super::plan::Plan;
use crate::store::history::FailureRow;
use crate::store::incidents::{self, NewIncident};
use crate::store::verdicts::{self, JudgementColumns, NewVerdict, StoredVerdict};
use crate::store::{CauseSpan, former_verdicts, outbox, repeats, stale};

/// Verdicts are stored this many at a time. One wide incident can have tens of thousands.
const AT_ONCE: usize = 2000;

/// All that was concluded about a cause over a span, as rows. Any other incident in the span will be dropped.
pub struct CauseRows {
    span: CauseSpan,
    incidents: Vec<NewIncident>,
    verdicts: Vec<NewVerdict>,
    /// The loaded failures that are among the incidents' repeats.
    repeated: Vec<FailureId>,
}

impl CauseRows {
    pub fn new(span: CauseSpan, judged: Judged) -> Self {
        let (mut incidents, mut verdicts, mut repeated) = (Vec::new(), Vec::new(), Vec::new());
        let mut add = |incident_id, all: Vec<JudgedFailures>| {
            for judged in all {
                let (is_new, judgement) = (
                    judged.is_new,
                    Arc::new(JudgementColumns::new(&judged.judgement)),
                );
                verdicts.extend(judged.ids.into_iter().map(|failure_id| NewVerdict {
                    failure_id,
                    incident_id,
                    is_new,
                    judgement: Arc::clone(&judgement),
                }));
            }
        };
        add(None, judged.proposals);
        for mut incident in judged.incidents {
            add(Some(incident.id), take(&mut incident.failures));
            repeated.extend(incident.repeats.iter_mut().flat_map(|it| take(&mut it.ids)));
            incidents.push(NewIncident::new(span.of, incident));
        }
        Self {
            span,
            incidents,
            verdicts,
            repeated,
        }
    }
}

/// Rows on their way to the database.
#[derive(Default)]
pub struct Results {
    /// Each loaded failure's build, whose summaries a new verdict makes stale, and its verdict as it is stored.
    loaded: HashMap<FailureId, (Option<BuildId>, Option<StoredVerdict>)>,
    /// The labels of the stored repeats, by their incident and the build before them.
    stored_repeats: HashSet<(IncidentId, BuildId, Label)>,
    spans: Vec<CauseSpan>,
    verdicts: Vec<NewVerdict>,
    incidents: Vec<NewIncident>,
    repeated: Vec<FailureId>,
}

impl Results {
    pub fn new(failures: &[FailureRow], plans: &[Plan]) -> Self {
        let repeats = plans.iter().flat_map(|plan| &plan.repeats);
        Self {
            loaded: failures
                .iter()
                .map(|row| (row.id, (row.build_id, row.verdict)))
                .collect(),
            stored_repeats: repeats
                .map(|it| (it.incident_id, it.repeats.after, it.label))
                .collect(),
            ..Self::default()
        }
    }

    pub fn is_full(&self) -> bool {
        self.verdicts.len() + self.incidents.len() >= AT_ONCE
    }

    pub fn add(&mut self, rows: CauseRows) {
        self.spans.push(rows.span);
        self.incidents.extend(rows.incidents);
        self.verdicts.extend(rows.verdicts);
        self.repeated.extend(rows.repeated);
    }

    pub fn add_report(&mut self, failure_id: FailureId, judgement: &Judgement) {
        self.verdicts.push(NewVerdict {
            failure_id,
            incident_id: None,
            is_new: true,
            judgement: Arc::new(JudgementColumns::new(judgement)),
        });
    }

    fn stored(&self, failure: FailureId) -> Option<StoredVerdict> {
        self.loaded.get(&failure)?.1
    }

    /// Stores what differs from the database, and forgets it all.
    pub async fn save(&mut self, db: &mut PgConnection) -> sqlx::Result<()> {
        let (mut verdicts, mut incidents) = (take(&mut self.verdicts), take(&mut self.incidents));
        let mut repeated = take(&mut self.repeated);
        // An incident is named after a failure, which a reparse may have moved here from another cause.
        let former_incidents = verdicts.iter().filter_map(|row| {
            let incident = self.stored(row.failure_id)?.incident_id?;
            (incident.first_failure() == row.failure_id).then_some(row.failure_id)
        });
        let ids = incidents
            .iter()
            .map(|row| row.id.first_failure())
            .chain(former_incidents);
        let ids = Vec::from_iter(BTreeSet::from_iter(ids));
        let mut outdated = incidents::digests(db, &take(&mut self.spans), &ids).await?;
        incidents.retain(|row| {
            let is_stored = outdated.get(&row.id) == Some(&row.digest);
            !(is_stored && outdated.remove(&row.id).is_some())
        });
        let outdated = Vec::from_iter(outdated.into_keys());

        verdicts.retain(|row| {
            self.stored(row.failure_id)
                .is_none_or(|old| old.digest != row.digest())
        });
        for chunk in verdicts.chunks(AT_ONCE) {
            verdicts::save(db, chunk).await?;
        }
        repeated.retain(|&failure| self.stored(failure).is_some());
        verdicts::remove(db, &repeated).await?;

        // Whoever was the culprit may be so no more.
        let changed = Vec::from_iter(verdicts.iter().map(|row| row.failure_id));
        outbox::queue(db, &outdated, &changed).await?;
        incidents::recall_events(db, &mut incidents).await?;
        former_verdicts::keep(db, &outdated, &incidents).await?;
        let with_many = incidents::remove(db, &outdated, &mut incidents).await?;
        for chunk in incidents.chunks_mut(AT_ONCE) {
            incidents::add(db, chunk).await?;
        }
        // The others are queued once they have been folded.
        let alone = incidents.iter().filter(|row| !row.is_one_of_many());
        outbox::queue(db, &Vec::from_iter(alone.map(|row| row.id)), &[]).await?;

        let mut builds = self.relabelled_builds(db, &verdicts, &incidents).await?;
        builds.extend(with_many);
        // A rewritten verdict may leave a shared judgement unused, which is dropped when its build is summarised.
        let rewritten = changed.iter().filter_map(|id| match self.loaded.get(id)? {
            (build, Some(_)) => *build,
            (_, None) => None,
        });
        builds
            .extend(verdicts::sharing(db, &Vec::from_iter(BTreeSet::from_iter(rewritten))).await?);
        stale::judged(db, &Vec::from_iter(builds)).await
    }

    /// The builds whose summaries are stale. Those rest on labels, on which failures are new, and on which
    /// incidents stand for others.
    async fn relabelled_builds(
        &self,
        db: &mut PgConnection,
        verdicts: &[NewVerdict],
        incidents: &[NewIncident],
    ) -> sqlx::Result<BTreeSet<BuildId>> {
        let is_relabelled = |row: &&NewVerdict| {
            let old = self
                .stored(row.failure_id)
                .map(|old| (old.label, old.incident_id, old.is_new));
            old != Some((row.judgement.label, row.incident_id, row.is_new))
        };
        let own = verdicts
            .iter()
            .filter(is_relabelled)
            .filter_map(|row| self.loaded.get(&row.failure_id)?.0);
        let repeats = incidents.iter().flat_map(|row| &row.repeats);
        let repeats = repeats.map(|it| (it.incident_id, it.after_build, it.judgement.label));
        let repeats = Vec::from_iter(
            repeats
                .filter(|it| !self.stored_repeats.contains(it))
                .map(|it| (it.0, it.1)),
        );
        let of_many = incidents.iter().filter(|row| row.is_one_of_many());
        let openings = of_many.filter_map(|row| Some(row.streaks.first()?.first_build));
        let mut builds = BTreeSet::from_iter(own.chain(openings));
        builds.extend(repeats::builds_after(db, &repeats).await?);
        Ok(builds)
    }
}
