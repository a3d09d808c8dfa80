//! Follows a Mailman 2 archive: a text file for each week or month, which only ever grows.

mod reading;
mod volumes;

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, TimeDelta, Utc};
use futures::StreamExt;
use reqwest::StatusCode;
use reqwest::header::{ACCEPT_ENCODING, CONTENT_RANGE, ETAG, IF_NONE_MATCH, RANGE};
use tokio::sync::Mutex;

use self::reading::{Ending, NoArchive, Progress, read_volume};
use self::volumes::{Volume, volumes_in};
use super::batches::Batches;
use super::http::{Host, Refused, Reply};
use super::poller::{Backfill, LeftForLater, Source};
use crate::config::Address;
use crate::ingest::{Batch, Unreadable};
use crate::store::messages::forget_unreadable;
use crate::store::sources::Identity;

type Journal = super::journal::Journal<BTreeMap<String, Progress>>;

/// Late mail is added to the volume before the current one.
const OPEN_VOLUMES: usize = 2;

pub struct Pipermail {
    host: Arc<Host>,
    /// As the operator named it.
    name: String,
    folder: Address,
    /// Set if the operator named one file and not the archive's index.
    only: Option<Volume>,
    since: DateTime<Utc>,
    index: Mutex<Index>,
    /// The volumes that backfill has passed over. The next process tries them again.
    passed_over: Mutex<HashSet<String>>,
}

#[derive(Default)]
struct Index {
    etag: Option<String>,
    /// Newest first.
    volumes: Vec<Volume>,
}

impl Source for Pipermail {
    type Position = BTreeMap<String, Progress>;

    fn identity(&self) -> Identity {
        Identity::public("archive", &self.name)
    }

    fn interval(&self) -> Duration {
        Duration::from_secs(60)
    }

    async fn poll(&self, journal: &Journal) -> Result<()> {
        self.read_index()
            .await
            .context("cannot read the archive's index")?;
        let (open, _) = self.volumes().await;
        let mut outcome = Ok(());
        for (age, volume) in open.iter().enumerate() {
            if age == 0 || progress(journal, volume).await.caught_up {
                let missing = self.read_or_set_aside(journal, volume, false).await?;
                // Without the current volume there is no news, which its health must show.
                if let Some(error) = missing.filter(|_| age == 0) {
                    outcome = Err(error.context(LeftForLater("the newest mail is missing".into())));
                }
            }
        }
        outcome
    }

    async fn backfill(&self, journal: &Journal) -> Result<Backfill> {
        let (open, past) = self.volumes().await;
        let mut end = open.first().and_then(|newest| newest.start);
        for (index, volume) in open.iter().chain(&past).enumerate().skip(1) {
            let (is_open, progress) = (
                index < open.len(),
                journal.position().await.remove(&volume.file),
            );
            // A volume's days are its server's, which may be behind UTC.
            let in_range = end.is_none_or(|end| end + TimeDelta::days(1) > self.since);
            let is_due = match progress {
                Some(progress) => {
                    !if is_open {
                        progress.caught_up
                    } else {
                        progress.closed
                    }
                }
                None => in_range,
            };
            if is_due && !self.passed_over.lock().await.contains(&volume.file) {
                if let Some(error) = self.read_or_set_aside(journal, volume, !is_open).await? {
                    tracing::warn!(source = self.name, "{error:#}. It is passed over.");
                    self.passed_over.lock().await.insert(volume.file.clone());
                }
                return Ok(Backfill::Reached(volume.start.unwrap_or(self.since)));
            }
            end = end.min(volume.start);
        }
        Ok(Backfill::Done)
    }
}

impl Pipermail {
    pub fn new(url: &Address, since: DateTime<Utc>, host: Arc<Host>) -> Result<Self> {
        let (above, last) = url.url().path().rsplit_once('/').unwrap_or_default();
        let is_volume = [".txt", ".gz", ".mbox"]
            .iter()
            .any(|suffix| last.ends_with(suffix));
        let mut folder = url.url().clone();
        if is_volume || last.ends_with(".html") {
            folder.set_path(above);
        }
        let folder: Address = folder.as_str().parse()?;
        Ok(Self {
            host,
            name: if is_volume { url } else { &folder }.as_str().to_owned(),
            only: is_volume.then(|| Volume {
                file: last.to_owned(),
                start: None,
            }),
            folder,
            since,
            index: Mutex::default(),
            passed_over: Mutex::default(),
        })
    }

    async fn read_index(&self) -> Result<()> {
        if self.only.is_some() {
            return Ok(());
        }
        let mut request = self.host.get(self.folder.join(""));
        if let Some(etag) = &self.index.lock().await.etag {
            request = request.header(IF_NONE_MATCH, etag);
        }
        let reply = self.host.send(request).await?;
        if !reply.is_unchanged() {
            let etag = reply.header(ETAG).map(str::to_owned);
            let volumes = volumes_in(&String::from_utf8_lossy(&reply.bytes().await?))?;
            *self.index.lock().await = Index { etag, volumes };
        }
        Ok(())
    }

    /// The volumes that may still grow, with the current one first, and the others, newest first.
    async fn volumes(&self) -> (Vec<Volume>, Vec<Volume>) {
        let mut volumes = self.index.lock().await.volumes.clone();
        volumes.extend(self.only.clone());
        // A mail with a wrong date opens a volume in the future, which must not displace the current one.
        let future = volumes
            .iter()
            .take_while(|volume| volume.start > Some(Utc::now()))
            .count();
        let past = volumes.split_off(volumes.len().min(future + OPEN_VOLUMES));
        volumes.rotate_left(future);
        (volumes, past)
    }

    /// The error is given back, and not raised, where it lies in this one volume and waiting will not help.
    async fn read_or_set_aside(
        &self,
        journal: &Journal,
        volume: &Volume,
        closing: bool,
    ) -> Result<Option<anyhow::Error>> {
        let place = self.folder.join(&volume.file).to_string();
        let Err(error) = self.read(journal, volume, closing).await else {
            if progress(journal, volume).await.set_aside {
                forget_unreadable(journal.pool(), &place).await?;
                update(journal, volume, |progress| progress.set_aside = false).await?;
            }
            return Ok(None);
        };
        let is_corrupt = error
            .downcast_ref::<io::Error>()
            .is_some_and(|it| it.kind() == io::ErrorKind::InvalidInput);
        let is_lasting = is_corrupt
            || error.is::<NoArchive>()
            || matches!(Refused::status_of(&error), Some(403 | 404 | 410));
        if !is_lasting || self.only.is_some() {
            return Err(error);
        }
        let batch = Batch {
            unreadable: vec![Unreadable::new(
                place.clone(),
                error.root_cause().to_string(),
                place.as_bytes(),
            )],
            ..Batch::default()
        };
        journal
            .commit(batch, |all| {
                all.entry(volume.file.clone()).or_default().set_aside = true
            })
            .await?;
        Ok(Some(error))
    }

    /// Reads what a volume has gained. `closing` says that it will gain no more.
    async fn read(&self, journal: &Journal, volume: &Volume, closing: bool) -> Result<()> {
        let read = async {
            if !self.read_on(journal, volume, closing).await? {
                tracing::info!(
                    source = self.name,
                    "{} was rebuilt, and is read again",
                    volume.file
                );
                update(journal, volume, |progress| *progress = Progress::default()).await?;
                self.read_on(journal, volume, closing).await?;
            }
            update(journal, volume, |progress| {
                (progress.caught_up, progress.closed) = (true, closing)
            })
            .await
        };
        read.await
            .with_context(|| format!("cannot read {}", volume.file))
    }

    /// False if the file is not the one that was read before.
    async fn read_on(&self, journal: &Journal, volume: &Volume, closing: bool) -> Result<bool> {
        let before = progress(journal, volume).await;
        let reply = match self.fetch(volume, &before).await {
            Err(error) if Refused::status_of(&error) == Some(416) && before.last.is_some() => {
                return Ok(false);
            }
            Ok(reply) if reply.is_unchanged() => return Ok(true),
            reply => reply?.not_html().await?,
        };
        let offset = match (reply.status(), before.last) {
            (StatusCode::PARTIAL_CONTENT, last) => {
                let start = last.map_or(0, |last| last.start);
                let range = reply.header(CONTENT_RANGE).unwrap_or_default();
                ensure!(
                    range.starts_with(&format!("bytes {start}-")),
                    "the server sent another range than was asked for"
                );
                start
            }
            _ => 0,
        };
        let etag = reply.header(ETAG).map(str::to_owned);
        let (body, place) = (
            reply.into_reader(),
            self.folder.join(&volume.file).to_string(),
        );
        let mut batches = Batches::spawn(move |outbox| {
            read_volume(body, offset, &before, closing, &place, outbox)
        });
        while let Some((batch, mark)) = batches.next().await {
            journal
                .commit(batch, |all| {
                    all.entry(volume.file.clone()).or_default().last = Some(mark)
                })
                .await?;
        }
        let Ending::Read { packed, held } = batches.finish().await? else {
            return Ok(false);
        };
        // While a message is held back, the file has to be looked at even if it has not changed.
        let etag = etag.filter(|_| held.is_none());
        update(journal, volume, |progress| {
            (progress.etag, progress.packed, progress.held) = (etag, packed, held)
        })
        .await?;
        Ok(true)
    }

    /// The index links the nightly `.txt.gz`, but only the `.txt` is live. Some servers keep just the first.
    async fn fetch(&self, volume: &Volume, progress: &Progress) -> Result<Reply> {
        let get = async |file: &str| {
            let mut request = self
                .host
                .download_archive(self.folder.join(file))
                .header(ACCEPT_ENCODING, "identity");
            if let Some(last) = progress
                .last
                .filter(|_| !progress.packed && !file.ends_with(".gz"))
            {
                request = request.header(RANGE, format!("bytes={}-", last.start));
            }
            if let Some(etag) = &progress.etag {
                request = request.header(IF_NONE_MATCH, etag);
            }
            self.host.send(request).await
        };
        match get(&volume.file).await {
            Err(error)
                if matches!(Refused::status_of(&error), Some(403 | 404))
                    && volume.file.ends_with(".txt") =>
            {
                get(&format!("{}.gz", volume.file)).await
            }
            reply => reply,
        }
    }
}

async fn progress(journal: &Journal, volume: &Volume) -> Progress {
    journal
        .position()
        .await
        .remove(&volume.file)
        .unwrap_or_default()
}

async fn update(
    journal: &Journal,
    volume: &Volume,
    change: impl FnOnce(&mut Progress),
) -> Result<()> {
    journal
        .note(|all| change(all.entry(volume.file.clone()).or_default()))
        .await
}
