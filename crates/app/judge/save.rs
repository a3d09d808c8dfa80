//! Stores the verdicts and incidents that changed.

use std::collections::{BTreeSet, HashMap};

use botwatch_verdict::{Grouped, Judgement};
use serde::Serialize;
use sqlx::PgConnection;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{SAVE_VERDICTS, date};
use crate::store::stale::{self, Stale};
use crate::store::verdicts::{self, Incident, Streak, Verdict};

/// Rows on their way to the database.
#[derive(Default)]
pub struct Results {
    spans: Vec<Stale>,
    verdicts: Vec<Verdict>,
    incidents: Vec<Incident>,
}

impl Results {
    pub fn len(&self) -> usize {
        self.verdicts.len()
    }

    /// Adds all the incidents of a cause over a span.
    pub fn add(&mut self, span: Stale, groups: Vec<Grouped>, builder_ids: &[i32]) {
        self.spans.push(span);
        for mut group in groups {
            for judged in std::mem::take(&mut group.judgements) {
                self.add_verdicts(&judged.sightings, Some(group.id), &judged.judgement);
            }
            self.incidents
                .push(incident(span.cause, group, builder_ids));
        }
    }

    pub fn add_verdicts(
        &mut self,
        failures: &[i64],
        incident_id: Option<i64>,
        judgement: &Judgement,
    ) {
        let json = serde_json::value::to_raw_value(judgement).expect("a judgement is plain data");
        let verdict = Verdict {
            failure_id: 0,
            incident_id,
            label: judgement.overall().current.label.as_str(),
            first_label: judgement.first_label().as_str(),
            digest: xxh3_64_with_seed(
                json.get().as_bytes(),
                incident_id.unwrap_or_default() as u64,
            ) as i64,
            judgement: json.into(),
            changed_at: judgement
                .cases
                .iter()
                .find_map(|case| case.changed_at)
                .map(date),
        };
        self.verdicts
            .extend(failures.iter().map(|&failure_id| Verdict {
                failure_id,
                ..verdict.clone()
            }));
    }

    /// `builders` gives each failure's builder, whose summaries a new verdict makes stale.
    pub async fn save(
        mut self,
        db: &mut PgConnection,
        builders: &HashMap<i64, i32>,
    ) -> sqlx::Result<()> {
        let failures: Vec<_> = self
            .verdicts
            .iter()
            .map(|verdict| verdict.failure_id)
            .collect();
        let stored = verdicts::digests(db, &failures).await?;
        self.verdicts
            .retain(|verdict| stored.get(&verdict.failure_id) != Some(&verdict.digest));
        // One wide incident can have tens of thousands.
        for chunk in self.verdicts.chunks(SAVE_VERDICTS) {
            verdicts::save(db, chunk).await?;
        }

        let mut outdated = verdicts::incident_digests(db, &self.spans, &failures).await?;
        self.incidents.retain(|incident| {
            let is_stored = outdated.get(&incident.id) == Some(&incident.digest);
            !(is_stored && outdated.remove(&incident.id).is_some())
        });
        verdicts::drop_incidents(db, &outdated.into_keys().collect::<Vec<_>>()).await?;
        verdicts::add_incidents(db, &self.incidents).await?;

        let judged = self
            .verdicts
            .iter()
            .filter_map(|verdict| builders.get(&verdict.failure_id).copied());
        let affected = self
            .incidents
            .iter()
            .flat_map(|incident| &incident.streaks)
            .map(|streak| streak.builder_id);
        let builders: BTreeSet<_> = judged.chain(affected).collect();
        stale::builders(db, &Vec::from_iter(builders)).await
    }
}

fn incident(cause: i64, group: Grouped, builder_ids: &[i32]) -> Incident {
    let streaks = group.streaks.iter().map(|streak| Streak {
        builder_id: builder_ids[streak.builder],
        good_before: streak.good_before,
        first_build: streak.first,
        last_build: streak.last,
        good_after: streak.good_after,
        builds: streak.builds,
        began_at: streak.began.map(date),
        ended_at: streak.ended.map(date),
    });
    let culprit = group.incident.culprit.clone().unwrap_or_default();
    let mut row = Incident {
        id: group.id,
        cause,
        label: group.incident.verdict.label.as_str(),
        state: group.incident.state.as_str(),
        first_at: date(*group.span.start()),
        last_at: date(*group.span.end()),
        ended_at: group.incident.ended_at.map(date),
        builders: group
            .streaks
            .iter()
            .map(|streak| streak.builder)
            .collect::<BTreeSet<_>>()
            .len(),
        builds: group.streaks.iter().map(|streak| streak.builds).sum(),
        culprit_sha: culprit.sha,
        culprit_pr: culprit.pr,
        detail: group.incident,
        digest: 0,
        streaks: streaks.collect(),
    };
    row.digest = digest(&row);
    row
}

fn digest(row: &impl Serialize) -> i64 {
    xxh3_64(&serde_json::to_vec(row).expect("a row is plain data")) as i64
}
