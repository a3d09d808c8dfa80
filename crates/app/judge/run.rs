//! Judges the failures of someone's own run as those of a try build on its base, and stores nothing.

use std::collections::HashMap;
use std::sync::Arc;

use botwatch_domain::{
    BuildId, BuildNumber, BuilderId, CauseId, FailureId, Label, Outcome, Purpose, SignatureId,
    Span, side_branch,
};
use botwatch_verdict::{Build, Code, Failure, Judgement, Place, Source, Verdict, judge_builds};
use chrono::Utc;
use sqlx::PgConnection;

use super::load::{EVIDENCE, load, load_lessons};
use super::symptom;
use crate::store::history::{self, Wanted};
use crate::store::read::bases::Base;

/// No stored row has these ids, and no stored builder has this name.
const BUILD: BuildId = BuildId(-1);
const BUILDER: (BuilderId, &str) = (BuilderId(-1), "");

/// The verdict on each cause. Without a base, the run stands on whatever is newest.
pub async fn judge_run(
    db: &mut PgConnection,
    found: &[botwatch_parse::Failure],
    base: Option<&Base>,
) -> sqlx::Result<HashMap<CauseId, Verdict>> {
    let at = base
        .and_then(|base| base.landed_at)
        .unwrap_or_else(Utc::now);
    let mut by_cause = HashMap::new();
    for failure in found {
        by_cause
            .entry(CauseId::of_hash(failure.cause.0))
            .or_insert(failure);
    }
    let spans = Vec::from_iter(by_cause.keys().map(|&cause| Span::new(cause, at, at)));
    let spans = history::widen(db, &spans, EVIDENCE).await?;
    let wanted = Vec::from_iter(spans.iter().copied().map(Wanted::whole));
    let stored = history::failures(db, &wanted).await?;
    let mut loaded = load(db, &spans, &stored, None).await?;
    load_lessons(db, &mut loaded.history, spans.iter().copied()).await?;

    let place = base.and_then(|base| base.master_id.zip(base.position));
    let run = Build {
        id: BUILD,
        number: BuildNumber::new(0),
        worker: None,
        started: at.timestamp(),
        finished: Some(at.timestamp()),
        outcome: Outcome::Failed,
        stage: Default::default(),
        last_step: None,
        failures: found.len() as u32,
        confirmed: false,
        purpose: Purpose::Try,
        may_be_patched: false,
        branch: base
            .and_then(|base| side_branch(base.branch.as_deref()))
            .map(Into::into),
        head: None,
        base: Some(Code {
            time: at.timestamp(),
            place: place.map(|(master, position)| Place { master, position }),
        }),
        codebases: Arc::default(),
        projects: Arc::default(),
        blamed: None,
    };
    // Mail is evidence only where no master shows the base.
    loaded.history.add_builder(
        BUILDER.0,
        BUILDER.1,
        vec![Build {
            confirmed: place.is_some(),
            ..run
        }],
    );

    let judge = |(cause, failure): (CauseId, &botwatch_parse::Failure)| {
        let mut sightings = loaded.of(cause).clone();
        let is_unseen = sightings.failures.is_empty() && sightings.retries.is_empty();
        let own = Failure {
            id: FailureId(-1),
            build: BUILD,
            signature: SignatureId::of_hash(failure.signature.0),
            step: None,
            symptom: Arc::new(symptom(failure)),
        };
        sightings.failures.push(own);
        let judged = judge_builds(&loaded.history, cause, &sightings, &[BUILD], i64::MAX)
            .proposals
            .pop();
        let judgement = judged.map_or_else(|| Judgement::pending().into(), |it| it.judgement);
        let mut verdict = Arc::unwrap_or_clone(judgement.overall().current);
        // In a flaky lab most first failures are flakes, but those odds account for nothing in this run.
        if is_unseen && verdict.label == Label::Flaky {
            (verdict.label, verdict.leans) = (Label::Unknown, Some(Label::Flaky));
        }
        for reason in &mut verdict.reasons {
            reason
                .sources
                .retain(|it| !matches!(it, Source::Build { builder, .. } if builder == BUILDER.1));
        }
        (cause, verdict)
    };
    Ok(tokio::task::block_in_place(|| {
        by_cause.into_iter().map(judge).collect()
    }))
}
