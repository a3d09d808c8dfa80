//! Watches a Maildir, without changing it.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use botwatch_mail::Via;
use chrono::{DateTime, Utc};
use futures::StreamExt;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::batches::{self, Batches, Outbox};
use super::files::{as_utf8, is_maildir, printable, read_message};
use super::journal::Journal;
use super::poller::{LeftForLater, Source};
use crate::store::sources::Identity;

/// A file server's clock may be this far behind.
const SKEW_SECONDS: i64 = 300;

pub struct Maildir {
    path: PathBuf,
    name: String,
    since: i64,
    /// The files that this process has dealt with, so that a poll costs only a listing.
    seen: Mutex<Arc<HashSet<OsString>>>,
}

/// A scan that left nothing unread.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Scan {
    /// A file that came later has a later ctime, whatever its name and mtime say.
    started_at: i64,
    since: i64,
    /// Of `cur`. A folder that was swapped for another has files with old ctimes.
    inode: u64,
}

struct Scanned {
    scan: Scan,
    seen: HashSet<OsString>,
    error: Option<anyhow::Error>,
}

impl Source for Maildir {
    type Position = Option<Scan>;

    fn identity(&self) -> Identity {
        Identity {
            kind: "maildir",
            key: format!("maildir {}", printable(&self.path)),
            name: self.name.clone(),
        }
    }

    fn interval(&self) -> Duration {
        Duration::from_secs(2)
    }

    async fn poll(&self, journal: &Journal<Option<Scan>>) -> Result<()> {
        let mut seen = self.seen.lock().await;
        let scanner = Scanner {
            path: self.path.clone(),
            name: self.name.clone(),
            since: self.since,
            before: journal.position().await,
            seen: Arc::clone(&seen),
        };
        let mut batches = Batches::spawn(move |outbox| scanner.scan(outbox));
        while let Some((batch, ())) = batches.next().await {
            journal.commit(batch, |_| {}).await?;
        }
        let scanned = batches.finish().await?;
        let has_changed = scanned.seen != **seen;
        *seen = Arc::new(scanned.seen);
        match scanned.error {
            Some(error) => Err(error),
            None if has_changed || journal.position().await.is_none() => {
                journal.note(|scan| *scan = Some(scanned.scan)).await
            }
            None => Ok(()),
        }
    }
}

impl Maildir {
    pub fn new(path: &Path, since: DateTime<Utc>) -> Result<Self> {
        let shown = printable(path);
        let path = path
            .canonicalize()
            .with_context(|| format!("cannot watch {shown}"))?;
        ensure!(
            is_maildir(&path),
            "{shown} is not a Maildir: it lacks the folders cur and new"
        );
        // Pages show the name, and the rest of the path is nobody's business.
        let name = format!(
            "Maildir {}",
            printable(path.file_name().unwrap_or_default().as_ref())
        );
        Ok(Self {
            path,
            name,
            since: since.timestamp(),
            seen: Mutex::default(),
        })
    }
}

struct Scanner {
    path: PathBuf,
    name: String,
    since: i64,
    before: Option<Scan>,
    seen: Arc<HashSet<OsString>>,
}

impl Scanner {
    fn scan(&self, outbox: &mut Outbox<()>) -> Result<Scanned> {
        let started_at = Utc::now().timestamp();
        let (inode, files) = self.list().context("cannot list the Maildir")?;
        let before = self.before.filter(|before| before.inode == inode);
        let since = before.map_or(self.since, |before| before.since.min(self.since));
        let mut scanned = Scanned {
            scan: Scan {
                started_at,
                since,
                inode,
            },
            seen: HashSet::new(),
            error: None,
        };
        for (name, folder) in files {
            if !self.seen.contains(&name) {
                let file = Path::new(folder).join(&name);
                match self.read_if_new(&file, before) {
                    Ok(None) => {}
                    Ok(Some(bytes)) => {
                        let place = || format!("{}, {}", self.name, printable(&file));
                        outbox.add(batches::parse(&bytes, Via::Mailbox, place), ())?;
                    }
                    // A mail reader has renamed it, which makes it new for the next scan.
                    Err(error) if error.kind() == ErrorKind::NotFound => continue,
                    Err(error) => {
                        let left = LeftForLater(format!("cannot read {}", printable(&file)));
                        scanned
                            .error
                            .get_or_insert(anyhow::Error::new(error).context(left));
                        continue;
                    }
                }
            }
            scanned.seen.insert(name);
        }
        Ok(scanned)
    }

    /// The inode of `cur`, and each file's name and folder, newest first.
    fn list(&self) -> io::Result<(u64, Vec<(OsString, &'static str)>)> {
        let mut files = Vec::new();
        for folder in ["new", "cur"] {
            for entry in fs::read_dir(self.path.join(folder))? {
                files.push((entry?.file_name(), folder));
            }
        }
        files.retain(|(name, _)| !name.as_encoded_bytes().starts_with(b"."));
        files.sort_unstable_by(|a, b| b.cmp(a));
        Ok((fs::metadata(self.path.join("cur"))?.ino(), files))
    }

    fn read_if_new(&self, file: &Path, before: Option<Scan>) -> io::Result<Option<Vec<u8>>> {
        let path = self.path.join(file);
        let metadata = fs::metadata(&path)?;
        let is_new = match before {
            None => metadata.mtime() >= self.since,
            Some(before) => {
                metadata.ctime() >= before.started_at - SKEW_SECONDS
                    || (self.since..before.since).contains(&metadata.mtime())
            }
        };
        (is_new && metadata.is_file())
            .then(|| read_message(as_utf8(File::open(path)?), Vec::new()))
            .transpose()
    }
}
