//! Stores the verdicts and incidents that changed.

use std::collections::{BTreeSet, HashMap};
use std::mem::take;

use botwatch_domain::{BuilderId, FailureId, IncidentId};
use botwatch_verdict::{Judged, Judgement};
use sqlx::PgConnection;

use crate::store::history::FailureRow;
use crate::store::lessons::{self, NewLesson};
use crate::store::verdicts::{self, NewIncident, NewVerdict};
use crate::store::{CauseSpan, outbox, stale, time};

/// Verdicts are stored this many at a time. One wide incident can have tens of thousands.
const AT_ONCE: usize = 1000;

/// Rows on their way to the database.
#[derive(Default)]
pub struct Results {
    /// Each failure's builder, whose summaries a new verdict makes stale.
    builders: HashMap<FailureId, BuilderId>,
    spans: Vec<CauseSpan>,
    verdicts: Vec<NewVerdict>,
    incidents: Vec<NewIncident>,
    lessons: Vec<NewLesson>,
}

impl Results {
    pub fn for_failures(failures: &[FailureRow]) -> Self {
        let builder = |failure: &FailureRow| Some((failure.id, failure.builder_id?));
        Self {
            builders: failures.iter().filter_map(builder).collect(),
            ..Self::default()
        }
    }

    pub fn is_full(&self) -> bool {
        self.verdicts.len() >= AT_ONCE
    }

    /// Adds all that was concluded about a cause over a span. Any other incident or lesson there will be dropped.
    pub fn add(&mut self, span: CauseSpan, all: Judged) {
        self.spans.push(span);
        for judged in all.proposals {
            self.add_verdicts(&judged.ids, None, &judged.judgement);
        }
        self.lessons
            .extend(all.lessons.into_iter().map(|lesson| NewLesson {
                cause: span.of,
                at: time(lesson.started),
                builder_id: lesson.builder,
                lesson,
            }));
        for mut incident in all.incidents {
            for judged in take(&mut incident.failures) {
                self.add_verdicts(&judged.ids, Some(incident.id), &judged.judgement);
            }
            self.incidents.push(NewIncident::new(span.of, incident));
        }
    }

    pub fn add_verdicts(
        &mut self,
        failures: &[FailureId],
        incident: Option<IncidentId>,
        judgement: &Judgement,
    ) {
        self.verdicts
            .extend(NewVerdict::for_each(failures, incident, judgement));
    }

    /// Stores what differs from the database, and forgets it all.
    pub async fn save(&mut self, db: &mut PgConnection) -> sqlx::Result<()> {
        let (mut verdicts, mut incidents) = (take(&mut self.verdicts), take(&mut self.incidents));
        let failures: Vec<_> = verdicts.iter().map(|row| row.failure_id).collect();
        let stored = verdicts::digests(db, &failures).await?;
        verdicts.retain(|row| stored.get(&row.failure_id) != Some(&row.digest));
        for chunk in verdicts.chunks(AT_ONCE) {
            verdicts::save(db, chunk).await?;
        }

        let spans = take(&mut self.spans);
        let mut outdated = verdicts::incident_digests(db, &spans, &failures).await?;
        incidents.retain(|row| {
            let is_stored = outdated.get(&row.id) == Some(&row.digest);
            !(is_stored && outdated.remove(&row.id).is_some())
        });
        let outdated = Vec::from_iter(outdated.into_keys());
        // Whoever was the culprit may be so no more.
        outbox::queue(db, &outdated, &[]).await?;
        let mut with_many = verdicts::drop_incidents(db, &outdated).await?;
        verdicts::add_incidents(db, &incidents).await?;
        with_many.extend(incidents.iter().filter_map(|row| row.began_with_many));
        if !with_many.is_empty() {
            verdicts::fold_incidents(db, &with_many).await?;
        }
        let changed = Vec::from_iter(verdicts.iter().map(|row| row.failure_id));
        outbox::queue(
            db,
            &Vec::from_iter(incidents.iter().map(|row| row.id)),
            &changed,
        )
        .await?;
        lessons::replace(db, &spans, &take(&mut self.lessons)).await?;

        let judged = verdicts.iter().map(|row| &row.failure_id);
        let judged = judged.filter_map(|id| self.builders.get(id).copied());
        let streaks = incidents.iter().flat_map(|row| &row.streaks);
        let builders: BTreeSet<_> = judged.chain(streaks.map(|row| row.builder_id)).collect();
        stale::builders(db, &Vec::from_iter(builders)).await
    }
}
