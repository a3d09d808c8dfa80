//! Judges some builds from what was known at an earlier time.

use std::collections::HashMap;
use std::sync::Arc;

use botwatch_domain::{BuildId, FailureId, Span};
use botwatch_verdict::{JudgedIncident, Judgement, judge_builds};
use sqlx::PgConnection;

use super::load::{EVIDENCE, load, load_lessons};
use crate::store::Time;
use crate::store::history::{self, Wanted};

/// What was concluded about some failures at a time. A build that finished later has none.
#[derive(Default)]
pub struct Then {
    pub judgements: HashMap<FailureId, Judgement>,
    /// Each failure's incident. Those do not list their failures.
    pub incidents: HashMap<FailureId, Arc<JudgedIncident>>,
}

pub async fn as_of(db: &mut PgConnection, builds: &[BuildId], time: Time) -> sqlx::Result<Then> {
    let spans = history::causes_in(db, builds).await?;
    let spans = history::widen(db, &spans, EVIDENCE).await?.into_iter();
    let spans =
        Vec::from_iter(spans.map(|span| Span::new(span.of, span.first, span.last.min(time))));
    let failures = history::failures(
        db,
        &Vec::from_iter(spans.iter().copied().map(Wanted::whole)),
    )
    .await?;
    let mut loaded = load(db, &spans, &failures, Some(time)).await?;
    load_lessons(db, &mut loaded.history, spans.iter().copied()).await?;
    let mut then = Then::default();
    tokio::task::block_in_place(|| {
        for span in spans {
            let judged = judge_builds(
                &loaded.history,
                span.of,
                loaded.of(span.of),
                builds,
                time.timestamp(),
            );
            let mut all = judged.proposals;
            for mut incident in judged.incidents {
                let own = std::mem::take(&mut incident.failures);
                let incident = Arc::new(incident);
                then.incidents.extend(
                    own.iter()
                        .flat_map(|it| &it.ids)
                        .map(|&id| (id, Arc::clone(&incident))),
                );
                all.extend(own);
            }
            for judged in all {
                then.judgements.extend(
                    judged
                        .ids
                        .iter()
                        .map(|&id| (id, Judgement::clone(&judged.judgement))),
                );
            }
        }
    });
    Ok(then)
}
