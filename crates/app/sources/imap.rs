//! Reads an IMAP folder over TLS. It is opened read-only, so no flag changes.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use async_imap::error::Error as ImapError;
use botwatch_mail::{MAX_MESSAGE_BYTES, Via};
use chrono::{DateTime, NaiveDate, NaiveTime, Utc};
use futures::TryStreamExt;
use rustls::ClientConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use serde::{Deserialize, Serialize};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::batches::{self, Pile};
use super::poller::{Backfill, RetryAfter, Source};
use crate::config;
use crate::store::sources::Identity;

type Journal = super::journal::Journal<Option<Position>>;
type Session = async_imap::Session<TlsStream<TcpStream>>;

const PORT: u16 = 993;
const MESSAGES_A_FETCH: usize = 200;
/// A whole message may take this many timeouts.
const MESSAGE_TIMEOUTS: u32 = 4;
/// Servers lock an account that keeps failing to log in.
const AFTER_REFUSED_LOGIN: Duration = Duration::from_secs(300);

pub struct Imap {
    host: String,
    port: u16,
    username: String,
    password: String,
    folder: String,
    tls: TlsConnector,
    since: NaiveDate,
    timeout: Duration,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// When the server changes this, its UIDs mean something else, and the folder is read again.
    uid_validity: u32,
    /// Live polling goes on at this UID.
    next: u32,
    /// Backfill goes on below this UID. Once it is through, it starts at the top for an earlier date.
    below: u32,
    backfilled_since: Option<NaiveDate>,
}

impl Source for Imap {
    type Position = Option<Position>;

    fn identity(&self) -> Identity {
        let key = format!(
            "imap {}@{}:{}/{}",
            self.username, self.host, self.port, self.folder
        );
        Identity {
            kind: "imap",
            key,
            name: self.name(),
        }
    }

    fn interval(&self) -> Duration {
        Duration::from_secs(60)
    }

    async fn poll(&self, journal: &Journal) -> Result<()> {
        let (mut session, uid_validity, next) = self.open().await?;
        match journal
            .position()
            .await
            .filter(|position| position.uid_validity == uid_validity)
        {
            Some(position) if position.next < next => {
                let mut uids = self
                    .search(&mut session, &format!("UID {}:*", position.next))
                    .await?;
                // `N:*` always matches the last message.
                uids.retain(|&uid| uid >= position.next);
                for uids in uids.chunks(MESSAGES_A_FETCH) {
                    let next = uids[uids.len() - 1].saturating_add(1);
                    self.fetch(&mut session, journal, uids).await?;
                    advance(journal, uid_validity, |position| position.next = next).await?;
                }
            }
            Some(_) => {}
            None => {
                let start = Position {
                    uid_validity,
                    next,
                    below: next,
                    backfilled_since: None,
                };
                journal.note(|position| *position = Some(start)).await?;
            }
        }
        self.close(session).await;
        Ok(())
    }

    async fn backfill(&self, journal: &Journal) -> Result<Backfill> {
        let is_due = |position: &Position| {
            position
                .backfilled_since
                .is_none_or(|done| done > self.since)
        };
        let Some(position) = journal.position().await.filter(is_due) else {
            return Ok(Backfill::Done);
        };
        let (mut session, uid_validity, _) = self.open().await?;
        ensure!(
            uid_validity == position.uid_validity,
            "the server has renumbered the folder"
        );
        let mut uids = self
            .search(
                &mut session,
                &format!("SINCE {}", self.since.format("%d-%b-%Y")),
            )
            .await?;
        uids.retain(|&uid| uid < position.below);
        for uids in uids.rchunks(MESSAGES_A_FETCH) {
            self.fetch(&mut session, journal, uids).await?;
            advance(journal, uid_validity, |position| position.below = uids[0]).await?;
        }
        let finish = |position: &mut Position| {
            (position.below, position.backfilled_since) = (position.next, Some(self.since))
        };
        advance(journal, uid_validity, finish).await?;
        self.close(session).await;
        Ok(Backfill::Reached(
            self.since.and_time(NaiveTime::MIN).and_utc(),
        ))
    }
}

impl Imap {
    pub fn new(account: config::Imap, since: DateTime<Utc>, timeout: Duration) -> Result<Self> {
        let roots: Vec<_> = match &account.ca_file {
            Some(path) => CertificateDer::pem_file_iter(path)
                .and_then(Iterator::collect)
                .with_context(|| format!("cannot read certificates from {}", path.display()))?,
            None => Vec::new(),
        };
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder = ClientConfig::builder_with_provider(Arc::clone(&provider))
            .with_safe_default_protocol_versions()?;
        let verifier = rustls_platform_verifier::Verifier::new_with_extra_roots(roots, provider)?;
        // This is how rustls takes the system's verifier. Certificates are checked in full.
        let tls = builder
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth();
        Ok(Self {
            password: account.password.read()?,
            host: account.host,
            port: account.port.map_or(PORT, Into::into),
            username: account.username,
            folder: account.folder.unwrap_or_else(|| "INBOX".into()),
            tls: Arc::new(tls).into(),
            since: since.date_naive(),
            timeout,
        })
    }

    fn name(&self) -> String {
        format!("{} on {}", self.folder, self.host)
    }

    /// A session on the folder, with its UIDVALIDITY and UIDNEXT.
    async fn open(&self) -> Result<(Session, u32, u32)> {
        let connect = async {
            let stream = TcpStream::connect((self.host.as_str(), self.port)).await?;
            let stream = self
                .tls
                .connect(ServerName::try_from(self.host.clone())?, stream)
                .await?;
            let mut client = async_imap::Client::new(stream);
            client
                .read_response()
                .await?
                .context("the server hung up")?;
            Ok(client)
        };
        let client = within(self.timeout, connect)
            .await
            .context("cannot connect")?;
        // The server's own words are left out here, because they may repeat what it was sent.
        let login = async {
            client
                .login(&self.username, &self.password)
                .await
                .map_err(|(error, _)| match error {
                    ImapError::No(_) => anyhow!("the server refused the user name or password")
                        .context(RetryAfter(AFTER_REFUSED_LOGIN)),
                    _ => anyhow!("the server broke off the login"),
                })
        };
        let mut session = within(self.timeout, login).await?;
        let examine = async { Ok(session.examine(modified_utf7(&self.folder)).await?) };
        let folder = within(self.timeout, examine)
            .await
            .context("cannot open the folder")?;
        let uid_validity = folder
            .uid_validity
            .context("the server gives the folder no UIDVALIDITY")?;
        let next = match folder.uid_next {
            Some(next) => next,
            None => self
                .search(&mut session, "UID *")
                .await?
                .last()
                .map_or(1, |last| last.saturating_add(1)),
        };
        Ok((session, uid_validity, next))
    }

    /// UIDs in ascending order.
    async fn search(&self, session: &mut Session, query: &str) -> Result<Vec<u32>> {
        let search = async {
            let uids = session.uid_search(query).await?;
            // The library takes a lost connection for an empty result.
            session.noop().await?;
            Ok(uids)
        };
        let mut uids = Vec::from_iter(
            within(self.timeout, search)
                .await
                .context("cannot search the folder")?,
        );
        uids.sort_unstable();
        Ok(uids)
    }

    async fn fetch(&self, session: &mut Session, journal: &Journal, uids: &[u32]) -> Result<()> {
        let set = uids
            .iter()
            .map(u32::to_string)
            .collect::<Vec<_>>()
            .join(",");
        let query = format!("(UID BODY.PEEK[]<0.{}>)", MAX_MESSAGE_BYTES + 1);
        let mut replies = within(self.timeout, async {
            Ok(session.uid_fetch(&set, query).await?)
        })
        .await?;
        let (mut pile, mut missing) = (Pile::default(), uids.to_vec());
        while let Some(reply) = within(self.timeout * MESSAGE_TIMEOUTS, async {
            Ok(replies.try_next().await?)
        })
        .await?
        {
            if let (Some(uid), Some(bytes)) = (reply.uid, reply.body()) {
                missing.retain(|&wanted| wanted != uid);
                pile.add(batches::parse(bytes, Via::Mailbox, || {
                    format!("{}, UID {uid}", self.name())
                }));
            }
            if pile.is_full() {
                journal.commit(pile.take(), |_| {}).await?;
            }
        }
        drop(replies);
        journal.commit(pile.take(), |_| {}).await?;
        // A fetch that fails midway also just ends. Only a deleted message may be missing.
        if !missing.is_empty() {
            let present = self.search(session, &format!("UID {set}")).await?;
            ensure!(
                !missing.iter().any(|uid| present.contains(uid)),
                "the server left out some messages"
            );
        }
        Ok(())
    }

    async fn close(&self, mut session: Session) {
        // All is stored, so a failure to say goodbye is none of the source's.
        within(self.timeout, async { Ok(session.logout().await?) })
            .await
            .ok();
    }
}

/// Changes the position, unless the folder has been renumbered meanwhile.
async fn advance(
    journal: &Journal,
    uid_validity: u32,
    change: impl FnOnce(&mut Position),
) -> Result<()> {
    journal
        .note(|position| {
            position
                .as_mut()
                .filter(|position| position.uid_validity == uid_validity)
                .map_or((), change)
        })
        .await
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(limit, work)
        .await
        .map_err(|_| anyhow!("the server did not answer in time"))?
}

/// IMAP's spelling of a folder's name (RFC 3501, 5.1.3): non-ASCII runs are `&`, base64 of UTF-16, `-`.
fn modified_utf7(name: &str) -> String {
    const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+,";
    let units: Vec<u16> = name.encode_utf16().collect();
    let mut spelled = String::new();
    for run in units.chunk_by(|a, b| (*a < 128) == (*b < 128)) {
        if run[0] < 128 {
            spelled += &String::from_utf16_lossy(run).replace('&', "&-");
            continue;
        }
        let bits: Vec<u16> = run
            .iter()
            .flat_map(|unit| (0..16).rev().map(move |bit| unit >> bit & 1))
            .collect();
        let digit = |bits: &[u16]| {
            bits.iter().fold(0, |sum, bit| sum << 1 | usize::from(*bit)) << (6 - bits.len())
        };
        spelled.push('&');
        spelled.extend(bits.chunks(6).map(|bits| char::from(DIGITS[digit(bits)])));
        spelled.push('-');
    }
    spelled
}
