//! Follows a Mailman 3 list through HyperKitty's mbox exports, which cover whole days.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use botwatch_mail::{Mbox, Via};
use chrono::{DateTime, Days, NaiveDate, NaiveTime, Utc};
use futures::StreamExt;
use serde::{Deserialize, Serialize};
use url::Url;

use super::batches::{self, Batches};
use super::gzip::Unpacked;
use super::http::{Host, Refused};
use super::poller::{Backfill, Source};
use crate::config::Address;
use crate::store::sources::Identity;

type Journal = super::journal::Journal<Option<Span>>;

const DAY: Days = Days::new(1);
const DAYS_AN_EXPORT: Days = Days::new(7);

pub struct HyperKitty {
    host: Arc<Host>,
    list: Address,
    export: Url,
    since: NaiveDate,
}

/// The days that have been read. The last may not have been over.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Span {
    first: NaiveDate,
    last: NaiveDate,
}

impl Source for HyperKitty {
    type Position = Option<Span>;

    fn identity(&self) -> Identity {
        Identity::public("archive", self.list.as_str())
    }

    /// Each poll has the server pack two days of mail.
    fn interval(&self) -> Duration {
        Duration::from_secs(600)
    }

    async fn poll(&self, journal: &Journal) -> Result<()> {
        let today = Utc::now().date_naive();
        // Mail is filed under its own date, so some arrives for the day before.
        let mut start = journal
            .position()
            .await
            .map_or(today, |span| span.last.min(today))
            - DAY;
        while start <= today {
            let end = (start + DAYS_AN_EXPORT).min(today + DAY);
            self.read(journal, start, end).await?;
            let last = end - DAY;
            journal
                .note(|span| span.get_or_insert(Span { first: start, last }).last = last)
                .await?;
            start = end;
        }
        Ok(())
    }

    async fn backfill(&self, journal: &Journal) -> Result<Backfill> {
        let Some(span) = journal
            .position()
            .await
            .filter(|span| span.first > self.since)
        else {
            return Ok(Backfill::Done);
        };
        let first = (span.first - DAYS_AN_EXPORT).max(self.since);
        self.read(journal, first, span.first).await?;
        journal
            .note(|span| *span = span.map(|span| Span { first, ..span }))
            .await?;
        Ok(Backfill::Reached(first.and_time(NaiveTime::MIN).and_utc()))
    }
}

impl HyperKitty {
    /// `None` unless the URL is at or below `…/list/NAME@HOST`.
    pub fn at(url: &Address, since: DateTime<Utc>, host: &Arc<Host>) -> Option<Self> {
        let (root, below) = url.as_str().rsplit_once("/list/")?;
        let name = below.split('/').next()?.replace("%40", "@");
        let list: Address = format!("{root}/list/{name}")
            .parse()
            .ok()
            .filter(|_| name.contains('@'))?;
        let export = list.join(&format!("export/{name}.mbox.gz"));
        Some(Self {
            host: Arc::clone(host),
            list,
            export,
            since: since.date_naive(),
        })
    }

    /// Reads the days from `start` up to, and without, `end`.
    async fn read(&self, journal: &Journal, start: NaiveDate, end: NaiveDate) -> Result<()> {
        let request = self
            .host
            .download_archive(self.export.clone())
            .query(&[("start", start), ("end", end)]);
        let reply = match self.host.send(request).await {
            Err(error) if Refused::status_of(&error) == Some(400) => {
                Err(error.context("exports seem to be turned off"))
            }
            reply => reply,
        };
        let body = reply?.not_html().await?.into_reader();
        let place = format!("{}, export from {start}", self.list.as_str());
        let mut batches = Batches::spawn(move |outbox| {
            let mut mbox = Mbox::new(Unpacked::new(body, |_| {})?);
            while let Some(piece) = mbox.next_piece()? {
                ensure!(piece.has_envelope(), "it is not a mail archive");
                outbox.add(batches::parse_piece(&piece, Via::List, &place), ())?;
            }
            Ok(())
        });
        while let Some((batch, ())) = batches.next().await {
            journal.commit(batch, |_| {}).await?;
        }
        batches
            .finish()
            .await
            .with_context(|| format!("cannot read the export from {start}"))
    }
}
