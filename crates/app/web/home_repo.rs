//! The repository of `/pr/N` where the operator named none: that of a followed master.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use sqlx::PgPool;

use crate::report::site;

/// A master's repository is learnt from its first changes, which may come while pages are served.
const ASK_AGAIN: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct HomeRepo(Mutex<Option<(Instant, Arc<str>)>>);

impl HomeRepo {
    /// `None` if no master is followed. A database that fails is left for the page itself to report.
    pub async fn get(&self, pool: &PgPool) -> Option<Arc<str>> {
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, repo)) = known().clone().filter(|(at, _)| at.elapsed() < ASK_AGAIN) {
            return Some(repo);
        }
        let repo: Arc<str> = site::followed_repo(pool).await.ok()??.into();
        *known() = Some((Instant::now(), Arc::clone(&repo)));
        Some(repo)
    }
}
