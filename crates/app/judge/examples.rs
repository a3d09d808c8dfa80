//! Draws the examples that weights are fitted on from everything in a database. It stores nothing.

use botwatch_verdict::{Example, examples};
use sqlx::PgConnection;

use super::load::{load, load_lessons};
use super::plan::in_seconds;
use crate::store::history::{self, Wanted};

/// This many causes are loaded at a time.
const CAUSES: usize = 500;

/// The database's verdicts must be up to date, because its lessons are read from it.
pub async fn all_examples(db: &mut PgConnection) -> sqlx::Result<Vec<Example>> {
    let mut all = Vec::new();
    for spans in history::all_causes(db).await?.chunks(CAUSES) {
        let wanted = Vec::from_iter(spans.iter().copied().map(Wanted::whole));
        let failures = history::failures(db, &wanted).await?;
        let mut loaded = load(db, spans, &failures, None).await?;
        load_lessons(db, &mut loaded.history, spans.iter().copied()).await?;
        for &span in spans {
            all.extend(examples(
                &loaded.history,
                loaded.of(span.of),
                in_seconds(span),
            ));
        }
    }
    Ok(all)
}
