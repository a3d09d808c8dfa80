//! Runs the engine over everything in a database, to fit weights or to rehearse forced builds. It stores nothing.

use botwatch_domain::Span;
use botwatch_verdict::{Choice, Example, Rehearsal, examples, rehearse};
use chrono::DateTime;
use sqlx::PgConnection;

use super::load::{Loaded, load, load_lessons};
use super::plan::in_seconds;
use crate::store::history::{self, Wanted};
use crate::store::{CauseSpan, Time};

/// This many causes are loaded at a time.
const CAUSES: usize = 500;

/// The database's verdicts must be up to date, because its lessons are read from it.
pub async fn all_examples(db: &mut PgConnection) -> sqlx::Result<Vec<Example>> {
    let of_cause = |loaded: &mut Loaded, span: CauseSpan| {
        examples(&loaded.history, loaded.of(span.of), in_seconds(span))
    };
    of_every_cause(db, DateTime::UNIX_EPOCH, of_cause).await
}

/// Replays the incidents that began since a time, with the forced builds that `may_force` allows. The database's
/// verdicts must be up to date.
pub async fn rehearse_since(
    db: &mut PgConnection,
    since: Time,
    may_force: impl Fn(&Choice) -> bool,
) -> sqlx::Result<Vec<Rehearsal>> {
    let of_cause = |loaded: &mut Loaded, span: CauseSpan| {
        let sightings = loaded.of(span.of).clone();
        rehearse(
            &mut loaded.history,
            &sightings,
            Span::new(span.of, since.timestamp(), i64::MAX),
            &may_force,
        )
    };
    of_every_cause(db, since, of_cause).await
}

/// Collects what `ask` gives for each cause that has failed since a time. It is told all of the cause's failures.
async fn of_every_cause<T>(
    db: &mut PgConnection,
    since: Time,
    ask: impl Fn(&mut Loaded, CauseSpan) -> Vec<T>,
) -> sqlx::Result<Vec<T>> {
    let (mut causes, mut all) = (history::all_causes(db).await?, Vec::new());
    causes.retain(|span| span.last >= since);
    for spans in causes.chunks(CAUSES) {
        let wanted = Vec::from_iter(spans.iter().copied().map(Wanted::whole));
        let failures = history::failures(db, &wanted).await?;
        let mut loaded = load(db, spans, &failures, None).await?;
        load_lessons(db, &mut loaded.history, spans.iter().copied()).await?;
        all.extend(spans.iter().flat_map(|&span| ask(&mut loaded, span)));
    }
    Ok(all)
}
