//! What follows once a batch is stored.

use botwatch_domain::BuildId;
use botwatch_verdict::REACH;
use sqlx::PgConnection;

use super::derive::derive;
use super::failures::Rules;
use crate::store::{builds, stale};

/// The builds that a batch bears on.
#[derive(Default)]
pub struct Touched {
    /// Those with new logs or notifications.
    pub reread: Vec<BuildId>,
    /// Those that are new, or whose changes are now better known.
    pub moved: Vec<BuildId>,
}

impl Touched {
    /// Works out the builds' failures again, and queues those around them for the judge.
    pub async fn follow_up(mut self, db: &mut PgConnection) -> sqlx::Result<()> {
        self.moved.extend(&self.reread);
        if self.moved.is_empty() {
            return Ok(());
        }
        let refuted = builds::refute_near(db, &self.moved, REACH).await?;
        self.reread.extend(refuted);
        self.reread.sort_unstable();
        self.reread.dedup();
        derive(db, &self.reread, Rules::Same).await?;
        stale::around(db, &self.moved).await
    }
}
