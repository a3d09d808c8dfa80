//! What follows once a batch is stored.

use botwatch_domain::BuildId;
use sqlx::PgConnection;

use super::derive::derive;
use super::failures::Rules;
use super::texts::Scans;
use super::{clock, renames};
use crate::store::{forgeries, stale};

/// The builds that a batch bears on.
#[derive(Default)]
pub struct Touched {
    /// Those with new logs or notifications.
    pub reread: Vec<BuildId>,
    /// Those that are new, or whose changes are now better known.
    pub moved: Vec<BuildId>,
    /// Those whose logs have shown which tests ran.
    pub called: Vec<BuildId>,
    pub scans: Scans,
}

impl Touched {
    /// Works out the builds' failures again, and queues those around them for the judge.
    pub async fn follow_up(mut self, db: &mut PgConnection) -> sqlx::Result<()> {
        self.moved.extend(&self.reread);
        if self.moved.is_empty() {
            return renames::review(db, &self.called).await;
        }
        let redated = clock::correct(db, &self.moved).await?;
        self.moved.extend(&redated);
        self.reread.extend(redated);
        self.reread.sort_unstable();
        self.reread.dedup();
        derive(db, &self.reread, Rules::Same, &mut self.scans).await?;
        // Only now is it known which changes the new notifications blame.
        let doubted = forgeries::refute_near(db, &self.moved).await?;
        derive(db, &doubted, Rules::Same, &mut self.scans).await?;
        self.moved.extend(doubted);
        self.called.extend(&self.moved);
        renames::review(db, &self.called).await?;
        stale::around(db, &self.moved).await
    }
}
