//! Rebuilds everything derived from what is stored, in short transactions that leave pages usable.

use anyhow::Result;
use botwatch_domain::BuildId;

use super::derive::derive;
use super::failures::{self, Rules};
use super::texts::{self, Reading, Scans};
use super::{Ingest, commits, load_profile, renames};
use crate::store::settings::{self, Setting};
use crate::store::{self, builds, changes, messages, stale};

const PAGE: i64 = 250;

impl Ingest {
    /// Parses everything again, and leaves it for [`Ingest::settle`] to judge.
    /// `progress` is told how many failed builds are done.
    pub async fn reparse(&self, progress: impl Fn(u64)) -> Result<()> {
        let fingerprint = load_profile(&self.pool).await?;
        // Until the end says otherwise, so that the next start finishes an interrupted run.
        settings::set(&self.pool, Setting::ParseRules, 0).await?;
        self.reread_commits().await?;
        self.reread_texts().await?;
        let mut after = BuildId::default();
        loop {
            let mut db = self.begin().await?;
            let page = builds::failed_after(&mut db, after, PAGE).await?;
            let Some(&last) = page.last() else { break };
            derive(&mut db, &page, Rules::New, &mut Scans::new()).await?;
            renames::review(&mut db, &page).await?;
            db.commit().await?;
            progress(page.len() as u64);
            after = last;
        }

        let mut db = self.begin().await?;
        for families in store::failures::sweep_crashes(&mut db)
            .await?
            .chunks(PAGE as usize)
        {
            failures::regroup(&mut db, families).await?;
        }
        stale::matching(&mut db, None, None).await?;
        settings::set(&mut *db, Setting::ParseRules, fingerprint).await?;
        Ok(db.commit().await?)
    }

    async fn reread_commits(&self) -> Result<()> {
        let mut after = String::new();
        loop {
            let mut db = self.begin().await?;
            let page = changes::commits_after(&mut db, &after, 4 * PAGE).await?;
            let Some(last) = page.last() else {
                return Ok(());
            };
            after.clone_from(&last.sha);
            commits::reread(&mut db, page).await?;
            db.commit().await?;
        }
    }

    async fn reread_texts(&self) -> Result<()> {
        let mut after = None;
        loop {
            let mut db = self.begin().await?;
            let page = messages::texts_after(&mut db, after, PAGE).await?;
            let Some(last) = page.last() else {
                return Ok(());
            };
            after = Some(last.key);
            let readings =
                tokio::task::block_in_place(|| page.into_iter().map(Reading::of).collect());
            let mut scans = Scans::new();
            let builds =
                texts::file(&mut db, readings, self.mail_repo(), Rules::New, &mut scans).await?;
            derive(&mut db, &builds, Rules::New, &mut scans).await?;
            db.commit().await?;
        }
    }
}
