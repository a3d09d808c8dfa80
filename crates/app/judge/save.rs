//! Stores the verdicts and incidents that changed.

use std::collections::{BTreeSet, HashMap};
use std::mem::take;

use botwatch_domain::{BuildId, CauseId, FailureId};
use botwatch_verdict::{Judged, JudgedIncident, Judgement};
use sqlx::PgConnection;

use crate::store::history::FailureRow;
use crate::store::incidents::{self, NewIncident};
use crate::store::lessons::{self, NewLesson};
use crate::store::verdicts::{self, NewVerdict};
use crate::store::{CauseSpan, outbox, stale, time};

/// Verdicts are stored this many at a time. One wide incident can have tens of thousands.
const AT_ONCE: usize = 1000;

/// Rows on their way to the database.
#[derive(Default)]
pub struct Results {
    /// Each failure's build, whose summaries a new verdict makes stale.
    builds: HashMap<FailureId, BuildId>,
    spans: Vec<CauseSpan>,
    verdicts: Vec<NewVerdict>,
    incidents: Vec<NewIncident>,
    lessons: Vec<NewLesson>,
}

/// An incident and its failures' verdicts as rows, which take far less memory than the engine's form.
pub struct IncidentRows(NewIncident, Vec<NewVerdict>);

impl IncidentRows {
    pub fn new(cause: CauseId, mut incident: JudgedIncident) -> Self {
        let mut verdicts = Vec::new();
        for judged in take(&mut incident.failures) {
            verdicts.extend(NewVerdict::for_each(
                &judged.ids,
                Some(incident.id),
                &judged.judgement,
            ));
        }
        Self(NewIncident::new(cause, incident), verdicts)
    }
}

impl Results {
    pub fn for_failures(failures: &[FailureRow]) -> Self {
        let build = |failure: &FailureRow| Some((failure.id, failure.build_id?));
        Self {
            builds: failures.iter().filter_map(build).collect(),
            ..Self::default()
        }
    }

    pub fn is_full(&self) -> bool {
        self.verdicts.len() + self.incidents.len() >= AT_ONCE
    }

    /// Adds all that was concluded about a cause over a span. Any other incident or lesson there will be dropped.
    pub fn add(&mut self, span: CauseSpan, all: Judged<IncidentRows>) {
        self.spans.push(span);
        for judged in all.proposals {
            self.add_verdicts(&judged.ids, &judged.judgement);
        }
        self.lessons
            .extend(all.lessons.into_iter().map(|lesson| NewLesson {
                cause: span.of,
                at: time(lesson.started),
                builder_id: lesson.builder,
                lesson,
            }));
        for IncidentRows(incident, verdicts) in all.incidents {
            self.incidents.push(incident);
            self.verdicts.extend(verdicts);
        }
    }

    /// For failures that are in no incident.
    pub fn add_verdicts(&mut self, failures: &[FailureId], judgement: &Judgement) {
        self.verdicts
            .extend(NewVerdict::for_each(failures, None, judgement));
    }

    /// Stores what differs from the database, and forgets it all.
    pub async fn save(&mut self, db: &mut PgConnection) -> sqlx::Result<()> {
        let (mut verdicts, mut incidents) = (take(&mut self.verdicts), take(&mut self.incidents));
        let failures: Vec<_> = verdicts.iter().map(|row| row.failure_id).collect();
        let stored = verdicts::stored(db, &failures).await?;
        verdicts.retain(|row| {
            stored
                .get(&row.failure_id)
                .is_none_or(|old| old.digest != row.digest)
        });
        for chunk in verdicts.chunks(AT_ONCE) {
            verdicts::save(db, chunk).await?;
        }

        let spans = take(&mut self.spans);
        let ids = incidents
            .iter()
            .map(|row| row.id.first_failure())
            .chain(failures);
        let mut outdated = incidents::digests(db, &spans, &Vec::from_iter(ids)).await?;
        incidents.retain(|row| {
            let is_stored = outdated.get(&row.id) == Some(&row.digest);
            !(is_stored && outdated.remove(&row.id).is_some())
        });
        let outdated = Vec::from_iter(outdated.into_keys());
        // Whoever was the culprit may be so no more.
        let changed = Vec::from_iter(verdicts.iter().map(|row| row.failure_id));
        outbox::queue(db, &outdated, &changed).await?;
        incidents::recall_events(db, &mut incidents).await?;
        let with_many = incidents::remove(db, &outdated).await?;
        for chunk in incidents.chunks_mut(AT_ONCE) {
            incidents::add(db, chunk).await?;
        }
        // The others are queued once they have been folded.
        let alone = incidents.iter().filter(|row| !row.is_one_of_many());
        outbox::queue(db, &Vec::from_iter(alone.map(|row| row.id)), &[]).await?;
        lessons::replace(db, &spans, &take(&mut self.lessons)).await?;

        // Summaries rest on labels, and on which incidents stand for others.
        let relabelled = verdicts.iter().filter(|row| {
            let old = stored.get(&row.failure_id);
            old.is_none_or(|old| (old.label, old.incident_id) != (row.label, row.incident_id))
        });
        let judged = relabelled.filter_map(|row| self.builds.get(&row.failure_id).copied());
        let of_many = incidents.iter().filter(|row| row.is_one_of_many());
        let openings = of_many.filter_map(|row| Some(row.streaks.first()?.first_build));
        let builds = BTreeSet::from_iter(judged.chain(openings).chain(with_many));
        stale::judged(db, &Vec::from_iter(builds)).await
    }
}
